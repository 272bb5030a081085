use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::client::{Call, Client};
use crate::decode::{self, Decoded};
use crate::error::{Error, Result};
use crate::flow::{BoxFuture, InFlow};
use crate::operation::Operation;
use crate::transport::{AsyncTransport, BlockingTransport};

const LARGEST_PAGE: u32 = 500;
/// A count in a response is trusted only this far.
const MOST_RESERVED: u64 = 20_000;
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

impl<X, T: DeserializeOwned + Send + 'static> Listing<X, T> {
    pub(crate) fn new(client: &Client<X>, operation: Operation) -> Self {
        Self { client: client.clone(), operation, filtered: false, decode: |body| serde_json::from_slice(body).ok() }
    }

    pub(crate) fn decoded_by(self, decode: PageDecoder<T>) -> Self {
        Self { decode, ..self }
    }

    pub(crate) fn query(self, name: &str, value: &str) -> Self {
        Self { operation: self.operation.query(name, value), ..self }
    }

    /// Keeps names that contain this text, ignoring case.
    pub fn name_contains(self, text: &str) -> Self {
        Self { filtered: true, ..self.query("name", text) }
    }

    /// Keeps names that match this regular expression, ignoring case.
    pub fn name_matches(self, pattern: &str) -> Self {
        self.name_contains(pattern).query("use_regex", "true")
    }

    /// Fetches only these fields, and the name and vhost. The broker ignores names that it does not know.
    pub fn columns<S: AsRef<str>>(self, columns: impl IntoIterator<Item = S>) -> Self {
        let columns = columns.into_iter().fold("name,vhost".to_owned(), |all, column| all + "," + column.as_ref());
        self.query("columns", &columns)
    }

    /// Leaves out statistics. That is several times faster, and shows new objects and policies at once.
    pub fn disable_stats(self) -> Self {
        self.query("disable_stats", "true")
    }

    /// One page with the totals. `number` starts at 1, and `size` is at most 500.
    pub fn page(self, number: u32, size: u32) -> Call<X, Page<T>> {
        page(&self.client, &self.operation, self.decode, number, size)
    }

    /// Every object.
    ///
    /// Pages are offsets, so a deletion between two requests would hide an object. When the count changes on the way,
    /// the listing is fetched again: in one response, or from the first page if it has a name filter.
    pub fn all(self) -> Call<X, Vec<T>> {
        let Self { client, operation, filtered, decode } = self;
        client.workflow(move |client| async move {
            for _ in 0..if filtered { MOST_RESTARTS } else { 1 } {
                if let Some(items) = steady_pages(&client, &operation, decode).await? {
                    return Ok(items);
                }
            }
            if filtered {
                let (method, path, json_path) = (operation.method.clone(), operation.path(), "filtered_count".into());
                let cause = "the listing kept changing between pages; list it without a name filter".into();
                return Err(crate::error::MalformedResponse { method, path, json_path, cause }.into());
            }
            client.list(operation).await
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

impl<X: AsyncTransport, T: DeserializeOwned + Send + 'static> IntoFuture for Listing<X, T> {
    type Output = Result<Vec<T>>;
    type IntoFuture = BoxFuture<Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        self.all().into_future()
    }
}

fn page<X, T: DeserializeOwned + 'static>(
    client: &Client<X>,
    of: &Operation,
    decode: PageDecoder<T>,
    number: u32,
    size: u32,
) -> Call<X, Page<T>> {
    let operation = of.clone().query("page", number).query("page_size", size);
    let out_of_range = number == 0 || !(1..=LARGEST_PAGE).contains(&size);
    let operation =
        operation.refuse_if(out_of_range, || format!("pages start at 1 and hold 1 to {LARGEST_PAGE} objects"));
    client.decoded(operation, move |response| decode(response.body()).map_or_else(|| odd_page(response.body()), Ok))
}

fn odd_page<T: DeserializeOwned>(body: &[u8]) -> Decoded<Page<T>> {
    let json = decode::json(body)?;
    // Some routes and versions ignore `page` and send everything.
    if let Value::Array(all) = &json {
        let count = all.len() as u64;
        let items = decode::items(json, "")?;
        return Ok(Page { items, page: 1, page_count: 1, filtered_count: count, total_count: count });
    }
    let Page::<Value> { items, page, page_count, filtered_count, total_count } = decode::exact_value(&json)?;
    Ok(Page { items: decode::items(items.into(), "items")?, page, page_count, filtered_count, total_count })
}

/// All pages, or `None` if the listing changed between two of them.
async fn steady_pages<T>(
    client: &Client<InFlow>,
    operation: &Operation,
    decode: PageDecoder<T>,
) -> Result<Option<Vec<T>>>
where
    T: DeserializeOwned + Send + 'static,
{
    let Page { mut items, page_count, filtered_count, .. } = page(client, operation, decode, 1, LARGEST_PAGE).await?;
    items.reserve((filtered_count.min(MOST_RESERVED) as usize).saturating_sub(items.len()));
    for number in 2..=page_count {
        match page(client, operation, decode, number, LARGEST_PAGE).await {
            Ok(next) if next.page == number && next.filtered_count == filtered_count && !next.items.is_empty() => {
                items.extend(next.items);
            }
            Err(error) if !matches!(&error, Error::Api(api) if api.status == 400) => return Err(error),
            _ => return Ok(None),
        }
    }
    Ok(Some(items))
}
