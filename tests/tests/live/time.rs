//! What time and restarts do to messages, on the broker and by the trace.

use lagomorph::api::{Binding, ExchangeDefinition, ExchangeType, NewMessage, NewQueue};
use lagomorph_tests::live::{self, TestVhost, eventually};
use serde_json::Value;

fn trace(vhost: &TestVhost, flags: &str) -> Value {
    let output =
        live::shell(&format!("lagomorph trace --vhost {} --format json {flags}", vhost.name())).output().unwrap();
    serde_json::from_slice(&output.stdout).unwrap()
}

fn depth(vhost: &TestVhost, queue: &str) -> Option<u64> {
    Some(vhost.queues().depth(queue).call().ok()??.total())
}

#[test]
#[ignore = "needs a broker"]
fn a_wait_queue_that_expires_first_takes_along_all_but_a_message_with_a_shorter_ttl() {
    let vhost = TestVhost::new("expires");
    vhost.queues().declare(NewQueue::classic("jobs")).call().unwrap();
    let route =
        NewQueue::classic("wait").argument("x-dead-letter-exchange", "").argument("x-dead-letter-routing-key", "jobs");
    let wait = route.argument("x-message-ttl", 60_000).argument("x-expires", 4000);
    vhost.queues().declare(wait.clone()).call().unwrap();
    let publish = "--exchange '' --routing-key wait --expect jobs";
    assert_eq!(trace(&vhost, publish)["drops"][0]["reason"], "queue_expired");
    vhost.queues().declare(wait.clone()).call().unwrap();
    assert_eq!(trace(&vhost, &format!("{publish} --expiration 100"))["expected"][0]["arrives"], true);

    vhost.queues().declare(wait).call().unwrap();
    for message in [NewMessage::new("wait", "short").property("expiration", "100"), NewMessage::new("wait", "long")] {
        assert!(vhost.exchanges().publish("", &message).call().unwrap());
    }
    eventually("the queue to expire", || (live::list(&["queues", vhost.name()]).len() == 1).then_some(()));
    assert_eq!(depth(&vhost, "jobs"), Some(1));
    let now = trace(&vhost, "--exchange '' --routing-key jobs")["now"][0].take();
    assert_eq!((&now["name"], &now["messages"]), (&"jobs".into(), &1.into()));
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "needs a broker"]
    fn dead_letters_do_not_keep_a_wait_queue_alive() {
        let vhost = TestVhost::new("unattended");
        let to = |name: &str, next: &str| {
            NewQueue::classic(name).argument("x-dead-letter-exchange", "").argument("x-dead-letter-routing-key", next)
        };
        vhost.queues().declare(NewQueue::classic("jobs")).call().unwrap();
        vhost.queues().declare(to("feed", "wait").argument("x-max-length", 0)).call().unwrap();
        let wait = to("wait", "jobs").argument("x-message-ttl", 50).argument("x-expires", 4000);
        vhost.queues().declare(wait).call().unwrap();
        let hops = trace(&vhost, "--exchange '' --routing-key feed")["hops"].take();
        assert!(hops.as_array().unwrap().iter().any(|hop| hop["cause"] == "deletion"), "{hops}");

        eventually("the queue to expire under traffic", || {
            assert!(vhost.exchanges().publish("", &NewMessage::new("feed", "retry")).call().unwrap());
            (live::list(&["queues", vhost.name()]).len() == 2).then_some(())
        });
        assert!(depth(&vhost, "jobs") > Some(0));
    }

    mod restart {
        use super::super::*;

        #[test]
        #[ignore = "needs a broker"]
        fn a_transient_exchange_outlasts_a_restart_only_with_khepri() {
            let vhost = TestVhost::new("transient");
            let mut transient = ExchangeDefinition::new("bus", ExchangeType::Fanout);
            transient.durable = false;
            vhost.exchanges().declare(transient).call().unwrap();
            vhost.queues().declare(NewQueue::classic("q")).call().unwrap();
            vhost.bindings().declare(&Binding::to_queue("bus", "q")).call().unwrap();
            assert_eq!(trace(&vhost, "--exchange bus")["hops"][1]["cause"], "deletion");
            live::restart_broker(|| ());
            eventually("the queue", || depth(&vhost, "q"));
            assert_eq!(vhost.exchanges().get("bus").call().is_ok(), live::version() >= (4, 2));
        }
    }
}
