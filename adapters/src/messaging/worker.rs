//! Serving a queue of commands: from a command's arrival, through its handler, until it is settled.
//!
//! Whatever a worker holds when it ends goes back to the queue, and a quorum queue destroys a message that has gone
//! back too often. So a command that was never begun must not go back again and again. By default a worker takes from
//! such a queue only what it can begin at once. If it was told to take more, it [renews](Worker::renew) the rest.

use std::collections::VecDeque;

use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use lagomorph_core::Result;
use smol::future::or;

use super::beside::beside;
use super::custody::{Custody, renew};
use super::failures::Failures;
use super::handler::Attempts;
use super::inbox::USUAL_PREFETCH;
use super::server::Stop;
use super::verdict::Failure;
use crate::amqp::delivery::Taken;
use crate::channel::Settlement;

pub(super) struct Worker<'a, 'h> {
    stop: &'a Stop,
    inbox: Custody,
    handler: &'a Attempts<'h, ()>,
    failures: &'a Failures<'a>,
    /// The commands that wait for a handler, in their order.
    waiting: VecDeque<Command>,
    /// The work on all the others.
    steps: FuturesUnordered<BoxFuture<'a, Step>>,
    running: u16,
    /// How many failed commands sit out a backoff.
    resting: u16,
    /// Whether one of those takes up room that a handler could use.
    is_crowded: bool,
    is_stopping: bool,
}

struct Command {
    taken: Taken,
    /// How often its handler has failed while this worker has held it.
    failures: u32,
}

/// A piece of work on one command that has ended.
enum Step {
    Succeeded(Command),
    Failed(Command, Failure),
    /// It has failed, and has nowhere else to go.
    Stuck(Command),
    /// Its backoff is over. It is still here unless it has moved to the back of the queue.
    Rested(Option<Command>),
    NotRenewed(Command),
    Settled,
}

enum Event {
    Stopping,
    Finished(Step),
    Arrived(Result<Taken>),
}

impl<'a, 'h> Worker<'a, 'h> {
    pub fn new(inbox: Custody, stop: &'a Stop, handler: &'a Attempts<'h, ()>, failures: &'a Failures<'a>) -> Self {
        Self {
            stop,
            inbox,
            handler,
            failures,
            waiting: VecDeque::new(),
            steps: FuturesUnordered::new(),
            running: 0,
            resting: 0,
            is_crowded: false,
            is_stopping: false,
        }
    }

    /// Serves until it is to stop, or the inbox fails for good. Either way, running handlers finish.
    pub async fn run(mut self) -> Result<()> {
        let outcome = loop {
            match self.next_event().await {
                Event::Stopping => break Ok(()),
                Event::Arrived(Err(error)) => break Err(error),
                Event::Arrived(Ok(taken)) => self.admit(taken),
                Event::Finished(step) => self.follow_up(step),
            }
            self.start_handlers();
            self.make_room();
        };
        self.finish().await;
        outcome
    }

    async fn next_event(&mut self) -> Event {
        let finished = async {
            match self.steps.next().await {
                Some(step) => Event::Finished(step),
                None => std::future::pending().await,
            }
        };
        let arrived = async { Event::Arrived(self.inbox.next().await) };
        self.stop.unless_stopping(or(finished, arrived)).await.unwrap_or(Event::Stopping)
    }

    fn admit(&mut self, taken: Taken) {
        self.inbox.watch(&taken);
        let has_been_returned = taken.delivery.redelivered() && taken.delivery.returns() > 0;
        let must_wait = self.running >= self.inbox.source().handlers;
        let command = Command { taken, failures: 0 };
        if has_been_returned && must_wait && self.inbox.takes_ahead() {
            self.renew(command);
        } else {
            self.waiting.push_back(command);
        }
    }

    fn start_handlers(&mut self) {
        while self.running < self.inbox.source().handlers
            && let Some(command) = self.waiting.pop_front()
        {
            if !self.inbox.is_ours(&command.taken) {
                continue;
            }
            if self.inbox.source().queue.no_ack {
                settle(&command, Settlement::Ack);
            }
            self.running += 1;
            let handler = self.handler;
            self.begin(async move {
                match handler.on(&command.taken.delivery).await {
                    Ok(()) => Step::Succeeded(command),
                    Err(failure) => Step::Failed(command, failure),
                }
            });
        }
    }

    fn follow_up(&mut self, step: Step) {
        match step {
            Step::Succeeded(command) => {
                self.running -= 1;
                settle(&command, Settlement::Ack);
            }
            Step::Failed(command, failure) => {
                self.running -= 1;
                if self.inbox.is_ours(&command.taken) && !self.inbox.source().queue.no_ack {
                    self.dispose_of(command, failure);
                }
            }
            Step::Stuck(command) => self.rest(command),
            Step::Rested(still_here) => {
                self.resting = self.resting.saturating_sub(1);
                // When the worker stops, it goes back with the channel. A requeue before that would count twice.
                if let Some(command) = still_here
                    && !self.is_stopping
                {
                    self.waiting.push_back(command);
                }
            }
            Step::NotRenewed(command) => self.waiting.push_back(command),
            Step::Settled => {}
        }
    }

    fn dispose_of(&mut self, command: Command, failure: Failure) {
        if self.inbox.is_stream() && failure.is_final {
            // It stays in the stream, which is as good as parked.
            return settle(&command, Settlement::Ack);
        }
        if self.inbox.is_stream() {
            return self.rest(command);
        }
        let failures = self.failures;
        self.begin(async move {
            let Some(settlement) = failures.dispose_of(&command.taken.delivery, &failure).await else {
                return Step::Stuck(command);
            };
            settle(&command, settlement);
            Step::Settled
        });
    }

    /// Lets a command sit out its backoff, and then moves it to the back of the queue if it can.
    fn rest(&mut self, mut command: Command) {
        self.resting = self.resting.saturating_add(1);
        self.is_crowded |= command.failures == 0;
        // A copy in a stream would reach every one of its readers.
        let can_move = !self.inbox.is_stream();
        let failures = self.failures;
        let stop = self.stop;
        self.begin(async move {
            stop.unless_stopping(failures.back_off(&command.taken.delivery, command.failures)).await;
            if can_move && command.taken.acker.is_held() {
                match failures.move_to_back(&command.taken, command.failures).await {
                    Ok(()) => return Step::Rested(None),
                    Err(error) => {
                        tracing::warn!(%error, "cannot move a command to the back of its queue, so it is retried here")
                    }
                }
            }
            command.failures = command.failures.saturating_add(1);
            Step::Rested(Some(command))
        });
    }

    /// Keeps commands that rest from holding up the others, where the prefetch leaves no room for them.
    fn make_room(&mut self) {
        let has_no_slack = self.inbox.source().prefetch.is_none() && self.inbox.may_count_returns();
        if self.is_crowded && has_no_slack && self.resting < USUAL_PREFETCH {
            self.is_crowded = !self.inbox.make_room();
        }
    }

    /// Moves a command that has not begun to the back of the queue.
    fn renew(&mut self, command: Command) {
        if !self.inbox.is_ours(&command.taken) {
            return;
        }
        let connection = self.inbox.connection().clone();
        let queue = self.inbox.source().queue.name.clone();
        self.begin(async move {
            match renew(&connection, &queue, &command.taken).await {
                Ok(()) => Step::Settled,
                Err(error) => {
                    tracing::warn!(queue, %error, "cannot move a command to the back of its queue, so it runs here");
                    Step::NotRenewed(command)
                }
            }
        });
    }

    /// Takes no more commands, and finishes with those in hand.
    async fn finish(&mut self) {
        self.is_stopping = true;
        // Handlers run on meanwhile, but nothing is acknowledged, since that would make the queue send more.
        let mut finished = Vec::new();
        let unread = beside(&mut self.steps, |step| finished.push(step), self.inbox.stop()).await;

        for taken in &unread {
            self.inbox.watch(taken);
        }
        let mut not_begun = std::mem::take(&mut self.waiting);
        not_begun.retain(|command| command.failures == 0);
        not_begun.extend(unread.into_iter().map(|taken| Command { taken, failures: 0 }));
        // Where returns are not counted, these go back with the channel, in their order.
        if self.inbox.may_count_returns() {
            if self.inbox.takes_ahead() {
                for command in not_begun {
                    self.renew(command);
                }
            } else {
                // Each was on its way to a free handler, so it is handled now.
                self.waiting = not_begun;
            }
        }

        for step in finished {
            self.follow_up(step);
        }
        self.start_handlers();
        while let Some(step) = self.steps.next().await {
            self.follow_up(step);
            self.start_handlers();
        }
    }

    fn begin(&mut self, step: impl Future<Output = Step> + Send + 'a) {
        self.steps.push(step.boxed());
    }
}

fn settle(command: &Command, settlement: Settlement) {
    // A channel that has closed has given its messages back, and the inbox opens another.
    if let Err(error) = command.taken.acker.settle(settlement) {
        tracing::warn!(%error, "cannot acknowledge or reject a command, so the broker will deliver it again");
    }
}
