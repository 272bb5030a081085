//! Explanations and rule pages.

use std::io::{self, Write};

use lagomorph_analysis::{
    Arrival, Explanation, Outlook, PolicyChoice, Route, RouteKind, Rule, Setting, Subject, SubjectKind,
};

use super::{BLUE, BOLD, DIM, PLAIN, RED, YELLOW, in_cluster, join, json_table, paint};

const MOST_LINES: usize = 30;

/// How much of a long list is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// Its start, and a count of the rest.
    Brief,
    /// Every line and every key.
    Whole,
}

pub fn write_rule(out: &mut dyn Write, rule: &Rule) -> io::Result<()> {
    writeln!(out, "{} ({})\n", paint(BOLD, rule.id), rule.severity)?;
    writeln!(out, "{}\n\n{}\n\n{} {}", rule.summary, rule.details, paint(BOLD, "Fix:"), rule.fix)
}

pub fn write(out: &mut dyn Write, explanation: &Explanation) -> io::Result<()> {
    write_to_extent(out, explanation, Extent::Brief)
}

pub fn write_to_extent(out: &mut dyn Write, explanation: &Explanation, extent: Extent) -> io::Result<()> {
    let Explanation { subject, kind, routes, .. } = explanation;
    let vhost = subject.vhost.as_deref().unwrap_or_default();
    let cluster = in_cluster(subject.cluster.as_deref());
    writeln!(
        out,
        "{}{}",
        paint(BOLD, subject),
        paint(PLAIN, format_args!(" in vhost `{vhost}`{cluster}, of type {kind}"))
    )?;
    write_section(out, extent, "Policy", &policy_lines(&explanation.policy))?;
    if let Some(choice) = &explanation.operator_policy
        && (choice.applied.is_some() || !choice.known || !choice.passed_over.is_empty())
    {
        write_section(out, extent, "Operator policy", &policy_lines(choice))?;
    }
    write_section(out, extent, "Settings", &setting_lines(&explanation.settings))?;
    if subject.kind != SubjectKind::Exchange {
        return write_queue_routes(out, explanation, extent);
    }

    let mut routes_in = Vec::new();
    let mut routes_out = Vec::new();
    for route in routes {
        if route.from == *subject {
            routes_out.push(route_line("to", &route.to, route));
        } else {
            routes_in.push(route_line("from", &route.from, route));
        }
    }
    write_section(out, extent, "Routes in", &routes_in)?;
    write_section(out, extent, "Routes out", &routes_out)
}

fn write_queue_routes(out: &mut dyn Write, explanation: &Explanation, extent: Extent) -> io::Result<()> {
    let arrivals: Vec<String> =
        explanation.arrivals.iter().map(|arrival| arrival_line(arrival, &explanation.subject, extent)).collect();
    write_section(out, extent, "Keys that can reach it", &arrivals)?;
    if explanation.truncated {
        writeln!(out, "  {}", paint(YELLOW, "truncated: a search hit its limit, so there may be more"))?;
    }
    write_section(out, extent, "Dead letters", &dead_letter_lines(explanation))?;

    let mut shovels = Vec::new();
    for route in &explanation.routes {
        if route.from == explanation.subject && route.shovel.is_some() {
            shovels.push(route_line("to", &route.to, route));
        }
    }
    if !shovels.is_empty() {
        write_section(out, extent, "Shovels", &shovels)?;
    }

    let leaving =
        explanation.routes.iter().filter(|route| route.from == explanation.subject && route.upstream.is_some());
    let links = Vec::from_iter(leaving.map(|route| route_line("to", &route.to, route)));
    if links.is_empty() { Ok(()) } else { write_section(out, extent, "Federation", &links) }
}

fn write_section(out: &mut dyn Write, extent: Extent, title: &str, lines: &[String]) -> io::Result<()> {
    writeln!(out, "\n{}", paint(BLUE, title))?;
    let most = if extent == Extent::Whole { usize::MAX } else { MOST_LINES };
    for line in lines.iter().take(most) {
        writeln!(out, "  {line}")?;
    }
    match lines.len() {
        0 => writeln!(out, "  none"),
        all if all <= most => Ok(()),
        all => writeln!(out, "  … and {} more; --format json has them all", all - most),
    }
}

fn policy_lines(choice: &PolicyChoice) -> Vec<String> {
    let basis = if choice.reported { "(as the broker reports)" } else { "(patterns evaluated here, not by a broker)" };
    let basis = paint(DIM, basis);
    let mut lines = vec![match &choice.applied {
        Some(policy) => format!("{} applies {basis}", paint(BOLD, format_args!("`{}`", policy.name))),
        None if choice.known => format!("none applies {basis}"),
        None if choice.passed_over.is_empty() => paint(YELLOW, "unknown: the source does not hold the policy"),
        None => paint(YELLOW, "unknown"),
    }];
    for other in &choice.passed_over {
        lines.push(paint(PLAIN, format_args!("`{}` also matches: {}", other.policy.name, other.why)));
    }
    lines
}

fn setting_lines(settings: &[Setting]) -> Vec<String> {
    let width = settings.iter().map(|setting| setting.key.len()).max().unwrap_or_default();
    let mut lines = Vec::new();
    for setting in settings {
        let state = match (&setting.value, &setting.set_by) {
            (Some(value), Some(by)) => {
                format!("{}{}", paint(BOLD, with_unit(&setting.key, value)), paint(PLAIN, format_args!(", from {by}")))
            }
            _ if setting.known => "not set".into(),
            _ => paint(YELLOW, "unknown"),
        };
        lines.push(format!("{}  {state}", paint(PLAIN, format_args!("{:width$}", setting.key))));
        for loser in &setting.losers {
            let mark = paint(YELLOW, if setting.known { "not" } else { "perhaps" });
            let text = paint(
                PLAIN,
                format_args!("{} from {}: {}", with_unit(&setting.key, &loser.value), loser.set_by, loser.why),
            );
            lines.push(format!("{:width$}  {mark} {text}", ""));
        }
    }
    lines
}

/// The names of other settings say what they count.
fn with_unit(key: &str, value: &serde_json::Value) -> String {
    let is_a_time = value.is_u64() && matches!(key, "message-ttl" | "expires" | "consumer-timeout");
    if is_a_time { format!("{value} ms") } else { value.to_string() }
}

fn route_line(direction: &str, far_end: &Subject, route: &Route) -> String {
    let how = match (route.kind, &route.shovel) {
        (_, Some(shovel)) => shovel.to_string(),
        (RouteKind::Federation, _) => {
            format!("federation from upstream `{}`", route.upstream.as_ref().map_or("", |upstream| &upstream.name))
        }
        (RouteKind::DeadLetter, _) => "dead letters".into(),
        (RouteKind::Alternate, _) => "alternate".into(),
        _ => "binding".into(),
    };
    let near_end = if *far_end == route.to { &route.from } else { &route.to };
    let mut line = format!("{direction} {}: {how}", seen_from(near_end, far_end));
    if let Some(key) = &route.routing_key
        && !key.is_empty()
    {
        line += &format!(", key `{key}`");
    }
    if let Some(arguments) = json_table(&route.arguments) {
        line += &format!(", arguments {arguments}");
    }
    paint(PLAIN, line)
}

/// An object in prose, with its vhost and its cluster where those are not the ones of `home`.
fn seen_from(home: &Subject, object: &Subject) -> String {
    let vhost = object.vhost.as_ref().filter(|_| object.vhost != home.vhost);
    let vhost = vhost.map(|name| format!(" in vhost `{name}`")).unwrap_or_default();
    let cluster = in_cluster(object.cluster.as_deref().filter(|_| object.cluster != home.cluster));
    format!("{object}{vhost}{cluster}")
}

fn arrival_line(arrival: &Arrival, queue: &Subject, extent: Extent) -> String {
    let sender = |own: &Subject| if own.cluster == queue.cluster { own.to_string() } else { format!("{own:#}") };
    let senders = join(arrival.senders.iter().map(sender), 3);
    let how = match (
        arrival.exchange.as_ref().map(|exchange| seen_from(queue, exchange)),
        arrival.senders.first().map(|sender| sender.kind),
    ) {
        (Some(exchange), None) => format!("published to {exchange}"),
        (Some(exchange), Some(SubjectKind::Queue)) => format!("dead-lettered to {exchange} by {senders}"),
        (Some(exchange), Some(_)) => format!("sent to {exchange} by {senders}"),
        (None, _) => format!("moved here by {senders}"),
    };
    let headers = json_table(&arrival.headers).map(|headers| format!(" with headers {headers}")).unwrap_or_default();
    let keys = if extent == Extent::Whole { format!("{:#}", arrival.keys) } else { arrival.keys.to_string() };
    format!("{}{}", paint(BOLD, keys), paint(PLAIN, format_args!("{headers}, {how}")))
}

fn dead_letter_lines(explanation: &Explanation) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(route) = &explanation.dead_letters {
        let key = route.routing_key.as_ref().map_or("their own key".to_owned(), |key| format!("key `{key}`"));
        lines.push(paint(PLAIN, format_args!("go to {} with {key}", route.exchange)));
        if !route.reach.is_empty() {
            lines.push(paint(PLAIN, format_args!("and reach {}", join(&route.reach, 10))));
        }
    }
    let ending = match explanation.outlook() {
        Outlook::NoDeadLetters => "none: a stream dead-letters nothing".into(),
        Outlook::Dropped => "are dropped: it has no dead-letter exchange".into(),
        Outlook::UncertainPolicy => paint(YELLOW, "unknown, because the policy or the value is not certain"),
        Outlook::MissingExchange => paint(RED, "and are lost: it does not exist"),
        Outlook::UnseenExchange => paint(YELLOW, "which the source does not hold"),
        Outlook::AllLost => paint(RED, "and are lost: they reach no queue"),
        Outlook::SomeLost { key } => paint(RED, format_args!("but some are lost, such as one with key `{key}`")),
        Outlook::UnknownRoute => paint(YELLOW, "and where they go from there cannot be told"),
        Outlook::Delivered => return lines,
    };
    lines.push(ending);
    lines
}
