//! Nothing is lost unasked.

use futures_lite::future::block_on;
use lagomorph::api::{Binding, Depth, NewMessage};
use lagomorph::provision::Outcome;
use lagomorph_tests::live::TestVhost;
use lapin::options::{BasicConsumeOptions, BasicGetOptions, QueueBindOptions, QueueDeclareOptions};
use lapin::types::FieldTable;
use serde_json::{Value, json};

use super::scene::channel;
use super::{apply, converge, plan};

fn queue(arguments: Value) -> Value {
    let binding = json!({"source": "amq.topic", "destination": "q", "destination_type": "queue", "routing_key": "a.#"});
    json!({"queues": [{"name": "q", "durable": true, "arguments": arguments}], "bindings": [binding]})
}

fn nothing(vhost: &TestVhost) -> Value {
    json!({"vhosts": [{"name": vhost.name()}]})
}

fn publish(vhost: &TestVhost) {
    assert!(vhost.exchanges().publish("amq.topic", &NewMessage::new("a.b", "body")).call().unwrap());
}

#[track_caller]
pub fn assert_refused(outcome: &Outcome, words: &str) {
    assert!(
        outcome.done.is_empty() && outcome.refusals.iter().any(|reason| reason.to_string().contains(words)),
        "{outcome:?}"
    );
}

fn a_full_queue_is_not_deleted_replaced_or_limited(kind: &str) {
    let vhost = TestVhost::new("full");
    let mut state = queue(json!({"x-queue-type": kind}));
    converge(&vhost, &state, "");
    publish(&vhost);
    let changed = queue(json!({"x-queue-type": kind, "x-max-length": 5}));
    assert_refused(&apply(&vhost, &changed, ""), "replacing is not allowed");
    assert_refused(&apply(&vhost, &changed, "replace"), "holds 1 message");
    assert_refused(&apply(&vhost, &nothing(&vhost), "prune"), "holds 1 message");
    state["policies"] = json!([{"name": "ttl", "pattern": "^q$", "definition": {"message-ttl": 600_000}}]);
    assert_refused(&apply(&vhost, &state, ""), "`message-ttl` that is new or tighter");
    converge(&vhost, &state, "allow-data-loss");
    state["policies"][0]["definition"]["message-ttl"] = 900_000.into();
    converge(&vhost, &state, "");
    assert_eq!(vhost.queues().depth("q").call().unwrap(), Some(Depth::new(1, 0)));
    converge(&vhost, &changed, "replace allow-data-loss");
    publish(&vhost);
}

#[test]
#[ignore = "needs a broker"]
fn a_full_classic_queue_is_not_deleted_replaced_or_limited() {
    a_full_queue_is_not_deleted_replaced_or_limited("classic");
}

#[test]
#[ignore = "needs a broker"]
fn unacknowledged_messages_and_unknown_counts_protect_a_queue() {
    let [held, stream] = ["classic", "stream"].map(|kind| {
        let vhost = TestVhost::new("busy");
        converge(&vhost, &queue(json!({"x-queue-type": kind})), "");
        vhost
    });
    publish(&held);
    let (_connection, holder) = channel(&held);
    let _delivery = block_on(holder.basic_get("q".into(), BasicGetOptions::default())).unwrap().unwrap();
    assert_refused(&apply(&held, &nothing(&held), "prune"), "holds 1 message");
    assert_refused(&apply(&stream, &nothing(&stream), "prune"), "unknown number of messages");
}

#[test]
#[ignore = "needs a broker"]
fn the_command_names_the_flag_that_the_library_does_not() {
    let vhost = TestVhost::new("flag");
    converge(&vhost, &queue(json!({})), "");
    publish(&vhost);
    assert!(!apply(&vhost, &nothing(&vhost), "prune").refusals[0].to_string().contains("--"));
    let line = format!("echo '{}' | lagomorph apply - --prune --yes", nothing(&vhost));
    let output = lagomorph_tests::live::shell(&line).output().unwrap();
    let shown = String::from_utf8(output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(
        shown.ends_with("holds 1 message, and would be deleted (--allow-data-loss-in q)\nNothing was changed.\n"),
        "{shown}"
    );
}

#[test]
#[ignore = "needs a broker"]
fn a_delivery_limit_of_minus_one_is_refused_where_the_broker_would() {
    let vhost = TestVhost::new("minus-one");
    let mut state = queue(json!({}));
    state["policies"] = json!([{"name": "p", "pattern": "^none$", "definition": {"delivery-limit": -1}}]);
    if lagomorph_tests::live::version() < (4, 0) {
        assert_refused(&apply(&vhost, &state, ""), "`delivery-limit` cannot be -1");
    } else {
        converge(&vhost, &state, "");
    }
}

#[test]
#[ignore = "needs a broker"]
fn a_message_that_arrives_during_the_run_stops_the_deletion() {
    let vhost = TestVhost::new("race");
    converge(&vhost, &queue(json!({})), "");
    let (planned, publisher) = (plan(&vhost, &nothing(&vhost), "prune"), vhost.clone());
    let publish = move |_: &str| _ = publisher.exchanges().publish("", &NewMessage::new("q", "late")).call().unwrap();
    let outcome = vhost.apply(&planned, publish).call().unwrap();
    assert!(outcome.refusals[0].to_string().contains("now holds 1 message"), "{outcome:?}");
    assert_eq!(vhost.queues().depth("q").call().unwrap(), Some(Depth::new(1, 0)));
}

#[test]
#[ignore = "needs a broker"]
fn an_empty_queue_is_replaced_with_its_bindings_unless_the_file_lacks_one() {
    let vhost = TestVhost::new("swap");
    converge(&vhost, &queue(json!({})), "");
    vhost.bindings().declare(&Binding::to_queue("amq.direct", "q").routing_key("theirs")).call().unwrap();
    let changed = queue(json!({"x-max-priority": 3}));
    assert_refused(&apply(&vhost, &changed, "replace"), "which the file lacks");
    converge(&vhost, &changed, "replace prune");
    publish(&vhost);
}

#[test]
#[ignore = "needs a broker"]
fn pruning_spares_other_vhosts_clients_own_queues_and_the_operator() {
    let (vhost, other) = (TestVhost::new("pruned"), TestVhost::new("other"));
    converge(&other, &queue(json!({})), "");
    let (_connection, channel) = channel(&vhost);
    for name in ["", "private"] {
        let options = QueueDeclareOptions { exclusive: true, ..QueueDeclareOptions::default() };
        let declared = block_on(channel.queue_declare(name.into(), options, FieldTable::default())).unwrap();
        let (options, arguments) = (QueueBindOptions::default(), FieldTable::default());
        block_on(channel.queue_bind(declared.name().clone(), "amq.topic".into(), "#".into(), options, arguments))
            .unwrap();
    }
    assert_eq!(plan(&vhost, &nothing(&vhost), "prune").changes(), []);
}

#[test]
#[ignore = "needs a broker"]
fn what_the_broker_would_refuse_stops_the_plan_before_its_first_write() {
    let vhost = TestVhost::new("refused");
    let mut lost_end = queue(json!({}));
    lost_end["bindings"][0]["source"] = "missing".into();
    let mut bad_policy = queue(json!({}));
    bad_policy["policies"] = json!([{"name": "p", "pattern": ".*", "definition": {"max-lenght": 1}}]);
    let bad_argument = queue(json!({"x-queue-type": "quorum", "x-max-priority": "high"}));
    let user = |hash: &str, algorithm: &str| json!({"users": [{"name": vhost.name(), "tags": [], "password_hash": hash, "hashing_algorithm": algorithm}]});
    for (state, words) in [
        (lost_end, "`missing`"),
        (bad_policy, "max-lenght"),
        (bad_argument, "x-max-priority"),
        (json!({"exchanges": [{"name": "x", "type": "x-absent", "durable": true}]}), "enable its plugin"),
        (json!({"vhosts": [{"name": vhost.name(), "default_queue_type": "qourum"}]}), "qourum"),
        (user("plain text", "rabbit_password_hashing_sha256"), "not Base64"),
        (user(&"A".repeat(48), "SHA256"), "not a hashing algorithm"),
        (user(&"A".repeat(48), "rabbit_password_hashing_sha512"), "not as long"),
    ] {
        assert_refused(&apply(&vhost, &state, ""), words);
    }
    assert!(vhost.queues().list().call().unwrap().is_empty());
}

#[test]
#[ignore = "needs a broker"]
fn a_policy_that_loses_in_the_end_never_applies_on_the_way() {
    let vhost = TestVhost::new("passing");
    let with = |policies: &[(&str, &str, u8, u8)]| {
        let policy = |(name, pattern, priority, most): &(&str, &str, u8, u8)| json!({"name": name, "pattern": pattern, "priority": priority, "definition": {"max-length": most}});
        let mut state = queue(json!({}));
        state["policies"] = policies.iter().map(policy).collect();
        state
    };
    converge(&vhost, &with(&[("base", "^q", 0, 9)]), "");
    publish(&vhost);
    let covered = with(&[("base", "^q", 0, 9), ("empty", "^q", 1, 0), ("roomy", "^q", 2, 9)]);
    converge(&vhost, &covered, "");
    let uncovered = with(&[("base", "^q", 0, 9), ("roomy", "^other", 2, 9)]);
    assert_refused(&apply(&vhost, &uncovered, "prune"), "between two changes of policy");
    converge(&vhost, &with(&[("base", "^q", 0, 9)]), "prune");
    assert_eq!(vhost.queues().depth("q").call().unwrap(), Some(Depth::new(1, 0)));
}

mod slow {
    use super::super::scene::side_by_side;
    use super::*;

    #[test]
    #[ignore = "needs a broker"]
    fn a_quorum_queues_messages_and_any_queues_consumers_protect_it() {
        side_by_side(&[
            &|| a_full_queue_is_not_deleted_replaced_or_limited("quorum"),
            &|| a_consumer_protects_a_queue("classic"),
            &|| a_consumer_protects_a_queue("quorum"),
        ]);
    }

    fn a_consumer_protects_a_queue(kind: &str) {
        let vhost = TestVhost::new("consumed");
        converge(&vhost, &queue(json!({"x-queue-type": kind})), "");
        let (_connection, channel) = channel(&vhost);
        let (options, arguments) = (BasicConsumeOptions::default(), FieldTable::default());
        let _consuming = block_on(channel.basic_consume("q".into(), "".into(), options, arguments)).unwrap();
        assert_refused(&apply(&vhost, &nothing(&vhost), "prune"), "has consumers");
    }
}
