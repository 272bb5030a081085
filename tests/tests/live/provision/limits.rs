//! Changes of policy, judged by what they do to the messages in each queue.

use futures_lite::future::block_on;
use lagomorph::api::{NewMessage, NewQueue};
use lagomorph::provision::{Evidence, Harm};
use lagomorph_tests::live;
use lagomorph_tests::relay::relay;
use lapin::options::{BasicGetOptions, QueueDeclareOptions};
use lapin::types::FieldTable;
use serde_json::{Value, json};

use super::plan;
use super::scene::*;

fn limited(most: u64) -> [Entry; 2] {
    [plain("q"), policy("q", json!({"max-length": most}))]
}

#[test]
#[ignore = "needs a broker"]
fn a_backlog_keeps_the_overflow_that_protects_it() {
    let scene = Scene::new(&[plain("q")]).fill("q", 50);
    scene.force(&[plain("q"), policy("q", json!({"overflow": "reject-publish"}))]);
    scene.force(&[plain("q"), policy("q", json!({"overflow": "reject-publish", "max-length": 10}))]);
    assert_eq!(scene.refuses(&limited(10), "q", Harm::MaxLength(10)).evidence, Evidence::Messages(50));
    scene.refuses(&limited(20), "q", Harm::MaxLength(20));
    scene.comes_to_hold("q", 50);
    scene.force(&limited(10));
    scene.comes_to_hold("q", 10);
}

#[test]
#[ignore = "needs a broker"]
fn a_limit_is_refused_only_if_the_backlog_is_beyond_it() {
    let scene = Scene::new(&[plain("q")]).fill("q", 5);
    scene.allows(&limited(100));
    scene.allows(&limited(5));
    scene.refuses(&limited(4), "q", Harm::MaxLength(4));
    scene.refuses(&[plain("q"), operator_policy("q", json!({"max-length": 1}))], "q", Harm::MaxLength(1));
    scene.refuses(&[plain("q"), operator_policy("q", json!({"expires": HOUR}))], "q", Harm::Expires);
    scene.allows(&[plain("q")]);
    scene.comes_to_hold("q", 5);
}

#[test]
#[ignore = "needs a broker"]
fn a_limit_that_the_queue_does_not_heed_is_no_loss() {
    let queue = classic("q", json!({"x-overflow": "reject-publish"}));
    let scene = Scene::new(std::slice::from_ref(&queue)).fill("q", 5);
    scene.allows(&[queue.clone(), policy("q", json!({"max-length": 1, "overflow": "drop-head"}))]);
    // A classic queue skips a policy that has a delivery limit.
    scene.allows(&[queue, policy("q", json!({"message-ttl": 0, "expires": 1, "delivery-limit": 3}))]);
    scene.comes_to_hold("q", 5);
}

#[test]
#[ignore = "needs a broker"]
fn what_a_limit_dead_letters_must_be_kept() {
    let with = |dead: Entry, key: &str| {
        let limit = policy("q", json!({"max-length": 2, "dead-letter-exchange": "amq.direct"}));
        [plain("q"), dead, binding("amq.direct", "dead", key), limit]
    };
    let scene = Scene::new(&[plain("q")]).fill("q", 5);
    scene.refuses(&with(plain("dead"), "another"), "q", Harm::MaxLength(2));
    scene.refuses(&with(classic("dead", json!({"x-max-length": 1})), "q"), "dead", Harm::MaxLength(1));
    scene.allows(&with(plain("dead"), "q"));
    scene.comes_to_hold("dead", 3);
}

#[test]
#[ignore = "needs a broker"]
fn unacknowledged_messages_count_against_a_limit() {
    let scene = Scene::new(&[plain("q")]).fill("q", 2);
    let (_connection, holder) = channel(&scene.vhost);
    let _held = [(); 2].map(|()| block_on(holder.basic_get("q".into(), BasicGetOptions::default())).unwrap().unwrap());
    scene.refuses(&limited(1), "q", Harm::MaxLength(1));
}

#[test]
#[ignore = "needs a broker"]
fn a_queue_that_the_snapshot_lacks_is_not_empty() {
    let scene = Scene::new(&[]);
    let planned = plan(
        &scene.vhost,
        &state(&scene.vhost, &[policy("(new|own)", json!({"max-length": 1})).with("name", "p")]),
        "",
    );
    scene.vhost.queues().declare(NewQueue::classic("new")).call().unwrap();
    let (_connection, owner) = channel(&scene.vhost);
    let exclusive = QueueDeclareOptions { exclusive: true, ..QueueDeclareOptions::default() };
    block_on(owner.queue_declare("own".into(), exclusive, FieldTable::default())).unwrap();
    let scene = scene.fill("new", 2).fill("own", 2);
    let outcome = scene.vhost.apply(&planned, |_| ()).call().unwrap();
    loss_in(&outcome, "new", Harm::MaxLength(1));
    loss_in(&outcome, "own", Harm::MaxLength(1));
}

#[test]
#[ignore = "needs a broker"]
fn a_queue_that_every_listing_skips_is_not_empty() {
    let mut entries: Vec<_> = (0..30).map(|number| plain(&format!("q{number}"))).collect();
    let scene = Scene::new(&entries).fill("q7", 2);
    entries.push(policy("q.*", json!({"max-length": 1})));
    let skipping = relay(|mut request, send| {
        request.http.headers_mut().remove("accept-encoding");
        let is_listing = request.http.uri().path().rsplit('/').nth(1) == Some("queues");
        let mut response = send(request)?;
        if is_listing {
            let mut body: Value = serde_json::from_slice(response.body()).unwrap();
            let queues = if body.is_array() { &mut body } else { &mut body["items"] };
            queues.as_array_mut().unwrap().retain(|queue| queue["name"] != "q7");
            *response.body_mut() = body.to_string().into();
        }
        Ok(response)
    });
    let planned = plan(&scene.vhost, &state(&scene.vhost, &entries), "");
    loss_in(&skipping.apply(&planned, |_| ()).call().unwrap(), "q7", Harm::MaxLength(1));
}

#[test]
#[ignore = "needs a broker"]
fn a_backlog_that_grows_during_the_run_stops_the_limit() {
    let scene = Scene::new(&[plain("q")]);
    let [queue, limit] = limited(1);
    let planned = plan(&scene.vhost, &state(&scene.vhost, &[plain("first"), queue, limit]), "");
    let publisher = scene.vhost.clone();
    let publish = move |_: &str| {
        (0..3).for_each(|_| assert!(publisher.exchanges().publish("", &NewMessage::new("q", "late")).call().unwrap()));
    };
    let outcome = scene.vhost.apply(&planned, publish).call().unwrap();
    assert!(loss_in(&outcome, "q", Harm::MaxLength(1)).is_late);
    scene.comes_to_hold("q", 3);
}

#[test]
#[ignore = "needs a broker"]
fn on_3_13_a_leader_locator_hides_a_policy_from_a_classic_queue() {
    if live::version() >= (4, 0) {
        return;
    }
    let hidden = policy("q", json!({"max-length": 3, "queue-leader-locator": "balanced"}));
    let scene = Scene::new(&[plain("q"), hidden]).fill("q", 20);
    scene.refuses(&limited(3), "q", Harm::MaxLength(3));
    scene.comes_to_hold("q", 20);
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "needs a broker"]
    fn limits_that_take_statistics_to_judge() {
        side_by_side(&[
            &a_refusing_limit_is_set_in_two_steps,
            &a_limit_in_bytes_goes_by_the_backlogs_size,
            &pending_dead_letters_keep_their_queue_and_their_strategy,
            &pending_dead_letters_are_released_only_to_a_queue_that_keeps_them,
            &a_delivery_limit_is_lowered_only_with_a_way_out,
            &a_stream_keeps_its_retention_unless_it_is_empty,
            &on_3_13_mirroring_hides_a_policy_from_a_quorum_queue,
            &on_3_13_a_policy_keeps_a_quorum_queue_from_expiring,
            &a_queue_that_moves_between_two_pages_is_still_counted,
        ]);
    }

    fn a_refusing_limit_is_set_in_two_steps() {
        let scene = Scene::new(&[plain("c"), quorum("q", json!({}))]).fill("c", 50).fill("q", 50);
        let limit = policy("[cq]", json!({"max-length": 10, "overflow": "reject-publish"})).with("name", "p");
        let outcome = scene.apply(&[plain("c"), quorum("q", json!({})), limit]);
        assert!(outcome.is_complete() && outcome.done.len() == 2, "{outcome:#?}");
        assert!(scene.vhost.exchanges().publish("", &NewMessage::new("c", "one more")).call().is_err());
        scene.comes_to_hold("c", 50);
        scene.comes_to_hold("q", 50);
    }

    fn a_limit_in_bytes_goes_by_the_backlogs_size() {
        let scene = Scene::new(&[plain("q")]).fill("q", 5);
        scene.refuses(&[plain("q"), policy("q", json!({"max-length-bytes": 19}))], "q", Harm::MaxLengthBytes(19));
        scene.allows(&[plain("q"), policy("q", json!({"max-length-bytes": 20}))]);
        scene.comes_to_hold("q", 5);
    }

    fn pending_dead_letters_keep_their_queue_and_their_strategy() {
        let queue = quorum("q", json!({"x-message-ttl": 0}));
        let with = |exchange: &str, overflow: &str| {
            let definition = json!({"dead-letter-exchange": exchange, "dead-letter-strategy": "at-least-once", "overflow": overflow});
            [queue.clone(), policy("q", definition)]
        };
        let scene = Scene::new(&with("nowhere", "reject-publish")).fill("q", 5);
        assert_eq!(scene.refuses(&[], "q", Harm::Deleted).evidence, Evidence::Messages(5));
        let loss = scene.refuses(&with("nowhere", "drop-head"), "q", Harm::PendingDropped);
        assert_eq!(loss.evidence, Evidence::PendingDeadLetters(5));
        scene.allows(&with("elsewhere", "reject-publish"));
        scene.comes_to_hold("q", 5);
        scene.force(&with("elsewhere", "drop-head"));
        scene.comes_to_hold("q", 0);
    }

    fn pending_dead_letters_are_released_only_to_a_queue_that_keeps_them() {
        let arguments = json!({
            "x-message-ttl": 0, "x-overflow": "reject-publish",
            "x-dead-letter-exchange": "amq.fanout", "x-dead-letter-strategy": "at-least-once",
        });
        let with = |dead| [quorum("q", arguments.clone()), dead, binding("amq.fanout", "dead", "")];
        let scene = Scene::new(&[quorum("q", arguments.clone())]).fill("q", 5);
        scene.refuses(&with(classic("dead", json!({"x-max-length": 1}))), "dead", Harm::MaxLength(1));
        scene.allows(&with(plain("dead")));
    }

    fn a_delivery_limit_is_lowered_only_with_a_way_out() {
        let with = |definition| [quorum("q", json!({})), plain("dead"), policy("q", definition)];
        let scene = Scene::new(&with(json!({"delivery-limit": 100}))).fill("q", 1);
        scene.refuses(&with(json!({"delivery-limit": 1})), "q", Harm::DeliveryLimit);
        scene
            .allows(&with(json!({"delivery-limit": 1, "dead-letter-exchange": "", "dead-letter-routing-key": "dead"})));
    }

    fn a_stream_keeps_its_retention_unless_it_is_empty() {
        let [full, empty] = ["full", "empty"].map(|name| classic(name, json!({"x-queue-type": "stream"})));
        let scene = Scene::new(&[full.clone(), empty.clone()]).fill("full", 2);
        for definition in [json!({"max-age": "1h"}), json!({"max-length-bytes": 1000})] {
            scene.refuses(&[full.clone(), empty.clone(), policy("full", definition)], "full", Harm::Retention);
        }
        scene.allows(&[full, empty, policy("empty", json!({"max-age": "1h"}))]);
    }

    fn on_3_13_mirroring_hides_a_policy_from_a_quorum_queue() {
        if live::version() >= (4, 0) {
            return;
        }
        let with = |definition| [quorum("q", json!({})), policy("q", definition)];
        let scene = Scene::new(&with(json!({"ha-mode": "all", "max-length": 3}))).fill("q", 20);
        scene.refuses(&with(json!({"max-length": 3})), "q", Harm::MaxLength(3));
        scene.comes_to_hold("q", 20);
    }

    fn on_3_13_a_policy_keeps_a_quorum_queue_from_expiring() {
        if live::version() >= (4, 0) {
            return;
        }
        let (queue, reprieve) = (quorum("q", json!({"x-expires": 4000})), policy("q", json!({"expires": 24 * HOUR})));
        let scene = Scene::new(std::slice::from_ref(&reprieve));
        scene.allows(&[queue.clone(), reprieve]);
        let scene = scene.fill("q", 3);
        scene.refuses(&[queue], "q", Harm::Expires);
        scene.comes_to_hold("q", 3);
    }

    /// After each page, the first queue goes and a last one comes, so the total stays and every offset shifts.
    fn a_queue_that_moves_between_two_pages_is_still_counted() {
        let mut entries: Vec<_> = (0..502).map(|number| plain(&format!("q{number:03}"))).collect();
        let scene = Scene::new(&entries).fill("q500", 2);
        entries.push(policy("q.*", json!({"max-length": 1})));
        let planned = plan(&scene.vhost, &state(&scene.vhost, &entries), "");
        let shifts = std::sync::atomic::AtomicUsize::new(0);
        let shifting = relay(|request, send| {
            let uri = request.http.uri().to_string();
            let response = send(request)?;
            if uri.contains("/queues/") && uri.contains("page=1") {
                let number = shifts.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
                scene.vhost.queues().delete(format!("q{number:03}")).call().unwrap();
                scene.vhost.queues().declare(NewQueue::classic(format!("z{number}"))).call().unwrap();
            }
            Ok(response)
        });
        loss_in(&shifting.apply(&planned, |_| ()).call().unwrap(), "q500", Harm::MaxLength(1));
        assert!(shifts.into_inner() > 0);
    }
}
