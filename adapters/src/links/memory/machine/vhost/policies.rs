//! The settings that policies give to queues and exchanges.

use lagomorph_core::model::{ExchangeDefinition, Policy, QueueDefinition};
use lagomorph_core::rules::{NEWEST_TESTED, PolicySet, QueueKind, QueueSettings};

use super::state::Vhost;

impl Vhost {
    /// Adds policies and operator policies, in place of any with their names, and applies them to all that exists.
    pub fn put_policies(&mut self, policies: Vec<Policy>) {
        for policy in policies {
            self.policies.retain(|old| old.name != policy.name || old.is_operator != policy.is_operator);
            self.policies.push(policy);
        }
        let (operators, users): (Vec<_>, Vec<_>) = self.policies.iter().partition(|policy| policy.is_operator);
        self.policy_set = PolicySet::new(NEWEST_TESTED, users, operators);

        for exchange in self.exchanges.iter_mut() {
            exchange.alternate = alternate_of(&self.policy_set, &exchange.definition);
        }
        let mut changes: Vec<_> =
            self.queues.values().map(|queue| (queue.id, self.settings_of(&queue.definition, queue.kind))).collect();
        changes.sort_by_key(|(id, _)| *id);
        for (id, settings) in changes {
            self.change(id, |queue, turn| queue.reconfigure(settings, turn));
        }
        self.follow_departures();
    }

    /// RabbitMQ does not say which of two policies wins a tie, so any one of them is right.
    pub(super) fn settings_of(&self, queue: &QueueDefinition, kind: QueueKind) -> QueueSettings {
        let possible = self.policy_set.possible_queue_settings(&queue.name, kind, &queue.arguments);
        if possible.len() > 1 {
            tracing::warn!(queue = queue.name, "policies tie for this queue, and RabbitMQ may choose another of them");
        }
        let without_a_choice = || self.policy_set.queue_settings(&queue.name, kind, &queue.arguments);
        possible.into_iter().next().unwrap_or_else(without_a_choice)
    }
}

pub(super) fn alternate_of(policies: &PolicySet, exchange: &ExchangeDefinition) -> Option<String> {
    let alternate = policies.alternate_exchange(&exchange.name, &exchange.arguments);
    if alternate.is_unknown() {
        tracing::warn!(exchange = exchange.name, "policies tie for this exchange's alternate, so it has none here");
    }
    alternate.set()
}
