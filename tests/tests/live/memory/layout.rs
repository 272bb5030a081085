//! The exchanges, queues and policies that a sequence starts with.
//!
//! RabbitMQ does not say in which order two messages arrive that come to a queue by different ways. So queues form
//! chains and rings in which each has one source of dead letters, and only the first of each is bound to the exchanges.

use std::time::Duration;

use fastrand::Rng;
use lagomorph::api::{ApplyTo, Policy};
use lagomorph::declare::{Binding, Exchange, Queue};
use lagomorph::model::{Definitions, Parameter};
use serde_json::Value;

/// A TTL that no test waits out.
pub const LONG_TTL: Duration = Duration::from_secs(3600);
const CHAINS: [&str; 2] = ["a", "b"];

#[derive(Default)]
pub struct Layout {
    pub definitions: Definitions,
    /// Those that clients publish to, one of each type.
    pub exchanges: Vec<Exchange>,
    /// Those that dead letters go through.
    pub other_exchanges: Vec<Exchange>,
    pub queues: Vec<Queue>,
    /// The first queue of each chain.
    pub heads: Vec<String>,
}

pub fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

pub fn one_in(rng: &mut Rng, cases: u32) -> bool {
    rng.u32(..cases) == 0
}

/// A queue whose settings are still being shared out between its arguments and its policies.
struct Draft {
    queue: Queue,
    is_quorum: bool,
    policy: Policy,
    operator_policy: Policy,
}

impl Draft {
    fn new(name: &str, is_quorum: bool) -> Self {
        let policy = Policy::new(name, format!("^{name}$")).apply_to(ApplyTo::Queues);
        let queue = if is_quorum { Queue::quorum(name) } else { Queue::new(name) };
        Self { queue, is_quorum, operator_policy: policy.clone(), policy }
    }

    fn set(&mut self, as_argument: bool, key: &str, value: impl Into<Value>) {
        if as_argument {
            self.queue.arguments.set(format!("x-{key}"), value);
        } else {
            self.policy.definition.set(key, value);
        }
    }

    /// Each of the three that can set a limit may offer a value of its own.
    fn limit(&mut self, rng: &mut Rng, key: &str, values: &[u64]) {
        self.set(rng.bool(), key, pick(rng, values));
        if one_in(rng, 3) {
            self.set(rng.bool(), key, pick(rng, values));
        }
        if one_in(rng, 5) {
            self.operator_policy.definition.set(key, pick(rng, values));
        }
    }
}

impl Layout {
    pub fn generate(rng: &mut Rng, short_ttl: Duration) -> Self {
        let mut layout = Self::default();
        layout.add_exchanges(rng);
        for chain in CHAINS {
            let names: Vec<String> = (0..rng.usize(2..=3)).map(|position| format!("{chain}{position}")).collect();
            let mut drafts: Vec<Draft> = names.iter().map(|name| draft(rng, name, short_ttl)).collect();
            for position in 0..drafts.len() {
                let next = (position + 1) % drafts.len();
                if next > 0 || !one_in(rng, 3) {
                    layout.link(rng, &mut drafts, position, next);
                }
            }
            layout.heads.push(names[0].clone());
            drafts.into_iter().for_each(|draft| layout.add_queue(draft));
        }
        layout
    }

    fn add_exchanges(&mut self, rng: &mut Rng) {
        let all = [
            Exchange::new("direct"),
            Exchange::fanout("fanout"),
            Exchange::topic("topic"),
            Exchange::headers("headers"),
        ];
        for mut exchange in all {
            let alternates = ["direct", "fanout", "topic", "headers", "missing", ""];
            if one_in(rng, 3) {
                exchange = exchange.argument("alternate-exchange", pick(rng, &alternates));
            }
            if one_in(rng, 3) {
                let policy = Policy::new(&exchange.name, format!("^{}$", exchange.name)).apply_to(ApplyTo::Exchanges);
                self.definitions.policies.push(policy.set("alternate-exchange", pick(rng, &alternates)));
            }
            self.exchanges.push(exchange);
        }
    }

    /// Has one queue send its dead letters to the next, in one of several ways, some of which let only a part through.
    fn link(&mut self, rng: &mut Rng, drafts: &mut [Draft], from: usize, to: usize) {
        let name = format!("{}.dead", drafts[from].queue.name);
        let target = drafts[to].queue.name.clone();
        let as_argument = rng.bool();
        let binding = match rng.u32(..8) {
            0..=2 => None,
            3..=5 => Some(Binding::new(Exchange::fanout(&name), "")),
            6 => Some(Binding::new(Exchange::topic(&name), "#.a.#")),
            _ => {
                let binding = Binding::new(Exchange::headers(&name), "").argument("x-match", "any-with-x");
                Some(binding.argument("x-first-death-reason", "rejected").argument("x-last-death-reason", "maxlen"))
            }
        };
        match binding {
            Some(mut binding) => {
                binding.exchange.internal = rng.bool();
                self.other_exchanges.push(binding.exchange.clone());
                drafts[to].queue.bindings.push(binding);
                drafts[from].set(as_argument, "dead-letter-exchange", name);
            }
            None => {
                drafts[from].set(as_argument, "dead-letter-exchange", "");
                drafts[from].set(as_argument, "dead-letter-routing-key", target);
            }
        }
        // A full quorum queue stops each of its publishers at a moment of its own, which a second one would show.
        if drafts[from].is_quorum && !drafts[to].is_quorum && one_in(rng, 3) {
            drafts[from].set(true, "overflow", "reject-publish");
            drafts[from].set(rng.bool(), "dead-letter-strategy", "at-least-once");
        }
    }

    fn add_queue(&mut self, draft: Draft) {
        self.queues.push(draft.queue);
        if !draft.policy.definition.is_empty() {
            self.definitions.policies.push(draft.policy);
        }
        if !draft.operator_policy.definition.is_empty() {
            self.definitions.parameters.push(Parameter::of_operator_policy(&draft.operator_policy));
        }
    }
}

fn draft(rng: &mut Rng, name: &str, short_ttl: Duration) -> Draft {
    let mut draft = Draft::new(name, rng.bool());
    if one_in(rng, 4) {
        draft.limit(rng, "message-ttl", &[0, short_ttl.as_millis() as u64, LONG_TTL.as_millis() as u64]);
    }
    if one_in(rng, 2) {
        if one_in(rng, 4) {
            draft.limit(rng, "max-length-bytes", &[10, 20, 40]);
        } else {
            draft.limit(rng, "max-length", &[0, 1, 2, 3, 3, 5, 5]);
        }
        for _ in 0..rng.u32(..3) {
            draft.set(rng.bool(), "overflow", pick(rng, &["drop-head", "reject-publish", "reject-publish-dlx"]));
        }
    }
    if draft.is_quorum && !one_in(rng, 4) {
        draft.limit(rng, "delivery-limit", &[0, 1, 1, 2, 3]);
    }
    if !draft.is_quorum && one_in(rng, 2) {
        draft.set(true, "max-priority", pick(rng, &[0, 2, 5, 9]));
    }
    if one_in(rng, 8) {
        draft.set(true, "single-active-consumer", true);
        // RabbitMQ 4.2.5 keeps a consumer that has gone, if it was about to give way to a higher priority and its last
        // message reached the limit as it went. A broker in memory does not copy that fault.
        draft.queue.arguments.remove("x-delivery-limit");
        draft.policy.definition.remove("delivery-limit");
        draft.operator_policy.definition.remove("delivery-limit");
    }
    draft
}
