//! One publish through the exchanges, for a whole class of messages at once.

use crate::keys::{self, Pattern, Term};
use crate::routing::Router;
use crate::table::Table;
use crate::text::Map;
use crate::topology::*;

/// The most patterns that a key must satisfy at once before the search gives up on it.
const MOST_PATTERNS: usize = 16;
const MOST_STEPS: usize = 200_000;

/// Messages with any of some keys, and at least some headers.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Class {
    pub keys: Term,
    pub headers: Table,
    /// Headers exchanges whose alternate they took. No header may be added that one of those would have routed.
    pub missed: Vec<ExchangeId>,
    pub evidence: Evidence,
    /// Kept only where a shovel needs it.
    pub came_through: Option<ExchangeId>,
}

impl Class {
    pub fn with_keys(&self, keys: Term) -> Self {
        Self { keys, headers: self.headers.clone(), missed: self.missed.clone(), ..*self }
    }
}

/// How good the reason is to believe that such messages exist.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Evidence {
    /// A binding or a setting names their keys.
    Shown,
    /// Any key gets in, and all are treated alike so far.
    #[default]
    Open,
    /// Any key or header gets in, and only some of them come this way.
    Supposed,
}

#[derive(Default)]
pub(crate) struct Spread {
    pub arrivals: Vec<(QueueId, Class)>,
    /// Keys whose fate is unknown, or is another finding's matter.
    pub escaped: Vec<Term>,
    /// The bindings that were passed.
    pub passed: Vec<(BindingId, Evidence)>,
    /// The exchanges that were entered.
    pub entered: Vec<ExchangeId>,
    /// Some binding that was passed compares headers that dead-lettering adds.
    pub reads_deaths: bool,
    /// An exchange at which keys escaped because their fate is unknown.
    pub blind_spot: Option<ExchangeId>,
    pub steps: usize,
    pub truncated: bool,
}

impl Spread {
    /// The keys of `class` that reach no queue, unless a header is added. `None` if that cannot be decided.
    pub fn lost(&self, class: &Class) -> Option<Vec<Term>> {
        let delivered = self
            .arrivals
            .iter()
            .filter(|(_, arrived)| arrived.headers == class.headers)
            .map(|(_, arrived)| &arrived.keys);
        keys::remainder(&class.keys, &delivered.chain(&self.escaped).cloned().collect::<Vec<_>>(), MOST_STEPS)
            .filter(|_| !self.truncated)
    }

    /// A quick test that nothing is lost. It may say no when nothing is.
    pub fn plainly_delivers(&self, class: &Class) -> bool {
        !self.reads_deaths
            && self.arrivals.iter().any(|(_, arrived)| arrived.keys == class.keys && arrived.headers == class.headers)
    }

    pub fn reaches_nothing(&self) -> bool {
        self.arrivals.is_empty() && self.escaped.is_empty() && !self.truncated
    }
}

/// `by_client` is true for a fresh publish, where a binding is evidence of the keys and headers that clients use.
pub(crate) fn spread(router: &Router<'_>, exchange: ExchangeId, class: &Class, by_client: bool) -> Spread {
    let mut walk =
        Walk { router, topology: router.topology, by_client, spread: Spread::default(), pending: Vec::new() };
    let (mut seen, most) = (Map::<ExchangeId, Vec<Class>>::default(), MOST_STEPS + 4 * router.topology.bindings.len());
    walk.visit(exchange, class);
    while let Some((next, narrowed)) = walk.pending.pop() {
        let covers = |wider: &Class| {
            wider.keys.plainly_covers(&narrowed.keys)
                && wider.headers == narrowed.headers
                && wider.missed.iter().all(|missed| narrowed.missed.contains(missed))
                && wider.evidence <= narrowed.evidence
        };
        let before = seen.entry(next).or_default();
        walk.spread.steps += before.len();
        if (next == exchange && covers(class)) || before.iter().any(covers) {
            continue;
        }
        if walk.spread.steps > most {
            walk.spread.truncated = true;
            break;
        }
        before.push(narrowed.clone());
        walk.visit(next, &narrowed);
    }
    walk.spread
}

struct Walk<'a> {
    router: &'a Router<'a>,
    topology: &'a Topology,
    by_client: bool,
    spread: Spread,
    pending: Vec<(ExchangeId, Class)>,
}

impl Walk<'_> {
    fn visit(&mut self, id: ExchangeId, class: &Class) {
        let (topology, exchange) = (self.topology, &self.topology[id]);
        self.spread.entered.push(id);
        self.spread.truncated |= class.keys.required().len() > MOST_PATTERNS;
        let is_opaque = !exchange.presence.exists()
            || matches!(exchange.kind, ExchangeKind::Unknown | ExchangeKind::FederationLink);
        if is_opaque
            || exchange.feeds_federation
            || exchange.alternate_is_unknown
            || topology.vhosts[exchange.vhost].partly_unseen
        {
            self.spread.escaped.push(class.keys.clone());
            self.spread.blind_spot = self.spread.blind_spot.or((exchange.presence != Presence::Missing).then_some(id));
        }
        if is_opaque || class.keys.required().len() > MOST_PATTERNS {
            return;
        }
        if exchange.kind == ExchangeKind::Default {
            return self.route_by_name(exchange.vhost, class);
        }
        let candidates = self.router.candidates(id, class.keys.required().first());
        self.spread.arrivals.reserve(if class.keys.required().is_empty() { candidates.len() } else { 0 });
        self.spread.steps += (candidates.len() + exchange.dangling.len() + 1) * (class.keys.excluded().len() + 1);
        for &binding in candidates.iter() {
            self.pass(binding, class, |walk, passed| {
                walk.spread.passed.push((binding, passed.evidence));
                match topology[binding].destination {
                    Node::Queue(queue) => walk.spread.arrivals.push((queue, passed)),
                    Node::Exchange(next) => walk.pending.push((next, passed)),
                }
            });
        }
        for &binding in &exchange.dangling {
            self.pass(binding, class, |walk, passed| walk.spread.escaped.push(passed.keys));
        }
        if let Some(alternate) = exchange.alternate {
            self.pending.extend(self.unmatched(exchange, &candidates, class).map(|left| (alternate, left)));
        }
    }

    /// Calls `then` with each part of the class that passes a binding.
    fn pass(&mut self, binding: BindingId, class: &Class, mut then: impl FnMut(&mut Self, Class)) {
        let exchange = &self.topology[self.topology[binding].source];
        match exchange.kind {
            ExchangeKind::Direct | ExchangeKind::Topic => {
                let pattern = self.router.pattern(binding);
                let Some(keys) = class.keys.and(&pattern) else { return };
                let evidence = match class.evidence {
                    Evidence::Open if self.by_client && pattern.names_a_word() => Evidence::Shown,
                    Evidence::Open if keys != class.keys => self.narrowed(class),
                    evidence => evidence,
                };
                then(self, Class { evidence, ..class.with_keys(keys) });
            }
            ExchangeKind::Headers => {
                let test = self.router.header_test(binding);
                if test.passes(&class.headers) {
                    return then(self, class.clone());
                }
                self.spread.reads_deaths |= test.reads_deaths();
                for headers in test.completions(&class.headers) {
                    if class.missed.iter().any(|&missed| !self.router.matching(missed, &[], &headers).is_empty()) {
                        continue;
                    }
                    let evidence = if test.reads_deaths() { Evidence::Supposed } else { self.narrowed(class) };
                    then(self, Class { headers, evidence, ..class.clone() });
                }
            }
            ExchangeKind::ConsistentHash if exchange.bindings.len() > 1 => {
                then(self, Class { evidence: self.narrowed(class), ..class.clone() })
            }
            _ => then(self, class.clone()),
        }
    }

    /// The evidence for a part of a class that nothing has shown to exist.
    fn narrowed(&self, class: &Class) -> Evidence {
        if self.by_client { class.evidence } else { Evidence::Supposed }
    }

    /// The part of the class that no binding takes.
    fn unmatched(&self, exchange: &Exchange, bindings: &[BindingId], class: &Class) -> Option<Class> {
        let evidence = match exchange.kind {
            _ if bindings.is_empty() => class.evidence,
            ExchangeKind::Direct | ExchangeKind::Topic => {
                let keys = class.keys.and_not(bindings.iter().map(|&id| self.router.pattern(id)))?;
                let evidence = if class.evidence == Evidence::Open { self.narrowed(class) } else { class.evidence };
                return Some(Class { keys, evidence, ..class.clone() });
            }
            ExchangeKind::Headers if !bindings.iter().any(|&id| self.router.header_test(id).passes(&class.headers)) => {
                let mut missed = [&class.missed[..], &[self.topology[bindings[0]].source]].concat();
                missed.sort();
                missed.dedup();
                return Some(Class { evidence: self.narrowed(class), missed, ..class.clone() });
            }
            _ => return None,
        };
        Some(Class { evidence, ..class.clone() })
    }

    fn route_by_name(&mut self, vhost: VhostId, class: &Class) {
        let topology = self.topology;
        if let Some(key) = class.keys.as_exact() {
            self.spread.arrivals.extend(topology.queue_in(vhost, key).map(|queue| (queue, class.clone())));
        } else if class.evidence == Evidence::Shown {
            self.spread.steps += topology.vhosts[vhost].queues.len();
            for name in topology.queue_names(vhost).filter(|name| class.keys.contains(name)) {
                let arrived = class.keys.and(&Pattern::exact(name.into())).map(|keys| Class { keys, ..class.clone() });
                self.spread.arrivals.extend(topology.queue_in(vhost, name).zip(arrived));
            }
        } else {
            // The publisher picks the queue with its key. Supposing every name would make every delay queue a loop.
            self.spread.blind_spot.get_or_insert(topology.vhosts[vhost].default_exchange);
            self.spread.escaped.push(class.keys.clone());
        }
    }
}
