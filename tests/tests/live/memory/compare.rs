//! Runs a script in memory, and then holds RabbitMQ to what was seen there.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::time::{Duration, Instant};

use lagomorph::memory::Broker;
use lagomorph_tests::live::{self, TestVhost};
use serde_json::{Value, json};

use super::client::Client;
use super::script::Script;

/// Counting is most of the cost, so at the other steps only the queues whose length should have changed are counted.
const STEPS_BETWEEN_FULL_COUNTS: usize = 10;

#[derive(Debug, Clone, Copy)]
pub struct Pace {
    /// How long RabbitMQ is left alone after a step, at the least.
    rest: Duration,
    pub short_ttl: Duration,
}

impl Pace {
    pub const BRISK: Self = Self::in_millis(12, 6);
    /// A message can expire along a chain of queues and leave their lengths as they were. Only the slower paces rest for
    /// long enough to be sure that it has.
    pub const EVER_SLOWER: [Self; 3] = [Self::BRISK, Self::in_millis(120, 24), Self::in_millis(720, 120)];

    const fn in_millis(rest: u64, short_ttl: u64) -> Self {
        Self { rest: Duration::from_millis(rest), short_ttl: Duration::from_millis(short_ttl) }
    }

    /// How long it is given to come to the same state.
    fn patience(self) -> Duration {
        Duration::from_secs(1) + self.short_ttl * 20
    }
}

/// All that a client sees of one step, once the broker is at rest.
#[derive(Default, PartialEq)]
pub struct Observation {
    answer: Value,
    deliveries: Vec<Value>,
    depths: BTreeMap<String, Value>,
}

impl Observation {
    fn look_again<'a>(&mut self, client: &mut Client, queues: impl IntoIterator<Item = &'a String>) {
        self.depths = queues.into_iter().map(|queue| (queue.clone(), client.depth(queue))).collect();
        self.deliveries.extend(client.collect_deliveries());
        // Each consumer has its own connection, so only the order of its own messages is certain.
        self.deliveries.sort_by_key(|delivery| delivery["consumer"].as_u64());
    }

    pub fn answers(&self) -> String {
        json!([self.answer, self.deliveries]).to_string()
    }

    fn in_full(&self) -> String {
        format!("{}, leaving {}", self.answers(), json!(self.depths))
    }
}

/// What is seen of the setup, and then of each step.
pub fn in_memory(script: &Script, pace: Pace) -> Vec<Observation> {
    let broker = Broker::from_definitions(&script.definitions).unwrap();
    broker.stop_clock();
    let mut client = Client::new(&broker.url());
    let mut observations = vec![set_up(&mut client, script)];
    let mut earlier_depths = BTreeMap::new();
    for (number, step) in script.steps.iter().enumerate() {
        let mut observation = Observation { answer: client.carry_out(step), ..Observation::default() };
        // This is enough for a short TTL to run out in each queue of a chain, in turn.
        broker.advance(pace.short_ttl * 4);
        observation.look_again(&mut client, &script.queues);
        let before = std::mem::replace(&mut earlier_depths, observation.depths.clone());
        if !(script.steps.len() - 1 - number).is_multiple_of(STEPS_BETWEEN_FULL_COUNTS) {
            observation.depths.retain(|queue, depth| before.get(queue) != Some(depth));
        }
        observations.push(observation);
    }
    observations
}

fn set_up(client: &mut Client, script: &Script) -> Observation {
    Observation { answer: script.setup.iter().map(|step| client.carry_out(step)).collect(), ..Observation::default() }
}

/// Where RabbitMQ first parts from what is expected, if it does.
pub fn disagreement(script: &Script, expected: &[Observation], pace: Pace) -> Option<String> {
    let vhost = TestVhost::new("memory");
    vhost.import_vhost_definitions(&script.definitions).call().unwrap();
    let mut client = Client::new(&format!("{}/{}", live::amqp_url(), vhost.name()));
    let seen = set_up(&mut client, script);
    if seen != expected[0] {
        return Some(account(script, &expected[..1], &seen));
    }
    for (step, number) in script.steps.iter().zip(1..) {
        let mut seen = Observation { answer: client.carry_out(step), ..Observation::default() };
        let deadline = Instant::now() + pace.patience();
        loop {
            std::thread::sleep(pace.rest);
            seen.look_again(&mut client, expected[number].depths.keys());
            if seen == expected[number] {
                break;
            }
            if seen.answer != expected[number].answer || Instant::now() > deadline {
                return Some(account(script, &expected[..=number], &seen));
            }
        }
    }
    None
}

/// Writes all that led to a disagreement to a file, and returns the gist.
fn account(script: &Script, expected: &[Observation], seen: &Observation) -> String {
    let mut story = format!("{}\n", json!(script.definitions));
    for step in &script.setup {
        writeln!(story, "{step:?}").unwrap();
    }
    for (step, observation) in script.steps.iter().zip(&expected[1..]) {
        writeln!(story, "{step:?}\n    {}", observation.in_full()).unwrap();
    }
    let path = format!("{}/memory-{:08x}.txt", env!("CARGO_TARGET_TMPDIR"), fastrand::u32(..));
    std::fs::write(&path, story).unwrap();
    let step = script.steps[..expected.len() - 1].last();
    let in_memory = expected.last().unwrap().in_full();
    let in_rabbitmq = seen.in_full();
    let alike = in_memory.chars().zip(in_rabbitmq.chars()).take_while(|(one, other)| one == other).count();
    let [in_memory, in_rabbitmq] =
        [in_memory, in_rabbitmq].map(|text| String::from_iter(text.chars().skip(alike.saturating_sub(100)).take(300)));
    format!("{path}\n  step:     {step:?}\n  memory:   {in_memory}\n  RabbitMQ: {in_rabbitmq}")
}
