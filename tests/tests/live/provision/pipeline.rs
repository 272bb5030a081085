//! The manual's pipeline, under traffic, by users who are no administrators.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use futures_lite::StreamExt;
use futures_lite::future::block_on;
use lagomorph::api::Policy;
use lagomorph_tests::live::{self, TestVhost};
use lapin::options::{
    BasicConsumeOptions, BasicPublishOptions, ConfirmSelectOptions, QueueBindOptions, QueueDeclareOptions,
};
use lapin::types::FieldTable;
use lapin::{BasicProperties, Channel};
use serde_json::{Value, json};

use super::scene::*;
use super::teams::member;
use super::workspace::Workspace;

#[test]
#[ignore = "needs a broker"]
fn a_team_adopts_changes_reviews_deploys_and_finds_drift() {
    let scene = Scene::new(&[
        exchange("shop.events", "topic"),
        quorum("shop.work", json!({})),
        plain("shop.backlog"),
        plain("shop.old"),
        plain("other.queue"),
        binding("shop.events", "shop.work", "order.*"),
        binding("shop.events", "shop.backlog", "order.*"),
        policy("shop.backlog", json!({"max-length": 100_000})),
    ])
    .fill("shop.backlog", 200)
    .fill("shop.old", 4);
    let (_connection, client) = channel(&scene.vhost);
    let received = AtomicUsize::new(0);
    let is_over = AtomicBool::new(false);
    let mut sent = 0;
    let mut consumer = block_on(subscribe(&client));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) && block_on(consumer.next()).is_some() {
                received.fetch_add(1, Ordering::Relaxed);
            }
        });
        let pipeline = scope.spawn(|| run_pipeline(&scene.vhost));
        while !pipeline.is_finished() {
            block_on(publish(&client));
            sent += 1;
            std::thread::sleep(Duration::from_millis(50));
        }
        live::eventually("every message to arrive", || (received.load(Ordering::Relaxed) == sent).then_some(()));
        is_over.store(true, Ordering::Relaxed);
        block_on(publish(&client));
    });
    scene.comes_to_hold("shop.backlog", 201 + sent as u64);
    scene.vhost.queues().get("shop.reply").call().unwrap();
    scene.vhost.queues().get("other.queue").call().unwrap();
}

/// Declares a reply queue as a framework would, and consumes the work.
async fn subscribe(client: &Channel) -> lapin::Consumer {
    let none = FieldTable::default;
    let temporary = QueueDeclareOptions { auto_delete: true, ..QueueDeclareOptions::default() };
    client.confirm_select(ConfirmSelectOptions::default()).await.unwrap();
    client.queue_declare("shop.reply".into(), temporary, none()).await.unwrap();
    client
        .queue_bind("shop.reply".into(), "shop.events".into(), "reply".into(), QueueBindOptions::default(), none())
        .await
        .unwrap();
    let options = BasicConsumeOptions { no_ack: true, ..BasicConsumeOptions::default() };
    client.basic_consume("shop.work".into(), "worker".into(), options, none()).await.unwrap()
}

async fn publish(client: &Channel) {
    let options = BasicPublishOptions::default();
    let sending =
        client.basic_publish("shop.events".into(), "order.paid".into(), options, b"body", BasicProperties::default());
    assert!(sending.await.unwrap().await.unwrap().is_ack());
}

fn entry<'a>(state: &'a mut Value, section: &str, field: &str, name: &str) -> &'a mut Value {
    state[section].as_array_mut().unwrap().iter_mut().find(|entry| entry[field] == name).unwrap()
}

fn run_pipeline(vhost: &TestVhost) {
    let reviewer = vhost.user(&["monitoring"]);
    let deployer = member(vhost, "policymaker");
    let repository = Workspace::new();
    let contract = "[[contract]]\nexchange = 'shop.events'\nkeys = 'order.*'\nreaches = 'shop.work'";
    repository.write("lagomorph.toml", format!("vhost = '{}'\nonly = ['shop.*']\n{contract}", vhost.name()));
    let review = |flags: &str| repository.run_as(&reviewer, &format!("plan shop.json --prune {flags}"));

    repository.run_as(&deployer, "export --output shop.json").ends(0, "3 queues");
    review("--check").ends(0, "`other.queue` (not managed)").ends(0, "`shop.reply` (made by clients)");
    repository.run_as(&reviewer, "audit shop.json --against $RABBITMQ_API_URL").ends(0, "0 errors");
    let adopted = repository.read("shop.json");

    repository.edit("shop.json", |state| {
        entry(state, "bindings", "destination", "shop.work")["routing_key"] = json!("order.new")
    });
    review("--format markdown").ends(1, "contract-broken").ends(1, "**Refused**");
    repository.run_as(&deployer, "apply shop.json --prune --yes").ends(1, "Nothing was changed");

    repository.write("shop.json", adopted);
    repository.edit("shop.json", |state| {
        entry(state, "policies", "name", "shop.backlog")["definition"]["max-length"] = json!(80_000);
        entry(state, "queues", "name", "shop.old")["name"] = json!("shop.new");
    });
    let flags = review("--output stale.json").ends(1, "holds 4 messages").suggested_flags();
    assert_eq!(flags, "--allow-data-loss-in shop.old");
    vhost.policies().put(&Policy::new("rogue", "^shop.new").set("max-length", 5)).call().unwrap();
    repository
        .run_as(&deployer, &format!("apply stale.json --yes {flags}"))
        .ends(1, "policy `rogue`")
        .ends(1, "has appeared");

    review(&format!("{flags} --output reviewed.json")).ends(0, "1 to create, 1 to update, 0 to replace, 1 to delete");
    repository.run_as(&deployer, "apply reviewed.json --yes").ends(0, "Applied, in 3 steps");
    repository.run_as(&deployer, "apply reviewed.json --yes").ends(1, "since the plan was made");

    review("--check").ends(1, "changes `max-length` of `shop.new`");
    vhost.policies().delete("rogue").call().unwrap();
    review("--check").ends(0, "nothing to do");
    vhost.policies().delete("shop.backlog").call().unwrap();
    review("--check").ends(1, "create policy `shop.backlog`");
}
