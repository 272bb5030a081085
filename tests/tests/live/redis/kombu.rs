//! Sharing exchanges and queues with kombu.

use std::collections::BTreeSet;

use lagomorph::declare::DeliveryMode;
use lagomorph::rules::KeyPattern;

use super::*;

#[test]
#[ignore = "needs Redis"]
fn kombu_reads_every_property_that_is_sent() {
    let redis = Redis::start();
    let nested = json!({"list": [1, -2.5, null, true], "é": "\u{1f407}"});
    let message = Message::new([0, 0xff])
        .with_content_type("application/data")
        .with_content_encoding("binary")
        .with_header("nested", nested.clone())
        .with_message_id("id")
        .with_correlation_id("ref")
        .with_type("order")
        .with_priority(4)
        .with_delivery_mode(DeliveryMode::Transient)
        .with_expiration(Duration::from_secs(60));
    let connection = redis.connect();
    let queue = Queue::new("orders").exchange(Exchange::new("shop")).routing_key("new");
    connection.commands(&queue).send_all(&[message.clone(), message.clone()]).call().unwrap();
    assert_eq!(redis.ask::<u32>(&["LLEN", "orders\x06\x163"]), 2);

    let ours = fetch(&connection, "orders").unwrap();
    assert_eq!((ours.body(), ours.properties()), (message.body(), message.properties()));
    assert_eq!(ours.headers(), message.headers());

    let [theirs] = &kombu(&redis, "drain", json!({"queue": "orders"}))[..] else { panic!("not one message") };
    assert_eq!(theirs["body"], json!({"__type__": "base64", "__value__": "AP8="}));
    assert_eq!((&theirs["content_type"], &theirs["headers"]), (&json!("application/data"), &json!({"nested": nested})));
    let expected = json!({
        "message_id": "id", "correlation_id": "ref", "type": "order", "priority": 4, "delivery_mode": 1,
        "expiration": "60000", "delivery_info": {"exchange": "shop", "routing_key": "new"},
    });
    for (name, value) in expected.as_object().unwrap() {
        assert_eq!(&theirs["properties"][name], value, "{name}");
    }
}

#[test]
#[ignore = "needs Redis"]
fn pythons_types_are_read_and_go_back_as_they_came() {
    let redis = Redis::start();
    kombu(&redis, "publish_typed", json!({"queue": "typed"}));
    let connection = redis.connect();
    let message = fetch(&connection, "typed").unwrap();
    assert_eq!((message.body(), message.correlation_id()), (&[0, 0xfe][..], Some("7")));
    let headers = json!({"bytes": {"base64": "/wA="}, "time": 1_577_934_245, "huge": "9223372036854775808"});
    assert_eq!(Value::from(message.headers().to_map()), headers);

    connection.commands("copies").send(&message).call().unwrap();
    message.requeue().call().unwrap();
    let copy = &kombu(&redis, "drain", json!({"queue": "copies"}))[0];
    let original = &kombu(&redis, "drain", json!({"queue": "typed"}))[0];
    assert_eq!(original["properties"]["delivery_info"]["redelivered"], true);
    assert_eq!(original["headers"]["huge"], 1_u64 << 63);
    for name in ["bytes", "time"] {
        assert_eq!(copy["headers"][name], original["headers"][name]);
    }
}

#[test]
#[ignore = "needs Redis"]
fn priorities_are_served_in_kombus_order() {
    let redis = Redis::start();
    let connection = redis.connect();
    let messages = [200, 9, 8, 5, 2, 0].map(|priority| Message::new(priority.to_string()).with_priority(priority));
    for queue in ["ours", "theirs"] {
        connection.commands(queue).send_all(&messages).call().unwrap();
    }
    kombu(&redis, "publish", json!({"keys": ["ours"], "body": "kombu's 3", "priority": 3}));
    assert_eq!(drain(&connection, "ours"), ["2", "0", "5", "kombu's 3", "8", "200", "9"]);
    let theirs = kombu(&redis, "drain", json!({"queue": "theirs"}));
    let priorities: Vec<_> = theirs.iter().map(|message| message["properties"]["priority"].clone()).collect();
    assert_eq!(priorities, [2, 0, 5, 8, 200, 9]);
}

/// Every key of up to three of these words.
fn keys_of(words: &[&str]) -> Vec<String> {
    let mut keys = BTreeSet::new();
    for first in words {
        keys.insert(first.to_string());
        for second in words {
            keys.insert(format!("{first}.{second}"));
            keys.extend(words.iter().map(|third| format!("{first}.{second}.{third}")));
        }
    }
    keys.into_iter().collect()
}

#[test]
#[ignore = "needs Redis"]
fn kombus_publisher_routes_to_our_topic_bindings_as_amqp_does() {
    let redis = Redis::start();
    let (connection, topics) = (redis.connect(), Exchange::topic("topics"));
    let odd = ["*a", "a*.b", "a+b.#", "(.*", "é-#.*", "a\\.#"].map(String::from);
    let patterns = [keys_of(&["a", "", "*", "#"]), odd.to_vec()].concat();
    let keys = [keys_of(&["a", "b", ""]), odd.to_vec(), vec!["a.b.b.a".into(), "aab".into(), "a.x\ny".into()]].concat();
    for (number, pattern) in patterns.iter().enumerate() {
        connection
            .declare_queue(&Queue::new(format!("q{number}")).exchange(&topics).routing_key(pattern))
            .call()
            .unwrap();
    }
    kombu(&redis, "publish", json!({"exchange": "topics", "kind": "topic", "keys": keys}));
    for (number, pattern) in patterns.iter().enumerate() {
        let envelopes: Vec<String> = redis.ask(&["LRANGE", &format!("q{number}"), "0", "-1"]);
        let key_of = |json: &String| {
            serde_json::from_str::<Value>(json).unwrap()["properties"]["delivery_info"]["routing_key"].clone()
        };
        let routed: Vec<_> = envelopes.iter().rev().map(key_of).collect();
        let expected: Vec<_> = keys.iter().filter(|key| KeyPattern::topic(pattern).matches(key)).cloned().collect();
        assert_eq!(routed, expected, "{pattern:?}");
    }
}

#[test]
#[ignore = "needs Redis"]
fn a_binding_is_stored_as_kombu_stores_it() {
    let redis = Redis::start();
    let connection = redis.connect();
    let keys = ["job.*", "a-b.#", "#", "plain.é", ""];
    let mut queues = Vec::new();
    for (kind, make) in [("topic", Exchange::topic as fn(String) -> Exchange), ("direct", Exchange::new)] {
        for key in keys {
            queues.push(json!({"name": "q", "exchange": format!("their-{kind}"), "kind": kind, "key": key}));
            connection
                .declare_queue(&Queue::new("q").exchange(make(format!("our-{kind}"))).routing_key(key))
                .call()
                .unwrap();
        }
    }
    kombu(&redis, "declare", json!({ "queues": queues }));
    let table = |name: &str| redis.ask::<BTreeSet<String>>(&["SMEMBERS", &format!("_kombu.binding.{name}")]);
    assert_eq!(table("our-direct"), table("their-direct"));
    assert_eq!(table("their-topic").len(), keys.len());
    assert!(table("our-topic").is_superset(&table("their-topic")));

    for key in keys {
        connection.unbind(&Queue::new("q"), &Binding::new(Exchange::topic("our-topic"), key)).call().unwrap();
    }
    assert_eq!(redis.ask::<u32>(&["EXISTS", "_kombu.binding.our-topic", "_kombu.binding_permanent.our-topic"]), 0);
}

#[test]
#[ignore = "needs Redis"]
fn what_only_kombu_has_declared_can_be_used() {
    let redis = Redis::start();
    // With this many other keys, the script's own search for tables misses some.
    redis.run(&["EVAL", "for n = 1, 50000 do redis.call('SET', 'cached.' .. n, '') end", "0"]);
    let queue = |name, key| json!({"name": name, "exchange": "work", "kind": "topic", "key": key});
    kombu(&redis, "declare", json!({"queues": [queue("all", "job.#"), queue("some", "job.*")]}));
    let connection = redis.connect();
    assert!(fetch(&connection, "all").is_none());
    assert_eq!(kind_of(connection.declare_exchange(&Exchange::new("work")).call()), Some(Kind::Conflict));

    // An exchange that is given by its name alone is used as it is.
    for key in ["job", "job.a"] {
        connection.publish(&Exchange::new("work"), key, Message::new(key)).call().unwrap();
    }
    let copies = [kombu(&redis, "drain", json!({"queue": "all"})), kombu(&redis, "drain", json!({"queue": "some"}))];
    let tags: BTreeSet<_> = copies.iter().flatten().map(|copy| copy["properties"]["delivery_tag"].as_str()).collect();
    assert_eq!((copies[0].len(), copies[1].len(), tags.len()), (2, 1, 3));

    connection.delete_queue(&Queue::new("some")).call().unwrap();
    assert_eq!(redis.ask::<u32>(&["SCARD", "_kombu.binding.work"]), 1);
    assert_eq!(kind_of(connection.fetch(&Queue::new("some"), &[]).call()), Some(Kind::NotFound));
}

#[test]
#[ignore = "needs Redis"]
fn either_side_calls_the_others_procedure() {
    let redis = Redis::start();
    let connection = redis.connect();
    let queue = json!({"name": "theirs", "exchange": "procedures", "key": "theirs"});
    let _server = kombu_consumer(&redis, json!({"queue": queue, "then": "reply"}));
    assert_eq!(text(&connection.rpc("theirs").request(Message::new("rust")).call().unwrap()), "RUST");

    serve_rpc(&connection, "ours");
    let reply = &kombu(&redis, "request", json!({"queue": "ours", "body": "python"}))[0];
    assert_eq!(
        (&reply["body"]["__value__"], &reply["properties"]["correlation_id"]),
        (&json!("PYTHON"), &json!("first"))
    );
    connection.close().call().unwrap();
}
