//! Users, their rights and limits, and vhosts.

use lagomorph::api::{NewQueue, Permission, TopicPermission, UserLimit, Vhost, VhostLimit};
use lagomorph::error::ApiErrorKind::{BadRequest, PreconditionFailed};
use lagomorph::{Error, Version};
use lagomorph_tests::live::{self, TestVhost};

#[test]
#[ignore = "needs a broker"]
fn topic_permissions_are_kept_apart_by_exchange() {
    let vhost = TestVhost::new("topics");
    let (user, topics) = (vhost.user(&[]), vhost.topic_permissions());
    for exchange in ["a", "b", "c"] {
        topics.put(&TopicPermission::new(&user.name, exchange).write(exchange).read(".*")).call().unwrap();
    }
    assert_eq!(topics.get(&user.name, "b").call().unwrap().write, "b");
    assert!(matches!(topics.delete(&user.name, "").call(), Err(Error::InvalidInput(_))));
    topics.delete(&user.name, "b").call().unwrap();
    assert_eq!(topics.get(&user.name, "b").optional().call().unwrap(), None);
    for listing in
        [topics.get_all(&user.name), topics.list_of_user(&user.name), topics.list(), topics.list_all_vhosts()]
    {
        assert_eq!(listing.call().unwrap().iter().filter(|own| own.user == user.name).count(), 2);
    }
    topics.delete_all(&user.name).call().unwrap();
    assert_eq!(topics.list().call().unwrap(), []);
}

#[test]
#[ignore = "needs a broker"]
fn users_have_limits_and_go_in_bulk() {
    let vhost = TestVhost::new("bulk");
    let (user, limits) = (vhost.user(&[]), vhost.user_limits());
    limits.set(&user.name, UserLimit::MaxChannels, 5).call().unwrap();
    assert_eq!(limits.get(&user.name).call().unwrap()["max-channels"], 5);
    assert!(limits.list().call().unwrap().iter().any(|set| set.user == user.name));
    limits.clear(&user.name, UserLimit::MaxChannels).call().unwrap();
    assert!(limits.get(&user.name).call().unwrap().is_empty());

    let mut granted = Permission::new(&user.name);
    granted.vhost = Some(vhost.name().into());
    assert!(vhost.permissions().list_all_vhosts().call().unwrap().contains(&granted));
    assert_eq!(vhost.permissions().list_of_user(&user.name).call().unwrap(), [granted]);
    vhost.permissions().delete(&user.name).call().unwrap();
    assert!(vhost.users().list_without_permissions().call().unwrap().iter().any(|listed| listed.name == user.name));
    vhost.users().delete_many([&user.name, "lagomorph-nobody"]).call().unwrap();
    assert_eq!(vhost.users().get(&user.name).optional().call().unwrap(), None);
}

#[test]
#[ignore = "needs a broker"]
fn a_vhost_can_be_limited_started_and_protected() {
    let vhost = TestVhost::new("protected");
    let (vhosts, name) = (vhost.vhosts(), vhost.name());
    vhost.vhost_limits().set(VhostLimit::MaxQueues, 0).call().unwrap();
    assert!(vhost.vhost_limits().list_all_vhosts().call().unwrap().iter().any(|set| set.vhost == name));
    assert_eq!(vhost.queues().declare(NewQueue::classic("q")).call().unwrap_err().api_kind(), Some(BadRequest));
    let overview: serde_json::Value = vhost.raw_json(lagomorph::Operation::get(["overview"])).call().unwrap();
    vhosts.start(name, overview["node"].as_str().unwrap()).call().unwrap();

    let version = vhost.version().call().unwrap();
    if version < Version::new(4, 1, 0) {
        let refusal = vhosts.protect(name).call().unwrap_err().to_string();
        return assert!(refusal.contains("4.1.0") && refusal.contains(&version.to_string()), "{refusal}");
    }
    vhosts.protect(name).call().unwrap();
    vhosts.put(&Vhost::new(name).description("still protected")).call().unwrap();
    assert!(vhosts.get(name).call().unwrap().is_protected());
    assert_eq!(vhosts.delete(name).call().unwrap_err().api_kind(), Some(PreconditionFailed));
    vhosts.unprotect(name).call().unwrap();
    assert!(
        !live::client()
            .vhosts()
            .list()
            .call()
            .unwrap()
            .iter()
            .find(|listed| listed.name == name)
            .unwrap()
            .is_protected()
    );
}
