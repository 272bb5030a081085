//! The broker's reasons for closing, as errors. This is the one place that reads its words for their meaning.

use lagomorph_core::Error;
use lagomorph_core::error::{AmqpError, AmqpErrorKind as Kind, Mismatch};
use serde_json::Value;

use super::method::Refusal;

impl Refusal {
    /// The error for whoever made the request.
    pub fn to_error(&self) -> Error {
        let kind = match self.code {
            // A node that is stopping or starting says these.
            320 | 541 => Kind::Connection,
            530 if self.is_about_a_limit() => Kind::Connection,
            403 | 530 => Kind::AccessRefused,
            404 => Kind::NotFound,
            405 => Kind::Locked,
            406 if self.words().starts_with("inequivalent arg") => Kind::Conflict,
            406 => Kind::PreconditionFailed,
            _ => Kind::Protocol,
        };
        let mut error = AmqpError::new(kind, self.words());
        error.mismatch = mismatch(&error.reason).map(Box::new);
        error.into()
    }

    /// The error for the others on a connection that it closes, who have done nothing wrong.
    pub fn to_outage(&self) -> Error {
        Kind::Connection.because(self.words())
    }

    /// A limit on connections or channels passes, unlike a missing permission, but the two have one code.
    fn is_about_a_limit(&self) -> bool {
        let words = self.words();
        let has_too_many_connections = words.contains("connection limit (") && words.ends_with(") is reached");
        // Long names push those words past the 255 bytes that the text can have.
        let is_cut_short = words.ends_with("...") && !words.starts_with("vhost ");
        has_too_many_connections || is_cut_short || words.starts_with("number of channels opened")
    }

    /// The text without the name of the code.
    fn words(&self) -> &str {
        self.text.split_once(" - ").map_or(&self.text, |(_code, words)| words)
    }
}

fn mismatch(words: &str) -> Option<Mismatch> {
    if let Some(difference) = words.strip_prefix("inequivalent arg '") {
        let (name, rest) = difference.split_once('\'')?;
        let (_, current) = rest.rsplit_once(" but current is ")?;
        Some(Mismatch::Property { name: name.to_owned(), current: value_of(name, current)? })
    } else if words.starts_with("user_id property") {
        Some(Mismatch::UserId)
    } else if words.ends_with("of queue type rabbit_classic_queue") {
        Some(Mismatch::ClassicQueue)
    } else {
        None
    }
}

/// The broker writes a property's value as `none`, as `'5'` or as `the value '5' of type 'long'`.
fn value_of(property: &str, words: &str) -> Option<Value> {
    if words == "none" {
        return Some(Value::Null);
    }
    let text = match words.strip_prefix("the value '") {
        Some(typed) => typed.rsplit_once("' of type")?.0,
        None => words.strip_prefix('\'')?.strip_suffix('\'')?,
    };
    // The name of an exchange, or a routing key, is text even if it looks like a number.
    if property.starts_with("x-dead-letter-") {
        return Some(text.into());
    }
    Some(serde_json::from_str(text).unwrap_or_else(|_| text.into()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_conflict_tells_the_value_that_the_broker_has() {
        for (name, words, current) in [
            ("durable", "'true'", json!(true)),
            ("x-max-length", "the value '5' of type 'long'", json!(5)),
            ("x-dead-letter-routing-key", "'5'", json!("5")),
            ("x-message-ttl", "none", Value::Null),
        ] {
            let reason =
                format!("inequivalent arg '{name}' for queue 'q' in vhost '/': received '1' but current is {words}");
            assert_eq!(mismatch(&reason), Some(Mismatch::Property { name: name.into(), current }));
        }
    }
}
