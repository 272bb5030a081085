//! Shovels with an AMQP 1.0 end. The differential test holds the same model to brokers.

use lagomorph_analysis::*;
use rstest::rstest;

use crate::support::{alarms, audit, topology};

const OBJECTS: &str = "queue in; queue out; queue capped x-max-length=5; topic x; bind x out k.#
    headers h; bind h out a=1; queue wait ttl=1 dlx= key=in";

/// `ends` are the shovel's settings. An end with an address speaks AMQP 1.0.
fn with_shovel(version: &str, ends: &str) -> Topology {
    let ends = ends
        .replace("src-address", "src-protocol=amqp10 src-address")
        .replace("dest-address", "dest-protocol=amqp10 dest-address");
    let ends = if ends.contains("src-") { ends } else { format!("src-queue=in {ends}") };
    topology(&format!("{OBJECTS}; shovel s {ends}; json {{\"rabbit_version\": \"{version}\"}}"))
}

#[rstest]
#[case("4.2.5", "dest-address=/queues/out", "in", "out")]
#[case("4.2.5", "dest-address=/queue/new", "in", "new")]
#[case("4.2.5", "dest-address=/queues/new", "in", "in")]
#[case("4.2.5", "dest-address=/exchanges/x/k%2Ea", "in", "out")]
#[case("4.2.5", "dest-address=/exchanges/x", "in", "in")]
#[case("4.2.5", "dest-address=/exchanges/x ack-mode=on-publish", "in", "")]
#[case("4.2.5", "dest-address=/exchanges/h", "wait", "out")]
#[case("4.2.5", "src-address=/queues/in dest-exchange=x", "in", "in")]
#[case("4.2.5", "src-address=/queues/in dest-exchange=x dest-exchange-key=other", "in", "")]
#[case("3.13.7", "dest-address=/queues/out", "in", "in")]
#[case("3.13.7", "dest-address=/exchange/x/k", "in", "out")]
#[case("3.13.7", "dest-address=/exchange/x/k", "wait", "in")]
#[case("3.13.7", "dest-address=/exchange/h/k", "in", "in")]
#[case("3.13.7", "dest-address=capped", "in", "in")]
#[case("3.13.7", "src-address=in dest-address=/amq/queue/capped", "wait", "capped")]
fn a_message_rests_where_the_broker_leaves_it(
    #[case] version: &str,
    #[case] ends: &str,
    #[case] start: &str,
    #[case] rests: &str,
) {
    let trace = with_shovel(version, ends).trace(&Publish::new("", start).header("a", 1)).unwrap();
    assert!(trace.is_certain(), "{trace:?}");
    assert_eq!(Vec::from_iter(trace.rests_in.iter().map(|queue| &*queue.name)).join(" "), rests);
}

#[rstest]
#[case("4.2.5", "dest-address=/exchanges/x/k", &[])]
#[case("4.2.5", "dest-address=/exchanges/x/other", &["shovel-unroutable"])]
#[case("4.2.5", "dest-address=/exchanges/gone/k", &["dangling-route"])]
#[case("4.2.5", "dest-address=/queues/wait", &["message-loop"])]
#[case("4.2.5", "src-address=/queues/in dest-exchange=x", &["shovel-unroutable"])]
#[case("3.13.7", "dest-address=/queues/out", &["shovel-unroutable"])]
#[case("3.13.7", "dest-address=/amq/queue/wait", &[])]
#[case("3.13.7", "src-address=/exchange/x/k dest-queue=out", &[])]
#[case("3.13.7", "src-address=/exchange/x/k dest-queue=new; default-type quorum", &["shovel-unroutable"])]
fn the_rules_see_through_it(#[case] version: &str, #[case] ends: &str, #[case] rules: &[&str]) {
    assert_eq!(alarms(&audit(&with_shovel(version, ends))), rules);
}

#[test]
fn a_queue_dead_letters_what_it_refuses_whatever_the_shovel_does_then() {
    let topology = topology(
        "queue in; queue dead; queue full x-max-length=0 x-overflow=reject-publish-dlx dlx= key=dead
        shovel s src-protocol=amqp10 src-address=/queues/in dest-queue=full",
    );
    let trace = topology.trace(&Publish::new("", "in")).unwrap();
    assert_eq!(Vec::from_iter(trace.rests_in.iter().map(|queue| &*queue.name)), ["dead"]);
    assert!(!trace.is_certain(), "{trace:?}");
}
