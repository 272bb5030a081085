//! What the routing model adds to a plan.

use lagomorph_core::error::TopologyError;
use lagomorph_core::provision::Plan;
use serde_json::Value;

use crate::audit::{AuditOptions, Baseline, Severity};
use crate::diff::Diff;
use crate::load::Loader;
use crate::settings::{Key, Resolved};
use crate::source::Source;
use crate::topology::Topology;

const LIMITS: [&str; 5] = ["message-ttl", "expires", "max-length", "max-length-bytes", "max-age"];

impl Loader {
    /// Works out a plan's effect on messages, with policies chosen afresh for the state after it.
    ///
    /// It also adds to the plan's refusals the values that the broker would not accept, and tells it exactly which
    /// queues get a tighter limit.
    pub fn review(self, plan: &mut Plan) -> Result<Diff, TopologyError> {
        let [before, after] =
            plan.states().map(|state| self.clone().load([Source::text("plan.json", state.to_string())]));
        let (before, after) = (before?.without_places(), after?.without_places());
        let mut options = AuditOptions::default();
        options.baseline = Baseline::of(&before.audit(&options).findings);
        for finding in after.audit(&options).findings {
            // The plan itself reports the vhosts, users and bindings' ends that are missing.
            let is_refused = matches!(finding.rule, "import-fails" | "removed-feature")
                && !finding.message.contains("is not declared");
            if is_refused && finding.severity == Severity::Error {
                plan.refuse(format!(
                    "the broker would refuse this, as in an import: {}. {}",
                    finding.message, finding.help
                ));
            }
        }
        plan.narrow_limits(|vhost, name| tightened(&before, &after, vhost, name));
        Ok(before.diff(&after))
    }
}

impl Topology {
    fn without_places(self) -> Self {
        Self { sources: Vec::new(), ..self }
    }
}

fn tightened(before: &Topology, after: &Topology, vhost: &str, name: &str) -> Option<String> {
    let (old, new) =
        (before.queue_settings(before.queue(vhost, name)?), after.queue_settings(after.queue(vhost, name)?));
    let is_tighter = |key: &&Key| match (old.resolve(key), new.resolve(key)) {
        (_, Resolved::Unset) => false,
        (Resolved::Set(old), Resolved::Set(new)) => size(new.value) < size(old.value),
        _ => true,
    };
    LIMITS.into_iter().filter_map(Key::of_policy).find(is_tighter).map(|key| format!("a `{}`", key.name()))
}

/// A count, or an age such as `7D` in seconds.
fn size(value: &Value) -> Option<u64> {
    let units = [('s', 1), ('m', 60), ('h', 3_600), ('D', 86_400), ('M', 30 * 86_400), ('Y', 365 * 86_400)];
    let age = |(unit, seconds): (char, u64)| {
        Some(value.as_str()?.strip_suffix(unit)?.parse::<u64>().ok()?.saturating_mul(seconds))
    };
    value.as_u64().or_else(|| units.into_iter().find_map(age))
}
