//! What a link, its channels and its driver all share.

use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use futures_channel::oneshot;
use lagomorph_core::error::AmqpErrorKind;
use lagomorph_core::{Error, Result};
use smol::channel::Sender;
use smol::lock::Semaphore;

use super::errors::as_outage;
use super::order::{Answer, Order, Request};
use super::server::Server;
use super::settings::Settings;

/// A publisher waits while this many messages of its link have no verdict.
const MOST_UNCONFIRMED: usize = 2048;

pub struct LinkState {
    pub server: Server,
    pub settings: Settings,
    pub room_to_publish: Arc<Semaphore>,
    orders: Sender<Order>,
    ending: OnceLock<Error>,
    published: AtomicU64,
    opened: Instant,
    /// Redis's time at that instant, in milliseconds since 1970.
    opened_by_server: AtomicI64,
}

impl LinkState {
    pub fn new(server: Server, settings: Settings, orders: Sender<Order>) -> Self {
        Self {
            server,
            settings,
            room_to_publish: Arc::new(Semaphore::new(MOST_UNCONFIRMED)),
            orders,
            ending: OnceLock::new(),
            published: AtomicU64::new(0),
            opened: Instant::now(),
            opened_by_server: AtomicI64::new(0),
        }
    }

    pub fn check_open(&self) -> Result<()> {
        self.ending.get().map_or(Ok(()), |error| Err(error.clone()))
    }

    /// Refuses all further work. The first cause is the one that is reported.
    pub fn end(&self, cause: &Error) {
        self.ending.get_or_init(|| as_outage(cause));
    }

    /// Hands the driver an order. One that comes after the driver has stopped is dropped, with its means to answer.
    pub fn send(&self, order: Order) {
        drop(self.orders.try_send(order));
    }

    /// Makes a request at once. The future is only for the answer.
    pub fn request<T, R>(self: &Arc<Self>, request: R) -> impl Future<Output = Result<T>> + use<T, R>
    where
        R: FnOnce(Answer<T>) -> Request,
    {
        let (answer, answered) = oneshot::channel();
        self.send(Order::Request(request(answer)));
        let link = self.clone();
        async move { answered.await.unwrap_or_else(|_| Err(link.ending.get().cloned().unwrap_or_else(closed))) }
    }

    /// A tag that no other message has.
    pub fn delivery_tag(&self) -> String {
        format!("{}-{}", self.server.link, self.published.fetch_add(1, Ordering::Relaxed))
    }

    /// Redis's time, in milliseconds since 1970. Messages expire by it, since the clocks of clients may differ.
    pub fn now(&self) -> u64 {
        self.age().saturating_add_signed(self.opened_by_server.load(Ordering::Relaxed))
    }

    pub fn set_clock(&self, now: i64) {
        self.opened_by_server.store(now.saturating_sub_unsigned(self.age()), Ordering::Relaxed);
    }

    fn age(&self) -> u64 {
        u64::try_from(self.opened.elapsed().as_millis()).unwrap_or(u64::MAX)
    }
}

pub fn closed() -> Error {
    AmqpErrorKind::Connection.because("the connection was closed")
}
