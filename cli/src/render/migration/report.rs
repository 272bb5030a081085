//! The whole output of `migrate`.

use std::collections::BTreeSet;
use std::io::{self, Write};

use lagomorph::migrate::{Ending, MOST_IN_HAND, Migration, Outcome, Phase, Standing, Survey};
use lagomorph::redact;
use lagomorph_analysis::Diff;
use serde::Serialize;
use serde_json::{Value, json};

use super::outcome::{final_status, messages, write_outcomes};
use super::remark::Remark;
use crate::render::diff::DiffView;
use crate::render::{BOLD, DIM, PLAIN, RED, YELLOW, paint};

/// Migrations with their effect on messages.
pub struct Preview {
    pub survey: Survey,
    pub migrations: Vec<Migration>,
    pub effect: Diff,
    pub is_abort: bool,
}

impl Preview {
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        if self.migrations.is_empty() {
            return writeln!(out, "no migration is unfinished, so there is nothing to abort");
        }
        for migration in &self.migrations {
            write_migration(out, migration)?;
        }
        if self.is_abort {
            return Ok(());
        }
        writeln!(out)?;
        if self.migrations.iter().any(Migration::is_ready) {
            self.write_steps(out)?;
        }
        if !self.effect.is_empty() {
            DiffView { diff: &self.effect, lists_notes: true }.write(out)?;
            writeln!(out)?;
        }
        if !self.survey.is_live() {
            let unknown = "not checked without a broker: depths, disk, consumers, and clients that publish by name";
            writeln!(out, "{}", paint(DIM, unknown))?;
        }
        let number = |status| self.migrations.iter().filter(|own| planned_status(own) == status).count();
        let tally = ["ready", "refused", "unchanged", "skipped"].map(|status| format!("{} {status}", number(status)));
        writeln!(out, "{} {}", paint(BOLD, "Queues:"), tally.join(", "))
    }

    fn write_steps(&self, out: &mut dyn Write) -> io::Result<()> {
        writeln!(out, "{}", paint(BOLD, "Steps for each queue"))?;
        for (number, phase) in (1..).zip(Phase::ALL) {
            writeln!(out, "  {number}. {}", phase.step())?;
        }
        writeln!(
            out,
            "  Messages keep their body, properties, headers and routing key, and their own TTLs start again."
        )?;
        writeln!(out, "  Those that came through an exchange are delivered with the name of a private one.")?;
        writeln!(out)
    }
}

fn planned_status(migration: &Migration) -> &'static str {
    match migration.standing {
        _ if !migration.refusals.is_empty() => "refused",
        Standing::Done => "unchanged",
        Standing::PassedOver(_) => "skipped",
        _ => "ready",
    }
}

fn write_migration(out: &mut dyn Write, migration: &Migration) -> io::Result<()> {
    let queue = format!("queue `{}` in `{}`", migration.from.name, migration.from.vhost_name());
    let depth = migration.messages.map_or(String::new(), |number| format!(", with {}", messages(number)));
    let heading = match &migration.standing {
        Standing::Done => return writeln!(out, "{}", paint(DIM, format_args!("= {queue} needs no change"))),
        Standing::PassedOver(why) => {
            return writeln!(out, "{}", paint(DIM, format_args!("= {queue} is skipped: {why}")));
        }
        Standing::Unfinished(phase) => format!("{queue}, unfinished ({phase})"),
        Standing::GoingBack(phase) => format!("{queue}, unfinished (going back, {phase})"),
        _ => queue + &depth,
    };
    let sign = if migration.refusals.is_empty() { paint(YELLOW, "~") } else { paint(RED, "!") };
    writeln!(out, "{sign} {}", paint(BOLD, heading))?;
    for FieldChange { field, from, to } in changed_fields(migration) {
        let shown = |value: Value| if value.is_null() { "(none)".into() } else { value.to_string() };
        writeln!(out, "    {}", paint(PLAIN, format_args!("{field}: {} → {}", shown(from), shown(to))))?;
    }
    for refusal in &migration.refusals {
        Remark::of_refusal(refusal).write(out, paint(RED, "refused:"))?;
    }
    write_differences(out, migration)
}

#[derive(Serialize)]
struct FieldChange {
    field: String,
    from: Value,
    to: Value,
}

fn changed_fields(Migration { from, to, .. }: &Migration) -> Vec<FieldChange> {
    let mut fields = vec![
        FieldChange { field: "name".into(), from: json!(from.name), to: json!(to.name) },
        FieldChange { field: "durable".into(), from: json!(from.durable), to: json!(to.durable) },
    ];
    for name in from.arguments.keys().chain(to.arguments.keys()).collect::<BTreeSet<_>>() {
        fields.push(FieldChange {
            field: name.clone(),
            from: from.arguments[name].clone(),
            to: to.arguments[name].clone(),
        });
    }
    fields.retain(|field| field.from != field.to);
    for field in &mut fields {
        redact::uris(&mut field.from);
        redact::uris(&mut field.to);
    }
    fields
}

/// What came of the migrations that were ready.
pub struct Results {
    pub outcomes: Vec<Outcome>,
    /// Why they had no approval.
    pub withheld: Option<&'static str>,
}

impl Results {
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        if let Some(reason) = self.withheld {
            return writeln!(out, "{} {reason}\nNothing was changed.", paint(RED, "refused:"));
        }
        write_outcomes(out, &self.outcomes)
    }

    pub fn report(&self, preview: &Preview, is_dry_run: bool) -> Value {
        let queues = preview.migrations.iter().map(|migration| {
            let outcome = self.outcomes.iter().find(|outcome| outcome.queue == migration.from.name);
            let refusals = outcome.map_or(&migration.refusals, |outcome| &outcome.refusals);
            let phase = match (outcome.map(|outcome| outcome.ending), &migration.standing) {
                (Some(Ending::Unfinished(phase)), _) => Some(phase),
                (None | Some(Ending::Untouched), Standing::Unfinished(phase) | Standing::GoingBack(phase)) => {
                    Some(*phase)
                }
                _ => None,
            };
            json!({
                "queue": migration.from.name,
                "status": outcome.map_or(planned_status(migration), final_status),
                "unfinished_in": phase,
                "messages": migration.messages,
                "changes": changed_fields(migration),
                "refusals": Vec::from_iter(refusals.iter().map(Remark::of_refusal)),
                "differences": Vec::from_iter(migration.differences.iter().map(Remark::of_difference)),
                "tally": outcome.map(|outcome| outcome.tally),
                "most_duplicates_for_each_cut": MOST_IN_HAND,
                "still_tracing": outcome.map(|outcome| &outcome.still_tracing),
                "failure": outcome.and_then(|outcome| outcome.failure.as_ref()).map(ToString::to_string),
            })
        });
        json!({
            "vhost": preview.survey.vhost(),
            "dry_run": is_dry_run,
            "steps": Phase::ALL.map(Phase::step),
            "queues": Vec::from_iter(queues),
            "effect": preview.effect,
            "withheld": self.withheld,
        })
    }
}

fn write_differences(out: &mut dyn Write, migration: &Migration) -> io::Result<()> {
    for difference in &migration.differences {
        Remark::of_difference(difference).write(out, paint(YELLOW, "differs:"))?;
    }
    Ok(())
}
