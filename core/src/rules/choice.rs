//! Which one policy applies to an object.

use std::sync::Arc;

use foldhash::HashMap;

use super::keys::disqualifying_key;
use super::pattern::{Hit, PatternSet};
use super::queue_kind::QueueKind;
use crate::Version;
use crate::model::{AppliedPolicy, ApplyTo, Policy};

/// A position in the slice of policies that a [`Chooser`] was given.
pub type PolicyId = usize;

/// The choice among one vhost's policies, or among its operator policies.
#[derive(Debug, Default)]
pub struct Choice {
    /// What may apply, where `None` is no policy. One entry is a certain answer, and none is a policy that is unseen.
    pub candidates: Vec<Option<PolicyId>>,
    /// Whether the broker said so, and no pattern had to be trusted.
    pub reported: bool,
    /// Every policy that matches or may match, from the highest priority down.
    pub matches: Vec<Match>,
}

/// A policy whose pattern and `apply-to` fit an object, or may.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Match {
    /// The policy.
    pub policy: PolicyId,
    /// Its priority.
    pub priority: f64,
    /// False if the pattern could not be evaluated.
    pub sure: bool,
    /// The key for which the queue's type skips this policy.
    pub skipped_for: Option<&'static str>,
}

impl Choice {
    /// The certain choice of this policy, or of none.
    pub fn certain(policy: Option<PolicyId>) -> Self {
        Self { candidates: vec![policy], ..Self::default() }
    }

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

    /// The policies that could win by their patterns and priorities, whatever the broker reported.
    pub fn contenders(&self) -> impl Iterator<Item = &Match> {
        let floor = self.eligible().next().map(|best| best.priority);
        let high_enough = self.matches.iter().take_while(move |found| Some(found.priority) >= floor);
        high_enough.filter(|found| found.skipped_for.is_none())
    }

    /// The policies that leave the choice open because their patterns could not be evaluated on this object's name.
    pub fn undecided(&self) -> impl Iterator<Item = PolicyId> {
        self.contenders().filter(|found| !found.sure && !self.reported).map(|found| found.policy)
    }
}

/// Chooses among one vhost's policies, or among its operator policies.
///
/// A choice costs about the same however many policies there are, since only patterns that could match are tried.
#[derive(Debug)]
pub struct Chooser {
    version: Version,
    /// From the highest priority down.
    ranked: Vec<PolicyId>,
    by_name: HashMap<String, PolicyId>,
    /// In the order of `ranked`.
    patterns: PatternSet,
    is_partial: bool,
    shared: HashMap<Situation, Arc<Choice>>,
    /// The latest of those. Objects that are alike tend to come in runs.
    latest: Option<(Situation, Arc<Choice>)>,
}

/// All that a choice depends on.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Situation {
    /// `None` for an exchange.
    kind: Option<QueueKind>,
    hits: Vec<Hit>,
    said: Said,
}

/// An [`AppliedPolicy`] whose name has been looked up.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Said {
    Nothing,
    Applies(Option<PolicyId>),
    UnseenPolicy,
}

impl Chooser {
    /// Prepares to choose among the policies at the positions `own`. Each later call must be given the same `policies`.
    pub fn new(version: Version, policies: &[Policy], own: impl IntoIterator<Item = PolicyId>) -> Self {
        let mut ranked: Vec<PolicyId> = own.into_iter().collect();
        ranked.sort_by(|&a, &b| {
            let highest_first = policies[b].rank().total_cmp(&policies[a].rank());
            highest_first.then_with(|| policies[a].name.cmp(&policies[b].name))
        });
        Self {
            version,
            by_name: ranked.iter().map(|&id| (policies[id].name.clone(), id)).collect(),
            patterns: PatternSet::new(ranked.iter().map(|&id| policies[id].pattern.as_str())),
            ranked,
            is_partial: false,
            shared: HashMap::default(),
            latest: None,
        }
    }

    /// Says whether there may be more policies than these, in which case only a broker's report settles a choice.
    #[must_use]
    pub fn partial(self, is_partial: bool) -> Self {
        Self { is_partial, ..self }
    }

    /// The choice for a queue of this type, or with `None` for an exchange.
    pub fn choose(&self, policies: &[Policy], name: &str, kind: Option<QueueKind>, reported: &AppliedPolicy) -> Choice {
        self.decide(policies, &self.situation(name, kind, reported))
    }

    /// The same, but objects that match alike share one choice, which saves time and memory when there are many.
    pub fn choose_shared(
        &mut self,
        policies: &[Policy],
        name: &str,
        kind: Option<QueueKind>,
        reported: &AppliedPolicy,
    ) -> Arc<Choice> {
        let situation = self.situation(name, kind, reported);
        if let Some((latest, choice)) = &self.latest
            && *latest == situation
        {
            return choice.clone();
        }
        let choice = self.shared.get(&situation).cloned().unwrap_or_else(|| {
            let choice = Arc::new(self.decide(policies, &situation));
            self.shared.insert(situation.clone(), choice.clone());
            choice
        });
        self.latest = Some((situation, choice.clone()));
        choice
    }

    fn situation(&self, name: &str, kind: Option<QueueKind>, reported: &AppliedPolicy) -> Situation {
        let is_default_exchange = kind.is_none() && name.is_empty();
        let hits = if is_default_exchange { Vec::new() } else { self.patterns.hits(name) };
        let said = match reported {
            AppliedPolicy::Unknown => Said::Nothing,
            AppliedPolicy::None => Said::Applies(None),
            AppliedPolicy::Named(name) => {
                self.by_name.get(name).map_or(Said::UnseenPolicy, |&id| Said::Applies(Some(id)))
            }
        };
        Situation { kind, hits, said }
    }

    fn decide(&self, policies: &[Policy], situation: &Situation) -> Choice {
        let mut choice = Choice {
            candidates: Vec::new(),
            reported: situation.said != Said::Nothing,
            matches: self.matches(policies, situation),
        };
        match situation.said {
            Said::Applies(policy) => choice.candidates.push(policy),
            Said::UnseenPolicy => {}
            Said::Nothing if self.is_partial => {}
            Said::Nothing => {
                choice.candidates = choice.contenders().map(|found| Some(found.policy)).collect();
                if choice.eligible().next().is_none() {
                    choice.candidates.push(None);
                }
            }
        }
        choice
    }

    fn matches(&self, policies: &[Policy], situation: &Situation) -> Vec<Match> {
        let mut by_rank = Vec::new();
        for hit in &situation.hits {
            for &rank in self.patterns.positions(hit) {
                let id = self.ranked[rank];
                let policy = &policies[id];
                if !applies_to(&policy.apply_to, situation.kind) {
                    continue;
                }
                let skipped_for = situation.kind.and_then(|kind| {
                    disqualifying_key(policy.definition.keys().map(String::as_str), kind, self.version)
                });
                by_rank.push((rank, Match { policy: id, priority: policy.rank(), sure: hit.sure, skipped_for }));
            }
        }
        by_rank.sort_unstable_by_key(|(rank, _)| *rank);
        by_rank.into_iter().map(|(_, found)| found).collect()
    }
}

fn applies_to(apply_to: &ApplyTo, kind: Option<QueueKind>) -> bool {
    match apply_to {
        ApplyTo::All => true,
        ApplyTo::Exchanges => kind.is_none(),
        ApplyTo::Queues => kind.is_some(),
        ApplyTo::ClassicQueues => kind == Some(QueueKind::Classic),
        ApplyTo::QuorumQueues => kind == Some(QueueKind::Quorum),
        ApplyTo::Streams => kind == Some(QueueKind::Stream),
        ApplyTo::Other(_) => false,
    }
}
