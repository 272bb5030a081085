//! What a change of topology does to messages.
//!
//! A `comparison` of the two `sides` gathers typed `facts`, and `wording` turns each into an [`Effect`].

mod access_wording;
mod changed;
mod clusters;
mod comparison;
mod effect;
mod facts;
mod findings;
mod horizon;
mod objects;
mod outlets;
mod reach;
mod redeclarations;
mod rights;
mod routes;
mod settings;
mod sides;
mod ties;
mod tolerance;
mod untouched;
mod wording;
mod writers;

use std::sync::Arc;

use changed::Changed;
use comparison::Comparison;
pub use effect::{Effect, EffectKind};
use facts::Fact;
use serde::Serialize;
use sides::Sides;
pub use tolerance::Tolerance;

use crate::audit::{AuditOptions, Finding};
use crate::routing::Router;
use crate::text::Set;
use crate::topology::Topology;

/// What going from one topology to another does to messages.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Diff {
    /// A search hit its limit, so there may be more effects or findings. An effect or a finding names the part.
    pub truncated: bool,
    /// In the order of [`EffectKind`], whatever the order of the sources.
    pub effects: Vec<Effect>,
    /// The findings that only the new topology has.
    pub added_findings: Vec<Finding>,
    /// The findings that only the old topology has.
    pub removed_findings: Vec<Finding>,
}

impl Diff {
    /// Whether the change is known to have no effect, and to add or remove no finding.
    pub fn is_empty(&self) -> bool {
        !self.truncated && self.effects.is_empty() && self.added_findings.is_empty() && self.removed_findings.is_empty()
    }
}

impl Topology {
    /// What happens to messages if this topology becomes `after`.
    ///
    /// ```
    /// # use lagomorph_analysis::Topology;
    /// let bound = |key| Topology::parse(&format!(
    ///     "queues: [{{name: billing}}]\n\
    ///      bindings: [{{source: amq.topic, destination: billing, destination_type: queue, routing_key: '{key}'}}]"
    /// ));
    /// let diff = bound("order.*")?.diff(&bound("order.paid")?);
    /// assert_eq!(diff.effects[0].message, "a key such as `order.x` on `amq.topic` will no longer reach `billing`");
    /// # Ok::<(), lagomorph_core::Error>(())
    /// ```
    pub fn diff(&self, after: &Self) -> Diff {
        self.diff_with(after, &AuditOptions::default())
    }

    /// The part of [`diff`](Self::diff) that concerns one vhost.
    pub fn diff_vhost(&self, after: &Self, vhost: &str) -> Diff {
        self.diff_with(after, &AuditOptions { vhost: Some(vhost.into()), ..AuditOptions::default() })
    }

    /// A [`diff`](Self::diff) of the options' vhost, or of all, whose findings follow their rule levels, suppressions and contracts.
    pub fn diff_with(&self, after: &Self, options: &AuditOptions) -> Diff {
        if self.is_joined() || after.is_joined() {
            let message = "joined clusters are not compared; compare each cluster by itself";
            return Diff {
                effects: vec![Effect::new(EffectKind::Unknown, message.to_owned(), Vec::new())],
                ..Diff::default()
            };
        }
        let vhost = options.vhost.as_deref();
        let given = Sides { old: self, new: after };
        let settled = Sides::from_fn(|side| ties::settle(given[side], given[side.other()]));
        let sides = Sides::from_fn(|side| settled[side].as_ref().unwrap_or(given[side]));

        let untouched = untouched::vhosts(sides);
        let routers = sides.map(|topology| Arc::new(Router::new(topology)));
        let compare_findings = || findings::compare(&routers, &untouched, options);
        let (findings, facts) = after.threads().join(compare_findings, || compare(&routers, &untouched, options));
        let is_unfinished = facts.iter().any(|fact| matches!(fact, Fact::Unfinished(_)));
        let mut effects: Vec<_> = facts.into_iter().map(|fact| wording::effect(fact, sides)).collect();
        let replaced =
            after.home().facts.replacements.iter().filter(|own| vhost.is_none() || own.subject.home() == vhost);
        effects.extend(replaced.map(wording::replacement));
        effects.sort_by(|a, b| (a.kind, &a.subjects, &a.message).cmp(&(b.kind, &b.subjects, &b.message)));

        Diff {
            truncated: is_unfinished || findings.truncated,
            effects,
            added_findings: findings.only_in.new,
            removed_findings: findings.only_in.old,
        }
    }
}

fn compare<'a>(routers: &Sides<Arc<Router<'a>>>, untouched: &Set<&str>, options: &AuditOptions) -> Vec<Fact<'a>> {
    let mut comparison = Comparison::new(routers.clone(), untouched, options.vhost.as_deref(), options.effort);
    comparison.compare_objects();
    comparison.compare_settings();
    comparison.compare_declarations();
    comparison.compare_shovels();
    comparison.compare_rights();
    let changed = Changed::between(comparison.sides, untouched);
    comparison.compare_routes(&changed);
    // Routes that were too hard must not use up the steps for dead letters.
    comparison.budgets.old.renew();
    comparison.budgets.new.renew();
    comparison.compare_outlets(&changed);
    comparison.compare_writers(options.effort);
    comparison.note_unfinished_parts();
    comparison.facts
}
