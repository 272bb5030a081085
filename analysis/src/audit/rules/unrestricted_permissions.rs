use super::*;
use crate::subject::Subject;
use lagomorph_core::api::Permission;

pub(super) const RULE: Rule = Rule {
    id: "unrestricted-permissions",
    severity: "warning; note for administrators",
    summary: "A user may configure, write and read everything in a vhost.",
    details: "A fault or a leaked password in one service can then delete or drain every other service's queues. \
        An administrator can grant itself the same, so there it is only a note.",
    fix: "Limit the three patterns to the user's own names, such as `^billing\\.`.",
    needs: &["permissions", "users"],
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings) {
    let declared = &cx.topology.declared;
    let permissions = declared.permissions.iter();
    let unrestricted = permissions.filter(|entry| {
        [&entry.configure, &entry.write, &entry.read].iter().all(|pattern| Permission::allows_everything(pattern))
    });
    for (user, entries) in grouped(unrestricted.map(|entry| (&entry.user, entry))) {
        let is_administrator = match declared.users.binary_search_by(|entry| entry.name.cmp(user)) {
            Ok(position) => declared.users[position].tags.iter().any(|tag| tag == "administrator"),
            Err(_) => &**user == "guest",
        };
        let (severity, who) =
            if is_administrator { (Severity::Note, "administrator") } else { (Severity::Warning, "user") };
        let vhosts = text::list(entries.iter().map(|entry| &entry.vhost));
        found
            .add(severity, format!("{who} `{user}` may delete, publish to and drain everything in vhost {vhosts}"))
            .help("Limit `configure`, `write` and `read` to the names that it needs.")
            .about([Subject::user(user)])
            .about(entries.iter().map(|entry| Subject::vhost(&entry.vhost)))
            .at(entries[0].place, &["configure"]);
    }
}
