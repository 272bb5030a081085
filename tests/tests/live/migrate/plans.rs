//! `apply --replace`, and what `audit` and `plan` make of an unfinished migration.

use lagomorph::api::{Definitions, QueueType};
use lagomorph::provision::{Plan, PlanOptions, StepKind};
use lagomorph_tests::live;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::killed::kill_in_phase;
use super::scene::{App, Scene, assert_comes_first, duplicates};

fn desired(scene: &Scene, arguments: Value, exchange: Value) -> Value {
    let vhost = scene.vhost.name();
    json!({
        "vhosts": [{"name": vhost}],
        "permissions": [{"vhost": vhost, "user": live::login().0, "configure": ".*", "write": ".*", "read": ".*"}],
        "exchanges": [{"vhost": vhost, "name": "events", "type": "topic", "durable": true, "arguments": exchange}],
        "queues": [{"vhost": vhost, "name": "orders", "durable": true, "arguments": arguments}],
        "bindings": [
            {"vhost": vhost, "source": "events", "destination": "orders", "destination_type": "queue", "routing_key": "order.#"},
        ],
    })
}

fn file(content: &Value) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, content.to_string()).unwrap();
    file
}

#[test]
#[ignore = "needs a broker"]
fn apply_migrates_a_busy_queue_and_finishes_after_a_kill() {
    let scene = Scene::new(json!({}));
    let backlog = scene.seed(2000);
    let before = scene.surroundings();
    let old = file(&desired(&scene, json!({}), json!({})));
    let new = file(&desired(&scene, json!({"x-queue-type": "quorum", "x-message-ttl": 3_600_000}), json!({})));
    let apply = format!("apply {} --replace --prune --yes", new.path().display());
    let traffic = scene.traffic();
    kill_in_phase(&scene, &apply, "refilling");

    let audit: Value = serde_json::from_str(&scene.run("audit --format json", 1)).unwrap();
    let own =
        audit["findings"].as_array().unwrap().iter().filter(|own| own["subjects"][0]["vhost"] == scene.vhost.name());
    let alarms: Vec<_> = own.filter(|own| own["severity"] != "note").map(|own| &own["rule"]).collect();
    assert_eq!(alarms, ["unfinished-migration"]);
    let pruning = scene.run(&format!("apply {} --prune --yes", old.path().display()), 0);
    assert!(pruning.contains("is unfinished (refilling)") && pruning.contains("nothing to do"), "{pruning}");
    let export = file(&json!(scene.vhost.export_definitions().call().unwrap()));
    scene.run(&format!("plan {} --check", export.path().display()), 0);
    let mut without = desired(&scene, json!({}), json!({}));
    without["queues"] = json!([]);
    without["bindings"] = json!([]);
    let without = file(&without);
    let deleting = scene.run(&format!("apply {} --prune --allow-data-loss --yes", without.path().display()), 1);
    assert!(deleting.contains("until the migration of queue `orders`"), "{deleting}");

    assert!(scene.run(&apply, 0).contains("Duplicates: at most 100"));
    let confirmed = traffic.stop().undisturbed();
    assert_eq!((scene.surroundings(), scene.kind("orders")), (before, QueueType::Quorum));
    scene.run(&format!("plan {} --prune --check", new.path().display()), 0);
    let found = scene.bodies("orders");
    assert_comes_first(&backlog, &found);
    assert!(duplicates(&[&backlog, &confirmed], &found) <= 100);
}

#[test]
#[ignore = "needs a broker"]
fn a_publish_to_an_exchange_that_lacks_its_bindings_is_refused() {
    let scene = Scene::new(json!({}));
    let (_user, url) = scene.application();
    let before = scene.surroundings()["permissions"].clone();
    let content = desired(&scene, json!({}), json!({"team": "shop"}));
    let mut options = PlanOptions::default();
    options.replace = true;
    let snapshot = scene.vhost.snapshot().call().unwrap();
    let plan = Plan::new(&Definitions::from_value(&content).unwrap(), &snapshot, &options).unwrap();
    assert_eq!(plan.steps().iter().filter(|step| step.kind == StepKind::Fence).count(), 2);

    // The run dies when the exchange is there again, with no binding.
    let applying = scene.vhost.apply(&plan, |step| assert!(!step.starts_with("put exchange"), "killed on purpose"));
    assert!(std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| applying.call())).is_err());
    // These try again until they are let in, so the next run must bind the exchange before it lifts the fence.
    let publishers = [("user", &url), ("administrator", &scene.amqp_url)].map(|(name, url)| {
        App::start(url, "publish", &json!({"name": name, "exchange": "events", "key": "order.new"}))
    });
    let snapshot = scene.vhost.snapshot().call().unwrap();
    let rest = Plan::new(&Definitions::from_value(&content).unwrap(), &snapshot, &options).unwrap();
    let slowly = scene.vhost.apply(&rest, |_| std::thread::sleep(std::time::Duration::from_millis(400)));
    assert!(slowly.call().unwrap().is_complete());
    let [first, second] = publishers.map(App::stop);
    assert!(first.refusals > 0 && second.refusals > 0 && !first.confirmed.is_empty());
    assert_eq!(duplicates(&[&first.confirmed, &second.confirmed], &scene.bodies("orders")), 0);
    assert_eq!(scene.surroundings()["permissions"], before);
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "needs a broker"]
    fn a_mirrored_vhost_goes_as_the_manual_says() {
        let scene = Scene::new(json!({"x-queue-mode": "lazy"}));
        let backlog = scene.seed(100);
        // From 4.0 no policy can mirror, but a quorum queue skips one for `queue-mode` in the same way.
        let key = if live::version() < (4, 0) { ("ha-mode", "all") } else { ("queue-mode", "lazy") };
        let policy = |name| lagomorph::api::Policy::new(name, ".*").set("dead-letter-exchange", "amq.fanout");
        scene.vhost.policies().put(&policy("ha").set(key.0, key.1)).call().unwrap();

        let report = scene.run("migrate --match .* --type quorum --dry-run", 1);
        for expected in ["(--unset x-queue-mode)", "it will skip policy `ha`", "its dead letters would be dropped"] {
            assert!(report.contains(expected), "{expected}: {report}");
        }
        let for_quorum = policy("quorum").apply_to(lagomorph::api::ApplyTo::QuorumQueues).priority(1);
        scene.vhost.policies().put(&for_quorum).call().unwrap();
        scene.run("migrate --match .* --type quorum --unset x-queue-mode --yes", 0);
        let applied = || scene.vhost.queues().get("orders").call().unwrap().policy.name().map(String::from);
        assert_eq!((live::eventually("the policy", applied), scene.bodies("orders")), ("quorum".into(), backlog));
    }
}
