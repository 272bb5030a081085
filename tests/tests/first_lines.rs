//! The lines that a user writes first compile, and do what they say.

#![allow(clippy::needless_borrows_for_generic_args, reason = "The borrows are among the ways that are tested.")]

use futures_lite::future::block_on;
use futures_util::future::try_join_all;
use lagomorph::api::{NewQueue, QueueDefinition, User};
use lagomorph::declare::{Binding, Exchange, Queue};
use lagomorph::error::{AmqpErrorKind, ApiErrorKind, TransportErrorKind};
use lagomorph::replay::Replay;
use lagomorph::{Client, Credentials, Error};
use rstest::rstest;
use serde_json::{Value, json};

fn answering(exchanges: &[Value]) -> Client<Replay> {
    Replay::client(&json!({"lagomorph_recording": 1, "exchanges": exchanges}).to_string()).unwrap()
}

fn queue(name: &str, messages: u64) -> Value {
    json!({
        "request": {"method": "GET", "route": format!("queues/%2F/{name}")},
        "response": {"status": 200, "json": {"name": name, "messages": messages}},
    })
}

#[test]
fn calls_are_joined_and_replayed_in_any_order() {
    let client = answering(&[queue("b", 1), queue("a", 2), queue("b", 3)]);
    let names = vec!["a".to_owned(), "b".to_owned(), "b".to_owned()];
    let queues = block_on(try_join_all(names.into_iter().map(|name| client.queues().get(name)))).unwrap();
    assert_eq!(Vec::from_iter(queues.iter().map(|queue| queue.messages.unwrap())), [2, 1, 3]);
    client.transport().finish().unwrap();
}

#[test]
fn listings_are_joined() {
    let listing = |vhost: &str| {
        json!({
            "request": {"method": "GET", "route": format!("queues/{vhost}?page=1&page_size=500")},
            "response": {"status": 200, "json": [{"name": vhost}]},
        })
    };
    let client = answering(&[listing("b"), listing("a")]);
    let all = block_on(try_join_all(["a", "b"].map(|vhost| client.vhost(vhost).queues().list()))).unwrap();
    assert_eq!([&all[0][0].name, &all[1][0].name], ["a", "b"]);
}

#[test]
fn a_call_is_spawned() {
    let client = answering(&[queue("a", 2)]);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let task = runtime.spawn(client.queues().get("a"));
    assert_eq!(runtime.block_on(task).unwrap().unwrap().messages, Some(2));
}

#[test]
fn a_call_that_has_ended_does_not_run_again() {
    let client = answering(&[queue("a", 2), queue("a", 3)]);
    let mut call = client.queues().get("a");
    assert!(block_on(&mut call).is_ok());
    assert!(matches!(block_on(&mut call), Err(Error::InvalidInput(_))));
    assert!(matches!(call.call(), Err(Error::InvalidInput(_))));
}

#[test]
fn a_name_is_any_kind_of_string() {
    let name = String::from("orders");
    assert_eq!([Queue::from(&name), Queue::from(name.clone())], [Queue::new("orders"), Queue::new("orders")]);
    assert_eq!(Queue::new(&name).exchange(&name), Queue::new("orders").exchange(Exchange::new("orders")));
    assert_eq!(Binding::new(name.clone(), &name), Binding::new("orders", "orders"));
    assert_eq!(QueueDefinition::from(NewQueue::quorum(&name).dead_letter_exchange(name.clone())).name, name);
    let config = lagomorph::Config::new("http://mq.invalid", Credentials::password(&name, &name)).unwrap();
    assert_eq!(Client::new(config, (), 0).vhost(format!("{name}-2")).vhost_name(), "orders-2");
}

#[test]
fn a_list_of_names_is_written_in_any_way() {
    let (name, names) = (String::from("a"), vec![String::from("a")]);
    let deletion = json!({
        "request": {"method": "POST", "route": "users/bulk-delete", "json": {"users": ["a"]}},
        "response": {"status": 204},
    });
    let client = answering(&vec![deletion; 7]);
    let users = client.users();
    let calls = [
        users.delete_many(&["a"]),
        users.delete_many(["a"]),
        users.delete_many(&[&name]),
        users.delete_many(&names),
        users.delete_many(&names[..]),
        users.delete_many(vec!["a"]),
        users.delete_many(names),
    ];
    block_on(try_join_all(calls)).unwrap();
    assert!(User::new("u", &[]).tags.is_empty());
    assert_eq!(User::new("u", &["b", &name]).tags, ["b", "a"]);
    assert_eq!(User::new("u", &[&name, "b"]).tags, ["a", "b"]);
}

#[test]
fn a_quorum_queue_takes_a_delivery_limit() {
    let definition = QueueDefinition::from(&Queue::quorum("q").delivery_limit(5));
    assert_eq!(definition, NewQueue::quorum("q").delivery_limit(5).into());
}

#[rstest]
#[case(ApiErrorKind::Conflict.because("other"), true, false)]
#[case(AmqpErrorKind::Conflict.because("other"), true, false)]
#[case(ApiErrorKind::Unavailable.because("away"), false, true)]
#[case(ApiErrorKind::Forbidden.because("no"), false, false)]
#[case(TransportErrorKind::Timeout.because("slow"), false, true)]
#[case(TransportErrorKind::Tls.because("unknown issuer"), false, false)]
#[case(AmqpErrorKind::Connection.because("reset"), false, true)]
#[case(AmqpErrorKind::Nacked.because("full"), false, true)]
#[case(AmqpErrorKind::Closed.because("by its owner"), false, false)]
#[case(Error::OutcomeUnknown(TransportErrorKind::Timeout.because("slow").into()), false, false)]
fn an_error_is_made_and_asked(#[case] error: Error, #[case] is_conflict: bool, #[case] is_retryable: bool) {
    assert_eq!((error.is_conflict(), error.is_retryable()), (is_conflict, is_retryable));
}
