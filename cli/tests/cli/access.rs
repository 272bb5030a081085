//! `access`, and the contracts about users.

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{Ran, run_with};

const SHOP: &str = r#"
vhosts: [{name: /}, {name: edge}]
users:
  - {name: root, tags: [administrator]}
  - {name: shop, tags: []}
  - {name: ads, tags: []}
  - {name: billing, tags: []}
  - {name: audit, tags: []}
  - {name: sensor, tags: []}
  - {name: clerk, tags: []}
permissions:
  - {user: shop, vhost: /, configure: '', write: '^events$', read: ''}
  - {user: ads, vhost: /, configure: '', write: '^events$', read: ''}
  - {user: billing, vhost: /, configure: '^invoices', write: '', read: 'invoices'}
  - {user: audit, vhost: /, configure: '^audit\.', write: '^audit\.', read: '^(audit\..*|events)$'}
  - {user: clerk, vhost: /, configure: '', write: 'amq.direct', read: ''}
  - {user: sensor, vhost: edge, configure: '', write: default, read: ''}
topic_permissions:
  - {user: shop, vhost: /, exchange: events, write: '^(?!test){username}\.\d{3}\.', read: ''}
  - {user: ads, vhost: /, exchange: events, write: '\.clicked$', read: ''}
  - {user: audit, vhost: /, exchange: events, write: '', read: '^eu\.\*\.#$'}
exchanges: [{name: events, vhost: /, type: topic}, {name: inner, vhost: /, type: fanout, internal: true}]
queues:
  - {name: invoices, vhost: /}
  - {name: invoices.draft, vhost: /, arguments: {x-dead-letter-exchange: inner}}
  - {name: outbox, vhost: edge}
bindings:
  - {source: events, vhost: /, destination: invoices, destination_type: queue, routing_key: '#.paid'}
  - {source: inner, vhost: /, destination: invoices, destination_type: queue, routing_key: ''}
  - {source: amq.direct, vhost: /, destination: invoices.draft, destination_type: queue, routing_key: draft}
parameters:
  - component: shovel
    vhost: edge
    name: up
    value: {src-uri: 'amqp:///edge', src-queue: outbox, dest-uri: 'amqp:///%2F', dest-exchange: events}
"#;

fn access(flags: &str) -> Ran {
    run_with(&[("it.yaml", SHOP)], &format!("access it.yaml {flags}"))
}

fn users(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|entry| entry["user"].as_str().unwrap()).collect()
}

#[test]
fn a_queue_has_writers_readers_and_eavesdroppers() {
    let answer = access("--queue invoices --format json").json();
    assert_eq!(users(&answer["writers"]), ["clerk", "shop"]);
    assert_eq!(answer["writers"][0]["witness"]["reject"], json!(["invoices.draft"]));
    assert_eq!(answer["writers"][1]["witness"]["routing_key"], "shop.000.paid");
    assert_eq!((users(&answer["readers"]), users(&answer["eavesdroppers"])), (vec!["billing"], vec!["audit"]));
    assert_eq!((&answer["truncated"], &answer["unknown"]), (&json!(false), &json!([])));
    insta::assert_snapshot!(access("--queue invoices").stdout);
}

#[test]
fn a_user_of_another_vhost_writes_through_a_shovel() {
    let rekeyed = SHOP.replace("dest-exchange: events", "dest-exchange: events, dest-exchange-key: edge.paid");
    let answer = run_with(&[("it.yaml", &rekeyed)], "access it.yaml --queue invoices --format json").json();
    let witness = json!({"vhost": "edge", "exchange": "", "routing_key": "outbox", "reject": []});
    assert_eq!(answer["writers"][1], json!({"user": "sensor", "witness": witness}));
}

const FEDERATED: &str = "
vhosts: [{name: up}, {name: down}]
permissions:
  - {user: maker, vhost: up, configure: '', write: 'topic|default', read: ''}
  - {user: spy, vhost: down, configure: gen, write: gen, read: 'gen|topic'}
queues: [{name: own, vhost: up}, {name: feed, vhost: down}, {name: jobs, vhost: up}, {name: jobs, vhost: down}]
bindings:
  - {source: amq.topic, vhost: up, destination: own, destination_type: queue, routing_key: private}
  - {source: amq.topic, vhost: down, destination: feed, destination_type: queue, routing_key: 'news.*'}
policies: [{name: linked, vhost: down, pattern: 'topic|jobs', apply-to: all, definition: {federation-upstream: up}}]
parameters: [{component: federation-upstream, vhost: down, name: up, value: {uri: 'amqp:///up'}}]
";

#[test]
fn federation_lets_users_of_the_upstream_write_and_those_of_the_downstream_listen() {
    let ask = |definitions: &str, flags: &str| {
        run_with(&[("it.yaml", definitions)], &format!("access it.yaml {flags} --format json")).json()
    };
    let feed = ask(FEDERATED, "--vhost down --queue feed");
    assert_eq!([&feed["writers"][0]["witness"]["routing_key"], &feed["unknown"]], [&json!("news.x"), &json!([])]);
    assert_eq!(users(&ask(FEDERATED, "--vhost down --queue jobs")["writers"]), ["maker"]);
    assert_eq!(users(&ask(FEDERATED, "--vhost up --queue own")["eavesdroppers"]), ["spy"]);

    let remote = ask(&FEDERATED.replace("amqp:///up", "amqp://far.example"), "--vhost down --queue feed");
    assert!(remote["unknown"][0].as_str().unwrap().contains("from outside the source"), "{remote}");
}

const EU: &str = "
permissions: [{user: app, configure: '', write: default, read: ''}, {user: till, configure: '', write: default, read: .*}]
queues: [{name: outbox}]
";

const US: &str = "
permissions: [{user: app, configure: '', write: '', read: inbox}]
queues: [{name: inbox}]
parameters: [{component: shovel, name: in, value: {src-uri: 'amqp://eu', src-queue: outbox, dest-uri: 'amqp://', dest-queue: inbox}}]
";

#[test]
fn a_user_is_of_one_cluster() {
    let joined = |line: &str, writers: &str| {
        let gate = format!("[[contract]]\ncluster = 'us'\nqueue = 'inbox'\nonly-writers = {writers}");
        let files = [("eu.yaml", EU), ("us.yaml", US), ("lagomorph.toml", &gate)];
        run_with(&files, &format!("{line} --cluster eu=eu.yaml --cluster us=us.yaml"))
    };
    let answer = joined("access --queue inbox --format json", "[]").json();
    assert_eq!((users(&answer["writers"]), users(&answer["readers"])), (vec!["app", "till"], vec!["app"]));
    let (writer, reader) = (&answer["writers"][0], &answer["readers"][0]);
    assert_eq!([&writer["cluster"], &writer["witness"]["cluster"], &reader["cluster"]], ["eu", "eu", "us"]);
    assert_eq!(answer["unknown"], json!([]));

    assert!(joined("access --user till", "[]").stdout.contains("inbox@/@us"));
    let code = |flags: &str| joined(&format!("access --user app --consume inbox {flags}"), "[]").code;
    assert_eq!(["--in=us", "--in=eu", "--format=text"].map(code), [0, 1, 2]);

    for flags in ["--user app@eu", "--user app@us --consume inbox", "--user app", "--queue inbox@/@us"] {
        let ran = joined(&format!("access {flags}"), "[]");
        assert!(ran.code == 2 && ran.stderr.contains("--in NAME"), "{ran:?}");
    }

    let is_broken = |writers| joined("audit", writers).stdout.contains("contract-broken");
    assert_eq!(["['app@eu', 'till@eu']", "['app', 'till@eu']"].map(is_broken), [false, true]);

    let alone = run_with(&[("us.yaml", US)], "access us.yaml --queue inbox").stdout;
    assert!(alone.contains("nobody that is known") && alone.contains("from outside the source"), "{alone}");
}

#[test]
fn an_old_broker_lets_a_key_in_a_header_past_a_topic_permission() {
    let old = format!("rabbit_version: 3.13.7{SHOP}");
    let answer = run_with(&[("it.yaml", &old)], "access it.yaml --queue invoices --format json").json();
    assert_eq!(users(&answer["writers_by_cc"]), ["ads"]);
    assert_eq!(access("--queue invoices --format json").json()["writers_by_cc"], json!([]));
}

#[test]
fn a_pattern_that_cannot_be_searched_is_unknown() {
    let repeating = SHOP.replace(r"'\.clicked$'", r"'^(\w\w)\1'");
    let answer = run_with(&[("it.yaml", &repeating)], "access it.yaml --queue invoices --format json").json();
    assert_eq!(answer["unknown"], json!(["it is not known whether `ads` can get a message in"]));
}

#[test]
fn a_source_without_users_does_not_say_nobody() {
    let files = [("it.yaml", "queues: [{name: q}]")];
    let answer = run_with(&files, "access it.yaml --queue q --format json").json();
    assert_eq!(
        ["writers", "writers_by_cc", "readers", "administrators"].map(|list| answer.get(list)),
        [Some(&Value::Null); 4]
    );
    let ran = run_with(&files, "access it.yaml --user u --consume q");
    assert!(ran.code == 1 && ran.stdout.starts_with("Unknown:"), "{ran:?}");
}

#[test]
fn a_user_has_rights_and_a_reach() {
    let answer = access("--user clerk --format json").json();
    let reached = answer["vhosts"][0]["reaches"].as_array().unwrap();
    assert_eq!(Vec::from_iter(reached.iter().map(|queue| &queue["name"])), ["invoices", "invoices.draft"]);
    assert_eq!(access("--user ads --format json").json()["vhosts"][0]["reaches"], json!([]));
    insta::assert_snapshot!(access("--user shop").stdout);
}

#[test]
fn a_refusal_names_each_check_and_the_smallest_change() {
    let answer = access("--user billing --declare-queue invoices.draft --format json").json();
    let checks =
        answer["checks"].as_array().unwrap().iter().map(|own| json!([own["right"], own["resource"], own["allowed"]]));
    let expected =
        json!([["configure", "invoices.draft", true], ["read", "invoices.draft", true], ["write", "inner", false]]);
    assert_eq!(Value::from_iter(checks), expected);
    assert_eq!(answer["remedy_opens_every_queue"], false);
    insta::assert_snapshot!(access("--user billing --declare-queue invoices.draft").stdout);
}

#[rstest]
#[case("--user shop --publish events --routing-key shop.123.paid", 0, "LDAP or OAuth")]
#[case("--user shop --publish events --routing-key shop.123.paid --cc other", 1, "^other$|")]
#[case("--user sensor --vhost edge --publish amq.default --routing-key outbox", 0, "`default` matches")]
#[case("--user sensor --consume invoices", 1, "no permission in this vhost")]
#[case("--user root --publish inner", 1, "is internal")]
#[case("--user root --consume invoices", 1, "can grant themselves anything")]
#[case("--user billing --declare-queue invoices.new", 0, "Allowed")]
#[case("--user billing --declare-queue invoices.new --dead-letter-exchange events", 1, "^events$")]
#[case("--user billing --consume old.invoices", 0, "NOT_FOUND")]
#[case("--user audit --bind events --to audit.all --routing-key eu.*.#", 0, "Allowed")]
#[case("--user audit --bind events --to audit.all --routing-key eu.#", 1, "topic_permissions:")]
#[case("--user shop --publish amq.default --routing-key invoices", 1, "opens every queue of the vhost")]
#[case("--user billing --declare-queue invoices.new --dead-letter-exchange=", 1, "an exchange of its own")]
#[case("--queue outbox@edge", 2, "its vhost with --vhost")]
#[case("--user shopp", 2, "Did you mean `shop`")]
#[case("--user shop --consume invoices --to invoices", 2, "--bind")]
#[case("--queue invoices --consume invoices", 2, "cannot be used with")]
fn a_question_is_answered_by_the_exit_code(#[case] flags: &str, #[case] code: i32, #[case] words: &str) {
    let ran = access(flags);
    assert!(ran.code == code && (ran.stdout.contains(words) || ran.stderr.contains(words)), "{ran:?}");
}

fn broken_contracts(definitions: &str, contract: &str) -> Vec<Value> {
    let gate = format!("[[contract]]\nqueue = 'invoices'\n{contract}");
    let answer = run_with(&[("it.yaml", definitions), ("lagomorph.toml", &gate)], "audit it.yaml --format json").json();
    answer["findings"].as_array().unwrap().iter().filter(|own| own["rule"] == "contract-broken").cloned().collect()
}

#[test]
fn a_contract_limits_the_writers_and_the_readers() {
    let kept = "only-writers = ['shop', 'clerk']\nonly-readers = ['billing']";
    assert_eq!(broken_contracts(SHOP, kept), Vec::<Value>::new());

    let [finding] = &broken_contracts(SHOP, "only-writers = ['clerk']")[..] else { panic!("one is broken") };
    assert_eq!([&finding["severity"], &finding["witness"]["routing_key"]], ["error", "shop.000.paid"]);
    let [finding] = &broken_contracts(SHOP, "only-readers = []")[..] else { panic!("one is broken") };
    assert!(
        finding["message"]
            .as_str()
            .unwrap()
            .starts_with("`billing` may consume by the `read` pattern `invoices`, which"),
        "{finding}"
    );

    for undecided in [&format!("rabbit_version: 3.13.7{SHOP}"), "queues: [{name: invoices}]"] {
        assert_eq!(broken_contracts(undecided, kept)[0]["severity"], "warning");
    }
}

#[test]
fn a_misspelt_user_in_a_contract_gets_a_suggestion() {
    let help = |contract| broken_contracts(SHOP, contract)[0]["help"].as_str().unwrap().to_owned();
    assert_eq!(help("only-readers = ['biling']"), "There is no user `biling`. Did you mean `billing`?");
    assert_eq!(help("only-writers = ['shop', 'clerck']"), "There is no user `clerck`. Did you mean `clerk`?");
    assert!(help("only-readers = ['shop']").starts_with("Narrow the permission"));
}

#[test]
fn a_contract_with_an_unknown_cluster_is_to_be_corrected() {
    let gate = "[[contract]]\ncluster = 'uk'\nqueue = 'inbox'\nonly-readers = []";
    let files = [("eu.yaml", EU), ("us.yaml", US), ("lagomorph.toml", gate)];
    let answer = run_with(&files, "audit --cluster eu=eu.yaml --cluster us=us.yaml --format json").json();
    let finding = answer["findings"].as_array().unwrap().iter().find(|own| own["rule"] == "contract-broken").unwrap();
    let message = finding["message"].as_str().unwrap();
    assert!(message.contains("cannot be checked: there is no cluster `uk`") && !message.contains(".,"), "{message}");
    assert_eq!(finding["help"], "Correct the contract, or restore what it names.");
}

/// Shovels take `invoices` to `paid` and back, and federation takes `paid` on through two more vhosts.
const RELAYED: &str = "
vhosts: [{name: /}, {name: near}, {name: far}]
permissions:
  - {user: payer, vhost: /, configure: '', write: '', read: '^paid$'}
  - {user: press, vhost: /, configure: '', write: '', read: '^news$'}
  - {user: spy, vhost: far, configure: '', write: '', read: '^paid$'}
queues:
  - {name: invoices, vhost: /}
  - {name: paid, vhost: /}
  - {name: news, vhost: /}
  - {name: paid, vhost: near}
  - {name: paid, vhost: far}
exchanges: [{name: in, vhost: /, type: topic}, {name: out, vhost: /, type: topic}]
bindings:
  - {source: in, vhost: /, destination: invoices, destination_type: queue, routing_key: 'pay.*'}
  - {source: out, vhost: /, destination: paid, destination_type: queue, routing_key: '*.done'}
  - {source: out, vhost: /, destination: news, destination_type: queue, routing_key: 'news.#'}
policies:
  - {name: linked, vhost: near, pattern: paid, apply-to: queues, definition: {federation-upstream: up}}
  - {name: linked, vhost: far, pattern: paid, apply-to: queues, definition: {federation-upstream: up}}
parameters:
  - {component: federation-upstream, vhost: near, name: up, value: {uri: 'amqp:///%2F'}}
  - {component: federation-upstream, vhost: far, name: up, value: {uri: 'amqp:///near'}}
  - {component: shovel, vhost: /, name: there, value: {src-uri: 'amqp://', src-queue: invoices, dest-uri: 'amqp://', dest-exchange: out}}
  - {component: shovel, vhost: /, name: back, value: {src-uri: 'amqp://', src-queue: paid, dest-uri: 'amqp://', dest-queue: invoices}}
";

#[test]
fn readers_behind_shovels_and_federation_are_listed() {
    let ask = |flags: &str| run_with(&[("it.yaml", RELAYED)], &format!("access it.yaml --vhost / {flags}"));
    let answer = ask("--queue invoices --format json").json();
    assert_eq!([&answer["readers"], &answer["unknown"], &answer["truncated"]], [&json!([]), &json!([]), &json!(false)]);
    assert_eq!(users(&answer["indirect_readers"]), ["payer", "spy"]);
    let through = &answer["indirect_readers"][1]["through"];
    assert_eq!([&through["name"], &through["vhost"]], ["paid", "far"]);
    let text = ask("--queue invoices").stdout;
    assert!(text.contains("through queue `paid` in vhost `far`, by read `^paid$`"), "{text}");
    assert_eq!(ask("--queue news --format json").json()["indirect_readers"], json!([]));
}

#[test]
fn a_contract_counts_the_readers_behind_links() {
    assert_eq!(broken_contracts(RELAYED, "only-readers = ['payer', 'spy']"), Vec::<Value>::new());
    let [finding] = &broken_contracts(RELAYED, "only-readers = ['payer']")[..] else { panic!("one is broken") };
    assert!(finding["message"].as_str().unwrap().starts_with("`spy` may consume through queue `paid`"), "{finding}");

    let leaving = RELAYED.replace("'amqp://', dest-exchange", "'amqp://far.example', dest-exchange");
    assert_eq!(broken_contracts(&leaving, "only-readers = []")[0]["severity"], "warning");
}

#[test]
fn a_baseline_does_not_hide_one_more_writer() {
    let sandbox = crate::support::Sandbox::new();
    sandbox.write("lagomorph.toml", "[[contract]]\nqueue = 'invoices'\nonly-writers = ['shop']");
    sandbox.write("it.yaml", SHOP);
    sandbox.line("audit it.yaml --write-baseline known.json");
    assert_eq!(sandbox.line("audit it.yaml --baseline known.json").code, 0);
    sandbox.write("it.yaml", SHOP.replace("write: '', read: 'inv", "write: '.', read: 'inv"));
    assert_eq!(sandbox.line("audit it.yaml --baseline known.json").code, 1);
}
