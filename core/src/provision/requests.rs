//! The request that creates, updates or deletes each kind of object.

use std::time::Duration;

use http::Method;
use serde_json::json;

use super::change::Action;
use super::object::Object;
use super::step::Step;
use crate::client::Client;
use crate::error::{ApiErrorKind, Result};
use crate::flow::InFlow;
use crate::model::{Binding, ObjectId, ObjectKind as Kind, Qualifier};
use crate::operation::Operation;
use crate::rules::name::{BadName, ROUTES_BESIDE_USERS};

const MOST_ATTEMPTS: u32 = 3;
const LOOKS_FOR_A_DELETION: u32 = 10;
const BETWEEN_LOOKS: Duration = Duration::from_millis(200);

/// For every kind but bindings, which have no address of their own.
fn address(method: Method, id: &ObjectId) -> Operation {
    let vhost = id.vhost();
    let name = id.name.as_str();
    let qualifier = if let Some(Qualifier::Name(name)) = &id.qualifier { name } else { "" };
    let creates = method == Method::PUT;
    let at = |segments: &[&str]| Operation::new(method.clone(), segments);
    match id.kind {
        Kind::Vhost => at(&["vhosts", name]),
        Kind::User => at(&["users"]).segment_beside(name, ROUTES_BESIDE_USERS),
        Kind::UserLimit => at(&["user-limits", name, qualifier]),
        Kind::Permission => at(&["permissions", vhost, name]),
        Kind::TopicPermission if creates => at(&["topic-permissions", vhost, name]),
        Kind::TopicPermission => at(&["topic-permissions", vhost, name, qualifier]),
        Kind::GlobalParameter => at(&["global-parameters", name]),
        Kind::VhostLimit => at(&["vhost-limits", vhost, name]),
        Kind::Exchange | Kind::Queue | Kind::Binding => {
            let operation = at(&[if id.kind == Kind::Queue { "queues" } else { "exchanges" }, vhost, name]);
            if creates { operation.declaring(name) } else { operation.changing(name) }
        }
        Kind::Policy => at(&["policies", vhost, name]),
        Kind::OperatorPolicy => at(&["operator-policies", vhost, name]),
        Kind::Parameter => at(&["parameters", qualifier, vhost, name]),
    }
}

/// Why the client would refuse to send the change.
pub(super) fn bad_name(object: &Object, action: Action) -> Option<BadName> {
    if let Object::Binding(_) = object {
        let mut ends = object.relies_on().into_iter().filter(|end| !end.name.is_empty());
        return ends.find_map(|end| address(Method::DELETE, &end).bad_name());
    }
    address(if action == Action::Delete { Method::DELETE } else { Method::PUT }, &object.id()).bad_name()
}

/// Makes a step's call, with no look at what it would destroy. Something that is already gone is no failure.
///
/// The broker can crash on a request that races with another's, as when two runs delete one policy. Each step leaves
/// the same state if it is made twice, so it is tried again. A queue's deletion is not, since its guard has looked only once.
pub(super) async fn take(client: &Client<InFlow>, step: &Step) -> Result<()> {
    let may_repeat = !(step.is_deletion() && step.object.kind == Kind::Queue);
    for _ in 1..MOST_ATTEMPTS {
        match attempt(client, step).await {
            Err(error) if may_repeat && error.api_kind() == Some(ApiErrorKind::Server) => {
                client.sleep(BETWEEN_LOOKS).await?
            }
            outcome => return outcome,
        }
    }
    attempt(client, step).await
}

async fn attempt(client: &Client<InFlow>, step: &Step) -> Result<()> {
    match &*step.content {
        Object::Binding(binding) if step.is_deletion() => unbind(client, binding).await,
        Object::Binding(binding) => bind(client, binding).await,
        _ if step.is_deletion() => {
            let deletion = client.command(address(Method::DELETE, &step.object)).await;
            unless_gone(client, &step.object, deletion).await.map(drop)
        }
        object => client.command(address(Method::PUT, &step.object).json(body(object))).await,
    }
}

/// The answer to a request about an object, or `None` if somebody else has deleted that object.
///
/// While a queue is being deleted, the broker fails such a request in many ways, and says "not found" only afterwards.
pub(super) async fn unless_gone<T>(client: &Client<InFlow>, id: &ObjectId, answer: Result<T>) -> Result<Option<T>> {
    let error = match answer {
        Ok(answer) => return Ok(Some(answer)),
        Err(error) if error.is_not_found() => return Ok(None),
        Err(error) => error,
    };
    let may_be_going = matches!(error.api_kind(), Some(ApiErrorKind::BadRequest | ApiErrorKind::Server));
    if id.kind == Kind::Queue && may_be_going && is_going(client, id).await? { Ok(None) } else { Err(error) }
}

/// Whether somebody else is deleting a queue, which shows within moments.
pub(super) async fn is_going(client: &Client<InFlow>, queue: &ObjectId) -> Result<bool> {
    for _ in 0..LOOKS_FOR_A_DELETION {
        let look = client.command(address(Method::GET, queue).query("disable_stats", true)).await;
        if look.is_err_and(|error| error.is_not_found()) {
            return Ok(true);
        }
        client.sleep(BETWEEN_LOOKS).await?;
    }
    Ok(false)
}

fn body(object: &Object) -> serde_json::Value {
    let mut body = object.body();
    match object {
        Object::TopicPermission(permission) => body["exchange"] = json!(permission.exchange),
        // An empty hash is how a user has no password.
        Object::User(user) if user.password.is_none() && user.password_hash.is_none() => {
            body["password_hash"] = json!("")
        }
        _ => {}
    }
    body
}

pub(super) async fn bind(client: &Client<InFlow>, binding: &Binding) -> Result<()> {
    client.vhost(binding.vhost_name()).bindings().declare(binding).await
}

pub(super) async fn unbind(client: &Client<InFlow>, binding: &Binding) -> Result<()> {
    client.vhost(binding.vhost_name()).bindings().remove(binding).await
}
