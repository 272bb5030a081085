//! Passwords that a hand-written file gives away.

use lagomorph_core::model::{Place, Subject};

use crate::audit::rule::{Blame, Context, Findings, Rule, Violation};
use crate::facts::Password;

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

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let facts = &cx.cluster().facts;
    for password in facts.passwords.iter().filter(|password| password.verdict == Password::InClear) {
        found.report(&InClear { owner: Subject::user(&password.user), place: password.place, uri_key: None });
    }
    for password in &facts.passwords_in_uris {
        found.report(&InClear {
            owner: password.parameter.clone(),
            place: password.place,
            uri_key: Some(&password.key),
        });
    }
}

struct InClear<'a> {
    owner: Subject,
    place: Option<Place>,
    /// The key of the URI that holds the password. A user's own password has none.
    uri_key: Option<&'a str>,
}

impl Violation for InClear<'_> {
    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about([self.owner.clone()]);
        match self.uri_key {
            Some(key) => blame.at(self.place, &["value", key]),
            None => blame.at(self.place, &["password"]),
        };
    }

    fn message(&self, _: &Context<'_>) -> String {
        match self.uri_key {
            Some(key) => format!("`{key}` of {} holds a password in clear", self.owner),
            None => format!("the password of {} is written in clear", self.owner),
        }
    }

    fn help(&self, _: &Context<'_>) -> String {
        String::from(match self.uri_key {
            Some(_) => "Fill it in when you deploy. A URI for this broker needs no login: `amqp:///vhost`.",
            None => "Use `password_hash`, from `rabbitmqctl hash_password`, or fill the password in when you deploy.",
        })
    }
}
