//! Dead letters, and what a replay did with them.

use lagomorph::amqp::{Delivery, Peeked, Replayed};
use lagomorph::api::Fields;
use lagomorph_analysis::{Loss, LossReason};
use std::io::{self, Write};
use std::time::{Duration, UNIX_EPOCH};

use super::{BOLD, DIM, GREEN, PLAIN, YELLOW, join, paint};
use crate::output::count;

const LONGEST_LINE: usize = 200;
/// The end of the year 9999, past which a time cannot be written.
const LATEST_TIME: u64 = 253_402_300_799;

pub fn write_peek(out: &mut dyn Write, queue: &str, peeked: &Peeked, most: usize) -> io::Result<()> {
    for (index, message) in peeked.messages.iter().take(most).enumerate() {
        write_message(out, index + 1, message)?;
    }
    let (seen, ready) = (peeked.messages.len(), count(peeked.ready as usize, "message"));
    let shown = if seen > most { format!(", of which the first {most} are shown") } else { String::new() };
    writeln!(out, "{}", paint(BOLD, format_args!("{seen} of {ready} in `{queue}`{shown}")))?;
    for tally in &peeked.counts {
        let death = tally.reason.as_ref().zip(tally.origin.as_ref());
        let death = death.map_or("with no death history".into(), |(reason, origin)| format!("{reason} in `{origin}`"));
        writeln!(out, "{:>7}  {}", tally.count, paint(PLAIN, death))?;
    }
    Ok(())
}

fn write_message(out: &mut dyn Write, number: usize, message: &Delivery) -> io::Result<()> {
    let history = message.history();
    let origin = history.origin().map_or(String::new(), |death| format!(", from `{}`", death.queue));
    writeln!(out, "{}", paint(BOLD, format_args!("#{number}  key `{}`{origin}", message.routing_key())))?;
    let mut line = |label: &str, text: String| {
        let kept = &text[..text.floor_char_boundary(LONGEST_LINE)];
        let cut = if kept.len() < text.len() { "…" } else { "" };
        if text.is_empty() {
            Ok(())
        } else {
            writeln!(out, "  {} {}{cut}", paint(DIM, format_args!("{label:<10}")), paint(PLAIN, kept))
        }
    };
    for death in history.deaths() {
        let times = death.count.filter(|&times| times > 1).map_or(String::new(), |times| format!(" {times} times"));
        let time = death.time.filter(|&time| time <= LATEST_TIME).map(|time| UNIX_EPOCH + Duration::from_secs(time));
        let time = time.map_or(String::new(), |time| format!(", first at {}", humantime::format_rfc3339_seconds(time)));
        line("died", format!("{} in `{}`{times}{time}", death.reason, death.queue))?;
    }
    let pairs = |fields: Fields| {
        let own = fields.iter().filter(|(name, _)| !(name.starts_with("x-") && name.contains("-death")));
        join(own.map(|(name, value)| format!("{name}={value}")), usize::MAX)
    };
    line("properties", pairs(message.properties()))?;
    line("headers", pairs(message.headers()))?;
    let size = count(message.body().len(), "byte");
    line("body", str::from_utf8(message.body()).map_or(format!("({size}, not text)"), str::to_owned))?;
    writeln!(out)
}

pub fn write_replay(out: &mut dyn Write, queue: &str, outcome: &Replayed, dry_run: bool) -> io::Result<()> {
    let (replayed, left) = if dry_run { ("Would replay", "Would leave") } else { ("Replayed", "Left") };
    let messages = |number: u64| count(number as usize, "message");
    for (target, number) in &outcome.replayed {
        writeln!(out, "{} {} to `{}`", paint(GREEN, replayed), messages(*number), paint(PLAIN, target))?;
    }
    for group in &outcome.left {
        let words = format!("{} in `{queue}`: {}", messages(group.count), group.why);
        writeln!(out, "{} {}", paint(YELLOW, left), paint(PLAIN, words))?;
    }
    if outcome.replayed.is_empty() && outcome.left.is_empty() && outcome.failure.is_none() {
        writeln!(out, "Nothing to replay among {} in `{}`", messages(outcome.ready), paint(PLAIN, queue))?;
    }
    Ok(())
}

pub fn second_death(queue: &str, loss: &Loss) -> String {
    let fate = if loss.reason == LossReason::Cycle { "be dropped as a cycle" } else { "have no route" };
    format!(
        "replayed, the routing key is `{queue}`, so a second death would {fate} at `{}` and be lost. \
         Give `{queue}` a dead-letter routing key, or pass --force",
        loss.at
    )
}
