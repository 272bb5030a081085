//! Who wins among an argument, a policy and an operator policy.

use serde_json::Value;

use super::choice::{Choice, PolicyId};
use super::key::{Conflict, Key};
use super::queue_kind::QueueKind;
use super::versions::{V4_0, V4_1_4};
use super::{keys, mirroring};
use crate::Version;
use crate::model::{Fields, Policy};
use crate::text::UNKNOWN;

/// A value, and who offers it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Offer<'a> {
    /// The value.
    pub value: &'a Value,
    /// The policy that offers it. `None` is the object's own argument.
    pub by: Option<PolicyId>,
}

/// The outcome for one setting.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Resolved<'a> {
    /// Nobody gives it a value that the broker uses.
    Unset,
    /// This offer wins.
    Set(Offer<'a>),
    /// It depends on a tie, on a pattern that cannot be evaluated, on a policy that is unseen, or on a value that comes later.
    Unknown,
}

impl<'a> Resolved<'a> {
    /// The offer that certainly wins.
    pub fn offer(self) -> Option<Offer<'a>> {
        if let Self::Set(offer) = self { Some(offer) } else { None }
    }

    /// The value that certainly holds.
    pub fn value(self) -> Option<&'a Value> {
        self.offer().map(|offer| offer.value)
    }
}

/// Everything that has a say in one object's settings.
#[derive(Debug, Clone, Copy)]
pub struct Settings<'a> {
    /// The broker's version.
    pub version: Version,
    /// What the positions in the choices refer to.
    pub policies: &'a [Policy],
    /// The object's arguments.
    pub arguments: &'a Fields,
    /// The queue's type, or `None` for an exchange.
    pub kind: Option<QueueKind>,
    /// Which policy applies.
    pub policy: &'a Choice,
    /// Which operator policy applies. An exchange has none.
    pub operator_policy: Option<&'a Choice>,
}

impl<'a> Settings<'a> {
    /// What the object's own argument offers, if the broker accepts and understands it.
    pub fn argument(&self, key: &Key) -> Option<Offer<'a>> {
        let value = self.arguments.get(key.argument)?;
        let fits = self.kind.is_none_or(|kind| key.fits_as_argument(kind, self.version));
        (fits && (key.heeds_argument(value, self.version) || *value == UNKNOWN)).then_some(Offer { value, by: None })
    }

    /// What a policy offers, if the broker accepts it.
    pub fn offer(&self, policy: Option<PolicyId>, key: &Key) -> Option<Offer<'a>> {
        let offering = &self.policies[policy?];
        let value = offering.definition.get(key.name())?;
        let may_set = key.is_for_policies() && (key.is_for_operators(self.version) || !offering.is_operator);
        let is_valid =
            self.version >= key.since() && (key.policy_values(self.version).allow(value) || *value == UNKNOWN);
        (may_set && is_valid).then_some(Offer { value, by: policy })
    }

    /// Who wins between this object's argument and its policies.
    pub fn conflict(&self, key: &Key) -> Conflict {
        key.conflict(self.kind, self.version)
    }

    /// The value that holds whichever of the candidate policies applies. The broker's defaults are not filled in.
    pub fn resolve(&self, key: &Key) -> Resolved<'a> {
        match self.contest(key) {
            Resolved::Set(winner) if *winner.value == UNKNOWN => Resolved::Unknown,
            Resolved::Set(winner) if key == keys::DELIVERY_LIMIT && !self.counts_against(winner.value) => {
                Resolved::Unset
            }
            outcome => outcome,
        }
    }

    /// The same for a policy's key that is not in the table and meets no argument: a plugin's, or one of mirroring.
    pub fn resolve_other(&self, name: &str) -> Resolved<'a> {
        let offer = |by: Option<PolicyId>| Some(Offer { value: self.policies[by?].definition.get(name)?, by });
        self.agreed(mirroring::is_for_operators(name), |policy, operator_policy| {
            match (offer(policy), offer(operator_policy)) {
                (Some(own), Some(imposed)) if mirroring::operator_wins(name, own.value, imposed.value) => Some(imposed),
                (own, imposed) => own.or(imposed),
            }
        })
    }

    /// The policy that sets a key, if no argument does.
    pub fn setter(&self, key: &Key) -> Option<&'a Policy> {
        Some(&self.policies[self.resolve(key).offer()?.by?])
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

    /// The offer that wins, even if the broker can make nothing of it afterwards.
    pub(super) fn contest(&self, key: &Key) -> Resolved<'a> {
        let argument = self.entrant(key);
        let is_uncontested = !key.is_for_policies() || self.has_no_policy();
        if is_uncontested || (argument.is_some() && self.conflict(key) == Conflict::Argument) {
            return argument.map_or(Resolved::Unset, Resolved::Set);
        }
        let conflict = self.conflict(key);
        self.agreed(key.is_for_operators(self.version), |policy, operator_policy| {
            let own = self.offer(policy, key);
            let imposed = self.offer(operator_policy, key);
            let merged = self.winner(own, imposed, key.conflict_between_policies());
            self.winner(argument, merged, conflict)
        })
    }

    pub(super) fn has_no_policy(&self) -> bool {
        let is_none = |choice: &Choice| choice.candidates == [None];
        is_none(self.policy) && self.operator_policy.is_none_or(is_none)
    }

    /// The outcome, if it is the same for every policy and operator policy that may apply.
    fn agreed(
        &self,
        is_for_operators: bool,
        outcome: impl Fn(Option<PolicyId>, Option<PolicyId>) -> Option<Offer<'a>>,
    ) -> Resolved<'a> {
        let operator_policies = match self.operator_policy {
            Some(choice) if is_for_operators => &choice.candidates[..],
            _ => &[None],
        };
        let mut agreed = None;
        for &policy in &self.policy.candidates {
            for &operator_policy in operator_policies {
                let outcome = outcome(policy, operator_policy).map_or(Resolved::Unset, Resolved::Set);
                if agreed.get_or_insert(outcome).value() != outcome.value() {
                    return Resolved::Unknown;
                }
            }
        }
        agreed.unwrap_or(Resolved::Unknown)
    }

    /// The argument that meets the policies. The broker never checks `x-delivery-limit`, so there any value does.
    fn entrant(&self, key: &Key) -> Option<Offer<'a>> {
        if key == keys::DELIVERY_LIMIT && self.kind == Some(QueueKind::Quorum) {
            return self.arguments.get(key.argument).map(|value| Offer { value, by: None });
        }
        self.argument(key)
    }

    /// Whether the broker compares a message's returns with this delivery limit.
    fn counts_against(&self, limit: &Value) -> bool {
        limit.is_i64() || (limit.is_number() && self.version < V4_1_4)
    }

    fn winner(&self, own: Option<Offer<'a>>, imposed: Option<Offer<'a>>, conflict: Conflict) -> Option<Offer<'a>> {
        let (Some(own), Some(imposed)) = (own, imposed) else { return own.or(imposed) };
        let imposed_wins = match conflict {
            Conflict::Smaller | Conflict::Larger if *own.value == UNKNOWN || *imposed.value == UNKNOWN => {
                *imposed.value == UNKNOWN
            }
            Conflict::Smaller => self.size(imposed.value) < self.size(own.value),
            Conflict::Larger => self.size(imposed.value) > self.size(own.value),
            Conflict::Argument => false,
            Conflict::Policy => true,
        };
        Some(if imposed_wins { imposed } else { own })
    }

    /// Orders limits as the broker does.
    fn size(&self, limit: &Value) -> f64 {
        match limit.as_f64() {
            // From 4.0 a negative limit means none, and loses to anything else.
            Some(number) if number < 0.0 && self.version >= V4_0 => f64::INFINITY,
            Some(number) => number,
            // Erlang sorts every other value after every number.
            None => f64::MAX,
        }
    }
}
