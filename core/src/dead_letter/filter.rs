//! Which dead letters are meant.

use std::str::FromStr;
use std::time::SystemTime;

use serde_json::Value;

use super::body::{Inflated, MOST_INFLATED};
use super::cause::Cause;
use super::view::View;
use crate::error::Error;

/// Conditions that a message must all meet. The default has none.
///
/// ```
/// # use lagomorph_core::dead_letter::Filter;
/// let mut filter = Filter::default();
/// filter.origin = Some("billing".into());
/// filter.body = Some(r#""tenant":\s*"eu""#.parse()?);
/// # Ok::<(), lagomorph_core::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Filter {
    /// It came from this queue.
    pub origin: Option<String>,
    /// It left that queue for this [reason](Cause::REASONS).
    pub reason: Option<String>,
    /// Its [error](Cause::error) has a match.
    pub error: Option<Search>,
    /// Its message id or its correlation id is this.
    pub id: Option<String>,
    /// It has this routing key, or had it at its origin.
    pub routing_key: Option<String>,
    /// It has each of these headers.
    pub headers: Vec<HeaderValue>,
    /// Its body has a match. Of a gzip body, the [first 16 MiB](MOST_INFLATED) of the content are searched.
    pub body: Option<Search>,
    /// Its time is this second or later. That is the [time of its cause](Cause::time), or else its `timestamp`.
    ///
    /// A message with neither does not pass.
    pub since: Option<SystemTime>,
    /// [Its time](Self::since) is this second or earlier.
    pub until: Option<SystemTime>,
}

/// A header, and the value that it must have. A number or a boolean is compared as it is written in JSON.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HeaderValue {
    /// The header's name.
    pub name: String,
    /// Its whole value.
    pub value: String,
}

/// A regular expression that may match anywhere, in a time that is linear in what is searched.
#[derive(Debug, Clone)]
pub struct Search(regex::bytes::Regex);

impl Filter {
    /// Whether it has no condition, so that every message passes.
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// Whether a message with this cause meets every condition.
    pub fn passes(&self, message: View<'_>, cause: Option<&Cause>) -> bool {
        self.passes_cause(cause)
            && self.passes_id(message)
            && self.passes_key(message, cause)
            && self.passes_time(message, cause)
            && self.headers.iter().all(|header| header.is_in(message))
            && self.passes_body(message.body)
    }

    fn passes_cause(&self, cause: Option<&Cause>) -> bool {
        let origin = cause.and_then(|cause| cause.queue.as_deref());
        let reason = cause.map(|cause| cause.reason.as_str());
        let error = cause.and_then(|cause| cause.error.as_deref());
        is_among(self.origin.as_deref(), &[origin])
            && is_among(self.reason.as_deref(), &[reason])
            && self.error.as_ref().is_none_or(|search| error.is_some_and(|text| search.0.is_match(text.as_bytes())))
    }

    fn passes_id(&self, message: View<'_>) -> bool {
        let ids = [message.properties.text("message_id"), message.properties.text("correlation_id")];
        is_among(self.id.as_deref(), &ids)
    }

    fn passes_key(&self, message: View<'_>, cause: Option<&Cause>) -> bool {
        let at_origin = cause.and_then(|cause| cause.routing_key.as_deref());
        is_among(self.routing_key.as_deref(), &[Some(message.routing_key), at_origin])
    }

    fn passes_time(&self, message: View<'_>, cause: Option<&Cause>) -> bool {
        let Some(time) = cause.and_then(|cause| cause.time).or_else(|| timestamp_of(message)) else {
            return self.since.is_none() && self.until.is_none();
        };
        self.since.is_none_or(|since| seconds_of(since) <= time)
            && self.until.is_none_or(|until| time <= seconds_of(until))
    }

    fn passes_body(&self, body: &[u8]) -> bool {
        let Some(search) = &self.body else { return true };
        match Inflated::of(body, MOST_INFLATED) {
            Some(content) => search.0.is_match(&content.bytes),
            None => search.0.is_match(body),
        }
    }
}

fn is_among(wanted: Option<&str>, own: &[Option<&str>]) -> bool {
    wanted.is_none() || own.contains(&wanted)
}

/// AMQP counts seconds, and many publishers put milliseconds there all the same.
fn timestamp_of(message: View<'_>) -> Option<u64> {
    /// As seconds this is in the year 5138, and as milliseconds in 1973.
    const LEAST_MILLISECONDS: u64 = 100_000_000_000;
    let timestamp = message.properties["timestamp"].as_u64()?;
    Some(if timestamp < LEAST_MILLISECONDS { timestamp } else { timestamp / 1000 })
}

fn seconds_of(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since_1970| since_1970.as_secs())
}

impl HeaderValue {
    fn is_in(&self, message: View<'_>) -> bool {
        match message.headers.get(&self.name) {
            None => false,
            Some(Value::String(text)) => *text == self.value,
            Some(other) => serde_json::from_str::<Value>(&self.value).is_ok_and(|wanted| wanted == *other),
        }
    }
}

impl FromStr for Search {
    type Err = Error;

    fn from_str(pattern: &str) -> Result<Self, Error> {
        regex::bytes::Regex::new(pattern).map(Self).map_err(|error| Error::InvalidInput(error.to_string()))
    }
}

impl PartialEq for Search {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

impl Eq for Search {}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rstest::rstest;
    use serde_json::json;

    use super::super::body::tests::gzip;
    use super::super::history::History;
    use super::*;
    use crate::model::Fields;

    fn at(seconds: u64) -> Option<SystemTime> {
        Some(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds))
    }

    fn header(name: &str, value: &str) -> HeaderValue {
        HeaderValue { name: name.into(), value: value.into() }
    }

    fn passes(filter: &Filter, properties: Value, deaths: &Value) -> bool {
        let message = View {
            routing_key: "dead",
            properties: &serde_json::from_value(properties).unwrap(),
            headers: &Fields::from_iter([("tenant", json!("eu")), ("try", json!(3))]),
            history: &History::from_header(deaths),
            body: &gzip(b"order 17"),
        };
        filter.passes(message, message.history.origin().map(Cause::from).as_ref())
    }

    #[rstest]
    #[case(Filter::default(), true)]
    #[case(Filter { origin: Some("work".into()), reason: Some("rejected".into()), ..Filter::default() }, true)]
    #[case(Filter { origin: Some("work".into()), reason: Some("expired".into()), ..Filter::default() }, false)]
    #[case(Filter { id: Some("m".into()), ..Filter::default() }, true)]
    #[case(Filter { id: Some("c".into()), ..Filter::default() }, true)]
    #[case(Filter { id: Some("x".into()), ..Filter::default() }, false)]
    #[case(Filter { routing_key: Some("paid".into()), ..Filter::default() }, true)]
    #[case(Filter { routing_key: Some("dead".into()), ..Filter::default() }, true)]
    #[case(Filter { routing_key: Some("pai".into()), ..Filter::default() }, false)]
    #[case(Filter { headers: vec![header("tenant", "eu"), header("try", "3")], ..Filter::default() }, true)]
    #[case(Filter { headers: vec![header("tenant", "eu"), header("try", "4")], ..Filter::default() }, false)]
    #[case(Filter { headers: vec![header("absent", "null")], ..Filter::default() }, false)]
    #[case(Filter { body: r"^order \d+$".parse().ok(), ..Filter::default() }, true)]
    #[case(Filter { body: "18".parse().ok(), ..Filter::default() }, false)]
    #[case(Filter { error: "".parse().ok(), ..Filter::default() }, false)]
    #[case(Filter { since: at(50), until: at(50), ..Filter::default() }, true)]
    #[case(Filter { since: at(51), ..Filter::default() }, false)]
    #[case(Filter { until: at(49), ..Filter::default() }, false)]
    fn every_condition_must_hold(#[case] filter: Filter, #[case] expected: bool) {
        let properties = json!({"message_id": "m", "correlation_id": "c", "timestamp": 7});
        let deaths = json!([{"queue": "work", "reason": "rejected", "routing-keys": ["paid"], "time": 50}]);
        assert_eq!(passes(&filter, properties, &deaths), expected);
    }

    #[rstest]
    #[case(json!({"timestamp": 1_700_000_000_u64}), true)]
    #[case(json!({"timestamp": 1_700_000_000_123_u64}), true)]
    #[case(json!({"timestamp": 1_700_000_001_u64}), false)]
    #[case(json!({}), false)]
    fn the_timestamp_stands_in_for_a_time_of_death(#[case] properties: Value, #[case] expected: bool) {
        let filter = Filter { until: at(1_700_000_000), ..Filter::default() };
        assert_eq!(passes(&filter, properties, &Value::Null), expected);
    }
}
