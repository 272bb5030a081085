//! A channel: opening, closing, requests and publishing.

use std::sync::{Arc, MutexGuard};

use lagomorph_core::Result;

use super::channel_state::{Answer, Answered, ChannelState};
use super::codec::{Encoder, ShortBytes, malformed};
use super::confirms::{Confirm, Fingerprint, Publish};
use super::method::MethodId;
use super::outbox::Outbox;
use super::switchboard::SharedChannel;
use crate::lock::lock;

/// A channel with confirms on. Clones share it, and it closes when the last is dropped.
///
/// A refusal closes it too. Then all that waits on it, and all that is tried later, fails with that refusal.
#[derive(Clone)]
pub struct Channel(Arc<Handle>);

struct Handle {
    state: SharedChannel,
    outbox: Arc<Outbox>,
}

impl Channel {
    pub(super) async fn open(state: SharedChannel, outbox: Arc<Outbox>) -> Result<Self> {
        let channel = Self(Arc::new(Handle { state, outbox }));
        channel.request(MethodId::CHANNEL_OPEN, Encoder::default().short(&ShortBytes::default())).await?;
        let no_wait = false;
        channel.request(MethodId::CONFIRM_SELECT, Encoder::default().flags(&[no_wait])).await?;
        Ok(channel)
    }

    pub fn is_open(&self) -> bool {
        self.state().is_open()
    }

    /// Closes it for all its clones. What is not settled goes back to its queue.
    pub async fn close(&self) -> Result<()> {
        let closing = self.state().close();
        if let Some(answered) = closing {
            answer(answered).await?;
        }
        Ok(())
    }

    /// Puts a message in line to be written, once there is room.
    pub async fn publish(&self, message: Publish<'_>) -> Result<Confirm> {
        let immediate = false;
        let method = MethodId::BASIC_PUBLISH.begin().raw(reserved().bytes());
        let method = method.short(message.exchange).short(message.routing_key).flags(&[message.mandatory, immediate]);
        let header = message.properties.header_frame(message.body);
        let fingerprint = message.mandatory.then(|| Fingerprint::of(&message));
        self.0.outbox.room().await;
        self.state().publish(&method, &header, message.body, fingerprint)
    }

    /// Sends a request at once. The future is only for its answer.
    pub(super) fn request(&self, method: MethodId, arguments: Encoder) -> impl Future<Output = Result<Answer>> + use<> {
        let sent = self.state().request(method, &arguments);
        async { answer(sent?).await }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, ChannelState> {
        lock(&self.0.state)
    }
}

/// The start of most requests' arguments: a number that is no longer used.
pub(super) fn reserved() -> Encoder {
    Encoder::default().u16(0)
}

async fn answer(answered: Answered) -> Result<Answer> {
    answered.await.unwrap_or_else(|_| Err(malformed()))
}

impl Drop for Handle {
    fn drop(&mut self) {
        lock(&self.state).close();
    }
}
