//! What one exchange does with a message. Traces and flows are both built on this.

pub(crate) mod headers;
mod index;

use std::borrow::Cow;
use std::cell::OnceCell;

use crate::keys::Pattern;
use crate::table::Table;
use crate::text::{self, Name};
use crate::topology::*;
use headers::HeaderTest;
use index::Index;

/// Up to this many bindings, a scan beats an index.
const FEW_BINDINGS: usize = 24;

pub(crate) struct Router<'a> {
    pub topology: &'a Topology,
    indexes: Vec<OnceCell<Box<Index>>>,
    /// Whether any shovel sends a message to the exchange that it came through, which must then be remembered.
    pub republishes: bool,
}

/// What a shovel does with a message.
pub(crate) enum Handover<'a> {
    /// Publishes it, with this key if not its own.
    Publish(ExchangeId, Option<&'a Name>),
    Enqueue(QueueId),
    Leaves(String),
    /// Why the message stays in the source.
    Stalls(String),
    Unknown(String),
}

impl<'a> Router<'a> {
    pub fn new(topology: &'a Topology) -> Self {
        let republishes = topology.shovels.iter().any(|shovel| matches!(shovel.destination, Destination::Original(..)));
        Self { topology, indexes: topology.exchanges.iter().map(|_| OnceCell::new()).collect(), republishes }
    }

    /// The keys that a binding of a direct or topic exchange accepts.
    pub fn pattern(&self, id: BindingId) -> Pattern {
        let Binding { source, key, .. } = &self.topology[id];
        if self.topology[*source].kind == ExchangeKind::Topic {
            Pattern::topic(key.clone())
        } else {
            Pattern::exact(key.clone())
        }
    }

    pub fn header_test(&self, id: BindingId) -> HeaderTest<'a> {
        HeaderTest::new(&self.topology[id].arguments, self.topology.is_from_broker())
    }

    /// The bindings that may share a key with the pattern.
    pub fn candidates(&self, exchange: ExchangeId, pattern: Option<&Pattern>) -> Cow<'a, [BindingId]> {
        let Exchange { bindings, kind, .. } = &self.topology[exchange];
        let Some(pattern) = pattern.filter(|_| kind.routes_by_key() && bindings.len() > FEW_BINDINGS) else {
            return bindings.into();
        };
        let build = || Box::new(Index::new(bindings.iter().map(|&id| (id, self.pattern(id)))));
        self.indexes[exchange.0 as usize].get_or_init(build).candidates(pattern).into()
    }

    /// The bindings that a message with any of these keys passes.
    pub fn matching(&self, exchange: ExchangeId, keys: &[Name], headers: &Table) -> Vec<BindingId> {
        let Exchange { bindings, kind, .. } = &self.topology[exchange];
        if !kind.routes_by_key() {
            return bindings
                .iter()
                .copied()
                .filter(|&id| *kind != ExchangeKind::Headers || self.header_test(id).passes(headers))
                .collect();
        }
        let mut found = Vec::new();
        for key in keys {
            let candidates = self.candidates(exchange, Some(&Pattern::exact(key.clone())));
            found.extend(candidates.iter().filter(|&&id| self.pattern(id).matches(key)));
        }
        found.sort_unstable();
        found.dedup();
        found
    }

    /// What a binding asks of a message, in words.
    pub fn condition(&self, id: BindingId) -> String {
        let binding = &self.topology[id];
        match self.topology[binding.source].kind {
            ExchangeKind::Headers => self.header_test(id).describe(),
            ExchangeKind::Fanout => "any key".into(),
            ExchangeKind::ConsistentHash => format!("weight {}", binding.key),
            _ => text::key(&binding.key),
        }
    }

    /// The binding that a message came closest to passing.
    pub fn nearest_binding(&self, exchange: ExchangeId, key: &str, headers: &Table) -> Option<BindingId> {
        let Exchange { bindings, kind, .. } = &self.topology[exchange];
        let distance = |&id: &BindingId| {
            let bound = &self.topology[id].key;
            if *kind == ExchangeKind::Headers {
                let test = self.header_test(id);
                test.pairs.iter().filter(|pair| !test.holds(**pair, headers)).count()
            } else if Pattern::topic(bound.clone()).matches(key) {
                0
            } else {
                let start = |text: &'_ str| text.chars().take(255).collect::<String>();
                strsim::levenshtein(&start(bound), &start(key))
            }
        };
        bindings.iter().copied().take(text::MOST_CANDIDATES).min_by_key(distance)
    }

    /// `came_through` is the exchange that the message was last published or dead-lettered to.
    pub fn handover(&self, shovel: ShovelId, came_through: Option<ExchangeId>) -> Handover<'a> {
        let (topology, shovel) = (self.topology, &self.topology.shovels[shovel]);
        let (node, key) = match &shovel.destination {
            Destination::Elsewhere(host) => return Handover::Leaves(format!("leaves this cluster for {host}")),
            Destination::Unknown(why) => return Handover::Unknown(why.clone()),
            Destination::Broken(why) => return Handover::Stalls(why.clone()),
            Destination::Queue(queue) => (Node::Queue(*queue), None),
            Destination::Exchange(exchange, key) => (Node::Exchange(*exchange), key.as_ref()),
            Destination::Original(vhost, key) => {
                let name = came_through.map_or("", |id| topology[id].name());
                match topology.exchange_in(*vhost, name) {
                    Some(exchange) => (Node::Exchange(exchange), key.as_ref()),
                    None if topology.vhosts[*vhost].partly_unseen => {
                        return Handover::Unknown(unseen(&format!("exchange `{name}`")));
                    }
                    None => {
                        return Handover::Stalls(format!(
                            "vhost `{}` has no exchange `{name}`",
                            topology.vhosts[*vhost].name
                        ));
                    }
                }
            }
        };
        match (node, topology.presence(node), shovel.delivers_locally()) {
            (_, Presence::Missing, _) => Handover::Stalls(format!("{} does not exist", topology.subject(node))),
            (_, Presence::Unseen, _) => Handover::Unknown(unseen(&topology.subject(node))),
            (Node::Queue(queue), _, true) => Handover::Enqueue(queue),
            (Node::Queue(queue), _, false) => Handover::Publish(
                topology.vhosts[topology[queue].vhost].default_exchange,
                Some(&topology[queue].entry.name),
            ),
            (Node::Exchange(exchange), _, false) if topology[exchange].is_internal() => {
                Handover::Stalls(format!("{} is internal, and refuses the shovel's publishes", topology.subject(node)))
            }
            (Node::Exchange(exchange), ..) => Handover::Publish(exchange, key),
        }
    }
}

pub(crate) fn unseen(what: &impl std::fmt::Display) -> String {
    format!("{what} is not in the source, though it may exist")
}
