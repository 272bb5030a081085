//! What came of `apply`.

use std::io::{self, Write};

use lagomorph::migrate::Ending;
use lagomorph::provision::{Outcome, Refusal, Step};
use serde::Serialize;
use serde_json::{Value, json};

use super::refusals;
use super::reviewed::Reviewed;
use crate::output::count;
use crate::render::{GREEN, PLAIN, RED, YELLOW, migration, paint};

const UNCHANGED: &str = "Nothing was changed.";

pub enum Attempt {
    /// The review has refusals, and has shown them.
    Refused,
    /// The plan had no approval, for this reason.
    Withheld(&'static str),
    Made(Outcome),
}

/// An [`Attempt`] as JSON.
#[derive(Serialize)]
pub struct Report<'a> {
    plan: &'a Reviewed,
    complete: bool,
    done: Vec<Step>,
    not_done: Vec<Step>,
    refusals: Vec<String>,
    failure: Option<String>,
    /// What each migration did to messages and clients, by its queue.
    migrations: Vec<Value>,
}

impl Attempt {
    pub fn write(&self, out: &mut dyn Write, reviewed: &Reviewed) -> io::Result<()> {
        match self {
            Self::Made(outcome) => return write_outcome(out, reviewed, outcome),
            Self::Withheld(reason) => refusals::write(out, reason)?,
            Self::Refused => {}
        }
        writeln!(out, "{UNCHANGED}")
    }

    pub fn report<'a>(&self, reviewed: &'a Reviewed) -> Report<'a> {
        let untried = |refusals, not_done| Report {
            plan: reviewed,
            complete: false,
            done: Vec::new(),
            not_done,
            refusals,
            failure: None,
            migrations: Vec::new(),
        };
        match self {
            Self::Refused => untried(reviewed.refusals(), reviewed.plan.steps()),
            Self::Withheld(reason) => untried(vec![reason.to_string()], Vec::new()),
            Self::Made(outcome) => Report {
                plan: reviewed,
                complete: outcome.is_complete(),
                done: outcome.done.clone(),
                not_done: outcome.not_done.clone(),
                refusals: outcome.refusals.iter().map(|own| refusals::with_flag(own, &reviewed.plan)).collect(),
                failure: outcome.failure.as_ref().map(ToString::to_string),
                migrations: outcome
                    .migrations
                    .iter()
                    .map(|own| json!({"queue": own.queue, "tally": own.tally}))
                    .collect(),
            },
        }
    }
}

fn write_outcome(out: &mut dyn Write, reviewed: &Reviewed, outcome: &Outcome) -> io::Result<()> {
    migration::write_outcomes(out, &outcome.migrations)?;
    // A migration that began has shown its own refusals.
    let is_new = |refusal: &&Refusal| outcome.migrations.is_empty() || !matches!(refusal, Refusal::Migration { .. });
    for refusal in outcome.refusals.iter().filter(is_new) {
        refusals::write(out, &refusals::with_flag(refusal, &reviewed.plan))?;
    }
    let done = outcome.done.len();
    if outcome.is_complete() {
        return if done == 0 { Ok(()) } else { writeln!(out, "Applied, in {}.", count(done, "step")) };
    }
    let is_half_way = outcome.migrations.iter().any(|own| matches!(own.ending, Ending::Unfinished(_)));
    if done == 0 && outcome.failure.is_none() && !is_half_way {
        return writeln!(out, "{UNCHANGED}");
    }
    for step in &outcome.done {
        writeln!(out, "{} {}", paint(GREEN, "done:"), paint(PLAIN, step))?;
    }
    for (position, step) in outcome.not_done.iter().enumerate() {
        let has_failed = position == 0 && outcome.failure.is_some();
        let label = if has_failed { paint(RED, "failed:") } else { paint(YELLOW, "not done:") };
        writeln!(out, "{label} {}", paint(PLAIN, step))?;
    }
    let all = count(reviewed.plan.step_count(), "step");
    let retry = if reviewed.plan.is_saved() { "a new plan" } else { "running it again" };
    writeln!(out, "Stopped after {done} of {all}. Once the cause is dealt with, {retry} finishes the job.")
}
