//! A trace as a tree.

use std::io::{self, Write};

use anstyle::Style;
use lagomorph_analysis::{Branch, End, Expectation, Hop, QueueName, Subject, Trace};
use serde::Serialize;

use super::{BOLD, DIM, GREEN, PLAIN, RED, YELLOW, in_cluster, join, paint};
use crate::output::count;

const MOST_HOPS: usize = 200;
/// Deeper hops are not indented further, so that a long chain stays on the screen.
const WIDEST_INDENT: usize = 60;
const MOST_QUEUES: usize = 10;
const MOST_DOUBTS: usize = 5;

/// A hop that waits to be written.
struct Row {
    hop: usize,
    /// The lines of the tree that pass on its left.
    indent: String,
    joint: Joint,
}

/// How a hop hangs from its parent.
#[derive(Clone, Copy)]
enum Joint {
    Root,
    Middle,
    Last,
}

impl Joint {
    fn beside_the_hop(self) -> &'static str {
        match self {
            Self::Root => "",
            Self::Middle => "├─ ",
            Self::Last => "└─ ",
        }
    }

    fn below_the_hop(self) -> &'static str {
        match self {
            Self::Root => "",
            Self::Middle => "│  ",
            Self::Last => "   ",
        }
    }
}

/// All that `trace` says.
#[derive(Serialize)]
pub struct Answer {
    #[serde(flatten)]
    pub trace: Trace,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub expected: Vec<Expectation>,
    /// Only a live broker has these.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub now: Vec<QueueNow>,
}

#[derive(Serialize)]
pub struct QueueNow {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    pub vhost: String,
    pub name: String,
    pub messages: Option<u64>,
    pub consumers: Option<u64>,
}

pub fn write(out: &mut dyn Write, Answer { trace, expected, now }: &Answer) -> io::Result<()> {
    // Only the objects outside the vhost of the publish are shown with theirs.
    let home = trace.hops.first().and_then(|hop| hop.to.as_ref()?.vhost.as_deref()).unwrap_or_default();
    if !trace.hops.is_empty() {
        write_tree(out, &trace.hops, home)?;
    }
    writeln!(out)?;
    write_verdict(out, trace, home)?;
    for QueueNow { cluster, vhost, name: queue, messages, consumers } in now {
        let [messages, consumers] = [(messages, "message"), (consumers, "consumer")].map(|(number, noun)| {
            number.map_or(format!("an unknown number of {noun}s"), |number| count(number as usize, noun))
        });
        let words = format!("{} has {messages} and {consumers}", name(cluster.as_deref(), vhost, queue, home));
        writeln!(out, "{} {}", paint(BOLD, "Now:"), paint(PLAIN, words))?;
    }
    expected.iter().try_for_each(|own| write_expectation(out, own, home))
}

fn write_expectation(out: &mut dyn Write, expected: &Expectation, home: &str) -> io::Result<()> {
    let queue = name(expected.queue.cluster.as_deref(), &expected.queue.vhost, &expected.queue.name, home);
    let (style, verdict) = match expected.arrives {
        Some(true) => return writeln!(out, "\n{}", paint(GREEN, format_args!("It arrives in {queue}"))),
        Some(false) => (RED, "does not"),
        None => (YELLOW, "may not"),
    };
    writeln!(out, "\n{}", paint(style, format_args!("It {verdict} arrive in {queue}")))?;
    let spelt =
        |object: &Subject| name(object.cluster.as_deref(), object.vhost.as_deref().unwrap_or(home), &object.name, home);
    let why = expected.why.as_deref().unwrap_or_default();
    match &expected.left_at {
        Some(last) => {
            let path = Vec::from_iter(expected.path.iter().map(spelt)).join(" → ");
            writeln!(out, "  nearest path: {}", paint(PLAIN, path))?;
            writeln!(out, "  {}", paint(PLAIN, format_args!("it stops at {}: {why}", spelt(last))))?;
        }
        None => writeln!(out, "  {}", paint(PLAIN, why))?,
    }
    for (position, remedy) in expected.remedies.iter().enumerate() {
        writeln!(out, "  {}: {}", if position == 0 { "to get it there" } else { "or" }, paint(PLAIN, remedy))?;
    }
    Ok(())
}

fn write_tree<'a>(out: &mut dyn Write, hops: &'a [Hop], home: &str) -> io::Result<()> {
    let mut children = vec![Vec::new(); hops.len()];
    for (position, hop) in hops.iter().enumerate() {
        if let Some(parent) = hop.parent {
            children[parent].push(position);
        }
    }

    let mut pending = vec![Row { hop: 0, indent: String::new(), joint: Joint::Root }];
    for _ in 0..MOST_HOPS {
        let Some(Row { hop: position, mut indent, joint }) = pending.pop() else { break };
        let hop = &hops[position];
        let starts_choice =
            hop.branch == Branch::OneOf && hop.parent.is_some_and(|parent| hops[parent].branch != Branch::OneOf);
        let lines = paint(DIM, format_args!("{indent}{}", joint.beside_the_hop()));
        // The tree names a cluster where a copy enters it.
        let cluster_at = |hop: &'a Hop| hop.to.as_ref()?.cluster.as_deref();
        let entered =
            cluster_at(hop).filter(|_| cluster_at(hop) != hop.parent.and_then(|parent| cluster_at(&hops[parent])));
        writeln!(out, "{lines}{}", describe(hop, home, entered, starts_choice))?;

        if indent.chars().count() < WIDEST_INDENT {
            indent += joint.below_the_hop();
        }
        if let Some(ending) = ending(hop) {
            let bar = if children[position].is_empty() { "" } else { "│ " };
            writeln!(out, "{}{ending}", paint(DIM, format_args!("{indent}{bar}")))?;
        }
        for (from_last, &child) in children[position].iter().rev().enumerate() {
            let joint = if from_last == 0 { Joint::Last } else { Joint::Middle };
            pending.push(Row { hop: child, indent: indent.clone(), joint });
        }
    }
    if !pending.is_empty() {
        writeln!(out, "… and {} more hops; --format json has them all", hops.len() - MOST_HOPS)?;
    }
    Ok(())
}

fn describe(hop: &Hop, home: &str, entered: Option<&str>, starts_choice: bool) -> String {
    let is_side = hop.branch == Branch::Side;
    let because = paint(if is_side { DIM } else { PLAIN }, format_args!("({})", hop.because));
    let Some(to) = &hop.to else { return because };
    let place = match to.vhost.as_deref() {
        Some(vhost) if vhost != home => format!("{to} in vhost `{vhost}`"),
        _ => to.to_string(),
    } + &in_cluster(entered);
    let choice = if starts_choice { "one of: " } else { "" };
    format!("{choice}{} {because}", paint(if is_side { DIM } else { BOLD }, place))
}

fn ending(hop: &Hop) -> Option<String> {
    let (style, word) = match hop.end? {
        End::Rests if hop.detail.is_some() => (YELLOW, "stays here"),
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
    let mut write_line = |style: Style, label: &str, text: &str| {
        writeln!(out, "{} {}", paint(style, format_args!("{label}:")), paint(PLAIN, text))
    };
    // An empty list is shown only where it is certain that there is no such queue.
    if !trace.delivered_to.is_empty() || trace.one_of.is_empty() {
        write_line(BOLD, "Delivered to", &list_queues(&trace.delivered_to, home))?;
    }
    if !trace.one_of.is_empty() {
        write_line(BOLD, "One of", &list_queues(&trace.one_of, home))?;
    }
    let mut at_rest = trace.rests_in.clone();
    at_rest.retain(|queue| !trace.redelivered_in.contains(queue));
    if !at_rest.is_empty() || (trace.rests_in.is_empty() && trace.is_certain()) {
        write_line(BOLD, "Rests in", &list_queues(&at_rest, home))?;
    }
    if !trace.copies.is_empty() {
        let counts = trace.copies.iter().map(|own| {
            format!("{} in {}", own.count, name(own.queue.cluster.as_deref(), &own.queue.vhost, &own.queue.name, home))
        });
        write_line(YELLOW, "Copies", &join(counts, MOST_QUEUES))?;
    }
    if !trace.redelivered_in.is_empty() {
        write_line(YELLOW, "Redelivered without end in", &list_queues(&trace.redelivered_in, home))?;
    }
    if !trace.drops.is_empty() {
        let losses = trace
            .drops
            .iter()
            .map(|loss| format!("{} at {}", loss.reason, name(loss.cluster.as_deref(), &loss.vhost, &loss.at, home)));
        write_line(RED, "Lost", &join(losses, MOST_QUEUES))?;
    }
    if trace.loops {
        write_line(RED, "Loops", "a copy circles for ever")?;
    }
    if !trace.unknown.is_empty() {
        write_line(YELLOW, "Unknown", &join(&trace.unknown, MOST_DOUBTS))?;
    }
    if trace.truncated {
        write_line(YELLOW, "Truncated", "the step limit was reached, so there may be more")?;
    }
    Ok(())
}

fn list_queues(queues: &[QueueName], home: &str) -> String {
    if queues.is_empty() {
        return "no queue".into();
    }
    join(queues.iter().map(|queue| name(queue.cluster.as_deref(), &queue.vhost, &queue.name, home)), MOST_QUEUES)
}

fn name(cluster: Option<&str>, vhost: &str, name: &str, home: &str) -> String {
    let object = if name.is_empty() {
        "the default exchange".into()
    } else if vhost == home {
        format!("`{name}`")
    } else {
        format!("`{name}` in vhost `{vhost}`")
    };
    object + &in_cluster(cluster)
}
