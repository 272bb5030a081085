//! A plan that meets, or changes, the rights of the user who applies it.

use lagomorph_tests::live::TestVhost;
use serde_json::{Value, json};

use super::guards::assert_refused;
use super::{apply, converge};

fn rights(user: &str, pattern: &str) -> Value {
    json!([{"user": user, "configure": pattern, "write": pattern, "read": pattern}])
}

#[test]
#[ignore = "needs a broker"]
fn an_operator_can_move_their_own_permission_along_with_the_queues() {
    let vhost = TestVhost::new("own-rights");
    let user = vhost.user(&["administrator"]);
    let state = |name: &str| json!({"permissions": rights(&user.name, &format!("^{name}$")), "queues": [{"name": name, "durable": true}]});
    converge(&vhost, &state("old"), "");
    let operator = user.client().vhost(vhost.name());
    converge(&operator, &state("new"), "prune allow-data-loss");

    let binding = json!({"source": "amq.topic", "destination": "new", "destination_type": "queue", "routing_key": ""});
    let dead_lettered = json!({"name": "new", "durable": true, "arguments": {"x-dead-letter-exchange": ""}});
    for (state, words) in [
        (json!({"queues": [{"name": "other", "durable": true}]}), "may not configure `other`"),
        (json!({"bindings": [binding]}), "may not read `amq.topic`"),
        (json!({"queues": [dead_lettered]}), "may not write `amq.default`"),
        (json!({"users": [{"name": user.name, "tags": ["administrator"], "password_hash": ""}]}), "take the password"),
        (json!({"users": [{"name": user.name, "tags": []}]}), "take the `administrator` tag"),
    ] {
        assert_refused(&apply(&operator, &state, "replace"), words);
    }
}

#[test]
#[ignore = "needs a broker"]
fn a_shovel_with_no_host_needs_its_author_to_have_access() {
    let (vhost, closed) = (TestVhost::new("shovel-from"), TestVhost::new("shovel-to"));
    let operator = vhost.user(&["administrator"]);
    let [from, to] = [&vhost, &closed].map(|own| format!("amqp:///{}", own.name()));
    let value = json!({"src-uri": from, "src-queue": "a", "dest-uri": to, "dest-queue": "b"});
    let state = json!({"parameters": [{"component": "shovel", "name": "s", "value": value}]});
    let words = format!("no permission in vhost `{}`", closed.name());
    assert_refused(&apply(&operator.client().vhost(vhost.name()), &state, ""), &words);
}
