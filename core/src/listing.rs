//! Listings that the broker pages and filters, and how to read one whole while it changes.

use std::collections::HashSet;
use std::pin::Pin;
use std::sync::Mutex;
use std::task::{Context, Poll};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::client::{Call, Client};
use crate::decode::{self, Decoded};
use crate::error::{Error, MalformedResponse, Result};
use crate::flow::InFlow;
use crate::lock::lock;
use crate::operation::Operation;
use crate::transport::{AsyncTransport, BlockingTransport};

const LARGEST_PAGE: u32 = 500;
/// How far a page reaches back into the one before, so that this many deletions between the two hide nothing.
const OVERLAP: u64 = 25;
const MOST_RESTARTS: usize = 5;

/// A listing that the broker can page and filter. Running it as it is fetches [everything](Self::all).
///
/// ```no_run
/// # use lagomorph_core as lagomorph;
/// # fn run(client: lagomorph::Client<lagomorph::replay::Replay>) -> lagomorph::Result<()> {
/// let everything = client.queues().list().call()?;
/// let first = client.queues().list().name_matches("^orders").page(1, 50).call()?;
/// println!("{} of {}", first.items.len(), first.filtered_count);
/// # Ok(()) }
/// ```
#[derive(Debug)]
#[must_use = "a listing does nothing until `.call()` or `.await`"]
pub struct Listing<X, T> {
    client: Client<X>,
    operation: Operation,
    filtered: bool,
    decode: PageDecoder<T>,
    identify: fn(&T) -> Identity,
    /// The first poll makes this. The mutex only keeps a listing `Sync`, which a call is not.
    running: Mutex<Option<Call<X, Vec<T>>>>,
}

/// The vhosts that a question is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// The client's vhost.
    Vhost,
    /// Every vhost that the user may see.
    AllVhosts,
}

/// What tells one listed object from another.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Identity {
    pub vhost: Option<String>,
    pub name: String,
}

/// An object of a route that has pages.
pub(crate) trait Listed {
    fn identity(&self) -> Identity;
}

/// Reads a page that has nothing odd in it.
type PageDecoder<T> = fn(&bytes::Bytes) -> Option<Page<T>>;

/// One page of a listing.
#[derive(Debug, Clone, Deserialize)]
#[non_exhaustive]
pub struct Page<T> {
    /// The objects on this page.
    pub items: Vec<T>,
    /// This page's number, from 1.
    pub page: u32,
    /// How many pages there are. A listing of nothing has 0.
    pub page_count: u32,
    /// How many objects pass the name filter.
    pub filtered_count: u64,
    /// How many objects there are without the filter.
    pub total_count: u64,
}

impl<T> Page<T> {
    /// Reads a page, or a whole listing as its own only page.
    pub(crate) fn from_json<'de>(text: &'de str) -> Option<Self>
    where
        T: Deserialize<'de>,
    {
        if text.trim_start().starts_with('[') {
            serde_json::from_str(text).map(Self::whole).ok()
        } else {
            serde_json::from_str(text).ok()
        }
    }

    pub(crate) fn map<U>(self, convert: impl FnMut(T) -> U) -> Page<U> {
        let Self { items, page, page_count, filtered_count, total_count } = self;
        Page { items: items.into_iter().map(convert).collect(), page, page_count, filtered_count, total_count }
    }

    fn whole(items: Vec<T>) -> Self {
        let count = items.len() as u64;
        Self { items, page: 1, page_count: 1, filtered_count: count, total_count: count }
    }
}

impl<X, T: DeserializeOwned + Send + 'static> Listing<X, T> {
    pub(crate) fn new(client: &Client<X>, operation: Operation) -> Self
    where
        T: Listed,
    {
        let decode: PageDecoder<T> = |body| Page::from_json(str::from_utf8(body).ok()?);
        Self {
            client: client.clone(),
            operation,
            filtered: false,
            decode,
            identify: T::identity,
            running: Mutex::default(),
        }
    }

    pub(crate) fn decoded_by(self, decode: PageDecoder<T>) -> Self {
        Self { decode, ..self }
    }

    pub(crate) fn query(self, name: &str, value: &str) -> Self {
        Self { operation: self.operation.query(name, value), ..self }
    }

    /// Keeps names that contain this text, ignoring case.
    pub fn name_contains(self, text: impl AsRef<str>) -> Self {
        Self { filtered: true, ..self.query("name", text.as_ref()) }
    }

    /// Keeps names that match this regular expression, ignoring case.
    pub fn name_matches(self, pattern: impl AsRef<str>) -> Self {
        self.name_contains(pattern.as_ref()).query("use_regex", "true")
    }

    /// Fetches only these fields, and the name and vhost. The broker ignores names that it does not know.
    pub fn columns<S: AsRef<str>>(self, columns: impl IntoIterator<Item = S>) -> Self {
        let mut list = String::from("name,vhost");
        for column in columns {
            list.push(',');
            list.push_str(column.as_ref());
        }
        self.query("columns", &list)
    }

    /// Leaves out statistics. That is several times faster, and shows new objects and policies at once.
    pub fn disable_stats(self) -> Self {
        self.query("disable_stats", "true")
    }

    /// One page with the totals. `number` starts at 1, and `size` is at most 500.
    pub fn page(self, number: u32, size: u32) -> Call<X, Page<T>> {
        let operation = self.operation.clone().query("page", number).query("page_size", size);
        let out_of_range = number == 0 || !(1..=LARGEST_PAGE).contains(&size);
        let why = || format!("pages start at 1 and hold 1 to {LARGEST_PAGE} objects");
        self.fetch(operation.refuse_if(out_of_range, why))
    }

    /// Every object. One that exists throughout is listed once, whatever else is made or deleted meanwhile.
    ///
    /// Pages are offsets, so a deletion between two requests would hide an object. A listing of more than one page is
    /// therefore fetched in one response. The broker filters only pages, so with a name filter the pages overlap.
    pub fn all(self) -> Call<X, Vec<T>> {
        let Self { client, operation, filtered, decode, identify, .. } = self;
        client.workflow(move |client| async move {
            let listing = Listing { client, operation, filtered, decode, identify, running: Mutex::default() };
            for _ in 0..MOST_RESTARTS {
                let first = listing.clone().page(1, LARGEST_PAGE).await?;
                if first.page_count <= 1 {
                    return Ok(first.items);
                }
                if !filtered {
                    return listing.in_one_response().await;
                }
                if let Some(items) = listing.overlapping_pages(first).await? {
                    return Ok(items);
                }
            }
            let operation = listing.operation;
            let cause = "the listing kept changing between pages; list it without a name filter".into();
            let path = operation.path();
            Err(MalformedResponse { method: operation.method, path, json_path: "items".into(), cause }.into())
        })
    }

    /// Every object, whatever the name filter.
    pub(crate) fn in_one_response(self) -> Call<X, Vec<T>> {
        self.fetch(self.operation.clone()).map(|page| page.items)
    }

    fn fetch(&self, operation: Operation) -> Call<X, Page<T>> {
        let decode = self.decode;
        self.client.decoded(operation, move |response| match decode(response.body()) {
            Some(page) => Ok(page),
            None => odd_page(response.body()),
        })
    }

    /// Fetches [everything](Self::all) on this thread.
    pub fn call(self) -> Result<Vec<T>>
    where
        X: BlockingTransport,
    {
        self.all().call()
    }
}

impl<X: AsyncTransport, T: DeserializeOwned + Send + 'static> Future for Listing<X, T> {
    type Output = Result<Vec<T>>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let mut running = lock(&self.running);
        Pin::new(running.get_or_insert_with(|| Self::clone(&self).all())).poll(context)
    }
}

impl<X, T> Clone for Listing<X, T> {
    fn clone(&self) -> Self {
        Self { client: self.client.clone(), operation: self.operation.clone(), running: Mutex::default(), ..*self }
    }
}

/// Reads a page that the quick decoder has given up on, and leaves out the fields and objects at fault.
fn odd_page<T: DeserializeOwned>(body: &[u8]) -> Decoded<Page<T>> {
    let json = decode::json(body)?;
    // Some routes and versions ignore `page` and send everything.
    if json.is_array() {
        return decode::items(json, "").map(Page::whole);
    }
    let Page::<Value> { items, page, page_count, filtered_count, total_count } = decode::exact_value(&json)?;
    Ok(Page { items: decode::items(items.into(), "items")?, page, page_count, filtered_count, total_count })
}

impl<T: DeserializeOwned + Send + 'static> Listing<InFlow, T> {
    /// Reads the pages after the first. The broker sorts a listing, so nothing lies between two pages that share an
    /// object. `None` means that two pages shared none, and the reading must start again.
    async fn overlapping_pages(&self, first: Page<T>) -> Result<Option<Vec<T>>> {
        let mut items = first.items;
        let mut seen: HashSet<Identity> = items.iter().map(self.identify).collect();
        let mut window = Window { number: 1, size: LARGEST_PAGE };
        loop {
            window = window.next();
            let mut page = match self.clone().page(window.number, window.size).await {
                Ok(page) if page.page == window.number => page,
                Ok(_) => return Ok(None),
                // The listing has shrunk, and has no such page any more.
                Err(Error::Api(refusal)) if refusal.status == 400 => return Ok(None),
                Err(error) => return Err(error),
            };
            let Some(last_shared) = page.items.iter().rposition(|item| seen.contains(&(self.identify)(item))) else {
                return Ok(None);
            };
            let new = page.items.split_off(last_shared + 1);
            let is_last = page.page >= page.page_count;
            if new.is_empty() && !is_last {
                return Ok(None);
            }
            seen.extend(new.iter().map(self.identify));
            items.extend(new);
            if is_last {
                return Ok(Some(items));
            }
        }
    }
}

/// Which page to ask for. The broker takes no offset, so a page is made to start early by the choice of its size.
#[derive(Debug, Clone, Copy)]
struct Window {
    number: u32,
    size: u32,
}

impl Window {
    fn end(self) -> u64 {
        u64::from(self.number) * u64::from(self.size)
    }

    /// Of the pages that overlap this one enough, the one that reaches furthest.
    fn next(self) -> Self {
        let shared_offset = self.end().saturating_sub(OVERLAP);
        let around_it = |size: u32| {
            let pages_before = u32::try_from(shared_offset / u64::from(size)).unwrap_or(u32::MAX);
            Self { number: pages_before.saturating_add(1), size }
        };
        (1..=LARGEST_PAGE).map(around_it).max_by_key(|window| window.end()).unwrap_or(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_window_overlaps_the_last_and_gains_most_of_a_page() {
        let mut window = Window { number: 1, size: LARGEST_PAGE };
        while window.end() < 200_000 {
            let next = window.next();
            let start = next.end() - u64::from(next.size);
            assert!(start + OVERLAP <= window.end() && next.end() >= window.end() + 250, "{window:?} {next:?}");
            window = next;
        }
    }
}
