//! The answer to "who can reach this queue?"

use lagomorph_core::model::Subject;
use serde::Serialize;

use super::caveat::Caveat;
use super::principal::Principal;
use crate::trace::Publish;

/// Which of the broker's own users can reach a queue. Those from LDAP or OAuth are not in any source.
///
/// A list is `None` if the source says nothing of the permissions in the queue's vhost.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct QueueAccess {
    /// The queue.
    pub queue: Subject,
    /// Those who can get a message into it with one routing key.
    pub writers: Option<Vec<Writer>>,
    /// Those whom only a topic permission keeps out, on a broker that does not check the keys in a `CC` header.
    pub writers_by_cc: Option<Vec<Writer>>,
    /// Those who may consume from it.
    pub readers: Option<Vec<Reader>>,
    /// Those who may consume from another queue, to which shovels or federation take this one's messages.
    pub indirect_readers: Option<Vec<IndirectReader>>,
    /// Those who may bind a queue of their own, and so get copies of what is published to it.
    pub eavesdroppers: Option<Vec<Eavesdropper>>,
    /// Those who can grant themselves anything.
    pub administrators: Option<Vec<Principal>>,
    /// What may hide further users.
    pub unknown: Vec<Caveat>,
    /// Whether a search hit its limit.
    pub truncated: bool,
}

/// A user who can get a message into a queue.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Writer {
    /// The user.
    #[serde(flatten)]
    pub who: Principal,
    /// A publish that they are allowed, and whose trace gets into the queue.
    pub witness: Publish,
}

/// A user who may consume from a queue.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Reader {
    /// The user.
    #[serde(flatten)]
    pub who: Principal,
    /// The pattern that allows it.
    pub pattern: String,
}

/// A user who may consume a queue's messages where shovels or federation take them.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct IndirectReader {
    /// The user, and the pattern that lets them consume there.
    #[serde(flatten)]
    pub reader: Reader,
    /// The nearest such queue that they may consume from.
    pub through: Subject,
}

/// A user who can get copies of a queue's messages, with a binding that does so.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Eavesdropper {
    /// The user.
    #[serde(flatten)]
    pub who: Principal,
    /// The vhost of the binding.
    pub vhost: String,
    /// The exchange that they may bind to.
    pub exchange: String,
    /// A key that they may bind with.
    pub binding_key: String,
    /// A queue that they may bind and consume from, and declare if it is not there. The empty name is a server-named one.
    pub queue: String,
}
