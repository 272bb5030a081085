//! Failures as frameworks record them. Symfony's are recordings, and the others are written as their sources write them.

use rstest::rstest;

use super::*;

/// 2026-12-26T07:41:09Z.
const TIME: u64 = 1_798_270_869;

/// `billing` gets `order.#` from `events`, and `audit` gets `*.paid`.
fn shop_with(error_queue: &str) -> Shop {
    let shop = Shop::new();
    shop.declare(Queue::new(error_queue));
    for (queue, pattern) in [("billing", "order.#"), ("audit", "*.paid")] {
        shop.declare(Queue::new(queue).exchange(Exchange::topic("events")).routing_key(pattern));
    }
    shop
}

fn park(shop: &Shop, queue: &str, key: &str, mut message: Message, headers: &Value) {
    for (name, value) in headers.as_object().unwrap() {
        message = message.with_header(name, value.clone());
    }
    shop.declare(Queue::new(queue).exchange(Exchange::fanout(queue)));
    shop.amqp.publish(&Exchange::fanout(queue), key, &message).call().unwrap();
}

fn spring(exchange: &str, key: &str) -> Value {
    json!({
        "x-original-exchange": exchange,
        "x-original-routingKey": key,
        "x-exception-message": "none left",
        "retry-count": 3,
        "x-exception-stacktrace": "org.example.Wrapper: Listener threw\n\tat a.B\nCaused by: Shop.NoStock: none left\n",
    })
}

fn own_headers(message: &Delivery) -> Vec<String> {
    message.headers().keys().filter(|name| !name.starts_with("x-lagomorph-")).cloned().collect()
}

#[rstest]
#[case::spring(spring("events", "order.new"), None, "order.new")]
#[case::spring_by_name(spring("", "billing"), None, "billing")]
#[case::masstransit(json!({
    "MT-Reason": "fault",
    "MT-Fault-InputAddress": "rabbitmq://mq.example/shop/billing",
    "MT-Fault-ExceptionType": "Shop.NoStock",
    "MT-Fault-Message": "none left",
    "MT-Fault-Timestamp": "2026-12-26T07:41:09.1234567Z",
    "MT-Fault-RetryCount": 5,
    "MT-Redelivery-Count": 3,
}), Some(TIME), "parked")]
#[case::nservicebus(json!({
    "NServiceBus.FailedQ": "billing",
    "NServiceBus.ExceptionInfo.ExceptionType": "Shop.NoStock",
    "NServiceBus.ExceptionInfo.Message": "none left",
    "NServiceBus.TimeOfFailure": "2026-12-26 07:41:09:123456 Z",
    "NServiceBus.Retries.Timestamp": "2026-12-26 07:40:09:123456 Z",
}), Some(TIME), "billing")]
#[case::rebus(json!({
    "rbs2-source-queue": "billing",
    "rbs2-error-details": "5 unhandled exceptions: 12/26/2026 07:41:09 +00:00: Shop.NoStock: none left\n   at Shop",
    "rbs2-delivery-count": "6",
}), Some(TIME), "billing")]
#[ignore = "needs a broker"]
fn it_goes_home_as_a_new_message(#[case] headers: Value, #[case] time: Option<u64>, #[case] key: &str) {
    let shop = shop_with("error");
    park(&shop, "error", "parked", Message::new("one").with_header("tenant", "eu"), &headers);
    let group = json!({
        "origin": "billing", "reason": "failed", "error": "Shop.NoStock: none left",
        "count": 1, "earliest": time, "latest": time,
    });
    assert_eq!(shop.json("peek --queue error", 0)["counts"], json!([group]));

    shop.run("replay --queue error --origin billing --reason failed --error NoStock --yes", 0);
    let replayed = shop.take("billing");
    assert_eq!((replayed.routing_key(), replayed.body()), (key, &b"one"[..]));
    assert_eq!(own_headers(&replayed), ["tenant"]);
    assert_eq!([shop.ready("audit"), shop.ready("error")], [0, 0]);
}

#[rstest]
#[case("fault", "billing_error", "failed")]
#[case("dead-letter", "billing_skipped", "skipped")]
#[ignore = "needs a broker"]
fn masstransit_names_its_queues_after_the_origin(#[case] recorded: &str, #[case] queue: &str, #[case] reason: &str) {
    let shop = shop_with(queue);
    park(&shop, queue, "", Message::new("one"), &json!({"MT-Reason": recorded, "MT-Fault-Address": "reports"}));
    shop.run(&format!("replay --queue {queue} --reason {reason} --yes"), 0);
    assert_eq!(own_headers(&shop.take("billing")), ["MT-Fault-Address"]);
}

#[test]
#[ignore = "needs a broker"]
fn an_address_with_several_subscribers_stays_until_one_is_named() {
    let shop = shop_with("error");
    park(&shop, "error", "error.order.paid", Message::new("one"), &spring("events", "order.paid"));
    let said = shop.run("replay --queue error --force --yes", 1);
    assert!(said.contains("`audit` and `billing`") && said.contains("with --to"), "{said}");
    assert_eq!([shop.ready("audit"), shop.ready("billing"), shop.ready("error")], [0, 0, 1]);

    shop.run("replay --queue error --to billing --yes", 0);
    let replayed = shop.take("billing");
    assert_eq!((replayed.exchange(), replayed.routing_key()), ("events", "order.paid"));

    // When it fails again, Spring records the replay's own exchange, which is gone.
    let stand_in = "lagomorph.renew.0123456789abcdef.events";
    park(&shop, "error", "error.order.paid", Message::clone(&replayed), &spring(stand_in, "order.paid"));
    shop.run("replay --queue error --yes", 0);
    assert_eq!(shop.take("billing").exchange(), "events");
    assert_eq!([shop.ready("audit"), shop.ready("error")], [0, 0]);
}

#[rstest]
#[case::with_its_queue(json!("billing"), "order.paid")]
#[case::with_only_an_address(Value::Null, "order.new")]
#[ignore = "needs a broker"]
fn easynetq_is_unwrapped(#[case] queue: Value, #[case] key: &str) {
    let shop = shop_with("error");
    for body in [r#"{"Id":1}"#, "\u{1f}\u{fffd}"] {
        let envelope = json!({
            "RoutingKey": key, "Exchange": "events", "Queue": queue, "Message": body,
            "Exception": "Shop.NoStock: none left\r\n   at Shop", "DateTime": "2026-12-26T07:41:09.1234567Z",
            "BasicProperties": {
                "ContentType": null, "Priority": 0, "DeliveryMode": 2, "CorrelationId": "c1", "Type": "Shop.Order, Shop",
                "Headers": {"tenant": {"Type": 14, "Value": "ZXU="}},
            },
        });
        let message = Message::new(envelope.to_string()).with_type("EasyNetQ.SystemMessages.Error, EasyNetQ");
        park(&shop, "error", key, message, &json!({}));
    }
    let outcome = shop.json("replay --queue error --id c1 --header tenant=eu --since 2026-12-26 --yes", 1);
    assert!(outcome["left"][0]["why"].as_str().unwrap().contains("replacement characters"), "{outcome}");

    let replayed = shop.take("billing");
    assert_eq!((replayed.routing_key(), &*text(&replayed)), (key, r#"{"Id":1}"#));
    assert_eq!(
        json!(replayed.properties()),
        json!({"correlation_id": "c1", "delivery_mode": 2, "type": "Shop.Order, Shop"})
    );
    assert_eq!(replayed.header("tenant").unwrap(), "eu");
    assert_eq!([shop.ready("audit"), shop.ready("error")], [0, 1]);
}

#[rstest]
#[case::by_its_key(include_str!("../../../../../fixtures/dead-letters/symfony-php.json"), "messages")]
#[case::by_its_last_wait(include_str!("../../../../../fixtures/dead-letters/symfony-binary.json"), "audit")]
#[ignore = "needs a broker"]
fn symfony_gets_the_body_that_it_would_write_itself(#[case] recording: &str, #[case] key: &str) {
    let recording: Value = serde_json::from_str(recording).unwrap();
    let shop = shop_with("failed");
    shop.declare(Queue::new("messages"));
    let failed = Message::new(recording["body"].as_str().unwrap());
    park(&shop, "failed", "messages", failed.clone(), &json!({"Body-Sign": "00"}));
    let wait = "delay_messages_messages_50_retry";
    shop.declare(
        Queue::new(wait).message_ttl(Duration::ZERO).dead_letter_exchange("failed").dead_letter_routing_key(key),
    );
    shop.amqp.publish(&Exchange::new(""), wait, &failed).call().unwrap();
    shop.await_depth("failed", 2);

    let outcome = shop.json("replay --queue failed --error ^RuntimeException:.Card --since 2020-01-01 --yes", 1);
    assert!(outcome["left"][0]["why"].as_str().unwrap().contains("mark of failure"), "{outcome}");
    assert_eq!(text(&shop.take("messages")), recording["fresh"].as_str().unwrap());
    assert_eq!([shop.ready("audit"), shop.ready("failed")], [0, 1]);
}
