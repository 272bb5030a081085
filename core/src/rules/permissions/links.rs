//! What a shovel or a federation link does as a client, and so which rights the user in its URI needs.

use super::activity::Activity;
use super::need::Resource;
use crate::rules::amqp10::Target;
use crate::rules::shovel::{ShovelEnd, Side};

/// How the names of the queue and the exchange start that a federation link makes at its upstream.
const LINK_PREFIX: &str = "federation: ";

impl Activity {
    /// What one end of a shovel does. It declares its queue only if that is missing.
    pub fn of_shovel(end: ShovelEnd<'_>, side: Side, is_queue_missing: bool) -> Vec<Self> {
        let mut all = Vec::new();
        if let Some(queue) = end.declared_queue().filter(|_| is_queue_missing) {
            all.push(Self::declare_queue(&queue.name, &queue.arguments));
        }
        let (exchange, key) = match end.address().map(|address| address.target) {
            Some(Target::Exchange { name, key }) => (Some(name), Some(key)),
            _ => (end.exchange().map(String::from), end.exchange_key().map(String::from)),
        };
        match (side, end.queue(), exchange) {
            (Side::Source, Some(queue), _) => all.push(Self::Consume { queue }),
            (Side::Source, None, Some(exchange)) => all.extend(Self::of_a_tap(&exchange, "", key.as_deref())),
            (Side::Destination, Some(queue), _) => all.push(Self::publish("", &queue)),
            (Side::Destination, None, Some(exchange)) => {
                all.push(Self::Publish { exchange, keys: Vec::from_iter(key) })
            }
            // Which exchange it publishes to depends on each message.
            (_, None, None) => {}
        }
        // The protocol `local` moves its messages past the checks that a channel makes.
        all.retain(|activity| !(end.is_local() && matches!(activity, Self::Consume { .. } | Self::Publish { .. })));
        all
    }

    /// What a link does to an upstream exchange. Its own queue's name goes on with that of the downstream cluster.
    ///
    /// It binds there with the keys of the downstream exchange's bindings.
    pub fn of_exchange_link<'a>(
        exchange: &str,
        downstream_cluster: Option<&str>,
        keys: impl IntoIterator<Item = &'a str>,
    ) -> Vec<Self> {
        let queue = format!("{LINK_PREFIX}{exchange} -> {}", downstream_cluster.unwrap_or("…"));
        let mut all = Vec::from(Self::of_a_tap(exchange, &queue, None));
        for key in keys {
            all.push(Self::Bind {
                source: exchange.into(),
                destination: Resource::Exchange(queue.clone()),
                key: key.into(),
            });
        }
        all
    }

    /// Consuming from an exchange through a queue of one's own.
    fn of_a_tap(exchange: &str, queue: &str, key: Option<&str>) -> [Self; 3] {
        let destination = Resource::Queue(queue.into());
        [
            Self::DeclareQueue { queue: queue.into(), dead_letter_exchange: None },
            Self::Bind { source: exchange.into(), destination, key: key.unwrap_or_default().into() },
            Self::Consume { queue: queue.into() },
        ]
    }
}

impl Resource {
    /// Whether a federation link makes it. The end of its name depends on how the downstream cluster calls itself.
    pub fn is_a_links_own(&self) -> bool {
        self.name().starts_with(LINK_PREFIX)
    }
}
