//! A plan, and what came of it.

use lagomorph::provision::{Action, Change, FieldChange, Outcome, Plan};
use std::io::{self, Write};

use super::*;
use crate::output::count;
use crate::planning::Reviewed;

pub fn write(out: &mut dyn Write, Reviewed { plan, effect }: &Reviewed) -> io::Result<()> {
    plan.changes().iter().try_for_each(|change| write_change(out, change))?;
    for what in plan.not_compared() {
        writeln!(out, "{}", paint(DIM, format_args!("not compared: {what}")))?;
    }
    if plan.changes().is_empty() {
        return writeln!(out, "nothing to do");
    }
    writeln!(out)?;
    if !effect.is_empty() {
        super::diff::write(out, effect)?;
        writeln!(out)?;
    }
    write_refusals(out, plan.refusals())?;
    let tally = [Action::Create, Action::Update, Action::Replace, Action::Delete].map(|action| {
        format!("{} to {}", plan.changes().iter().filter(|change| change.action == action).count(), look(action).2)
    });
    writeln!(out, "{} {}", paint(BOLD, "Plan:"), tally.join(", "))
}

fn look(action: Action) -> (Style, &'static str, &'static str) {
    match action {
        Action::Create => (GREEN, "+", "create"),
        Action::Replace => (RED, "!", "replace"),
        Action::Delete => (RED, "-", "delete"),
        _ => (YELLOW, "~", "update"),
    }
}

fn write_change(out: &mut dyn Write, change: &Change) -> io::Result<()> {
    let (style, sign, verb) = look(change.action);
    writeln!(out, "{} {}", paint(style, format_args!("{sign} {verb}")), paint(BOLD, &change.object))?;
    for FieldChange { field, from, to, .. } in &change.fields {
        let shown = |value: &Option<serde_json::Value>| value.as_ref().map_or("(none)".to_owned(), ToString::to_string);
        let values = match change.action {
            Action::Create => shown(to),
            Action::Delete => shown(from),
            _ if from == to => "a secret changes".into(),
            _ => format!("{} → {}", shown(from), shown(to)),
        };
        writeln!(out, "    {}", paint(PLAIN, format_args!("{field}: {values}")))?;
    }
    change.notes.iter().try_for_each(|note| writeln!(out, "    {}", paint(DIM, format_args!("({note})"))))
}

fn write_refusals<'a>(out: &mut dyn Write, refusals: impl IntoIterator<Item = &'a String>) -> io::Result<()> {
    refusals.into_iter().try_for_each(|reason| writeln!(out, "{} {}", paint(RED, "refused:"), paint(PLAIN, reason)))
}

pub fn write_outcome(out: &mut dyn Write, plan: &Plan, outcome: &Outcome) -> io::Result<()> {
    write_refusals(out, outcome.refusals.iter().filter(|reason| !plan.refusals().contains(reason)))?;
    if outcome.is_complete() {
        return if outcome.done.is_empty() {
            Ok(())
        } else {
            writeln!(out, "Applied, in {}.", count(outcome.done.len(), "step"))
        };
    }
    if outcome.done.is_empty() && outcome.failure.is_none() {
        return writeln!(out, "Nothing was changed.");
    }
    outcome.done.iter().try_for_each(|step| writeln!(out, "{} {}", paint(GREEN, "done:"), paint(PLAIN, step)))?;
    for (position, step) in outcome.not_done.iter().enumerate() {
        let label =
            if position == 0 && outcome.failure.is_some() { paint(RED, "failed:") } else { paint(YELLOW, "not done:") };
        writeln!(out, "{label} {}", paint(PLAIN, step))?;
    }
    writeln!(
        out,
        "Stopped after {} of {}. Once the cause is dealt with, running it again finishes the job.",
        outcome.done.len(),
        count(plan.step_count(), "step")
    )
}
