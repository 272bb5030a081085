//! A queue's length limits.

use lagomorph_core::rules::QueueSettings;

/// An amount of messages, in both of the measures that a limit can have.
#[derive(Clone, Copy)]
pub struct Load {
    pub messages: u64,
    pub bytes: u64,
}

impl Load {
    /// The same with one more message, of this size.
    pub fn plus(self, bytes: u64) -> Self {
        Self { messages: self.messages + 1, bytes: self.bytes + bytes }
    }

    pub fn exceeds(self, settings: &QueueSettings) -> bool {
        self.exceeds_share(settings, 100)
    }

    /// Whether a quorum queue that has begun to refuse messages has room enough to take them again.
    pub fn is_well_within(self, settings: &QueueSettings) -> bool {
        !self.exceeds_share(settings, 80)
    }

    fn exceeds_share(self, settings: &QueueSettings, percent: u128) -> bool {
        let exceeds = |amount: u64, limit: Option<u64>| {
            limit.is_some_and(|limit| u128::from(amount) > u128::from(limit) * percent / 100)
        };
        exceeds(self.messages, settings.max_length.set()) || exceeds(self.bytes, settings.max_length_bytes.set())
    }
}
