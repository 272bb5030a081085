//! The keys that reach each queue on one side and not on the other.

use std::collections::BTreeMap;

use super::Comparison;
use crate::flow::spread::spread;
use crate::flow::{Class, Evidence};
use crate::keys::{self, Example, KeySet, Term};
use crate::subject::{Subject, SubjectKind};
use crate::table::Table;
use crate::text::{self, Name, Set, grouped};
use crate::topology::{ExchangeId, ExchangeKind, Node, Presence};

const MOST_STEPS: usize = 200_000;

/// Where messages are published on one side, with the key that replaces their own.
pub(super) type Entry = Option<(ExchangeId, Option<Name>)>;

/// Where some messages go on one side. Keys are those from before any replacement.
#[derive(Default)]
pub(super) struct Reach {
    pub sure: BTreeMap<Subject, Vec<Term>>,
    /// Arrivals that need further headers.
    pub with_headers: Vec<(Subject, Term, Table)>,
    /// Keys that may go further than the topology shows.
    doubtful: Vec<Term>,
}

/// Some keys that only one side takes to some queues.
pub(super) struct Shift {
    pub is_gain: bool,
    pub is_sure: bool,
    pub keys: KeySet,
    pub example: String,
    pub targets: Vec<Subject>,
}

impl Shift {
    /// What happens, in the words that follow the messages.
    pub fn words(&self, also: bool) -> String {
        let verb = match (self.is_sure, self.is_gain) {
            (true, false) => "will no longer",
            (true, true) if also => "will now also",
            (true, true) => "will now",
            (false, false) => "may no longer",
            (false, true) => "will, if not already,",
        };
        let targets = match &self.targets[..] {
            [shovel] if shovel.kind == SubjectKind::Shovel => shovel.to_string(),
            all => super::effect::names(all),
        };
        format!("{verb} reach {targets}{}", if self.is_sure { "" } else { ": a part of the route is unknown" })
    }
}

impl Comparison<'_> {
    pub(super) fn reach(&mut self, side: usize, entry: &Entry, keys: &[Term], headers: &Table) -> Reach {
        let (topology, mut reach) = (self.sides[side], Reach::default());
        let Some((exchange, key)) = entry else { return reach };
        for term in keys {
            if !self.spend(1) {
                break;
            }
            let keys = key.clone().map_or_else(|| term.clone(), Term::exact);
            let class = Class { keys, headers: headers.clone(), evidence: Evidence::Shown, ..Class::default() };
            let spread = spread(&self.routers[side], *exchange, &class, true);
            self.spend(spread.steps);
            self.diff.truncated |= spread.truncated;
            let original = |keys: Term| if key.is_some() { term.clone() } else { keys };
            let is_blind = spread.entered.iter().map(|&id| &topology[id]).any(|exchange| {
                exchange.alternate_is_unknown
                    || exchange.presence == Presence::Unseen
                    || exchange.presence.exists() && exchange.kind == ExchangeKind::Unknown
            });
            if spread.truncated {
                reach.doubtful.push(term.clone());
            } else if is_blind {
                reach.doubtful.extend(spread.escaped.into_iter().map(original));
            }
            for (queue, class) in spread.arrivals {
                let (target, keys) = (topology.subject(Node::Queue(queue)), original(class.keys));
                if class.headers == *headers {
                    reach.sure.entry(target).or_default().push(keys);
                } else {
                    reach.with_headers.push((target, keys, class.headers));
                }
            }
        }
        reach
    }

    /// What differs between two sides, leaving out what is `already` said.
    pub(super) fn shifts(&mut self, [old, new]: &[Reach; 2], already: &[Shift]) -> Vec<Shift> {
        let mut found = Vec::new();
        for (is_gain, own, other) in [(false, old, new), (true, new, old)] {
            for (target, terms) in &own.sure {
                let mut left = self.without(terms, other.sure.get(target).map_or(&[], Vec::as_slice));
                if left.is_empty() || !self.spend(already.len()) {
                    continue;
                }
                for said in already.iter().filter(|said| said.is_gain == is_gain) {
                    if said.targets.binary_search(target).is_ok() {
                        left = self.without(&left, &said.keys.terms);
                    }
                }
                let sure = self.without(&left, &other.doubtful);
                let unsure = self.without(&left, &sure);
                found.extend([(true, sure), (false, unsure)].map(|(is_sure, keys)| ((is_gain, is_sure, keys), target)));
            }
        }
        let shift = |((is_gain, is_sure, terms), targets): ((_, _, Vec<Term>), Vec<&Subject>)| {
            let keys = KeySet::of(terms);
            let example = keys.example();
            self.diff.truncated |= example == Example::Undecided;
            Some(Shift {
                is_gain,
                is_sure,
                example: example.key()?,
                keys,
                targets: targets.into_iter().cloned().collect(),
            })
        };
        grouped(found).into_iter().filter_map(shift).collect()
    }

    /// The keys of `own` that `other` lacks. What cannot be decided is left out, and marks the diff as truncated.
    fn without(&mut self, own: &[Term], other: &[Term]) -> Vec<Term> {
        if own.is_empty() || other.is_empty() {
            return own.to_vec();
        }
        let same: Set<_> = other.iter().collect();
        let wild: Vec<_> = other.iter().filter(|term| term.as_exact().is_none()).cloned().collect();
        let mut left = Vec::new();
        for term in own.iter().filter(|term| !same.contains(term)) {
            let parts = if term.as_exact().is_some() { &wild } else { other };
            let rest = self.spend(parts.len() + 1).then(|| keys::remainder(term, parts, MOST_STEPS)).flatten();
            self.diff.truncated |= rest.is_none();
            left.extend(rest.into_iter().flatten());
        }
        left
    }

    /// Whether the old side takes such a message anywhere.
    pub(super) fn arrived_before(&mut self, entry: &Entry, key: &str, headers: &Table) -> bool {
        !self.reach(0, entry, &[Term::exact(key.into())], headers).sure.is_empty()
    }
}

/// A key as the subject of a sentence.
pub(super) fn key_in_words(key: &str) -> String {
    if key.is_empty() { text::key(key) } else { format!("`{key}`") }
}
