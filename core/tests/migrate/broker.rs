//! One vhost, whose clients act between any two things that a migration does.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use lagomorph_core::model::{Binding, Permission, Policy};
use lagomorph_core::rules::Pattern;
use serde_json::{Value, json};

use crate::clients::Clients;

pub const BACKLOG: u64 = 120;

#[derive(Debug, Clone, PartialEq)]
pub struct Queue {
    pub definition: Value,
    pub messages: VecDeque<u64>,
}

/// All that a migration must leave as it found it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Objects {
    pub exchanges: BTreeMap<String, Value>,
    pub bindings: Vec<Binding>,
    /// Policies, operator policies, users and global parameters, by their paths.
    pub documents: BTreeMap<String, Value>,
    pub permissions: BTreeMap<String, Permission>,
    pub is_tracing: bool,
}

#[derive(Default)]
pub struct State {
    pub objects: Objects,
    pub queues: BTreeMap<String, Queue>,
    pub confirmed: Vec<u64>,
    /// How many more things the migration may do before it is killed.
    pub life: Option<u64>,
    /// Whether a channel still remembers that it may publish by name.
    pub has_busy_channel: bool,
    /// How often a client will declare the old queue again in the gap.
    pub redeclarations: u32,
    /// Whether a client publishes by name all the time.
    pub has_publisher_by_name: bool,
    /// Whether it starts to as soon as the new queue exists.
    pub has_publisher_after_the_swap: bool,
    /// Whether the trace of the next publish that finds no queue is routed only after the switch to the tail.
    pub has_slow_channel: bool,
    /// That trace, until then.
    pub unrouted_trace: Option<u64>,
    pub clients: Clients,
    pub clock: Duration,
}

#[derive(Clone)]
pub struct Broker(Arc<Mutex<State>>);

impl Broker {
    /// `orders` has a backlog, and a policy cuts every queue but that and `audit` to one message.
    pub fn new() -> Self {
        let mut state = State { has_busy_channel: true, ..State::default() };
        state.objects.exchanges.insert("events".into(), json!({"type": "fanout", "durable": true}));
        for user in ["guest", "app"] {
            state.objects.permissions.insert(user.into(), Permission::unrestricted(user));
        }
        let greedy = json!({"pattern": "^(?!orders|audit)", "priority": 7, "definition": {"max-length": 1}});
        for kind in ["policies", "operator-policies"] {
            state.objects.documents.insert(format!("{kind}/greedy"), greedy.clone());
        }
        for name in ["audit", "orders"] {
            state.declare(name, classic());
            state.bind(Binding::to_queue("events", name));
        }
        for _ in 0..BACKLOG {
            state.publish();
        }
        Self(Arc::new(Mutex::new(state)))
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    /// Lets the clients act, and never returns if the migration is killed here.
    pub async fn step(&self) {
        let is_killed = {
            let mut state = self.state();
            state.let_clients_act();
            state.life = state.life.map(|life| life.saturating_sub(1));
            state.life == Some(0)
        };
        if is_killed {
            std::future::pending::<()>().await;
        }
    }
}

fn classic() -> Value {
    json!({"durable": true, "arguments": {"x-queue-type": "classic"}})
}

impl State {
    pub fn let_clients_act(&mut self) {
        self.publish();
        self.let_connected_clients_act();
        let is_switched = self.objects.bindings.iter().any(|own| own.destination.ends_with("tail"));
        if let Some(message) = self.unrouted_trace.take_if(|_| is_switched) {
            self.trace(message);
        }
        let is_missing = !self.queues.contains_key("orders");
        let permission = self.objects.permissions["app"].clone();
        // A silent publisher picks the worst moment.
        let may_publish_by_name = self.has_busy_channel || allows(&permission.write, "amq.default");
        let is_at_it = self.has_publisher_by_name || (self.has_publisher_after_the_swap && self.is_swapped());
        if (is_missing || is_at_it) && may_publish_by_name && self.unrouted_trace.is_none() {
            self.publish_by_name();
        }
        if is_missing && self.redeclarations > 0 && allows(&permission.configure, "orders") {
            self.redeclarations -= 1;
            self.declare("orders", classic());
        }
        if !is_missing && allows(&permission.write, "orders") {
            self.bind(Binding::to_queue("events", "orders"));
        }
    }

    pub fn is_swapped(&self) -> bool {
        self.queues.get("orders").is_some_and(|own| own.definition["arguments"]["x-queue-type"] == "quorum")
    }

    pub fn restart(&mut self) {
        self.objects.is_tracing = false;
        self.has_busy_channel = false;
    }

    pub fn next_message(&mut self) -> u64 {
        let number = self.confirmed.len() as u64;
        self.confirmed.push(number);
        number
    }

    fn publish(&mut self) {
        let message = self.next_message();
        self.route("events", message);
    }

    fn publish_by_name(&mut self) {
        let message = self.next_message();
        if self.has_slow_channel && !self.queues.contains_key("orders") {
            self.unrouted_trace = Some(message);
        } else {
            self.trace(message);
        }
        self.enqueue("orders", message);
    }

    fn trace(&mut self, message: u64) {
        let is_a_tap = |own: &&Binding| own.source == "amq.rabbitmq.trace" && own.routing_key == "publish.";
        let taps = Vec::from_iter(self.objects.bindings.iter().filter(is_a_tap).map(|own| own.destination.clone()));
        if self.objects.is_tracing {
            taps.iter().for_each(|tap| self.enqueue(tap, message));
        }
    }

    /// It is false if the message reaches no queue.
    pub fn route(&mut self, exchange: &str, message: u64) -> bool {
        let queues = self.reached_from(exchange);
        for queue in &queues {
            self.enqueue(queue, message);
        }
        !queues.is_empty()
    }

    /// Every exchange is a fanout.
    pub fn reached_from(&self, exchange: &str) -> BTreeSet<String> {
        let mut queues = BTreeSet::new();
        let mut open = vec![exchange.to_owned()];
        while let Some(exchange) = open.pop() {
            let own: Vec<_> = self.objects.bindings.iter().filter(|own| own.source == exchange).collect();
            let alternate =
                self.objects.exchanges.get(&exchange).and_then(|own| own["arguments"]["alternate-exchange"].as_str());
            open.extend(alternate.filter(|_| own.is_empty()).map(String::from));
            for binding in own {
                if binding.is_to_queue() {
                    queues.insert(binding.destination.clone());
                } else {
                    open.push(binding.destination.clone());
                }
            }
        }
        queues
    }

    pub fn enqueue(&mut self, name: &str, message: u64) {
        let is_cut = ["policies/", "operator-policies/"].into_iter().any(|kind| {
            let own = self.objects.documents.iter().filter(|(path, _)| path.starts_with(kind));
            let matching = own.filter(|(_, policy)| allows(policy["pattern"].as_str().unwrap(), name));
            matching
                .max_by_key(|(_, policy)| policy["priority"].as_i64())
                .is_some_and(|(path, _)| path.ends_with("greedy"))
        });
        let Some(queue) = self.queues.get_mut(name) else { return };
        if is_cut {
            queue.messages.clear();
        }
        queue.messages.push_back(message);
    }

    pub fn policies(&self, kind: &str) -> Vec<Policy> {
        let mut policies = Vec::new();
        for (path, body) in &self.objects.documents {
            if let Some(name) = path.strip_prefix(kind).and_then(|rest| rest.strip_prefix('/')) {
                let policy = Policy::new(name, body["pattern"].as_str().unwrap());
                let mut policy = policy.priority(body["priority"].as_i64().unwrap());
                policy.definition = body["definition"].as_object().unwrap().clone().into();
                policies.push(policy);
            }
        }
        policies
    }

    /// It is false if another queue has the name.
    pub fn declare(&mut self, name: &str, definition: Value) -> bool {
        let queue = Queue { definition: definition.clone(), messages: VecDeque::new() };
        self.queues.entry(name.into()).or_insert(queue).definition["arguments"] == definition["arguments"]
    }

    pub fn bind(&mut self, binding: Binding) {
        if !self.objects.bindings.contains(&binding) {
            self.objects.bindings.push(binding);
            self.objects.bindings.sort_by_key(|own| format!("{own:?}"));
        }
    }

    pub fn delete_queue(&mut self, name: &str) {
        self.queues.remove(name);
        self.clients.note_deletion(name);
        self.objects.bindings.retain(|own| !own.is_to_queue() || own.destination != name);
    }
}

/// Compiling a pattern for each message would take most of the time.
fn allows(pattern: &str, name: &str) -> bool {
    thread_local!(static KNOWN: RefCell<BTreeMap<(String, String), bool>> = RefCell::default());
    let verdict = || Pattern::new(pattern).matches(name).unwrap();
    KNOWN.with_borrow_mut(|known| *known.entry((pattern.into(), name.into())).or_insert_with(verdict))
}
