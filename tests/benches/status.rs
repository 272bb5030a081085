//! `lagomorph status` against the listing of the same 10,000 queues.

use lagomorph::api::{Binding, NewMessage, Queue};
use lagomorph_tests::bench::{compare, time};
use lagomorph_tests::live::{self, TestVhost};
use serde_json::json;

const QUEUES: usize = 10_000;

fn main() {
    let vhost = TestVhost::new("status");
    let mut queues = vec![json!({"vhost": vhost.name(), "name": "graves", "durable": true, "arguments": {}})];
    let mut bindings = Vec::new();
    for number in 1..QUEUES {
        let name = format!("service-{number}");
        let arguments = json!({"x-dead-letter-exchange": "amq.fanout"});
        queues.push(json!({"vhost": vhost.name(), "name": name, "durable": true, "arguments": arguments}));
        bindings.push(json!({
            "vhost": vhost.name(), "source": "amq.topic", "destination": name, "destination_type": "queue",
            "routing_key": name, "arguments": {}
        }));
    }
    // One import of them all would outlast a request's deadline.
    for (section, entries) in [("queues", queues), ("bindings", bindings)] {
        for batch in entries.chunks(500) {
            live::import(&json!({ section: batch })).unwrap();
        }
    }
    vhost.bindings().declare(&Binding::to_queue("amq.fanout", "graves")).call().unwrap();
    let has_statistics = |queues: Vec<Queue>| queues.iter().all(|queue| queue.messages.is_some()).then_some(());
    live::eventually("the statistics", || has_statistics(vhost.queues().list().call().unwrap()));

    let list = || time(|| assert_eq!(vhost.queues().list().call().unwrap().len(), QUEUES));
    let status =
        || time(|| assert!(live::cli().args(["status", "--vhost", vhost.name()]).output().unwrap().status.success()));
    compare("status of 10,000 empty queues / their listing", 5, 2.0, status, list);

    // Messages that nobody consumes make it read the bindings too.
    for name in ["graves", "service-1", "service-2"] {
        vhost.exchanges().publish("", &NewMessage::new(name, "x")).call().unwrap();
    }
    live::eventually("the backlog", || (vhost.queues().get("graves").call().unwrap().messages > Some(0)).then_some(()));
    compare("status with dead letters / the listing", 5, 2.0, status, list);
}
