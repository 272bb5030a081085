//! What the live rules decide.

mod broker;

use broker::{Broker, Queue, runs, series};
use lagomorph_analysis::{AuditOptions, Gate, Severity, Source, Topology};
use rstest::rstest;
use serde_json::{Value, json};

fn q(ready: u64) -> Queue {
    Queue::new("q", ready)
}

fn limited(ready: &[u64]) -> Queue {
    q(1).set("consumers", 1).policy("max-length", 1000).length("messages_ready", ready)
}

fn pending(total: &[u64]) -> Queue {
    q(0).set("type", "quorum").dead_letters_to("q").length("messages", total)
}

#[rstest]
#[case::abandoned(q(1), "queue-unconsumed")]
#[case::empty(q(0), "")]
#[case::stream(q(9).set("type", "stream"), "")]
#[case::polled(q(9).counter("get_no_ack", &runs(&[(0, 1), (1, 12)])), "")]
#[case::only_looked_at(q(9).counter("get", &[0, 1]).counter("ack", &[0]), "queue-unconsumed")]
#[case::polled_long_ago(q(9).counter("get_no_ack", &[7]), "queue-unconsumed")]
#[case::never_acknowledged(q(9).consumed(&[0, 1, 1, 1], &[0]), "consumers-stuck")]
#[case::just_begun(q(9).consumed(&[0, 1, 1], &[0]), "")]
#[case::fast_then_stuck(q(9).consumed(&runs(&[(0, 1), (1, 7)]), &[0, 50, 90, 90, 90, 90, 90, 90]), "consumers-stuck")]
#[case::a_minute_each(q(9).consumed(&runs(&[(0, 1), (1, 40)]), &runs(&[(0, 12), (1, 12), (2, 17)])), "")]
#[case::slow_then_stuck(q(9).consumed(&runs(&[(0, 1), (1, 64)]), &runs(&[(0, 12), (1, 12), (2, 41)])), "consumers-stuck")]
#[case::after_a_rest(q(9).consumed(&runs(&[(0, 1), (1, 12)]), &[7]), "")]
#[case::stuck_for_hours(q(9).consumed(&[1], &[7]), "consumers-stuck")]
#[case::one_long_job(q(0).consumed(&runs(&[(0, 1), (1, 30)]), &[0]), "")]
#[case::hoarding(q(0).consumed(&[0, 9, 18, 27], &[0]).counter("deliver", &[0, 9, 18, 27]), "consumers-stuck")]
#[case::rejecting(q(9).consumed(&[0, 5, 5, 5, 5], &[0]).counter("deliver", &[0, 9, 18, 27, 36]), "")]
#[case::requeueing(q(9).consumed(&[1], &[0]).counter("redeliver", &[0, 90, 180]), "poison-message")]
#[case::restarted(q(9).consumed(&[50], &[0]).counter("redeliver", &[0, 30, 50]), "")]
#[case::some_retries(q(9).consumed(&[1], &[0, 500, 999]).counter("redeliver", &[0, 90, 180]), "")]
#[case::growing(limited(&[0, 20, 70, 120]), "queue-filling")]
#[case::one_burst(limited(&[0, 0, 500]), "")]
#[case::wavering(limited(&[0, 3, 7]).counter("ack", &[0, 100, 200]), "")]
#[case::far_from_its_limit(limited(&[0, 20, 70, 120]).policy("max-length", 10_000_000), "")]
#[case::kept_short_by_a_ttl(limited(&[0, 20, 70, 120]).policy("message-ttl", 30_000), "")]
#[case::full_and_dropping(limited(&[1000]).counter("publish", &[0, 50]), "queue-filling")]
#[case::full_and_refusing(limited(&[1000]).policy("overflow", "reject-publish"), "queue-filling")]
#[case::full_and_quiet(limited(&[1000]), "")]
#[case::unconfirmed(pending(&[2]), "dead-letters-stuck")]
#[case::being_handed_over(pending(&[4, 9, 2, 5]), "")]
#[case::no_exchange(pending(&[0, 1]).policy("dead-letter-exchange", "gone"), "dead-letters-stuck")]
fn one_queue(#[case] queue: Queue, #[case] rule: &str) {
    assert_eq!(Broker::with_queues([queue]).verdicts().join(", ").trim_end_matches(" q"), rule);
}

fn working(name: &str) -> Queue {
    Queue::new(name, 0).set("consumers", 1)
}

fn waiting(name: &str, then: &str) -> Queue {
    Queue::new(name, 1).policy("message-ttl", 60_000).dead_letters_to(then)
}

#[rstest]
#[case::wait_queue([working("a").dead_letters_to("b"), waiting("b", "a")], "")]
#[case::ttl_on_each_message([working("a"), Queue::new("b", 1).dead_letters_to("a")], "")]
#[case::behind_a_wait_queue([Queue::new("a", 1), waiting("b", "a")], "queue-unconsumed a")]
#[case::work_with_a_ttl([waiting("a", "a.dlq"), Queue::new("a.dlq", 0)], "queue-unconsumed a")]
#[case::consumers_have_left([waiting("a", "b").counter("ack", &[5]), Queue::new("b", 0)], "queue-unconsumed a")]
#[case::dead_letters([working("a").dead_letters_to("b"), Queue::new("b", 1)], "dead-letters-waiting b")]
#[case::of_work_with_a_ttl([waiting("a", "b").set("consumers", 1), Queue::new("b", 1)], "dead-letters-waiting b")]
#[case::being_handled([working("a").dead_letters_to("b"), Queue::new("b", 1).set("consumers", 1)], "")]
#[case::parked([working("a"), Queue::new("ordersParkingLot", 1)], "dead-letters-waiting ordersParkingLot")]
#[case::about_errors([working("a"), Queue::new("error-reports", 1)], "queue-unconsumed error-reports")]
#[case::migrating([working("a"), Queue::new("lagomorph.migrate.00.backlog", 1)], "")]
fn two_queues(#[case] queues: [Queue; 2], #[case] verdicts: &str) {
    assert_eq!(Broker::with_queues(queues).verdicts().join(", "), verdicts);
}

#[test]
fn a_dead_letter_exchange_that_clients_use_too_is_followed_by_key() {
    let binding = |queue: &str| json!({"vhost": "/", "source": "amq.topic", "destination": queue, "destination_type": "queue", "routing_key": queue});
    let source = working("a").policy("dead-letter-exchange", "amq.topic").policy("dead-letter-routing-key", "b");
    let broker = Broker::with_queues([source, Queue::new("b", 1), Queue::new("c", 1)]);
    let broker = broker.answering("bindings", json!([binding("b"), binding("c")]));
    assert_eq!(broker.verdicts(), ["queue-unconsumed c", "dead-letters-waiting b"]);
}

#[test]
fn a_filling_queue_says_when_and_why() {
    let consumer = |host: &str, active: bool| json!({"consumer_tag": host, "queue": {"name": "q", "vhost": "/"}, "active": active, "channel_details": {"peer_host": host}});
    let queue = limited(&[0, 10, 30, 50, 70]).consumed(&[3], &[0]).set("consumers", 3);
    let consumers = json!([consumer("w2", true), consumer("w2", true), consumer("standby", false)]);
    assert_eq!(
        Broker::with_queues([queue]).answering("consumers", consumers).status().audit.findings[0].message,
        "`q` is full in 4 minutes, and then drops its oldest messages; it holds 70 of 1000 and gains 4.0 a second; \
        its 2 consumers on host `w2` have acknowledged nothing for at least 10 minutes"
    );
}

#[rstest]
#[case::no_consumer(0, "", &["queue-filling"])]
#[case::stuck_consumers(1, "", &["queue-filling"])]
#[case::filling_is_off(1, "rules.queue-filling = 'off'", &["consumers-stuck"])]
#[case::filling_is_suppressed(0, "[[suppress]]\nrule = 'queue-filling'\nreason = 'a ring'", &["queue-unconsumed"])]
#[case::the_cause_is_graver(1, "rules.consumers-stuck = 'error'", &["consumers-stuck", "queue-filling"])]
fn one_cause_gives_one_finding(#[case] consumers: u64, #[case] settings: &str, #[case] rules: &[&str]) {
    let mut options = AuditOptions::default();
    options.gate = Gate::from_source(&Source::text("lagomorph.toml", settings)).unwrap();
    let queue = limited(&[0, 20, 70, 120]).consumed(&[consumers], &[0]).set("consumers", consumers);
    let findings = Broker::with_queues([queue]).status_with(&options).audit.findings;
    assert_eq!(Vec::from_iter(findings.iter().map(|finding| finding.rule)), rules);
    assert_eq!(json!(findings[0]).to_string().contains("close_consumers"), consumers > 0);
}

#[test]
fn a_consumer_counts_before_its_queue_has_reported_it() {
    let consumers = json!([{"consumer_tag": "new", "queue": {"name": "q", "vhost": "/"}}]);
    let broker = Broker::with_queues([q(9), Queue::new("left", 1)]).answering("consumers", consumers);
    assert_eq!(broker.verdicts(), ["queue-unconsumed left"]);
}

#[rstest]
#[case::whole(json!(["a", "b", "c"]), json!(["a", "b", "c"]), None)]
#[case::alone_by_design(json!(["a"]), json!(["a"]), None)]
#[case::one_of_five_lost(json!(["a", "b", "c", "d", "e"]), json!(["a", "b", "c", "d"]), None)]
#[case::one_of_three_lost(json!(["a", "b", "c"]), json!(["a", "b"]), Some(Severity::Warning))]
#[case::two_of_three_lost(json!(["a", "b", "c"]), json!(["a"]), Some(Severity::Error))]
fn replicated(#[case] members: Value, #[case] online: Value, #[case] worst: Option<Severity>) {
    let queue = q(0).set("type", "quorum").set("members", members).set("online", online);
    assert_eq!(Broker::with_queues([queue]).status().audit.worst(), worst);
}

#[test]
fn a_partition_is_an_error() {
    let nodes = json!([{"name": "a", "running": true, "partitions": ["b"]}, {"name": "c", "partitions": []}]);
    assert_eq!(Broker::with_queues([]).answering("nodes", nodes).verdicts(), ["node-down a"]);
}

#[test]
fn a_shovel_that_is_down_is_the_one_finding_for_its_source() {
    let settings = json!({"src-uri": "amqp://app:s3cret@", "src-queue": "q", "dest-uri": "amqp://", "dest-queue": "r"});
    let declared = json!([{"vhost": "/", "component": "shovel", "name": "s", "value": settings}]);
    let broker = Broker::with_queues([q(4)]).answering("parameters/shovel", declared);
    assert_eq!(broker.verdicts(), ["link-down s"]);
    assert!(broker.status().audit.findings[0].message.contains("has left 4 messages in `q`"));
}

#[rstest]
#[case::a_connection_for_each(0.0, &["connection-churn /"])]
#[case::probes_beside_a_steady_publisher(10.0, &[])]
fn churn(#[case] by_open_channels: f64, #[case] verdicts: &[&str]) {
    let rate = json!({"rate": 10.0});
    let counters = ["connection_created", "connection_closed", "channel_created", "channel_closed"];
    let churn: Value = counters.iter().map(|counter| (format!("{counter}_details"), rate.clone())).collect();
    let published = series(&Vec::from_iter((0..=120).map(|step| step * 50)));
    let channel = json!({"name": "c", "vhost": "/", "message_stats": {"publish_details": {"rate": by_open_channels}}});
    let broker = Broker::with_queues([])
        .answering("overview", json!({"rabbitmq_version": "4.2.5", "churn_rates": churn}))
        .answering("vhosts", json!([{"name": "/", "message_stats": {"publish_details": published}}]))
        .answering("channels", json!([channel]));
    assert_eq!(broker.verdicts(), verdicts);
}

#[test]
fn what_is_unknown_is_skipped_and_not_zero() {
    let new = Queue(json!({"name": "new", "vhost": "/", "type": "classic"}));
    let status = Broker::with_queues([new]).answering("nodes", json!(401)).answering("shovels", json!(500)).status();
    let skipped: Vec<_> = status.audit.skipped.iter().map(|skipped| skipped.rule).collect();
    for rule in ["queue-unconsumed", "consumers-stuck", "node-down", "link-down"] {
        assert!(skipped.contains(&rule), "{rule}: {skipped:?}");
    }
    assert_eq!((status.summary.messages, status.summary.consumers, status.summary.nodes), (None, None, None));
}

#[test]
fn many_queues_in_doubt_take_few_requests() {
    let holding = |number| {
        let queue = Queue::new(&format!("queue-{number}"), 1).set("consumers", 1).set("messages_unacknowledged", 1);
        queue.set("message_stats", json!({"ack_details": {"rate": 0.0}}))
    };
    let broker = Broker::with_queues((0..2000).map(holding));
    broker.status();
    let requests = broker.requests.borrow();
    assert!(requests.len() <= 13 && requests.iter().all(|route| route.len() < 7000), "{requests:?}");
}

#[test]
fn the_gate_applies_and_an_audit_leaves_its_live_entries_alone() {
    let text = "rules.dead-letters-waiting = 'error'\n[[suppress]]\nrule = 'queue-unconsumed'\nname = 'batch.*'\nreason = 'nightly'";
    let mut options = AuditOptions::default();
    options.gate = Gate::from_source(&Source::text("lagomorph.toml", text)).unwrap();
    let audit = Broker::with_queues([Queue::new("batch.a", 1), Queue::new("a.dlq", 1)]).status_with(&options).audit;
    assert_eq!((audit.findings.len(), audit.worst(), audit.suppressed), (1, Some(Severity::Error), 1));
    assert!(Topology::parse("vhosts: [{name: a}]").unwrap().audit(&options).findings.is_empty());
}
