//! Runtime parameters, in which a broker keeps shovels, federation upstreams, limits and operator policies.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::fields::Fields;
use super::link_users::LinkUsers;
use super::origin::{DEFAULT_VHOST, Origin};
use super::policy::Policy;
use super::subject::{Subject, SubjectKind};
use crate::redact;

/// A value that a component keeps in a vhost. `Debug` hides the secrets in it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Parameter {
    /// Such as `shovel`, `federation-upstream`, `operator_policy` or `vhost-limits`.
    pub component: String,
    /// The name.
    pub name: String,
    /// The vhost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vhost: Option<String>,
    /// The value, with any URI as it was written.
    pub value: Value,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Fields,
    /// The users in its URIs, from before those [lost their logins](Self::remember_users).
    #[serde(skip)]
    pub link_users: LinkUsers,
    /// Where it comes from.
    #[serde(skip)]
    pub origin: Origin,
}

impl Parameter {
    /// The component of a dynamic shovel.
    pub const SHOVEL: &str = "shovel";
    /// The component of a federation upstream.
    pub const UPSTREAM: &str = "federation-upstream";
    /// The component of an operator policy.
    pub const OPERATOR_POLICY: &str = "operator_policy";
    /// The component of a vhost's limits.
    pub const VHOST_LIMITS: &str = "vhost-limits";
    /// The component of the mark that the broker keeps, under an exchange's name, while it deletes that exchange.
    ///
    /// An HTTP client that goes away during the deletion leaves the mark there until a node restarts. Meanwhile the
    /// broker answers a declaration of that exchange with success, and makes nothing.
    pub const DELETION_MARK: &str = "exchange-delete-in-progress";

    /// A parameter for the client's vhost.
    pub fn new(component: impl Into<String>, name: impl Into<String>, value: impl Into<Value>) -> Self {
        Self {
            component: component.into(),
            name: name.into(),
            vhost: None,
            value: value.into(),
            extra: Fields::default(),
            link_users: LinkUsers::default(),
            origin: Origin::default(),
        }
    }

    /// Notes the users in its URIs, if they still have any. Call it before removing their logins.
    pub fn remember_users(&mut self) {
        let users = LinkUsers::of(&self.value);
        if !users.is_empty() {
            self.link_users = users;
        }
    }

    /// Whether it is a dynamic shovel.
    pub fn is_shovel(&self) -> bool {
        self.component == Self::SHOVEL
    }

    /// The operator policy that it holds, if it is one.
    pub fn operator_policy(&self) -> Option<Policy> {
        let mut body = self.value.as_object().filter(|_| self.component == Self::OPERATOR_POLICY)?.clone();
        body.insert("name".into(), self.name.clone().into());
        let policy: Policy = serde_json::from_value(body.into()).ok()?;
        Some(Policy { vhost: self.vhost.clone(), origin: self.origin.clone(), is_operator: true, ..policy })
    }

    /// The parameter in which a definitions file holds an operator policy.
    pub fn of_operator_policy(policy: &Policy) -> Self {
        let parameter = Self::new(Self::OPERATOR_POLICY, &policy.name, policy.body());
        Self { vhost: policy.vhost.clone(), origin: policy.origin.clone(), ..parameter }
    }

    /// How findings refer to it.
    pub fn subject(&self) -> Subject {
        let kind = if self.is_shovel() { SubjectKind::Shovel } else { SubjectKind::Parameter };
        Subject::new(kind, self.vhost_name(), &self.name).in_cluster(self.origin.cluster.as_deref())
    }

    /// Its vhost, which is `/` if it names none.
    pub fn vhost_name(&self) -> &str {
        self.vhost.as_deref().unwrap_or(DEFAULT_VHOST)
    }
}

impl fmt::Debug for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Parameter {}", redact::copy(self))
    }
}

/// A value that the cluster keeps. `Debug` hides the secrets in it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GlobalParameter {
    /// The name.
    pub name: String,
    /// The value.
    pub value: Value,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Fields,
    /// Where it comes from.
    #[serde(skip)]
    pub origin: Origin,
}

impl fmt::Debug for GlobalParameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GlobalParameter {}", redact::copy(self))
    }
}

impl GlobalParameter {
    /// A parameter, as for [`Definitions`](super::Definitions).
    pub fn new(name: impl Into<String>, value: impl Into<Value>) -> Self {
        Self { name: name.into(), value: value.into(), extra: Fields::default(), origin: Origin::default() }
    }
}
