//! One thing that a change does to messages, as callers get it.

use lagomorph_core::model::Subject;
use serde::{Serialize, Serializer};

use crate::keys::{KeySet, Keys};
use crate::trace::Publish;

/// One thing that a change does to messages. Names in its text are raw: escape them for where they are shown.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Effect {
    /// What sort of thing it is.
    pub kind: EffectKind,
    /// What will happen.
    pub message: String,
    /// The objects involved. For a route, where the messages start comes first.
    pub subjects: Vec<Subject>,
    /// The cluster that they are in, if the sources are for [several](crate::Clusters).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// Every key that it holds for, if it depends on the key. It is serialized in words.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "in_words")]
    pub keys: Option<KeySet>,
    /// A publish whose [trace](crate::Topology::trace) differs between the two topologies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub witness: Option<Publish>,
}

/// The kinds of [`Effect`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EffectKind {
    /// Queues or exchanges go, or exchanges stop taking publishes.
    Removed,
    /// A Terraform plan deletes a queue, an exchange or a vhost to make it again.
    Replaced,
    /// A client that declares a queue or an exchange as it does today gets a 406.
    DeclarationFails,
    /// Some publishes no longer reach a queue or a shovel.
    RouteLost,
    /// Some dead letters or shovelled messages no longer reach a queue or a shovel.
    ForwardingLost,
    /// A user loses a right, or a way into a queue.
    AccessLost,
    /// A user's pattern for the keys of a topic exchange is another.
    AccessChanged,
    /// A user gains a right, or a way into a queue.
    AccessGained,
    /// A setting is no longer in force.
    SettingLost,
    /// A setting has another value.
    SettingChanged,
    /// A shovel starts, stops or has another end.
    ShovelChanged,
    /// A setting comes into force.
    SettingGained,
    /// Some publishes reach a further queue or shovel.
    RouteGained,
    /// Some dead letters or shovelled messages reach a further queue or shovel.
    ForwardingGained,
    /// Something may change, but the sources cannot tell.
    Unknown,
}

impl Effect {
    pub(super) fn new(kind: EffectKind, message: String, subjects: Vec<Subject>) -> Self {
        Self { kind, message, subjects, cluster: None, keys: None, witness: None }
    }

    /// Whether its messages start in one vhost and end in another, as they can over a federation link.
    pub fn crosses_vhosts(&self) -> bool {
        let mut vhosts = self.subjects.iter().filter_map(|subject| subject.vhost.as_deref());
        vhosts.next().is_some_and(|first| vhosts.any(|other| other != first))
    }

    /// Its [`keys`](Self::keys), unless its message has said them all.
    pub fn other_keys(&self) -> Option<&KeySet> {
        self.keys.as_ref().filter(|keys| keys.0.as_exact().is_none() && keys.0 != Keys::All)
    }
}

fn in_words<S: Serializer>(keys: &Option<KeySet>, serializer: S) -> Result<S::Ok, S::Error> {
    keys.as_ref().map(KeySet::to_string).serialize(serializer)
}
