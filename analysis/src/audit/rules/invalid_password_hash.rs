use super::*;
use crate::declared::Password;
use crate::subject::Subject;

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

fn check(cx: &Context<'_>, found: &mut Findings) {
    for user in &cx.topology.declared.users {
        let (why, field) = match user.password {
            Password::HashNotBase64 => ("its hash is not base64", "password_hash"),
            Password::HashOfWrongLength => ("its hash has the wrong length for a salt and a digest", "password_hash"),
            Password::UnknownAlgorithm => ("the broker does not know its hashing algorithm", "hashing_algorithm"),
            Password::Redacted => {
                found.skipped = Some("the source holds no password hashes".into());
                continue;
            }
            Password::Fine | Password::InClear => continue,
        };
        found
            .warning(format!("nobody can log in as `{}`: {why}", user.name))
            .help("Make the hash with `rabbitmqctl hash_password`, and set `hashing_algorithm` to `rabbit_password_hashing_sha256`.")
            .about([Subject::user(&user.name)])
            .at(user.place, &[field]);
    }
}
