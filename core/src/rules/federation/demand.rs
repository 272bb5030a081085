//! When a link between queues moves a message.

/// How a queue's own consumers take its messages. A link is no such consumer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Demand {
    /// It has none.
    Absent,
    /// They take each message as it comes.
    KeepsUp,
    /// They have all that their prefetch allows, and further messages wait.
    FallsBehind,
}

impl Demand {
    /// Whether the queue's links draw messages from their upstreams.
    ///
    /// So a message goes along a chain of links only if every queue after the first has a consumer.
    pub fn draws(self) -> bool {
        self != Self::Absent
    }

    /// Whether the queue leaves messages for the links of which it is the upstream. Its own consumers are served first.
    pub fn leaves_messages(self) -> bool {
        self != Self::KeepsUp
    }
}
