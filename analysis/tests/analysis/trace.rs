//! What a trace says where no broker can confirm it. The scenarios and the live suite cover the rest.

use lagomorph_analysis::*;
use rstest::rstest;

use crate::support::*;

#[rstest]
#[case::plugin_type("x-delayed-message x; queue q; bind x q k", "not modelled")]
#[case::remote_shovel(
    "fanout x; queue q; bind x q; shovel s src-queue=q dest-uri=amqp://far",
    "leaves this cluster for `far`"
)]
#[case::federation_link("fanout x; x-federation-upstream link internal; bind x link", "federation link")]
#[case::tie("fanout x; queue q; bind x q; policy a q 0 message-ttl=1; policy b q 0 max-length=1", "not certain")]
#[case::federation_in_a_tie(
    "fanout x; fanout x vhost=b; upstream u uri=amqp:///%2f vhost=b
     policy p ^x 0 federation-upstream=u vhost=b; policy r ^x 0 max-length=1 vhost=b",
    "federation link"
)]
fn what_cannot_be_known_is_not_guessed(#[case] sketch: &str, #[case] why: &str) {
    let trace = topology(sketch).trace(&Publish::new("x", "k")).unwrap();
    assert!(trace.unknown.len() == 1 && trace.unknown[0].contains(why), "{trace:?}");
    assert!(trace.drops.is_empty() && trace.rests_in.is_empty());
}

#[test]
fn a_hash_gives_one_of() {
    let trace = topology("x-consistent-hash x; queue a; queue b; bind x a 1; bind x b 1")
        .trace(&Publish::new("x", "k"))
        .unwrap();
    assert_eq!((trace.one_of.len(), trace.delivered_to.len(), trace.rests_in.len()), (2, 0, 0));
}

#[rstest]
#[case::the_other_queue_takes_it("fanout", End::Dropped)]
#[case::the_other_queue_is_not_chosen("x-consistent-hash", End::Stuck)]
fn a_dead_letter_that_closes_a_cycle_is_kept_unless_a_queue_takes_it(#[case] kind: &str, #[case] end: End) {
    let sketch = format!(
        "{kind} x; queue other; bind x other 1; bind x q 1
         queue q x-queue-type=quorum x-message-ttl=1 x-dead-letter-exchange=x x-overflow=reject-publish \
         x-dead-letter-strategy=at-least-once"
    );
    let trace = topology(&sketch).trace(&Publish::new("", "q")).unwrap();
    let happening = trace.hops.iter().filter(|hop| hop.branch != Branch::Side);
    let ends = Vec::from_iter(happening.filter_map(|hop| hop.end).filter(|end| *end != End::Rests));
    assert_eq!(ends, [end]);
}

#[rstest]
#[case::the_only_choice_but_one("x-consistent-hash x; bind x other 1; bind x void 1", true)]
#[case::beside_a_sure_way(
    "fanout x; x-consistent-hash h; bind x h; bind x other; bind h other 1; bind h void 1",
    false
)]
#[case::choices_that_meet(
    "x-consistent-hash x; fanout a; fanout b; fanout y; bind x a 1; bind x b 1; bind a y; bind b y; bind y other",
    false
)]
#[case::a_queue_that_both_choices_reach(
    "x-consistent-hash x; fanout a; bind x other 1; bind x a 1; bind a void; bind a other",
    false
)]
#[case::two_hashes_that_both_miss(
    "fanout x; x-consistent-hash g; x-consistent-hash h; bind x g; bind x h
     bind g other 1; bind g void 1; bind h other 1; bind h void 1",
    true
)]
fn a_hash_that_can_lead_nowhere_strands_the_message(#[case] routes: &str, #[case] is_stranded: bool) {
    let topology = topology(&format!(
        "fanout void; queue other; {routes}
         queue q x-queue-type=quorum x-message-ttl=1 x-dead-letter-exchange=x x-overflow=reject-publish \
         x-dead-letter-strategy=at-least-once"
    ));
    let ends_in = |publish: Publish, end: End| {
        let hops = topology.trace(&publish).unwrap().hops;
        hops.iter().any(|hop| hop.branch != Branch::Side && hop.end == Some(end))
    };
    assert_eq!(ends_in(Publish::new("", "q"), End::Stuck), is_stranded);
    assert_eq!(ends_in(Publish::new("x", "key"), End::Dropped), is_stranded);
}

#[test]
fn a_drop_names_the_nearest_binding() {
    let trace = topology("topic x; queue q; bind x q user.#; bind x q order.created")
        .trace(&Publish::new("x", "orders.created"))
        .unwrap();
    assert!(trace.hops[0].detail.as_ref().unwrap().ends_with("the nearest is key `order.created`, to queue `q`"));
}

#[test]
fn side_branches_are_shown_and_not_counted() {
    let trace = topology(r#"queue q x-max-length=5 dlx="" key=gone"#).trace(&Publish::new("", "q")).unwrap();
    let side: Vec<_> =
        trace.hops.iter().filter(|hop| hop.branch == Branch::Side).map(|hop| (hop.cause, hop.end)).collect();
    assert_eq!(side, [(Cause::Rejection, Some(End::Dropped)), (Cause::Overflow, Some(End::Dropped))]);
    assert_eq!((trace.rests_in.len(), trace.drops.len()), (1, 0));
}

#[rstest]
#[case(Publish::new("evnts", ""), "Did you mean `events`?")]
#[case(Publish::new("inner", ""), "is internal")]
#[case(Publish::new("events", "").vhost("other"), "no vhost `other`")]
#[case(Publish::new("events", "").reject("order"), "Did you mean `orders`?")]
#[case(Publish::new("events", "").full("orders"), "no length limit")]
#[case(Publish::new("events", "").header("CC", "k"), "list of keys")]
#[case(Publish::new("events", "k".repeat(256)), "255 bytes")]
fn a_publish_that_cannot_happen_is_refused(#[case] publish: Publish, #[case] why: &str) {
    let error = topology("topic events; fanout inner internal; queue orders").trace(&publish).unwrap_err();
    assert!(error.message.contains(why), "{error}");
}

#[rstest]
#[case::dead_letters_fill_it(r#"queue work dlx="" key=wait"#, 1)]
#[case::its_publisher_declares_it("queue work", 0)]
fn a_wait_queue_that_nobody_declares_again_may_be_deleted(#[case] work: &str, #[case] deletions: usize) {
    let sketch = format!(r#"{work}; queue wait ttl=5 x-expires=1000 dlx="" key=work"#);
    let trace = topology(&sketch).trace(&Publish::new("", "wait")).unwrap();
    let deleted = trace.hops.iter().filter(|hop| hop.cause == Cause::Deletion && hop.branch == Branch::Side);
    assert_eq!(deleted.count(), deletions, "{trace:?}");
    assert!(trace.drops.is_empty());
}
