//! What `status` prints and returns.

use lagomorph_tests::server::{Server, respond};
use serde_json::{Value, json};

use crate::support::Sandbox;

/// A broker whose queues each hold one message, and have no consumer.
fn broker(names: &[String]) -> Server {
    let queue = |name| json!({"name": name, "vhost": "a b", "consumers": 0, "messages": 1, "messages_ready": 1, "messages_unacknowledged": 0});
    let queues: Value = names.iter().map(queue).collect();
    Server::start(move |request, stream| {
        let body = match request.target.split('?').next().unwrap() {
            "/api/overview" => json!({"rabbitmq_version": "4.2.5", "cluster_name": "mq"}),
            "/api/health/checks/alarms" => json!({"status": "ok"}),
            "/api/queues" => queues.clone(),
            _ => json!([]),
        };
        respond(stream, 200, &body.to_string())
    })
}

#[test]
fn the_next_command_reaches_the_same_broker_and_queue_without_the_password() {
    let name = "-it's $(date)";
    let server = broker(&[name.into()]);
    let ran = Sandbox::new().run(&["status", &server.url.replace("://", "://app:s3cret@"), "--format", "json"]);
    let json = ran.json();
    let words = shlex::split(json["findings"][0]["next"][0]["command"].as_str().unwrap()).unwrap();
    let queue = format!("--queue={name}");
    assert_eq!(words, ["lagomorph", "messages", "peek", &queue, "--vhost", "a b", "--url", &server.url]);
    assert_eq!((&json["schema"], &json["summary"]["messages"]["ready"]), (&json!(1), &json!(1)));
    assert!(!ran.stdout.contains("s3cret"));
}

#[test]
fn a_warning_fails_only_if_that_is_asked_for() {
    let (server, sandbox) = (broker(&["orders".into()]), Sandbox::new());
    let code = |flags: &str| sandbox.line(&format!("status {} {flags}", server.url)).code;
    assert_eq!([code(""), code("--fail-on warning")], [0, 1]);
    sandbox.write("lagomorph.toml", "rules.queue-unconsumed = 'error'");
    assert_eq!([code(""), code("--fail-on never")], [1, 0]);
}

#[test]
fn one_rule_does_not_fill_the_screen() {
    let server = broker(&Vec::from_iter((0..25).map(|number| format!("q{number}"))));
    let text = |flags: &str| Sandbox::new().line(&format!("status {} {flags}", server.url)).stdout;
    assert_eq!([text("").matches("warning[").count(), text("--all").matches("warning[").count()], [10, 25]);
    assert!(text("").ends_with("and 15 more of queue-unconsumed; --all lists them\n\n0 errors and 25 warnings\n"));
}
