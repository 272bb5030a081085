//! Publishes a batch of messages on the broker, and watches until every copy has settled.

use futures_lite::future::block_on;
use lagomorph::Operation;
use lagomorph_tests::live;
use lapin::Consumer;
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use super::amqp::{self, Amqp};
use super::expect::{Expected, Queue, Queues};
use super::generate::Case;

/// How long the broker may stand still and disagree before that counts. Its statistics lag by five seconds.
const PATIENCE: Duration = Duration::from_secs(30);
/// How long it must stand still and agree, so that a copy too many has time to show.
const QUIET: Duration = Duration::from_secs(1);
/// A loop that the model missed never stands still.
const DEADLINE: Duration = Duration::from_secs(120);
const FIREHOSE: &str = "firehose";

#[derive(Debug, Default)]
pub struct Seen {
    pub routed: Option<Queues>,
    pub refused: bool,
    pub rejected: Queues,
    pub rests: Queues,
    pub loops: bool,
}

impl Seen {
    pub fn fits(&self, expected: &Expected) -> bool {
        self.routed.as_ref().is_some_and(|routed| expected.routed.allow(routed))
            && expected.refused.is_none_or(|refused| refused == self.refused)
            && expected.rejected.allow(&self.rejected)
            && expected.rests.allow(&self.rests)
            && expected.loops.is_none_or(|loops| loops == self.loops)
    }
}

/// Creates the cases' objects, and turns on the firehose, which tells where each publish is routed.
pub fn install(cases: &[Case], vhosts: [&str; 2]) {
    let section = |name: &str| -> Vec<Value> {
        cases.iter().flat_map(|case| case.definitions[name].as_array().unwrap()).cloned().collect()
    };
    let (shovels, others): (Vec<_>, Vec<_>) =
        section("parameters").into_iter().partition(|entry| entry["component"] == "shovel");
    live::import(&json!({"policies": section("policies"), "parameters": others})).unwrap();
    for name in ["exchanges", "queues", "bindings"] {
        section(name).chunks(100).for_each(|entries| live::import(&json!({name: entries})).unwrap());
    }
    // Any earlier, and shovels would race the import to declare their queues.
    live::import(&json!({"parameters": shovels})).unwrap();
    live::eventually("the shovels to run", || {
        let all = vhosts.iter().flat_map(|vhost| live::list(&["shovels", vhost]));
        (all.filter(|shovel| shovel["state"] == "running").count() == shovels.len()).then_some(())
    });
    for vhost in vhosts {
        let queue = json!({"vhost": vhost, "name": FIREHOSE, "durable": true, "auto_delete": false, "arguments": {}});
        let binding = json!({
            "vhost": vhost, "source": "amq.rabbitmq.trace", "routing_key": "publish.#", "arguments": {},
            "destination": FIREHOSE, "destination_type": "queue",
        });
        live::import(&json!({"queues": [queue], "bindings": [binding]})).unwrap();
        live::client().raw(Operation::put(["vhosts", vhost]).json(json!({"tracing": true}))).call().unwrap();
    }
}

pub struct Watch<'a> {
    expected: &'a [Expected],
    pub seen: Vec<Seen>,
    connections: BTreeMap<&'a str, Amqp>,
    consumers: Vec<(Queue, Consumer)>,
    /// How often a queue has had a message in the same guise.
    laps: HashMap<(usize, Queue, String), usize>,
    queues: Queues,
    quorum_queues: Queues,
}

impl<'a> Watch<'a> {
    pub fn publish(cases: &[Case], expected: &'a [Expected], vhosts: [&'a str; 2]) -> Self {
        let connections = BTreeMap::from(vhosts.map(|vhost| (vhost, Amqp::connect(vhost))));
        let firehoses = vhosts.map(|vhost| (vhost.to_owned(), FIREHOSE.to_owned()));
        let consumed = cases.iter().flat_map(|case| &case.rejecting).chain(&firehoses);
        let consume = |queue: &Queue| (queue.clone(), connections[&*queue.0].consume(&queue.1, queue.1 == FIREHOSE));
        let consumers = consumed.map(consume).collect();
        let publish = |(number, one): (_, &Expected)| connections[&*one.publish.vhost].publish(number, &one.publish);
        let confirms: Vec<_> = expected.iter().enumerate().map(publish).collect();
        let answered = |confirm| Seen { refused: lapin::Confirmation::is_nack(&confirm), ..Seen::default() };
        let seen = confirms.into_iter().map(|confirm| answered(block_on(confirm).unwrap())).collect();
        let entries = || cases.iter().flat_map(|case| case.definitions["queues"].as_array().unwrap());
        let queues = entries().map(queue_of).collect();
        let quorum_queues =
            entries().filter(|entry| entry["arguments"]["x-queue-type"] == "quorum").map(queue_of).collect();
        Self { expected, seen, connections, consumers, laps: HashMap::new(), queues, quorum_queues }
    }

    /// Polls until the broker agrees and stays so, or stands still. Returns what is wrong with whole queues.
    pub fn settle(&mut self) -> Vec<(Queue, String)> {
        let resting: Queues = self.expected.iter().flat_map(|one| &one.rests.may).cloned().collect();
        // Taking from these would catch copies that are passing through.
        let passing = &self.queues - &resting;
        let (start, mut last_news) = (Instant::now(), Instant::now());
        loop {
            while self.consume() && start.elapsed() < DEADLINE {
                last_news = Instant::now();
            }
            let calm_for = last_news.elapsed();
            if calm_for > PATIENCE || start.elapsed() > DEADLINE {
                self.drain(&self.queues.clone());
                return self.wrongly_held();
            } else if self.drain(&resting) {
                last_news = Instant::now();
            } else if calm_for > QUIET
                && self.seen.iter().zip(self.expected).all(|(seen, expected)| seen.fits(expected))
                && passing.iter().all(|(vhost, name)| self.connections[&**vhost].depth(name) == 0)
                && self.wrongly_held().is_empty()
            {
                return Vec::new();
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    fn consume(&mut self) -> bool {
        let mut has_news = false;
        for (queue, consumer) in &mut self.consumers {
            for delivery in std::iter::from_fn(|| amqp::arrived(consumer)).take(1000) {
                let (number, header) = (amqp::number(&delivery), |name| amqp::header(&delivery, name));
                let seen = &mut self.seen[number];
                if queue.1 != FIREHOSE {
                    let guise =
                        ["CC", "x-first-death-queue", "x-last-death-queue", "x-last-death-exchange"].map(header);
                    let guise = format!("{guise:?} {} {}", delivery.exchange, delivery.routing_key);
                    let laps = self.laps.entry((number, queue.clone(), guise)).or_default();
                    *laps += 1;
                    // Copies that meet can come in numbers without any loop.
                    let is_loop = *laps > if self.expected[number].loops == Some(false) { 300 } else { 8 };
                    self.connections[&*queue.0].settle(&delivery, !is_loop);
                    seen.loops |= is_loop;
                    seen.rejected.insert(queue.clone());
                    has_news = true;
                } else if amqp::text(header("connection").unwrap()).contains(" -> ") {
                    // A shovel's connection has no socket, and so no arrow in its name.
                    let names = header("routed_queues").unwrap().as_array().unwrap().as_slice().iter().map(amqp::text);
                    // The default exchange lists every key, whether or not a queue has that name.
                    let named = names.map(|name| (queue.0.clone(), name));
                    seen.routed = Some(named.filter(|queue| self.queues.contains(queue)).collect());
                    has_news = true;
                }
            }
        }
        has_news
    }

    /// Whether a message turned up in a new place.
    fn drain(&mut self, queues: &Queues) -> bool {
        let mut has_news = false;
        for queue in queues {
            // A flood must fail the test, not hang it.
            for number in std::iter::from_fn(|| self.connections[&*queue.0].take(&queue.1)).take(200) {
                has_news |= self.seen[number].rests.insert(queue.clone());
            }
        }
        has_news
    }

    /// No client can read the dead letters that a queue keeps, so only their number is compared.
    fn wrongly_held(&self) -> Vec<(Queue, String)> {
        let listed = self.connections.keys().flat_map(|vhost| live::list(&["queues", vhost]));
        let counts: BTreeMap<_, _> = listed.map(|entry| (queue_of(&entry), entry["messages_dlx"].as_u64())).collect();
        let wrong = |queue: &Queue| {
            let least = self.expected.iter().filter(|one| one.held.must.contains(queue)).count() as u64;
            let may_hold = self.expected.iter().any(|one| one.held.may.contains(queue));
            let fits = counts[queue].is_some_and(|count| count >= least && (may_hold || count == 0));
            (!fits).then(|| (queue.clone(), format!("keeps {:?} dead letters, the model {least}", counts[queue])))
        };
        self.quorum_queues.iter().filter_map(wrong).collect()
    }
}

fn queue_of(entry: &Value) -> Queue {
    (entry["vhost"].as_str().unwrap().into(), entry["name"].as_str().unwrap().into())
}
