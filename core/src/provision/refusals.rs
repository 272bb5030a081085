//! What can be told, before the first write, to be refused by the broker or by the options.

use serde_json::Value;
use std::collections::BTreeSet;

use super::change::{Action, Change};
use super::object::{ObjectId, ObjectKind as Kind};
use super::plan::{Plan, is_built_in};
use super::requests;
use super::state::ends;

impl Plan {
    pub(super) fn foresee_refusals(&mut self) {
        let mut reasons: Vec<_> = self.changes.iter().flat_map(|change| self.refusals_of(change)).collect();
        reasons.extend(self.over_queue_limits());
        let mut seen = BTreeSet::new();
        self.refusals.extend(reasons.into_iter().filter(|reason| seen.insert(reason.clone())));
    }

    fn refusals_of(&self, Change { action, object: id, .. }: &Change) -> Vec<String> {
        let fields = self.after.get(id).or(self.before.state.get(id)).unwrap_or(&Value::Null);
        let is_routing = matches!(id.kind, Kind::Queue | Kind::Exchange | Kind::Binding);
        let mut reasons =
            Vec::from_iter(requests::unaddressable(id, fields, *action).map(|why| format!("{id}: {why}")));
        if *action == Action::Replace && id.kind != Kind::Binding && is_routing && !self.options.replace {
            reasons.push(format!("{id} cannot change in place, and replacing is not allowed (--replace)"));
        }
        if let Some(user) = self.before.user.as_deref() {
            let own = id.sibling(Kind::Permission, user);
            let vhost_exists = self.before.state.contains_key(&ObjectId::new(Kind::Vhost, None, id.vhost()));
            if is_routing && vhost_exists && !self.after.contains_key(&own) {
                reasons.push(format!("`{user}` has no permission in vhost `{}`: add one to the file", id.vhost()));
            }
            let is_administrator = fields["tags"].as_array().is_some_and(|tags| tags.contains(&"administrator".into()));
            if id.kind == Kind::User && id.name == user && !is_administrator {
                reasons.push(format!("it would take the `administrator` tag from `{user}`, who is applying it"));
            }
        }
        if *action == Action::Delete {
            return reasons;
        }
        if self.before.exclusive.contains(id) {
            reasons.push(format!("{id} is some connection's exclusive queue"));
        }
        if id.kind == Kind::User
            && fields.get("password").is_some_and(|password| password.as_str().is_none_or(str::is_empty))
        {
            reasons.push(format!("the password of {id} must be text that is not empty"));
        }
        if matches!(id.kind, Kind::VhostLimit | Kind::UserLimit) && !requests::is_limit(id, fields) {
            reasons.push(format!("{id} is not a limit that the broker knows, with a whole number"));
        }
        let vhost = id.vhost.as_deref().map(|vhost| ObjectId::new(Kind::Vhost, None, vhost));
        let needed = match id.kind {
            Kind::Permission | Kind::TopicPermission => vec![ObjectId::new(Kind::User, None, &id.name)],
            Kind::Binding => ends(id, fields).into(),
            _ => Vec::new(),
        };
        let is_there = |needed: &ObjectId| {
            self.after.contains_key(needed)
                || self.before.is_blind_to(needed)
                || (needed.kind == Kind::Exchange && is_built_in(&needed.name))
        };
        reasons.extend(
            vhost
                .iter()
                .filter(|vhost| !is_there(vhost))
                .map(|vhost| format!("{vhost} does not exist, and is not declared")),
        );
        reasons.extend(
            needed
                .iter()
                .filter(|needed| !is_there(needed))
                .map(|needed| format!("{id} needs {needed}, which will not exist")),
        );
        if id.kind == Kind::Binding && needed.iter().any(|end| end.name.is_empty()) {
            reasons.push(format!("{id}: the default exchange takes no bindings"));
        }
        reasons
    }

    /// Pruning comes last, so the new queues must fit beside the old.
    fn over_queue_limits(&self) -> Vec<String> {
        let limits = self.after.iter().filter(|(id, _)| id.kind == Kind::VhostLimit && id.name == "max-queues");
        let over = limits.filter_map(|(limit, fields)| {
            let is_here = |id: &ObjectId| id.kind == Kind::Queue && id.vhost == limit.vhost;
            let new =
                self.changes.iter().filter(|change| change.action == Action::Create && is_here(&change.object)).count();
            let all = new + self.before.state.keys().chain(&self.before.exclusive).filter(|id| is_here(id)).count();
            (new > 0 && all as u64 > fields["value"].as_u64()?)
                .then(|| format!("{all} queues would exceed the {limit}"))
        });
        over.collect()
    }
}
