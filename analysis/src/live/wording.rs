//! The pieces of sentences that the live rules share.

use std::time::Duration;

use lagomorph_core::api::Consumer;

use super::{Backlog, Live};
use crate::text;

/// "1 message" or "2 messages".
pub(crate) fn count(number: u64, noun: &str) -> String {
    if number == 1 { format!("1 {noun}") } else { format!("{number} {noun}s") }
}

/// A time in the one unit that suits it.
pub(crate) fn roughly(time: Duration) -> String {
    let seconds = time.as_secs_f64();
    let (size, unit) = match time.as_secs() {
        ..90 => (1.0, "second"),
        90..5_400 => (60.0, "minute"),
        5_400..172_800 => (3_600.0, "hour"),
        _ => (86_400.0, "day"),
    };
    count((seconds / size).round().max(1.0) as u64, unit)
}

/// A rate, with a decimal only if it is small.
pub(crate) fn each_second(rate: f64) -> String {
    if rate < 9.95 { format!("{rate:.1} a second") } else { format!("{rate:.0} a second") }
}

/// A noun with the names that it stands for: "host `a`" or "hosts `a` and `b`".
pub(crate) fn named<'a>(noun: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let names = text::distinct(names);
    format!("{noun}{} {}", if names.len() == 1 { "" } else { "s" }, text::list(names))
}

/// The consumers of one queue that get its messages.
pub(crate) struct Consumers<'a> {
    pub listed: Vec<&'a Consumer>,
    number: u64,
}

impl<'a> Consumers<'a> {
    pub fn of(live: &Live<'a>, backlog: &Backlog<'_>) -> Self {
        let listed = live.active_consumers(backlog.id);
        let number = if listed.is_empty() { backlog.seen.now.consumers.unwrap_or(1) } else { listed.len() as u64 };
        Self { listed, number }
    }

    /// "3 consumers on host `w2`". A shovel inside the broker has no host.
    pub fn phrase(&self) -> String {
        let hosts = self.listed.iter().filter_map(|consumer| consumer.channel.as_ref()?.peer_host.as_deref());
        let hosts: Vec<_> = hosts.filter(|host| *host != "undefined").collect();
        let who = if self.number == 1 { "consumer".into() } else { count(self.number, "consumer") };
        if hosts.is_empty() { who } else { format!("{who} on {}", named("host", hosts)) }
    }

    /// The form of a verb that agrees with the phrase.
    pub fn verb(&self, for_one: &'static str, for_several: &'static str) -> &'static str {
        if self.number == 1 { for_one } else { for_several }
    }

    /// ", over connection `…` of user `…`", or nothing if the broker named none.
    pub fn connections(&self) -> String {
        let channels = || self.listed.iter().filter_map(|consumer| consumer.channel.as_ref());
        let names: Vec<_> = channels().filter_map(|channel| channel.connection_name.as_deref()).collect();
        let users: Vec<_> = channels().filter_map(|channel| channel.user.as_deref()).collect();
        if names.is_empty() || users.is_empty() {
            return String::new();
        }
        format!(", over {} of {}", named("connection", names), named("user", users))
    }
}
