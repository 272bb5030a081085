//! NServiceBus records the queue, the exception and the time in headers.

use super::reading::{Place, error_text, seconds_at};
use crate::dead_letter::cause::{Cause, Framework};
use crate::dead_letter::view::View;

const QUEUE: &str = "NServiceBus.FailedQ";
const TIME: &str = "NServiceBus.TimeOfFailure";
/// These count the attempts that a message has used up.
const RETRIES: [&str; 3] = ["NServiceBus.Retries", "NServiceBus.Retries.Timestamp", "NServiceBus.FLRetries"];

pub(super) fn read(message: View<'_>, place: Place<'_>) -> Option<Cause> {
    let headers = message.headers;
    let queue = place.queue_at(headers.text(QUEUE)?);
    let kind = headers.text("NServiceBus.ExceptionInfo.ExceptionType");
    Some(Cause {
        queue: Some(queue),
        error: error_text(kind, headers.text("NServiceBus.ExceptionInfo.Message")),
        time: headers.text(TIME).and_then(time_of),
        ..Cause::failure_in(Framework::NServiceBus)
    })
}

/// The time is in UTC, and has a colon before its microseconds: `2026-12-26 07:41:09:123456 Z`.
fn time_of(text: &str) -> Option<u64> {
    let (whole_seconds, _) = text.rsplit_once(':')?;
    seconds_at(whole_seconds)
}

pub(super) fn is_failure_header(name: &str) -> bool {
    name.starts_with("NServiceBus.ExceptionInfo.") || [QUEUE, TIME].contains(&name) || RETRIES.contains(&name)
}
