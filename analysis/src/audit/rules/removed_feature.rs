//! What a newer RabbitMQ refuses, or no longer acts on.

use lagomorph_core::Version;
use lagomorph_core::model::Policy;
use lagomorph_core::rules::PolicyId;
use lagomorph_core::rules::validity::{Flaw, RemovedFeature};

use crate::audit::rule::{Blame, Context, Findings, Rule, Severity, Violation, path};
use crate::settings::QueueKind;
use crate::settings::keys::MIRRORING_KEYS;
use crate::text::Groups;
use crate::topology::{Binding, ExchangeKind, Node, Queue, VhostId};

pub(super) const RULE: Rule = Rule {
    id: "removed-feature",
    severity: "error if the target version refuses it, else warning",
    summary: "The topology uses something that a newer RabbitMQ has removed.",
    details: "Classic queue mirroring is refused from 4.0, and the `x-ha-policy` argument does nothing. Lazy mode \
        does nothing from 3.12. With a target of 4.3 or later, `x-queue-mode`, `x-queue-version` 1, transient \
        queues and binding keys with more than two `#` are errors; those four are taken from the release notes, not from a \
        test. The target is the version that the audit is given, else the source's own version, else 4.2.",
    fix: "Use quorum queues in place of mirroring, and remove the rest.",
    needs: &["policies", "queues", "bindings"],
    reports_absence: false,
    check,
};

/// From here on every classic queue is lazy, so its mode means nothing.
const V3_12: Version = Version::new(3, 12, 0);

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let topology = cx.topology;
    for (id, policy) in cx.policies() {
        if let Some(feature @ RemovedFeature::Mirroring(key)) = RemovedFeature::in_policy(policy) {
            found.report(&Mirroring { policy: id, key, is_refused: feature.is_refused_by(cx.target()) });
        } else if cx.target() >= V3_12 && policy.definition.contains_key("queue-mode") {
            found.report(&LazyPolicy { policy: id });
        }
    }
    let mut by_relic = Groups::default();
    for (id, queue) in cx.queues() {
        if let Some(relic) = Relic::in_queue(queue, cx.target()) {
            by_relic.entry(RelicIn { vhost: queue.vhost, relic }).or_default().push(Node::Queue(id));
        }
    }
    for (RelicIn { relic, .. }, queues) in by_relic {
        found.report(&OldQueues { relic, queues });
    }
    if RemovedFeature::ManyHashes.is_refused_by(cx.target()) {
        for binding in
            topology.bindings_in(cx.cluster()).filter(|binding| topology[binding.source].kind == ExchangeKind::Topic)
        {
            if RemovedFeature::in_topic_key(&binding.key).is_some() {
                found.report(&ManyHashes { binding });
            }
        }
    }
}

struct Mirroring {
    policy: PolicyId,
    key: &'static str,
    is_refused: bool,
}

impl Violation for Mirroring {
    fn severity(&self) -> Severity {
        if self.is_refused { Severity::Error } else { Severity::Warning }
    }

    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        blame.at_policy(self.policy, &["definition", self.key]);
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let policy = cx.policy(self.policy).subject();
        let release = cx.release();
        if self.is_refused {
            let why = RemovedFeature::Mirroring(self.key);
            let anchor = cx.topology.anchor(cx.policy(self.policy).origin.place);
            let failure = anchor.map_or("an import then creates no queues", |anchor| anchor.dialect().failure());
            format!("RabbitMQ {release} refuses {policy}, and {failure}: {why}")
        } else {
            format!("{policy} mirrors classic queues, which works on {release} and is removed in 4.0")
        }
    }

    fn help(&self, cx: &Context<'_>) -> String {
        format!("{}{}", RemovedFeature::Mirroring(self.key).help(), side_effect(cx.policy(self.policy)))
    }
}

struct LazyPolicy {
    policy: PolicyId,
}

impl Violation for LazyPolicy {
    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        blame.at_policy(self.policy, &["definition", "queue-mode"]);
    }

    fn message(&self, cx: &Context<'_>) -> String {
        format!("`queue-mode` in {} has had no effect since 3.12", cx.policy(self.policy).subject())
    }

    fn help(&self, cx: &Context<'_>) -> String {
        format!("Remove it.{}", side_effect(cx.policy(self.policy)))
    }
}

/// Quorum queues and streams skip a policy that mirrors or sets `queue-mode`, and take it once it does not.
fn side_effect(policy: &Policy) -> &'static str {
    let has_other_keys =
        policy.definition.keys().any(|key| !MIRRORING_KEYS.contains(&key.as_str()) && key != "queue-mode");
    if has_other_keys && matches!(policy.apply_to.as_str(), "all" | "queues") {
        " Quorum queues then stop skipping the policy: to keep its other keys off them, set `apply-to` to `classic_queues`."
    } else {
        ""
    }
}

/// What a queue has kept from an older broker.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Relic {
    Refused(RemovedFeature),
    HaPolicy,
    LazyMode,
}

impl Relic {
    fn in_queue(queue: &Queue, target: Version) -> Option<Self> {
        match RemovedFeature::in_queue(&queue.entry) {
            Some(feature) if feature.is_refused_by(target) => Some(Self::Refused(feature)),
            _ if queue.entry.arguments.contains_key("x-ha-policy") => Some(Self::HaPolicy),
            Some(RemovedFeature::QueueMode) if target >= V3_12 && queue.kind == QueueKind::Classic => {
                Some(Self::LazyMode)
            }
            _ => None,
        }
    }
}

/// The queues of one vhost that have the same relic make one finding.
#[derive(PartialEq, Eq, Hash)]
struct RelicIn {
    vhost: VhostId,
    relic: Relic,
}

struct OldQueues {
    relic: Relic,
    queues: Vec<Node>,
}

impl Violation for OldQueues {
    fn severity(&self) -> Severity {
        if let Relic::Refused(_) = self.relic { Severity::Error } else { Severity::Warning }
    }

    fn blame(&self, cx: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about(cx.subjects(&self.queues));
        let first = self.queues[0];
        match self.relic {
            Relic::Refused(feature) => blame.at_node(first, &path(&Flaw::Removed(feature).field(), "arguments")),
            Relic::HaPolicy => blame.at_node(first, &["arguments", "x-ha-policy"]),
            Relic::LazyMode => blame.at_node(first, &["arguments", "x-queue-mode"]),
        };
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let names = cx.names(&self.queues);
        match self.relic {
            Relic::Refused(feature) => format!("{feature}: see {names}"),
            Relic::HaPolicy => format!("`x-ha-policy` mirrors nothing: see {names}"),
            Relic::LazyMode => format!("`x-queue-mode` has had no effect since 3.12, and 4.3 refuses it: see {names}"),
        }
    }

    fn help(&self, _: &Context<'_>) -> String {
        String::from(match self.relic {
            Relic::Refused(feature) => feature.help(),
            Relic::HaPolicy => "Remove it, and use a quorum queue.",
            Relic::LazyMode => "Remove it.",
        })
    }
}

struct ManyHashes<'a> {
    binding: &'a Binding,
}

impl Violation for ManyHashes<'_> {
    fn severity(&self) -> Severity {
        Severity::Error
    }

    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about_nodes([Node::Exchange(self.binding.source), self.binding.destination]);
        blame.at(self.binding.place, &["routing_key"]);
    }

    fn message(&self, _: &Context<'_>) -> String {
        format!("the binding key `{}` is refused from 4.3.5: it has more than two `#`", self.binding.key)
    }

    fn help(&self, _: &Context<'_>) -> String {
        RemovedFeature::ManyHashes.help().into()
    }
}
