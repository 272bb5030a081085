//! What came of migrations.

use std::io::{self, Write};

use lagomorph::migrate::{Ending, MOST_IN_HAND, Outcome, Tally};

use super::remark::Remark;
use crate::output::count;
use crate::render::{GREEN, PLAIN, RED, YELLOW, paint};

pub fn write_outcomes(out: &mut dyn Write, outcomes: &[Outcome]) -> io::Result<()> {
    let mut total = Tally::default();
    for outcome in outcomes {
        write_outcome(out, outcome)?;
        total += outcome.tally;
    }
    if outcomes.iter().all(|outcome| outcome.ending == Ending::Untouched) {
        return Ok(());
    }
    write_tally(out, total, outcomes.iter().any(|outcome| outcome.failure.is_some()))
}

pub(super) fn final_status(outcome: &Outcome) -> &'static str {
    match outcome.ending {
        Ending::Migrated => "migrated",
        Ending::Unfinished(_) => "unfinished",
        _ if outcome.failure.is_some() => "failed",
        _ if !outcome.refusals.is_empty() => "refused",
        Ending::WentBack => "aborted",
        _ => "unchanged",
    }
}

fn write_outcome(out: &mut dyn Write, outcome: &Outcome) -> io::Result<()> {
    let status = final_status(outcome);
    let style = if outcome.is_complete() { GREEN } else { RED };
    let state = match outcome.ending {
        Ending::Migrated => format!("{} moved", messages(outcome.tally.moved)),
        Ending::WentBack if outcome.tally.moved > 0 => {
            format!("it has its bindings again, and {} moved back", messages(outcome.tally.moved))
        }
        Ending::WentBack => "it is as it was, with its bindings and its messages".into(),
        Ending::Unfinished(phase) => {
            format!("it stopped while {phase}. Its messages are safe, and running the same command again resumes it")
        }
        _ => "this run has changed nothing".into(),
    };
    let line = format_args!("queue `{}`: {state}", outcome.queue);
    writeln!(out, "{} {}", paint(style, format_args!("{status}:")), paint(PLAIN, line))?;
    for refusal in &outcome.refusals {
        Remark::of_refusal(refusal).write(out, paint(RED, "because:"))?;
    }
    if let Some(error) = &outcome.failure {
        writeln!(out, "    {} {}", paint(RED, "because:"), paint(PLAIN, error))?;
    }
    if outcome.tally.vanished > 0 {
        let warning =
            "the queue had gone while no run was at work, with any messages that were in it, and was declared again";
        writeln!(out, "    {} {warning}", paint(YELLOW, "warning:"))?;
    }
    if outcome.tally.overflowed {
        let warning = "it is full and unread, so its limit has pushed out its oldest messages, as it does at any time";
        writeln!(out, "    {} {warning}", paint(YELLOW, "warning:"))?;
    }
    for node in &outcome.still_tracing {
        let warning = format_args!("the vhost may still be traced on {node}; `rabbitmqctl trace_off` there ends that");
        writeln!(out, "    {} {}", paint(YELLOW, "warning:"), paint(PLAIN, warning))?;
    }
    Ok(())
}

fn write_tally(out: &mut dyn Write, tally: Tally, is_cut_off: bool) -> io::Result<()> {
    let Tally { rescued, altered, closed_connections, rebound, resumptions, .. } = tally;
    let noun = |number: u64, noun| count(number as usize, noun);
    let cuts = match resumptions {
        1.. => ", which has happened in this migration",
        0 if is_cut_off => "",
        0 => ", and this one was not",
    };
    writeln!(out, "Duplicates: at most {MOST_IN_HAND} messages for each run that is cut off{cuts}.")?;
    if rescued > 0 {
        writeln!(
            out,
            "Rescued: {} published by the queue's name while it was replaced, which may be duplicates.",
            messages(rescued)
        )?;
    }
    if rebound > 0 {
        writeln!(
            out,
            "Clients declared {} again during the move, so messages published at that moment may be duplicates.",
            noun(rebound, "binding")
        )?;
    }
    if closed_connections > 0 {
        writeln!(
            out,
            "Closed: {}. What their consumers held is delivered again.",
            noun(closed_connections, "connection")
        )?;
    }
    if altered > 0 {
        let warning = format!("the `user_id` of {} has moved to the header x-lagomorph-user-id", messages(altered));
        writeln!(out, "{} {warning}", paint(YELLOW, "warning:"))?;
    }
    Ok(())
}

pub(super) fn messages(number: u64) -> String {
    count(number as usize, "message")
}
