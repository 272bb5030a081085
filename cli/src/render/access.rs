//! Who can reach a queue, what a user can do, and the broker's checks one by one.

use std::fmt::Display;
use std::io::{self, Write};

use lagomorph::model::Right;
use lagomorph::rules::built_in;
use lagomorph_analysis::access::{
    Caveat, Check, Decision, Eavesdropper, IndirectReader, Narrowest, QueueAccess, Reader, Snippet, UserAccess,
    VhostAccess, Writer,
};
use serde::Serialize;

use super::table::{self, Content};
use super::{BOLD, DIM, GREEN, PLAIN, RED, YELLOW, join, json_table, paint};
use crate::output::count;

const COVERS: &str = "This covers the broker's own users, not those from LDAP or OAuth.";
const AS_THEY_ARE: &str =
    "This is for the routes as they are now: whoever may add bindings or policies can make new ones.";
const ALREADY_BOUND: &str =
    "Whoever reads another queue that is already bound may get the same messages, and is not listed for that.";
const MOST_NAMES: usize = 12;
const MOST_CAVEATS: usize = 10;

/// Any answer of the command, with what it is limited to.
#[derive(Serialize)]
pub struct Answer<T> {
    #[serde(flatten)]
    facts: T,
    covers: &'static str,
}

impl<T> Answer<T> {
    pub fn new(facts: T) -> Self {
        Self { facts, covers: COVERS }
    }
}

#[derive(Serialize)]
pub struct UserAnswer {
    #[serde(flatten)]
    pub access: UserAccess,
    /// Only a live broker shows it.
    pub seen: Option<Narrowest>,
}

pub fn write_queue(out: &mut dyn Write, answer: &Answer<QueueAccess>) -> io::Result<()> {
    let access = &answer.facts;
    let vhost = access.queue.vhost.as_deref().unwrap_or_default();
    let queue = paint(BOLD, format_args!("{:#}", access.queue));
    writeln!(out, "{queue}{}", paint(PLAIN, format_args!(" in vhost `{vhost}`")))?;
    let nobody = if access.unknown.is_empty() && !access.truncated { "nobody" } else { "nobody that is known" };
    let writer = |writer: &Writer| writer_row(writer, vhost);
    write_users(out, "Can get a message into it", access.writers.as_deref(), nobody, writer)?;
    if let Some(by_cc @ [_, ..]) = access.writers_by_cc.as_deref() {
        let heading = "Can too, since this version does not hold the keys in a CC header to topic permissions";
        write_users(out, heading, Some(by_cc), nobody, writer)?;
    }
    write_users(out, "May consume from it", access.readers.as_deref(), nobody, reader_row)?;
    if let Some(readers @ [_, ..]) = access.indirect_readers.as_deref() {
        let heading = "May consume where a shovel or federation takes its messages";
        write_users(out, heading, Some(readers), nobody, |reader| indirect_reader_row(reader, vhost))?;
    }
    let eavesdropper = |eavesdropper: &Eavesdropper| eavesdropper_row(eavesdropper, vhost);
    write_users(out, "May bind another queue and get copies", access.eavesdroppers.as_deref(), nobody, eavesdropper)?;

    writeln!(out)?;
    write_limits(out, &access.unknown, access.truncated)?;
    line(out, AS_THEY_ARE)?;
    line(out, ALREADY_BOUND)?;
    let administrators = join(access.administrators.iter().flatten(), MOST_NAMES);
    let named = if administrators.is_empty() { "" } else { ": " };
    line(out, format_args!("Administrators can grant themselves anything{named}{administrators}."))?;
    line(out, COVERS)
}

fn write_users<T>(
    out: &mut dyn Write,
    heading: &str,
    users: Option<&[T]>,
    nobody: &str,
    row: impl Fn(&T) -> Vec<String>,
) -> io::Result<()> {
    writeln!(out, "\n{}", paint(BOLD, heading))?;
    match users {
        None => writeln!(out, "  {}", paint(YELLOW, "unknown")),
        Some([]) => writeln!(out, "  {}", paint(DIM, nobody)),
        Some(users) => write_rows(out, &Vec::from_iter(users.iter().map(row))),
    }
}

/// A witness that is cut short cannot be tried, so these rows take the room that they need.
fn write_rows(out: &mut dyn Write, rows: &[Vec<String>]) -> io::Result<()> {
    let contents = vec![Content::Name; rows.first().map_or(0, Vec::len)];
    table::lay_out(&contents, rows, usize::MAX).iter().try_for_each(|row| line(out, format_args!("  {row}")))
}

fn writer_row(Writer { who, witness, .. }: &Writer, home: &str) -> Vec<String> {
    let exchange = built_in::spelt_out(&witness.exchange);
    let mut how = format!("by `{exchange}`{} with key `{}`", elsewhere(&witness.vhost, home), witness.routing_key);
    if let Some(headers) = json_table(&witness.headers) {
        how += &format!(" and headers {headers}");
    }
    if !witness.requeue.is_empty() {
        let queues = join(witness.requeue.iter().map(|queue| format!("`{queue}`")), MOST_NAMES);
        how += &format!(", while somebody consumes from {queues}");
    }
    if !witness.reject.is_empty() {
        let queues = join(witness.reject.iter().map(|queue| format!("`{queue}`")), MOST_NAMES);
        how += &format!(", once it is rejected in {queues}");
    }
    vec![who.to_string(), how]
}

fn reader_row(reader: &Reader) -> Vec<String> {
    vec![reader.who.to_string(), format!("by read `{}`", reader.pattern)]
}

fn indirect_reader_row(IndirectReader { reader, through, .. }: &IndirectReader, home: &str) -> Vec<String> {
    let vhost = elsewhere(through.vhost.as_deref().unwrap_or_default(), home);
    vec![reader.who.to_string(), format!("through {through:#}{vhost}, by read `{}`", reader.pattern)]
}

fn eavesdropper_row(
    Eavesdropper { who, vhost, exchange, binding_key, queue, .. }: &Eavesdropper,
    home: &str,
) -> Vec<String> {
    let queue = if queue.is_empty() { "a server-named queue".into() } else { format!("`{queue}`") };
    vec![who.to_string(), format!("{queue} to `{exchange}`{} with key `{binding_key}`", elsewhere(vhost, home))]
}

fn elsewhere(vhost: &str, home: &str) -> String {
    if vhost == home { String::new() } else { format!(" in vhost `{vhost}`") }
}

pub fn write_user(out: &mut dyn Write, answer: &Answer<UserAnswer>) -> io::Result<()> {
    let UserAnswer { access, seen } = &answer.facts;
    let tags = access.tags.as_ref().filter(|tags| !tags.is_empty());
    let tags = tags.map(|tags| format!(", tagged {}", join(tags, usize::MAX))).unwrap_or_default();
    writeln!(out, "{}{}", paint(BOLD, format_args!("user `{}`", access.who)), paint(PLAIN, tags))?;
    match access.vhosts.as_deref() {
        None => writeln!(out, "  {}", paint(YELLOW, "unknown"))?,
        Some([]) => line(out, "  has no permission here, and so cannot connect")?,
        Some(vhosts) => vhosts.iter().try_for_each(|vhost| write_vhost(out, vhost, access.who.cluster.as_deref()))?,
    }
    if let Some(seen) = seen {
        write_seen(out, seen)?;
    }
    writeln!(out)?;
    write_limits(out, &access.unknown, access.truncated)?;
    write_ending(out, access.is_administrator)
}

fn write_vhost(out: &mut dyn Write, access: &VhostAccess, cluster: Option<&str>) -> io::Result<()> {
    writeln!(out, "\n{}", paint(BOLD, format_args!("In vhost `{}`", access.vhost)))?;
    let patterns = Right::ALL.map(|right| format!("{} `{}`", right.name(), access.permission.pattern(right)));
    let mut rows = vec![vec!["permission".into(), patterns.join(", ")]];
    for topic in &access.topic_permissions {
        let patterns = format!("write `{}`, read `{}`", topic.write, topic.read);
        rows.push(vec![format!("keys on `{}`", topic.exchange), patterns]);
    }
    let reaches = Vec::from_iter(access.reaches.iter().map(|queue| match (&queue.vhost, &queue.cluster) {
        (Some(vhost), Some(other)) if cluster != Some(other) => format!("{}@{vhost}@{other}", queue.name),
        (Some(vhost), _) if *vhost != access.vhost => format!("{}@{vhost}", queue.name),
        _ => queue.name.clone(),
    }));
    let mut add = |label: &str, names: &[String]| {
        rows.push(vec![label.into(), if names.is_empty() { "none".into() } else { join(names, MOST_NAMES) }]);
    };
    add("publish to", &access.publish);
    add("get messages into", &reaches);
    add("consume from", &access.consume);
    add("bind the queues", &access.bind_queues);
    add("bind to", &access.bind_to);
    add("declare and delete", &[&access.configure_queues[..], &access.configure_exchanges].concat());
    write_rows(out, &rows)
}

fn write_seen(out: &mut dyn Write, seen: &Narrowest) -> io::Result<()> {
    writeln!(out, "\n{}", paint(BOLD, format_args!("Seen now, on {}", count(seen.connections, "connection"))))?;
    let mut rows = Vec::new();
    for observed in &seen.activities {
        let doubt = if observed.is_certain { "" } else { ", unless that is another user" };
        rows.push(vec![observed.vhost.clone(), format!("{}{doubt}", observed.activity)]);
    }
    write_rows(out, &rows)?;
    if seen.opaque_connections > 0 {
        let connections = count(seen.opaque_connections, "connection");
        writeln!(
            out,
            "  {}",
            paint(YELLOW, format_args!("the broker does not show all that happens on {connections}"))
        )?;
    }
    if seen.snippet.is_empty() {
        return line(out, "  nothing was seen, so no narrower permission is suggested");
    }
    write_snippet(out, "The narrowest permissions that cover this, for `apply`", &seen.snippet)?;
    line(out, "\nThis is only what was seen. Add what the clients declare as they start, and what they do seldom.")
}

pub fn write_decision(out: &mut dyn Write, answer: &Answer<Decision>) -> io::Result<()> {
    let decision = &answer.facts;
    let Decision { who, vhost, activity, checks, .. } = decision;
    let (verdict, may) = match decision.allowed {
        Some(true) => (paint(GREEN, "Allowed:"), "may"),
        Some(false) => (paint(RED, "Refused:"), "may not"),
        None => (paint(YELLOW, "Unknown:"), "may or may not"),
    };
    writeln!(out, "{verdict} {}\n", paint(PLAIN, format_args!("`{who}` {may} {activity} in vhost `{vhost}`")))?;
    write_rows(out, &Vec::from_iter(checks.iter().map(check_row)))?;
    if decision.may_enter == Some(false) {
        line(out, "\nThe user has no permission in this vhost, and so cannot connect to it.")?;
    }
    if let Some(ban) = decision.ban {
        line(out, format_args!("\nNo permission helps: {ban}."))?;
    }
    let mut lacking = checks.iter().filter(|check| check.allowed == Some(false)).peekable();
    if lacking.peek().is_some() && lacking.all(|check| check.only_if_new) {
        line(out, "\nThat is checked when it is created. While it exists, the same declaration is allowed.")?;
    }
    for resource in &decision.missing {
        line(out, format_args!("\nThe source has no {resource}. Without it, the broker answers NOT_FOUND."))?;
    }
    if let Some(remedy) = &decision.remedy {
        write_snippet(out, "The smallest change that allows it, for `apply`", remedy)?;
    }
    if decision.remedy_opens_every_queue {
        line(out, "\nWrite on `amq.default` opens every queue of the vhost to the user, whatever its name.")?;
        line(out, "To open just one, bind it to an exchange of its own, and grant write on that instead.")?;
    }
    writeln!(out)?;
    write_limits(out, &decision.unknown, false)?;
    write_ending(out, decision.is_administrator)
}

fn check_row(Check { need, pattern, allowed, .. }: &Check) -> Vec<String> {
    let verdict = match allowed {
        Some(true) => "ok",
        Some(false) => "lacks",
        None => "unknown",
    };
    let why = match (pattern.as_deref(), allowed) {
        (None, _) => String::new(),
        (Some(""), Some(false)) => "the pattern is empty".into(),
        (Some(pattern), Some(true)) => format!("`{pattern}` matches"),
        (Some(pattern), Some(false)) => format!("`{pattern}` does not match"),
        (Some(pattern), None) => format!("`{pattern}`"),
    };
    vec![verdict.into(), need.to_string(), why]
}

/// The snippet starts at the margin, so that it can be pasted into a file as it is.
fn write_snippet(out: &mut dyn Write, heading: &str, snippet: &Snippet) -> io::Result<()> {
    writeln!(out, "\n{}\n", paint(BOLD, heading))?;
    let yaml = crate::output::yaml(snippet).map_err(io::Error::other)?;
    yaml.lines().try_for_each(|text| line(out, text))
}

fn write_limits(out: &mut dyn Write, caveats: &[Caveat], is_truncated: bool) -> io::Result<()> {
    let label = paint(YELLOW, "Unknown:");
    for caveat in caveats.iter().take(MOST_CAVEATS) {
        writeln!(out, "{label} {}", paint(PLAIN, caveat))?;
    }
    if caveats.len() > MOST_CAVEATS {
        writeln!(out, "{label} {} more, which --format json lists", caveats.len() - MOST_CAVEATS)?;
    }
    if is_truncated {
        writeln!(out, "{} a search hit its limit, so there may be more", paint(YELLOW, "Truncated:"))?;
    }
    Ok(())
}

fn write_ending(out: &mut dyn Write, is_administrator: bool) -> io::Result<()> {
    if is_administrator {
        line(out, "The user is an administrator, and can grant themselves anything.")?;
    }
    line(out, COVERS)
}

/// One line that is safe for a terminal, after an empty one if the text starts with a line break.
fn line(out: &mut dyn Write, text: impl Display) -> io::Result<()> {
    let text = text.to_string();
    let gap = if text.starts_with('\n') { "\n" } else { "" };
    writeln!(out, "{gap}{}", paint(PLAIN, text[gap.len()..].trim_end()))
}
