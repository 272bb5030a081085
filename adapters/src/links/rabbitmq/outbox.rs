//! The frames that wait to be written, in their order.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use event_listener::Event;
use lagomorph_core::{Error, Result};

use super::frame::{Frame, FrameKind, OVERHEAD};
use crate::channel::Encoder;
use crate::lock::lock;

/// Publishers wait while this many bytes are unwritten, so a broker that reads nothing does not fill the memory.
const FULL: usize = 1 << 20;

pub struct Outbox {
    bytes: Mutex<Vec<u8>>,
    largest_payload: usize,
    /// How many [`Burst`]s are going on.
    bursts: AtomicUsize,
    filled: Event,
    emptied: Event,
}

/// While this lives, a publish does not wake the writer, so that many go out in one write.
#[must_use]
pub struct Burst<'a>(&'a Outbox);

impl Drop for Burst<'_> {
    fn drop(&mut self) {
        self.0.bursts.fetch_sub(1, Ordering::SeqCst);
        self.0.filled.notify(1);
    }
}

impl Outbox {
    pub fn new(frame_max: u32) -> Self {
        let largest_payload = (frame_max as usize).saturating_sub(OVERHEAD).max(1);
        Self {
            bytes: Mutex::default(),
            largest_payload,
            bursts: AtomicUsize::new(0),
            filled: Event::new(),
            emptied: Event::new(),
        }
    }

    pub fn burst(&self) -> Burst<'_> {
        self.bursts.fetch_add(1, Ordering::SeqCst);
        Burst(self)
    }

    /// Refuses a method or a header that needs more than one frame, for which the broker would close the connection.
    pub fn check_size(&self, payload: &Encoder) -> Result<()> {
        if payload.bytes().len() > self.largest_payload {
            return Err(Error::InvalidInput(
                "the headers or arguments do not fit in one AMQP frame; make them smaller, or raise the \
                 broker's `frame_max`"
                    .into(),
            ));
        }
        Ok(())
    }

    pub fn send_method(&self, channel: u16, method: &Encoder) {
        self.add([Frame { kind: FrameKind::Method, channel, payload: method.bytes() }]);
        self.filled.notify(1);
    }

    pub fn send_message(&self, channel: u16, method: &Encoder, header: &Encoder, body: &[u8]) {
        let front = [
            Frame { kind: FrameKind::Method, channel, payload: method.bytes() },
            Frame { kind: FrameKind::Header, channel, payload: header.bytes() },
        ];
        let parts = body.chunks(self.largest_payload).map(|payload| Frame { kind: FrameKind::Body, channel, payload });
        let unwritten = self.add(front.into_iter().chain(parts));
        if unwritten >= FULL || self.bursts.load(Ordering::SeqCst) == 0 {
            self.filled.notify(1);
        }
    }

    pub fn send_heartbeat(&self) {
        self.add([Frame { kind: FrameKind::Heartbeat, channel: 0, payload: &[] }]);
        self.filled.notify(1);
    }

    /// Returns how many bytes wait now.
    fn add<'a>(&self, frames: impl IntoIterator<Item = Frame<'a>>) -> usize {
        let mut bytes = lock(&self.bytes);
        for frame in frames {
            frame.write_to(&mut bytes);
        }
        bytes.len()
    }

    /// Waits until it is not full.
    pub async fn room(&self) {
        wait_until(&self.emptied, || lock(&self.bytes).len() < FULL).await;
    }

    /// Waits until it is not empty.
    pub async fn filled(&self) {
        wait_until(&self.filled, || !lock(&self.bytes).is_empty()).await;
    }

    /// Takes all that waits.
    pub fn take(&self) -> Vec<u8> {
        let bytes = std::mem::take(&mut *lock(&self.bytes));
        if bytes.len() >= FULL {
            self.emptied.notify(usize::MAX);
        }
        bytes
    }
}

/// Waits for a condition. Whoever makes it true must then notify the event.
pub async fn wait_until(event: &Event, mut holds: impl FnMut() -> bool) {
    while !holds() {
        let notice = event.listen();
        // It may have become true before anybody was listening.
        if holds() {
            return;
        }
        notice.await;
    }
}
