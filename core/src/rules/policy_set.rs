//! From the management API's policies, or from a definition that is already chosen, to effective settings.

use super::choice::{Choice, Chooser};
use super::effective::{Effective, QueueSettings};
use super::key::Key;
use super::queue_kind::QueueKind;
use super::resolve::Settings;
use crate::Version;
use crate::model::{AppliedPolicy, Fields, Policy};

/// The policies and operator policies of one vhost. [The module](super) has an example.
#[derive(Debug)]
pub struct PolicySet {
    version: Version,
    all: Vec<Policy>,
    policies: Chooser,
    operator_policies: Chooser,
}

impl PolicySet {
    /// Prepares the policies of one vhost, as a broker of this version treats them.
    pub fn new<'p>(
        version: Version,
        policies: impl IntoIterator<Item = &'p Policy>,
        operator_policies: impl IntoIterator<Item = &'p Policy>,
    ) -> Self {
        let mut all: Vec<Policy> =
            policies.into_iter().map(|own| Policy { is_operator: false, ..own.clone() }).collect();
        let first_operator = all.len();
        all.extend(operator_policies.into_iter().map(|own| Policy { is_operator: true, ..own.clone() }));
        Self {
            version,
            policies: Chooser::new(version, &all, 0..first_operator),
            operator_policies: Chooser::new(version, &all, first_operator..all.len()),
            all,
        }
    }

    /// The settings of a queue. Those that depend on a tie, or on a pattern that cannot be evaluated, are unknown.
    pub fn queue_settings(&self, name: &str, kind: QueueKind, arguments: &Fields) -> QueueSettings {
        let policy = self.policies.choose(&self.all, name, Some(kind), &AppliedPolicy::Unknown);
        let operator_policy = self.operator_policies.choose(&self.all, name, Some(kind), &AppliedPolicy::Unknown);
        self.settings(Some(kind), arguments, &policy, &operator_policy).effective()
    }

    /// The settings of a queue for each way in which the broker's choice may fall, without repeats.
    pub fn possible_queue_settings(&self, name: &str, kind: QueueKind, arguments: &Fields) -> Vec<QueueSettings> {
        let policies = self.policies.choose(&self.all, name, Some(kind), &AppliedPolicy::Unknown);
        let operator_policies = self.operator_policies.choose(&self.all, name, Some(kind), &AppliedPolicy::Unknown);
        let mut possible = Vec::new();
        for policy in policies.candidates.into_iter().map(Choice::certain) {
            for operator_policy in operator_policies.candidates.iter().copied().map(Choice::certain) {
                let settings = self.settings(Some(kind), arguments, &policy, &operator_policy).effective();
                if !possible.contains(&settings) {
                    possible.push(settings);
                }
            }
        }
        possible
    }

    /// The number that policies give a queue with no arguments for one setting.
    pub fn number(&self, name: &str, kind: QueueKind, key: &Key) -> Effective<u64> {
        let policy = self.policies.choose(&self.all, name, Some(kind), &AppliedPolicy::Unknown);
        let operator_policy = self.operator_policies.choose(&self.all, name, Some(kind), &AppliedPolicy::Unknown);
        self.settings(Some(kind), &Fields::default(), &policy, &operator_policy).number(key)
    }

    /// The policy that certainly applies to a queue.
    pub fn policy_of(&self, name: &str, kind: QueueKind) -> Option<&Policy> {
        self.all.get(self.policies.choose(&self.all, name, Some(kind), &AppliedPolicy::Unknown).winner()?)
    }

    /// The operator policy that certainly applies to a queue.
    pub fn operator_policy_of(&self, name: &str, kind: QueueKind) -> Option<&Policy> {
        self.all.get(self.operator_policies.choose(&self.all, name, Some(kind), &AppliedPolicy::Unknown).winner()?)
    }

    /// The alternate of an exchange.
    pub fn alternate_exchange(&self, name: &str, arguments: &Fields) -> Effective<String> {
        let policy = self.policies.choose(&self.all, name, None, &AppliedPolicy::Unknown);
        self.settings(None, arguments, &policy, &Choice::certain(None)).alternate_exchange().map(str::to_owned)
    }

    fn settings<'a>(
        &'a self,
        kind: Option<QueueKind>,
        arguments: &'a Fields,
        policy: &'a Choice,
        operator_policy: &'a Choice,
    ) -> Settings<'a> {
        let operator_policy = Some(operator_policy);
        Settings { version: self.version, policies: &self.all, arguments, kind, policy, operator_policy }
    }
}

impl QueueSettings {
    /// The settings of a queue to which these definitions are known to apply.
    ///
    /// A queue's `effective_policy_definition` has both merged, and can be given as `policy`.
    pub fn resolve(
        version: Version,
        kind: QueueKind,
        arguments: &Fields,
        policy: Option<&Fields>,
        operator_policy: Option<&Fields>,
    ) -> Self {
        let policies = [
            Policy { definition: policy.cloned().unwrap_or_default(), ..Policy::new("", "") },
            Policy {
                definition: operator_policy.cloned().unwrap_or_default(),
                is_operator: true,
                ..Policy::new("", "")
            },
        ];
        let settings = Settings {
            version,
            policies: &policies,
            arguments,
            kind: Some(kind),
            policy: &Choice::certain(Some(0)),
            operator_policy: Some(&Choice::certain(Some(1))),
        };
        settings.effective()
    }
}
