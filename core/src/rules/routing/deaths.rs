//! How a dead letter's past bears on where it goes.

use crate::rules::fate::Death;

/// One death of a message.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DeathNote<'a> {
    /// Where it died.
    pub queue: &'a str,
    /// Why.
    pub death: Death,
    /// The exchange that it had come through.
    pub exchange: &'a str,
}

/// The headers that tell a message's first death and its last. Unlike `x-death`, a headers exchange can route by them.
pub fn death_headers<'a>(first: DeathNote<'a>, last: DeathNote<'a>) -> [(&'static str, &'a str); 6] {
    [
        ("x-first-death-queue", first.queue),
        ("x-first-death-reason", first.death.reason()),
        ("x-first-death-exchange", first.exchange),
        ("x-last-death-queue", last.queue),
        ("x-last-death-reason", last.death.reason()),
        ("x-last-death-exchange", last.exchange),
    ]
}

/// Whether the broker records deaths in this header.
pub fn is_death_header(name: &str) -> bool {
    name == "x-death" || name.starts_with("x-first-death-") || name.starts_with("x-last-death-")
}

/// Whether the broker drops a dead letter on its way into a queue, because it has died there and
/// [nothing since](Death::resets_cycle) has broken the cycle.
pub fn closes_cycle<'a>(latest_first: impl IntoIterator<Item = DeathNote<'a>>, queue: &str) -> bool {
    latest_first.into_iter().take_while(|note| !note.death.resets_cycle()).any(|note| note.queue == queue)
}
