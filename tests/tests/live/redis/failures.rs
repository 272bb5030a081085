//! Consumers that are killed or stopped, and a Redis that restarts.

use std::collections::BTreeSet;

use lagomorph::amqp::{self, Config};

use super::*;

/// Gives the process that [`victim`] starts its URL and its part.
const VICTIM: &str = "LAGOMORPH_TEST_REDIS_VICTIM";

/// Runs a consumer of `jobs` in a process of its own. It is this program, running only the test below.
fn victim(redis: &Redis, part: &str) -> Running {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--ignored", "--exact", "--nocapture", "redis::failures::a_killed_process_leaves_nothing_behind"]);
    Running::start(command.env(VICTIM, format!("{part} {}", redis.url())))
}

fn be_the_victim(part: &str, url: &str) {
    let connection = amqp::connect(Config::new(url).unwrap()).call().unwrap();
    let _subscription = connection.pub_sub("news").subscribe().call().unwrap();
    serve_rpc(&connection, "loud");
    let handler = |command: Delivery| async move {
        if part == "hold" {
            std::future::pending::<()>().await;
        }
        println!("\nhandled {}", text(&command));
        Ok::<_, lagomorph::Error>(())
    };
    connection.commands("jobs").serve(handler).call().unwrap();
}

#[test]
#[ignore = "needs Redis"]
fn a_killed_process_leaves_nothing_behind() {
    if let Ok(role) = std::env::var(VICTIM) {
        let (part, url) = role.split_once(' ').unwrap();
        return be_the_victim(part, url);
    }
    let redis = Redis::start();
    let connection = redis.connect();
    send(&connection, "jobs", &["a", "b", "c"]);
    let process = victim(&redis, "hold");
    redis.await_count(&["HLEN", "unacked"], 3);
    drop(process);

    redis.await_count(&["LLEN", "jobs"], 3);
    assert_eq!(drain(&connection, "jobs"), ["a", "b", "c"]);
    assert_eq!(kind_of(connection.rpc("loud").request(Message::new("")).call()), Some(Kind::Unroutable));
    connection.close().call().unwrap();
    assert_eq!(redis.ask::<Vec<String>>(&["HKEYS", "_lagomorph.queues"]), ["jobs"]);
    let mut keys: BTreeSet<String> = redis.ask(&["KEYS", "*"]);
    keys.remove("_lagomorph.swept");
    assert_eq!(Vec::from_iter(keys), ["_lagomorph.exchanges", "_lagomorph.format", "_lagomorph.queues"]);
}

#[test]
#[ignore = "needs Redis"]
fn a_silent_consumers_messages_come_back_after_the_visibility_timeout() {
    let redis = Redis::start();
    let connection = redis.connect_with("visibility_timeout=300ms");
    send(&connection, "jobs", &["a"]);
    let process = victim(&redis, "hold");
    redis.await_count(&["HLEN", "unacked"], 1);
    assert!(live::signal("STOP", process.id()));
    let command = serve(&connection, "jobs").recv_timeout(PATIENCE).unwrap();
    assert_eq!((text(&command).as_str(), command.redelivered()), ("a", true));
    connection.close().call().unwrap();
}

#[test]
#[ignore = "needs Redis"]
fn a_live_consumer_keeps_a_message_past_the_timeout() {
    let redis = Redis::start();
    let [holder, rival] = [(); 2].map(|()| redis.connect_with("visibility_timeout=1"));
    send(&holder, "jobs", &["a"]);
    let held = fetch(&holder, "jobs").unwrap();
    let _kombu = kombu_consumer(&redis, json!({"queue": {"name": "jobs"}, "visibility_timeout": 1}));
    assert!(serve(&rival, "jobs").recv_timeout(Duration::from_millis(1800)).is_err());
    assert_eq!(redis.ask::<u32>(&["HLEN", "unacked"]), 1);
    held.ack().call().unwrap();
    assert_eq!(redis.ask::<u32>(&["EXISTS", "unacked", "jobs"]), 0);
    rival.close().call().unwrap();
}

#[test]
#[ignore = "needs Redis"]
fn kombu_restores_what_our_killed_consumer_held() {
    let redis = Redis::start();
    let (connection, work) = (redis.connect(), Exchange::topic("work"));
    for name in ["jobs", "audit"] {
        connection.declare_queue(&Queue::new(name).exchange(&work).routing_key("#")).call().unwrap();
    }
    connection.publish(&work, "job.a", Message::new("a")).call().unwrap();
    connection.close().call().unwrap();
    let process = victim(&redis, "hold");
    redis.await_count(&["HLEN", "unacked"], 1);
    drop(process);

    let options = json!({"queue": {"name": "jobs"}, "visibility_timeout": 0.3}).to_string();
    let peer = Running::start(python(include_str!("peer.py"), &redis).args(["consume", &options]));
    let message: Value = serde_json::from_str(&peer.expect("job.a")).unwrap();
    assert_eq!(message["properties"]["delivery_info"]["redelivered"], true);
    assert_eq!(redis.ask::<u32>(&["LLEN", "audit"]), 1);
}

#[test]
#[ignore = "needs Redis"]
fn we_restore_what_kombus_killed_consumer_held() {
    let redis = Redis::start();
    let queue = json!({"name": "jobs", "exchange": "work", "kind": "topic", "key": "job.*"});
    let peer = kombu_consumer(&redis, json!({"queue": queue, "then": "hold"}));
    let publisher = redis.connect_with("visibility_timeout=100ms");
    publisher.publish(&Exchange::topic("work"), "job.a", Message::new("a").with_priority(6)).call().unwrap();
    peer.expect("job.a");
    drop(peer);

    // Neither a publisher nor a consumer whose timeout is still running touches it.
    assert!(fetch(&redis.connect(), "jobs").is_none());
    std::thread::sleep(Duration::from_millis(300));
    assert_eq!(redis.ask::<u32>(&["HLEN", "unacked"]), 1);

    let command = serve(&publisher, "jobs").recv_timeout(PATIENCE).unwrap();
    assert_eq!((command.exchange(), command.routing_key(), command.redelivered()), ("work", "job.a", true));
    publisher.close().call().unwrap();
}

#[rstest::rstest]
#[ignore = "needs Redis"]
fn consumers_return_after_a_restart(#[values(false, true)] keeps_data: bool) {
    let mut redis = Redis::start();
    let (client, server) = (redis.connect(), redis.connect());
    let jobs = Queue::new("jobs").exchange(Exchange::topic("work")).routing_key("job.*");
    let handled = serve(&server, &jobs);
    let subscription = server.pub_sub("news").subscribe().call().unwrap();
    serve_rpc(&server, "loud");
    send(&client, "other", &["held"]);
    let _held = fetch(&client, "other").unwrap();
    if keeps_data {
        redis.run(&["SAVE"]);
    }
    let old_subscribers: Vec<String> = redis.ask(&["SMEMBERS", "_kombu.binding.news"]);
    redis.restart();

    eventually("the binding", || client.publish(&Exchange::topic("work"), "job.a", Message::new("a")).call().ok());
    assert_eq!(text(&handled.recv_timeout(PATIENCE).unwrap()), "a");
    eventually("the server", || client.rpc("loud").request(Message::new("")).call().ok());
    eventually("a new subscriber", || {
        let subscribers: Vec<String> = redis.ask(&["SMEMBERS", "_kombu.binding.news"]);
        (!subscribers.is_empty() && !subscribers.contains(&old_subscribers[0])).then_some(())
    });
    client.pub_sub("news").publish(Message::new("back")).call().unwrap();
    assert_eq!(text(&subscription.receive().call().unwrap().unwrap()), "back");
    assert_eq!(redis.ask::<u32>(&["LLEN", "other"]), u32::from(keeps_data));
    server.close().call().unwrap();
}

#[test]
#[ignore = "needs Redis"]
fn a_consumer_returns_after_a_flush() {
    let redis = Redis::start();
    let server = redis.connect();
    let handled = serve(&server, "jobs");
    for flush in [["FLUSHDB", "SYNC"], ["SCRIPT", "FLUSH"]] {
        redis.await_count(&["SCARD", "_lagomorph.consumers.jobs"], 1);
        redis.run(&flush);
        redis.run(&["LPUSH", "jobs", r#"{"body": "a", "properties": {"delivery_tag": "t"}}"#]);
        assert_eq!(text(&handled.recv_timeout(PATIENCE).unwrap()), "a");
        redis.await_count(&["HLEN", "unacked"], 0);
    }
    server.close().call().unwrap();
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "needs Redis"]
    fn kills_at_any_moment_lose_nothing() {
        let redis = Redis::start();
        let connection = redis.connect();
        let bodies: Vec<_> = (0..60_000).map(|number| number.to_string()).collect();
        send(&connection, "jobs", &bodies.iter().map(String::as_str).collect::<Vec<_>>());
        let mut random = fastrand::Rng::with_seed(live::seed());
        let mut handled = BTreeSet::new();
        let mut kills = 0;
        while redis.ask::<u32>(&["EXISTS", "jobs", "unacked"]) > 0 {
            let process = victim(&redis, "handle");
            std::thread::sleep(Duration::from_millis(random.u64(100..400)));
            handled.extend(process.kill().iter().filter_map(|line| line.strip_prefix("handled ")).map(String::from));
            kills += 1;
        }
        let lost: Vec<_> = bodies.iter().filter(|body| !handled.contains(*body)).collect();
        assert!(kills > 1 && lost.is_empty(), "{kills} kills lost {lost:?}");
    }
}
