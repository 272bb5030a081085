//! Times as people type and read them.

use std::time::{Duration, SystemTime};

/// Seconds, or a time with units such as `5m`.
pub fn duration(text: &str) -> Result<Duration, &'static str> {
    if let Ok(seconds) = text.parse()
        && let Ok(duration) = Duration::try_from_secs_f64(seconds)
    {
        return Ok(duration);
    }
    humantime::parse_duration(text).map_err(|_| "expected a number of seconds, or a time such as 5m")
}

/// A duration that is not 0.
pub fn period(text: &str) -> Result<Duration, &'static str> {
    let period = duration(text)?;
    if period.is_zero() { Err("expected a number of seconds above 0") } else { Ok(period) }
}

/// A date or a time, or an age such as `2h`. A bare number could mean either, and is refused.
#[cfg(feature = "amqp")]
pub fn moment(text: &str) -> Result<SystemTime, &'static str> {
    let ago = || SystemTime::now().checked_sub(humantime::parse_duration(text).ok()?);
    lagomorph::dead_letter::parse_moment(text)
        .or_else(ago)
        .ok_or("expected an age such as 2h, or a time such as 2026-12-26T07:41:09Z")
}

/// The time now, in UTC.
pub fn timestamp() -> String {
    humantime::format_rfc3339_seconds(SystemTime::now()).to_string()
}
