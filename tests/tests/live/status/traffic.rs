//! A vhost in every kind of trouble, beside a busy one that only looks as if it were.

use std::time::Duration;

use lagomorph::api::{ApplyTo, Binding, ExchangeDefinition, ExchangeType, Parameter, Policy, Upstream};
use lagomorph_tests::live::{self, TestVhost};
use lagomorph_tests::process::Running;
use lagomorph_tests::scenarios::SECRET;
use serde_json::{Value, json};

use super::{Report, clients, queue, status_as, status_of};

fn dead_letters_to(queue: &str) -> Value {
    json!({"x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue})
}

fn shovel(vhost: &TestVhost, name: &str, source_uri: &str, from: &str, to: &str) {
    let local = format!("amqp:///{}", vhost.name());
    let settings = json!({"src-uri": source_uri, "src-queue": from, "dest-uri": local, "dest-queue": to});
    vhost.parameters().put(&Parameter::new("shovel", name, settings)).call().unwrap();
}

fn make_healthy(vhost: &TestVhost) -> Running {
    queue(vhost, "busy", json!({"x-queue-type": "quorum", "x-max-length": 1000, "x-dead-letter-exchange": ""}), 0);
    queue(vhost, "slow", json!({}), 12);
    queue(vhost, "single", json!({"x-single-active-consumer": true}), 0);
    queue(vhost, "polled", json!({}), 20);
    queue(vhost, "log", json!({"x-queue-type": "stream", "x-max-length-bytes": 100}), 4);
    queue(vhost, "lagomorph.migrate.0123456789abcdef.backlog", json!({}), 1);
    queue(vhost, "busy.dlq", json!({}), 0);
    let mut later = dead_letters_to("busy");
    later["x-message-ttl"] = 600_000.into();
    queue(vhost, "later", later, 2);
    queue(vhost, "outbox", json!({}), 0);
    shovel(vhost, "mover", &format!("amqp:///{}", vhost.name()), "outbox", "busy");
    let consumers = ["work:busy", "crawl:slow", "work:single", "work:single", "poll:polled", "read:log"];
    clients(vhost, &[&consumers[..], &["publish:busy", "publish:single", "publish:outbox"]].concat())
}

fn make_troubled(vhost: &TestVhost) -> Running {
    let policy = |name: &str, apply_to| Policy::new(name, format!("^{name}$")).apply_to(apply_to);
    let put = |policy: Policy| vhost.policies().put(&policy).call().unwrap();
    put(policy("orders", ApplyTo::Queues).set("max-length", 5000));
    put(policy("tiny", ApplyTo::Queues).set("max-length", 1).set("dead-letter-exchange", "graves"));
    put(policy("copies", ApplyTo::Exchanges).set("federation-upstream", "remote"));
    for name in ["events", "graves", "copies"] {
        vhost.exchanges().declare(ExchangeDefinition::new(name, ExchangeType::Direct)).call().unwrap();
    }
    queue(vhost, "morgue", json!({}), 0);
    vhost.bindings().declare(&Binding::to_queue("graves", "morgue").routing_key("tiny")).call().unwrap();
    queue(vhost, "tiny", json!({}), 3);
    queue(vhost, "orders", json!({}), 0);
    queue(vhost, "é (stuck)", json!({"x-queue-type": "quorum", "x-single-active-consumer": true}), 5);
    queue(vhost, "toxic", json!({}), 1);
    queue(vhost, "hasty", json!({}), 0);
    queue(vhost, "invoices_error", json!({}), 1);
    let at_least_once = json!({
        "x-queue-type": "quorum", "x-message-ttl": 1, "x-overflow": "reject-publish",
        "x-dead-letter-exchange": "events", "x-dead-letter-strategy": "at-least-once"
    });
    queue(vhost, "careful", at_least_once, 2);

    let address = live::amqp_url().rsplit_once('@').unwrap().1.to_owned();
    let wrong_login = format!("amqp://lagomorph-nobody:{SECRET}@{address}/{}", vhost.name());
    shovel(vhost, "refused", &wrong_login, "hasty", "morgue");
    vhost.federation().put_upstream(&Upstream::new("remote", &wrong_login)).call().unwrap();
    let consumers = ["hang:orders", "hang:é (stuck)", "hang:é (stuck)", "requeue:toxic", "work:hasty"];
    clients(vhost, &[&consumers[..], &["publish:orders", "reconnect:hasty", "misroute:events"]].concat())
}

#[test]
#[ignore = "needs a broker"]
fn trouble_is_told_from_what_only_looks_like_it() {
    let (healthy, troubled) = (TestVhost::new("healthy"), TestVhost::new("troubled"));
    let _clients = (make_troubled(&troubled), make_healthy(&healthy));
    let mut expected = vec![
        format!("connection-churn {}", troubled.name()),
        "consumers-stuck é (stuck)".into(),
        "dead-letters-stuck careful".into(),
        "dead-letters-waiting invoices_error".into(),
        "dead-letters-waiting morgue".into(),
        "link-down refused".into(),
        "link-down remote".into(),
        "poison-message toxic".into(),
        format!("publishes-dropped {}", troubled.name()),
        "queue-filling orders".into(),
        "queue-unconsumed tiny".into(),
    ];
    let report = live::eventually("every finding", || {
        std::thread::sleep(Duration::from_secs(1));
        let report = Report::of(&mut status_of(&troubled));
        println!("{:?}", report.verdicts());
        let is_stuck =
            report.message("queue-filling", "orders").is_some_and(|own| own.contains("acknowledged nothing"));
        (is_stuck && report.verdicts() == expected).then_some(report)
    });
    println!("{:#}", report.json);
    assert_eq!(report.code, Some(1));
    assert!(!report.json.to_string().contains(SECRET));
    for (rule, name, words) in [
        ("queue-filling", "orders", " minutes, and then drops its oldest messages"),
        ("queue-filling", "orders", "its consumer on host `127.0.0.1` has acknowledged nothing"),
        ("consumers-stuck", "é (stuck)", "its consumer on host `127.0.0.1` holds 3"),
        ("consumers-stuck", "é (stuck)", "over connection `127.0.0.1:"),
        ("queue-filling", "orders", "the consumer timeout strikes in about 30 minutes"),
        ("dead-letters-stuck", "careful", "2 dead letters, because exchange `events` routes them to no queue"),
        ("dead-letters-waiting", "morgue", "those of `tiny`"),
        ("publishes-dropped", "events", "on channel `127.0.0.1:"),
        ("link-down", "copies", "ACCESS_REFUSED"),
        ("connection-churn", troubled.name(), "close connections"),
    ] {
        let message = report.message(rule, name).unwrap();
        assert!(message.contains(words), "{message}");
    }

    let sound = Report::of(status_as(&healthy.user(&["monitoring"]), &healthy).args(["--fail-on", "warning"]));
    assert_eq!((sound.code, sound.verdicts()), (Some(0), vec![]), "{:#}", sound.json);
    assert_eq!(sound.json["summary"]["queues_without_statistics"], 0);
    assert!(sound.json["summary"]["rate_out"].as_f64() > Some(10.0), "{:#}", sound.json);

    // This user cannot read the policies, and must still know the limit and the dead-letter route that they set.
    let watcher = troubled.user(&["monitoring"]);
    let seen = Report::of(&mut status_as(&watcher, &troubled));
    if seen.skips("link-down", "may not list a shovel") {
        expected.retain(|verdict| verdict != "link-down refused");
    }
    let mut verdicts = seen.verdicts();
    verdicts.retain(|verdict| verdict != "link-down refused" || expected.contains(verdict));
    assert_eq!(verdicts, expected, "{:#}", seen.json);

    let everywhere = Report::of(
        live::cli().arg("status").env("RABBITMQ_USER", &watcher.name).env("RABBITMQ_PASS", &watcher.password),
    );
    assert!(everywhere.message("poison-message", "toxic").is_some());
    assert!(everywhere.skips("queue-unconsumed", "no permissions in vhost"), "{:#}", everywhere.json);
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "needs a broker"]
    fn a_healthy_vhost_gets_no_warning_at_any_moment() {
        let vhost = TestVhost::new("healthy");
        let _clients = make_healthy(&vhost);
        // Until then, a queue's statistics can be from before its consumer came.
        std::thread::sleep(Duration::from_secs(20));
        for _ in 0..25 {
            let report = Report::of(&mut status_of(&vhost));
            assert!(report.findings().is_empty(), "{:#}", report.json);
            std::thread::sleep(Duration::from_secs(1));
        }
    }

    #[test]
    #[ignore = "needs a broker"]
    fn the_next_commands_run_as_they_are_printed() {
        let vhost = TestVhost::new("next");
        let _clients = make_troubled(&vhost);
        let report = live::eventually("the stuck consumers", || {
            std::thread::sleep(Duration::from_secs(1));
            let report = Report::of(&mut status_of(&vhost));
            report.message("consumers-stuck", "é (stuck)").is_some().then_some(report)
        });
        for step in report.findings().iter().flat_map(|finding| finding["next"].as_array().unwrap()) {
            let ending = match step["action"].as_str().unwrap() {
                "watch" => "--once",
                "close_consumers" | "replay" => "--yes",
                _ => "",
            };
            let line = format!("{} {ending}", step["command"].as_str().unwrap());
            let output = live::shell(&line).env("RABBITMQ_AMQP_URL", live::amqp_url()).output().unwrap();
            // These dead letters have no way back, or a full queue at its end, so a replay rightly leaves them.
            let expected = i32::from(step["action"] == "replay");
            assert_eq!(output.status.code(), Some(expected), "{line}: {output:?}");
            if step["action"] == "list_consumers" {
                assert!(String::from_utf8_lossy(&output.stdout).contains("127.0.0.1"), "{line}: {output:?}");
            }
        }
    }

    #[test]
    #[ignore = "needs a broker"]
    fn a_next_command_spells_a_name_with_control_characters() {
        let vhost = TestVhost::new("odd");
        queue(&vhost, "é's \u{1b}[31m\\$x\t7", json!({}), 1);
        let line = live::eventually("the finding", || {
            let report = Report::of(&mut status_of(&vhost));
            Some(report.findings().first()?["next"][0]["command"].as_str()?.to_owned())
        });
        assert!(!line.contains(char::is_control), "{line:?}");
        let output = live::shell(r#"bash -c "$LINE""#).env("LINE", &line).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains("1 of 1 message"), "{line}: {output:?}");
    }

    #[test]
    #[ignore = "needs a broker"]
    fn full_queues_and_what_they_hold_up() {
        let vhost = TestVhost::new("full");
        queue(&vhost, "ring", json!({"x-max-length": 5}), 0);
        queue(&vhost, "shut", json!({"x-max-length": 1, "x-overflow": "reject-publish"}), 1);
        queue(&vhost, "hasty", json!({}), 0);
        for (name, exchange) in [("blocked", ""), ("lost", "gone")] {
            let arguments = json!({
                "x-queue-type": "quorum", "x-message-ttl": 1, "x-overflow": "reject-publish",
                "x-dead-letter-exchange": exchange, "x-dead-letter-routing-key": "shut",
                "x-dead-letter-strategy": "at-least-once"
            });
            queue(&vhost, name, arguments, 1);
        }
        // Only dead letters fill this queue, and the broker counts none of them as a publish.
        queue(&vhost, "heap", json!({"x-max-length-bytes": 3000}), 0);
        queue(&vhost, "picky", dead_letters_to("heap"), 0);
        let _clients =
            clients(&vhost, &["publish:ring", "publish:picky", "reject:picky", "reopen:hasty", "work:hasty"]);

        let wanted = [
            ("queue-filling", "ring", "is full with 5 messages, and drops its oldest messages; it has no consumer"),
            ("queue-filling", "shut", "refuses new messages"),
            ("queue-filling", "heap", "is full in "),
            ("dead-letters-stuck", "blocked", "queue `shut` is full and refuses them"),
            ("dead-letters-stuck", "lost", "exchange `gone` does not exist"),
            ("connection-churn", vhost.name(), "close channels"),
        ];
        live::eventually("every finding", || {
            std::thread::sleep(Duration::from_secs(1));
            let report = Report::of(&mut status_of(&vhost));
            println!("{:?}", report.findings().iter().map(|finding| &finding["message"]).collect::<Vec<_>>());
            let says = |rule, name, words: &str| report.message(rule, name).is_some_and(|own| own.contains(words));
            wanted.iter().all(|(rule, name, words)| says(rule, name, words)).then_some(())
        });
        std::thread::sleep(Duration::from_secs(10));
        assert_eq!(Report::of(&mut status_of(&vhost)).message("consumers-stuck", "picky"), None);
    }
}
