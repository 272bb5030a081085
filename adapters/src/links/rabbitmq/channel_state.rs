//! What one channel waits for, and what each frame from the broker does to that.
//!
//! A state belongs to one opening of a channel. When the id is used again there is a new state, so a handle on the old
//! one can neither send on the new channel nor pass an error on to it.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use futures_channel::oneshot;
use lagomorph_core::error::AmqpErrorKind;
use lagomorph_core::{Error, Result};

use super::confirms::{Fingerprint, Unconfirmed};
use super::frame::{Frame, FrameKind};
use super::method::{Envelope, Method, MethodId, Occasion};
use super::outbox::Outbox;
use crate::channel::{
    Arrival, Confirm, Decoder, Encoder, Properties, Publish, QueueCounts, ShortBytes, Subscriber, malformed,
};

/// A body's size is only the peer's word until its bytes have come, so no more than this is set aside for it.
const MOST_RESERVED: u64 = 16 << 20;

/// The answer to a request.
pub enum Answer {
    Done,
    Queue(QueueCounts),
    Removed(u32),
    Message(Box<Arrival>),
}

pub type Answered = oneshot::Receiver<Result<Answer>>;

struct Request {
    method: MethodId,
    caller: oneshot::Sender<Result<Answer>>,
}

/// A message whose frames are still coming.
struct Partial {
    envelope: Envelope,
    properties: Properties,
    /// It is unknown until the header frame has come.
    size: Option<u64>,
    body: Vec<u8>,
}

pub struct ChannelState {
    id: u16,
    outbox: Arc<Outbox>,
    /// Why nothing more can be sent.
    ended: Option<Error>,
    /// Whether this side has asked to close, and awaits the answer.
    is_closing: bool,
    /// Whether both sides are done with the id.
    is_finished: bool,
    /// The broker answers requests in their order.
    requests: VecDeque<Request>,
    unconfirmed: Unconfirmed,
    subscribers: HashMap<ShortBytes, Subscriber>,
    /// The tags of the messages that are not settled. The broker closes a channel that settles one twice.
    held: BTreeSet<u64>,
    /// Whether it also holds messages whose tags are forgotten.
    has_forgotten: bool,
    partial: Option<Partial>,
}

impl ChannelState {
    pub fn new(id: u16, outbox: Arc<Outbox>) -> Self {
        Self {
            id,
            outbox,
            ended: None,
            is_closing: false,
            is_finished: false,
            requests: VecDeque::new(),
            unconfirmed: Unconfirmed::default(),
            subscribers: HashMap::new(),
            held: BTreeSet::new(),
            has_forgotten: false,
            partial: None,
        }
    }

    pub fn check_open(&self) -> Result<()> {
        self.ended.clone().map_or(Ok(()), Err)
    }

    pub fn is_open(&self) -> bool {
        self.ended.is_none()
    }

    pub fn is_finished(&self) -> bool {
        self.is_finished
    }

    /// Whether a refusal of this method can be meant for this channel.
    pub fn is_asking(&self, method: MethodId) -> bool {
        self.requests.front().is_some_and(|request| request.method == method)
    }

    pub fn request(&mut self, method: MethodId, arguments: &Encoder) -> Result<Answered> {
        self.check_open()?;
        let payload = method.begin().raw(arguments.bytes());
        self.outbox.check_size(&payload)?;
        self.outbox.send_method(self.id, &payload);
        Ok(self.await_answer(method))
    }

    fn await_answer(&mut self, method: MethodId) -> Answered {
        let (caller, answered) = oneshot::channel();
        self.requests.push_back(Request { method, caller });
        answered
    }

    pub fn publish(
        &mut self,
        method: &Encoder,
        header: &Encoder,
        body: &[u8],
        fingerprint: Option<Fingerprint>,
    ) -> Result<Confirm> {
        self.check_open()?;
        self.outbox.check_size(header)?;
        self.outbox.send_message(self.id, method, header, body);
        Ok(self.unconfirmed.add(fingerprint))
    }

    /// Makes ready for a consumer's messages. They end when it is cancelled, or when the channel does.
    pub fn subscribe(&mut self, consumer: ShortBytes, subscriber: Subscriber) {
        self.subscribers.insert(consumer, subscriber);
    }

    pub fn has_subscriber(&self, consumer: &ShortBytes) -> bool {
        self.subscribers.contains_key(consumer)
    }

    pub fn holds(&self, tag: u64) -> bool {
        self.held.contains(&tag)
    }

    /// Gives up the means to settle a message. It is false if that message was not held.
    pub fn forget(&mut self, tag: u64) -> bool {
        let was_held = self.held.remove(&tag);
        self.has_forgotten |= was_held;
        was_held
    }

    /// Sends the method that settles a message, unless that message is settled already.
    pub fn settle(&mut self, tag: u64, method: &Encoder) -> Result<()> {
        self.require_that_it_still_holds()?;
        if self.held.remove(&tag) {
            self.outbox.send_method(self.id, method);
        }
        Ok(())
    }

    /// Acknowledges messages, in one method for as many of them as are the oldest that it holds.
    pub fn acknowledge_all(&mut self, mut tags: BTreeSet<u64>) -> Result<()> {
        self.require_that_it_still_holds()?;
        let acknowledgement = |tag, and_earlier| MethodId::BASIC_ACK.begin().u64(tag).flags(&[and_earlier]);
        let mut last_of_the_oldest = None;
        while !self.has_forgotten && self.held.first().is_some_and(|oldest| tags.remove(oldest)) {
            last_of_the_oldest = self.held.pop_first();
        }
        if let Some(tag) = last_of_the_oldest {
            self.outbox.send_method(self.id, &acknowledgement(tag, true));
        }
        tags.into_iter().try_for_each(|tag| self.settle(tag, &acknowledgement(tag, false)))
    }

    fn require_that_it_still_holds(&self) -> Result<()> {
        if self.is_open() {
            return Ok(());
        }
        Err(AmqpErrorKind::Connection.because("the channel has closed, so the message is back in its queue"))
    }

    /// Starts to close, unless the channel has ended.
    pub fn close(&mut self) -> Option<Answered> {
        if !self.is_open() {
            return None;
        }
        self.end(&AmqpErrorKind::Connection.because("the channel was closed"));
        self.is_closing = true;
        self.outbox.send_method(self.id, &MethodId::CHANNEL_CLOSE.with_no_complaint());
        Some(self.await_answer(MethodId::CHANNEL_CLOSE))
    }

    /// Fails all that waits, and all that is tried from now on.
    pub fn end(&mut self, error: &Error) {
        self.ended.get_or_insert_with(|| error.clone());
        for request in self.requests.drain(..) {
            drop(request.caller.send(Err(error.clone())));
        }
        self.unconfirmed.fail_all(error);
        self.subscribers.clear();
        self.held.clear();
        self.partial = None;
    }

    /// Takes in a frame. An error means that the peer has broken the protocol.
    pub fn receive(&mut self, frame: &Frame<'_>) -> Result<()> {
        match frame.kind {
            FrameKind::Method if self.is_closing => self.receive_while_closing(Method::decode(frame.payload)?),
            _ if !self.is_open() => {}
            FrameKind::Method => self.receive_method(Method::decode(frame.payload)?)?,
            FrameKind::Header | FrameKind::Body => self.receive_content(frame)?,
            FrameKind::Heartbeat => {}
        }
        Ok(())
    }

    fn receive_while_closing(&mut self, method: Method) {
        match method {
            // Both sides have closed at once. Each answers the other, so the id is not free yet.
            Method::Close(_) => self.outbox.send_method(self.id, &MethodId::CHANNEL_CLOSE_OK.begin()),
            Method::CloseOk => {
                self.is_finished = true;
                self.answer(Answer::Done);
            }
            _ => {}
        }
    }

    fn receive_method(&mut self, method: Method) -> Result<()> {
        match method {
            Method::Close(refusal) => {
                self.outbox.send_method(self.id, &MethodId::CHANNEL_CLOSE_OK.begin());
                self.is_finished = true;
                self.end(&refusal.to_error());
            }
            Method::Content(envelope) => {
                let properties = Properties::default();
                self.partial = Some(Partial { envelope, properties, size: None, body: Vec::new() });
            }
            Method::Confirmed { number, and_earlier, is_ack } => self.unconfirmed.confirm(number, and_earlier, is_ack),
            Method::Cancel { consumer } => drop(self.subscribers.remove(&consumer)),
            Method::CancelOk { consumer } => {
                self.subscribers.remove(&consumer);
                self.answer(Answer::Done);
            }
            Method::QueueDeclared(counts) => self.answer(Answer::Queue(counts)),
            Method::Removed(count) => self.answer(Answer::Removed(count)),
            Method::Done => self.answer(Answer::Done),
            Method::Start | Method::Secure | Method::Tune(_) | Method::Blocked(_) | Method::CloseOk => {
                return Err(malformed());
            }
        }
        Ok(())
    }

    fn receive_content(&mut self, frame: &Frame<'_>) -> Result<()> {
        let mut partial = self.partial.take().ok_or_else(malformed)?;
        if frame.kind == FrameKind::Header {
            let mut header = Decoder::new(frame.payload);
            let _class_and_weight = header.u32()?;
            let size = header.u64()?;
            partial.properties = Properties::decode(&mut header)?;
            partial.size = Some(size);
            partial.body.reserve_exact(size.min(MOST_RESERVED) as usize);
        } else {
            partial.body.extend_from_slice(frame.payload);
        }
        if (partial.body.len() as u64) < partial.size.ok_or_else(malformed)? {
            self.partial = Some(partial);
        } else {
            self.receive_message(partial);
        }
        Ok(())
    }

    fn receive_message(&mut self, message: Partial) {
        let Partial { envelope: Envelope { occasion, exchange, routing_key }, properties, body, .. } = message;
        match occasion {
            Occasion::Returned => self.unconfirmed.note_return(Fingerprint::of(&Publish {
                exchange: &exchange,
                routing_key: &routing_key,
                mandatory: true,
                properties: &properties,
                body: &body,
            })),
            Occasion::Got { tag, redelivered } => {
                self.held.insert(tag);
                let arrival = Arrival { tag, redelivered, exchange, routing_key, properties, body };
                self.answer(Answer::Message(Box::new(arrival)));
            }
            Occasion::Delivered { consumer, tag, redelivered } => {
                let Some(subscriber) = self.subscribers.get(&consumer) else { return };
                if !subscriber.no_ack {
                    self.held.insert(tag);
                }
                // If nobody reads it, it goes back to its queue with the channel.
                let arrival = Arrival { tag, redelivered, exchange, routing_key, properties, body };
                drop(subscriber.arrivals.unbounded_send(arrival));
            }
        }
    }

    fn answer(&mut self, answer: Answer) {
        if let Some(request) = self.requests.pop_front() {
            // The caller may have stopped waiting.
            drop(request.caller.send(Ok(answer)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_acknowledgement_never_covers_a_message_that_is_still_held() {
        let outbox = Arc::new(Outbox::new(4096));
        let mut channel = ChannelState::new(1, outbox.clone());
        channel.held.extend(1..=5);
        channel.acknowledge_all(BTreeSet::from([1, 2, 4])).unwrap();

        let expected = Outbox::new(4096);
        for (tag, and_earlier) in [(2, true), (4, false)] {
            expected.send_method(1, &MethodId::BASIC_ACK.begin().u64(tag).flags(&[and_earlier]));
        }
        assert_eq!(outbox.take(), expected.take());
        assert_eq!(channel.held, BTreeSet::from([3, 5]));
    }
}
