use super::*;
use crate::subject::{Subject, SubjectKind};

pub(super) const RULE: Rule = Rule {
    id: "unaddressable-name",
    severity: "warning",
    summary: "The HTTP API cannot address a name, or would address another object.",
    details: "The broker resolves `.` and `..` in a path, strips line breaks from a queue's or an exchange's name \
        when it changes one, and has fixed routes that hide the vhost `detailed` and the users `bulk-delete` \
        and `without-permissions`. Purging a queue named `.` deletes the queue named `contents`.",
    fix: "Rename it.",
    needs: &["queues", "exchanges", "policies", "users"],
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings) {
    use SubjectKind::*;
    let declared = &cx.topology.declared;
    let names = (cx.topology.queue_entries().map(|entry| (Queue, &*entry.vhost, &*entry.name, entry.place)))
        .chain(declared.exchanges.iter().map(|entry| (Exchange, &*entry.vhost, &*entry.name, entry.place)))
        .chain(declared.policies.iter().map(|entry| (entry.subject().kind, &*entry.vhost, &*entry.name, entry.place)))
        .chain(declared.parameters.iter().map(|entry| (entry.subject().kind, &*entry.vhost, &*entry.name, entry.place)))
        .chain(declared.users.iter().map(|entry| (User, "", &*entry.name, entry.place)))
        .chain(declared.vhosts.iter().map(|entry| (Vhost, "", &*entry.name, entry.place)));
    for (kind, vhost, name, place) in names {
        let why = match (kind, name) {
            (Exchange, "") => continue,
            (_, "" | "." | "..") => "a path with this name in it leads to another object",
            (Vhost, "detailed") | (User, "bulk-delete" | "without-permissions") => "a fixed route has the same path",
            (Queue | Exchange, _) if name.contains(['\r', '\n']) => {
                "the broker drops the line break, and acts on another object"
            }
            _ => continue,
        };
        let subject = Subject::new(kind, vhost, name);
        found
            .warning(format!("the HTTP API cannot manage {subject}: {why}"))
            .help("Rename it.")
            .about([subject])
            .at(place, &["name"]);
    }
}
