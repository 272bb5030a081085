//! What `watch` and `autoscale` make of consumers.

use lagomorph::api::NewQueue;

use super::Scene;

#[test]
#[ignore = "needs a broker"]
fn a_pattern_and_a_top_choose_the_deepest_that_match() {
    let scene = Scene::new();
    for (name, messages) in [("a.few", 1), ("a.many", 3), ("b", 5)] {
        scene.fill(NewQueue::classic(name), messages);
    }
    assert_eq!(scene.json("watch --once --match '^a' --top 1")["name"], "a.many");
}

#[test]
#[ignore = "needs a broker"]
fn no_replica_is_added_beside_a_single_active_consumer() {
    let scene = Scene::new();
    scene.fill(NewQueue::classic("ordered").single_active_consumer(), 9);
    scene.fill(NewQueue::classic("shared"), 3);
    let decide = |queues: &str| {
        let flags = "--once --dry-run --backlog 1 --lookahead 0 --get-command 'echo 1' --set-command false";
        let state = tempfile::tempdir().unwrap();
        scene.json(&format!("autoscale {flags} --state {}/state {queues}", state.path().display()))
    };
    let alone = decide("--queue ordered");
    assert!(alone["to"] == 1 && alone["reason"].as_str().unwrap().contains("single active consumer"), "{alone}");
    assert_eq!(decide("--queue ordered --queue shared")["to"], 3);
}

mod slow {
    use lagomorph::watch::{Condition, Scope};
    use lagomorph_tests::live::eventually;

    use super::*;

    #[test]
    #[ignore = "needs a broker"]
    fn a_wedged_queue_is_told_from_a_slow_one() {
        let scene = Scene::new();
        for name in ["poison", "slow", "stuck", "unconsumed"] {
            scene.fill(NewQueue::classic(name), 20);
        }
        scene.fill(NewQueue::quorum("stuck.quorum"), 20);
        scene.fill(NewQueue::stream("log"), 7);
        let _clients = [&["poison:requeue"][..], &["slow:slow"], &["stuck:hold", "stuck.quorum:hold"]]
            .map(|subscriptions| scene.client("worker", subscriptions));

        let expected = [
            Condition::Stream,
            Condition::Poison,
            Condition::Ok,
            Condition::Stuck,
            Condition::Stuck,
            Condition::Unconsumed,
        ];
        let reading = eventually("each condition", || {
            let mut reading = scene.vhost.queue_activity(&Scope::Vhost).call().unwrap();
            reading.sort_by(|one, other| one.name.cmp(&other.name));
            reading.iter().map(|queue| queue.state).eq(expected).then_some(reading)
        });
        assert_eq!((reading[0].ready, reading[0].seconds_to_drain()), (Some(7), None));
        assert!(reading[1].rate_redelivered > Some(5.0), "{reading:?}");
        let line = scene.run("watch --once --queue stuck").out;
        assert!(line.contains("state=stuck") && line.contains("stalled_seconds="), "{line}");
    }
}
