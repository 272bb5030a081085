use lagomorph::api::{NewQueue, TopicPermission, UserLimit};
use lagomorph::error::ApiErrorKind::{Forbidden, MethodNotAllowed, NotFound, PreconditionFailed, Unauthorized};
use lagomorph::{Error, Operation, Result};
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
    let limit = vhost.user_limits().set("lagomorph-absent", UserLimit::MaxChannels, 1);
    assert_eq!(kind(limit.call()), NotFound);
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

#[test]
#[ignore = "needs a broker"]
fn a_view_refuses_every_kind_of_object_from_another_vhost() {
    let (home, other) = (TestVhost::new("home"), TestVhost::new("other"));
    scenarios::provision(&home).unwrap();
    let user = home.user(&[]);
    home.topic_permissions().put(&TopicPermission::new(&user.name, "events")).call().unwrap();
    let mut all = home.export_definitions().call().unwrap();
    let is_home = |vhost: &Option<String>| vhost.as_deref() == Some(home.name());
    all.queues.retain(|queue| is_home(&queue.vhost));
    all.exchanges.retain(|exchange| is_home(&exchange.vhost));
    let permission = home.permissions().get(&user.name).call().unwrap();
    let binding = home.bindings().list().call().unwrap().pop().unwrap();
    let mut shovel: lagomorph::api::Shovel = serde_json::from_value(json!({"name": "s", "value": {}})).unwrap();
    shovel.vhost = Some(home.name().into());

    let calls = [
        other.permissions().put(&permission),
        other.topic_permissions().put(&home.topic_permissions().get(&user.name, "events").call().unwrap()),
        other.queues().declare(all.queues[0].clone()),
        other.exchanges().declare(all.exchanges[0].clone()),
        other.bindings().declare(&binding),
        other.bindings().delete(&binding),
        other.policies().put(&home.policies().get("cap").call().unwrap()),
        other.operator_policies().put(&home.operator_policies().get("ceiling").call().unwrap()),
        other.parameters().put(&home.parameters().get("federation-upstream", "idle").call().unwrap()),
        other.federation().put_upstream(&home.federation().upstreams().call().unwrap()[0]),
        other.shovels().put(&shovel),
        other.import_vhost_definitions(&all),
    ];
    for (index, call) in calls.into_iter().enumerate() {
        let outcome = call.call();
        assert!(matches!(&outcome, Err(Error::InvalidInput(why)) if why.contains("a view of")), "{index}: {outcome:?}");
    }
    home.permissions().put(&permission).call().unwrap();
    live::client().permissions().put(&permission).call().unwrap();
}

#[test]
#[ignore = "needs a broker"]
fn one_user_can_be_put_from_many_threads_at_once() {
    let client = live::client();
    for round in 0..10 {
        let name = format!("lagomorph-race-{round}");
        let put = || client.users().put(&name, "secret", []).call();
        let outcomes = std::thread::scope(|scope| [(); 8].map(|()| scope.spawn(put)).map(|put| put.join().unwrap()));
        client.users().delete(&name).call().unwrap();
        assert!(outcomes.iter().all(Result::is_ok), "{outcomes:?}");
    }
}
