//! Spring AMQP's `RepublishMessageRecoverer` records an exchange and a key, but no queue and no time.

use super::reading::{Place, error_text};
use crate::dead_letter::cause::{Cause, Framework};
use crate::dead_letter::view::View;

const EXCHANGE: &str = "x-original-exchange";
const ROUTING_KEY: &str = "x-original-routingKey";
const MESSAGE: &str = "x-exception-message";
const STACK_TRACE: &str = "x-exception-stacktrace";
/// From version 3.2, an application counts a message's retries here, as it did in `x-death` before.
const RETRIES: &str = "retry-count";

pub(super) fn read(message: View<'_>, place: Place<'_>) -> Option<Cause> {
    let headers = message.headers;
    // Applications use the two headers of the address for purposes of their own, so those alone are no failure.
    if !headers.contains_key(STACK_TRACE) && !headers.contains_key(MESSAGE) {
        return None;
    }
    let exchange = headers.text(EXCHANGE)?;
    let key = headers.text(ROUTING_KEY).unwrap_or_default();
    let cause = Cause {
        exchange: Some(exchange.into()),
        routing_key: Some(key.into()),
        error: error_text(headers.text(STACK_TRACE).and_then(exception_type), headers.text(MESSAGE)),
        ..Cause::failure_in(Framework::Spring)
    };
    Some(cause.among(place.reached_by(exchange, key, headers)))
}

/// The container wraps what a listener throws, and the recorded message is that of the first cause, if there is one.
fn exception_type(stack_trace: &str) -> Option<&str> {
    let first_cause = stack_trace.lines().find_map(|line| line.strip_prefix("Caused by: "));
    first_cause.or(stack_trace.lines().next())?.split(':').next()
}

pub(super) fn is_failure_header(name: &str) -> bool {
    [EXCHANGE, ROUTING_KEY, MESSAGE, STACK_TRACE, RETRIES].contains(&name)
}
