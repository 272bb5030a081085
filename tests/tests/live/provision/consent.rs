//! What `plan` foresees, and how little a consent allows.

use serde_json::json;

use super::scene::*;
use super::workspace::Workspace;

#[test]
#[ignore = "needs a broker"]
fn a_plan_names_every_refusal_with_its_depth_and_its_flags_lift_them() {
    let scene = Scene::new(&[plain("-it's old"), plain("capped"), exchange("x", "topic")])
        .fill("-it's old", 3)
        .fill("capped", 5);
    let folder = Workspace::new();
    let wanted = [plain("capped"), policy("capped", json!({"max-length": 2})), exchange("x", "direct")];
    folder.write("state.json", state(&scene.vhost, &wanted));
    let command = format!("state.json --vhost {} --prune", scene.vhost.name());

    let planned = folder.run(&format!("plan {command}")).ends(1, "holds 3 messages").ends(1, "holds 5 messages");
    let flags = planned.suggested_flags();
    assert_eq!(flags, "--replace --allow-data-loss-in=\"-it's old\" --allow-data-loss-in capped");
    assert_eq!(folder.run(&format!("apply {command} --yes")).ends(1, "Nothing was changed").suggested_flags(), flags);

    let narrow = folder
        .run(&format!("apply {command} --yes --replace --allow-data-loss-in capped"))
        .ends(1, "Nothing was changed");
    assert_eq!(narrow.suggested_flags(), "--allow-data-loss-in=\"-it's old\"");
    scene.comes_to_hold("capped", 5);

    folder.run(&format!("plan {command} {flags}")).ends(0, "Losses that are allowed").ends(0, "holds 3 messages");
    folder.run(&format!("apply {command} {flags} --yes")).ends(0, "Applied").ends(0, "holds 3 messages");
    scene.comes_to_hold("capped", 2);
    folder.run(&format!("apply {command} {flags} --yes")).ends(0, "nothing to do");
}

#[test]
#[ignore = "needs a broker"]
fn a_name_that_two_vhosts_share_consents_for_neither() {
    let [one, other] = [(); 2].map(|()| Scene::new(&[plain("q")]).fill("q", 1));
    let folder = Workspace::new();
    folder.write("state.json", json!({"vhosts": [{"name": one.vhost.name()}, {"name": other.vhost.name()}]}));
    let [first, second] = [&one, &other].map(|scene| format!("--allow-data-loss-in q@{}", scene.vhost.name()));
    let apply = |flags: &str| folder.run(&format!("apply state.json --prune --yes {flags}"));
    assert_eq!(apply("--allow-data-loss-in q").ends(1, "").suggested_flags().matches("q@").count(), 2);
    assert_eq!(apply(&first).ends(1, "").suggested_flags().replace('\'', ""), second);
    apply(&format!("{first} {second}")).ends(0, "Applied");
}

#[test]
#[ignore = "needs a broker"]
fn apply_refuses_a_change_that_adds_an_error() {
    let scene = Scene::new(&[]);
    let folder = Workspace::new();
    folder.write("state.json", state(&scene.vhost, &[classic("q", json!({"x-dead-letter-exchange": "gone"}))]));
    let apply = format!("apply state.json --vhost {} --yes", scene.vhost.name());
    let flags = folder.run(&apply).ends(1, "error[dangling-route]").suggested_flags();
    assert!(scene.vhost.queues().list().call().unwrap().is_empty());
    folder.run(&format!("{apply} {flags}")).ends(0, "Applied");
}

mod slow {
    use std::time::Duration;

    use futures_lite::future::block_on;
    use lagomorph::api::NewMessage;
    use lagomorph::provision::Harm;

    use super::*;

    /// Has `judge` change a limit on a queue of 200, to which a message comes every 100 ms and which nobody consumes.
    fn under_traffic(queue: Entry, key: &str, new: u64, judge: impl FnOnce(&Scene, &[Entry]) + Send) {
        let with = |most: u64| [queue.clone(), policy("q", json!({key: most}))];
        let scene = Scene::new(&with(10_000_000)).fill("q", 200);
        let _client = channel(&scene.vhost);
        let mut sent = 200;
        std::thread::scope(|scope| {
            let judging = scope.spawn(|| judge(&scene, &with(new)));
            while !judging.is_finished() {
                assert!(scene.vhost.exchanges().publish("", &NewMessage::new("q", "body")).call().unwrap());
                sent += 1;
                std::thread::sleep(Duration::from_millis(100));
            }
        });
        scene.comes_to_hold("q", sent);
    }

    #[test]
    #[ignore = "needs a broker"]
    fn a_consumer_that_has_stalled_does_not_excuse_a_near_limit() {
        let refuses = |scene: &Scene, entries: &[Entry]| {
            let (_connection, channel) = channel(&scene.vhost);
            block_on(channel.basic_qos(1, Default::default())).unwrap();
            let consume = channel.basic_consume("q".into(), "".into(), Default::default(), Default::default());
            let _stalled = block_on(consume).unwrap();
            scene.refuses(entries, "q", Harm::MaxLength(600));
        };
        side_by_side(&[&|| under_traffic(plain("q"), "max-length", 600, refuses), &|| {
            under_traffic(quorum("q", json!({})), "max-length", 600, refuses)
        }]);
    }

    #[test]
    #[ignore = "needs a broker"]
    fn a_limit_far_above_a_growing_backlog_needs_no_consent_and_a_near_one_does() {
        let allows = |scene: &Scene, entries: &[Entry]| scene.allows(entries);
        let refuses = |scene: &Scene, entries: &[Entry]| drop(scene.refuses(entries, "q", Harm::MaxLength(800)));
        let replicated = || quorum("q", json!({}));
        side_by_side(&[
            &|| under_traffic(plain("q"), "max-length", 80_000, allows),
            &|| under_traffic(replicated(), "max-length", 80_000, allows),
            &|| under_traffic(plain("q"), "max-length-bytes", 80_000, allows),
            &|| under_traffic(replicated(), "max-length-bytes", 80_000, allows),
            &|| under_traffic(plain("q"), "max-length", 800, refuses),
            &|| under_traffic(replicated(), "max-length", 800, refuses),
        ]);
    }
}
