//! What users may do in a vhost.

use serde::{Deserialize, Serialize};

use super::fields::Fields;
use super::origin::{DEFAULT_VHOST, Origin};

/// One of the three parts of a permission.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Right {
    /// Declaring and deleting.
    Configure,
    /// Publishing to an exchange, and binding something as a destination.
    Write,
    /// Consuming, and binding an exchange as a source.
    Read,
}

impl Right {
    /// All three.
    pub const ALL: [Self; 3] = [Self::Configure, Self::Write, Self::Read];

    /// Its field in a permission.
    pub fn name(self) -> &'static str {
        match self {
            Self::Configure => "configure",
            Self::Write => "write",
            Self::Read => "read",
        }
    }
}

/// A user's rights in a vhost, as patterns over the names of queues and exchanges. An empty pattern allows nothing.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Permission {
    /// The user.
    pub user: String,
    /// The vhost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vhost: Option<String>,
    /// What the user may declare and delete.
    pub configure: String,
    /// What the user may publish to.
    pub write: String,
    /// What the user may consume from.
    pub read: String,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Fields,
    /// Where it comes from.
    #[serde(skip)]
    pub origin: Origin,
}

impl Permission {
    /// Lets the user into the vhost, with no right to any object.
    pub fn new(user: impl Into<String>) -> Self {
        Self {
            user: user.into(),
            vhost: None,
            configure: String::new(),
            write: String::new(),
            read: String::new(),
            extra: Fields::default(),
            origin: Origin::default(),
        }
    }

    /// Every right to every object.
    pub fn unrestricted(user: impl Into<String>) -> Self {
        Self::new(user).configure(".*").write(".*").read(".*")
    }

    /// Sets what the user may declare and delete.
    #[must_use]
    pub fn configure(self, pattern: impl Into<String>) -> Self {
        Self { configure: pattern.into(), ..self }
    }

    /// Sets what the user may publish to.
    #[must_use]
    pub fn write(self, pattern: impl Into<String>) -> Self {
        Self { write: pattern.into(), ..self }
    }

    /// Sets what the user may consume from.
    #[must_use]
    pub fn read(self, pattern: impl Into<String>) -> Self {
        Self { read: pattern.into(), ..self }
    }

    /// The pattern for one right.
    pub fn pattern(&self, right: Right) -> &str {
        match right {
            Right::Configure => &self.configure,
            Right::Write => &self.write,
            Right::Read => &self.read,
        }
    }

    /// The same, to change it.
    pub fn pattern_mut(&mut self, right: Right) -> &mut String {
        match right {
            Right::Configure => &mut self.configure,
            Right::Write => &mut self.write,
            Right::Read => &mut self.read,
        }
    }

    /// Whether all three patterns are a usual spelling of "every name".
    pub fn is_unrestricted(&self) -> bool {
        Right::ALL.into_iter().all(|right| self.allows_everything(right))
    }

    /// Whether the pattern for one right is a usual spelling of "every name".
    pub fn allows_everything(&self, right: Right) -> bool {
        let pattern = self.pattern(right);
        let unanchored = pattern.trim_start_matches('^').trim_end_matches('$');
        matches!(unanchored, ".*" | ".+" | "(.*)") || matches!(pattern, "^" | "$" | ".")
    }

    /// Its vhost, which is `/` if it names none.
    pub fn vhost_name(&self) -> &str {
        self.vhost.as_deref().unwrap_or(DEFAULT_VHOST)
    }
}

/// A user's rights on one topic exchange, as patterns over routing keys.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TopicPermission {
    /// The user.
    pub user: String,
    /// The vhost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vhost: Option<String>,
    /// The exchange.
    pub exchange: String,
    /// The keys that the user may publish with.
    pub write: String,
    /// The keys that the user may bind with.
    pub read: String,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Fields,
    /// Where it comes from.
    #[serde(skip)]
    pub origin: Origin,
}

impl TopicPermission {
    /// Lets the user publish and bind on the exchange with no key at all.
    pub fn new(user: impl Into<String>, exchange: impl Into<String>) -> Self {
        Self {
            user: user.into(),
            vhost: None,
            exchange: exchange.into(),
            write: String::new(),
            read: String::new(),
            extra: Fields::default(),
            origin: Origin::default(),
        }
    }

    /// Sets the keys that the user may publish with.
    #[must_use]
    pub fn write(self, pattern: impl Into<String>) -> Self {
        Self { write: pattern.into(), ..self }
    }

    /// Sets the keys that the user may bind with.
    #[must_use]
    pub fn read(self, pattern: impl Into<String>) -> Self {
        Self { read: pattern.into(), ..self }
    }

    /// Its vhost, which is `/` if it names none.
    pub fn vhost_name(&self) -> &str {
        self.vhost.as_deref().unwrap_or(DEFAULT_VHOST)
    }
}
