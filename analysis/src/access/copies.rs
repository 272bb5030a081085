//! Whether one user can bind a queue of their own, and so get copies of what goes to another.

use std::collections::{BTreeMap, VecDeque};

use lagomorph_core::model::Right;
use lagomorph_core::rules::federation::Passage;
use lagomorph_core::rules::permissions::{Resource, pattern_for};

use super::directory::Account;
use super::fitting::Fitter;
use super::queue::Eavesdropper;
use super::writing::key_limit;
use crate::budget::{Budget, TooHard};
use crate::flow::Waypoint;
use crate::keys::{Example, Keys, Sought};
use crate::routing::Router;
use crate::text::{self, Groups};
use crate::topology::{ExchangeId, ExchangeKind, Node, QueueId, Topology, VhostId};

/// The names that a client cannot give to a queue: the empty one, and those that the broker keeps for itself.
const UNUSABLE_NAMES: &str = r"^$|^amq\.";

/// What is found out about one user.
pub(super) enum Copying {
    Can(Eavesdropper),
    Cannot,
    Unknown,
}

/// The exchanges where a new binding gets copies of a queue's messages.
pub(super) struct Taps<'a> {
    topology: &'a Topology,
    queue: QueueId,
    fitter: Fitter<'a>,
    by_vhost: Groups<VhostId, Tap>,
}

struct Tap {
    exchange: ExchangeId,
    /// The keys that those messages have there.
    keys: Keys,
}

impl<'a> Taps<'a> {
    pub fn new(
        router: &Router<'a>,
        queue: QueueId,
        on_way: Vec<Waypoint>,
        budget: &'a Budget,
    ) -> Result<Self, TooHard> {
        let topology = router.topology;
        let mut taps = with_side_branches(router, on_way, budget)?;
        taps.retain(|tap| topology[tap.exchange].kind != ExchangeKind::Default);
        taps.sort_by_key(|tap| topology[tap.exchange].name());
        let mut by_vhost = Groups::default();
        for tap in taps {
            by_vhost.entry(topology[tap.exchange].vhost).or_default().push(tap);
        }
        Ok(Self { topology, queue, fitter: Fitter::new(budget), by_vhost })
    }

    pub fn vhosts(&self) -> impl Iterator<Item = VhostId> {
        self.by_vhost.keys().copied()
    }

    pub fn judge(&self, account: &Account<'_>) -> Copying {
        let mut is_unknown = false;
        for Tap { exchange, keys } in self.by_vhost.get(&account.vhost).into_iter().flatten() {
            let exchange = &self.topology[*exchange];
            let may_bind = account.grants.on_names(Right::Read).covers(exchange.name());
            if may_bind == Some(false) {
                continue;
            }
            let binding_key = match exchange.kind {
                ExchangeKind::Topic => {
                    self.fitter.key(keys, key_limit(account, exchange, Right::Read), Sought::BindingKey)
                }
                ExchangeKind::Direct => self.fitter.key(keys, None, Sought::Key),
                // There the key is a weight, and the new queue takes its share of the messages.
                ExchangeKind::ConsistentHash => Example::Key("1".into()),
                _ => Example::Key(String::new()),
            };
            match (binding_key, may_bind) {
                (Example::None, _) => {}
                (Example::Key(binding_key), Some(true)) => {
                    return self.with_a_queue(account, |queue| {
                        let (vhost, exchange) = (exchange.vhost().into(), exchange.name().into());
                        Copying::Can(Eavesdropper {
                            who: account.principal.clone(),
                            vhost,
                            exchange,
                            binding_key,
                            queue,
                        })
                    });
                }
                _ => is_unknown = true,
            }
        }
        if is_unknown { self.with_a_queue(account, |_| Copying::Unknown) } else { Copying::Cannot }
    }

    fn with_a_queue(&self, account: &Account<'_>, verdict: impl FnOnce(String) -> Copying) -> Copying {
        match self.own_queue(account) {
            Example::Key(queue) => verdict(queue),
            Example::None => Copying::Cannot,
            Example::Undecided => Copying::Unknown,
        }
    }

    /// Another queue that the user may bind and consume from: one that they may declare, or one that is there already.
    fn own_queue(&self, account: &Account<'_>) -> Example {
        let [configure, write, read] = Right::ALL.map(|right| account.grants.on_names(right));
        let server_named = Resource::Queue(String::new());
        if [configure, write, read].iter().all(|grant| grant.covers_resource(&server_named) == Some(true)) {
            return Example::Key(String::new());
        }
        let target = &self.topology[self.queue];
        let itself = pattern_for([&Resource::Queue(target.name().into())]);
        let unwanted = if target.vhost == account.vhost { vec![UNUSABLE_NAMES, &itself] } else { vec![UNUSABLE_NAMES] };
        let new = self.fitter.name(&[configure, write, read], &unwanted);
        if matches!(new, Example::Key(_)) || self.fitter.name(&[write, read], &unwanted) == Example::None {
            return new;
        }
        let is_another = |name: &&str| target.vhost != account.vhost || *name != target.name();
        let mut others = self.topology.queue_names(account.vhost).filter(is_another);
        let usable = others.find(|name| write.covers(name) == Some(true) && read.covers(name) == Some(true));
        usable.map_or(new, |name| Example::Key(name.into()))
    }
}

/// Some messages at an exchange.
struct Passing {
    exchange: ExchangeId,
    keys: Keys,
    passage: Passage,
}

/// The same messages also pass the exchanges that are bound beside the way. And a new binding at the downstream of a
/// federation link has them carried there.
fn with_side_branches(router: &Router<'_>, on_way: Vec<Waypoint>, budget: &Budget) -> Result<Vec<Tap>, TooHard> {
    let mut seen: BTreeMap<(ExchangeId, u32), Keys> = BTreeMap::new();
    // Joining the many sets at one exchange one by one would copy the growing union each time.
    let places = text::grouped(on_way.into_iter().map(|own| ((own.exchange, own.passage), own.keys)));
    let mut pending = VecDeque::new();
    for ((exchange, passage), sets) in places {
        pending.push_back(Passing { exchange, keys: Keys::any_of(sets), passage });
    }
    while let Some(passing) = pending.pop_front() {
        let known = seen.entry((passing.exchange, passing.passage.hops())).or_default();
        let new = if known.is_nothing() { passing.keys.clone() } else { passing.keys.parts_beyond(known, budget)? };
        if !new.is_nothing() {
            *known = Keys::any_of([known.clone(), new.clone()]);
            pending.extend(onward(router, &Passing { keys: new, ..passing }, budget)?);
        }
    }
    Ok(seen.into_iter().map(|((exchange, _), keys)| Tap { exchange, keys }).collect())
}

/// The exchanges that some of these messages come to next.
fn onward(router: &Router<'_>, from: &Passing, budget: &Budget) -> Result<Vec<Passing>, TooHard> {
    let topology = router.topology;
    let exchange = &topology[from.exchange];
    let mut next = Vec::new();
    let mut pass = |to: ExchangeId, guard: Keys| {
        if !guard.is_nothing() && topology[to].presence.exists() {
            next.push(Passing {
                exchange: to,
                keys: from.keys.intersection(&guard, budget)?,
                passage: from.passage.clone(),
            });
        }
        Ok::<(), TooHard>(())
    };
    for &binding in topology.own_bindings_of(from.exchange) {
        if let Node::Exchange(to) = topology[binding].destination {
            pass(to, router.bound_keys(binding))?;
        }
    }
    // Only where keys decide, or where nothing is bound, is it known that a message goes to the alternate.
    if let Some(alternate) =
        exchange.alternate.filter(|_| exchange.kind.routes_by_key() || exchange.bindings.is_empty())
    {
        pass(alternate, router.unbound_keys(from.exchange))?;
    }
    for &link in topology.federation.leaving(Node::Exchange(from.exchange)) {
        let link = &topology.federation[link];
        if let (Node::Exchange(to), Ok(passage)) = (link.to, from.passage.across(link.crossing)) {
            let passage = passage.up_to(topology.federation.most_hops);
            next.push(Passing { exchange: to, keys: from.keys.clone(), passage });
        }
    }
    next.retain(|passing| !passing.keys.is_nothing());
    Ok(next)
}
