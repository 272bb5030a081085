//! Password hashes that no password can match.

use lagomorph_core::model::Subject;
use lagomorph_core::rules::password::HashFault;

use crate::audit::rule::{Blame, Context, Findings, Rule, Violation};
use crate::facts::{JudgedPassword, Password};

pub(super) const RULE: Rule = Rule {
    id: "invalid-password-hash",
    severity: "warning",
    summary: "Nobody can log in with this hash.",
    details: "A hash is base64 of four bytes of salt and the digest. The broker stores an unknown algorithm name, \
        such as `SHA512`, and then refuses every login. A capture holds no hashes, so there the rule is \
        skipped.",
    fix: "Make the hash with `rabbitmqctl hash_password`, and name its algorithm in full.",
    needs: &["users"],
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    for password in &cx.cluster().facts.passwords {
        match password.verdict {
            Password::InClear => {}
            Password::Redacted => found.skip("the source holds no password hashes"),
            Password::Unusable(fault) => found.report(&LockedOut { password, fault }),
        }
    }
}

struct LockedOut<'a> {
    password: &'a JudgedPassword,
    fault: HashFault,
}

impl Violation for LockedOut<'_> {
    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        let field = if self.fault == HashFault::UnknownAlgorithm { "hashing_algorithm" } else { "password_hash" };
        blame.about([Subject::user(&self.password.user)]).at(self.password.place, &[field]);
    }

    fn message(&self, _: &Context<'_>) -> String {
        let why = match self.fault {
            HashFault::NotBase64 => "its hash is not base64",
            HashFault::WrongLength => "its hash has the wrong length for a salt and a digest",
            HashFault::UnknownAlgorithm => "the broker does not know its hashing algorithm",
        };
        format!("nobody can log in as `{}`: {why}", self.password.user)
    }

    fn help(&self, _: &Context<'_>) -> String {
        "Make the hash with `rabbitmqctl hash_password`, and set `hashing_algorithm` to \
         `rabbit_password_hashing_sha256`."
            .into()
    }
}
