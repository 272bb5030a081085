//! Channels that remember their permissions, and so get past the fence.

use std::time::Duration;

use lagomorph_core::migrate::{Ending, Refusal};

use crate::broker::Broker;
use crate::clients::Binder;
use crate::kills::{assert_whole, assert_whole_in_any_order, run};

/// A channel publishes by name this often while no run is at work, which is more than may be duplicated.
const PUBLISHES: u32 = 150;

/// These can overtake the backlog.
fn publish_by_name(broker: &Broker) {
    let mut state = broker.state();
    state.has_publisher_by_name = true;
    (0..PUBLISHES).for_each(|_| state.let_clients_act());
    state.has_publisher_by_name = false;
}

#[test]
fn what_arrives_by_name_after_a_kill_at_any_step_is_not_rescued() {
    for life in 1.. {
        let broker = Broker::new();
        if run(&broker, Some(life), false).is_some() {
            return;
        }
        publish_by_name(&broker);
        let outcome = run(&broker, None, false).unwrap();
        if outcome.ending == Ending::WentBack {
            assert!(matches!(outcome.refusals[..], [Refusal::PublishersByName(_)]), "at step {life}: {outcome:?}");
            assert_whole_in_any_order(&broker, "classic", 1, life);
        } else {
            assert_whole_in_any_order(&broker, "quorum", 1, life);
        }
    }
}

#[test]
fn a_trace_from_the_gap_that_is_routed_after_the_swap_is_rescued() {
    let broker = Broker::new();
    broker.state().has_slow_channel = true;
    broker.state().has_publisher_after_the_swap = true;
    assert_eq!(run(&broker, None, false).unwrap().tally.rescued, 1);
    assert_whole_in_any_order(&broker, "quorum", 0, 0);
}

#[test]
fn a_client_that_keeps_binding_is_refused_before_anything_is_doubled() {
    let broker = Broker::new();
    broker.state().clients.binder = Some(Binder::Constant);
    assert_eq!(run(&broker, None, false).unwrap().refusals, [Refusal::Rebound]);
    assert_whole(&broker, "classic", 0, 0);
}

#[test]
fn a_binding_that_answers_the_swap_is_removed_at_once() {
    for turns in 0..10 {
        let broker = Broker::new();
        broker.state().clients.binder = Some(Binder::AfterTheSwap(turns));
        let outcome = run(&broker, None, false).unwrap();
        assert_eq!((outcome.ending, outcome.tally.rebound), (Ending::Migrated, 1));
        let doubled_for = broker.state().clients.doubled_for;
        assert!(doubled_for <= Duration::from_millis(20), "{doubled_for:?} after {turns} turns");
    }
}

#[test]
fn a_binding_that_is_made_during_a_wait_for_statistics_is_removed_within_a_moment() {
    for seconds in 1..=10 {
        let broker = Broker::new();
        broker.state().clients.binder = Some(Binder::BehindTheGate(Duration::from_secs(seconds)));
        let outcome = run(&broker, None, false).unwrap();
        assert_eq!((outcome.ending, outcome.tally.rebound), (Ending::Migrated, 1));
        let doubled_for = broker.state().clients.doubled_for;
        assert!(doubled_for <= Duration::from_millis(500), "{doubled_for:?} after {seconds} s");
    }
}
