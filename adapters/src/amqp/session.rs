//! One TCP connection, and what lasts only as long as it does.

use async_rs::Runtime;
use async_rs::traits::Reactor;
use lagomorph_core::Result;
use lagomorph_core::error::AmqpErrorKind;
use lapin::{AsyncTcpStream, Channel, ConnectionProperties};
use smol::lock::Semaphore;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::call::within;
use super::config::Config;
use super::declarations::Declared;
use super::errors::{explained, translate};
use super::rpc::Replies;
use super::values::short;

const MOST_POOLED_CHANNELS: usize = 64;
const BLOCKED: &str = "the broker blocks publishers during a memory or disk alarm";

pub(super) struct Session {
    pub link: lapin::Connection,
    pub timeout: Duration,
    pub declared: Mutex<Declared>,
    pub replies: smol::lock::Mutex<Option<Arc<Replies>>>,
    idle: Mutex<Vec<Channel>>,
    in_use: Semaphore,
}

impl Session {
    pub async fn open(config: &Config, tls: Option<Arc<rustls::ClientConfig>>) -> Result<Self> {
        // lapin would panic.
        short(config.vhost())?;
        let properties = ConnectionProperties::default().with_connection_name(config.name.as_str().into());
        let timeout = config.timeout;
        let connect = async move |uri: lapin::uri::AMQPUri, runtime: async_rs::SmolRuntime| {
            let (host, port) = (uri.authority.host, uri.authority.port);
            let open = async {
                let stream = AsyncTcpStream::connect(&runtime, runtime.to_socket_addrs((host.clone(), port))).await?;
                match tls.clone() {
                    Some(tls) => stream.into_rustls(&tls.into(), &host).await,
                    None => Ok(stream),
                }
            };
            // lapin's thread waits for this, whether or not anybody still waits for lapin.
            let give_up = async {
                runtime.sleep(timeout).await;
                Err(std::io::ErrorKind::TimedOut.into())
            };
            Ok(smol::future::or(open, give_up).await?)
        };
        let link = lapin::Connection::connector(config.uri.clone(), Runtime::smol(), connect, properties);
        let link = within(timeout, async { link.await.map_err(translate) }).await;
        let link = link.map_err(|error| explained(error, config.address()))?;
        let (declared, replies, idle) = Default::default();
        Ok(Self { link, timeout, declared, replies, idle, in_use: Semaphore::new(MOST_POOLED_CHANNELS) })
    }

    /// A channel of the caller's own, with confirms on. It closes when it is dropped.
    pub async fn channel(&self) -> Result<Channel> {
        self.answer(async {
            let channel = self.link.create_channel().await?;
            channel.confirm_select(Default::default()).await?;
            Ok(channel)
        })
        .await
    }

    /// Lends a channel to one piece of work at a time.
    ///
    /// A refusal closes a channel, and lapin hands a returned message to whichever confirm comes next, so work that
    /// shared one would get each other's errors. Work that is dropped half way takes its channel with it.
    pub async fn with_channel<T, F: Future<Output = Result<T>>>(&self, work: impl FnOnce(Channel) -> F) -> Result<T> {
        let _turn = self.in_use.acquire().await;
        let idle = lock(&self.idle).pop().filter(|channel| channel.status().connected());
        let channel = if let Some(channel) = idle { channel } else { self.channel().await? };
        let outcome = work(channel.clone()).await;
        let was_abandoned = outcome.as_ref().is_err_and(|error| error.amqp_kind() == Some(AmqpErrorKind::Timeout));
        if !was_abandoned {
            lock(&self.idle).push(channel);
        }
        outcome
    }

    /// One request on a lent channel.
    pub async fn ask<T, F: Future<Output = lapin::Result<T>>>(&self, request: impl FnOnce(Channel) -> F) -> Result<T> {
        self.with_channel(|channel| self.answer(request(channel))).await
    }

    pub async fn answer<T>(&self, request: impl Future<Output = lapin::Result<T>>) -> Result<T> {
        self.in_time(async { request.await.map_err(translate) }).await
    }

    pub async fn in_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        within(self.timeout, work).await.map_err(|error| match error.amqp_kind() {
            Some(AmqpErrorKind::Timeout) if self.link.status().blocked() => explained(error, BLOCKED),
            _ => error,
        })
    }

    /// Closes a channel or the link. A broker that has blocked it reads nothing, so no answer would come.
    pub async fn farewell(&self, close: impl Future<Output = lapin::Result<()>>) -> Result<()> {
        if self.link.status().blocked() {
            return Err(AmqpErrorKind::Timeout.because(BLOCKED));
        }
        self.answer(close).await
    }
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
