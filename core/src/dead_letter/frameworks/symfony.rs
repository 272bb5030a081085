//! Symfony Messenger records a failure in stamps. Its default serializer puts those in the body, and its other in headers.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::php;
use super::reading::{Place, error_text, seconds_at};
use crate::dead_letter::cause::{Cause, Framework};
use crate::dead_letter::obstacle::Obstacle;
use crate::dead_letter::view::View;

const ENVELOPE: &[u8] = br#"O:36:\"Symfony\\Component\\Messenger\\Envelope\""#;
const HEADER_PREFIX: &str = "X-Message-Stamp-";
/// A message that fails while it has this stamp is dropped, and not sent to the failure transport again.
const SENT_TO_FAILURE: &str = r"Symfony\Component\Messenger\Stamp\SentToFailureTransportStamp";
/// The last of these is from the final failure. It has a count of 0, so the retries start afresh.
const REDELIVERY: &str = r"Symfony\Component\Messenger\Stamp\RedeliveryStamp";
const ERROR_DETAILS: &str = r"Symfony\Component\Messenger\Stamp\ErrorDetailsStamp";
/// Holds a signature of the body and its stamps, which an edit would break.
const SIGNATURE: &str = "Body-Sign";

pub(super) fn read(message: View<'_>, place: Place<'_>) -> Option<Cause> {
    let serialized = serialized_envelope(message.body);
    let envelope = serialized.as_deref().and_then(php::Document::parse);
    let last_stamp = |class: &str| match &envelope {
        Some(envelope) => envelope.root().get("stamps")?.get(class)?.last().map(php::Node::to_json),
        None => {
            let stamps = message.headers.text(&format!("{HEADER_PREFIX}{class}"))?;
            serde_json::from_str::<Vec<Value>>(stamps).ok()?.pop()
        }
    };
    let sent = last_stamp(SENT_TO_FAILURE)?;
    let details = last_stamp(ERROR_DETAILS).unwrap_or_default();
    let cause = Cause {
        error: error_text(details["exceptionClass"].as_str(), details["exceptionMessage"].as_str()),
        time: last_stamp(REDELIVERY).and_then(|stamp| time_of(&stamp["redeliveredAt"])),
        ..Cause::failure_in(Framework::Symfony)
    };
    Some(cause.among(origins(message, sent["originalReceiverName"].as_str(), place)))
}

/// A stamp names only the transport. The queue shows in the routing key, or in the name of the wait before a retry.
fn origins(message: View<'_>, transport: Option<&str>, place: Place<'_>) -> Vec<String> {
    let key = message.routing_key;
    let last_wait = message.history.deaths().iter().find(|death| death.queue.ends_with("_retry"));
    let retried_in = last_wait.map(|death| queues_named_in(&death.queue, place)).unwrap_or_default();
    if place.has_other_queue(key) && (retried_in.is_empty() || retried_in.iter().any(|queue| queue == key)) {
        return vec![key.to_owned()];
    }
    if retried_in.is_empty() {
        return Vec::from_iter(transport.filter(|name| place.has_other_queue(name)).map(str::to_owned));
    }
    retried_in
}

/// The queues that fit `delay_EXCHANGE_QUEUE_MILLISECONDS_retry`, in which either name may have underscores.
fn queues_named_in(wait_queue: &str, place: Place<'_>) -> Vec<String> {
    let Some((names, _milliseconds)) = wait_queue.trim_end_matches("_retry").rsplit_once('_') else {
        return Vec::new();
    };
    let endings = names.match_indices('_').map(|(at, _)| &names[at + 1..]);
    endings.filter(|name| place.has_other_queue(name)).map(str::to_owned).collect()
}

/// A time as text, or as PHP's object. One in a zone that has only a name, such as `Europe/Paris`, is not read.
fn time_of(time: &Value) -> Option<u64> {
    if let Some(text) = time.as_str() {
        return seconds_at(text);
    }
    let offset = match time["timezone"].as_str()? {
        "UTC" | "Etc/UTC" | "GMT" | "Z" => "Z",
        offset if offset.starts_with(['+', '-']) => offset,
        _ => return None,
    };
    seconds_at(&format!("{}{offset}", time["date"].as_str()?))
}

pub(super) fn is_failure_header(name: &str) -> bool {
    name.strip_prefix(HEADER_PREFIX) == Some(SENT_TO_FAILURE)
}

pub(super) fn fresh_body(message: View<'_>) -> Result<Option<Vec<u8>>, Obstacle> {
    if message.headers.contains_key(SIGNATURE) {
        return Err(Obstacle::MarkedAsFailed);
    }
    let Some(serialized) = serialized_envelope(message.body) else { return Ok(None) };
    let envelope = php::Document::parse(&serialized).ok_or(Obstacle::MarkedAsFailed)?;
    let stamps = envelope.root().get("stamps").ok_or(Obstacle::MarkedAsFailed)?;
    let fresh = php::add_slashes(&envelope.without(stamps, SENT_TO_FAILURE).ok_or(Obstacle::MarkedAsFailed)?);
    Ok(Some(if message.body.starts_with(ENVELOPE) { fresh } else { BASE64_STANDARD.encode(fresh).into_bytes() }))
}

/// What `serialize` gave. The body is that with slashes added, and also in base64 if it is not UTF-8.
fn serialized_envelope(body: &[u8]) -> Option<Vec<u8>> {
    /// The first bytes of [`ENVELOPE`], in base64.
    const ENCODED_START: &[u8] = b"TzozNjpc";
    if body.starts_with(ENCODED_START) {
        let decoded = BASE64_STANDARD.decode(body).ok()?;
        return decoded.starts_with(ENVELOPE).then(|| php::strip_slashes(&decoded));
    }
    body.starts_with(ENVELOPE).then(|| php::strip_slashes(body))
}
