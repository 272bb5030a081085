//! What a save, a restore or a discard did.

use std::io::{self, Write};
use std::path::Path;

use lagomorph::amqp::{Discarded, Restored, Saved};
use serde_json::{Value, json};

use super::{GREEN, PLAIN, YELLOW, paint};
use crate::output::messages;

pub struct SaveReport<'a> {
    pub queue: &'a str,
    pub path: &'a Path,
    pub removes: bool,
    /// What the file had from a run that was cut off.
    pub earlier: u64,
    pub outcome: &'a Saved,
}

impl SaveReport<'_> {
    /// A save of copies that fails leaves no file.
    fn saved(&self) -> u64 {
        if self.removes || self.outcome.failure.is_none() { self.outcome.saved } else { 0 }
    }

    pub fn json(&self) -> Value {
        json!({
            "file": self.path.display().to_string(),
            "ready": self.outcome.ready,
            "saved": self.saved(),
            "removed": if self.removes { self.saved() } else { 0 },
            "earlier": self.earlier,
            "altered": self.outcome.altered,
            "failure": self.outcome.failure.as_ref().map(ToString::to_string),
        })
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let has_failed = self.outcome.failure.is_some();
        if has_failed && self.saved() + self.earlier == 0 {
            return Ok(());
        }
        let path = self.path.display();
        let mut words = format!("{} of {} in `{}` to {path}", self.saved(), messages(self.outcome.ready), self.queue);
        if self.saved() > 0 {
            words += if self.removes { ", and removed them from the queue" } else { ", and left them in the queue" };
        }
        writeln!(out, "{} {}", paint(GREEN, "Saved"), paint(PLAIN, words))?;
        if self.earlier > 0 {
            writeln!(out, "The file had {} already, from a run that was cut off", messages(self.earlier))?;
        }
        if has_failed {
            writeln!(out, "{}", paint(YELLOW, "The rest is still in the queue. The same command adds it to the file"))?;
        }
        Ok(())
    }
}

pub fn restore_json(outcome: &Restored, dry_run: bool) -> Value {
    json!({
        "dry_run": dry_run,
        "messages": outcome.messages,
        "restored": outcome.restored.values().sum::<u64>(),
        "to": outcome.restored,
        "rekeyed": outcome.rekeyed,
        "left": outcome.left,
        "leftovers": outcome.leftovers.as_ref().map(|path| path.display().to_string()),
        "failure": outcome.failure.as_ref().map(ToString::to_string),
    })
}

pub fn write_restore(out: &mut dyn Write, file: &Path, outcome: &Restored, dry_run: bool) -> io::Result<()> {
    let restored = if dry_run { "Would restore" } else { "Restored" };
    let left = if dry_run { "Would leave" } else { "Left" };
    for (queue, number) in &outcome.restored {
        writeln!(out, "{} {} to `{}`", paint(GREEN, restored), messages(*number), paint(PLAIN, queue))?;
    }
    for group in &outcome.left {
        let risk = if group.obstacle.is_a_risk() { " (--force takes that risk)" } else { "" };
        writeln!(out, "{} {}: {}{risk}", paint(YELLOW, left), messages(group.count), paint(PLAIN, &group.why))?;
    }
    if let Some(path) = &outcome.leftovers {
        let words = format!("What was not restored is in {}. Restore that file to send the rest", path.display());
        writeln!(out, "{}", paint(PLAIN, words))?;
    }
    if outcome.messages == 0 {
        writeln!(out, "Nothing to restore: {} has no messages", paint(PLAIN, file.display()))?;
    }
    Ok(())
}

pub fn discard_json(outcome: &Discarded, dry_run: bool) -> Value {
    json!({
        "dry_run": dry_run,
        "ready": outcome.summary.ready,
        "discarded": outcome.summary.seen,
        "altered": outcome.summary.altered,
        "failure": outcome.failure.as_ref().map(ToString::to_string),
    })
}

pub fn write_discard(out: &mut dyn Write, queue: &str, outcome: &Discarded, dry_run: bool) -> io::Result<()> {
    let all = format!("{} in `{}`", messages(outcome.summary.ready), paint(PLAIN, queue));
    match outcome.summary.seen {
        0 if outcome.failure.is_some() => Ok(()),
        0 => writeln!(out, "Nothing to discard among {all}"),
        some => writeln!(out, "{} {some} of {all}", paint(GREEN, if dry_run { "Would discard" } else { "Discarded" })),
    }
}
