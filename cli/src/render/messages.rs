//! What a replay did with dead letters.

use std::io::{self, Write};

use lagomorph::amqp::Replayed;
use serde_json::{Value, json};

use super::{GREEN, PLAIN, YELLOW, paint};
use crate::output::{self, count};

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
        let why = group.why.replace("`Replay::to`", "--to");
        let mut words = format!("{} in `{queue}`: {why}", messages(group.count));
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
