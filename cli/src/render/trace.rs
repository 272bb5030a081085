//! A trace as a tree.

use lagomorph_analysis::{Branch, End, Hop, QueueName, Trace};
use std::io::{self, Write};

use super::*;

const MOST_LINES: usize = 200;
/// Deeper hops are not indented further, so that a long chain stays on the screen.
const DEEPEST_INDENT: usize = 20;

pub fn write(out: &mut dyn Write, trace: &Trace) -> io::Result<()> {
    let mut children = vec![Vec::new(); trace.hops.len()];
    for (position, hop) in trace.hops.iter().enumerate() {
        hop.parent.into_iter().for_each(|parent| children[parent].push(position));
    }
    let home = trace.hops.first().and_then(|hop| hop.to.as_ref()?.vhost.as_deref()).unwrap_or_default();
    let mut pending = Vec::from_iter((!trace.hops.is_empty()).then_some((0, String::new(), "", "")));
    for _ in 0..MOST_LINES {
        let Some((position, indent, connector, continuation)) = pending.pop() else { break };
        let hop = &trace.hops[position];
        let starts_choice =
            hop.branch == Branch::OneOf && hop.parent.is_some_and(|parent| trace.hops[parent].branch != hop.branch);
        writeln!(out, "{}{}", paint(DIM, format_args!("{indent}{connector}")), line(hop, home, starts_choice))?;
        let below =
            if indent.chars().count() < 3 * DEEPEST_INDENT { format!("{indent}{continuation}") } else { indent };
        if let Some(ending) = ending(hop) {
            let bar = if children[position].is_empty() { "" } else { "│ " };
            writeln!(out, "{}{ending}", paint(DIM, format_args!("{below}{bar}")))?;
        }
        for (from_last, &child) in children[position].iter().rev().enumerate() {
            let (connector, continuation) = if from_last == 0 { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            pending.push((child, below.clone(), connector, continuation));
        }
    }
    if !pending.is_empty() {
        writeln!(out, "… and {} more hops; --format json has them all", trace.hops.len() - MOST_LINES)?;
    }
    writeln!(out)?;
    write_verdict(out, trace, home)
}

fn line(hop: &Hop, home: &str, starts_choice: bool) -> String {
    let is_side = hop.branch == Branch::Side;
    let because = paint(if is_side { DIM } else { PLAIN }, format_args!("({})", hop.because));
    let Some(to) = &hop.to else { return because };
    let vhost = to
        .vhost
        .as_deref()
        .filter(|vhost| *vhost != home)
        .map(|vhost| format!(" in vhost `{vhost}`"))
        .unwrap_or_default();
    let to = paint(if is_side { DIM } else { BOLD }, format_args!("{to}{vhost}"));
    format!("{}{to} {because}", if starts_choice { "one of: " } else { "" })
}

fn ending(hop: &Hop) -> Option<String> {
    let (style, word) = match hop.end? {
        End::Rests => (GREEN, "rests here"),
        End::Dropped => (RED, "LOST"),
        End::Loops => (RED, "LOOP"),
        End::Stuck => (RED, "STUCK"),
        End::DeadEnd => (DIM, "dead end"),
        End::Repeats => (DIM, "as elsewhere"),
        End::Leaves => (YELLOW, "away"),
        End::Truncated => (YELLOW, "truncated"),
        _ => (YELLOW, "unknown"),
    };
    let detail = hop.detail.as_ref().map(|detail| format!(": {detail}")).unwrap_or_default();
    Some(match hop.branch {
        Branch::Side if hop.end == Some(End::Rests) => paint(DIM, "would rest here"),
        Branch::Side => paint(DIM, format_args!("{}{detail}", word.to_lowercase())),
        _ => format!("{}{}", paint(style, word), paint(PLAIN, detail)),
    })
}

fn write_verdict(out: &mut dyn Write, trace: &Trace, home: &str) -> io::Result<()> {
    let named = |vhost: &str, name: &str| match (name, vhost == home) {
        ("", _) => "the default exchange".to_owned(),
        (_, true) => format!("`{name}`"),
        (_, false) => format!("`{name}` in vhost `{vhost}`"),
    };
    let queues = |queues: &[QueueName]| join(queues.iter().map(|queue| named(&queue.vhost, &queue.name)), 10);
    let or_none = |list: String| if list.is_empty() { "no queue".to_owned() } else { list };
    let drops = trace.drops.iter().map(|loss| format!("{} at {}", loss.reason, named(&loss.vhost, &loss.at)));
    let is_complete = trace.one_of.is_empty() && trace.unknown.is_empty() && !trace.truncated;
    let lines = [
        (
            BOLD,
            "Delivered to",
            if trace.one_of.is_empty() { or_none(queues(&trace.delivered_to)) } else { queues(&trace.delivered_to) },
        ),
        (BOLD, "One of", queues(&trace.one_of)),
        (BOLD, "Rests in", if is_complete { or_none(queues(&trace.rests_in)) } else { queues(&trace.rests_in) }),
        (RED, "Lost", join(drops, 10)),
        (RED, "Loops", if trace.loops { "a copy circles for ever".into() } else { String::new() }),
        (YELLOW, "Unknown", join(&trace.unknown, 5)),
        (
            YELLOW,
            "Truncated",
            if trace.truncated { "the step limit was reached, so there may be more".into() } else { String::new() },
        ),
    ];
    for (style, label, text) in lines.into_iter().filter(|(.., text)| !text.is_empty()) {
        writeln!(out, "{} {}", paint(style, format_args!("{label}:")), paint(PLAIN, text))?;
    }
    Ok(())
}
