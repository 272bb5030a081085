//! What is particular to queues on Redis.

use lagomorph::api::DeleteIf;

use super::*;

#[test]
#[ignore = "needs Redis"]
fn queues_are_declared_purged_and_deleted() {
    let redis = Redis::start();
    let (connection, other) = (redis.connect(), redis.connect());
    let (work, jobs) = (Exchange::topic("work"), Queue::new("jobs"));
    connection.declare_queue(&jobs.clone().exchange(&work).routing_key("job.*")).call().unwrap();
    assert!(fetch(&other, "jobs").is_none());
    assert_eq!(kind_of(other.declare_queue(&jobs.clone().auto_delete()).call()), Some(Kind::Conflict));
    assert_eq!(kind_of(other.declare_exchange(&Exchange::fanout("work")).call()), Some(Kind::Conflict));
    assert_eq!(kind_of(other.delete_exchange_if_unused(&work).call()), Some(Kind::PreconditionFailed));
    assert_eq!(kind_of(other.publish(&work, "job", Message::new("")).call()), Some(Kind::Unroutable));
    let missing = Exchange::new("missing").no_declare();
    assert_eq!(kind_of(other.publish(&missing, "", Message::new("")).call()), Some(Kind::NotFound));

    let private = connection.declare_queue(&Queue::server_named()).call().unwrap();
    assert_eq!(kind_of(other.purge(&Queue::new(private)).call()), Some(Kind::Locked));

    send(&other, "jobs", &["held", "a", "b"]);
    let held = fetch(&other, "jobs").unwrap();
    assert_eq!(kind_of(connection.delete_queue_if(&jobs, DeleteIf::Empty).call()), Some(Kind::PreconditionFailed));
    assert_eq!(connection.purge(&jobs).call().unwrap(), 2);
    other.publish(&work, "job.a", Message::new("c")).call().unwrap();
    assert_eq!(connection.delete_queue(&jobs).call().unwrap(), 1);
    held.requeue().call().unwrap();
    assert_eq!(kind_of(other.publish(&work, "job.a", Message::new("")).call()), Some(Kind::Unroutable));

    connection.delete_exchange(&work).call().unwrap();
    connection.close().call().unwrap();
    other.close().call().unwrap();
    eventually("an empty database", || {
        (redis.ask::<Vec<String>>(&["KEYS", "*"]) == ["_lagomorph.format"]).then_some(())
    });
}

#[test]
#[ignore = "needs Redis"]
fn what_is_held_goes_back_in_its_order() {
    let redis = Redis::start();
    let (connection, holder) = (redis.connect(), redis.connect());
    let bodies: Vec<_> = (0..250).map(|number| number.to_string()).collect();
    send(&connection, "jobs", &bodies.iter().map(String::as_str).collect::<Vec<_>>());
    let _held: Vec<_> = (0..240).map(|_| fetch(&holder, "jobs").unwrap()).collect();
    holder.close().call().unwrap();

    let first = fetch(&connection, "jobs").unwrap();
    assert!(first.redelivered() && first.headers().is_empty());
    drop(first);
    assert_eq!(drain(&connection, "jobs"), bodies);
    assert_eq!(redis.ask::<u32>(&["EXISTS", "unacked", "unacked_index"]), 0);
}

#[test]
#[ignore = "needs Redis"]
fn an_idle_consumer_waits_for_a_notice() {
    let redis = Redis::start();
    let (connection, server) = (redis.connect(), redis.connect());
    let handled = serve(&server, "jobs");
    for priority in [0, 3, 6, 9, 0] {
        connection.commands("jobs").send(Message::new("").with_priority(priority)).call().unwrap();
        handled.recv_timeout(PATIENCE).unwrap();
    }
    redis.await_count(&["HLEN", "unacked"], 0);
    redis.run(&["CONFIG", "RESETSTAT"]);
    std::thread::sleep(Duration::from_millis(1200));
    let statistics: String = redis.ask(&["INFO", "commandstats"]);
    assert!(statistics.contains("cmdstat_evalsha") && !statistics.contains("cmdstat_rpop"), "{statistics}");

    // Deleting the queue cancels the consumer, which declares it again.
    assert_eq!(
        kind_of(connection.delete_queue_if(&Queue::new("jobs"), DeleteIf::Unused).call()),
        Some(Kind::PreconditionFailed)
    );
    connection.delete_queue(&Queue::new("jobs")).call().unwrap();
    redis.await_count(&["SCARD", "_lagomorph.consumers.jobs"], 1);
    server.close().call().unwrap();
}

#[test]
#[ignore = "needs Redis"]
fn what_is_no_message_is_set_aside() {
    let redis = Redis::start();
    let connection = redis.connect();
    let strange = [
        "not JSON",
        "",
        "[1]",
        r#"{"body": "no properties"}"#,
        r#"{"body": "*", "properties": {"delivery_tag": "t", "body_encoding": "base64"}}"#,
    ];
    redis.run(&[&["LPUSH", "jobs"], &strange[..]].concat());
    redis.run(&["LPUSH", "jobs", r#"{"body": "plain", "properties": {"delivery_tag": 1}}"#]);
    redis.run(&["HSET", "unacked", "damaged", "[not JSON"]);
    redis.run(&["ZADD", "unacked_index", "1", "damaged", "1", "gone"]);

    assert_eq!(text(&serve(&connection, "jobs").recv_timeout(PATIENCE).unwrap()), "plain");
    connection.close().call().unwrap();
    let mut kept: Vec<String> = redis.ask(&["LRANGE", "_lagomorph.unreadable.jobs", "0", "-1"]);
    kept.reverse();
    assert_eq!(kept, strange);
    assert_eq!(redis.ask::<Vec<String>>(&["LRANGE", "_lagomorph.unreadable", "0", "-1"]), ["[not JSON"]);
    assert_eq!(redis.ask::<u32>(&["EXISTS", "jobs", "unacked", "unacked_index"]), 0);
}

#[test]
#[ignore = "needs Redis"]
fn a_message_that_has_expired_is_not_delivered() {
    let redis = Redis::start();
    let connection = redis.connect();
    let lasting = |body, time| Message::new(body).with_expiration(time);
    let messages = [lasting("short", Duration::from_millis(20)), lasting("long", PATIENCE)];
    connection.commands("jobs").send_all(&messages).call().unwrap();
    std::thread::sleep(Duration::from_millis(100));
    assert_eq!(drain(&connection, "jobs"), ["long"]);
}

#[test]
#[ignore = "needs Redis"]
fn a_request_with_no_server_is_unroutable() {
    let redis = Redis::start();
    let (client, server) = (redis.connect(), redis.connect());
    let call = || client.rpc("loud").request(Message::new("a")).call();
    assert_eq!(kind_of(call()), Some(Kind::Unroutable));
    serve_rpc(&server, "loud");
    assert_eq!(text(&call().unwrap()), "A");
    server.close().call().unwrap();
    assert_eq!(kind_of(call()), Some(Kind::Unroutable));
}

#[test]
#[ignore = "needs Redis"]
fn a_full_redis_refuses_publishes_and_can_be_drained() {
    let redis = Redis::start();
    let publisher = redis.connect();
    send(&publisher, "jobs", &["a", "b"]);
    redis.run(&["CONFIG", "SET", "maxmemory", "1"]);
    assert_eq!(kind_of(publisher.commands("jobs").send(Message::new("c")).call()), Some(Kind::Nacked));
    assert_eq!(drain(&redis.connect(), "jobs"), ["a", "b"]);
}

#[test]
#[ignore = "needs Redis"]
fn a_stored_database_opens_and_a_newer_one_is_refused() {
    let redis = Redis::start();
    let commands: Vec<Vec<String>> =
        serde_json::from_value(lagomorph_tests::mutate::fixture("formats/redis-1.json")).unwrap();
    for command in &commands {
        redis.run(&command.iter().map(String::as_str).collect::<Vec<_>>());
    }
    let connection = redis.connect();
    let work = Exchange::topic("work");
    assert_eq!(kind_of(connection.declare_exchange(&work.clone().transient()).call()), Some(Kind::Conflict));
    assert_eq!(kind_of(connection.declare_queue(&Queue::new("jobs").auto_delete()).call()), Some(Kind::Conflict));
    connection.publish(&work, "job.c", Message::new("new")).call().unwrap();
    assert_eq!(drain(&connection, "jobs"), ["held", "ready", "new"]);
    assert_eq!(kind_of(connection.purge(&Queue::new("private")).call()), Some(Kind::NotFound));

    redis.run(&["SET", "_lagomorph.format", "2"]);
    let refusal = lagomorph::amqp::connect(lagomorph::amqp::Config::new(&redis.url()).unwrap()).call().unwrap_err();
    assert!(refusal.to_string().contains("version 2"), "{refusal}");
}
