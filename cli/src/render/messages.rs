//! Dead letters, and what a replay did with them.

use std::io::{self, Write};
use std::time::{Duration, UNIX_EPOCH};

use lagomorph::amqp::{Delivery, Peeked, Replayed};
use lagomorph::api::Fields;
use lagomorph::dead_letter::Death;
use serde_json::{Value, json};

use super::{BOLD, DIM, GREEN, PLAIN, YELLOW, join, paint};
use crate::output::{self, count};

const LONGEST_LINE: usize = 200;
/// The end of the year 9999, past which a time cannot be written.
const LATEST_TIME: u64 = 253_402_300_799;

/// The text of a peek. A message is worded as it comes, so that no body is kept.
pub struct PeekPage {
    most: u64,
    shown: u64,
    messages: Vec<u8>,
}

impl PeekPage {
    /// A page that shows the first `most` messages.
    pub fn new(most: u64) -> Self {
        Self { most, shown: 0, messages: Vec::new() }
    }

    pub fn add(&mut self, message: &Delivery) {
        if self.shown < self.most {
            self.shown += 1;
            // Writing to memory cannot fail.
            drop(write_message(&mut self.messages, self.shown, message));
        }
    }

    pub fn write(&self, out: &mut dyn Write, queue: &str, peeked: &Peeked) -> io::Result<()> {
        out.write_all(&self.messages)?;
        let mut summary = format!("{} of {} in `{queue}`", peeked.seen, count(peeked.ready as usize, "message"));
        if peeked.seen > self.shown {
            summary += &format!(", of which the first {} are shown", self.shown);
        }
        writeln!(out, "{}", paint(BOLD, summary))?;
        for tally in &peeked.counts {
            let death = match (&tally.reason, &tally.origin) {
                (Some(reason), Some(origin)) => format!("{reason} in `{origin}`"),
                _ => "with no death history".into(),
            };
            writeln!(out, "{:>7}  {}", tally.count, paint(PLAIN, death))?;
        }
        Ok(())
    }
}

fn write_message(out: &mut dyn Write, number: u64, message: &Delivery) -> io::Result<()> {
    let history = message.history();
    let origin = history.origin().map_or(String::new(), |death| format!(", from `{}`", death.queue));
    writeln!(out, "{}", paint(BOLD, format_args!("#{number}  key `{}`{origin}", message.routing_key())))?;
    for death in history.deaths() {
        write_field(out, "died", &describe_death(death))?;
    }
    write_field(out, "properties", &pairs(&message.properties()))?;
    let mut headers = message.headers();
    headers.retain(|name, _| !Death::is_header(name));
    write_field(out, "headers", &pairs(&headers))?;
    match str::from_utf8(message.body()) {
        Ok(text) => write_field(out, "body", text)?,
        Err(_) => write_field(out, "body", &format!("({}, not text)", count(message.body().len(), "byte")))?,
    }
    writeln!(out)
}

/// Writes nothing for an empty text, and only the start of a long one.
fn write_field(out: &mut dyn Write, label: &str, text: &str) -> io::Result<()> {
    if text.is_empty() {
        return Ok(());
    }
    let kept = &text[..text.floor_char_boundary(LONGEST_LINE)];
    let cut = if kept.len() < text.len() { "…" } else { "" };
    writeln!(out, "  {} {}{cut}", paint(DIM, format_args!("{label:<10}")), paint(PLAIN, kept))
}

fn describe_death(death: &Death) -> String {
    let mut text = format!("{} in `{}`", death.reason, death.queue);
    if let Some(times @ 2..) = death.count {
        text += &format!(" {times} times");
    }
    if let Some(seconds @ ..=LATEST_TIME) = death.time {
        let time = UNIX_EPOCH + Duration::from_secs(seconds);
        text += &format!(", first at {}", humantime::format_rfc3339_seconds(time));
    }
    text
}

fn pairs(fields: &Fields) -> String {
    join(fields.iter().map(|(name, value)| format!("{name}={value}")), usize::MAX)
}

pub fn replay_json(outcome: &Replayed, dry_run: bool) -> Value {
    json!({
        "dry_run": dry_run,
        "ready": outcome.ready,
        "replayed": outcome.replayed.values().sum::<u64>(),
        "to": outcome.replayed,
        "rekeyed": outcome.rekeyed,
        "left": outcome.left,
        "altered": outcome.altered,
        "failure": outcome.failure.as_ref().map(ToString::to_string),
    })
}

pub fn write_replay(
    out: &mut dyn Write,
    queue: &str,
    origin: Option<&str>,
    outcome: &Replayed,
    dry_run: bool,
) -> io::Result<()> {
    let replayed = if dry_run { "Would replay" } else { "Replayed" };
    let left = if dry_run { "Would leave" } else { "Left" };
    let messages = |number: u64| count(number as usize, "message");
    for (target, number) in &outcome.replayed {
        writeln!(out, "{} {} to `{}`", paint(GREEN, replayed), messages(*number), paint(PLAIN, target))?;
    }
    for group in &outcome.left {
        let mut words = format!("{} in `{queue}`: {}", messages(group.count), group.why);
        if group.obstacle.is_a_risk() {
            words += " (--force takes that risk)";
        }
        writeln!(out, "{} {}", paint(YELLOW, left), paint(PLAIN, words))?;
    }
    if outcome.replayed.is_empty() && outcome.left.is_empty() && outcome.failure.is_none() {
        let why = match origin.filter(|_| outcome.ready > 0) {
            Some(origin) => {
                format!(": none that was chosen died in `{origin}`. `lagomorph messages peek` shows where each died")
            }
            None => String::new(),
        };
        writeln!(
            out,
            "Nothing to replay among {} in `{}`{}",
            messages(outcome.ready),
            paint(PLAIN, queue),
            paint(PLAIN, why)
        )?;
    }
    Ok(())
}

pub fn warn_of_rekeyed(rekeyed: u64, dry_run: bool) {
    if rekeyed > 0 {
        output::note(format_args!(
            "warning: {} {} by the queue's name, with the routing key only in `x-lagomorph-routing-key`. \
             To keep the key, the user needs all permissions on `lagomorph.renew.*` and write permission on the \
             queue, and the message must not be lost if it dies there again",
            count(rekeyed as usize, "message"),
            if dry_run { "would go" } else { "went" }
        ));
    }
}

pub fn warn_of_altered(altered: u64) {
    if altered > 0 {
        output::note(format_args!(
            "warning: to be saved from the delivery limit, {} had to move a `user_id` or key to an `x-lagomorph-` \
             header. An exact copy takes the `impersonator` tag, and the right to configure `lagomorph.renew.*`",
            count(altered as usize, "message")
        ));
    }
}
