use std::cell::{Cell, RefCell};
use std::time::Duration;

use fastrand::Rng;
use lagomorph::api::AfterFetch;
use lagomorph::dead_letter::History;
use lagomorph::error::TransportError;
use lagomorph::transport::{BlockingTransport, Request, Response};
use lagomorph::watch::Scope;
use lagomorph::{Client, Config, Credentials, Result};
use lagomorph_analysis::{AuditOptions, Source, Status, Topology};
use lagomorph_tests::mutate::{self, check, fixture, pick};
use serde_json::{Value, json};

use crate::exercise::{analyse, plan};

const SHOP: &str = include_str!("../../../fixtures/shop.json");

/// A broker that damages one answer in `one_in`.
struct Unreliable<F> {
    answer: F,
    one_in: u8,
    rng: RefCell<Rng>,
    requests: Cell<usize>,
}

impl<F: Fn(&Request) -> (u16, Value)> BlockingTransport for Unreliable<F> {
    fn send(&self, request: Request) -> Result<Response, TransportError> {
        assert!(self.requests.replace(self.requests.get() + 1) < 1000, "the call does not end: {request:?}");
        let (rng, (status, body)) = (&mut *self.rng.borrow_mut(), (self.answer)(&request));
        let mut response = http::Response::builder().status(status);
        if rng.u8(..self.one_in) > 0 {
            return Ok(response.body(body.to_string().into()).unwrap());
        }
        if rng.u8(..6) == 0 {
            let name = *pick(rng, &["retry-after", "content-encoding", "location"]);
            let value = *pick(rng, &["gzip", "0", "18446744073709551615", "Fri, 31 Dec 9999 23:59:59 GMT", "//u:p@["]);
            response =
                response.status(*pick(rng, &[200, 204, 302, 400, 401, 404, 429, 500, 503, 999])).header(name, value);
        }
        Ok(response.body(mutate::file(rng, &body, Value::to_string).into()).unwrap())
    }

    fn sleep(&self, duration: Duration) {
        assert!(duration <= Duration::from_secs(60), "a wait of {duration:?}");
    }
}

fn client<F>(rng: &mut Rng, one_in: u8, answer: F) -> Client<Unreliable<F>> {
    let config = Config::new("http://broker.invalid", Credentials::password("guest", "guest")).unwrap();
    let broker = Unreliable { answer, one_in, rng: rng.fork().into(), requests: Cell::new(0) };
    Client::new(config, broker, 0).vhost("shop")
}

/// Answers as the recorded broker did, whatever the query.
fn recorded(recording: &Value) -> impl Fn(&Request) -> (u16, Value) {
    move |request| {
        let path = |route: &str| route.split('?').next().unwrap().to_owned();
        let is_asked = |exchange: &&Value| path(exchange["request"]["route"].as_str().unwrap()) == path(&request.route);
        match recording["exchanges"].as_array().unwrap().iter().find(is_asked).map(|exchange| &exchange["response"]) {
            Some(response) => (response["status"].as_u64().unwrap().try_into().unwrap(), response["json"].clone()),
            None if request.route == "whoami" => (200, json!({"name": "guest", "tags": ["administrator"]})),
            None if request.http.method() == "GET" => (200, json!([])),
            None => (204, Value::Null),
        }
    }
}

#[test]
fn a_capture() {
    let names = ["4.2.5/capture-administrator", "4.2.5/capture-monitoring", "3.13.7/capture-monitoring"];
    let recordings = names.map(|name| fixture(format!("recordings/{name}.json")));
    let shop = Topology::parse(SHOP).unwrap();
    check(40, |rng| {
        let answer = recorded(pick(rng, &recordings));
        let Ok(capture) = client(rng, 4, answer).capture().call() else { return false };
        Topology::from_capture(&capture).map(|topology| analyse(rng, &topology, &shop)).is_ok()
    });
}

#[test]
fn a_plan_and_its_application() {
    let recording = fixture("recordings/4.2.5/capture-administrator.json");
    let desired = json!({"queues": [{"vhost": "shop", "name": "audit", "durable": true}]});
    let desired = Source::text("desired.json", desired.to_string());
    check(40, |rng| {
        let client = client(rng, 4, recorded(&recording));
        let plan = client.snapshot().call().ok().and_then(|live| plan(rng, &desired, &live));
        plan.is_some_and(|plan| client.apply(&plan, |_| {}).call().is_ok())
    });
}

/// One object with the fields of every resource that the recordings lack.
fn anything() -> Value {
    let rate = json!({"rate": 1.5});
    let death = json!({"queue": "q", "reason": "rejected", "count": 1, "routing-keys": ["a"], "time": 1});
    json!({
        "name": "q", "vhost": "shop", "user": "u", "tags": "a,b", "node": "n", "type": "quorum", "state": "running",
        "rabbitmq_version": "4.2.5", "status": "failed", "reason": "r", "alarms": [{"node": "n", "resource": "disk"}],
        "messages_ready": 1, "messages_unacknowledged": 2, "consumers": 1, "members": ["n"], "memory": {"total": 1},
        "message_stats": {"publish_details": rate, "ack_details": rate, "deliver_get_details": rate},
        "payload": "aGk=", "payload_encoding": "base64", "exchange": "x", "routing_key": "a", "redelivered": false,
        "message_count": 0, "properties": {"headers": {"x-death": [death]}}, "consumer_tag": "c",
        "queue": {"name": "q", "vhost": "shop"}, "listeners": [{"node": "n", "protocol": "amqp", "port": 1}],
        "component": "shovel", "value": {"src-uri": "amqp://", "dest-uri": ["amqp://"], "src-queue": "q", "uri": "amqp://"},
        "pattern": "^q", "definition": {"message-ttl": 1, "max-age": "7D"}, "Node Name": "n", "Raft State": "leader"
    })
}

/// What a broker in every kind of trouble answers to `status`.
fn troubled(request: &Request) -> (u16, Value) {
    let samples = |values: [u64; 5]| {
        let samples =
            values.iter().zip([25, 20, 15, 10, 5]).map(|(n, time)| json!({"sample": n, "timestamp": time * 1000}));
        json!({"rate": 2.0, "samples": Vec::from_iter(samples)})
    };
    let (rising, level) = (samples([90, 60, 30, 9, 1]), samples([1; 5]));
    let mut one = anything();
    let more = json!({
        "messages": 9, "message_bytes_ready": 3, "running": false, "partitions": ["m"], "online": [], "id": "l",
        "error": "e", "consumer_timeout": 1000, "effective_policy_definition": {"max-length": 50},
        "arguments": {"x-dead-letter-exchange": "q", "x-message-ttl": 900_000, "x-max-length-bytes": 900},
        "messages_details": rising, "messages_ready_details": rising, "messages_unacknowledged_details": level,
        "source": "q", "destination": "q", "destination_type": "queue",
        "churn_rates": {"channel_created_details": rising, "channel_closed_details": rising,
            "connection_created_details": rising, "connection_closed_details": rising},
        "message_stats": {"publish_details": rising, "ack_details": level, "deliver_details": level,
            "redeliver_details": rising, "drop_unroutable_details": rising}
    });
    one.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    let is_one_object = request.route == "overview" || request.route.starts_with("health");
    (200, if is_one_object { one } else { json!([one]) })
}

#[test]
fn a_status() {
    check(400, |rng| {
        let Ok(vitals) = client(rng, 6, troubled).vitals_all_vhosts().call() else { return false };
        !json!(Status::of(&vitals, &AuditOptions::default()))["findings"][0].is_null()
    });
}

#[test]
fn every_kind_of_answer() {
    fn shown<T: std::fmt::Debug>(outcome: Result<T>) -> bool {
        outcome.map(|value| format!("{value:?}")).map_err(|error| error.to_string()).is_ok()
    }
    check(1000, |rng| {
        let (call, one) = (rng.u8(..24), anything());
        let body = match call {
            0..10 => one,
            10..20 => json!([one, one]),
            _ => json!({"items": [one], "page": 1, "page_count": 1, "filtered_count": 1, "total_count": 1}),
        };
        let client = client(rng, 1, |_: &Request| (200, body.clone()));
        match call {
            0 => shown(client.overview().call()),
            1 => shown(client.version().call()),
            2 => shown(client.health().alarms().call()),
            3 => shown(client.nodes().memory("n").call()),
            4 => shown(client.queues().depth("q").call().map(|depth| depth.map(|depth| depth.total()))),
            5 => shown(client.shovels().get("s").call()),
            6 => shown(client.policies().get("p").call().map(|policy| format!("{:?}", policy.settings()))),
            7 => shown(client.queue_load(["q", "r"]).call()),
            8 => shown(client.queue_activity(&Scope::Queues(["q".into()].into())).call()),
            9 => shown(client.streams().tracking("s").call()),
            10 => shown(client.nodes().list().call()),
            11 => shown(client.consumers().list().call()),
            12 => shown(client.shovels().statuses().call()),
            13 => shown(client.federation().upstreams().call()),
            14 => shown(client.federation().links().call()),
            15 => shown(client.quorum_queues().status("q").call()),
            16 => shown(client.features().flags().call()),
            17 => shown(client.vhosts().list().call()),
            18 => shown(client.vhost_limits().get().call()),
            19 => shown(client.queues().fetch("q", 2, AfterFetch::Requeue).call().map(|messages| {
                Vec::from_iter(messages.iter().map(|message| message.header("x-death").map(History::from_header)))
            })),
            20 => shown(client.connections().list().call()),
            21 => shown(client.channels().list().call()),
            22 => shown(client.users().list().name_contains("u").call()),
            _ => shown(client.queue_activity(&Scope::Vhost).call()),
        }
    });
}
