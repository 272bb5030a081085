//! What the readers of all frameworks share.

use std::time::SystemTime;

use crate::dead_letter::moment::parse_moment;
use crate::dead_letter::survey::Survey;
use crate::model::Fields;

/// Where a dead letter is now. Some frameworks record too little for its origin to be found without that.
#[derive(Debug, Clone, Copy)]
pub struct Place<'a> {
    /// The queue that holds it.
    pub queue: &'a str,
    /// That queue's vhost.
    pub survey: &'a dyn Survey,
}

impl Place<'_> {
    pub(super) fn has_other_queue(&self, name: &str) -> bool {
        name != self.queue && self.survey.queue(name).is_some()
    }

    /// The other queues that a publish reaches, or none if that cannot be told.
    pub(super) fn reached_by(&self, exchange: &str, key: &str, headers: &Fields) -> Vec<String> {
        if exchange.is_empty() {
            return vec![key.to_owned()];
        }
        let mut queues = self.survey.subscribers(exchange, key, headers);
        queues.retain(|queue| queue != self.queue);
        queues
    }

    /// The queue of an address that may have a machine or an exchange after an `@`.
    pub(super) fn queue_at(&self, address: &str) -> String {
        match address.split_once('@') {
            Some((queue, _)) if !self.has_other_queue(address) => queue.to_owned(),
            _ => address.to_owned(),
        }
    }
}

/// An error in the form that Java, .NET and PHP all print: its type, a colon and its message.
pub(super) fn error_text(kind: Option<&str>, message: Option<&str>) -> Option<String> {
    let parts = [kind, message].into_iter().flatten().map(str::trim).filter(|part| !part.is_empty());
    Some(Vec::from_iter(parts).join(": ")).filter(|text| !text.is_empty())
}

/// The type and message from a .NET exception's full text. An aggregate only wraps the exception that matters.
pub(super) fn dotnet_error(full_text: &str) -> Option<String> {
    let mut text = full_text;
    while text.starts_with("System.AggregateException")
        && let Some((_, inner)) = text.split_once("---> ")
    {
        text = inner;
    }
    error_text(None, text.lines().next())
}

/// A written time, in seconds since 1970.
pub(super) fn seconds_at(text: &str) -> Option<u64> {
    Some(parse_moment(text)?.duration_since(SystemTime::UNIX_EPOCH).ok()?.as_secs())
}
