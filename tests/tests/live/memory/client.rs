//! Carries out steps on whichever broker a URL names, and notes all that a client can see of them.

use std::time::SystemTime;

use futures_lite::future::{block_on, poll_once};
use lagomorph::Result;
use lagomorph::amqp::{self, Config, Connection, Consumer, Delivery, Unsettled};
use lagomorph::api::DeleteIf;
use lagomorph::dead_letter::DeliveryLimit;
use lagomorph::declare::{Destination, Exchange, Queue};
use serde_json::{Value, json};

use super::script::MOST_CONSUMERS;
use super::step::{Fate, Step, Target};

pub struct Client {
    config: Config,
    declarers: [Connection; 2],
    publisher: Connection,
    /// It fetches and counts.
    reader: Connection,
    consumers: Vec<Consuming>,
    fetched: Vec<Unsettled>,
}

struct Consuming {
    queue: String,
    connection: Connection,
    consumer: Consumer,
    held: Vec<Unsettled>,
}

fn connect(config: &Config) -> Connection {
    amqp::connect(config.clone()).call().unwrap()
}

impl Client {
    pub fn new(url: &str) -> Self {
        let config = Config::new(url).unwrap();
        Self {
            declarers: [connect(&config), connect(&config)],
            publisher: connect(&config),
            reader: connect(&config),
            config,
            consumers: Vec::new(),
            fetched: Vec::new(),
        }
    }

    /// What the broker answers to a step.
    pub fn carry_out(&mut self, step: &Step) -> Value {
        shown(self.attempt(step))
    }

    fn attempt(&mut self, step: &Step) -> Result<Value> {
        Ok(match step {
            Step::DeclareQueue(who, queue) => json!(self.declarers[*who].declare_queue(queue).call()?),
            Step::DeclareExchange(who, exchange) => json!(self.declarers[*who].declare_exchange(exchange).call()?),
            Step::DeleteQueue(who, name, guard) => self.delete_queue(&self.declarers[*who], name, *guard)?,
            Step::DeleteExchange { who, name, if_unused } => {
                let (connection, exchange) = (&self.declarers[*who], Exchange::new(name));
                if *if_unused {
                    json!(connection.delete_exchange_if_unused(&exchange).call()?)
                } else {
                    json!(connection.delete_exchange(&exchange).call()?)
                }
            }
            Step::Bind(who, target, binding) => json!(self.declarers[*who].bind(destination(target), binding).call()?),
            Step::Unbind(who, target, binding) => {
                json!(self.declarers[*who].unbind(destination(target), binding).call()?)
            }
            Step::Purge(who, name) => json!(self.declarers[*who].purge(&Queue::new(name)).call()?),
            Step::Reconnect(who) => {
                json!(std::mem::replace(&mut self.declarers[*who], connect(&self.config)).close().call()?)
            }
            Step::Publish { who, exchange, key, message } => {
                let connection = who.map_or(&self.publisher, |who| &self.declarers[who]);
                json!(connection.publish(&Exchange::new(exchange).no_declare(), key, message).call()?)
            }
            Step::Fetch(queue) => {
                let Some(message) = self.fetch(queue)? else { return Ok(Value::Null) };
                let seen = whole(&message);
                self.fetched.push(message);
                seen
            }
            Step::Consume { .. } if self.consumers.len() == MOST_CONSUMERS => Value::Null,
            Step::Consume { queue, prefetch, priority } => {
                let consuming = self.consume(queue, *prefetch, *priority)?;
                self.consumers.push(consuming);
                json!("consuming")
            }
            Step::Visit(queue) => json!(self.consume(queue, 1, 0)?.connection.close().call()?),
            Step::EndConsumer(_) if self.consumers.is_empty() => Value::Null,
            Step::EndConsumer(number) => {
                json!(self.consumers.remove(number % self.consumers.len()).connection.close().call()?)
            }
            Step::Settle(number, fate) => self.take_held(*number).map_or(Ok(Value::Null), |own| settle(own, *fate))?,
            Step::Churn { queue, fate } => self.fetch(queue)?.map_or(Ok(Value::Null), |own| settle(own, *fate))?,
            Step::Drain(queue) => {
                let mut drained = Vec::new();
                while let Some(message) = self.fetch(queue)? {
                    drained.push(settle(message, Fate::Ack)?);
                }
                drained.into()
            }
        })
    }

    fn delete_queue(&self, connection: &Connection, name: &str, guard: Option<DeleteIf>) -> Result<Value> {
        // A consumer whose queue goes tries again by real time, so what it does next would be a matter of chance.
        let is_consumed = self.consumers.iter().any(|consuming| consuming.queue == name);
        let queue = Queue::new(name);
        Ok(match guard {
            None | Some(DeleteIf::Empty) if is_consumed => Value::Null,
            None => json!(connection.delete_queue(&queue).call()?),
            Some(guard) => json!(connection.delete_queue_if(&queue, guard).call()?),
        })
    }

    fn fetch(&self, queue: &str) -> Result<Option<Unsettled>> {
        Ok(self.reader.fetch(&Queue::new(queue), &[]).call()?.accepted())
    }

    fn consume(&self, name: &str, prefetch: u16, priority: i64) -> Result<Consuming> {
        let connection = connect(&self.config);
        let queue = Queue::new(name).no_declare().consumer_argument("x-priority", priority);
        let consumer = connection.commands(queue).prefetch(prefetch).consume().call()?;
        Ok(Consuming { queue: name.into(), connection, consumer, held: Vec::new() })
    }

    fn take_held(&mut self, number: usize) -> Option<Unsettled> {
        let of_consumers = self.consumers.iter_mut().map(|consuming| &mut consuming.held);
        let mut holders: Vec<_> = of_consumers.chain([&mut self.fetched]).filter(|held| !held.is_empty()).collect();
        let held = holders.swap_remove(number.checked_rem(holders.len())?);
        Some(held.remove(number / 10 % held.len()))
    }

    /// What has come for the consumers since the last time, each with the number of its consumer.
    pub fn collect_deliveries(&mut self) -> Vec<Value> {
        let mut deliveries = Vec::new();
        for (number, consuming) in self.consumers.iter_mut().enumerate() {
            while let Some(received) = block_on(poll_once(consuming.consumer.receive())) {
                let message = received.unwrap().unwrap();
                deliveries.push(json!({"consumer": number, "got": whole(&message)}));
                consuming.held.push(message);
            }
        }
        deliveries
    }

    /// How many messages a queue has ready.
    pub fn depth(&self, queue: &str) -> Value {
        let none = self.reader.dead_letters(queue, DeliveryLimit::Unlimited).limit(0);
        shown(none.peek().call().map(|peeked| peeked.ready.into()))
    }
}

fn destination(target: &Target) -> Destination<'_> {
    match target {
        Target::Queue(name) => Destination::Queue(name),
        Target::Exchange(name) => Destination::Exchange(name),
    }
}

fn settle(message: Unsettled, fate: Fate) -> Result<Value> {
    let seen = whole(&message);
    match fate {
        Fate::Ack => message.ack().call()?,
        Fate::Reject => message.reject().call()?,
        Fate::Requeue => message.requeue().call()?,
        Fate::Abandon => drop(message),
    }
    Ok(seen)
}

/// The two brokers word their refusals differently, so only the kinds are compared.
fn shown(outcome: Result<Value>) -> Value {
    outcome.unwrap_or_else(|error| match error.amqp_kind() {
        Some(kind) => json!({"refused": format!("{kind:?}")}),
        None => json!({"failed": error.to_string()}),
    })
}

/// Every part of a message. The two brokers have their own clocks, so the time of a death only has to be recent.
fn whole(message: &Delivery) -> Value {
    let mut headers = Value::from(message.headers());
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs();
    for death in headers.get_mut("x-death").and_then(Value::as_array_mut).into_iter().flatten() {
        if death["time"].as_u64().is_some_and(|time| time.abs_diff(now) < 3600) {
            death["time"] = "recent".into();
        }
    }
    json!({
        "body": String::from_utf8_lossy(message.body()),
        "exchange": message.exchange(),
        "routing_key": message.routing_key(),
        "redelivered": message.redelivered(),
        "properties": message.properties(),
        "headers": headers,
    })
}
