//! The wait for transactions that statistics do not show yet, and who pays for it.

use std::time::Duration;

use rstest::rstest;

use crate::broker::Broker;
use crate::clients::{Consumer, Transaction};
use crate::kills::{assert_whole, run};

/// Gives the queue back what its consumer has received, so that all can be checked in one place.
fn undo_consumption(broker: &Broker) {
    let mut state = broker.state();
    let received = state.clients.consumer.take().unwrap_or_default().received;
    let messages = &mut state.queues.get_mut("orders").unwrap().messages;
    *messages = received.into_iter().chain(messages.drain(..)).collect();
}

#[rstest]
fn the_first_transaction_of_a_vhost_is_committed(
    #[values(None, Some(Consumer::default()))] consumer: Option<Consumer>,
) {
    let broker = Broker::new();
    broker.state().clients.transaction = Some(Transaction::Planned);
    broker.state().clients.consumer = consumer;
    assert!(run(&broker, None, false).unwrap().is_complete());
    assert_eq!(broker.state().clients.transaction, Some(Transaction::Committed));
    undo_consumption(&broker);
    assert_whole(&broker, "quorum", 0, 0);
}

#[test]
fn consumers_are_served_during_the_wait() {
    let broker = Broker::new();
    broker.state().clients.consumer = Some(Consumer::default());
    assert!(run(&broker, None, false).unwrap().is_complete());
    let longest_wait = broker.state().clients.consumer.as_ref().unwrap().longest_wait;
    assert!(longest_wait < Duration::from_secs(4), "{longest_wait:?}");
}

#[test]
fn with_no_client_there_is_no_wait() {
    let broker = Broker::new();
    assert!(run(&broker, None, false).unwrap().is_complete());
    let clock = broker.state().clock;
    assert!(clock < Duration::from_secs(10), "{clock:?}");
}

#[rstest]
fn a_kill_while_consumers_are_served_loses_nothing(#[values(false, true)] is_abort: bool) {
    // The steps of the wait are much alike, so a sample of them is enough.
    for life in (1..).step_by(3) {
        let broker = Broker::new();
        broker.state().clients.consumer = Some(Consumer::default());
        if run(&broker, Some(life), false).is_some() || broker.state().is_swapped() {
            return assert!(life > 80);
        }
        assert!(run(&broker, None, is_abort).unwrap().is_complete(), "at step {life}");
        undo_consumption(&broker);
        assert_whole(&broker, if is_abort { "classic" } else { "quorum" }, 1, life);
    }
}
