//! `plan`, offline. What needs a broker is in the live suite.

use rstest::rstest;

use crate::support::{Ran, Sandbox, run};

const BILLING: &str = include_str!("../../../fixtures/billing.yaml");

fn plan(old: &str, new: &str, flags: &[&str]) -> Ran {
    let sandbox = Sandbox::new();
    sandbox.write("old.yaml", old);
    sandbox.write("new.yaml", new);
    run(sandbox
        .command()
        .env("SERVICE_PASSWORD", "hunter2")
        .args(["plan", "new.yaml", "--against", "old.yaml"])
        .args(flags))
}

#[test]
fn a_plan_shows_fields_effects_and_refusals() {
    let new = BILLING
        .replace("30000", "20000")
        .replace("invoice.*", "invoice.paid")
        .replace("tags: []", "tags: [monitoring]");
    let ran = plan(BILLING, &new, &["--prune"]);
    assert_eq!(ran.code, 1);
    insta::assert_snapshot!(ran.stdout);
    assert_eq!(plan(BILLING, &new, &["--replace"]).code, 0);
    assert_eq!(plan(BILLING, &new, &["--replace", "--check"]).code, 1);
}

#[test]
fn a_refusal_in_json_names_its_flag() {
    let ran = plan(BILLING, &BILLING.replace("30000", "20000"), &["--format", "json"]);
    let shown: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
    assert!(ran.code == 1 && shown["refusals"][0].as_str().unwrap().ends_with("(--replace)"), "{ran:?}");
}

#[rstest]
#[case("3.13.7", 1)]
#[case("4.2.5", 0)]
fn a_delivery_limit_of_minus_one_is_refused_by_version(#[case] version: &str, #[case] refusals: usize) {
    let old = format!("{{rabbit_version: {version}, vhosts: [{{name: /}}]}}");
    let ran = plan(&old, "policies: [{name: p, pattern: q, definition: {delivery-limit: -1}}]", &[]);
    assert_eq!((ran.stdout.matches("refused:").count(), ran.code), (refusals, refusals as i32), "{ran:?}");
}

#[test]
fn the_review_adds_what_only_an_audit_knows() {
    let shovel = "{src-uri: 'amqp://', src-queue: a, dest-uri: 'amqp://', dest-queu: b}";
    let ran =
        plan("vhosts: [{name: /}]", &format!("parameters: [{{component: shovel, name: s, value: {shovel}}}]"), &[]);
    assert!(ran.code == 1 && ran.stdout.contains("Rename it to `dest-queue`"), "{ran:?}");
}

#[test]
fn secrets_are_never_drift_offline() {
    let ran = plan(&BILLING.replace("${SERVICE_PASSWORD}", "older"), BILLING, &["--check"]);
    assert_eq!((ran.code, &*ran.stdout), (0, "not compared: the secrets of user `billing-service`\nnothing to do\n"));
}

#[rstest]
fn secrets_are_hidden(#[values("text", "json")] format: &str) {
    let shovel =
        "{src-uri: 'amqp://u:${SERVICE_PASSWORD}@', src-queue: a, dest-uri: ['amqp://u:hunter2@'], dest-queue: b}";
    let new = format!("{BILLING}parameters: [{{vhost: billing, component: shovel, name: s, value: {shovel}}}]");
    let ran = plan("vhosts: [{name: /}]", &new, &["--format", format]);
    assert!(ran.code == 0 && ran.stdout.contains("src-uri") && !format!("{ran:?}").contains("hunter2"), "{ran:?}");
}

#[rstest]
#[case("quorum", "classic", 1)]
#[case("quorum", "quorum", 0)]
#[case("classic", "quorum", 0)]
fn a_queue_with_no_type_is_classic_or_of_the_default_type(
    #[case] live: &str,
    #[case] default: &str,
    #[case] code: i32,
) {
    let with = |arguments| {
        format!(
            "vhosts: [{{name: /, default_queue_type: {default}}}]\nqueues: [{{name: q, durable: true, arguments: {{{arguments}}}}}]"
        )
    };
    assert_eq!(plan(&with(format!("x-queue-type: {live}")), &with(String::new()), &["--check"]).code, code);
}

#[rstest]
#[case("queues:", "queus:", "queus")]
#[case("policies:\n  -", "policy:\n   ", "no section `policy`")]
#[case("description:", "descripton:", "Rename it to `description`")]
#[case("description:", "limits: [{max-queues: 1}], description:", "no usable `limits`")]
#[case("SERVICE_PASSWORD}", "SERVICE PASSWORD}", "not followed by a variable's name")]
#[case("billing.parking, durable: true", "billing.parking", "durable")]
#[case("name: billing.parking", "name: billing.work", "declared twice")]
fn a_slip_in_the_file_is_an_error(#[case] right: &str, #[case] wrong: &str, #[case] words: &str) {
    let ran = plan(BILLING, &BILLING.replace(right, wrong), &[]);
    let line = BILLING.split(right).next().unwrap().matches('\n').count() + 1;
    assert!(
        ran.code == 2 && ran.stderr.contains(&format!("new.yaml: line {line}, ")) && ran.stderr.contains(words),
        "{ran:?}"
    );
}

#[test]
fn a_pasted_no_break_space_is_named() {
    let ran = plan(BILLING, &BILLING.replace("- vhost: ", "- vhost:\u{a0}"), &[]);
    assert!(ran.code == 2 && ran.stderr.contains("line 10 has a no-break space"), "{ran:?}");
}

#[test]
fn a_slip_in_json_has_its_column() {
    let sandbox = Sandbox::with_shop();
    sandbox.write("new.json", r#"{"queues": [{"name": "q", "durable": 7}]}"#);
    let ran = sandbox.run(&["plan", "new.json", "--against", "shop.json"]);
    assert!(ran.code == 2 && ran.stderr.contains("new.json: line 1, column 27: "), "{ran:?}");
}

#[test]
fn a_type_beside_a_queues_arguments_is_not_ignored() {
    let ran = plan("vhosts: [{name: /}]", "queues: [{name: q, durable: true, type: quorum}]", &[]);
    assert!(ran.stdout.contains("arguments.x-queue-type: \"quorum\""), "{ran:?}");
}

#[test]
fn a_plan_does_not_reach_beyond_the_vhost_flag() {
    let export = "{original_vhost_name: billing, queues: [{name: q, durable: true}]}";
    let ran = plan(BILLING, export, &["--vhost", "staging", "--prune"]);
    assert!(ran.code == 2 && ran.stderr.contains("would change vhost `billing`"), "{ran:?}");
}

#[rstest]
#[case("{vhost: billing, name: billing.parking", "{vhost: biling, name: billing.parking", "vhost `biling`")]
#[case("user: billing-service", "user: nobody", "user `nobody`")]
#[case("30000", "soon", "cannot be")]
#[case("tags: []", "tags: [], password_hash: AAAA", "both a `password`")]
fn a_refusal_is_given_once(#[case] right: &str, #[case] wrong: &str, #[case] words: &str) {
    let ran = plan("vhosts: [{name: /}]", &BILLING.replace(right, wrong), &[]);
    let lines: Vec<_> = ran.stdout.lines().filter(|line| line.contains(words)).collect();
    assert!(ran.code == 1 && lines.len() == 1 && lines[0].starts_with("refused:"), "{ran:?}");
}
