//! A consumer that comes back by itself.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use lagomorph_core::declare::Queue;
use lagomorph_core::error::AmqpErrorKind;
use lagomorph_core::rules::QueueKind;
use lagomorph_core::{Error, Result};
use smol::Timer;

use super::readiness::{Readiness, Reporter};
use super::stream_position::StreamPosition;
use crate::amqp::delivery::Taken;
use crate::amqp::{Connection, LONGEST_RECONNECT_WAIT, Session, backoff, within};
use crate::channel::{Channel, Consumer, Received, Table};

/// How many messages are held by default, where holding one costs it nothing.
pub(super) const USUAL_PREFETCH: u16 = 32;
/// How long a message that a quorum queue has just sent is given to arrive before its consumer is cancelled.
const IN_FLIGHT: Duration = Duration::from_millis(100);

/// After this many messages, other tasks get a turn. A queue in memory would otherwise never make its consumer wait.
const LONGEST_STREAK: u8 = 64;

/// What to consume, and how much of it at once.
pub(super) struct Source {
    pub queue: Queue,
    /// Queues that are only declared, before that one.
    pub companions: Vec<Queue>,
    pub handlers: u16,
    /// With none, it depends on the kind of the queue.
    pub prefetch: Option<u16>,
}

pub(super) struct Inbox {
    connection: Connection,
    source: Arc<Source>,
    state: State,
    /// The kind that the queue had when it was last seen.
    kind: QueueKind,
    position: StreamPosition,
    /// How often it has broken or failed to open since the last delivery.
    setbacks: u32,
    /// How many messages it has given since it last let other tasks run.
    streak: u8,
    reporter: Reporter,
}

enum State {
    Open(Open),
    /// The work is kept here, so that a caller who stops waiting does not undo it.
    Opening(BoxFuture<'static, Result<Open>>),
    Stopped,
}

/// One consumer, and what it runs on.
struct Open {
    session: Arc<Session>,
    channel: Channel,
    queue: String,
    kind: QueueKind,
    consumer: Consumer,
    /// What came for the consumer that this one has replaced.
    leftovers: VecDeque<Received>,
}

impl Source {
    fn prefetch_for(&self, kind: QueueKind) -> u16 {
        // A worker that dies returns all it holds, and a quorum queue destroys what is returned too often.
        let usual = if may_count_returns(kind) { 1 } else { USUAL_PREFETCH };
        self.prefetch.unwrap_or(usual).max(self.handlers)
    }

    /// Declares the queues and starts a consumer. With a position, this is not the first.
    async fn open(&self, session: Arc<Session>, position: Option<StreamPosition>) -> Result<Open> {
        if position.is_some() {
            session.forget();
        }
        let companions: Vec<_> = self.companions.iter().collect();
        let queue = session.declare_with_companions(&self.queue, &companions).await?;
        let kind = session.kind_of(&self.queue).await?;

        let mut arguments = self.queue.consumer_arguments.clone();
        if let (QueueKind::Stream, Some(position)) = (kind, position) {
            position.resume(&mut arguments);
        }
        let channel = session.channel().await?;
        session.in_time(channel.set_prefetch(self.prefetch_for(kind))).await?;
        let consumer = session.in_time(channel.consume(&queue, false, &Table::from_json(&arguments)?)).await?;
        Ok(Open { session, channel, queue, kind, consumer, leftovers: VecDeque::new() })
    }
}

impl Open {
    async fn next(&mut self) -> Result<Option<Received>> {
        match self.leftovers.pop_front() {
            Some(received) => Ok(Some(received)),
            None => self.consumer.next().await,
        }
    }

    /// Cancels the consumer, and keeps what it has not read among the leftovers.
    async fn cancel(&mut self) -> Result<()> {
        self.session.farewell(self.consumer.cancel()).await?;
        while let Some(received) = self.consumer.next().await? {
            self.leftovers.push_back(received);
        }
        Ok(())
    }
}

impl Inbox {
    pub async fn open(connection: &Connection, source: Arc<Source>, reporter: Reporter) -> Result<Self> {
        let position = StreamPosition::starting_now();
        let open = connection.retrying(|session| source.open(session, None)).await?;
        reporter.subscribed(&open.channel);
        Ok(Self {
            connection: connection.clone(),
            source,
            kind: open.kind,
            state: State::Open(open),
            position,
            setbacks: 0,
            streak: 0,
            reporter,
        })
    }

    /// Moves the consumer to a new inbox, and leaves this one stopped.
    pub fn take_over(&mut self) -> Self {
        self.reporter.ended();
        Self {
            connection: self.connection.clone(),
            source: self.source.clone(),
            state: std::mem::replace(&mut self.state, State::Stopped),
            kind: self.kind,
            position: self.position,
            setbacks: 0,
            streak: 0,
            reporter: Reporter::default(),
        }
    }

    pub fn has_stopped(&self) -> bool {
        matches!(self.state, State::Stopped)
    }

    pub fn connection(&self) -> &Connection {
        &self.connection
    }

    pub fn readiness(&self) -> Readiness {
        self.reporter.readiness()
    }

    pub fn source(&self) -> &Source {
        &self.source
    }

    pub fn kind(&self) -> QueueKind {
        self.kind
    }

    pub fn is_stream(&self) -> bool {
        self.kind == QueueKind::Stream
    }

    pub fn may_count_returns(&self) -> bool {
        may_count_returns(self.kind)
    }

    /// Whether a message is still to be handled here. After an outage a queue delivers again what was held, whereas
    /// a stream goes on after it.
    pub fn is_ours(&self, taken: &Taken) -> bool {
        taken.acker.is_held() || self.is_stream()
    }

    /// Whether it takes more messages than can be handled at once.
    pub fn takes_ahead(&self) -> bool {
        self.source.prefetch_for(self.kind) > self.source.handlers
    }

    /// The next message, through any outage. Giving up on the wait loses nothing.
    ///
    /// One that came just before an outage is no longer [held](crate::channel::Acker::is_held).
    pub async fn next(&mut self) -> Result<Taken> {
        if self.streak >= LONGEST_STREAK {
            self.streak = 0;
            smol::future::yield_now().await;
        }
        loop {
            match &mut self.state {
                State::Open(open) => match open.next().await {
                    Ok(Some(received)) => return Ok(self.take(received)),
                    ended => self.reopen(ended.err()),
                },
                State::Opening(opening) => match opening.await {
                    Ok(open) => {
                        tracing::debug!(queue = open.queue, "consuming again");
                        self.kind = open.kind;
                        self.reporter.subscribed(&open.channel);
                        self.state = State::Open(open);
                    }
                    Err(error) if is_lasting(&error) => {
                        self.state = State::Stopped;
                        self.reporter.ended();
                        return Err(error);
                    }
                    Err(error) => self.reopen(Some(error)),
                },
                State::Stopped => return std::future::pending().await,
            }
        }
    }

    fn take(&mut self, received: Received) -> Taken {
        let taken = Taken::from(received);
        self.setbacks = 0;
        self.streak = self.streak.saturating_add(1);
        if self.kind == QueueKind::Stream {
            self.position.advance_past(&taken.delivery);
        }
        taken
    }

    fn reopen(&mut self, cause: Option<Error>) {
        let cause = cause.map(tracing::field::display);
        tracing::warn!(queue = self.source.queue.name, cause, "consuming has stopped; subscribing again after a wait");
        self.reporter.subscribing();
        let wait = backoff(self.setbacks, LONGEST_RECONNECT_WAIT);
        self.setbacks = self.setbacks.saturating_add(1);

        let connection = self.connection.clone();
        let source = self.source.clone();
        let position = self.position;
        let opening = async move {
            Timer::after(wait).await;
            connection.retrying(|session| source.open(session, Some(position))).await
        };
        self.state = State::Opening(opening.boxed());
    }

    /// Lets more messages come although those that are held are not settled. It returns whether it has begun to.
    ///
    /// A consumer's prefetch cannot change, so a new one takes over. What the old one was sent stays with the channel.
    pub fn make_room(&mut self) -> bool {
        let mut open = match std::mem::replace(&mut self.state, State::Stopped) {
            State::Open(open) => open,
            other => {
                self.state = other;
                return false;
            }
        };
        let source = self.source.clone();
        let opening = async move {
            let arguments = Table::from_json(&source.queue.consumer_arguments)?;
            open.cancel().await?;
            open.consumer = open.session.in_time(open.channel.consume(&open.queue, false, &arguments)).await?;
            Ok(open)
        };
        self.state = State::Opening(opening.boxed());
        true
    }

    /// Stops consuming, and returns what has come and is unread. What is held can still be settled.
    pub async fn stop(&mut self) -> Vec<Taken> {
        self.reporter.ended();
        let open = match std::mem::replace(&mut self.state, State::Stopped) {
            State::Open(open) => Some(open),
            State::Opening(opening) => within(IN_FLIGHT, opening).await.ok(),
            State::Stopped => None,
        };
        // Where returns are not counted, it does a message no harm to go back with the channel.
        let Some(mut open) = open.filter(|open| may_count_returns(open.kind)) else { return Vec::new() };
        // The broker itself returns a message that is on its way to a cancelled consumer, and that counts too.
        Timer::after(IN_FLIGHT).await;
        if let Err(error) = open.cancel().await {
            tracing::warn!(
                queue = open.queue,
                %error,
                "cannot cancel a consumer; the broker requeues what it held when its channel closes"
            );
        }
        open.leftovers.into_iter().map(|received| self.take(received)).collect()
    }
}

/// Whether going back to this kind of queue may bring a message nearer to a delivery limit.
fn may_count_returns(kind: QueueKind) -> bool {
    !matches!(kind, QueueKind::Classic | QueueKind::Stream)
}

/// Whether trying again would fail in the same way.
fn is_lasting(error: &Error) -> bool {
    matches!(error.amqp_kind(), None | Some(AmqpErrorKind::AccessRefused | AmqpErrorKind::Closed))
}
