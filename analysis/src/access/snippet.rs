//! Permissions to put into a desired state.

use lagomorph_core::model::{Permission, TopicPermission};
use serde::Serialize;

/// A part of a definitions file, which serialises as one.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Snippet {
    /// Each takes the place of the user's permission in its vhost.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub permissions: Vec<Permission>,
    /// Each takes the place of the user's on its exchange.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub topic_permissions: Vec<TopicPermission>,
}

impl Snippet {
    /// Whether it has no entry.
    pub fn is_empty(&self) -> bool {
        self.permissions.is_empty() && self.topic_permissions.is_empty()
    }
}

/// A permission with no right to any object.
pub(super) fn blank_permission(user: &str, vhost: &str) -> Permission {
    let mut permission = Permission::new(user);
    permission.vhost = Some(vhost.into());
    permission
}
