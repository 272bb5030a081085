//! Rebus records the queue, and the exception of each attempt with its time in the host's locale.

use super::reading::{Place, dotnet_error, seconds_at};
use crate::dead_letter::cause::{Cause, Framework};
use crate::dead_letter::view::View;

const QUEUE: &str = "rbs2-source-queue";
const DETAILS: &str = "rbs2-error-details";
/// Past the limit, this sends a message back to the error queue before any handler sees it.
const DELIVERIES: &str = "rbs2-delivery-count";
/// Second-level retries go by this count.
const DEFERRALS: &str = "rbs2-defer-count";
/// The clocks of a sender and a consumer may differ by this many seconds.
const CLOCK_SKEW: u64 = 3600;

struct Attempt<'a> {
    time: Option<&'a str>,
    exception: &'a str,
}

pub(super) fn read(message: View<'_>, place: Place<'_>) -> Option<Cause> {
    let headers = message.headers;
    let queue = place.queue_at(headers.text(QUEUE)?);
    let attempt = first_attempt(headers.text(DETAILS).unwrap_or_default());
    let sent = headers.text("rbs2-senttime").and_then(seconds_at);
    Some(Cause {
        queue: Some(queue),
        error: dotnet_error(attempt.exception),
        time: attempt.time.and_then(|time| local_time(time, sent)),
        ..Cause::failure_in(Framework::Rebus)
    })
}

/// Rebus 8 starts with `5 unhandled exceptions: TIME: `. Earlier versions write an aggregate exception, with no time.
fn first_attempt(details: &str) -> Attempt<'_> {
    let after_count = details.trim_start_matches(|sign: char| sign.is_ascii_digit());
    match after_count.strip_prefix(" unhandled exceptions: ").and_then(|attempts| attempts.split_once(": ")) {
        Some((time, exception)) => Attempt { time: Some(time), exception },
        None => Attempt { time: None, exception: details },
    }
}

/// Reads a time such as `12/26/2026 7:41:09 AM +00:00` or `26.12.2026 07:41:09 +01:00`.
///
/// Where the day and the month could be swapped, it is the first reading that is not before the message was sent.
fn local_time(text: &str, sent: Option<u64>) -> Option<u64> {
    let (local, offset) = text.rsplit_once(' ')?;
    let digits = local.split(|sign: char| !sign.is_ascii_digit());
    let numbers: Vec<u32> = digits.filter_map(|number| number.parse().ok()).collect();
    let [first, second, third, hour, minute, seconds] = numbers[..] else { return None };
    let words: String = local.chars().filter(|sign| sign.is_alphabetic()).collect();
    let hour = match &*words.to_ascii_uppercase() {
        "" => hour,
        "AM" => hour % 12,
        "PM" => hour % 12 + 12,
        _ => return None,
    };
    let on = |year: u32, month: u32, day: u32| {
        seconds_at(&format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{seconds:02}{offset}"))
    };
    if let Some(time) = on(first, second, third) {
        return Some(time);
    }
    match (on(third, first, second), on(third, second, first)) {
        (Some(one), Some(other)) if one != other => {
            let earliest = sent?.saturating_sub(CLOCK_SKEW);
            [one, other].into_iter().filter(|time| *time >= earliest).min()
        }
        (one, other) => one.or(other),
    }
}

pub(super) fn is_failure_header(name: &str) -> bool {
    [QUEUE, DETAILS, DELIVERIES, DEFERRALS].contains(&name)
}
