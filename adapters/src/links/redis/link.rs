//! One connection to Redis.

use std::sync::Arc;

use async_trait::async_trait;
use futures_util::future::BoxFuture;
use lagomorph_core::declare::{Exchange, Queue};
use lagomorph_core::error::AmqpErrorKind;
use lagomorph_core::{Error, Result};
use smol::channel::Receiver;
use smol::future::FutureExt;

use super::channel::RedisChannel;
use super::driver::Driver;
use super::link_state::{LinkState, closed};
use super::order::{Order, Request};
use super::server::Server;
use super::settings::Settings;
use super::socket::{Endpoint, Socket};
use super::support;
use crate::channel::{Channel, Link};

pub struct RedisLink {
    state: Arc<LinkState>,
    /// Nothing is sent here. It closes when the driver has stopped.
    running: Receiver<()>,
}

impl RedisLink {
    pub async fn open(endpoint: &Endpoint<'_>, settings: Settings) -> Result<Self> {
        let (orders, incoming) = smol::channel::unbounded();
        let notices = orders.clone();
        let take_notice = move |notice| notices.try_send(Order::Notice(notice)).map_err(drop);
        let Socket { connection, mut traffic } = Socket::open(endpoint, take_notice).await?;
        let server = Server::join(connection, endpoint).or(until_broken(&mut traffic)).await?;

        let state = Arc::new(LinkState::new(server, settings, orders));
        let (is_running, running) = smol::channel::bounded(1);
        let link = Self { state: state.clone(), running };
        // On a thread of its own, a link gives its signs of life even while the application blocks every other.
        let work = move || {
            let mut driver = Driver::new(state.clone(), incoming);
            let outcome = smol::block_on(driver.run().or(until_broken(&mut traffic)));
            state.end(&outcome.err().unwrap_or_else(closed));
            driver.stop();
            drop(is_running);
        };
        std::thread::Builder::new().name("lagomorph-redis".into()).spawn(work).map_err(no_thread)?;
        // The driver's first beat sets the clock.
        link.state.request(Request::Flush).await?;
        Ok(link)
    }
}

async fn until_broken<T>(traffic: &mut BoxFuture<'static, ()>) -> Result<T> {
    traffic.await;
    Err(AmqpErrorKind::Connection.because("the connection to Redis has broken"))
}

fn no_thread(error: std::io::Error) -> Error {
    AmqpErrorKind::Connection.because(format_args!("cannot start the connection's thread: {error}"))
}

#[async_trait]
impl Link for RedisLink {
    async fn channel(&self) -> Result<Channel> {
        self.state.check_open()?;
        Ok(Channel::new(RedisChannel::new(self.state.clone())))
    }

    fn is_open(&self) -> bool {
        self.state.check_open().is_ok()
    }

    async fn ended(&self) {
        let _closed = self.running.recv().await;
    }

    fn close(&self) -> BoxFuture<'_, Result<()>> {
        self.state.end(&closed());
        Box::pin(self.state.request(Request::CloseLink))
    }

    fn check_queue(&self, queue: &Queue) -> Result<()> {
        support::check_whole_queue(queue, self.state.settings)
    }

    fn check_exchange(&self, exchange: &Exchange) -> Result<()> {
        support::check_whole_exchange(exchange)
    }
}

impl Drop for RedisLink {
    fn drop(&mut self) {
        drop(self.close());
    }
}
