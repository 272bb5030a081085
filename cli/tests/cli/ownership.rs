//! What a file manages, on a broker that it shares.

use rstest::rstest;
use serde_json::Value;

use crate::support::{Ran, run_with};

const BROKER: &str = "
vhosts: [{name: v}, {name: w}]
users: [{name: ann, tags: []}]
exchanges:
  - {vhost: v, name: a.events, type: topic, durable: true}
  - {vhost: v, name: bus, type: fanout, durable: true, auto_delete: true}
queues:
  - {vhost: v, name: a.work, durable: true}
  - {vhost: v, name: a.old, durable: true}
  - {vhost: v, name: b.work, durable: true}
  - {vhost: v, name: reply, durable: false, auto_delete: true}
  - {vhost: w, name: a.work, durable: true}
bindings:
  - {vhost: v, source: a.events, destination: b.work, destination_type: queue, routing_key: b}
  - {vhost: v, source: a.events, destination: reply, destination_type: queue, routing_key: r}
  - {vhost: v, source: bus, destination: reply, destination_type: queue, routing_key: ''}
";
const EXCHANGE: &str = "exchanges: [{vhost: v, name: a.events, type: topic, durable: true}]\n";
const QUEUE: &str = "queues: [{vhost: v, name: a.work, durable: true}]\n";

fn plan(file: &str, flags: &str) -> Ran {
    run_with(&[("broker.yaml", BROKER), ("file.yaml", file)], &format!("plan file.yaml --against broker.yaml {flags}"))
}

fn changes(ran: &Ran) -> Vec<String> {
    let words =
        |change: &Value| format!("{} {} {}", change["action"], change["object"]["kind"], change["object"]["name"]);
    ran.json()["changes"].as_array().unwrap().iter().map(|change| words(change).replace('"', "")).collect()
}

#[rstest]
#[case("", &["delete queue a.old", "delete queue b.work", "delete binding a.events"])]
#[case("--only a.*", &["delete queue a.old"])]
#[case("--only queue:a.*", &["delete queue a.old"])]
#[case("--ignore b.*", &["delete queue a.old"])]
#[case("--ignore b.* --ignore ?.old", &[])]
#[case("--ignore exchange:b.*", &["delete queue a.old", "delete queue b.work", "delete binding a.events"])]
#[case("--ignore vhost:v", &[])]
fn pruning_keeps_to_what_is_managed_and_spares_clients(#[case] flags: &str, #[case] expected: &[&str]) {
    assert_eq!(changes(&plan(&format!("{EXCHANGE}{QUEUE}"), &format!("--prune --format json {flags}"))), expected);
}

#[test]
fn the_project_file_says_the_same_as_the_flags() {
    let file = "queues: [{name: a.work, durable: true}]\nexchanges: [{name: a.events, type: topic, durable: true}]";
    let files = [
        ("broker.yaml", BROKER),
        ("file.yaml", file),
        ("lagomorph.toml", "vhost = 'v'\nonly = ['a.*']\nignore = ['*.old']"),
    ];
    let ran = run_with(&files, "plan file.yaml --against broker.yaml --prune --check");
    assert_eq!(ran.code, 0, "{ran:?}");
    insta::assert_snapshot!(ran.stdout);
}

#[test]
fn a_plan_that_does_not_prune_says_what_else_there_is() {
    let ran = plan(&format!("{EXCHANGE}{QUEUE}"), "--check");
    assert_eq!(ran.code, 0);
    for line in ["2 queues in `v`: `a.old`, `b.work` (--prune would delete)", "1 vhost: `w`", "1 user: `ann`"] {
        assert!(ran.stdout.contains(line), "{ran:?}");
    }
}

#[test]
fn what_the_file_has_and_does_not_manage_is_named_and_left() {
    let file =
        "users: [{name: bob, tags: []}]\npermissions: [{vhost: w, user: bob, configure: '', write: '', read: ''}]
queues: [{vhost: v, name: new, durable: true}, {vhost: w, name: new, durable: true}]";
    let ran = plan(file, "--vhost v --format json");
    assert_eq!(changes(&ran), ["create queue new"]);
    assert_eq!(ran.json()["left_out"].as_array().unwrap().len(), 3);
}

#[test]
fn an_exchange_that_another_team_is_bound_to_is_not_deleted() {
    let ran = plan(QUEUE, "--prune --only a.*");
    assert!(ran.code == 1 && ran.stdout.contains("would break binding of `a.events` to queue \"b.work\""), "{ran:?}");
}

#[test]
fn a_replaced_exchange_gets_back_the_bindings_of_other_teams_and_of_clients() {
    let file = format!("{}{QUEUE}", EXCHANGE.replace("topic", "direct"));
    let ran = plan(&file, "--prune --replace --only a.events --format json");
    assert_eq!(changes(&ran), ["replace exchange a.events", "replace binding a.events", "replace binding a.events"]);
    assert_eq!(ran.code, 0);
}

#[rstest]
#[case("pattern: work, definition: {max-length: 5}", "", true)]
#[case("pattern: work, definition: {max-length: 5}", "--only a.*", true)]
#[case("pattern: work, definition: {max-length: 5}", "--ignore rogue", true)]
#[case("pattern: work, definition: {max-length: 5}", "--ignore policy:rogue", false)]
#[case::another_teams_queue("pattern: ^b, definition: {max-length: 5}", "", false)]
#[case::the_argument_is_smaller("pattern: work, definition: {max-length: 500}", "", false)]
#[case::the_files_policy_wins("pattern: capped, definition: {max-length: 5}", "", false)]
#[case::it_hides_the_files_policy("pattern: capped, priority: 9, definition: {alternate-exchange: x}", "", true)]
#[case::an_applications_queue("pattern: ^a.app, priority: 9, definition: {max-length: 5}", "", true)]
#[case::a_key_of_a_plugin("pattern: work, definition: {federation-upstream-set: all}", "", true)]
fn check_fails_if_an_unmanaged_policy_changes_a_managed_queue(
    #[case] rogue: &str,
    #[case] flags: &str,
    #[case] fails: bool,
) {
    let queues = "{name: a.work, durable: true, arguments: {x-max-length: 100}}, {name: a.capped, durable: true}";
    let policy = "{name: a.ttl, pattern: capped|app, priority: 1, definition: {message-ttl: 5}}";
    let broker = format!(
        "queues: [{queues}, {{name: b.x, durable: true}}, {{name: a.app, durable: true}}]\npolicies: [{policy}, {{name: rogue, {rogue}}}]"
    );
    let file = format!("queues: [{queues}]\npolicies: [{policy}]");
    let files = [("broker.yaml", &*broker), ("file.yaml", &file)];
    let ran = run_with(&files, &format!("plan file.yaml --against broker.yaml --check {flags}"));
    assert_eq!((ran.code == 1, ran.stdout.contains("warning: policy `rogue`")), (fails, fails), "{ran:?}");
    assert_eq!(run_with(&files, &format!("plan file.yaml --against broker.yaml {flags}")).code, 0);
}

#[test]
fn an_ignored_user_keeps_their_permissions_and_a_shovels_queue_its_bindings() {
    let shovel = "parameters: [{component: shovel, name: s, value: {src-uri: 'amqp://', src-queue: in, dest-uri: 'amqp://far', dest-queue: out}}]";
    let rest = "
users: [{name: ops, tags: []}]
permissions: [{user: ops, configure: '', write: '', read: ''}]
queues: [{name: in, durable: true}]
bindings: [{source: amq.topic, destination: in, destination_type: queue, routing_key: k}]";
    let files =
        [("broker.yaml", &*format!("{shovel}{rest}")), ("file.yaml", &*format!("{shovel}\nvhosts: [{{name: /}}]"))];
    let ran = run_with(&files, "plan file.yaml --against broker.yaml --prune --check --ignore user:*");
    assert_eq!(ran.code, 0, "{ran:?}");
}

#[test]
fn a_kind_in_the_plural_is_a_slip() {
    let ran = plan(QUEUE, "--only queues:a.*");
    assert!(ran.code == 2 && ran.stderr.contains("write `queue:a.*`"), "{ran:?}");
}
