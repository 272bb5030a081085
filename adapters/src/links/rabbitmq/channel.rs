//! A channel: opening it, and making requests on it.

use std::sync::{Arc, MutexGuard};

use lagomorph_core::Result;

use super::channel_state::{Answer, Answered, ChannelState};
use super::method::MethodId;
use super::outbox::Outbox;
use super::switchboard::SharedChannel;
use crate::channel::{Encoder, ShortBytes, malformed};
use crate::lock::lock;

/// A channel with confirms on. It closes when it is dropped.
pub struct WireChannel {
    state: SharedChannel,
    pub outbox: Arc<Outbox>,
}

impl WireChannel {
    pub async fn open(state: SharedChannel, outbox: Arc<Outbox>) -> Result<Self> {
        let channel = Self { state, outbox };
        channel.request(MethodId::CHANNEL_OPEN, Encoder::default().short(&ShortBytes::default())).await?;
        let no_wait = false;
        channel.request(MethodId::CONFIRM_SELECT, Encoder::default().flags(&[no_wait])).await?;
        Ok(channel)
    }

    /// Sends a request at once. The future is only for its answer.
    pub fn request(&self, method: MethodId, arguments: Encoder) -> impl Future<Output = Result<Answer>> + use<> {
        let sent = self.state().request(method, &arguments);
        async { answer(sent?).await }
    }

    pub fn state(&self) -> MutexGuard<'_, ChannelState> {
        lock(&self.state)
    }
}

pub async fn answer(answered: Answered) -> Result<Answer> {
    answered.await.unwrap_or_else(|_| Err(malformed()))
}

impl Drop for WireChannel {
    fn drop(&mut self) {
        self.state().close();
    }
}
