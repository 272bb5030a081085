//! A run that stops anywhere is finished by the next.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering};

use fastrand::Rng;
use lagomorph::api::{Depth, ExchangeDefinition, ExchangeType, NewMessage, Parameter};
use lagomorph::error::{TransportError, TransportErrorKind};
use lagomorph_tests::live::{self, TestVhost};
use lagomorph_tests::relay::relay;
use serde_json::{Value, json};

use super::random::assert_export_agrees;
use super::{converge, generate, plan};

const FLAGS: &str = "prune replace allow-data-loss";

/// Walks through random states. `interrupt` starts on each and says whether it left work, which a second run must finish.
fn walk(interrupt: impl Fn(&TestVhost, &Value, &mut Rng) -> bool) {
    let vhost = TestVhost::new("interrupted");
    let (user, mut rng) = (vhost.user(&[]), Rng::with_seed(live::seed()));
    let kept = json!({"vhost": vhost.name(), "name": "kept", "durable": true, "auto_delete": false, "arguments": {"x-queue-type": "classic"}});
    converge(&vhost, &json!({"queues": [kept]}), "");
    (0..5).for_each(|_| assert!(vhost.exchanges().publish("", &NewMessage::new("kept", "body")).call().unwrap()));
    let mut unfinished = 0;
    for _ in 0..20 {
        let mut state = generate::state(&mut rng, vhost.name(), &user.name);
        state["queues"].as_array_mut().unwrap().push(kept.clone());
        unfinished += usize::from(interrupt(&vhost, &state, &mut rng));
        converge(&vhost, &state, FLAGS);
        assert_export_agrees(&vhost, &state);
        assert_eq!(vhost.queues().depth("kept").call().unwrap(), Some(Depth::new(5, 0)));
    }
    assert!(unfinished >= 10, "only {unfinished} runs were cut short");
}

#[test]
#[ignore = "needs a broker"]
fn a_failed_request_stops_the_run_and_the_next_converges() {
    walk(|vhost, state, rng| {
        let plan = plan(vhost, state, FLAGS);
        let (failing, arrives, sent) = (rng.usize(..plan.step_count()), rng.bool(), AtomicUsize::new(0));
        let faulty = relay(move |request, send| {
            if sent.fetch_add(1, Ordering::Relaxed) != failing {
                return send(request);
            }
            if arrives {
                send(request)?;
            }
            Err(TransportError::new(TransportErrorKind::Connection, "cut"))
        });
        let outcome = faulty.apply(&plan, |_| ()).call().unwrap();
        assert!(outcome.failure.is_some() && outcome.done.len() <= failing, "{outcome:?}");
        assert_eq!(outcome.done.len() + outcome.not_done.len(), plan.step_count());
        !outcome.is_complete()
    });
}

/// Two runs that delete one policy can crash the broker's handler, but not on demand.
#[rstest::rstest]
#[ignore = "needs a broker"]
fn a_deletion_that_crashes_the_broker_once_is_tried_again(#[values(false, true)] takes_effect: bool) {
    let vhost = TestVhost::new("crash");
    let policy = json!({"vhost": vhost.name(), "name": "p", "pattern": "^q$", "definition": {"max-length": 5}});
    let kept = json!({"vhost": vhost.name(), "name": "kept", "type": "direct", "durable": true});
    converge(&vhost, &json!({"policies": [policy], "exchanges": [kept]}), "");
    let plan = plan(&vhost, &json!({"policies": [], "exchanges": [kept]}), FLAGS);
    let deletions = AtomicUsize::new(0);
    let faulty = relay(move |request, send| {
        if request.http.method() != "DELETE" || deletions.fetch_add(1, Ordering::Relaxed) > 0 {
            return send(request);
        }
        if takes_effect {
            send(request)?;
        }
        Ok(http::Response::builder().status(500).body(Default::default()).unwrap())
    });
    let outcome = faulty.apply(&plan, |_| ()).call().unwrap();
    assert!(outcome.is_complete() && outcome.done.len() == 1, "{outcome:?}");
    assert!(vhost.policies().list().call().unwrap().is_empty());
}

#[test]
#[ignore = "needs a broker"]
fn a_killed_run_is_finished_by_the_next() {
    walk(|vhost, state, rng| {
        let steps = rng.usize(1..=plan(vhost, state, FLAGS).step_count());
        let mut command = live::cli();
        command.args(["apply", "-", "--yes", "--prune", "--replace", "--allow-data-loss", "--fail-on=never"]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(state.to_string().as_bytes()).unwrap();
        assert_eq!(BufReader::new(child.stderr.as_mut().unwrap()).lines().take(steps).count(), steps);
        child.kill().unwrap();
        child.wait().unwrap();
        // The broker may still be working on the last request.
        std::thread::sleep(std::time::Duration::from_millis(300));
        !plan(vhost, state, FLAGS).changes().is_empty()
    });
}

/// The walk above leaves such a mark only when its kill falls within the deletion.
#[rstest::rstest]
#[ignore = "needs a broker"]
fn the_mark_of_an_interrupted_deletion_does_not_block_an_exchange(#[values("", FLAGS)] flags: &str) {
    let vhost = TestVhost::new("marked");
    vhost.parameters().put(&Parameter::new(Parameter::DELETION_MARK, "events", true)).call().unwrap();
    vhost.exchanges().declare(ExchangeDefinition::new("events", ExchangeType::Topic)).call().unwrap();
    assert!(vhost.exchanges().get("events").optional().call().unwrap().is_none());
    let exported = vhost.export(&Default::default()).call().unwrap().definitions();
    assert!(exported.parameters.iter().all(|parameter| parameter.component != Parameter::DELETION_MARK));

    let exchange = json!({"name": "events", "type": "topic", "durable": true});
    let binding =
        json!({"source": "events", "destination": "amq.fanout", "destination_type": "exchange", "routing_key": "a"});
    converge(&vhost, &json!({"exchanges": [exchange], "bindings": [binding]}), flags);
    assert!(vhost.parameters().list(Parameter::DELETION_MARK).call().unwrap().is_empty());
}

#[test]
#[ignore = "needs a broker"]
fn a_binding_that_outlives_its_deletion_is_a_failure() {
    let vhost = TestVhost::new("undeleted");
    let binding =
        json!({"source": "amq.topic", "destination": "amq.fanout", "destination_type": "exchange", "routing_key": "a"});
    converge(&vhost, &json!({"bindings": [binding]}), "");
    let misdirected = relay(|mut request, send| {
        if request.http.method() == "DELETE" {
            *request.http.uri_mut() = format!("{}-absent", request.http.uri()).parse().unwrap();
        }
        send(request)
    });
    let plan = plan(&vhost, &json!({"vhosts": [{"name": vhost.name()}]}), "prune");
    let outcome = misdirected.apply(&plan, |_| ()).call().unwrap();
    assert!(outcome.failure.is_some() && outcome.done.is_empty(), "{outcome:?}");
}
