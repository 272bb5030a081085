//! The work of a link's thread. It goes in rounds, each of which sends all that has gathered during the one before.

use std::cell::Cell;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_channel::oneshot;
use lagomorph_core::Result;
use lagomorph_core::error::AmqpErrorKind;
use redis::{FromRedisValue, PushInfo, PushKind};
use serde_json::json;
use smol::Timer;
use smol::channel::Receiver;
use smol::future::FutureExt;

use super::channel_state::{ChannelState, Holder};
use super::consumers::Consumers;
use super::errors::is_outage;
use super::fanout::Listener;
use super::link_state::LinkState;
use super::order::{Answer, Order, Outgoing, Request, Subscription};
use super::routes::Routes;
use super::{layout, publisher, restore};
use crate::channel::{Arrival, Settlement};

/// A round takes no more orders, or bytes to publish, than this, so that it does not hold up Redis's other clients.
const MOST_ORDERS: usize = 512;
const MOST_BYTES: usize = 1 << 20;
/// A server is taken for dead if no round ends in one such period.
const LONGEST_ROUND: Duration = Duration::from_secs(30);
/// A publisher that does nothing but wait for each confirm has sent its next message within this time.
const BACK_TO_BACK: Duration = Duration::from_micros(100);

pub struct Driver {
    link: Arc<LinkState>,
    orders: Receiver<Order>,
    routes: Routes,
    consumers: Consumers,
    listener: Listener,
    next_beat: Instant,
    /// Wakes an idle driver at that time.
    alarm: Timer,
    /// Whether it has read a queue that others may share. Until then it leaves the messages that they hold alone.
    is_a_reader: bool,
    /// Whether the last round began with a publish that came [back to back](BACK_TO_BACK) with the round before.
    expects_a_publish: bool,
}

/// The orders of one round.
#[derive(Default)]
struct Round {
    publishes: Vec<Outgoing>,
    bytes: usize,
    requeued: Vec<u64>,
    /// A request is the last order of its round.
    request: Option<Request>,
}

impl Driver {
    pub fn new(link: Arc<LinkState>, orders: Receiver<Order>) -> Self {
        Self {
            link,
            orders,
            routes: Routes::default(),
            consumers: Consumers::default(),
            listener: Listener::default(),
            next_beat: Instant::now(),
            alarm: Timer::after(Duration::ZERO),
            is_a_reader: false,
            expects_a_publish: false,
        }
    }

    /// Runs until the link is closed or fails.
    pub async fn run(&mut self) -> Result<()> {
        let has_progressed = Cell::new(false);
        let work = async {
            loop {
                let round = self.gather().await?;
                if self.carry_out(round).await?.is_break() {
                    return Ok(());
                }
                has_progressed.set(true);
            }
        };
        // Setting a timer costs several system calls, so one watches over all rounds. Each beat is a round.
        let watch = async {
            loop {
                Timer::after(LONGEST_ROUND).await;
                if !has_progressed.replace(false) {
                    return Err(AmqpErrorKind::Connection.because("Redis has stopped answering"));
                }
            }
        };
        work.or(watch).await
    }

    /// Drops the orders that will never be carried out, which tells those who wait for them.
    pub fn stop(self) {
        self.orders.close();
        while self.orders.try_recv().is_ok() {}
    }

    /// Waits until there is something to do, and takes the orders that are there by then.
    async fn gather(&mut self) -> Result<Round> {
        let mut round = Round::default();
        if !self.consumers.has_work()
            && let Some(order) = self.next_order().await
        {
            self.accept(order, &mut round)?;
        }
        for _ in 1..MOST_ORDERS {
            if round.request.is_some() || round.bytes > MOST_BYTES {
                break;
            }
            let Ok(order) = self.orders.try_recv() else { break };
            self.accept(order, &mut round)?;
        }
        Ok(round)
    }

    /// `None` means that it is time for a beat.
    async fn next_order(&mut self) -> Option<Order> {
        let idle_since = Instant::now();
        // Waking this thread can take as long as Redis does to store a message, so it stays up for one that is due.
        while self.expects_a_publish && self.orders.is_empty() && idle_since.elapsed() < BACK_TO_BACK {
            std::thread::yield_now();
        }
        let beat = async {
            (&mut self.alarm).await;
            None
        };
        let order = async { self.orders.recv().await.ok() }.or(beat).await;
        self.expects_a_publish = matches!(order, Some(Order::Publish(_))) && idle_since.elapsed() < BACK_TO_BACK;
        order
    }

    fn accept(&mut self, order: Order, round: &mut Round) -> Result<()> {
        match order {
            Order::Publish(message) => {
                round.bytes += message.envelope.len();
                round.publishes.push(message);
            }
            Order::Settle { tag, holder, settlement } => {
                if let Holder::Consumer(id) = holder {
                    self.consumers.make_room(id);
                }
                match settlement {
                    // No queue on Redis has a dead-letter exchange.
                    Settlement::Ack | Settlement::Reject => self.consumers.acknowledge(tag),
                    Settlement::Requeue => round.requeued.push(tag),
                }
            }
            Order::Request(request) => round.request = Some(request),
            Order::Notice(notice) => self.take_notice(notice, round),
            Order::Abandon(error) => return Err(error),
        }
        Ok(())
    }

    fn take_notice(&mut self, notice: PushInfo, round: &mut Round) {
        let data = redis::Value::Array(notice.data);
        match notice.kind {
            PushKind::Invalidate => match <(Option<Vec<String>>,)>::from_redis_value(data) {
                Ok((Some(keys),)) => keys.iter().for_each(|key| self.consumers.stir(key)),
                // With no keys, the database was flushed.
                _ => self.consumers.stir_all(),
            },
            PushKind::PMessage => {
                if let Ok((_pattern, channel, envelope)) = <(String, String, Vec<u8>)>::from_redis_value(data) {
                    self.listener.hear(&channel, envelope);
                }
            }
            // On its own channel, a link is told of a new binding from a fanout exchange to a queue that it consumes.
            PushKind::Message => {
                if let Ok((_link, exchange)) = <(String, String)>::from_redis_value(data) {
                    let (answer, _unheard) = oneshot::channel();
                    round.request = Some(Request::Listen { exchange, answer });
                }
            }
            _ => {}
        }
    }

    async fn carry_out(&mut self, round: Round) -> Result<ControlFlow<()>> {
        let link = self.link.clone();
        if self.next_beat <= Instant::now() {
            self.beat().await?;
        }
        let mut refused = Vec::new();
        if !round.publishes.is_empty() {
            refused = publisher::publish(&link.server, &mut self.routes, round.publishes).await?;
        }
        self.listener.forward(&link.server).await?;
        if !round.requeued.is_empty() {
            self.restore(round.requeued).await?;
        }
        for channel in refused {
            self.close_channel(&channel).await?;
        }
        if let Some(request) = round.request {
            self.consumers.flush(&link.server).await?;
            if self.serve(request).await?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        self.consumers.refill(&link).await?;
        Ok(ControlFlow::Continue(()))
    }

    async fn serve(&mut self, request: Request) -> Result<ControlFlow<()>> {
        match request {
            Request::Flush(answer) => reply(answer, Ok(()))?,
            Request::Listen { exchange, answer } => {
                reply(answer, self.listener.listen(&self.link.server, exchange).await)?
            }
            Request::TakeOne { channel, queue, answer } => reply(answer, self.take_one(&channel, &queue).await)?,
            Request::Subscribe { subscription, answer } => reply(answer, self.subscribe(subscription).await)?,
            Request::Cancel { consumer, answer } => {
                self.cancel(|subscription| subscription.subscriber.id == consumer).await?;
                reply(answer, Ok(()))?;
            }
            Request::CloseChannel { channel, answer } => {
                self.close_channel(&channel).await?;
                reply(answer, Ok(()))?;
            }
            Request::CloseLink(answer) => {
                self.leave().await?;
                reply(answer, Ok(()))?;
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    async fn take_one(&mut self, channel: &ChannelState, queue: &str) -> Result<Option<Arrival>> {
        channel.check_open()?;
        self.begin_reading(queue).await?;
        self.consumers.take_one(&self.link, channel, queue).await
    }

    async fn subscribe(&mut self, subscription: Subscription) -> Result<()> {
        subscription.channel.check_open()?;
        self.begin_reading(&subscription.queue).await?;
        let server = &self.link.server;
        let request = json!({ "consumer": subscription.subscriber.id.0 });
        let fanouts: Vec<String> = server.call_on_queue("subscribe", &subscription.queue, request).await?;
        self.consumers.add(subscription);
        for exchange in fanouts {
            self.listener.listen(server, exchange).await?;
        }
        Ok(())
    }

    async fn begin_reading(&mut self, queue: &str) -> Result<()> {
        if !self.is_a_reader && !layout::is_made_up(queue) {
            self.is_a_reader = true;
            self.restore(Vec::new()).await?;
        }
        Ok(())
    }

    async fn cancel(&mut self, is_chosen: impl Fn(&Subscription) -> bool) -> Result<()> {
        for subscription in self.consumers.remove(is_chosen) {
            let request = json!({ "queue": subscription.queue, "consumer": subscription.subscriber.id.0 });
            self.link.server.call::<()>("cancel", &request).await?;
        }
        Ok(())
    }

    async fn close_channel(&mut self, channel: &Arc<ChannelState>) -> Result<()> {
        self.cancel(|subscription| Arc::ptr_eq(&subscription.channel, channel)).await?;
        let held = channel.let_go_of_all();
        if held.is_empty() { Ok(()) } else { self.restore(held).await }
    }

    async fn restore(&mut self, released: Vec<u64>) -> Result<()> {
        let timeout = self.is_a_reader.then_some(self.link.settings.visibility_timeout);
        restore::restore(&self.link.server, &mut self.routes, released, timeout).await
    }

    async fn leave(&mut self) -> Result<()> {
        self.link.server.call::<()>("give_up_all", &json!({})).await?;
        self.restore(Vec::new()).await?;
        self.link.server.call("leave", &json!({})).await
    }

    /// Gives a sign of life, and clears up after those who have given none.
    async fn beat(&mut self) -> Result<()> {
        self.next_beat = Instant::now() + self.link.settings.beat();
        self.alarm = Timer::at(self.next_beat);
        let server = &self.link.server;
        let request = json!({ "listening": self.listener.exchanges() });
        let (now, unneeded): (i64, Vec<String>) = server.call("beat", &request).await?;
        self.link.set_clock(now);
        for exchange in unneeded {
            self.listener.stop(server, &exchange).await?;
        }
        self.restore(Vec::new()).await
    }
}

/// Answers a request. Only an outage is an error for the link too.
fn reply<T>(answer: Answer<T>, outcome: Result<T>) -> Result<()> {
    match outcome {
        Err(error) if is_outage(&error) => Err(error),
        outcome => {
            drop(answer.send(outcome));
            Ok(())
        }
    }
}
