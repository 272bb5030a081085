//! Effective settings: argument, policy and operator policy, resolved as the broker resolves them.

pub(crate) mod choice;
pub(crate) mod keys;
mod patterns;

use serde::Serialize;
use serde_json::Value;
use std::fmt;

use crate::declared::PolicyEntry;
use crate::table::Table;
use choice::{Choice, PolicyId};
use keys::Conflict;
pub(crate) use keys::Key;
pub(crate) use patterns::{Backtracking, is_malformed};

/// The type of a queue.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum QueueKind {
    /// A classic queue.
    Classic,
    /// A quorum queue.
    Quorum,
    /// A stream.
    Stream,
    /// A plugin's type, or a misspelt one.
    Other,
}

impl QueueKind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Classic => "classic",
            Self::Quorum => "quorum",
            Self::Stream => "stream",
            Self::Other => "other",
        }
    }

    pub(crate) fn named(name: &str) -> Self {
        match name {
            "classic" | "rabbit_classic_queue" => Self::Classic,
            "quorum" | "rabbit_quorum_queue" => Self::Quorum,
            "stream" | "rabbit_stream_queue" => Self::Stream,
            _ => Self::Other,
        }
    }
}

impl fmt::Display for QueueKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Classic => "classic queue",
            Self::Quorum => "quorum queue",
            Self::Stream => "stream",
            Self::Other => "queue of an unknown type",
        })
    }
}

/// A value, and the policy that offers it. `None` is the object's own argument.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Offer<'a> {
    pub value: &'a Value,
    pub by: Option<PolicyId>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Resolved<'a> {
    Unset,
    Set(Offer<'a>),
    /// It depends on a tie, on a pattern that cannot be evaluated, or on a policy that is unseen.
    Unknown,
}

impl<'a> Resolved<'a> {
    pub fn offer(self) -> Option<Offer<'a>> {
        if let Self::Set(offer) = self { Some(offer) } else { None }
    }

    pub fn value(self) -> Option<&'a Value> {
        self.offer().map(|offer| offer.value)
    }
}

/// Everything that has a say in one object's settings.
#[derive(Clone, Copy)]
pub(crate) struct Settings<'a> {
    pub policies: &'a [PolicyEntry],
    pub arguments: &'a Table,
    /// `None` for an exchange.
    pub kind: Option<QueueKind>,
    pub policy: &'a Choice,
    pub operator_policy: Option<&'a Choice>,
}

impl<'a> Settings<'a> {
    pub fn argument(&self, key: &Key) -> Option<Offer<'a>> {
        let supported = self.kind.is_none_or(|kind| key.as_argument.contains(&kind));
        self.arguments
            .get(key.argument)
            .filter(|value| supported && key.heeds_argument(value))
            .map(|value| Offer { value, by: None })
    }

    pub fn offer(&self, policy: Option<PolicyId>, key: &Key) -> Option<Offer<'a>> {
        let entry = &self.policies[policy?];
        let supported = !key.in_policy.is_empty() && (key.for_operators || !entry.operator);
        entry
            .definition
            .get(key.name())
            .filter(|value| supported && key.values.allow(value))
            .map(|value| Offer { value, by: policy })
    }

    pub fn conflict(&self, key: &Key) -> Conflict {
        self.kind.map_or(key.conflict, |kind| key.conflict_for(kind))
    }

    /// The value that holds whichever of the candidate policies applies.
    pub fn resolve(&self, key: &Key) -> Resolved<'a> {
        let argument = self.argument(key);
        if let Some(offer) = argument.filter(|_| self.conflict(key) == Conflict::Argument) {
            return Resolved::Set(offer);
        }
        let operators =
            self.operator_policy.filter(|_| key.for_operators).map_or(&[None][..], |choice| &choice.candidates);
        let pairs =
            self.policy.candidates.iter().flat_map(|policy| operators.iter().map(move |operator| (*policy, *operator)));
        let mut outcomes = pairs.map(|(policy, operator)| {
            let between_policies = if key.conflict == Conflict::Argument { Conflict::Policy } else { key.conflict };
            let merged = winner(self.offer(policy, key), self.offer(operator, key), between_policies);
            winner(argument, merged, self.conflict(key))
        });
        let value = |outcome: Option<Offer<'a>>| outcome.map(|offer| offer.value);
        match outcomes.next() {
            Some(first) if outcomes.all(|other| value(other) == value(first)) => {
                first.map_or(Resolved::Unset, Resolved::Set)
            }
            _ if key.in_policy.is_empty() => Resolved::Unset,
            _ => Resolved::Unknown,
        }
    }

    /// The policy that sets a key, if no argument does.
    pub fn setter(&self, key: &Key) -> Option<&'a PolicyEntry> {
        Some(&self.policies[self.resolve(key).offer()?.by?])
    }

    /// Who sets a key, in words that start with "by".
    pub fn origin(&self, key: &Key) -> String {
        self.setter(key)
            .map_or_else(|| format!("by its argument `{}`", key.argument), |policy| format!("by {}", policy.subject()))
    }

    /// Whether a policy's key means anything to this kind of object.
    pub fn heeds(&self, name: &str) -> bool {
        match Key::of_policy(name) {
            Some(key) => (key == keys::ALTERNATE_EXCHANGE) == self.kind.is_none(),
            None => !keys::MIRRORING_KEYS.contains(&name) || self.kind == Some(QueueKind::Classic),
        }
    }

    /// Whether a policy that may apply has a key that starts like this.
    pub fn may_have(&self, prefix: &str) -> bool {
        let mut candidates = self.policy.candidates.iter().flatten();
        candidates.any(|&id| self.policies[id].definition.keys().any(|key| key.starts_with(prefix)))
    }
}

fn winner<'a>(own: Option<Offer<'a>>, imposed: Option<Offer<'a>>, conflict: Conflict) -> Option<Offer<'a>> {
    // A negative limit means none, so it loses to any other.
    let size = |offer: Offer<'_>| offer.value.as_u64().unwrap_or(u64::MAX);
    match (own, imposed, conflict) {
        (Some(own), Some(imposed), Conflict::Smaller) => Some(if size(imposed) < size(own) { imposed } else { own }),
        (Some(own), Some(imposed), Conflict::Larger) => Some(if size(imposed) > size(own) { imposed } else { own }),
        (_, _, Conflict::Policy) => imposed.or(own),
        _ => own.or(imposed),
    }
}
