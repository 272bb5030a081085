use super::*;
use crate::declared::Password;
use crate::subject::Subject;

pub(super) const RULE: Rule = Rule {
    id: "plaintext-secret",
    severity: "warning",
    summary: "A hand-written file holds a password in clear.",
    details: "It covers a user's `password` and a password in the URI of a shovel or an upstream. Placeholders \
        such as `${PASSWORD}` are fine. The finding never shows the password.",
    fix: "Use `password_hash`, or fill the value in when you deploy. Change a password that has been \
        committed.",
    needs: &[],
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings) {
    let declared = &cx.topology.declared;
    for user in declared.users.iter().filter(|user| user.password == Password::InClear) {
        found
            .warning(format!("the password of user `{}` is written in clear", user.name))
            .help("Use `password_hash`, from `rabbitmqctl hash_password`, or fill the password in when you deploy.")
            .about([Subject::user(&user.name)])
            .at(user.place, &["password"]);
    }
    for (parameter, key) in declared.parameters.iter().filter_map(|entry| Some((entry, entry.password_in.as_ref()?))) {
        found
            .warning(format!("`{key}` of {} holds a password in clear", parameter.subject()))
            .help("Fill it in when you deploy. A URI for this broker needs no login: `amqp:///vhost`.")
            .about([parameter.subject()])
            .at(parameter.place, &["value", key]);
    }
}
