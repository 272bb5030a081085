//! What a replay reports.

use std::collections::BTreeMap;

use lagomorph_core::Error;
use lagomorph_core::dead_letter::Obstacle;
use serde::Serialize;

/// What a replay has done, or in a dry run would do.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Replayed {
    /// The ready messages in the queue at the start.
    pub ready: u64,
    /// Those that were looked at.
    pub fetched: u64,
    /// How many went to each queue.
    pub replayed: BTreeMap<String, u64>,
    /// How many of those have their queue's name as their routing key, in place of the one that they had.
    ///
    /// The user may not make the exchange that keeps a key, or only the queue's name was safe.
    pub rekeyed: u64,
    /// Those that passed the filters and are still in the queue.
    pub left: Vec<Left>,
    /// How many of the messages that stayed were [altered](super::Peeked::altered).
    pub altered: u64,
    /// What ended the replay early. The messages that were in hand may now be in both queues.
    pub failure: Option<Error>,
}

/// Messages that could not be replayed, for one reason.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Left {
    /// The queue that they would have gone to, if there is one.
    pub to: Option<String>,
    /// The reason.
    #[serde(skip)]
    pub obstacle: Obstacle,
    /// Both of those, in words.
    pub why: String,
    /// Their number.
    pub count: u64,
}

impl Replayed {
    pub(super) fn note_replayed(&mut self, to: &str, keeps_key: bool) {
        self.rekeyed += u64::from(!keeps_key);
        *self.replayed.entry(to.to_owned()).or_default() += 1;
    }

    pub(super) fn note_left(&mut self, to: Option<&str>, obstacle: Obstacle) {
        Left::count(&mut self.left, to, obstacle);
    }
}

impl Left {
    /// Adds one message to the group of those like it.
    pub(super) fn count(groups: &mut Vec<Self>, to: Option<&str>, obstacle: Obstacle) {
        if let Some(alike) = groups.iter_mut().find(|left| left.to.as_deref() == to && left.obstacle == obstacle) {
            alike.count += 1;
            return;
        }
        let why = match (to, &obstacle) {
            (None, _) | (_, Obstacle::Objection(_)) => obstacle.to_string(),
            (Some(queue), _) => format!("not sent to `{queue}`: {obstacle}"),
        };
        groups.push(Self { to: to.map(str::to_owned), obstacle, why, count: 1 });
    }
}
