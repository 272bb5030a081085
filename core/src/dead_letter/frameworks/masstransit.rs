//! MassTransit moves a message from `QUEUE` to `QUEUE_error` or `QUEUE_skipped`, and keeps its routing key.

use percent_encoding::percent_decode_str;

use super::reading::{Place, error_text, seconds_at};
use crate::dead_letter::cause::{Cause, Framework};
use crate::dead_letter::view::View;

const REASON: &str = "MT-Reason";

pub(super) fn read(message: View<'_>, place: Place<'_>) -> Option<Cause> {
    let headers = message.headers;
    let cause = Cause { routing_key: Some(message.routing_key.into()), ..Cause::failure_in(Framework::MassTransit) };
    let address = headers.text("MT-Fault-InputAddress");
    let reason = headers.text(REASON);
    if reason.is_some_and(|reason| reason != "fault") {
        // Any headers of a fault are from an earlier one.
        let queue = named_like(place, "_skipped");
        return Some(Cause { reason: Cause::SKIPPED.into(), exchange: queue.clone(), queue, ..cause });
    }
    reason.or(address)?;
    // Older versions record no address.
    let queue = address.and_then(queue_at).or_else(|| named_like(place, "_error"));
    Some(Cause {
        // An endpoint's queue is behind an exchange of the same name.
        exchange: queue.clone(),
        queue,
        error: error_text(headers.text("MT-Fault-ExceptionType"), headers.text("MT-Fault-Message")),
        time: headers.text("MT-Fault-Timestamp").and_then(seconds_at),
        ..cause
    })
}

fn named_like(place: Place<'_>, suffix: &str) -> Option<String> {
    place.queue.strip_suffix(suffix).map(str::to_owned)
}

/// The queue in `rabbitmq://HOST/VHOST/NAME?OPTIONS`. That is the name, unless the option `queue` gives another.
fn queue_at(address: &str) -> Option<String> {
    let (path, options) = address.split_once('?').unwrap_or((address, ""));
    let in_options = options.split('&').find_map(|option| option.strip_prefix("queue="));
    let name = in_options.or(path.strip_prefix("queue:")).or(path.rsplit('/').next())?;
    Some(percent_decode_str(name).decode_utf8_lossy().into_owned()).filter(|name| !name.is_empty())
}

pub(super) fn is_failure_header(name: &str) -> bool {
    // Despite its name, `MT-Fault-Address` is from the sender, and says where a fault is to be reported.
    let describes_fault = name.starts_with("MT-Fault-") && name != "MT-Fault-Address";
    describes_fault || [REASON, "MT-Redelivery-Count"].contains(&name)
}
