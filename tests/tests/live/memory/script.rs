//! A random sequence of steps.

use std::time::Duration;

use fastrand::Rng;
use lagomorph::amqp::Message;
use lagomorph::api::{DeleteIf, ExchangeType};
use lagomorph::declare::{Binding, Exchange, Queue};
use lagomorph::model::Definitions;
use serde_json::{Value, json};

use super::layout::{LONG_TTL, Layout, one_in, pick};
use super::step::{Fate, Step, Target, Who};

const RANDOM_STEPS: usize = 130;
pub const MOST_CONSUMERS: usize = 3;

/// These come and go, and are declared in all sorts of ways. Such an exchange leads only to such queues.
const PASSING_QUEUES: [&str; 2] = ["p0", "p1"];
const PASSING_EXCHANGES: [&str; 2] = ["px0", "px1"];

const KEYS: [&str; 7] = ["a", "b", "a.b", "b.a", "a.b.a", "a.", ""];
const PATTERNS: [&str; 9] = ["a", "a.b", "", "*", "#", "a.*", "a.#", "#.a", "*.#.a"];

#[derive(Clone)]
pub struct Script {
    /// The policies.
    pub definitions: Definitions,
    /// The queues that are counted.
    pub queues: Vec<String>,
    /// These only declare and bind, so nothing happens in the background.
    pub setup: Vec<Step>,
    pub steps: Vec<Step>,
}

impl Script {
    /// The seed alone decides the steps. `short_ttl` is one that runs out between a step and the next.
    pub fn generate(seed: u64, short_ttl: Duration) -> Self {
        let mut rng = Rng::with_seed(seed);
        let layout = Layout::generate(&mut rng, short_ttl);
        let mut writer = Writer { rng, layout, short_ttl, bindings: Vec::new(), published: 0, focus: String::new() };

        let Layout { exchanges, other_exchanges, queues, .. } = &writer.layout;
        let all_exchanges = exchanges.iter().chain(other_exchanges);
        let mut setup: Vec<Step> = all_exchanges.map(|exchange| Step::DeclareExchange(0, exchange.clone())).collect();
        setup.extend(queues.iter().map(|queue| Step::DeclareQueue(0, queue.clone())));
        let mut names: Vec<String> = queues.iter().map(|queue| queue.name.clone()).collect();
        names.extend(PASSING_QUEUES.map(String::from));
        setup.extend((0..10).map(|_| writer.lasting_binding()));

        let mut steps = Vec::new();
        while steps.len() < RANDOM_STEPS {
            let step = writer.step();
            // It takes several returns in a row to reach a delivery limit.
            let times = if matches!(step, Step::Churn { fate: Fate::Requeue, .. }) { 3 } else { 1 };
            steps.extend(vec![step; times]);
        }
        steps.extend(vec![Step::EndConsumer(0); MOST_CONSUMERS]);
        steps.extend(names.iter().cloned().map(Step::Drain));
        Self { definitions: writer.layout.definitions, queues: names, setup, steps }
    }
}

struct Writer {
    rng: Rng,
    layout: Layout,
    short_ttl: Duration,
    /// Those that were asked for, so that some can be removed again.
    bindings: Vec<(Target, Binding)>,
    published: u32,
    /// The queue that the latest steps were about. Staying with one fills it, and brings its messages to their limits.
    focus: String,
}

impl Writer {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        pick(&mut self.rng, choices)
    }

    fn one_in(&mut self, cases: u32) -> bool {
        one_in(&mut self.rng, cases)
    }

    fn who(&mut self) -> Who {
        self.rng.usize(..2)
    }

    fn queue(&mut self) -> String {
        if self.focus.is_empty() || self.one_in(5) {
            self.focus = pick(&mut self.rng, &self.layout.queues).name;
        }
        self.focus.clone()
    }

    fn fate(&mut self) -> Fate {
        self.pick(&[Fate::Ack, Fate::Reject, Fate::Reject, Fate::Requeue, Fate::Requeue, Fate::Abandon])
    }

    fn step(&mut self) -> Step {
        match self.rng.u32(..100) {
            0..16 => Step::Publish { who: None, exchange: String::new(), key: self.queue(), message: self.message() },
            16..35 => self.routed_publish(),
            35..43 => Step::Fetch(self.queue()),
            43..57 => Step::Churn { queue: self.queue(), fate: self.fate() },
            57..71 => Step::Settle(self.rng.usize(..100), self.fate()),
            71..75 => {
                Step::Consume { queue: self.queue(), prefetch: self.rng.u16(1..4), priority: self.pick(&[0, 0, 0, 5]) }
            }
            75..78 => Step::EndConsumer(self.rng.usize(..100)),
            78..80 => self.lasting_binding(),
            80..82 => {
                let (target, binding) = pick(&mut self.rng, &self.bindings);
                Step::Unbind(self.who(), target, binding)
            }
            82..84 => self.change_to_a_lasting_queue(),
            84..86 => self.mistake(),
            _ => self.passing_step(),
        }
    }

    fn message(&mut self) -> Message {
        self.published += 1;
        let mut message = Message::new(format!("{}{}", self.published, ".".repeat(self.rng.usize(..6))));
        // It never has both, since a classic queue is late to notice the TTL of a message that has overtaken others.
        if self.rng.bool() {
            message = message.with_priority(self.pick(&[0, 1, 4, 5, 7, 200]));
        } else if self.one_in(3) {
            message = message.with_expiration(self.pick(&[Duration::ZERO, self.short_ttl, self.short_ttl, LONG_TTL]));
        }
        message
    }

    fn header_value(&mut self) -> Value {
        self.pick(&[json!(1), json!(1), json!("1"), json!(1.5), json!(true), Value::Null])
    }

    fn routed_publish(&mut self) -> Step {
        let mut message = self.message();
        for name in ["h", "i", "x-j"] {
            if self.rng.bool() {
                message = message.with_header(name, self.header_value());
            }
        }
        for name in ["CC", "BCC"] {
            if self.one_in(5) {
                message = message.with_header(name, json!([self.pick(&KEYS), self.pick(&KEYS)]));
            }
        }
        let exchange = pick(&mut self.rng, &self.layout.exchanges).name;
        Step::Publish { who: None, exchange, key: self.pick(&KEYS).into(), message }
    }

    fn lasting_binding(&mut self) -> Step {
        let source = pick(&mut self.rng, &self.layout.exchanges);
        let target = if self.one_in(4) {
            Target::Exchange(pick(&mut self.rng, &self.layout.exchanges).name)
        } else {
            Target::Queue(pick(&mut self.rng, &self.layout.heads))
        };
        self.bind(source, target)
    }

    fn bind(&mut self, source: Exchange, target: Target) -> Step {
        let key = if source.kind == ExchangeType::Direct { self.pick(&KEYS) } else { self.pick(&PATTERNS) };
        let mut binding = Binding::new(&source, key);
        if source.kind == ExchangeType::Headers {
            if !self.one_in(5) {
                binding = binding.argument("x-match", self.pick(&["all", "any", "all-with-x", "any-with-x", "some"]));
            }
            for name in ["h", "i", "x-j"] {
                if self.rng.bool() {
                    binding = binding.argument(name, self.header_value());
                }
            }
        }
        self.bindings.push((target.clone(), binding.clone()));
        Step::Bind(self.who(), target, binding)
    }

    fn guard(&mut self) -> Option<DeleteIf> {
        self.pick(&[None, Some(DeleteIf::Empty), Some(DeleteIf::Unused), Some(DeleteIf::EmptyAndUnused)])
    }

    fn change_to_a_lasting_queue(&mut self) -> Step {
        let queue = pick(&mut self.rng, &self.layout.queues);
        match self.rng.u32(..5) {
            0 => Step::DeleteQueue(self.who(), self.queue(), self.guard()),
            1 | 2 => Step::DeclareQueue(self.who(), queue),
            _ => Step::Purge(self.who(), self.queue()),
        }
    }

    /// A request that the broker refuses whatever its state.
    fn mistake(&mut self) -> Step {
        let who = self.who();
        let publish = |exchange: &str, message| Step::Publish {
            who: Some(who),
            exchange: exchange.into(),
            key: "a".into(),
            message,
        };
        let message = Message::new("refused");
        self.pick(&[
            publish("missing", message.clone()),
            publish("amq.rabbitmq.trace", message.clone()),
            publish("fanout", message.clone().with_header("CC", "a")),
            publish("fanout", message.clone().with_expiration(LONG_TTL * 24 * 365 * 11)),
            publish("fanout", message.clone().with_user_id("somebody else")),
            publish("fanout", message.with_reply_to("amq.rabbitmq.reply-to")),
            Step::DeclareQueue(who, Queue::new("amq.mine")),
            Step::DeclareQueue(who, Queue::quorum("")),
            Step::DeclareExchange(who, Exchange::new("amq.mine")),
            Step::DeleteExchange { who, name: "amq.topic".into(), if_unused: false },
            Step::DeleteExchange { who, name: String::new(), if_unused: false },
            Step::Bind(who, Target::Queue("a0".into()), Binding::new("", "a")),
        ])
    }

    fn passing_step(&mut self) -> Step {
        let who = self.who();
        let queue = self.pick(&PASSING_QUEUES).to_owned();
        let exchange = self.pick(&PASSING_EXCHANGES).to_owned();
        match self.rng.u32(..24) {
            0..8 => Step::DeclareQueue(who, self.passing_queue(queue)),
            8..12 => Step::DeclareExchange(who, self.passing_exchange(exchange)),
            12..15 => self.bind(Exchange::new(exchange), Target::Queue(queue)),
            15 => self.bind(Exchange::fanout("fanout"), Target::Exchange(exchange)),
            16 => self.bind(Exchange::fanout("fanout"), Target::Queue(queue)),
            17 => Step::Publish { who: Some(who), exchange, key: self.pick(&KEYS).into(), message: self.message() },
            18 => Step::DeleteQueue(who, queue, self.guard()),
            19 => Step::DeleteExchange { who, name: exchange, if_unused: self.rng.bool() },
            20 => Step::Purge(who, queue),
            21 => Step::Reconnect(who),
            _ => Step::Visit(queue),
        }
    }

    fn passing_queue(&mut self, name: String) -> Queue {
        let mut queue = if self.one_in(6) { Queue::quorum(name) } else { Queue::new(name) };
        queue.exclusive = self.one_in(4);
        queue.auto_delete = self.one_in(3);
        queue.durable = !self.one_in(5);
        let arguments = [
            ("x-max-length", json!(4)),
            ("x-max-length", json!(-1)),
            ("x-message-ttl", json!("60000")),
            ("x-max-priority", json!(3)),
            ("x-delivery-limit", json!(30)),
            ("x-dead-letter-routing-key", json!("a")),
            ("x-expires", json!(LONG_TTL.as_secs() * 1000)),
            ("x-unknown", json!(1)),
        ];
        if self.one_in(3) {
            let (name, value) = self.pick(&arguments);
            queue = queue.argument(name, value);
        } else if queue.kind.is_none() && self.one_in(6) {
            // A quorum queue looks at its lease only every few seconds.
            queue = queue.expires(self.short_ttl);
        }
        queue
    }

    fn passing_exchange(&mut self, name: String) -> Exchange {
        let mut exchange = if self.one_in(4) { Exchange::new(name) } else { Exchange::fanout(name) };
        exchange.auto_delete = self.rng.bool();
        exchange.internal = self.one_in(8);
        exchange.durable = !self.one_in(8);
        match self.rng.u32(..12) {
            0 => exchange.argument("alternate-exchange", self.pick(&[json!("px0"), json!(5)])),
            1 => {
                exchange.kind = ExchangeType::Other("x-unknown".into());
                exchange
            }
            _ => exchange,
        }
    }
}
