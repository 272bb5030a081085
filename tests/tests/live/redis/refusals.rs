//! What Redis cannot honour.

use lagomorph::declare::Retry;

use super::*;

#[test]
#[ignore = "needs Redis"]
fn a_setting_is_refused_by_name_whether_or_not_the_queue_exists() {
    let redis = Redis::start();
    let connection = redis.connect();
    let (queue, exchange, second) = (|| Queue::new("q"), || Exchange::topic("x"), Duration::from_secs(1));
    let cases = [
        (Queue::quorum("q"), "quorum"),
        (queue().message_ttl(second), "x-message-ttl"),
        (queue().expires(second), "x-expires"),
        (queue().max_length(1), "x-max-length"),
        (queue().max_length_bytes(1), "x-max-length-bytes"),
        (queue().max_priority(1), "x-max-priority"),
        (queue().dead_letter_exchange("x"), "x-dead-letter-exchange"),
        (queue().argument("x-single-active-consumer", true), "x-single-active-consumer"),
        (queue().consumer_argument("x-priority", 1), "x-priority"),
        (queue().exchange(Exchange::headers("x")), "headers"),
        (queue().exchange(Exchange::new("amq.match")), "headers"),
        (queue().exchange(exchange().argument("alternate-exchange", "y")), "alternate-exchange"),
        (queue().exchange(exchange().binding(Binding::new(Exchange::new("y"), ""))), "from another exchange"),
        (queue().binding(Binding::new(exchange(), "").argument("x-match", "all")), "x-match"),
        (queue().auto_delete().exchange(Exchange::fanout("a/b")), "`/`"),
    ];
    for exists in [false, true] {
        for (queue, setting) in &cases {
            let commands = connection.commands(queue);
            let outcomes = [
                connection.declare_queue(queue).call().map(drop),
                commands.send(Message::new("")).call(),
                commands.serve(|_: Delivery| async { Ok::<_, lagomorph::Error>(()) }).call(),
            ];
            for refusal in outcomes.map(Result::unwrap_err) {
                assert_eq!(refusal.amqp_kind(), Some(Kind::PreconditionFailed));
                assert!(refusal.to_string().contains(setting), "{refusal}");
            }
        }
        assert_eq!(
            redis.ask::<u32>(&["EXISTS", "_lagomorph.queues", "_lagomorph.exchanges"]),
            if exists { 2 } else { 0 }
        );
        connection.declare_queue(&queue().exchange(exchange())).call().unwrap();
    }
}

#[test]
#[ignore = "needs Redis"]
fn a_retry_design_is_refused_for_its_dead_lettering() {
    let redis = Redis::start();
    let jobs = redis.connect().commands_with_retry(&Retry::new(Queue::new("jobs"), Duration::from_secs(30)));
    for outcome in [jobs.send(Message::new("")).call(), jobs.consume().call().map(drop)] {
        let refusal = outcome.unwrap_err();
        assert!(refusal.to_string().contains("x-dead-letter-exchange"), "{refusal}");
    }
    assert_eq!(redis.ask::<u32>(&["EXISTS", "_lagomorph.queues", "_lagomorph.exchanges"]), 0);
}

#[test]
#[ignore = "needs Redis"]
fn a_message_that_would_not_be_honoured_is_refused() {
    let redis = Redis::start();
    let connection = redis.connect();
    for (message, cause) in [
        (Message::new("").with_header("CC", json!(["other"])), "CC"),
        (Message::new("").with_header("odd", json!({"__type__": "mine", "__value__": 1})), "odd"),
        (Message::new("").with_expiration(Duration::ZERO), "expiration"),
    ] {
        let refusal = connection.commands("q").send(&message).call().unwrap_err();
        assert!(refusal.to_string().contains(cause), "{refusal}");
    }
    assert!(drain(&connection, "q").is_empty());
}

#[test]
#[ignore = "needs Redis"]
fn a_key_with_another_use_is_left_alone() {
    let redis = Redis::start();
    let connection = redis.connect();
    redis.run(&["SET", "session", "kept"]);
    for name in ["session", "unacked", "_kombu.binding.x", "_lagomorph.queues", "q\x06\x163"] {
        let queue = Queue::new(name);
        assert!(connection.declare_queue(&queue).call().is_err(), "{name}");
        assert!(connection.purge(&queue).call().is_err(), "{name}");
        assert!(connection.delete_queue(&queue).call().is_err(), "{name}");
        assert_eq!(
            kind_of(connection.publish(&Exchange::new(""), name, Message::new("")).call()),
            Some(Kind::Unroutable)
        );
    }
    assert_eq!(redis.ask::<String>(&["GET", "session"]), "kept");
}
