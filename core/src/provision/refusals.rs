//! What can be told, before the first write, to be refused by the broker or by the options.

use base64::prelude::{BASE64_STANDARD, Engine};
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
        let mut reasons =
            Vec::from_iter(requests::unaddressable(id, fields, *action).map(|why| format!("{id}: {why}")));
        if *action == Action::Replace && matches!(id.kind, Kind::Queue | Kind::Exchange) && !self.options.replace {
            reasons.push(format!("{id} cannot change in place, and replacing is not allowed (--replace)"));
        }
        reasons.extend(self.access_refusals(id));
        if *action == Action::Delete {
            return reasons;
        }
        if self.before.exclusive.contains(id) {
            reasons.push(format!("{id} is some connection's exclusive queue"));
        }
        reasons.extend(self.bad_value(id, fields).map(|why| format!("{id}: {why}")));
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

    fn bad_value(&self, id: &ObjectId, fields: &Value) -> Option<String> {
        let new = |key: &str| {
            let old = self.before.state.get(id).map(|old| &old[key]);
            fields[key].as_str().filter(|_| old != Some(&fields[key]))
        };
        match id.kind {
            Kind::User if fields.get("password").is_some() => match fields["password"].as_str() {
                None | Some("") => Some("its password must be text that is not empty".into()),
                _ => fields.get("password_hash").map(|_| "it has both a `password` and a `password_hash`".into()),
            },
            Kind::User if self.before.user.is_some() => {
                new("password_hash").or(new("hashing_algorithm"))?;
                bad_hash(fields["password_hash"].as_str()?, fields["hashing_algorithm"].as_str()?)
            }
            Kind::Vhost => {
                let kind = new("default_queue_type")?;
                let is_known = matches!(kind, "classic" | "quorum" | "stream") || kind.starts_with("rabbit_");
                (!is_known).then(|| format!("its default queue type is `{kind}`, not `classic`, `quorum` or `stream`"))
            }
            Kind::Exchange => {
                let (kind, known) = (fields["type"].as_str()?, &self.before.exchange_types);
                let is_missing = kind.starts_with("x-") && !known.is_empty() && !known.contains(kind);
                is_missing.then(|| format!("the broker has no exchange type `{kind}`: enable its plugin"))
            }
            _ => None,
        }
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

/// The broker takes any Base64 and any algorithm's name, and then the user cannot log in.
fn bad_hash(hash: &str, algorithm: &str) -> Option<String> {
    const SALT: usize = 4;
    let Ok(bytes) = BASE64_STANDARD.decode(hash) else { return Some("its `password_hash` is not Base64".into()) };
    let digest = match algorithm.strip_prefix("rabbit_password_hashing_") {
        _ if hash.is_empty() => return None,
        Some("sha256") => 32,
        Some("sha512") => 64,
        Some("md5") => 16,
        // A plugin may add one.
        Some(_) => return None,
        None => {
            return Some(format!("`{algorithm}` is not a hashing algorithm, as `rabbit_password_hashing_sha512` is"));
        }
    };
    (bytes.len() != SALT + digest).then(|| format!("its `password_hash` is not as long as one made by `{algorithm}`"))
}
