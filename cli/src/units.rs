//! Times as people type and read them.

use std::time::{Duration, SystemTime};

/// Seconds, or a time with units such as `5m`.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.or_else(|| humantime::parse_duration(text).ok()).ok_or("expected a number of seconds, or a time such as 5m")
}

/// A duration that is not 0.
pub fn period(text: &str) -> Result<Duration, &'static str> {
    Some(duration(text)?).filter(|period| !period.is_zero()).ok_or("expected a number of seconds above 0")
}

/// The time now, in UTC.
pub fn timestamp() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string()
}
