//! That a vhost keeps nothing of what has come and gone, which no client can see.

use futures_channel::mpsc;
use lagomorph_core::model::{Binding, ExchangeDefinition, ExchangeType, QueueDefinition};

use super::state::Vhost;
use crate::channel::{ConsumerId, DIRECT_REPLY_TO, Properties, Publish, ShortBytes, Subscriber, Table, Verdict};
use crate::links::memory::machine::exchanges::Destination;
use crate::links::memory::machine::ids::Moment;

#[test]
fn a_client_that_has_gone_leaves_nothing_behind() {
    let mut vhost = Vhost::new(Moment::ZERO);
    let (lifeline, _) = smol::channel::bounded(1);
    let connection = vhost.connect("guest", lifeline);
    let channel = vhost.open_channel(connection).unwrap();

    let mut queue = QueueDefinition::new("");
    queue.arguments.set("x-message-ttl", 1000);
    let name = vhost.declare_queue(channel, &queue, true).unwrap().name;
    let id = vhost.queue_ids[&name];
    vhost.declare_exchange(&ExchangeDefinition::new("passing", ExchangeType::Fanout).auto_delete()).unwrap();
    vhost.bind(Some(channel), &Binding::to_exchange("amq.fanout", "passing")).unwrap();
    vhost.bind(Some(channel), &Binding::to_queue("passing", &name)).unwrap();
    vhost.set_prefetch(channel, 1);
    for (number, queue, no_ack) in [(1, name.as_str(), false), (2, DIRECT_REPLY_TO, true)] {
        let subscriber = Subscriber { id: ConsumerId(number), no_ack, arrivals: mpsc::unbounded().0 };
        vhost.subscribe(channel, queue, subscriber, &Table::default()).unwrap();
    }
    for _ in 0..2 {
        let message = Publish {
            exchange: &ShortBytes::new("amq.fanout").unwrap(),
            routing_key: &ShortBytes::default(),
            mandatory: true,
            properties: &Properties::default(),
            body: b"a",
        };
        assert_eq!(vhost.request(channel, |vhost| vhost.publish(channel, &message)).unwrap(), Verdict::Confirmed);
    }
    assert!(vhost.next_deadline().is_some());

    vhost.disconnect(connection, "it has gone");
    vhost.forget_channel(channel);
    assert!(vhost.connections.is_empty() && vhost.channels.is_empty() && vhost.endings.is_empty());
    assert!(vhost.queues.is_empty() && vhost.queue_ids.is_empty());
    assert!(vhost.schedule.is_empty() && vhost.turn.departures.is_empty());
    assert!(vhost.exchanges.get("passing").is_none());
    assert!(!vhost.exchanges.get("amq.fanout").unwrap().is_in_use());
    for destination in [Destination::Queue(id), Destination::Exchange("passing".into())] {
        assert!(!vhost.exchanges.remembers(&destination));
    }
}
