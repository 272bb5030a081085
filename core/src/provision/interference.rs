//! The policies that a desired state lacks, and that change what it manages.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;

use super::delta::{self, Delta};
use super::desired::Desired;
use super::object::Object;
use super::unmanaged::{Others, Unmanaged};
use crate::model::{AppliedPolicy, Fields, ObjectId, Policy};
use crate::rules::{Choice, Chooser, Key, PolicyId, QueueKind, Resolved, Settings};
use crate::text::list;
use crate::version::Version;

/// A policy that the desired state lacks, and that gives other settings to its queues or exchanges. It displays as a sentence.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Interference {
    /// The policy or operator policy.
    pub policy: ObjectId,
    /// The queues and exchanges that the desired state has, or has a policy for.
    pub objects: BTreeSet<ObjectId>,
    /// The settings that would be different without it.
    pub settings: BTreeSet<String>,
}

impl fmt::Display for Interference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let objects = list(self.objects.iter().map(|object| &object.name));
        write!(f, "{} is not in the file, and changes {} of {objects}", self.policy, list(&self.settings))
    }
}

pub(super) fn find(
    delta: &Delta,
    desired: &Desired<'_>,
    others: &Others<'_>,
    unmanaged: &[Unmanaged],
) -> Vec<Interference> {
    let ids = unmanaged.iter().map(|own| &own.object);
    let intruders: BTreeSet<&ObjectId> =
        ids.filter(|id| id.is_policy() && !desired.territory.accepts((*id).into())).collect();
    if intruders.is_empty() {
        return Vec::new();
    }
    let contests = contests(delta, desired, &intruders);
    let mut found = BTreeMap::new();
    for object in delta.after.iter() {
        let Some(contest) = object.key().vhost.and_then(|vhost| contests.get(vhost)) else { continue };
        let subject = match object {
            Object::Queue(own) => {
                Subject { name: &own.name, kind: Some(delta::kind_in(&delta.after, own)), arguments: &own.arguments }
            }
            Object::Exchange(own) => Subject { name: &own.name, kind: None, arguments: &own.arguments },
            _ => continue,
        };
        let Some(outcome) = contest.for_subject(subject) else { continue };
        let is_given_a_policy = outcome.without.policy.winner().is_some_and(|id| contest.roles[id] == Role::Declared);
        let is_adopted = is_given_a_policy && desired.territory.manages(object) && !others.is_transient(object);
        if !desired.has(object.key()) && !is_adopted {
            continue;
        }
        for (culprit, settings) in contest.culprits(subject, &outcome) {
            let policy = Object::Policy(contest.policies[culprit].clone()).id();
            let new = Interference { policy: policy.clone(), objects: BTreeSet::new(), settings: BTreeSet::new() };
            let interference = found.entry(policy).or_insert(new);
            interference.objects.insert(object.id());
            interference.settings.extend(settings);
        }
    }
    found.into_values().collect()
}

/// One for each vhost that has an intruder.
fn contests<'a>(
    delta: &Delta,
    desired: &Desired<'_>,
    intruders: &BTreeSet<&'a ObjectId>,
) -> BTreeMap<&'a str, Contest> {
    let mut entrants: BTreeMap<&str, Vec<(Policy, Role)>> =
        intruders.iter().map(|id| (id.vhost(), Vec::new())).collect();
    for object in delta.after.iter() {
        let Object::Policy(policy) = object else { continue };
        let Some(of_vhost) = entrants.get_mut(policy.vhost_name()) else { continue };
        let role = if intruders.contains(&object.id()) {
            Role::Intruder
        } else if desired.has(object.key()) {
            Role::Declared
        } else {
            Role::Accepted
        };
        of_vhost.push((policy.clone(), role));
    }
    let version = delta.before.broker_version();
    entrants.into_iter().map(|(vhost, entrants)| (vhost, Contest::new(version, entrants))).collect()
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Declared,
    Accepted,
    Intruder,
}

/// The policies of one vhost, with the intruders and without them.
struct Contest {
    version: Version,
    policies: Vec<Policy>,
    roles: Vec<Role>,
    with: Both<Chooser>,
    without: Both<Chooser>,
}

struct Both<T> {
    policy: T,
    operator_policy: T,
}

/// A queue, or with no kind an exchange.
#[derive(Clone, Copy)]
struct Subject<'a> {
    name: &'a str,
    kind: Option<QueueKind>,
    arguments: &'a Fields,
}

struct Outcome {
    with: Both<Choice>,
    without: Both<Choice>,
}

impl Contest {
    fn new(version: Version, entrants: Vec<(Policy, Role)>) -> Self {
        let (policies, roles): (Vec<_>, Vec<_>) = entrants.into_iter().unzip();
        let choosers = |has_intruders: bool| {
            let ids = (0..policies.len()).filter(|&id| has_intruders || roles[id] != Role::Intruder);
            let (imposed, own): (Vec<_>, Vec<_>) = ids.partition(|&id| policies[id].is_operator);
            Both {
                policy: Chooser::new(version, &policies, own),
                operator_policy: Chooser::new(version, &policies, imposed),
            }
        };
        Self { version, with: choosers(true), without: choosers(false), policies, roles }
    }

    /// `None` if no intruder may apply.
    fn for_subject(&self, subject: Subject<'_>) -> Option<Outcome> {
        let choose =
            |among: &Chooser| among.choose(&self.policies, subject.name, subject.kind, &AppliedPolicy::Unknown);
        let choices = |among: &Both<Chooser>| Both {
            policy: choose(&among.policy),
            operator_policy: subject.kind.map_or(Choice::certain(None), |_| choose(&among.operator_policy)),
        };
        let with = choices(&self.with);
        let has_intruder = with.candidates().any(|id| self.roles[id] == Role::Intruder);
        has_intruder.then(|| Outcome { with, without: choices(&self.without) })
    }

    /// Each intruder that changes something, with the settings: those that it gives, and those of the policy that it hides.
    fn culprits(&self, subject: Subject<'_>, outcome: &Outcome) -> Vec<(PolicyId, BTreeSet<String>)> {
        let differs =
            |name: &&String| self.value(subject, &outcome.with, name) != self.value(subject, &outcome.without, name);
        let mut culprits = Vec::new();
        for intruder in outcome.with.candidates().filter(|&id| self.roles[id] == Role::Intruder) {
            let is_operator = self.policies[intruder].is_operator;
            let hidden = outcome.without.candidates().filter(|&id| self.policies[id].is_operator == is_operator);
            let names = hidden.chain([intruder]).flat_map(|id| self.policies[id].definition.keys());
            culprits.push((intruder, names.filter(differs).cloned().collect::<BTreeSet<_>>()));
        }
        culprits.retain(|(_, settings)| !settings.is_empty());
        culprits
    }

    /// The value in force, or `None` if that is unknown.
    fn value<'a>(
        &'a self,
        subject: Subject<'a>,
        choices: &'a Both<Choice>,
        name: &str,
    ) -> Option<Option<&'a serde_json::Value>> {
        let settings = Settings {
            version: self.version,
            policies: &self.policies,
            arguments: subject.arguments,
            kind: subject.kind,
            policy: &choices.policy,
            operator_policy: Some(&choices.operator_policy),
        };
        let resolved = match Key::of_policy(name) {
            _ if !settings.heeds(name) => Resolved::Unset,
            Some(key) => settings.resolve(key),
            None => settings.resolve_other(name),
        };
        (resolved != Resolved::Unknown).then(|| resolved.value())
    }
}

impl Both<Choice> {
    fn candidates(&self) -> impl Iterator<Item = PolicyId> {
        self.policy.candidates.iter().chain(&self.operator_policy.candidates).flatten().copied()
    }
}
