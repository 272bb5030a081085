//! `messages publish`.

use lagomorph::api::{AfterFetch, Binding, NewQueue};
use serde_json::json;

use super::Scene;

#[test]
#[ignore = "needs a broker"]
fn it_says_where_a_message_went_or_why_nowhere() {
    let scene = Scene::new();
    scene.fill(NewQueue::classic("paid"), 0);
    let mut binding = Binding::to_queue("amq.topic", "paid");
    binding.routing_key = "order.paid".into();
    scene.vhost.bindings().declare(&binding).call().unwrap();

    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, b"\xff\0\r\n").unwrap();
    let publish = "messages publish --exchange amq.topic --header tenant=eu --routing-key";
    let sent = scene.json(&format!("{publish} order.paid --file {}", file.path().display()));
    assert_eq!((&sent["routed"], &sent["delivered_to"][0]["name"]), (&json!(true), &json!("paid")), "{sent}");
    let message = scene.vhost.queues().fetch("paid", 1, AfterFetch::Remove).call().unwrap().remove(0);
    assert_eq!((message.body(), message.header("tenant")), (&b"\xff\0\r\n"[..], Some(&json!("eu"))));
    assert_eq!(message.properties["delivery_mode"], 2);

    let lost = scene.run(&format!("{publish} order.payed --body x"));
    assert!(lost.code == 1 && lost.out.contains("order.paid") && lost.out.contains("no queue took it"), "{lost:?}");
    let misspelt = scene.run("messages publish --exchange amq.topik --body x");
    assert!(misspelt.code == 2 && misspelt.errors.contains("amq.topic"), "{misspelt:?}");
}

#[test]
#[ignore = "needs a broker"]
fn a_full_queue_that_refuses_it_is_named() {
    let scene = Scene::new();
    scene.fill(NewQueue::classic("full").argument("x-max-length", 1).argument("x-overflow", "reject-publish"), 1);
    let refused = scene.run("messages publish --exchange '' --routing-key full --body x");
    assert!(refused.code == 1 && refused.out.contains("full") && refused.out.contains("refused"), "{refused:?}");
}
