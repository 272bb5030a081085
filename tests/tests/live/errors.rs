use lagomorph::api::NewQueue;
use lagomorph::error::ApiErrorKind::{Forbidden, MethodNotAllowed, NotFound, PreconditionFailed, Unauthorized};
use lagomorph::{Operation, Result};
use lagomorph_tests::live::{self, TestVhost};
use lagomorph_tests::scenarios;
use serde_json::json;

fn kind<T: std::fmt::Debug>(outcome: Result<T>) -> lagomorph::error::ApiErrorKind {
    outcome.unwrap_err().api_kind().unwrap()
}

#[test]
#[ignore = "needs a broker"]
fn mistakes_are_classified_by_what_they_mean() {
    let vhost = TestVhost::new("errors");
    scenarios::provision(&vhost).unwrap();
    scenarios::refusals(&vhost);
    assert_eq!(kind(vhost.raw(Operation::put(["no-such-plugin"]).json(json!({}))).call()), MethodNotAllowed);
    assert_eq!(kind(vhost.vhost("absent").export_vhost_definitions().call()), NotFound);
    let guarded = Operation::delete(["exchanges", vhost.name(), "events"]).query("if-unused", true);
    assert_eq!(kind(vhost.raw(guarded).call()), PreconditionFailed);
}

#[test]
#[ignore = "needs a broker"]
fn a_missing_right_is_not_a_wrong_password() {
    let vhost = TestVhost::new("rights");
    let (untagged, watcher) = (vhost.user(&[]), vhost.user(&["monitoring"]));
    assert_eq!(kind(live::client_as(&watcher.name, "wrong").overview().call()), Unauthorized);
    assert_eq!(kind(live::client_as("nobody", "wrong").overview().call()), Unauthorized);
    assert_eq!(kind(untagged.client().overview().call()), Forbidden);
    assert_eq!(kind(watcher.client().export_definitions().call()), Forbidden);
    assert_eq!(kind(watcher.client().queues().declare(NewQueue::classic("q")).call()), Forbidden);
}
