//! One link to a broker, and what lasts only as long as it does.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use lagomorph_core::Result;
use lagomorph_core::error::AmqpErrorKind;
use smol::lock::Semaphore;

use super::call::within;
use super::config::Config;
use super::errors::explained;
use super::failover::reach_a_node;
use super::message::Message;
use super::remembered::Remembered;
use super::replies::Replies;
use crate::channel::{Channel, Link};
use crate::lock::lock;

const MOST_POOLED_CHANNELS: u16 = 64;
const BLOCKED: &str = "the broker blocks publishers during a memory or disk alarm";

pub(crate) struct Session {
    pub link: Box<dyn Link>,
    pub timeout: Duration,
    /// Who has logged in.
    pub(super) user: String,
    pub(super) remembered: Mutex<Remembered>,
    replies: smol::lock::Mutex<Option<Arc<Replies>>>,
    idle: Mutex<Vec<Channel>>,
    in_use: Semaphore,
}

impl Session {
    pub async fn open(config: &Config) -> Result<Self> {
        let link = reach_a_node(config).await?;
        // The other half of the ids is left to consumers.
        let pooled = (link.channel_max() / 2).clamp(1, MOST_POOLED_CHANNELS);
        Ok(Self {
            link,
            timeout: config.timeout,
            user: config.user().to_owned(),
            remembered: Mutex::default(),
            replies: smol::lock::Mutex::default(),
            idle: Mutex::default(),
            in_use: Semaphore::new(pooled.into()),
        })
    }

    /// Refuses a message that could not even be put on the wire.
    pub fn check_sendable(&self, message: &Message) -> Result<()> {
        match &message.fault {
            Some(fault) => Err(lagomorph_core::Error::clone(fault)),
            None => self.link.check_size(&message.properties),
        }
    }

    /// Forgets every declaration, since one object's going takes the bindings of others with it.
    pub fn forget(&self) {
        *lock(&self.remembered) = Remembered::default();
    }

    /// The channel for requests and their replies. It is opened when it is first needed, and again if it has closed.
    pub async fn replies(&self) -> Result<Arc<Replies>> {
        let mut current = self.replies.lock().await;
        if let Some(replies) = current.as_ref().filter(|replies| replies.channel.is_open()) {
            return Ok(replies.clone());
        }
        let channel = self.channel().await?;
        let replies = self.in_time(Replies::open(channel)).await?;
        Ok(current.insert(replies).clone())
    }

    /// A channel of the caller's own, with confirms on. It closes when it is dropped.
    pub async fn channel(&self) -> Result<Channel> {
        if !self.link.has_free_channel_id()
            && let Some(channel) = self.idle_channel()
        {
            return Ok(channel);
        }
        self.in_time(self.link.channel()).await
    }

    fn idle_channel(&self) -> Option<Channel> {
        lock(&self.idle).pop().filter(Channel::is_open)
    }

    /// Makes one request in time, on a pooled channel that it has to itself meanwhile.
    ///
    /// A refusal closes a channel, so requests that shared one would get each other's errors. A request that is dropped
    /// half way takes its channel with it.
    pub async fn ask<T, F: Future<Output = Result<T>>>(&self, request: impl FnOnce(Channel) -> F) -> Result<T> {
        let _turn = self.in_use.acquire().await;
        let channel = match self.idle_channel() {
            Some(channel) => channel,
            None => self.channel().await?,
        };
        let outcome = self.in_time(request(channel.clone())).await;
        let was_abandoned = outcome.as_ref().is_err_and(|error| error.amqp_kind() == Some(AmqpErrorKind::Timeout));
        // When no id is free, somebody may be waiting for one, so the channel is closed and not pooled.
        if channel.is_open() && !was_abandoned && self.link.has_free_channel_id() {
            lock(&self.idle).push(channel);
        }
        outcome
    }

    /// Fails work that outlasts the timeout, and names the alarm if one is the cause.
    pub async fn in_time<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        within(self.timeout, work).await.map_err(|error| match error.amqp_kind() {
            Some(AmqpErrorKind::Timeout) if self.link.is_blocked() => explained(error, BLOCKED),
            _ => error,
        })
    }

    /// Closes a channel or the link. A broker that has blocked it reads nothing, so no answer would come.
    pub async fn farewell(&self, close: impl Future<Output = Result<()>>) -> Result<()> {
        if self.link.is_blocked() {
            return Err(AmqpErrorKind::Timeout.because(BLOCKED));
        }
        self.in_time(close).await
    }
}
