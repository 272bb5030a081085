//! Filters, and the groups of a peek.

use std::io::Write;

use super::*;

fn gzip(content: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
#[ignore = "needs a broker"]
fn a_peek_and_a_replay_choose_alike() {
    let shop = Shop::with_dead_letters(Queue::new("dead"));
    let messages = [
        ("paid", Message::new("one").with_message_id("m1").with_header("try", 3)),
        ("sent", Message::new(gzip("two for Zoë")).with_correlation_id("c2").with_header("tenant", "a=b")),
    ];
    for (key, message) in &messages {
        shop.amqp.publish(&Exchange::fanout("events"), key, message).call().unwrap();
        shop.reject("billing");
    }
    shop.fill("dead", 1);
    shop.await_depth("dead", 3);

    let cases = [
        ("--id m1", 1),
        ("--id c2 --routing-key sent", 1),
        ("--id c2 --routing-key paid", 0),
        ("--header try=3", 1),
        ("--header tenant=a=b", 1),
        ("--body Zoë$", 1),
        ("--body o --limit 1", 1),
        ("--since 1h", 2),
        ("--until 1h", 0),
        ("--since 2020-01-01 --until 9999-01-01T00:00+01:00", 2),
        ("--error .", 0),
    ];
    for (filters, passing) in cases {
        assert_eq!(shop.json(&format!("peek --queue dead {filters}"), 0)["seen"], passing, "{filters}");
        assert_eq!(shop.json(&format!("replay --queue dead --dry-run {filters}"), 0)["replayed"], passing, "{filters}");
    }
    for wrong in ["--since 5", "--since 1h --until 2h", "--body (", "--body=", "--header tenant"] {
        shop.run(&format!("peek --queue dead {wrong}"), 2);
    }

    assert!(shop.run("peek --queue dead", 0).contains("gzip body  two for Zoë"));
    assert_eq!(shop.json("peek --queue dead --id c2", 0)["messages"][0]["inflated"]["body"], "two for Zoë");
    shop.run("replay --queue dead --body Zoë --yes", 0);
    assert_eq!(shop.take("billing").body(), gzip("two for Zoë"));
    assert_eq!(shop.ready("dead"), 2);
}

#[test]
#[ignore = "needs a broker"]
fn a_summary_counts_the_whole_queue() {
    let shop = Shop::with_dead_letters(Queue::new("dead"));
    let failure = |number: u64| {
        let error = if number < 1100 { format!("No order {number}") } else { "HTTP 503".into() };
        let message = Message::new("{}").with_header("NServiceBus.FailedQ", "billing");
        message.with_header("NServiceBus.ExceptionInfo.Message", error)
    };
    shop.amqp
        .commands(Queue::new("dead").no_declare())
        .send_all(&Vec::from_iter((0..1102).map(failure)))
        .call()
        .unwrap();

    let summary = "1102 of 1102 messages in `dead`\n   1100  failed in `billing`: No order *\n      2  failed in `billing`: HTTP 503\n";
    assert_eq!(shop.run("peek --queue dead --summary", 0), summary);
    let peeked = shop.json("peek --queue dead --summary --error 503", 0);
    assert_eq!([&peeked["messages"], &peeked["counts"][1]["error"]], [&json!([]), &json!("No order 503")]);
}
