//! The messages that a peek saw, and their groups.

use std::io::{self, Write};
use std::time::{Duration, UNIX_EPOCH};

use lagomorph::amqp::{Examined, Peeked, Tally};
use lagomorph::api::Fields;
use lagomorph::dead_letter::{Cause, Death, Framework, Inflated};
use serde::Serialize;

use super::{BOLD, DIM, PLAIN, join, paint};
use crate::output::{self, WriteError, count};

const LONGEST_LINE: usize = 200;
const MOST_GROUPS_AS_TEXT: usize = 30;
/// The end of the year 9999, past which a time cannot be written.
const LATEST_TIME: u64 = 253_402_300_799;

/// The messages that a peek shows.
pub enum Page {
    /// A message is worded as it comes, so that no body is kept.
    Text {
        shown: u64,
        words: Vec<u8>,
    },
    Json(Vec<Examined>),
}

#[derive(Serialize)]
struct JsonPage<'a> {
    ready: u64,
    seen: u64,
    messages: &'a [Examined],
    counts: &'a [Tally],
    ungrouped: u64,
    altered: u64,
}

impl Page {
    pub fn text() -> Self {
        Self::Text { shown: 0, words: Vec::new() }
    }

    pub fn json() -> Self {
        Self::Json(Vec::new())
    }

    pub fn shown(&self) -> u64 {
        match self {
            Self::Text { shown, .. } => *shown,
            Self::Json(messages) => messages.len() as u64,
        }
    }

    pub fn add(&mut self, letter: Examined) {
        match self {
            Self::Text { shown, words } => {
                *shown += 1;
                // Writing to memory cannot fail.
                drop(write_message(words, *shown, &letter));
            }
            Self::Json(messages) => messages.push(letter),
        }
    }

    pub fn print(&self, queue: &str, peeked: &Peeked) -> Result<(), WriteError> {
        match self {
            Self::Text { .. } => output::print(|out| self.write_text(out, queue, peeked)),
            Self::Json(messages) => output::print_json(&JsonPage {
                ready: peeked.ready,
                seen: peeked.seen,
                messages,
                counts: &peeked.counts,
                ungrouped: peeked.ungrouped,
                altered: peeked.altered,
            }),
        }
    }

    pub fn write_text(&self, out: &mut dyn Write, queue: &str, peeked: &Peeked) -> io::Result<()> {
        if let Self::Text { words, .. } = self {
            out.write_all(words)?;
        }
        write_summary(out, queue, peeked, self.shown())
    }
}

fn write_summary(out: &mut dyn Write, queue: &str, peeked: &Peeked, shown: u64) -> io::Result<()> {
    let mut heading = format!("{} of {} in `{queue}`", peeked.seen, count(peeked.ready as usize, "message"));
    if shown > 0 && peeked.seen > shown {
        heading += &format!(", of which the first {shown} are shown");
    }
    writeln!(out, "{}", paint(BOLD, heading))?;
    let (listed, unlisted) = peeked.counts.split_at(peeked.counts.len().min(MOST_GROUPS_AS_TEXT));
    for tally in listed {
        writeln!(out, "{:>7}  {}", tally.count, paint(PLAIN, describe_group(tally)))?;
    }
    let others = peeked.ungrouped + unlisted.iter().map(|tally| tally.count).sum::<u64>();
    if others > 0 {
        writeln!(out, "{others:>7}  in smaller groups, of which --format json has more")?;
    }
    Ok(())
}

fn describe_group(tally: &Tally) -> String {
    let mut text = match (&tally.reason, &tally.origin) {
        (Some(reason), Some(origin)) => format!("{reason} in `{origin}`"),
        (Some(reason), None) => format!("{reason} in an unknown queue"),
        (None, _) => "with no death history".into(),
    };
    if let Some(error) = &tally.error {
        text += &format!(": {}", shortened(error));
    }
    text
}

fn write_message(out: &mut dyn Write, number: u64, letter: &Examined) -> io::Result<()> {
    let message = &letter.original;
    let cause = letter.cause.as_ref();
    let framework = cause.and_then(|cause| cause.framework);
    let recorded_key = cause.filter(|_| framework.is_some()).and_then(|cause| cause.routing_key.as_deref());
    let key = recorded_key.unwrap_or(message.routing_key());
    let origin =
        cause.and_then(|cause| cause.queue.as_ref()).map_or(String::new(), |queue| format!(", from `{queue}`"));
    writeln!(out, "{}", paint(BOLD, format_args!("#{number}  key `{key}`{origin}")))?;
    if let (Some(cause), Some(framework)) = (cause, framework) {
        write_field(out, &cause.reason, &describe_failure(cause, framework))?;
        write_field(out, "error", cause.error.as_deref().unwrap_or_default())?;
    }
    for death in letter.delivery.history().deaths() {
        write_field(out, "died", &describe_death(death))?;
    }
    write_field(out, "properties", &pairs(&message.properties()))?;
    let mut headers = message.headers();
    headers.retain(|name, _| !Death::is_header(name) && !framework.is_some_and(|own| own.is_failure_header(name)));
    write_field(out, "headers", &pairs(&headers))?;
    write_body(out, message.body())?;
    writeln!(out)
}

fn write_body(out: &mut dyn Write, body: &[u8]) -> io::Result<()> {
    // A few more bytes than a line holds are enough to show that it goes on.
    let content = Inflated::of(body, LONGEST_LINE + 4);
    let (label, text) = match &content {
        Some(content) => ("gzip body", content.text()),
        None => ("body", str::from_utf8(body).ok()),
    };
    match text {
        Some(text) => write_field(out, label, text),
        None => write_field(out, label, &format!("({}, not text)", count(body.len(), "byte"))),
    }
}

/// Writes nothing for an empty text, and only the start of a long one.
fn write_field(out: &mut dyn Write, label: &str, text: &str) -> io::Result<()> {
    if text.is_empty() {
        return Ok(());
    }
    writeln!(out, "  {} {}", paint(DIM, format_args!("{label:<10}")), paint(PLAIN, shortened(text)))
}

fn shortened(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(LONGEST_LINE)];
    if kept.len() < text.len() { format!("{kept}…") } else { kept.into() }
}

fn describe_failure(cause: &Cause, framework: Framework) -> String {
    let mut text = match (&cause.queue, &cause.candidates[..]) {
        (Some(queue), _) => format!("in `{queue}`"),
        (None, []) => "in an unknown queue".into(),
        (None, candidates) => format!("in one of {}", lagomorph::text::list(candidates)),
    };
    if let Some(time) = cause.time.and_then(timestamp) {
        text += &format!(" at {time}");
    }
    format!("{text}, according to {framework}")
}

fn describe_death(death: &Death) -> String {
    let mut text = format!("{} in `{}`", death.reason, death.queue);
    if let Some(times @ 2..) = death.count {
        text += &format!(" {times} times");
    }
    if let Some(time) = death.time.and_then(timestamp) {
        text += &format!(", first at {time}");
    }
    text
}

fn timestamp(seconds: u64) -> Option<humantime::Rfc3339Timestamp> {
    (seconds <= LATEST_TIME).then(|| humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(seconds)))
}

fn pairs(fields: &Fields) -> String {
    join(fields.iter().map(|(name, value)| format!("{name}={value}")), usize::MAX)
}
