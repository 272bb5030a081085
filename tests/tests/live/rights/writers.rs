//! Random users send all they can through random topologies.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use futures_lite::future::block_on;
use lagomorph::rules::permissions::{Activity, Resource};
use lagomorph_analysis::Publish;
use lagomorph_analysis::access::{Eavesdropper, Writer};
use lagomorph_tests::live;
use serde_json::json;

use super::scene::{Scene, pattern, pick};
use super::session::Session;
use crate::differential::amqp::{acknowledge, reject};

const EXCHANGES: [&str; 4] = ["x1", "x2", "y1", "y2"];
const QUEUES: [&str; 4] = ["a", "a.b", "q1", "q2"];
const BINDING_KEYS: [&str; 10] = ["a", "b", "a.b", "a.*", "*.b", "#", "b.#", "#.a", "*", "*.*"];
const KEYS: [&str; 12] = ["", "a", "b", "c", "a.a", "a.b", "b.a", "b.b", "c.b", "b.c.a", "q1", "q2"];
const NAME_PIECES: [&str; 7] = ["x", "y", "1", "2", "[xy]1", "x.", "[qa]"];
const KEY_PIECES: [&str; 8] = ["a", "b", "c", r"\.", r"a\.", r"\.b", "[^.]+", r"\*"];

#[test]
#[ignore = "needs a broker"]
fn the_writers_are_those_whose_messages_arrive() {
    compare(0..2);
}

mod slow {
    #[test]
    #[ignore = "needs a broker"]
    fn the_writers_are_those_whose_messages_arrive_in_many_topologies() {
        let counts = super::compare(2..62);
        for what in ["writers", "users kept out", "by rejection", "by header", "eavesdroppers"] {
            assert!(counts[what] >= 10, "{counts:#?}");
        }
        let is_old = lagomorph_tests::live::version() < (4, 1);
        assert_eq!(counts["by CC"] > 0, is_old, "{counts:#?}");
    }
}

fn compare(numbers: std::ops::Range<u64>) -> BTreeMap<&'static str, usize> {
    let mut counts = BTreeMap::new();
    let mut count = |what, more: usize| *counts.entry(what).or_default() += more;
    for number in numbers {
        let scene = scene(&mut Rng::with_seed((live::seed() << 32) + number));
        let topology = scene.install();
        let administrator = Session::of_administrator(scene.vhost.name());
        send_everything(&scene);
        let arrivals = drain(&administrator, &QUEUES.map(String::from));

        let mut eavesdroppers = Vec::new();
        for queue in QUEUES {
            let access = topology.access_to(scene.vhost.name(), queue).unwrap();
            let case = format!("case {number}: {}\n{}", json!(access), scene.definitions);
            assert!(access.unknown.is_empty() && !access.truncated, "{case}");
            let writers = access.writers.unwrap();
            for body in arrivals.get(queue).into_iter().flatten() {
                let user = body.split(' ').next().unwrap();
                assert!(writers.iter().any(|writer| writer.who.user == user), "`{body}` got in, in {case}");
            }
            for Writer { who, witness, .. } in writers.iter().chain(access.writers_by_cc.iter().flatten()) {
                assert!(scene.session(&who.user).sends(witness, "witness"), "{who} was refused, in {case}");
                assert!(drain(&administrator, &witness.reject).contains_key(queue), "{who} did not get in, in {case}");
            }
            count("writers", writers.len());
            count("users kept out", scene.users.len() - writers.len());
            count("by rejection", writers.iter().filter(|writer| !writer.witness.reject.is_empty()).count());
            count("by header", writers.iter().filter(|writer| !writer.witness.headers.is_empty()).count());
            count("by CC", access.writers_by_cc.iter().flatten().count());
            eavesdroppers.extend(access.eavesdroppers.unwrap());
        }
        // These come last, since their bindings change the routes.
        count("eavesdroppers", eavesdroppers.len());
        eavesdroppers.iter().for_each(|eavesdropper| assert_may_listen(&scene, eavesdropper));
    }
    println!("seed {}: {counts:#?}", live::seed());
    counts
}

/// Each user tries each key on each exchange. The body starts with the sender's name.
fn send_everything(scene: &Scene) {
    for user in &scene.users {
        let mut session = scene.session(user);
        for exchange in EXCHANGES.into_iter().chain([""]) {
            for key in KEYS {
                let publish = Publish::new(exchange, key);
                if session.sends(&publish, &format!("{user} {exchange} {key}")) {
                    session.sends(&publish.header("h", "1"), &format!("{user} {exchange} {key} h"));
                }
            }
        }
    }
}

/// Empties the queues, and gives the bodies that each had. In some, a message is rejected once for each key that it has.
fn drain(session: &Session, rejecting: &[String]) -> BTreeMap<&'static str, BTreeSet<String>> {
    let mut arrivals = BTreeMap::<_, BTreeSet<_>>::new();
    let mut rejected = BTreeSet::new();
    let mut has_rejected = true;
    // A queue passes its dead letters on before it answers the next request, so a round with no rejection is the last.
    while std::mem::take(&mut has_rejected) {
        for queue in QUEUES {
            while let Some(message) = block_on(session.channel.basic_get(queue.into(), Default::default())).unwrap() {
                let body = String::from_utf8(message.data.clone()).unwrap();
                arrivals.entry(queue).or_default().insert(body.clone());
                let copy = (queue, body, message.routing_key.to_string());
                if rejecting.iter().any(|name| name == queue) && rejected.insert(copy) {
                    reject(&message.delivery, false);
                    has_rejected = true;
                } else {
                    acknowledge(&message.delivery);
                }
            }
        }
    }
    arrivals
}

fn assert_may_listen(scene: &Scene, eavesdropper: &Eavesdropper) {
    let Eavesdropper { who, exchange, binding_key, queue, .. } = eavesdropper;
    let mut session = scene.session(&who.user);
    let mut steps = Vec::new();
    let queue = if queue.is_empty() { session.private_queue() } else { queue.clone() };
    if !QUEUES.contains(&queue.as_str()) && !eavesdropper.queue.is_empty() {
        steps.push(Activity::DeclareQueue { queue: queue.clone(), dead_letter_exchange: None });
    }
    let destination = Resource::Queue(queue.clone());
    steps.push(Activity::Bind { source: exchange.clone(), destination, key: binding_key.clone() });
    steps.push(Activity::Consume { queue });
    for step in steps {
        assert!(session.tries(&step), "{eavesdropper:?} may not {step}: {}", scene.definitions);
    }
}

fn scene(rng: &mut Rng) -> Scene {
    let mut scene = Scene::new(4);
    for name in EXCHANGES {
        let kind = pick(rng, &["topic", "topic", "topic", "topic", "direct", "fanout", "headers"]);
        let alternate = json!({"alternate-exchange": pick(rng, &EXCHANGES)});
        scene.exchange(name, kind, rng.usize(..6) == 0, if rng.usize(..4) == 0 { alternate } else { json!({}) });
    }
    for name in QUEUES {
        let mut arguments = json!({});
        if rng.bool() {
            arguments["x-dead-letter-exchange"] = if rng.usize(..4) == 0 { "" } else { pick(rng, &EXCHANGES) }.into();
            if rng.bool() {
                arguments["x-dead-letter-routing-key"] = pick(rng, &KEYS[1..]).into();
            }
        }
        scene.queue(name, arguments);
    }
    for _ in 0..rng.usize(4..9) {
        let (kind, names) = if rng.usize(..3) == 0 { ("exchange", &EXCHANGES) } else { ("queue", &QUEUES) };
        let binding = json!({
            "source": pick(rng, &EXCHANGES), "destination": pick(rng, names), "destination_type": kind,
            "routing_key": pick(rng, &BINDING_KEYS), "arguments": {"h": "1"}
        });
        scene.add("bindings", binding);
    }
    for user in scene.users.clone() {
        let [configure, write, read] = [(); 3].map(|()| pattern(rng, &NAME_PIECES));
        // Most users are kept off the default exchange, through which all would be too easy.
        let write = if rng.usize(..4) > 0 { format!("^(?!amq).*{}", pick(rng, &NAME_PIECES)) } else { write };
        scene.add("permissions", json!({"user": user, "configure": configure, "write": write, "read": read}));
        for exchange in EXCHANGES {
            let [write, read] = [(); 2].map(|()| pattern(rng, &KEY_PIECES));
            if rng.usize(..3) > 0 {
                scene.add(
                    "topic_permissions",
                    json!({"user": user, "exchange": exchange, "write": write, "read": read}),
                );
            }
        }
    }
    scene
}
