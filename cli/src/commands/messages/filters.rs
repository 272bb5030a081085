//! The flags that choose among a queue's messages.

use std::time::SystemTime;

use clap::builder::NonEmptyStringValueParser;
use lagomorph::dead_letter::{Cause, Filter, HeaderValue, Search};

use crate::failure::Failure;
use crate::units;

#[derive(clap::Args)]
#[command(next_help_heading = "Filters (a message must pass all)")]
pub struct Filters {
    /// Only messages that came from this queue
    #[arg(long, value_name = "QUEUE", value_parser = NonEmptyStringValueParser::new())]
    pub origin: Option<String>,
    /// Only messages that died for this reason. A framework's own are `failed` and `skipped`
    #[arg(long, value_parser = Cause::REASONS)]
    reason: Option<String>,
    /// Only messages whose error, as a framework recorded it, has a match
    #[arg(long, value_name = "REGEX", value_parser = search)]
    error: Option<Search>,
    /// Only messages with this message id or correlation id
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    id: Option<String>,
    /// Only messages that have this routing key, or had it where they came from
    #[arg(long, value_name = "KEY")]
    routing_key: Option<String>,
    /// Only messages with this header. Repeat it for several
    #[arg(long = "header", value_name = "NAME=VALUE", value_parser = header)]
    headers: Vec<HeaderValue>,
    /// Only messages whose body has a match. A gzip body is inflated first, up to 16 MiB
    #[arg(long, value_name = "REGEX", value_parser = search)]
    body: Option<Search>,
    /// Only messages that died at this time or later: an age such as 2h, or 2026-12-26T07:41 (UTC, unless it has an
    /// offset). Without a time of death, the timestamp property counts
    #[arg(long, value_name = "TIME", value_parser = units::moment)]
    since: Option<SystemTime>,
    /// Only messages that died at this time or earlier
    #[arg(long, value_name = "TIME", value_parser = units::moment)]
    until: Option<SystemTime>,
    /// At most this many of the messages that pass [default: all]
    #[arg(long, value_name = "N")]
    pub limit: Option<u64>,
}

impl Filters {
    /// Whether a message that records no time is passed over.
    pub fn needs_time(&self) -> bool {
        self.since.is_some() || self.until.is_some()
    }

    /// The conditions, without the limit.
    pub fn filter(&self) -> Result<Filter, Failure> {
        if self.since.zip(self.until).is_some_and(|(since, until)| since > until) {
            return Err(Failure::input("--since is later than --until, so no message can pass"));
        }
        let mut filter = Filter::default();
        filter.origin.clone_from(&self.origin);
        filter.reason.clone_from(&self.reason);
        filter.error.clone_from(&self.error);
        filter.id.clone_from(&self.id);
        filter.routing_key.clone_from(&self.routing_key);
        filter.headers.clone_from(&self.headers);
        filter.body.clone_from(&self.body);
        filter.since = self.since;
        filter.until = self.until;
        Ok(filter)
    }
}

/// An empty pattern is refused, since it most likely comes from a shell variable that is not set.
fn search(pattern: &str) -> Result<Search, String> {
    if pattern.is_empty() {
        return Err("an empty pattern would match every message".into());
    }
    pattern.parse().map_err(|error: lagomorph::Error| error.to_string())
}

fn header(text: &str) -> Result<HeaderValue, &'static str> {
    match text.split_once('=') {
        Some((name, value)) if !name.is_empty() => Ok(HeaderValue { name: name.into(), value: value.into() }),
        _ => Err("expected NAME=VALUE"),
    }
}
