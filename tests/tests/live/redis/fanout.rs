//! Fanout exchanges, which kombu runs over Redis's channels.

use super::*;

#[test]
#[ignore = "needs Redis"]
fn every_subscriber_of_either_side_gets_each_message_once() {
    let redis = Redis::start();
    let queue = json!({"name": "theirs", "exchange": "news", "kind": "fanout", "auto_delete": true});
    let theirs = kombu_consumer(&redis, json!({ "queue": queue }));
    let connections = [redis.connect(), redis.connect()];
    let ours = connections.each_ref().map(|connection| connection.pub_sub("news").subscribe().call().unwrap());
    let next = |index: usize| text(&ours[index].receive().call().unwrap().unwrap());

    kombu(&redis, "publish", json!({"exchange": "news", "kind": "fanout", "keys": ["", "keyed"]}));
    assert_eq!([next(0), next(0), next(1), next(1)], ["", "keyed", "", "keyed"]);
    for body in ["first", "last"] {
        connections[0].pub_sub("news").publish(Message::new(body)).call().unwrap();
        assert_eq!([next(0), next(1)], [body, body]);
        theirs.expect(body);
    }
    assert_eq!(redis.ask::<u32>(&["EXISTS", "theirs"]), 0);

    drop(ours);
    redis.await_count(&["SCARD", "_kombu.binding.news"], 1);
    redis.await_count(&["PUBSUB", "NUMPAT"], 1);
}

#[test]
#[ignore = "needs Redis"]
fn a_consumer_hears_an_exchange_that_somebody_else_binds_its_queue_to() {
    let redis = Redis::start();
    let (server, binder, queue) = (redis.connect(), redis.connect(), Queue::new("shared").auto_delete());
    let handled = serve(&server, &queue);
    redis.await_count(&["SCARD", "_lagomorph.consumers.shared"], 1);
    binder.declare_queue(&queue.exchange(Exchange::fanout("news[1]"))).call().unwrap();
    binder.close().call().unwrap();
    kombu(&redis, "publish", json!({"exchange": "news[1]", "kind": "fanout", "keys": ["theirs"]}));
    assert_eq!(text(&handled.recv_timeout(PATIENCE).unwrap()), "theirs");
    server.close().call().unwrap();
}

#[test]
#[ignore = "needs Redis"]
fn a_lasting_queue_is_bound_only_if_the_url_allows_it() {
    let redis = Redis::start();
    let news = Exchange::fanout("news");
    let archive = Queue::new("archive").exchange(&news);
    let wary = redis.connect();
    wary.declare_exchange(&news).call().unwrap();
    wary.declare_queue(&Queue::new("archive")).call().unwrap();
    let by_name_alone = wary.bind(&archive, &Binding::new(Exchange::new("news"), "")).call();
    for refusal in [wary.declare_queue(&archive).call().unwrap_err(), by_name_alone.unwrap_err()] {
        assert!(refusal.to_string().contains("durable_fanout=true"), "{refusal}");
    }
    assert_eq!(kind_of(wary.publish(&news, "", Message::new("")).call()), Some(Kind::Unroutable));

    let declarer = redis.connect_with("durable_fanout=true");
    declarer.declare_queue(&archive).call().unwrap();
    declarer.close().call().unwrap();
    wary.publish(&news, "any", Message::new("while away")).call().unwrap();

    let server = redis.connect_with("durable_fanout=true");
    let handled = serve(&server, &archive);
    let next = || text(&handled.recv_timeout(PATIENCE).unwrap());
    assert_eq!(next(), "while away");
    wary.publish(&news, "", Message::new("ours")).call().unwrap();
    kombu(&redis, "publish", json!({"exchange": "news", "kind": "fanout", "keys": ["theirs"]}));
    assert_eq!([next(), next()], ["ours", "theirs"]);
    server.close().call().unwrap();
    assert_eq!((handled.try_iter().count(), drain(&wary, "archive").len()), (0, 0));
}
