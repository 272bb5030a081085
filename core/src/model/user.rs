//! Users in the broker's own database.

use serde::{Deserialize, Serialize};

use super::fields::Fields;
use super::origin::Origin;
use crate::decode;
use crate::names::Names;
use crate::secret::Secret;

/// A user.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct User {
    /// The name.
    pub name: String,
    /// Such as `management`, `policymaker`, `monitoring` and `administrator`.
    #[serde(default, deserialize_with = "decode::tags")]
    pub tags: Vec<String>,
    /// The password in the clear, which a file may give and a broker never does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password: Option<Secret>,
    /// The salt and the hash, in Base64. It is empty for a user who has no password.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password_hash: Option<Secret>,
    /// Such as `rabbit_password_hashing_sha256`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hashing_algorithm: Option<String>,
    /// `max-connections` and `max-channels`.
    #[serde(default, skip_serializing_if = "Fields::is_empty")]
    pub limits: Fields,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Fields,
    /// Where it comes from.
    #[serde(skip)]
    pub origin: Origin,
}

impl User {
    /// A user for a desired state, who keeps whatever password they have.
    pub fn new(name: impl Into<String>, tags: impl Names) -> Self {
        Self {
            name: name.into(),
            tags: tags.into_names(),
            password: None,
            password_hash: None,
            hashing_algorithm: None,
            limits: Fields::default(),
            extra: Fields::default(),
            origin: Origin::default(),
        }
    }

    /// Sets the password. [`apply`](crate::Client::apply) and an import send it as it is, for the broker to validate and hash.
    #[must_use]
    pub fn password(self, password: impl Into<Secret>) -> Self {
        Self { password: Some(password.into()), ..self }
    }

    /// Whether the user has the tag `administrator`.
    pub fn is_administrator(&self) -> bool {
        self.tags.iter().any(|tag| tag == "administrator")
    }
}
