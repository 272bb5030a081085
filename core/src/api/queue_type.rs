use serde::{Deserialize, Serialize};

/// How a queue stores its messages.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum QueueType {
    /// On one node.
    Classic,
    /// Replicated with Raft.
    Quorum,
    /// As a replicated log, which consuming does not shorten.
    Stream,
    /// A plugin's type, or one that is newer than this library.
    #[serde(untagged)]
    Other(String),
}

impl QueueType {
    /// The name that the broker uses.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Classic => "classic",
            Self::Quorum => "quorum",
            Self::Stream => "stream",
            Self::Other(name) => name,
        }
    }
}
