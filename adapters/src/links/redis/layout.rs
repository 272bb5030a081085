//! The names in Redis that the client has to know. `script/layout.lua` has all of them.

use std::hash::{BuildHasher, RandomState};

use lagomorph_core::rules::built_in::SERVER_NAME_PREFIX;

use crate::channel::DIRECT_REPLY_TO;

/// What kombu puts between the parts of a binding, and between a queue's name and a priority step.
pub const SEPARATOR: &str = "\x06\x16";
/// Matches the key of every exchange's table of bindings.
pub const EVERY_TABLE: &str = "_kombu.binding.*";
/// The list of unacknowledged entries that could not be put back. With a queue's name, it is what that queue held.
pub const UNREADABLE: &str = "_lagomorph.unreadable";
/// With a queue's name, it is the set of that queue's consumers.
pub const CONSUMERS_OF: &str = "_lagomorph.consumers.";
/// How the names start that this transport makes up.
pub const OWN_PREFIX: &str = "lagomorph-";

/// Which of a queue's four lists takes a message of this priority.
pub fn priority_step(priority: Option<u8>) -> u8 {
    priority.unwrap_or(0).min(9) / 3 * 3
}

/// The keys of a queue's four lists.
pub fn lists_of(queue: &str) -> [String; 4] {
    [0, 3, 6, 9].map(|step| if step == 0 { queue.to_owned() } else { format!("{queue}{SEPARATOR}{step}") })
}

/// The queue that a key is a list of.
pub fn queue_of(list: &str) -> &str {
    list.split_once(SEPARATOR).map_or(list, |(queue, _step)| queue)
}

/// Whether a queue of this name would take the key of something else.
pub fn is_taken(queue: &str) -> bool {
    matches!(queue, "" | "unacked" | "unacked_index" | "unacked_mutex")
        || queue.starts_with("_kombu.")
        || queue.starts_with("_lagomorph.")
        || queue.contains(SEPARATOR)
}

/// A name that no other process will make up.
pub fn unique_name() -> String {
    // An application may have seeded `fastrand`, whereas the standard library keys each hasher from the system.
    let keyed = RandomState::new();
    format!("{OWN_PREFIX}{:016x}{:016x}", keyed.hash_one(0), keyed.hash_one(1))
}

pub fn server_named_queue() -> String {
    format!("{SERVER_NAME_PREFIX}{}", unique_name())
}

pub fn reply_queue() -> String {
    format!("{DIRECT_REPLY_TO}.{}", unique_name())
}

/// Whether it is the name of a server-named queue or a reply queue that was made here, and so has a record if it exists.
pub fn is_made_up(queue: &str) -> bool {
    let reply = queue.strip_prefix(DIRECT_REPLY_TO).and_then(|rest| rest.strip_prefix('.'));
    reply.or(queue.strip_prefix(SERVER_NAME_PREFIX)).is_some_and(|rest| rest.starts_with(OWN_PREFIX))
}

/// The channel on which a fanout exchange broadcasts. Channels are shared by all databases, so it names one.
pub fn broadcast_channel(database: u32, exchange: &str, key: &str) -> String {
    if key.is_empty() { format!("/{database}.{exchange}") } else { format!("/{database}.{exchange}/{key}") }
}
