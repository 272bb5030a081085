//! Which one policy applies to an object.

use std::sync::Arc;

use super::patterns::Patterns;
use super::{Key, QueueKind};
use crate::declared::{PolicyEntry, Reported};
use crate::text::{Map, Name};

/// A position in the declared policies.
pub(crate) type PolicyId = usize;

/// The choice among one vhost's policies, or among its operator policies. Objects that match alike share one.
#[derive(Debug, Default)]
pub(crate) struct Choice {
    /// What may apply, where `None` is no policy. One entry is a certain answer, and none is a policy that is unseen.
    pub candidates: Vec<Option<PolicyId>>,
    /// The broker said so; no pattern had to be trusted.
    pub reported: bool,
    /// Every policy that matches or may match, from the highest priority down.
    pub matches: Vec<Match>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Match {
    pub policy: PolicyId,
    pub priority: i64,
    /// False if the pattern could not be evaluated.
    pub sure: bool,
    /// The key for which the queue's type skips this policy.
    pub skipped_for: Option<&'static str>,
}

impl Choice {
    /// The policy that certainly applies.
    pub fn winner(&self) -> Option<PolicyId> {
        if let [only] = self.candidates[..] { only } else { None }
    }

    /// The policies that surely match and that the object's type accepts.
    pub fn eligible(&self) -> impl Iterator<Item = &Match> + Clone {
        self.matches.iter().filter(|found| found.sure && found.skipped_for.is_none())
    }

    /// The eligible policies of the highest priority.
    pub fn best(&self) -> impl Iterator<Item = &Match> + Clone {
        let top = self.eligible().next().map(|first| first.priority);
        self.eligible().take_while(move |found| Some(found.priority) == top)
    }
}

pub(crate) struct Chooser<'a> {
    all: &'a [PolicyEntry],
    own: Vec<PolicyId>,
    patterns: Patterns,
    /// The policies could not be read, so any may exist.
    unseen: bool,
    made: Map<Situation, Arc<Choice>>,
}

/// The queue's type or `None` for an exchange, the patterns that match, and what the broker said.
type Situation = (Option<QueueKind>, Vec<(usize, bool)>, Reported);

impl<'a> Chooser<'a> {
    pub fn new(all: &'a [PolicyEntry], mut own: Vec<PolicyId>, unseen: bool) -> Self {
        own.sort_by_key(|&id| (std::cmp::Reverse(all[id].priority), &all[id].name));
        let patterns = Patterns::new(&own.iter().map(|&id| &*all[id].pattern).collect::<Vec<_>>());
        Self { all, own, patterns, unseen, made: Map::default() }
    }

    pub fn choose(&mut self, name: &str, kind: Option<QueueKind>, reported: &Reported) -> Arc<Choice> {
        let is_default_exchange = kind.is_none() && name.is_empty();
        let matching =
            if self.own.is_empty() || is_default_exchange { Vec::new() } else { self.patterns.matching(name) };
        let situation = (kind, matching, reported.clone());
        if let Some(choice) = self.made.get(&situation) {
            return choice.clone();
        }
        let choice = Arc::new(self.decide(&situation));
        self.made.insert(situation, choice.clone());
        choice
    }

    fn decide(&self, (kind, matching, reported): &Situation) -> Choice {
        let matches = matching.iter().filter_map(|&(at, sure)| {
            let (policy, entry) = (self.own[at], &self.all[self.own[at]]);
            let skipped_for = kind.and_then(|kind| unsupported_key(entry, kind));
            applies_to(&entry.apply_to, *kind).then_some(Match { policy, priority: entry.priority, sure, skipped_for })
        });
        let mut choice =
            Choice { matches: matches.collect(), reported: *reported != Reported::Unsaid, candidates: Vec::new() };
        let named = |name: &Name| self.own.iter().copied().find(|&id| self.all[id].name == *name);
        choice.candidates = match reported {
            Reported::NoPolicy => vec![None],
            Reported::Policy(name) => named(name).map(Some).into_iter().collect(),
            Reported::Unsaid if self.unseen => Vec::new(),
            Reported::Unsaid => {
                let floor = choice.best().next().map(|best| best.priority);
                let contenders =
                    choice.matches.iter().filter(|found| found.skipped_for.is_none() && Some(found.priority) >= floor);
                contenders.map(|found| Some(found.policy)).chain(floor.is_none().then_some(None)).collect()
            }
        };
        choice
    }
}

pub(crate) const APPLY_TO: [&str; 6] = ["all", "exchanges", "queues", "classic_queues", "quorum_queues", "streams"];

fn applies_to(apply_to: &str, kind: Option<QueueKind>) -> bool {
    matches!(
        (apply_to, kind),
        ("all", _)
            | ("exchanges", None)
            | ("queues", Some(_))
            | ("classic_queues", Some(QueueKind::Classic))
            | ("quorum_queues", Some(QueueKind::Quorum))
            | ("streams", Some(QueueKind::Stream))
    )
}

fn unsupported_key(policy: &PolicyEntry, kind: QueueKind) -> Option<&'static str> {
    let mut keys = policy.definition.keys().filter_map(Key::of_policy);
    keys.find(|key| kind != QueueKind::Other && !key.in_policy.contains(&kind)).map(Key::name)
}
