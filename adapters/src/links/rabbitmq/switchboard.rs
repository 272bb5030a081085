//! Which channel has which id, and whether the connection still stands.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use event_listener::Event;
use futures_channel::oneshot;
use lagomorph_core::error::AmqpErrorKind;
use lagomorph_core::{Error, Result, Secret};

use super::channel_state::ChannelState;
use super::frame::{Frame, FrameKind};
use super::method::{Method, MethodId, Refusal, Tuning};
use super::outbox::{Outbox, wait_until};
use crate::channel::{ShortBytes, malformed};
use crate::lock::lock;

pub type SharedChannel = Arc<Mutex<ChannelState>>;

/// What a link's callers and its thread share.
pub struct Switchboard {
    pub outbox: Arc<Outbox>,
    pub channel_max: u16,
    lines: Mutex<Lines>,
    /// Whether the broker has stopped reading, as it does to publishers during an alarm.
    is_blocked: AtomicBool,
    /// It is notified when an id becomes free, and when the connection ends.
    changed: Event,
}

#[derive(Default)]
struct Lines {
    channels: HashMap<u16, SharedChannel>,
    last_id: u16,
    /// Those who wait for the broker to take a new secret, in the order in which they asked.
    renewals: VecDeque<oneshot::Sender<Result<()>>>,
    ended: Option<Error>,
}

/// Whether more frames are to come.
#[derive(PartialEq)]
pub enum Conversation {
    GoesOn,
    IsOver,
}

impl Switchboard {
    pub fn new(tuning: Tuning) -> Self {
        Self {
            outbox: Arc::new(Outbox::new(tuning.frame_max)),
            channel_max: tuning.channel_max,
            lines: Mutex::default(),
            is_blocked: AtomicBool::new(false),
            changed: Event::new(),
        }
    }

    pub fn is_open(&self) -> bool {
        lock(&self.lines).ended.is_none()
    }

    /// Waits until the connection has ended.
    pub async fn ended(&self) {
        wait_until(&self.changed, || !self.is_open()).await;
    }

    /// Replaces the password or token that the connection logged in with. The broker ends it over one that it refuses.
    pub async fn update_secret(&self, secret: &Secret) -> Result<()> {
        let reason = ShortBytes::new("refreshed")?;
        let method = MethodId::CONNECTION_UPDATE_SECRET.begin().long(secret.expose().as_bytes()).short(&reason);
        self.outbox.check_size(&method)?;
        let (caller, answer) = oneshot::channel();
        {
            let mut lines = lock(&self.lines);
            if let Some(error) = &lines.ended {
                return Err(error.clone());
            }
            lines.renewals.push_back(caller);
            self.outbox.send_method(0, &method);
        }
        answer.await.unwrap_or_else(|_| Err(malformed()))
    }

    pub fn is_blocked(&self) -> bool {
        self.is_blocked.load(Ordering::Relaxed)
    }

    pub fn has_free_id(&self) -> bool {
        lock(&self.lines).channels.len() < usize::from(self.channel_max)
    }

    /// Gives a new channel an id, and waits for one if all are taken.
    pub async fn add_channel(&self) -> Result<SharedChannel> {
        loop {
            if let Some(channel) = self.try_add_channel()? {
                return Ok(channel);
            }
            wait_until(&self.changed, || self.has_free_id() || !self.is_open()).await;
        }
    }

    fn try_add_channel(&self) -> Result<Option<SharedChannel>> {
        let mut lines = lock(&self.lines);
        if let Some(error) = &lines.ended {
            return Err(error.clone());
        }
        // Ids are used in turn, so the broker is long done with one when it comes round again.
        let later = (lines.last_id..self.channel_max).map(|id| id + 1);
        let Some(id) = later.chain(1..=lines.last_id).find(|id| !lines.channels.contains_key(id)) else {
            return Ok(None);
        };
        let channel = Arc::new(Mutex::new(ChannelState::new(id, self.outbox.clone())));
        lines.channels.insert(id, channel.clone());
        lines.last_id = id;
        Ok(Some(channel))
    }

    /// Takes in a frame. An error means that the peer has broken the protocol.
    pub fn receive(&self, frame: &Frame<'_>) -> Result<Conversation> {
        match (frame.channel, frame.kind) {
            (0, FrameKind::Heartbeat) => {}
            (0, FrameKind::Method) => match Method::decode(frame.payload)? {
                Method::Blocked(is_blocked) => self.is_blocked.store(is_blocked, Ordering::Relaxed),
                Method::Close(refusal) => {
                    self.end_for(&refusal);
                    self.outbox.send_method(0, &MethodId::CONNECTION_CLOSE_OK.begin());
                    return Ok(Conversation::IsOver);
                }
                Method::CloseOk => return Ok(Conversation::IsOver),
                Method::Done => {
                    if let Some(caller) = lock(&self.lines).renewals.pop_front() {
                        // The caller may have stopped waiting.
                        drop(caller.send(Ok(())));
                    }
                }
                _ => {}
            },
            (0, _) => return Err(malformed()),
            _ => self.pass_on(frame)?,
        }
        Ok(Conversation::GoesOn)
    }

    fn pass_on(&self, frame: &Frame<'_>) -> Result<()> {
        // A delivery can still be on its way when its channel closes.
        let Some(channel) = lock(&self.lines).channels.get(&frame.channel).cloned() else { return Ok(()) };
        let mut channel = lock(&channel);
        channel.receive(frame)?;
        if channel.is_finished() {
            drop(channel);
            lock(&self.lines).channels.remove(&frame.channel);
            self.changed.notify(usize::MAX);
        }
        Ok(())
    }

    /// Starts to close, unless the connection has ended.
    pub fn close(&self) {
        if self.is_open() {
            self.end(&AmqpErrorKind::Connection.because("the connection was closed"));
            self.outbox.send_method(0, &MethodId::CONNECTION_CLOSE.with_no_complaint());
        }
    }

    /// Fails all that waits on any channel, and all that is tried from now on.
    pub fn end(&self, error: &Error) {
        for channel in self.take_channels(error) {
            lock(&channel).end(error);
        }
    }

    /// The broker closes the whole connection over some requests. Only their channels are told that they were refused.
    fn end_for(&self, refusal: &Refusal) {
        let outage = refusal.to_outage();
        for channel in self.take_channels(&outage) {
            let mut channel = lock(&channel);
            let error = if channel.is_asking(refusal.request) { refusal.to_error() } else { outage.clone() };
            channel.end(&error);
        }
    }

    fn take_channels(&self, error: &Error) -> Vec<SharedChannel> {
        let mut lines = lock(&self.lines);
        lines.ended.get_or_insert_with(|| error.clone());
        for caller in lines.renewals.drain(..) {
            drop(caller.send(Err(error.clone())));
        }
        let channels = lines.channels.drain().map(|(_id, channel)| channel).collect();
        drop(lines);
        self.changed.notify(usize::MAX);
        channels
    }
}

#[cfg(test)]
mod tests {
    use futures_util::{FutureExt, StreamExt};

    use super::*;
    use crate::channel::{ConsumerId, Encoder, FieldValue, Properties, Subscriber, Table};
    use crate::links::rabbitmq::frame::FrameBuffer;

    fn with_one_id() -> Switchboard {
        Switchboard::new(Tuning { channel_max: 1, frame_max: 8192, heartbeat_seconds: 0 })
    }

    fn receive(switchboard: &Switchboard, method: Encoder) {
        switchboard.receive(&Frame { kind: FrameKind::Method, channel: 1, payload: method.bytes() }).unwrap();
    }

    #[test]
    fn when_both_sides_close_at_once_the_id_waits_for_the_answer() {
        let switchboard = with_one_id();
        let first = switchboard.try_add_channel().unwrap().unwrap();
        lock(&first).close();
        receive(&switchboard, MethodId::CHANNEL_CLOSE.with_no_complaint());
        assert!(!switchboard.has_free_id());
        receive(&switchboard, MethodId::CHANNEL_CLOSE_OK.begin());
        let second = switchboard.try_add_channel().unwrap().unwrap();
        assert!(lock(&second).is_open() && !lock(&first).is_open());
    }

    /// The frames of one delivery to the consumer `c`.
    fn delivery() -> Vec<u8> {
        let name = &ShortBytes::new("c").unwrap();
        let mut headers = Table::default();
        headers.insert("list", &FieldValue::Array([FieldValue::text("a")].into_iter().collect())).unwrap();
        let properties = Properties { headers: Some(headers), kind: Some(name.clone()), ..Properties::default() };
        let method = MethodId::BASIC_DELIVER.begin().short(name).u64(1).u8(0).short(name).short(name);
        let outbox = Outbox::new(8192);
        outbox.send_message(1, &method, &properties.encode(Encoder::default().u32(0).u64(4)), b"body");
        outbox.take()
    }

    /// The headers that a consumer gets from these bytes.
    fn headers_from(mut bytes: &[u8]) -> Option<serde_json::Value> {
        let switchboard = with_one_id();
        let channel = switchboard.try_add_channel().unwrap().unwrap();
        let (sender, mut arrivals) = futures_channel::mpsc::unbounded();
        let subscriber = Subscriber { id: ConsumerId(0), no_ack: false, arrivals: sender };
        lock(&channel).subscribe(ShortBytes::new("c").unwrap(), subscriber);
        let mut buffer = FrameBuffer::default();
        smol::block_on(buffer.fill(&mut bytes)).ok()?;
        while let Some(frame) = buffer.take().ok()? {
            switchboard.receive(&frame).ok()?;
        }
        Some(arrivals.next().now_or_never()??.properties.headers?.to_json().into())
    }

    #[test]
    fn damaged_frames_cause_no_panic() {
        let whole = delivery();
        assert_eq!(headers_from(&whole), Some(serde_json::json!({"list": ["a"]})));
        for position in 0..whole.len() {
            assert_eq!(headers_from(&whole[..position]), None);
            for byte in [0, 1, 2, 3, 40, 0x7f, 0xff] {
                let mut damaged = whole.clone();
                damaged[position] = byte;
                headers_from(&damaged);
            }
        }
    }
}
