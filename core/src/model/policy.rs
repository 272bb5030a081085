//! Policies and operator policies.

use serde::{Deserialize, Serialize};
use serde_json::{Number, Value, json};

use super::fields::Fields;
use super::origin::{DEFAULT_VHOST, Origin};
use super::subject::{Subject, SubjectKind};

/// A policy or an operator policy.
///
/// ```
/// # use lagomorph_core::api::{ApplyTo, Policy};
/// let policy = Policy::new("cap", r"^orders\.").apply_to(ApplyTo::Queues).set("max-length", 10_000);
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Policy {
    /// The name.
    pub name: String,
    /// The vhost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vhost: Option<String>,
    /// A regular expression over the names of objects.
    pub pattern: String,
    /// The kinds of object that it can match.
    #[serde(default, rename = "apply-to")]
    pub apply_to: ApplyTo,
    /// Of the policies that match an object, only the highest applies. The broker also accepts fractions.
    #[serde(default = "zero")]
    pub priority: Number,
    /// The settings, such as `message-ttl`.
    #[serde(default)]
    pub definition: Fields,
    /// Whether it is an operator policy. A definitions file holds those among its parameters.
    #[serde(skip)]
    pub is_operator: bool,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Fields,
    /// Where it comes from.
    #[serde(skip)]
    pub origin: Origin,
}

fn zero() -> Number {
    0.into()
}

/// The kinds of object that a [`Policy`] can match.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ApplyTo {
    /// Exchanges and queues.
    #[default]
    All,
    /// Exchanges.
    Exchanges,
    /// Queues of every type.
    Queues,
    /// Classic queues.
    ClassicQueues,
    /// Quorum queues.
    QuorumQueues,
    /// Streams.
    Streams,
    /// A value that is newer than this library.
    #[serde(untagged)]
    Other(String),
}

impl ApplyTo {
    /// Every value that the broker takes.
    pub const NAMES: [&str; 6] = ["all", "exchanges", "queues", "classic_queues", "quorum_queues", "streams"];

    /// The name that the broker uses.
    pub fn as_str(&self) -> &str {
        match self {
            Self::All => "all",
            Self::Exchanges => "exchanges",
            Self::Queues => "queues",
            Self::ClassicQueues => "classic_queues",
            Self::QuorumQueues => "quorum_queues",
            Self::Streams => "streams",
            Self::Other(name) => name,
        }
    }

    /// The value that the broker knows by this name.
    pub fn named(name: &str) -> Self {
        let known = [Self::All, Self::Exchanges, Self::Queues, Self::ClassicQueues, Self::QuorumQueues, Self::Streams];
        known.into_iter().find(|kind| kind.as_str() == name).unwrap_or_else(|| Self::Other(name.into()))
    }
}

/// Which policy the broker says that it applies to an object.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Option<String>", into = "Option<String>")]
pub enum AppliedPolicy {
    /// The response did not say. Some views leave the field out when there is no policy, and some always do.
    #[default]
    Unknown,
    /// The response said that there is none.
    None,
    /// The policy with this name.
    Named(String),
}

impl AppliedPolicy {
    /// Whether the response did not say.
    pub fn is_unknown(&self) -> bool {
        *self == Self::Unknown
    }

    /// The policy's name, if one is known to apply.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Named(name) => Some(name),
            Self::Unknown | Self::None => None,
        }
    }
}

impl From<Option<String>> for AppliedPolicy {
    fn from(name: Option<String>) -> Self {
        name.filter(|name| !name.is_empty()).map_or(Self::None, Self::Named)
    }
}

impl From<AppliedPolicy> for Option<String> {
    fn from(policy: AppliedPolicy) -> Self {
        policy.name().map(str::to_owned)
    }
}

impl Policy {
    /// A policy of priority 0 for every object whose name matches. The broker wants at least one [setting](Self::set).
    pub fn new(name: impl Into<String>, pattern: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            vhost: None,
            pattern: pattern.into(),
            apply_to: ApplyTo::All,
            priority: zero(),
            definition: Fields::default(),
            is_operator: false,
            extra: Fields::default(),
            origin: Origin::default(),
        }
    }

    /// Narrows the kinds of object.
    #[must_use]
    pub fn apply_to(self, apply_to: ApplyTo) -> Self {
        Self { apply_to, ..self }
    }

    /// Sets the priority.
    #[must_use]
    pub fn priority(self, priority: i64) -> Self {
        Self { priority: priority.into(), ..self }
    }

    /// Adds a setting by the broker's name for it.
    #[must_use]
    pub fn set(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.definition.set(key, value);
        self
    }

    /// All but the name and the vhost: the body of a request, and the value of an operator policy in an export.
    pub(crate) fn body(&self) -> Value {
        let Self { pattern, apply_to, priority, definition, .. } = self;
        json!({ "pattern": pattern, "apply-to": apply_to, "priority": priority, "definition": definition })
    }

    /// Its priority, as a number that can be compared.
    pub fn rank(&self) -> f64 {
        self.priority.as_f64().unwrap_or_default()
    }

    /// How findings refer to it.
    pub fn subject(&self) -> Subject {
        let kind = if self.is_operator { SubjectKind::OperatorPolicy } else { SubjectKind::Policy };
        Subject::new(kind, self.vhost_name(), &self.name).in_cluster(self.origin.cluster.as_deref())
    }

    /// Its vhost, which is `/` if it names none.
    pub fn vhost_name(&self) -> &str {
        self.vhost.as_deref().unwrap_or(DEFAULT_VHOST)
    }

    /// Whether its pattern is one of the usual ways to write "every name".
    pub fn is_for_all(&self) -> bool {
        matches!(self.pattern.trim_matches(['^', '$']), "" | "." | ".*" | ".+")
    }
}
