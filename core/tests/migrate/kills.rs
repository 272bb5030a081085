//! A run is killed at each step in turn, and another finishes or aborts it.

use std::collections::BTreeSet;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

use lagomorph_core::migrate::{Changes, Ending, Outcome, Refusal, is_scaffolding};
use lagomorph_core::model::QueueType;
use lagomorph_core::{Client, Config, Credentials};
use rstest::rstest;

use crate::broker::{BACKLOG, Broker};

/// There is no outcome if the run is killed, after this many steps.
pub fn run(broker: &Broker, life: Option<u64>, is_abort: bool) -> Option<Outcome> {
    broker.state().life = life;
    let config = Config::new("http://simulated", Credentials::password("guest", "guest")).unwrap();
    let client = Client::new(config, broker.clone(), 1);
    let work = async {
        let survey = client.migration_survey().await?;
        let migration = survey.plan("orders", &Changes::default().queue_type(QueueType::Quorum))?;
        let amqp = &mut broker.clone();
        if is_abort {
            migration.abort(&client, amqp, &|_| {}).await
        } else {
            migration.run(&client, amqp, &|_| {}).await
        }
    };
    match pin!(work).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(outcome) => Some(outcome.unwrap()),
        Poll::Pending => None,
    }
}

pub fn assert_whole(broker: &Broker, kind: &str, kills: usize, context: u64) {
    let firsts = assert_whole_in_any_order(broker, kind, kills, context);
    assert_eq!(firsts[..BACKLOG as usize], Vec::from_iter(0..BACKLOG), "out of order at step {context}");
}

/// Returns the queue's messages without their repeats.
pub fn assert_whole_in_any_order(broker: &Broker, kind: &str, kills: usize, context: u64) -> Vec<u64> {
    let fresh = Broker::new();
    let state = broker.state();
    assert_eq!(state.objects, fresh.state().objects, "at step {context}");
    assert_eq!(Vec::from_iter(state.queues.keys()), ["audit", "orders"], "at step {context}");
    assert_eq!(state.queues["orders"].definition["arguments"]["x-queue-type"], kind, "at step {context}");
    let copies = &state.queues["audit"].messages;
    assert_eq!(copies.len(), BTreeSet::from_iter(copies).len(), "another queue got a copy, at step {context}");

    let found = &state.queues["orders"].messages;
    let mut seen = BTreeSet::new();
    let firsts: Vec<u64> = found.iter().copied().filter(|message| seen.insert(*message)).collect();
    assert_eq!(Vec::from_iter(seen), state.confirmed, "lost at step {context}");
    assert!(found.len() - firsts.len() <= 100 * kills, "{} duplicates at step {context}", found.len() - firsts.len());
    firsts
}

#[rstest]
#[case::with_a_busy_channel(false, 9)]
#[case::with_a_restart(true, 0)]
fn the_same_run_finishes_after_a_kill_at_any_step(#[case] restarts: bool, #[case] redeclarations: u32) {
    for life in 1.. {
        let broker = Broker::new();
        broker.state().redeclarations = redeclarations;
        if let Some(outcome) = run(&broker, Some(life), false) {
            assert!(outcome.ending == Ending::Migrated && life > 80, "{life}: {outcome:?}");
            return assert_whole(&broker, "quorum", 0, life);
        }
        if restarts {
            broker.state().restart();
        }
        (0..5).for_each(|_| broker.state().let_clients_act());
        let outcome = run(&broker, None, false).unwrap();
        assert!(outcome.is_complete(), "at step {life}: {outcome:?}");
        assert_whole(&broker, "quorum", 1, life);
    }
}

#[test]
fn an_abort_goes_back_until_the_new_queue_exists_and_can_be_killed_too() {
    let mut went_back = 0;
    for life in 1.. {
        let broker = Broker::new();
        if run(&broker, Some(life), false).is_some() {
            return assert!(went_back > 40);
        }
        let is_new = broker
            .state()
            .queues
            .get("orders")
            .is_some_and(|own| own.definition["arguments"]["x-queue-type"] == "quorum");
        let outcome = run(&broker, Some(life * 7 % 50 + 1), true).or_else(|| run(&broker, None, true)).unwrap();
        if is_new {
            assert_eq!(outcome.refusals, [Refusal::TooLate], "at step {life}");
        } else {
            assert!(outcome.is_complete(), "at step {life}: {outcome:?}");
            assert_whole(&broker, "classic", 2, life);
            went_back += 1;
        }
    }
}

#[test]
fn a_run_after_an_abort_that_was_killed_goes_back_and_begins_again() {
    for life in 2..40 {
        let broker = Broker::new();
        assert!(run(&broker, Some(42), false).is_none() && run(&broker, Some(life), true).is_none());
        assert_eq!(run(&broker, None, false).unwrap().ending, Ending::Migrated);
        assert_whole(&broker, "quorum", 2, life);
    }
}

#[test]
fn a_refusal_leaves_all_as_it_was_after_a_kill_at_any_step() {
    for life in 1.. {
        let broker = Broker::new();
        broker.state().has_publisher_by_name = true;
        let first = run(&broker, Some(life), false);
        let outcome = first.clone().or_else(|| run(&broker, None, false)).unwrap();
        assert!(matches!(outcome.refusals[..], [Refusal::PublishersByName(_)]), "at step {life}: {outcome:?}");
        assert_whole(&broker, "classic", 0, life);
        if first.is_some() {
            return;
        }
    }
}

#[test]
fn empty_scaffolding_that_somebody_has_deleted_is_built_again() {
    for life in 1..70 {
        let broker = Broker::new();
        assert!(run(&broker, Some(life), false).is_none());
        let queues = broker.state().queues.clone();
        for (name, _) in queues.iter().filter(|(name, queue)| is_scaffolding(name) && queue.messages.is_empty()) {
            // Without these, what is published before the next run is lost by the deletion itself.
            if !name.ends_with("live") && !name.ends_with("tap") && !name.ends_with("tail") {
                broker.state().delete_queue(name);
            }
        }
        assert!(run(&broker, None, false).unwrap().is_complete(), "at step {life}");
        assert_whole(&broker, "quorum", 1, life);
    }
}
