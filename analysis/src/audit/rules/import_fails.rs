use super::*;
use crate::declared::{Effect, Form, PolicyEntry};
use crate::routing::headers::MATCH_MODES;
use crate::settings::choice::APPLY_TO;
use crate::settings::{Key, QueueKind, keys};
use crate::subject::{Subject, SubjectKind};

pub(super) const RULE: Rule = Rule {
    id: "import-fails",
    severity: "error; warning if the file may be one part of several",
    summary: "The broker refuses an entry or silently skips it, and leaves the import half done.",
    details: "An import is not atomic. It creates users, vhosts, permissions, exchanges, policies, parameters, \
        queues and bindings in that order, and stops after the stage that fails. So one bad queue leaves a \
        broker with no bindings. A capture is never imported, and is not judged.",
    fix: "Correct the entry, and import again.",
    needs: &[],
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings) {
    let topology = cx.topology;
    if topology.declared.form == Form::Capture {
        return;
    }
    found.remarks(topology, Effect::ImportFails, Severity::Error);
    undeclared(topology, found);
    exchanges(topology, found);
    topology.declared.policies.iter().for_each(|entry| policy(entry, found));
    shovels(topology, found);
    let declared = cx.queues().filter(|(_, queue)| queue.presence == Presence::Declared);
    for (fault, queues) in grouped(declared.filter_map(|(_, queue)| Some((queue_fault(topology, queue)?, queue)))) {
        let Fault { what, why, help, field } = fault;
        found
            .error(format!("{what} {}: {why}", text::list(queues.iter().map(|queue| queue.name()))))
            .help(help)
            .about(queues.iter().map(|queue| queue.subject()))
            .at(queues[0].entry.place, &field);
    }
    bindings(topology, found);
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Fault {
    what: &'static str,
    why: String,
    help: String,
    field: Vec<&'static str>,
}

fn queue_fault(topology: &Topology, queue: &Queue) -> Option<Fault> {
    const FAILS: &str = "the import fails, and creates no bindings, at queue";
    const SKIPS: &str = "the import silently skips queue";
    let fault = |what, why: String, help: &str, field: &[&'static str]| {
        Some(Fault { what, why, help: help.into(), field: field.into() })
    };
    let (entry, kind) = (&queue.entry, queue.kind);
    if entry.name.starts_with("amq.") {
        let why = "names that start with `amq.` are the broker's".into();
        return fault(SKIPS, why, "Rename it.", &["name"]).filter(|_| !topology.is_from_broker());
    }
    if let Some(named) = entry
        .arguments
        .text("x-queue-type")
        .filter(|named| kind == QueueKind::Other && !named.starts_with("rabbit_") && !text::is_placeholder(named))
    {
        return fault(
            FAILS,
            format!("there is no queue type `{named}`"),
            "Use `classic`, `quorum` or `stream`.",
            &["arguments", "x-queue-type"],
        );
    }
    for (key, value) in entry.arguments.iter().filter_map(|(name, value)| Some((Key::of_argument(name)?, value))) {
        let field = ["arguments", key.argument];
        if !key.values.allow(value) && !value.as_str().is_some_and(text::is_placeholder) {
            return fault(
                FAILS,
                format!("`{}` cannot be {value}", key.argument),
                &format!("Give it {}.", key.values.describe()),
                &field,
            );
        }
        if kind != QueueKind::Other && !key.as_argument.contains(&kind) {
            return fault(
                FAILS,
                format!("a {kind} does not take `{}`", key.argument),
                "Remove the argument, or change `x-queue-type`.",
                &field,
            );
        }
    }
    if entry.arguments.get(keys::DEAD_LETTER_KEY.argument).is_some()
        && entry.arguments.get(keys::DEAD_LETTER_EXCHANGE.argument).is_none()
    {
        let why =
            "`x-dead-letter-routing-key` needs the argument `x-dead-letter-exchange`, even if a policy sets one".into();
        return fault(
            FAILS,
            why,
            "Add that argument, or move the key into the policy.",
            &["arguments", keys::DEAD_LETTER_KEY.argument],
        );
    }
    match (kind, entry.durable, entry.auto_delete) {
        (QueueKind::Classic | QueueKind::Other, ..) => None,
        (_, Some(false), _) => {
            fault(SKIPS, format!("a {kind} must be durable"), "Set `durable` to true.", &["durable"])
        }
        (_, _, true) => {
            fault(SKIPS, format!("a {kind} cannot be auto-delete"), "Set `auto_delete` to false.", &["auto_delete"])
        }
        _ => None,
    }
}

/// Vhosts and users that are used and not declared. A file that declares none may count on their being there.
fn undeclared(topology: &Topology, found: &mut Findings) {
    let declared = &topology.declared;
    let places = (declared.permissions.iter().map(|entry| (&entry.vhost, entry.place)))
        .chain(declared.exchanges.iter().map(|entry| (&entry.vhost, entry.place)))
        .chain(declared.policies.iter().map(|entry| (&entry.vhost, entry.place)))
        .chain(declared.parameters.iter().map(|entry| (&entry.vhost, entry.place)))
        .chain(declared.queues.iter().map(|entry| (&entry.vhost, entry.place)))
        .chain(declared.bindings.iter().map(|entry| (&entry.vhost, entry.place)));
    let is_declared =
        |vhost: &str| vhost == "/" || topology.vhost_ids.get(vhost).is_some_and(|&id| topology.vhosts[id].declared);
    let vhosts = grouped(places.filter(|(vhost, _)| !is_declared(vhost)))
        .into_iter()
        .map(|(name, places)| (Subject::vhost(name), places));
    let is_known =
        |user: &str| user == "guest" || declared.users.binary_search_by(|entry| (*entry.name).cmp(user)).is_ok();
    let users = grouped(
        declared.permissions.iter().filter(|entry| !is_known(&entry.user)).map(|entry| (&entry.user, entry.place)),
    );
    for (subject, places) in vhosts.chain(users.into_iter().map(|(name, places)| (Subject::user(name), places))) {
        let (field, known): (_, Vec<_>) = match subject.kind {
            SubjectKind::Vhost => ("vhost", declared.vhosts.iter().map(|entry| &*entry.name).collect()),
            _ => ("user", declared.users.iter().map(|entry| &*entry.name).collect()),
        };
        if !text::is_placeholder(&subject.name) && !known.iter().any(|name| text::is_placeholder(name)) {
            let finding = found
                .add(
                    if known.is_empty() { Severity::Warning } else { Severity::Error },
                    format!("{subject} is not declared, so the import fails on a broker that lacks it"),
                )
                .help(format!("{}Correct the name, or add it to `{field}s`.", text::did_you_mean(&subject.name, known)))
                .at(places[0], &[field]);
            let own = topology.vhost_ids.get(&*subject.name).filter(|_| subject.kind == SubjectKind::Vhost);
            let queues = own
                .into_iter()
                .flat_map(|&id| topology.queue_names(id))
                .map(|name| Subject::new(SubjectKind::Queue, &subject.name, name));
            finding.about([subject.clone()]).about(queues);
        }
    }
}

fn exchanges(topology: &Topology, found: &mut Findings) {
    const TYPES: [&str; 4] = ["direct", "fanout", "topic", "headers"];
    for entry in &topology.declared.exchanges {
        let Some(exchange) = topology.exchange(&entry.vhost, &entry.name) else { continue };
        let (subject, kind) = (exchange.subject(), &*entry.kind);
        let repeats_built_in = exchange.is_built_in() && exchange.kind() == kind && entry.arguments.is_empty();
        let (message, help, field) = if (entry.name.starts_with("amq.") || entry.name.is_empty())
            && !repeats_built_in
            && !topology.is_from_broker()
        {
            (
                format!("the import silently skips {subject}: the name is the broker's"),
                "Rename it, or use a policy to change a built-in exchange.".into(),
                "name",
            )
        } else if !TYPES.contains(&kind) && !kind.starts_with("x-") && !text::is_placeholder(kind) {
            let help = format!("{}The built-in types are {}.", text::did_you_mean(kind, TYPES), text::list(TYPES));
            (
                format!("the import fails, and creates no queues, at {subject}: there is no exchange type `{kind}`"),
                help,
                "type",
            )
        } else {
            continue;
        };
        found.error(message).help(help).about([subject]).at(entry.place, &[field]);
    }
}

fn policy(entry: &PolicyEntry, found: &mut Findings) {
    let mut refuse = |severity, why: String, help: String, fields: &[&str]| {
        found
            .add(severity, format!("the import fails, and creates no queues, at {}: {why}", entry.subject()))
            .help(help)
            .at_policy(entry, fields);
    };
    if !APPLY_TO.contains(&&*entry.apply_to) {
        let help = format!(
            "{}It is `all`, `exchanges`, `queues`, `classic_queues`, `quorum_queues` or `streams`.",
            text::did_you_mean(&entry.apply_to, APPLY_TO)
        );
        refuse(Severity::Error, format!("`apply-to` cannot be `{}`", entry.apply_to), help, &["apply-to"]);
    }
    if entry.pattern.starts_with(['*', '+', '?']) {
        refuse(
            Severity::Error,
            "its pattern is not a regular expression".into(),
            "Write `.*` for any text.".into(),
            &["pattern"],
        );
    }
    for (name, value) in entry
        .definition
        .iter()
        .filter(|(name, _)| !keys::PLUGIN_KEYS.contains(name) && !keys::MIRRORING_KEYS.contains(name))
    {
        let (fields, bare) = (["definition", name], name.strip_prefix("x-").unwrap_or(name));
        let meant =
            Key::of_policy(bare).map(Key::name).or_else(|| text::nearest(bare, Key::for_policies().map(Key::name)));
        let (severity, why, help) = match (Key::of_policy(name), Key::of_argument(&format!("x-{bare}")), meant) {
            (Some(key), ..) if entry.operator && !key.for_operators => {
                (Severity::Error, format!("an operator policy cannot set `{name}`"), "Move it to a policy.".into())
            }
            (Some(key), ..) if key.values.allow(value) || value.as_str().is_some_and(text::is_placeholder) => continue,
            (Some(key), ..) => {
                (Severity::Error, format!("`{name}` cannot be {value}"), format!("Give it {}.", key.values.describe()))
            }
            (_, _, Some(meant)) => {
                (Severity::Error, format!("there is no policy key `{name}`"), format!("Rename it to `{meant}`."))
            }
            (_, Some(key), _) => (
                Severity::Error,
                format!("a policy cannot set `{name}`"),
                format!("Set the argument `{}` on each queue.", key.argument),
            ),
            _ => (
                Severity::Warning,
                format!("there is no policy key `{name}`, unless a plugin adds it"),
                "Remove it, or check that the plugin is on.".into(),
            ),
        };
        refuse(severity, why, help, &fields);
    }
}

fn shovels(topology: &Topology, found: &mut Findings) {
    for (shovel, side) in topology.shovels.iter().flat_map(|shovel| Side::BOTH.map(|side| (shovel, side))) {
        let given = ["queue", "exchange"].map(|setting| !shovel.setting(side, setting).is_null());
        let (queue, exchange) = (side.key("queue"), side.key("exchange"));
        let why = match (given, side) {
            ([true, true], _) => format!("it has both `{queue}` and `{exchange}`"),
            ([false, false], Side::Source) if shovel.protocol(side) != "amqp10" => {
                format!("it has neither `{queue}` nor `{exchange}`")
            }
            _ => continue,
        };
        found
            .error(format!("the import fails, and creates no queues, at {}: {why}", shovel.entry.subject()))
            .help("Give it exactly one of them.")
            .at_shovel(shovel, side, "exchange");
    }
}

fn bindings(topology: &Topology, found: &mut Findings) {
    for entry in &topology.declared.bindings {
        let kind = || topology.exchange(&entry.vhost, &entry.source).map(|exchange| exchange.kind);
        let to = || {
            Subject::new(
                if entry.to_exchange { SubjectKind::Exchange } else { SubjectKind::Queue },
                &entry.vhost,
                &entry.destination,
            )
        };
        let bad_mode = entry
            .arguments
            .get("x-match")
            .filter(|mode| !mode.as_str().is_some_and(|mode| MATCH_MODES.contains(&mode)));
        let (message, help, field) = if entry.source.is_empty() && entry.routing_key != entry.destination {
            let message = format!(
                "{} does not reach {}: the import silently skips a binding from the default exchange",
                text::key(&entry.routing_key),
                to()
            );
            (message, "Bind it to a named exchange.".into(), "source")
        } else if let Some(mode) = bad_mode.filter(|_| kind() == Some(ExchangeKind::Headers)) {
            (
                format!("the import fails at the binding of {}: `x-match` cannot be {mode}", to()),
                format!("It is one of {}.", text::list(MATCH_MODES)),
                "arguments",
            )
        } else if entry.arguments.iter().any(|(_, value)| value.is_null()) {
            (
                format!("the import fails at the binding of {}: an argument cannot be null", to()),
                "Give it a value.".into(),
                "arguments",
            )
        } else if !entry.routing_key.parse::<u64>().is_ok_and(|weight| weight > 0)
            && kind() == Some(ExchangeKind::ConsistentHash)
        {
            let message = format!(
                "the import fails at the binding of {}: on a consistent-hash exchange, the key is a weight",
                to()
            );
            (message, "Use a positive whole number as the key, such as \"1\".".into(), "routing_key")
        } else {
            continue;
        };
        found
            .error(message)
            .help(help)
            .about([to(), Subject::new(SubjectKind::Exchange, &entry.vhost, &entry.source)])
            .at(entry.place, &[field]);
    }
}
