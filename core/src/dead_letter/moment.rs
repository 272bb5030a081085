//! Dates and times, as people and frameworks write them.

use std::time::{Duration, SystemTime};

/// Reads a date such as `2026-12-26`, or one with a time such as `2026-12-26T07:41` or `2026-12-26 07:41:09.5+01:00`.
///
/// With no offset it is in UTC.
pub fn parse_moment(text: &str) -> Option<SystemTime> {
    let text = text.trim().to_ascii_uppercase();
    let (date, time) = text.split_once(['T', ' ']).unwrap_or((&text, "00:00"));
    let (clock, zone) = time.split_at(time.find(['Z', '+', '-']).unwrap_or(time.len()));
    let clock = clock.trim();
    let seconds = if clock.len() == "00:00".len() { ":00" } else { "" };
    let as_if_utc = humantime::parse_rfc3339(&format!("{date}T{clock}{seconds}Z")).ok()?;
    match zone.split_at_checked(1) {
        None | Some(("Z", "")) => Some(as_if_utc),
        Some(("+", offset)) => as_if_utc.checked_sub(parse_offset(offset)?),
        Some(("-", offset)) => as_if_utc.checked_add(parse_offset(offset)?),
        Some(_) => None,
    }
}

/// Reads `01`, `0130` or `01:30`.
fn parse_offset(text: &str) -> Option<Duration> {
    let (hours, minutes) = text.split_at_checked(2)?;
    let hours: u64 = hours.parse().ok()?;
    let minutes: u64 = if minutes.is_empty() { 0 } else { minutes.trim_start_matches(':').parse().ok()? };
    (hours < 24 && minutes < 60).then(|| Duration::from_mins(hours * 60 + minutes))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("1970-01-02", Some(86_400))]
    #[case("1970-01-02 01:00", Some(90_000))]
    #[case("1970-01-02t01:00:09z", Some(90_009))]
    #[case("1970-01-02T01:00:09.1234567+01:00", Some(86_409))]
    #[case("1970-01-02 00:00:00 -0130", Some(91_800))]
    #[case("1970-02-30", None)]
    #[case("1970-01-02T01:00+99", None)]
    #[case("1970-01-02T01:00Zé", None)]
    #[case("07:41", None)]
    #[case("", None)]
    fn reads(#[case] text: &str, #[case] seconds: Option<u64>) {
        let since_1970 = parse_moment(text).map(|moment| moment.duration_since(SystemTime::UNIX_EPOCH).unwrap());
        assert_eq!(since_1970.map(|time| time.as_secs()), seconds);
    }
}
