//! What the query of a `redis://` URL sets.

use std::time::Duration;

use lagomorph_core::{Error, Result};
use url::Url;

/// It is kombu's, since a shorter one would take messages away from kombu's live consumers.
const USUAL_VISIBILITY_TIMEOUT: Duration = Duration::from_secs(3600);
const SHORTEST_VISIBILITY_TIMEOUT: Duration = Duration::from_millis(100);
const LONGEST_BEAT: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Settings {
    /// How long a message stays with a consumer that gives no sign of life.
    pub visibility_timeout: Duration,
    /// Whether a queue that outlasts its consumers may be bound to a fanout exchange.
    pub durable_fanout: bool,
}

impl Settings {
    /// No error quotes the query, where people also put passwords.
    pub fn from_query(url: &Url) -> Result<Self> {
        let mut settings = Self { visibility_timeout: USUAL_VISIBILITY_TIMEOUT, durable_fanout: false };
        for (key, value) in url.query_pairs() {
            match key.as_ref() {
                "visibility_timeout" => settings.visibility_timeout = visibility_timeout(&value)?,
                "durable_fanout" => {
                    let problem = "`durable_fanout` in the Redis URL must be `true` or `false`";
                    settings.durable_fanout = value.parse().map_err(|_| Error::InvalidInput(problem.into()))?;
                }
                other => return Err(unknown_key(other, &value)),
            }
        }
        Ok(settings)
    }

    /// How often a link gives a sign of life.
    pub fn beat(&self) -> Duration {
        (self.visibility_timeout / 4).min(LONGEST_BEAT)
    }
}

fn visibility_timeout(text: &str) -> Result<Duration> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let timeout = seconds.or_else(|| humantime::parse_duration(text).ok());
    timeout.filter(|timeout| *timeout >= SHORTEST_VISIBILITY_TIMEOUT).ok_or_else(|| {
        let problem =
            "`visibility_timeout` in the Redis URL must be a time like `90` (seconds) or `5m`, of at least 100ms";
        Error::InvalidInput(problem.into())
    })
}

fn unknown_key(key: &str, value: &str) -> Error {
    let is_a_name = !value.is_empty() && key.bytes().all(|letter| letter.is_ascii_alphabetic() || letter == b'_');
    let which = if is_a_name { format!("`{key}`") } else { "an unknown key".to_owned() };
    Error::InvalidInput(format!(
        "the query of the Redis URL has {which}, and takes only `visibility_timeout` and `durable_fanout`"
    ))
}
