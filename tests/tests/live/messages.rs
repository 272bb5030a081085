//! Publishing, fetching, depth and guarded deletion.

use lagomorph::api::{AfterFetch, DeleteIf, Depth, NewMessage, NewQueue};
use lagomorph::error::ApiErrorKind::{BadRequest, Forbidden, PreconditionFailed};
use lagomorph_tests::live::{TestVhost, eventually};

#[test]
#[ignore = "needs a broker"]
fn a_binary_message_comes_back_whole() {
    let vhost = TestVhost::new("messages");
    vhost
        .queues()
        .declare(NewQueue::classic("q").dead_letter_exchange("").dead_letter_routing_key("dead"))
        .call()
        .unwrap();
    vhost.queues().declare(NewQueue::classic("dead")).call().unwrap();
    let body: Vec<u8> = (0..=255).collect();
    let message = NewMessage::new("q", body.clone()).persistent().property("content_type", "a/b").header("n", 7);
    assert!(vhost.exchanges().publish("", &message).call().unwrap());
    assert!(vhost.exchanges().publish("", &NewMessage::new("q", "")).call().unwrap());
    assert!(!vhost.exchanges().publish("amq.topic", &message).call().unwrap());
    assert_eq!(vhost.queues().depth("q").call().unwrap(), Some(Depth::new(2, 0)));

    let [first, bare] = &vhost.queues().fetch("q", 9, AfterFetch::Requeue).call().unwrap()[..] else { panic!() };
    assert_eq!(
        (first.body(), first.header("n"), &first.properties["content_type"]),
        (&body[..], Some(&7.into()), &"a/b".into())
    );
    assert!(bare.properties.is_empty() && bare.body().is_empty());
    assert!(vhost.queues().fetch("q", 1, AfterFetch::Reject).call().unwrap()[0].redelivered);
    let dead =
        eventually("the dead letter", || vhost.queues().fetch("dead", 1, AfterFetch::Remove).call().unwrap().pop());
    assert_eq!(dead.header("x-first-death-reason"), Some(&"rejected".into()));

    let outsider = vhost.user(&["management"]);
    assert_eq!(outsider.client().exchanges().publish("", &message).call().unwrap_err().api_kind(), Some(Forbidden));
    // Each publish has a channel of its own, which can close before the statistics have seen it.
    let rate = || {
        vhost.exchanges().publish("", &message).call().unwrap();
        vhost.queues().get("q").call().unwrap().message_stats?.publish_details
    };
    assert!(eventually("statistics", rate).rate >= 0.0);
    assert!(
        vhost.queues().list_detailed().call().unwrap().iter().any(|queue| queue.vhost.as_deref() == Some(vhost.name()))
    );
}

#[test]
#[ignore = "needs a broker"]
fn the_guards_are_as_weak_as_documented() {
    let vhost = TestVhost::new("guards");
    let queues = vhost.queues();
    queues.declare(NewQueue::classic("classic")).call().unwrap();
    queues.declare(NewQueue::quorum("quorum")).call().unwrap();
    queues.declare(NewQueue::stream("stream")).call().unwrap();
    for name in ["classic", "quorum", "stream"] {
        vhost.exchanges().publish("", &NewMessage::new(name, "m")).call().unwrap();
    }
    let refusal = |name, guard| queues.delete_if(name, guard).call().err().and_then(|error| error.api_kind());
    assert_eq!(refusal("classic", DeleteIf::EmptyAndUnused), Some(PreconditionFailed));
    assert_eq!(refusal("classic", DeleteIf::Unused), None);
    assert_eq!(refusal("quorum", DeleteIf::Unused), Some(BadRequest));
    eventually("the quorum queue's count", || {
        queues.depth("quorum").call().unwrap().filter(|depth| depth.total() == 1)
    });
    assert_eq!(queues.depth("stream").call().unwrap(), None);
    assert_eq!(queues.purge("stream").call().unwrap_err().api_kind(), Some(BadRequest));
    assert_eq!(refusal("stream", DeleteIf::Empty), None);
}
