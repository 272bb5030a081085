//! Chooses each object's policies, and draws the routes that its effective settings give it.

use serde_json::Value;

use super::build::Builder;
use super::*;
use crate::declared::Reported;
use crate::settings::choice::Chooser;
use crate::settings::{Key, QueueKind, Resolved, keys};
use crate::text::Map;

impl Builder {
    pub(super) fn choose_policies(&mut self) {
        let topology = &self.topology;
        let policies = &topology.declared.policies;
        let chooser = |vhost: &Vhost, operator| {
            let first = policies.partition_point(|policy| policy.vhost < vhost.name);
            let own = (first..policies.len()).take_while(|&id| policies[id].vhost == vhost.name);
            let unseen =
                topology.gap(if operator { "operator_policies" } else { "policies" }, Some(&vhost.name)).is_some();
            Chooser::new(policies, own.filter(|&id| policies[id].operator == operator).collect(), unseen)
        };
        let mut choosers: Vec<_> =
            topology.vhosts.iter().map(|vhost| (chooser(vhost, false), chooser(vhost, true))).collect();
        let observations = topology.declared.observations.iter();
        let observed: Map<_, _> =
            observations.map(|seen| ((&*seen.vhost, &*seen.name, seen.is_exchange), seen)).collect();
        let unsaid = &Reported::Unsaid;

        let for_exchange = |exchange: &Exchange| {
            let reported = observed.get(&(exchange.vhost(), exchange.name(), true)).map_or(unsaid, |seen| &seen.policy);
            exchange.presence.exists().then(|| choosers[exchange.vhost].0.choose(exchange.name(), None, reported))
        };
        let of_exchanges: Vec<_> = topology.exchanges.iter().map(for_exchange).collect();
        let for_queue = |queue: &Queue| {
            let seen = observed.get(&(queue.vhost(), queue.name(), false));
            let kind = seen.and_then(|seen| seen.kind.as_deref()).map_or(queue.kind, QueueKind::named);
            let replicas = seen.and_then(|seen| Some(Replicas { members: seen.members?, online: seen.online }));
            let (policies, operator_policies) = &mut choosers[queue.vhost];
            matches!(queue.presence, Presence::Declared | Presence::MadeByShovel(_)).then(|| {
                let policy = policies.choose(queue.name(), Some(kind), seen.map_or(unsaid, |seen| &seen.policy));
                let operator = operator_policies.choose(
                    queue.name(),
                    Some(kind),
                    seen.map_or(unsaid, |seen| &seen.operator_policy),
                );
                (kind, replicas.map(Box::new), policy, operator)
            })
        };
        let of_queues: Vec<_> = topology.queues.iter().map(for_queue).collect();

        for (exchange, choice) in self.topology.exchanges.iter_mut().zip(of_exchanges) {
            exchange.policy = choice.unwrap_or_else(|| exchange.policy.clone());
        }
        for (queue, chosen) in self.topology.queues.iter_mut().zip(of_queues) {
            if let Some(chosen) = chosen {
                (queue.kind, queue.replicas, queue.policy, queue.operator_policy) = chosen;
            }
        }
    }

    pub(super) fn apply_settings(&mut self) {
        for id in (0..self.topology.exchanges.len() as u32).map(ExchangeId) {
            let exchange = &self.topology[id];
            let resolved = self.topology.exchange_settings(exchange).resolve(keys::ALTERNATE_EXCHANGE);
            // An empty name does not stand for the default exchange here: it routes nothing.
            let name = resolved.value().and_then(Value::as_str).filter(|name| !name.is_empty()).map(Name::from);
            let (vhost, is_unknown) =
                (exchange.vhost, resolved == Resolved::Unknown && exchange.kind != ExchangeKind::Default);
            self.topology[id].alternate_is_unknown = is_unknown;
            if let Some(name) = name {
                let alternate = self.exchange(vhost, &name);
                self.topology[id].alternate = Some(alternate);
                self.topology[alternate].is_fed |= alternate != id;
            }
        }
        for id in (0..self.topology.queues.len() as u32).map(QueueId) {
            let (mut behaviour, route) = behaviour(self.topology.queue_settings(&self.topology[id]));
            if let Some((exchange, key)) = route {
                let vhost = self.topology[id].vhost;
                let exchange = self.exchange(vhost, &exchange);
                self.topology[exchange].is_fed = true;
                self.topology[exchange].dead_letters_from.push(id);
                let by_name = key.as_ref().filter(|_| self.topology[exchange].kind == ExchangeKind::Default);
                if let Some(named) = by_name.and_then(|name| self.topology.queue_in(vhost, name)) {
                    self.topology[named].is_named = true;
                }
                behaviour.dead_letter = Some(DeadLetter { exchange, key });
            }
            self.topology[id].behaviour = behaviour;
        }
    }
}

/// The behaviour without its dead-letter route, and that route's exchange and key.
fn behaviour(settings: Settings<'_>) -> (Behaviour, Option<(Name, Option<Name>)>) {
    if settings.kind == Some(QueueKind::Stream) {
        return Default::default();
    }
    let mut unknown = (settings.kind == Some(QueueKind::Other)).then_some("queue type");
    let mut get = |key: &Key| {
        let resolved = settings.resolve(key);
        unknown = unknown.or((resolved == Resolved::Unknown).then(|| key.name()));
        resolved
    };
    let (exchange, key) = (get(keys::DEAD_LETTER_EXCHANGE), get(keys::DEAD_LETTER_KEY));
    let name = |resolved: Resolved<'_>| resolved.value().and_then(Value::as_str).map(Name::from);
    let route = name(exchange).filter(|_| key != Resolved::Unknown).map(|exchange| (exchange, name(key)));
    let [ttl, length, bytes] =
        [keys::MESSAGE_TTL, keys::MAX_LENGTH, keys::MAX_LENGTH_BYTES].map(|key| get(key).value()?.as_u64());
    let is_quorum = settings.kind == Some(QueueKind::Quorum);
    let overflow = match get(keys::OVERFLOW).value().and_then(Value::as_str) {
        Some("reject-publish") => Overflow::Refuse,
        Some("reject-publish-dlx") if !is_quorum => Overflow::RefuseAndDeadLetter,
        _ => Overflow::DropHead,
    };
    let at_least_once = is_quorum
        && route.is_some()
        && overflow == Overflow::Refuse
        && get(keys::DEAD_LETTER_STRATEGY).value().is_some_and(|strategy| strategy == "at-least-once");
    let limit = length.into_iter().chain(bytes).min();
    (Behaviour { ttl, limit, overflow, dead_letter: None, at_least_once, unknown }, route)
}
