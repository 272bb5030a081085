//! A change as a pull request sees it: its findings, the clients that it breaks, and the comment.

use pulldown_cmark::{Event, Options, Parser, Tag};
use rstest::rstest;
use serde_json::json;

use crate::support::{Ran, run_with};

const PLAN: &str = "plan new.yaml --against old.yaml --prune --replace";
const DIFF: &str = "diff old.yaml new.yaml";

fn review(line: &str, old: &str, new: &str, config: &str) -> Ran {
    run_with(&[("old.yaml", old), ("new.yaml", new), ("lagomorph.toml", config)], line)
}

/// Queues whose dead letters go to an exchange that does not exist.
fn dangling(names: &[&str]) -> String {
    let queue = |name| json!({"name": name, "durable": true, "arguments": {"x-dead-letter-exchange": "gone"}});
    json!({"vhosts": [{"name": "/"}], "queues": Vec::from_iter(names.iter().map(queue))}).to_string()
}

#[rstest]
#[case::added(&[], &["a"], 1)]
#[case::spread(&["a"], &["a", "b"], 1)]
#[case::kept(&["a"], &["a"], 0)]
#[case::partly_mended(&["a", "b"], &["b"], 0)]
fn only_a_finding_that_the_change_adds_fails_it(#[case] old: &[&str], #[case] new: &[&str], #[case] code: i32) {
    let run = |line: &str| review(line, &dangling(old), &dangling(new), "").code;
    assert_eq!((run(PLAN), run(&format!("{DIFF} --fail-on error"))), (code, code));
    assert_eq!((run(&format!("{PLAN} --fail-on never")), run(DIFF)), (0, 0));
}

#[rstest]
#[case("", "", "refused: the change adds 1 error (--fail-on never)")]
#[case("rules.dangling-route = 'warning'", "", "")]
#[case("rules.dangling-route = 'warning'", "--fail-on warning", "refused: the change adds 1 warning (--fail-on error)")]
#[case("[[suppress]]\nrule = 'dangling-route'\nname = 'a'\nreason = 'known'", "--fail-on warning", "")]
fn the_projects_levels_and_suppressions_hold(#[case] config: &str, #[case] flags: &str, #[case] refusal: &str) {
    let ran = review(&format!("{PLAN} {flags}"), &dangling(&[]), &dangling(&["a"]), config);
    let shown = ran.stdout.lines().find(|line| line.starts_with("refused:")).unwrap_or_default();
    assert_eq!((shown, ran.code), (refusal, i32::from(!refusal.is_empty())), "{ran:?}");
}

#[rstest]
#[case("order.*", "order.paid", 1)]
#[case("order.*", "order.#", 0)]
#[case::broken_already("order.paid", "order.sent", 0)]
fn a_contract_fails_the_change_that_breaks_it(
    #[case] old: &str,
    #[case] new: &str,
    #[case] code: i32,
    #[values(PLAN, "diff old.yaml new.yaml --fail-on error")] line: &str,
) {
    let bound = |key| {
        format!(
            "queues: [{{name: q, durable: true}}]
bindings: [{{source: amq.topic, destination: q, destination_type: queue, routing_key: '{key}'}}]"
        )
    };
    let config = "[[contract]]\nexchange = 'amq.topic'\nkeys = 'order.*'\nreaches = 'q'
[[contract]]\nvhost = 'elsewhere'\nexchange = 'x'\nkeys = '#'\nreaches = 'q'";
    let ran = review(line, &bound(old), &bound(new), config);
    assert_eq!((ran.code, ran.stdout.contains("contract-broken")), (code, code == 1), "{ran:?}");
}

#[rstest]
fn notes_are_listed_on_request(#[values(PLAN, DIFF)] line: &str) {
    let run = |line: &str| review(line, "vhosts: [{name: /}]", "queues: [{name: q, durable: true}]", "").stdout;
    assert!(run(line).contains("1 note, which --notes lists"));
    assert!(run(&format!("{line} --notes")).contains("note[queue-without-ingress]"));
}

#[rstest]
#[case("classic", "", "classic", "x-max-length: 5", "as it does today")]
#[case("classic", "", "classic", "team: a", "")]
#[case("classic", "", "classic", "x-queue-type: classic", "")]
#[case("classic", "", "classic", "x-queue-type: quorum", "as it does today")]
#[case("classic", "x-queue-type: classic", "quorum", "x-queue-type: classic", "with no `x-queue-type`")]
#[case("classic", "x-queue-type: classic", "quorum", "x-queue-type: quorum", "as a classic queue")]
#[case("classic", "x-queue-type: quorum", "quorum", "x-queue-type: quorum", "")]
fn a_declaration_that_will_fail_is_an_effect(
    #[case] old_default: &str,
    #[case] old: &str,
    #[case] new_default: &str,
    #[case] new: &str,
    #[case] how: &str,
    #[values(PLAN, DIFF)] line: &str,
) {
    let state = |default, arguments| {
        format!(
            "vhosts: [{{name: /, default_queue_type: {default}}}]\nqueues: [{{vhost: /, name: q, durable: true, arguments: {{{arguments}}}}}]"
        )
    };
    let ran = review(line, &state(old_default, old), &state(new_default, new), "");
    let expected = format!("a client that declares queue `q` {how} will fail with 406");
    assert_eq!(
        (ran.stdout.contains(&expected), ran.stdout.contains("406")),
        (!how.is_empty(), !how.is_empty()),
        "{ran:?}"
    );
}

#[test]
fn offline_no_variable_is_needed() {
    let with = |password: &str, uri: &str| {
        let shovel = json!({"src-uri": uri, "src-queue": "a", "dest-uri": format!("amqp://u:{password}@far"), "dest-queue": "b"});
        json!({"users": [{"name": "u", "tags": [], "password": password}], "parameters": [{"component": "shovel", "name": "s", "value": shovel}]})
    };
    let ran =
        review(&format!("{PLAN} --check"), &with("old", "amqp://").to_string(), &with("${A}", "${B}").to_string(), "");
    assert!(ran.code == 0 && ran.stdout.contains("not compared: the secrets of shovel `s`"), "{ran:?}");
}

#[test]
fn the_comment_has_every_part_of_the_plan() {
    let old = include_str!("../../../fixtures/billing.yaml");
    let new = old
        .replace("30000", "20000")
        .replace("invoice.*", "invoice.paid")
        .replace("key: billing.retry", "key: billing.rerty");
    let ran = review("plan new.yaml --against old.yaml --format markdown", old, &new, "");
    assert_eq!(ran.code, 1);
    insta::assert_snapshot!(ran.stdout);
}

#[rstest]
fn a_name_stays_text_in_a_comment(
    #[values(
        "<img src=x>",
        "` [a](b) `",
        "`@team #1 *a*",
        "a\n```\n# b",
        "``http://a.example``",
        "</details>",
        "a` |_b_ ~~c~~ `"
    )]
    name: &str,
    #[values(PLAN, DIFF)] line: &str,
) {
    let queue = json!({"vhost": name, "name": name, "durable": true, "arguments": {"x-dead-letter-exchange": name}});
    let binding = json!({"vhost": name, "source": "amq.direct", "destination": name, "destination_type": "queue", "routing_key": name});
    let new = json!({"vhosts": [{"name": name}], "queues": [queue], "bindings": [binding]});
    let comment = review(&format!("{line} --format markdown"), "vhosts: [{name: /}]", &new.to_string(), "").stdout;
    assert!(comment.contains("dangling-route"), "{comment}");
    let mut is_in_block = false;
    let mut prose = String::new();
    for event in
        Parser::new_ext(&comment, Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TABLES | Options::ENABLE_MATH)
    {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_in_block = true,
            Event::Start(Tag::Paragraph | Tag::List(None) | Tag::Item | Tag::Strong | Tag::HtmlBlock) => {
                is_in_block = false
            }
            Event::Start(Tag::Heading { .. }) => assert!(prose.is_empty(), "{comment}"),
            Event::Html(html) => {
                assert!(["<details open><summary>Changes</summary>\n", "</details>\n"].contains(&&*html))
            }
            Event::Text(text) if !is_in_block => prose += &text,
            Event::Text(_) | Event::Code(_) | Event::End(_) => {}
            other => panic!("{other:?} in\n{comment}"),
        }
    }
    assert!(["@team", "#1", "http://"].iter().all(|linked| !prose.contains(linked)), "{prose}");
}

#[test]
fn a_comment_fits_in_a_pull_request() {
    let names: Vec<String> = (0..3000).map(|number| format!("queue-{number}")).collect();
    let new = dangling(&Vec::from_iter(names.iter().map(String::as_str)));
    let comment = review(&format!("{PLAN} --format markdown --notes"), &dangling(&[]), &new, "").stdout;
    assert!(comment.len() < 65_536 && comment.contains("more do not fit") && comment.contains("**Refused**"));
}
