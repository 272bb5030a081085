//! The audit of a running broker.

use lagomorph::api::{Binding, ExchangeDefinition, ExchangeType, NewQueue, Parameter, Policy};
use lagomorph_tests::live::{self, TestVhost};
use serde_json::{Value, json};

fn faulty_vhost() -> TestVhost {
    let vhost = TestVhost::new("audit");
    for (name, kind) in [("events", ExchangeType::Topic), ("dlx", ExchangeType::Direct)] {
        vhost.exchanges().declare(ExchangeDefinition::new(name, kind)).call().unwrap();
    }
    vhost.queues().declare(NewQueue::quorum("orders").dead_letter_exchange("dlx")).call().unwrap();
    vhost.queues().declare(NewQueue::classic("mail").dead_letter_exchange("dlz")).call().unwrap();
    for queue in ["graveyard", "spin"] {
        vhost.queues().declare(NewQueue::classic(queue)).call().unwrap();
    }
    vhost.bindings().declare(&Binding::to_queue("events", "orders").routing_key("order.*")).call().unwrap();
    let expiry = Policy::new("expiry", "^grave").set("message-ttl", 1000).set("dead-letter-exchange", "");
    vhost.policies().put(&expiry).call().unwrap();
    let uri = format!("amqp://{}:{}@/{}", live::login().0, live::login().1, vhost.name());
    let shovel = json!({"src-uri": uri, "src-queue": "spin", "dest-uri": uri, "dest-queue": "spin"});
    vhost.parameters().put(&Parameter::new("shovel", "spinner", shovel)).call().unwrap();
    vhost
}

/// The exit code and the report, without the places that only a file has.
fn audit(command: &mut std::process::Command, vhost: &str) -> (i32, Value) {
    let output = command.args(["--format", "json", "--vhost", vhost]).output().unwrap();
    let mut report: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    report["findings"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .for_each(|finding| _ = finding.as_object_mut().unwrap().remove("location"));
    (output.status.code().unwrap(), report)
}

fn errors(report: &Value) -> Vec<&str> {
    let findings = report["findings"].as_array().unwrap().iter();
    findings.filter(|finding| finding["severity"] == "error").map(|finding| finding["rule"].as_str().unwrap()).collect()
}

#[test]
#[ignore = "needs a broker"]
fn a_broker_its_capture_and_its_export_give_the_same_findings() {
    let (vhost, folder) = (faulty_vhost(), tempfile::tempdir().unwrap());
    let (capture, export) = (folder.path().join("capture.json"), folder.path().join("export.json"));
    assert!(live::cli().arg("capture").arg("--output").arg(&capture).status().unwrap().success());
    std::fs::write(&export, vhost.raw(lagomorph::Operation::get(["definitions"])).call().unwrap().body()).unwrap();

    let from_url = audit(live::cli().args(["audit", &live::url()]), vhost.name());
    assert_eq!(
        (from_url.0, errors(&from_url.1)),
        (1, vec!["dangling-route", "dead-letter-unroutable", "message-loop", "dead-letter-cycle"])
    );
    assert_eq!(audit(live::cli().arg("audit").arg(&capture), vhost.name()), from_url);
    assert_eq!(audit(live::cli().arg("audit").arg(&export), vhost.name()).1["findings"], from_url.1["findings"]);
}

#[test]
#[ignore = "needs a broker"]
fn a_monitoring_user_is_told_which_rules_were_skipped() {
    let vhost = faulty_vhost();
    let user = vhost.user(&["monitoring"]);
    let (_, report) = audit(
        live::cli().arg("audit").env("RABBITMQ_USER", &user.name).env("RABBITMQ_PASS", &user.password),
        vhost.name(),
    );
    assert_eq!(errors(&report), ["dangling-route", "dead-letter-unroutable", "dead-letter-cycle"]);
    assert!(report["skipped"].as_array().unwrap().iter().any(|skipped| skipped["rule"] == "message-loop"), "{report}");
}
