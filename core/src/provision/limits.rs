//! Which queues a plan may put under a tighter limit, at its end or on the way.

use serde_json::Value;
use std::collections::BTreeSet;

use super::object::ObjectKind as Kind;
use super::order::Step;
use super::plan::Plan;
use super::state::{self, State};

/// The settings that make a queue drop what it holds.
pub(super) const LIMITS: [&str; 5] = ["message-ttl", "expires", "max-length", "max-length-bytes", "max-age"];

impl Plan {
    /// Says which limit, if any, becomes tighter on each queue that the plan suspects. `tightened` is given the queue's
    /// vhost and name and the policy keys that drop messages, and answers in words that can follow "would get".
    ///
    /// Core evaluates no policy patterns, so until then a changed policy puts every queue of its vhost under suspicion.
    #[doc(hidden)]
    pub fn narrow_limits(&mut self, mut tightened: impl FnMut(&str, &str, &[&str]) -> Option<String>) {
        self.tightened.retain(|id, limit| tightened(id.vhost(), &id.name, &LIMITS).map(|own| *limit = own).is_some());
    }

    /// One vhost's queues and policies after each step that may uncover a policy which a later step covers again.
    #[doc(hidden)]
    pub fn passing_states(&self) -> Vec<Value> {
        let suspected: BTreeSet<_> = self.tightened.keys().map(|id| id.vhost()).collect();
        let mut steps = self.steps();
        steps.retain(|step| step.object().is_policy() && suspected.contains(step.object().vhost()));
        let mut passing = Vec::new();
        for (position, step) in steps.iter().enumerate() {
            let id = step.object();
            // In the order of the steps, only a policy that lets go of a queue can do that.
            let (Some(old), Some(new)) = (self.before.state.get(id), self.after.get(id)) else { continue };
            let (made, left) = steps.split_at(position + 1);
            if ["pattern", "apply-to", "priority"].iter().all(|key| old[key] == new[key])
                || left.iter().all(|later| later.object().vhost != id.vhost)
            {
                continue;
            }
            let own = self.before.state.iter().filter(|(own, _)| own.vhost == id.vhost);
            let own = own.filter(|(own, _)| own.is_policy() || own.kind == Kind::Queue);
            let mut state: State = own.map(|(id, fields)| (id.clone(), fields.clone())).collect();
            let made = made.iter().map(Step::object).filter(|own| own.vhost == id.vhost);
            state.extend(made.filter_map(|id| Some((id.clone(), self.after.get(id)?.clone()))));
            passing.push(state::to_definitions(&state, self.before.version.as_deref()));
        }
        passing
    }

    pub(super) fn suspect_limits(&mut self) {
        let changed = self.changes.iter().filter(|change| change.object.is_policy());
        let changed: BTreeSet<_> = changed.map(|change| &change.object.vhost).collect();
        // Even a deleted policy can tighten a limit, by uncovering another.
        let limiting = self.before.state.iter().chain(&self.after).filter(|(id, fields)| {
            id.is_policy()
                && changed.contains(&id.vhost)
                && LIMITS.iter().any(|key| fields["definition"].get(key).is_some())
        });
        let vhosts: BTreeSet<_> = limiting.map(|(id, _)| &id.vhost).collect();
        let queues = self.before.state.keys().filter(|id| id.kind == Kind::Queue && vhosts.contains(&id.vhost));
        let kept = queues.filter(|id| self.after.contains_key(*id));
        self.tightened = kept.map(|id| (id.clone(), "a TTL or a length limit that may be tighter".into())).collect();
    }
}
