//! Refusals in words, each with the flag that would lift it.

use std::io::{self, Write};

use lagomorph::provision::{ObjectId, Ownership, Plan, Refusal, Staleness};
use lagomorph_analysis::{Finding, Severity};

use crate::output::count;
use crate::render::{PLAIN, RED, flag, paint};

pub(super) fn with_flag(refusal: &Refusal, plan: &Plan) -> String {
    let consent = |object: &ObjectId| flag("allow-data-loss-in", &plan.consent_for(object));
    let way_out = match refusal {
        Refusal::Loss(loss) => consent(&loss.object),
        Refusal::CannotFence(exchange) | Refusal::CutsOffClient { exchange, .. } => consent(exchange),
        Refusal::NeedsReplacing(_) => "--replace".into(),
        Refusal::Migration { queue, .. } if plan.is_saved() => {
            format!("or plan again with {} to drop its messages", consent(queue))
        }
        Refusal::Migration { queue, refusal: cause } if cause.yields_to_a_pause() => {
            format!("lagomorph migrate --pause-clients, or {} to drop its messages", consent(queue))
        }
        Refusal::Migration { queue, .. } => format!("or {} to drop its messages", consent(queue)),
        Refusal::Unreadable { object, .. } => match Ownership::pattern_for(object.kind) {
            Some(pattern) => flag("ignore", &pattern),
            None => return refusal.to_string(),
        },
        Refusal::Stale(Staleness::Unreviewed(_)) => "plan again, as a user who may read it".into(),
        Refusal::Stale(_) => "plan again".into(),
        _ => return refusal.to_string(),
    };
    format!("{refusal} ({way_out})")
}

/// `None` if no finding fails the change.
pub(super) fn of_findings(failing: &[&Finding]) -> Option<String> {
    let mut counts = Vec::new();
    for severity in [Severity::Error, Severity::Warning] {
        let number = failing.iter().filter(|own| own.severity == severity).count();
        counts.extend((number > 0).then(|| count(number, &severity.to_string())));
    }
    let level = if failing.iter().map(|own| own.severity).max()? == Severity::Error { "never" } else { "error" };
    Some(format!("the change adds {} (--fail-on {level})", counts.join(" and ")))
}

pub(super) fn write(out: &mut dyn Write, reason: &str) -> io::Result<()> {
    writeln!(out, "{} {}", paint(RED, "refused:"), paint(PLAIN, reason))
}
