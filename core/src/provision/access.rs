//! The rights of the user who applies a plan, which the plan itself may change.

use serde_json::Value;

use super::change::{Action, Change};
use super::object::{ObjectId, ObjectKind as Kind};
use super::plan::Plan;
use super::state::{ends, vhost_of_uri};
use crate::api::Permission;

const RIGHTS: [&str; 3] = ["configure", "write", "read"];

impl Plan {
    /// Refuses what the permissions of the user who applies it do not cover. Core evaluates no patterns, so `matches`
    /// says whether a pattern may match a name.
    #[doc(hidden)]
    pub fn check_permissions(&mut self, mut matches: impl FnMut(&str, &str) -> bool) {
        let mut reasons = Vec::new();
        for change in &self.changes {
            let id = &change.object;
            let Some(own) = self.own_permission(id.vhost()).filter(|own| self.after.contains_key(own)) else {
                continue;
            };
            let lacking = self.rights_needed(change).into_iter().find(|(right, name)| {
                !self
                    .patterns(&own, right)
                    .any(|pattern| Permission::allows_everything(pattern) || matches(pattern, name))
            });
            reasons.extend(lacking.map(|(right, name)| format!("`{}` may not {right} `{name}`, for {id}", own.name)));
        }
        self.refusals.extend(reasons);
    }

    /// Why the user could not make the change, or could not log in after it.
    pub(super) fn access_refusals(&self, id: &ObjectId) -> Vec<String> {
        let Some(user) = self.before.user.as_deref() else { return Vec::new() };
        let [old, new] = [&self.before.state, &self.after].map(|state| state.get(id).unwrap_or(&Value::Null));
        let entered = match id.kind {
            Kind::Queue | Kind::Exchange | Kind::Binding => vec![id.vhost().to_owned()],
            // A URI with no host connects as the user who sets the shovel.
            _ if id.is_shovel() => {
                let uris = ["src-uri", "dest-uri"].into_iter().filter_map(|key| new["value"][key].as_str());
                uris.filter(|uri| *uri == "amqp://" || uri.starts_with("amqp:///")).filter_map(vhost_of_uri).collect()
            }
            _ => Vec::new(),
        };
        let closed =
            entered.iter().filter(|vhost| self.own_permission(vhost).is_some_and(|own| !self.after.contains_key(&own)));
        let mut reasons: Vec<_> =
            closed.map(|vhost| format!("`{user}` has no permission in vhost `{vhost}`: add one to the file")).collect();
        if id.kind == Kind::User && id.name == user {
            if !new["tags"].as_array().is_some_and(|tags| tags.contains(&"administrator".into())) {
                reasons.push(format!("it would take the `administrator` tag from `{user}`, who is applying it"));
            }
            if new["password_hash"] == "" && old["password_hash"].as_str().is_some_and(|hash| !hash.is_empty()) {
                reasons.push(format!("it would take the password from `{user}`, who is applying it"));
            }
        }
        reasons
    }

    /// A new password or a narrower permission for the user who is applying would fail every later call.
    pub(super) fn may_lock_out(&self, id: &ObjectId) -> bool {
        let is_first_access = || !self.before.state.contains_key(id) && self.own_permission(id.vhost()).is_some();
        Some(&id.name) == self.before.user.as_ref()
            && match id.kind {
                Kind::Permission => !is_first_access() && !self.after.get(id).is_some_and(is_full),
                kind => kind == Kind::User,
            }
    }

    /// Whether the calls before this change of the user's own permission may need what only the new one grants.
    pub(super) fn must_widen(&self, id: &ObjectId) -> bool {
        let needs_rights = |Change { object, .. }: &Change| {
            object.vhost == id.vhost
                && matches!(object.kind, Kind::Queue | Kind::Exchange | Kind::Binding | Kind::Parameter)
        };
        id.kind == Kind::Permission
            && self.before.state.get(id).is_some_and(|old| !is_full(old))
            && self.changes.iter().any(needs_rights)
    }

    /// A permission that grants what the old or the new one does.
    pub(super) fn widened(&self, id: &ObjectId) -> Value {
        let either = |right| self.patterns(id, right).map(|own| format!("(?:{own})")).collect::<Vec<_>>().join("|");
        RIGHTS.into_iter().map(|right| (right, either(right))).collect()
    }

    /// There is none to check in a new vhost, whose creator is given every right.
    fn own_permission(&self, vhost: &str) -> Option<ObjectId> {
        let exists = self.before.state.contains_key(&ObjectId::new(Kind::Vhost, None, vhost));
        Some(ObjectId::new(Kind::Permission, Some(vhost), self.before.user.as_deref().filter(|_| exists)?))
    }

    /// The old pattern and the new. An empty one grants nothing.
    fn patterns(&self, permission: &ObjectId, right: &str) -> impl Iterator<Item = &str> {
        let sides = [&self.before.state, &self.after].map(|state| state.get(permission)?[right].as_str());
        sides.into_iter().flatten().filter(|pattern| !pattern.is_empty())
    }

    fn rights_needed(&self, Change { action, object: id, .. }: &Change) -> Vec<(&'static str, String)> {
        let fields = self.after.get(id).or(self.before.state.get(id)).unwrap_or(&Value::Null);
        let outlet = match id.kind {
            Kind::Queue => "x-dead-letter-exchange",
            Kind::Exchange => "alternate-exchange",
            Kind::Binding => return ["read", "write"].into_iter().zip(ends(id, fields).map(|end| end.name)).collect(),
            _ => return Vec::new(),
        };
        let mut rights = vec![("configure", id.name.clone())];
        if let Some(exchange) = fields["arguments"][outlet].as_str().filter(|_| *action != Action::Delete) {
            let exchange = if exchange.is_empty() { "amq.default" } else { exchange };
            rights.extend([("read", id.name.clone()), ("write", exchange.to_owned())]);
        }
        rights
    }
}

fn is_full(permission: &Value) -> bool {
    RIGHTS.iter().all(|right| permission[right].as_str().is_some_and(Permission::allows_everything))
}
