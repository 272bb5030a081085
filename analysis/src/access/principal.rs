//! Who a user is, among several clusters.

use std::fmt;

use lagomorph_core::model::Subject;
use serde::Serialize;

/// A user of the broker's own.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[non_exhaustive]
pub struct Principal {
    /// The name.
    pub user: String,
    /// The cluster that has this user, where several are joined. One of the same name in another is somebody else.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
}

impl Principal {
    pub(crate) fn subject(&self) -> Subject {
        Subject::user(&self.user).in_cluster(self.cluster.as_deref())
    }
}

impl fmt::Display for Principal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.user)?;
        self.cluster.as_ref().map_or(Ok(()), |cluster| write!(f, "@{cluster}"))
    }
}
