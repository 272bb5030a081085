use std::time::Duration;

use lagomorph::api::{
    Binding, Definitions, ExchangeDefinition, ExchangeType, NewQueue, Overflow, Permission, QueueDefinition, QueueType,
    Vhost, VhostLimit,
};
use lagomorph::{DeclareMode, blocking};
use lagomorph_tests::live::{self, TestVhost};
use lagomorph_tests::scenarios;
use serde_json::json;

#[test]
#[ignore = "needs a broker"]
fn the_broker_describes_itself() {
    let client = live::client();
    let (overview, name) = (client.overview().call().unwrap(), client.cluster_name().call().unwrap());
    assert_eq!(overview.rabbitmq_version.parse(), Ok(client.version().call().unwrap()));
    client.set_cluster_name(&name).call().unwrap();
    assert_eq!(overview.cluster_name, Some(name));
}

#[test]
#[ignore = "needs a broker"]
fn every_queue_setting_is_accepted_in_both_modes() {
    let (vhost, minute) = (TestVhost::new("queues"), Duration::from_secs(60));
    let strict = blocking::client(live::config().with_declare_mode(DeclareMode::Strict)).unwrap().vhost(vhost.name());
    let queues: [QueueDefinition; 4] = [
        NewQueue::classic("a/b %+#?é").auto_delete().max_priority(3).max_length(9).dead_letter_overflow().into(),
        NewQueue::classic("c").transient().expires(minute).overflow(Overflow::DropHead).single_active_consumer().into(),
        NewQueue::quorum("q")
            .replicas(1)
            .dead_letter_exchange("")
            .dead_letter_routing_key("c")
            .dead_letter_at_least_once()
            .into(),
        NewQueue::stream("s")
            .replicas(1)
            .max_age(minute)
            .max_length_bytes(1 << 30)
            .max_segment_size_bytes(1 << 20)
            .into(),
    ];
    for queue in queues {
        vhost.queues().declare(queue.clone()).call().unwrap();
        strict.queues().declare(queue.clone()).call().unwrap();
        let found = vhost.queues().get(&queue.name).call().unwrap();
        assert_eq!((found.arguments, found.durable), (queue.arguments, Some(queue.durable)));
    }
    vhost.queues().purge("c").call().unwrap();
    vhost.queues().delete("c").call().unwrap();
    assert_eq!(vhost.queues().list().call().unwrap().len(), 3);
    assert_eq!(
        vhost.queues().list().name_contains("A/B").columns(["type"]).call().unwrap()[0].kind,
        Some(QueueType::Classic)
    );
}

#[test]
#[ignore = "needs a broker"]
fn a_listed_binding_deletes_itself_and_no_other() {
    let vhost = TestVhost::new("bindings");
    vhost.exchanges().declare(ExchangeDefinition::new("e", ExchangeType::Topic)).call().unwrap();
    let keys = ["", "a b", "a+b", "#", "~", "a/b", ".", "..", "null", "undefined", "é"];
    let plain = keys.map(|key| Binding::to_exchange("amq.topic", "e").routing_key(key));
    for binding in plain.iter().chain(&plain.clone().map(|binding| binding.argument("x-match", "any"))) {
        vhost.bindings().declare(binding).call().unwrap();
    }
    let mut left = vhost.bindings().list().call().unwrap();
    assert_eq!(left.len(), 2 * keys.len());
    while let Some(binding) = left.pop() {
        vhost.bindings().delete(&binding).call().unwrap();
        let listed = vhost.bindings().list().call().unwrap();
        assert!(listed.len() == left.len() && !listed.contains(&binding), "{binding:?}");
    }
}

#[test]
#[ignore = "needs a broker"]
fn new_tags_keep_the_password() {
    let vhost = TestVhost::new("users");
    let user = vhost.user(&["management"]);
    vhost.users().set_tags(&user.name, ["monitoring"]).call().unwrap();
    assert_eq!(user.client().users().current().call().unwrap().tags, ["monitoring"]);
    assert!(vhost.users().list().call().unwrap().iter().any(|listed| listed.name == user.name));

    assert!(!vhost.permissions().get(&user.name).call().unwrap().is_unrestricted());
    vhost.permissions().put(&Permission::unrestricted(&user.name)).call().unwrap();
    assert!(vhost.permissions().get(&user.name).call().unwrap().is_unrestricted());
    vhost.permissions().delete(&user.name).call().unwrap();
    assert!(vhost.permissions().list().call().unwrap().iter().all(|permission| permission.user != user.name));
    assert_eq!(vhost.topic_permissions().list().call().unwrap(), []);
}

#[test]
#[ignore = "needs a broker"]
fn a_vhost_keeps_its_metadata() {
    let vhost = TestVhost::new("metadata");
    let wanted = Vhost::new(vhost.name()).description("d").tag("t").default_queue_type(QueueType::Quorum);
    vhost.vhosts().put(&wanted).call().unwrap();
    let exported = vhost.export_definitions().call().unwrap().vhosts;
    vhost.vhosts().put(exported.iter().find(|found| found.name == wanted.name).unwrap()).call().unwrap();
    let found = vhost.vhosts().get(vhost.name()).call().unwrap();
    assert_eq!((found.description, found.tags), (wanted.description, wanted.tags));
    assert_eq!(found.default_queue_type, wanted.default_queue_type);
}

#[test]
#[ignore = "needs a broker"]
fn what_was_put_can_be_read_and_deleted() {
    let vhost = TestVhost::new("delete");
    scenarios::provision(&vhost).unwrap();
    for (policies, name) in [(vhost.policies(), "cap"), (vhost.operator_policies(), "ceiling")] {
        assert!(policies.get(name).call().unwrap().definition.contains_key("max-length"));
        policies.delete(name).call().unwrap();
        assert!(policies.list().call().unwrap().iter().all(|policy| policy.name != name));
    }
    assert!(vhost.parameters().get("federation-upstream", "idle").call().unwrap().value["uri"].is_string());
    vhost.parameters().delete("federation-upstream", "idle").call().unwrap();
    assert_eq!(vhost.parameters().list("federation-upstream").call().unwrap(), []);

    assert_eq!(vhost.vhost_limits().get().call().unwrap()["max-queues"], 100);
    vhost.vhost_limits().clear(VhostLimit::MaxQueues).call().unwrap();
    assert!(vhost.vhost_limits().get().call().unwrap().is_empty());

    assert_eq!(vhost.exchanges().get("").call().unwrap().kind, Some(ExchangeType::Direct));
    vhost.exchanges().delete("lost").call().unwrap();
    assert_eq!(vhost.exchanges().list().name_matches("^lost$").call().unwrap(), []);

    let globals = vhost.global_parameters();
    globals.put(vhost.name(), json!({ "a": 1 })).call().unwrap();
    assert_eq!(globals.get(vhost.name()).call().unwrap().value, json!({ "a": 1 }));
    globals.delete(vhost.name()).call().unwrap();
}

#[test]
#[ignore = "needs a broker"]
fn an_export_imports_into_another_vhost() {
    let (from, to) = (TestVhost::new("from"), TestVhost::new("to"));
    scenarios::provision(&from).unwrap();
    let export = from.export_vhost_definitions().call().unwrap();
    to.import_vhost_definitions(&export).call().unwrap();
    let copy = to.export_vhost_definitions().call().unwrap();
    assert_eq!((copy.queues.len(), copy.bindings.len(), copy.policies.len()), (3, 3, 2));
    assert!(export.queues.iter().all(|queue| copy.queues.contains(queue)));

    let mut one = Definitions::default();
    one.queues.push(NewQueue::classic("imported").into());
    one.queues[0].vhost = Some(to.name().into());
    from.import_definitions(&one).call().unwrap();
    assert_eq!(to.queues().get("imported").call().unwrap().kind, Some(QueueType::Classic));
}
