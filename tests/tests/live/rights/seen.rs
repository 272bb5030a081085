//! The command on a live broker: what it sees a user doing, and what it may not read.

use lagomorph::rules::permissions::{Activity, Resource};
use lagomorph_tests::live::{self, TestVhost};
use serde_json::{Value, json};

use super::scene::Scene;

#[test]
#[ignore = "needs a broker"]
fn permissions_that_cannot_be_read_are_unknown() {
    let vhost = TestVhost::new("rights");
    vhost.queues().declare(lagomorph::api::NewQueue::classic("orders")).call().unwrap();
    let monitor = vhost.user(&["monitoring"]);
    let ask = |flags: &[&str]| {
        let mut command = live::cli();
        command.env("RABBITMQ_USER", &monitor.name).env("RABBITMQ_PASS", &monitor.password);
        let output =
            command.args(["access", "--vhost", vhost.name(), "--format", "json"]).args(flags).output().unwrap();
        serde_json::from_slice::<Value>(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"))
    };
    let access = ask(&["--queue", "orders"]);
    assert!(access["writers"].is_null() && access["readers"].is_null() && access["unknown"][0].is_string(), "{access}");
    assert_eq!(ask(&["--user", "anybody", "--consume", "orders"]).get("allowed"), Some(&Value::Null));
}

#[test]
#[ignore = "needs a broker"]
fn a_declaration_of_what_exists_takes_only_the_right_to_configure() {
    let mut scene = Scene::new(1);
    let user = scene.users[0].clone();
    scene.add("permissions", json!({"user": user, "configure": ".*", "write": ".*", "read": ".*"}));
    scene.install();
    let declare = Activity::DeclareQueue { queue: "work".into(), dead_letter_exchange: Some("amq.topic".into()) };
    let mut session = scene.session(&user);
    assert!(session.tries(&declare));

    scene.definitions["permissions"][0]["read"] = "".into();
    let decision = scene.install().permits(scene.vhost.name(), &user, &declare).unwrap();
    assert!(decision.checks.iter().all(|check| check.allowed == Some(true) || check.only_if_new));
    // The refusal also gives the session a new channel, which remembers no right.
    assert!(!session.tries(&Activity::Bind {
        source: "".into(),
        destination: Resource::Queue("work".into()),
        key: "".into()
    }));
    assert!(session.tries(&declare));
}

mod slow {
    use futures_lite::future::block_on;

    use super::*;

    #[test]
    #[ignore = "needs a broker"]
    fn the_narrowest_permissions_can_be_applied_and_keep_what_was_seen() {
        let mut scene = Scene::new(1);
        let user = scene.users[0].clone();
        ["work", "polled", "secret"].iter().for_each(|queue| scene.queue(queue, json!({})));
        scene.add("permissions", json!({"user": user, "configure": ".*", "write": ".*", "read": ".*"}));
        scene.install();
        let work = || {
            let mut session = scene.session(&user);
            let private = session.private_queue();
            let destination = Resource::Queue(private.clone());
            assert!(session.tries(&Activity::Bind { source: "amq.topic".into(), destination, key: "#".into() }));
            assert!(session.tries(&Activity::publish("amq.direct", "key")));
            assert!(session.tries(&Activity::Consume { queue: "polled".into() }));
            let consume = |queue: &str| {
                let consuming =
                    session.channel.basic_consume(queue.into(), "".into(), Default::default(), Default::default());
                block_on(consuming).unwrap()
            };
            ([consume("work"), consume(&private)], session)
        };
        let working = work();

        let text = live::eventually("the broker to count it all", || {
            let text =
                String::from_utf8(live::cli().args(["access", "--user", &user]).output().unwrap().stdout).unwrap();
            let marks = ["publish to exchange `amq.direct`", "queue `polled`", "queue `work`", "bind queue `amq.gen"];
            marks.iter().all(|mark| text.contains(mark)).then_some(text)
        });
        println!("{text}");
        drop(working);
        assert!(text.contains("only what was seen") && text.contains("LDAP"));
        let snippet = text[text.find("permissions:").unwrap()..].split("\n\n").next().unwrap();
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("narrow.yaml"), snippet).unwrap();
        let applied = live::cli().current_dir(&folder).args(["apply", "narrow.yaml", "--yes"]).output().unwrap();
        assert!(applied.status.success(), "{applied:?}");

        let (_consumers, mut session) = work();
        assert!(!session.tries(&Activity::Consume { queue: "secret".into() }));
        assert!(!session.tries(&Activity::publish("", "secret")));
    }
}
