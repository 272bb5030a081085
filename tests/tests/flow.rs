//! Calls that are stepped by hand, with no transport.

use std::time::Duration;

use lagomorph::api::{Binding, ExchangeDefinition, ExchangeType, HealthCheck, NewQueue, QueueType};
use lagomorph::flow::{Input, Step};
use lagomorph::transport::Request;
use lagomorph::{Call, Client, Config, Credentials, DeclareMode, Error, Result};
use rstest::rstest;
use serde_json::{Value, json};

fn client_in(mode: DeclareMode) -> Client {
    Client::new(
        Config::new("http://mq.invalid", Credentials::password("u", "p")).unwrap().with_declare_mode(mode),
        (),
        7,
    )
}

fn client() -> Client {
    client_in(DeclareMode::Compatibility)
}

fn answer(status: u16, body: &Value) -> Input {
    Input::Response(Ok(http::Response::builder().status(status).body(body.to_string().into()).unwrap()))
}

/// Answers each request with the next body.
fn run<T>(call: Call<(), T>, bodies: &[Value]) -> (Result<T>, Vec<Request>) {
    let (mut flow, mut input, mut sent) = (call.into_flow(), Input::Start, Vec::new());
    loop {
        input = match flow.resume(input) {
            Step::Done(outcome) => return (outcome, sent),
            Step::Sleep(_) => Input::Woke,
            Step::Send(request) => {
                sent.push(request);
                answer(200, &bodies[sent.len() - 1])
            }
        };
    }
}

fn body_of(call: Call<(), ()>) -> Value {
    serde_json::from_slice(run(call, &[json!({})]).1[0].http.body()).unwrap()
}

#[test]
fn a_flow_asks_to_send_and_to_sleep() {
    let mut flow = client().cluster_name().into_flow();
    let Step::Send(request) = flow.resume(Input::Start) else { panic!("no request") };
    assert_eq!(request.http.uri(), "http://mq.invalid/api/cluster-name");
    let Step::Sleep(wait) = flow.resume(answer(503, &json!({}))) else { panic!("no backoff") };
    assert!((100..=200).contains(&wait.as_millis()));
    assert!(matches!(flow.resume(Input::Woke), Step::Send(_)));
    assert!(matches!(flow.resume(answer(200, &json!({ "name": "mq" }))), Step::Done(Ok(name)) if name == "mq"));
    assert!(matches!(flow.resume(Input::Woke), Step::Done(Err(Error::InvalidInput(_)))));
}

#[rstest]
#[case(client().queues().purge("."))]
#[case(client().queues().delete(""))]
#[case(client().queues().delete("i\nm"))]
#[case(client().queues().declare(NewQueue::classic("amq.mine")))]
#[case(client().queues().declare(NewQueue::classic("q".repeat(256))))]
#[case(client().vhost("..").queues().delete("q"))]
#[case(client().exchanges().declare(ExchangeDefinition::new("a\rb", ExchangeType::Topic)))]
#[case(client().bindings().delete(&Binding::to_queue("e", "..")))]
#[case(client().users().delete("bulk-delete"))]
#[case(client().users().put("u", "", []))]
fn a_call_that_would_miss_its_object_is_never_sent(#[case] call: Call<(), ()>) {
    assert!(matches!(run(call, &[]).0, Err(Error::InvalidInput(_))));
}

#[rstest]
#[case(DeclareMode::Compatibility, json!({ "type": "topic", "durable": false }))]
#[case(DeclareMode::Strict, json!({ "type": "topic", "durable": false, "auto_delete": false, "internal": false, "arguments": {} }))]
fn the_mode_decides_on_default_fields(#[case] mode: DeclareMode, #[case] body: Value) {
    let exchange = ExchangeDefinition::new("e", ExchangeType::Topic).transient();
    assert_eq!(body_of(client_in(mode).exchanges().declare(exchange)), body);
}

#[test]
fn a_short_ttl_does_not_become_zero() {
    let body = body_of(client().queues().declare(NewQueue::classic("q").message_ttl(Duration::from_micros(1))));
    assert_eq!(body["arguments"], json!({ "x-queue-type": "classic", "x-message-ttl": 1 }));
}

#[test]
fn a_password_leaves_only_as_a_freshly_salted_hash() {
    let client = client();
    let [first, second] = [(); 2].map(|()| body_of(client.users().put("u", "hunter2", [])).to_string());
    assert!(first != second && !first.contains("hunter2"));
}

#[test]
fn a_listing_keeps_what_it_does_not_know() {
    let odd = json!([{ "name": "q", "type": "mqtt", "arguments": [], "messages": "undefined", "colour": "red" }]);
    let queue = run(client().queues().list().all(), &[odd]).0.unwrap().remove(0);
    assert_eq!((queue.kind, queue.messages), (Some(QueueType::Other("mqtt".into())), None));
    assert_eq!(queue.extra["colour"], "red");
}

#[test]
fn a_listing_of_several_pages_is_fetched_in_one_response() {
    let page = |page, count, name| json!({ "items": [{ "name": name }], "page": page, "page_count": 2, "filtered_count": count, "total_count": count });
    let whole = json!([{ "name": "b" }, { "name": "c" }]);
    let (queues, sent) = run(client().queues().list().all(), &[page(1, 3, "a"), whole]);
    assert_eq!(Vec::from_iter(queues.unwrap().into_iter().map(|queue| queue.name)), ["b", "c"]);
    assert_eq!(sent[1].route, "queues/%2F");
}

#[rstest]
#[case(json!({ "status": "ok" }), ".")]
#[case(json!({ "rabbit_version": "4.2.5", "queues": [{ "name": 1 }] }), "queues[0].name")]
fn an_export_is_whole_or_an_error(#[case] body: Value, #[case] json_path: &str) {
    let Err(Error::Malformed(error)) = run(client().export_definitions(), &[body]).0 else { panic!("accepted") };
    assert_eq!(error.json_path, json_path);
}

#[rstest]
#[case("4.0.5", |client: &Client| client.health().metadata_store_initialized(), Some("4.0.6"))]
#[case("4.0.6", |client: &Client| client.health().metadata_store_initialized(), None)]
#[case("4.1.0", |client: &Client| client.health().protocol_listeners(["amqp", "http"]), Some("4.1.1"))]
#[case("4.1.1", |client: &Client| client.health().protocol_listeners(["amqp", "http"]), None)]
fn a_pinned_version_decides_without_asking_the_broker(
    #[case] pinned: &str,
    #[case] check: fn(&Client) -> Call<(), HealthCheck>,
    #[case] needs: Option<&str>,
) {
    let config = Config::new("http://mq.invalid", Credentials::password("u", "p")).unwrap();
    let client = Client::new(config.with_version(pinned.parse().unwrap()), (), 7);
    let (outcome, sent) = run(check(&client), &[json!({ "status": "ok" })]);
    match needs {
        None => assert!(outcome.unwrap().passed() && sent[0].route.starts_with("health/")),
        Some(needs) => {
            let refusal = outcome.unwrap_err().to_string();
            assert!(sent.is_empty() && refusal.contains(needs) && refusal.contains(pinned), "{refusal}");
        }
    }
}
