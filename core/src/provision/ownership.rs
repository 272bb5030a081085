//! Which objects a desired state manages, on a broker that it shares with others.

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::object::{Key, Object};
use crate::error::{Error, Result};
use crate::model::ObjectKind as Kind;

/// What a desired state manages. The default is everything.
///
/// Any other object is neither made, changed nor pruned. A pattern matches whole names, with `*` and `?` as wildcards.
/// It may start with `queue:`, `exchange:`, `policy:`, `parameter:`, `user:`, `permission:` or `vhost:`. A binding goes by
/// its destination, and a permission by its user. A `vhost:` pattern also matches all that is in the vhost.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ownership {
    /// If there is one, nothing in another vhost is managed.
    pub vhost: Option<String>,
    /// If there are any, only what matches one is managed.
    pub only: Vec<String>,
    /// What matches one is not managed.
    pub ignore: Vec<String>,
}

impl Ownership {
    /// The pattern that matches every object of a kind, if there is one.
    pub fn pattern_for(kind: Kind) -> Option<String> {
        Some(format!("{}:*", prefix_of(kind)?))
    }

    /// `queues:a` is a slip for `queue:a`. Taken for a name it would match nothing, and a drift check would pass.
    pub(super) fn require_known_prefixes(&self) -> Result<()> {
        for pattern in self.only.iter().chain(&self.ignore) {
            let Some((plural, name)) = pattern.split_once(':') else { continue };
            let singular = if plural == "policies" { Some("policy") } else { plural.strip_suffix('s') };
            if let Some(prefix) = singular.filter(|singular| PREFIXES.contains(singular)) {
                return Err(Error::InvalidInput(format!(
                    "`{plural}:` is not a kind of object; write `{prefix}:{name}`, or `{plural}?{name}` if the name starts so"
                )));
            }
        }
        Ok(())
    }
}

const VHOST: &str = "vhost";
const USER: &str = "user";
const PREFIXES: [&str; 7] = ["queue", "exchange", "policy", "parameter", USER, "permission", VHOST];

fn prefix_of(kind: Kind) -> Option<&'static str> {
    match kind {
        Kind::Queue => Some("queue"),
        Kind::Exchange => Some("exchange"),
        Kind::Policy | Kind::OperatorPolicy => Some("policy"),
        Kind::Parameter | Kind::GlobalParameter | Kind::VhostLimit => Some("parameter"),
        Kind::User | Kind::UserLimit => Some(USER),
        Kind::Permission | Kind::TopicPermission => Some("permission"),
        Kind::Vhost | Kind::Binding => None,
    }
}

/// An [`Ownership`] that is ready to be asked.
pub(super) struct Territory<'a> {
    vhost: Option<&'a str>,
    only: Vec<Glob<'a>>,
    ignore: Vec<Glob<'a>>,
}

struct Glob<'a> {
    prefix: Option<&'a str>,
    name: WildMatch,
}

impl<'a> Territory<'a> {
    pub fn of(ownership: &'a Ownership) -> Self {
        let compile = |patterns: &'a [String]| patterns.iter().map(|pattern| Glob::new(pattern)).collect();
        Self { vhost: ownership.vhost.as_deref(), only: compile(&ownership.only), ignore: compile(&ownership.ignore) }
    }

    pub fn manages(&self, object: &Object) -> bool {
        let key = match object {
            Object::Binding(binding) => {
                let kind = if binding.is_to_queue() { Kind::Queue } else { Kind::Exchange };
                Key::in_vhost(kind, binding.vhost_name(), &binding.destination)
            }
            _ => object.key(),
        };
        self.covers(key)
    }

    pub fn manages_vhost(&self, name: &str) -> bool {
        self.covers(Key::global(Kind::Vhost, name))
    }

    /// Whether an object that the desired state lacks is its to delete.
    ///
    /// Whoever has an exchange that is ignored may have bound it to one of our queues.
    pub fn may_prune(&self, object: &Object) -> bool {
        let has_ignored_source = match object {
            Object::Binding(own) => self.ignores(Key::in_vhost(Kind::Exchange, own.vhost_name(), &own.source)),
            _ => false,
        };
        self.manages(object) && !has_ignored_source
    }

    /// Whether a policy is ignored as a policy, which says that its effect on managed queues is known and wanted.
    pub fn accepts(&self, policy: Key<'_>) -> bool {
        self.ignore.iter().any(|glob| glob.prefix == prefix_of(Kind::Policy) && glob.matches(policy))
    }

    fn covers(&self, key: Key<'_>) -> bool {
        let is_elsewhere = self.vhost.zip(key.own_vhost()).is_some_and(|(named, own)| named != own);
        // A vhost is needed by whatever is managed in it, so only a pattern for vhosts can leave it out.
        let mut only = self.only.iter().filter(|glob| key.kind != Kind::Vhost || glob.prefix == Some(VHOST)).peekable();
        let is_chosen = only.peek().is_none() || only.any(|glob| glob.matches(key));
        is_chosen && !is_elsewhere && !self.ignores(key)
    }

    fn ignores(&self, key: Key<'_>) -> bool {
        self.ignore.iter().any(|glob| glob.matches(key))
    }
}

impl<'a> Glob<'a> {
    /// Names hold colons too, so only a known word is a prefix.
    fn new(pattern: &'a str) -> Self {
        match pattern.split_once(':').filter(|(prefix, _)| PREFIXES.contains(prefix)) {
            Some((prefix, name)) => Self { prefix: Some(prefix), name: WildMatch::new(name) },
            None => Self { prefix: None, name: WildMatch::new(pattern) },
        }
    }

    fn matches(&self, key: Key<'_>) -> bool {
        match self.prefix {
            Some(VHOST) => key.own_vhost().is_some_and(|vhost| self.name.matches(vhost)),
            Some(USER) if matches!(key.kind, Kind::Permission | Kind::TopicPermission) => self.name.matches(key.name),
            Some(_) => self.prefix == prefix_of(key.kind) && self.name.matches(key.name),
            None => key.kind != Kind::Vhost && self.name.matches(key.name),
        }
    }
}
