//! Random users try random things.

use std::collections::BTreeMap;

use fastrand::Rng;
use lagomorph::rules::permissions::{Activity, Resource};
use lagomorph_analysis::access::Decision;
use lagomorph_tests::live;
use serde_json::json;

use super::scene::{Scene, pattern, pick};
use super::session::Session;

const TRIES_PER_USER: usize = 40;

const QUEUES: [&str; 5] = ["orders", "orders.dead", "re-orders", "Billing", "größe"];
const TOPIC_EXCHANGES: [&str; 3] = ["events", "orders.events", "amq.topic"];
const OTHER_EXCHANGES: [&str; 4] = ["", "orders", "billing.inner", "amq.direct"];
const NEW_NAMES: [&str; 6] = ["orders.new", "billing-2", "events.7", "größe.x", "amq.mine", ""];

const NAME_PIECES: [&str; 17] = [
    "orders",
    "events",
    "billing",
    r"amq\.",
    "amq.default",
    r"amq\.gen-.*",
    r"\.",
    ".",
    "[a-e]",
    r"\d",
    r"\w+",
    "ö",
    "gr..",
    r"\bor",
    "s?",
    "[^.]*",
    "{username}",
];
const KEY_PIECES: [&str; 10] = ["a", "b", r"\.", ".", r"a\.", "[^.]+", r"\*", "#", "{username}", "{vhost}"];

#[test]
#[ignore = "needs a broker"]
fn the_broker_allows_what_the_model_does() {
    compare(live::seed(), 8);
}

mod slow {
    #[test]
    #[ignore = "needs a broker"]
    fn the_broker_allows_what_the_model_does_thousands_of_times() {
        let counts = super::compare(lagomorph_tests::live::seed() + 1, 120);
        assert!(counts["decisions"] >= 4_000, "{counts:#?}");
        for kind in ["Publish", "Consume", "DeclareQueue", "DeclareExchange", "Delete", "Bind"] {
            for verdict in [true, false] {
                assert!(counts[&format!("{kind} {verdict}")] >= 30, "{counts:#?}");
            }
        }
        assert!(counts["refused for its key alone"] >= 30 && counts["remedies"] >= 100, "{counts:#?}");
    }
}

fn compare(seed: u64, users: usize) -> BTreeMap<String, usize> {
    let rng = &mut Rng::with_seed(seed);
    let scene = scene(rng, users);
    let topology = scene.install();
    let mut administrator = Session::of_administrator(scene.vhost.name());
    let mut counts = BTreeMap::<String, usize>::new();
    let mut count = |what: &str| *counts.entry(what.into()).or_default() += 1;
    let mut disagreements = Vec::new();
    for user in &scene.users {
        let mut mendable = None;
        let mut session = scene.session(user);
        for number in 0..TRIES_PER_USER {
            let activity = activity(rng, number, user, scene.vhost.name());
            let decision = topology.permits(scene.vhost.name(), user, &activity).unwrap();
            let Some(expected) = decision.allowed else {
                count("unknown");
                continue;
            };
            let is_allowed = session.tries(&activity);
            if is_allowed != expected {
                disagreements.push(json!(decision).to_string());
            }
            if is_allowed {
                undo(&activity, &mut administrator);
            }
            count("decisions");
            count(&format!("{} {is_allowed}", format!("{activity:?}").split([' ', '(']).next().unwrap()));
            let mut lacking = decision.checks.iter().filter(|check| check.allowed == Some(false));
            if lacking.next().is_some_and(|check| check.need.resource.kind() == "topic") {
                count("refused for its key alone");
            }
            if decision.remedy.is_some() && decision.unknown.is_empty() {
                mendable = Some(decision);
            }
        }
        drop(session);
        if let Some(decision) = mendable {
            assert_the_remedy_works(&scene, &decision);
            undo(&decision.activity, &mut administrator);
            count("remedies");
        }
    }
    println!("seed {seed}: {counts:#?}");
    assert!(
        disagreements.is_empty(),
        "seed {seed}, {} disagreements:\n{}",
        disagreements.len(),
        disagreements.join("\n")
    );
    assert!(counts.get("unknown").copied().unwrap_or_default() * 20 <= counts["decisions"], "{counts:#?}");
    counts
}

fn assert_the_remedy_works(scene: &Scene, decision: &Decision) {
    live::import(&json!(decision.remedy)).unwrap();
    assert!(scene.session(&decision.who.user).tries(&decision.activity), "{}", json!(decision));
}

/// A declaration is taken to create its object, so none may be left. A queue is exclusive, and goes with its session.
fn undo(activity: &Activity, administrator: &mut Session) {
    if let Activity::DeclareExchange { exchange, .. } = activity {
        assert!(administrator.tries(&Activity::Delete(Resource::Exchange(exchange.clone()))));
    }
}

fn scene(rng: &mut Rng, users: usize) -> Scene {
    let mut scene = Scene::new(users);
    QUEUES.iter().for_each(|queue| scene.queue(queue, json!({})));
    scene.exchange("events", "topic", false, json!({}));
    scene.exchange("orders.events", "topic", false, json!({}));
    scene.exchange("orders", "direct", false, json!({}));
    scene.exchange("billing.inner", "topic", true, json!({}));
    for user in scene.users.clone() {
        let [configure, write, read] =
            [(); 3].map(|()| if rng.usize(..3) == 0 { ".*".into() } else { pattern(rng, &NAME_PIECES) });
        scene.add("permissions", json!({"user": user, "configure": configure, "write": write, "read": read}));
        // One on a direct exchange must make no difference.
        for exchange in TOPIC_EXCHANGES.into_iter().chain(["orders"]) {
            let [write, read] = [(); 2].map(|()| pattern(rng, &KEY_PIECES));
            if rng.usize(..4) > 0 {
                scene.add(
                    "topic_permissions",
                    json!({"user": user, "exchange": exchange, "write": write, "read": read}),
                );
            }
        }
    }
    scene
}

fn activity(rng: &mut Rng, number: usize, user: &str, vhost: &str) -> Activity {
    let words = ["a", "b", "ab", "", "*", "#", "A", user, &user.replace('.', "_"), vhost];
    let key = |rng: &mut Rng| Vec::from_iter((0..rng.usize(1..3)).map(|_| pick(rng, &words))).join(".");
    let exchange = |rng: &mut Rng| {
        let names: &[&str] = if rng.bool() { &TOPIC_EXCHANGES } else { &OTHER_EXCHANGES };
        pick(rng, names).to_owned()
    };
    let outlet = |rng: &mut Rng| rng.bool().then(|| exchange(rng));
    let new_name = match pick(rng, &NEW_NAMES) {
        "" => String::new(),
        name => format!("{name}{number}"),
    };
    match rng.usize(..12) {
        0..4 => {
            Activity::Publish { exchange: exchange(rng), keys: (0..1 + rng.usize(..5) / 2).map(|_| key(rng)).collect() }
        }
        4 => Activity::Consume { queue: pick(rng, &QUEUES).into() },
        5 | 6 => Activity::DeclareQueue { queue: new_name, dead_letter_exchange: outlet(rng) },
        7 => Activity::DeclareExchange { exchange: new_name, alternate_exchange: outlet(rng) },
        8 if rng.bool() => Activity::Delete(Resource::Exchange(new_name)),
        8 => Activity::Delete(Resource::Queue(format!("{new_name}-gone"))),
        9 => Activity::Bind { source: exchange(rng), destination: Resource::Exchange(exchange(rng)), key: key(rng) },
        _ => {
            let destination = Resource::Queue(pick(rng, &QUEUES).into());
            Activity::Bind { source: exchange(rng), destination, key: key(rng) }
        }
    }
}
