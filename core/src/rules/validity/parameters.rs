//! Shovels and other runtime parameters.

use serde_json::Value;

use super::flaw::{BadValue, Flaw, ShovelFlaw};
use crate::model::Parameter;
use crate::redact::{self, REDACTED};
use crate::rules::shovel::{ShovelEnd, Side, alternatives};
use crate::rules::uri::{AmqpUri, VhostFault};
use crate::rules::values::Values::{self, Between, Flag, OneOf, Text, Unchecked};
use crate::rules::versions::V4_0;
use crate::text::{is_placeholder, nearest};
use crate::version::Version;

/// A plugin may add others, so only a slip for one of these is a flaw.
const COMPONENTS: [&str; 6] =
    ["shovel", "federation-upstream", "federation-upstream-set", "operator_policy", "policy", "vhost-limits"];

/// The keys of a shovel, in groups that take the same values.
const SHOVEL_KEYS: &[(&[&str], Values)] = &[
    (&["src-protocol", "dest-protocol"], OneOf(&["amqp091", "amqp10", "local"])),
    (&["ack-mode"], OneOf(&["on-confirm", "on-publish", "no-ack"])),
    (&["src-queue", "src-exchange", "src-exchange-key", "src-address", "src-consumer-name"], Text),
    (&["dest-queue", "dest-exchange", "dest-exchange-key", "dest-address"], Text),
    (&["reconnect-delay", "prefetch-count", "src-prefetch-count"], Between(i64::MIN, i64::MAX)),
    (&["src-predeclared", "dest-predeclared", "internal"], Flag),
    (&["add-forward-headers", "add-timestamp-header", "dest-add-forward-headers", "dest-add-timestamp-header"], Flag),
    (&["delete-after", "src-delete-after"], OneOf(&["never", "queue-length"])),
    (&["src-uri", "dest-uri", "src-queue-args", "dest-queue-args", "src-consumer-args", "internal_owner"], Unchecked),
    (&["publish-properties", "dest-publish-properties", "dest-properties"], Unchecked),
    (&["dest-application-properties", "dest-message-annotations"], Unchecked),
];

/// Checks a parameter's component and, if it is a shovel, its settings.
pub fn parameter(parameter: &Parameter, version: Version) -> Vec<Flaw> {
    let component = parameter.component.as_str();
    if let Some(flaw) = login_flaw(parameter) {
        return vec![flaw];
    }
    if !parameter.is_shovel() {
        let meant = nearest(component, COMPONENTS).filter(|_| !COMPONENTS.contains(&component));
        return Vec::from_iter(meant.map(|meant| Flaw::MisspeltComponent(component.into(), meant)));
    }
    let Some(settings) = parameter.value.as_object() else { return vec![Flaw::Shovel(ShovelFlaw::NotAnObject)] };
    let mut flaws = Vec::new();
    for side in Side::BOTH {
        flaws.extend(end_flaw(ShovelEnd::of(parameter, side), side).map(Flaw::Shovel));
    }
    for (name, value) in settings {
        flaws.extend(setting_flaw(name, value));
    }
    for side in Side::BOTH {
        flaws.extend(too_new(ShovelEnd::of(parameter, side), side, version).map(Flaw::Shovel));
    }
    flaws
}

fn login_flaw(parameter: &Parameter) -> Option<Flaw> {
    let keys: &[&str] = match parameter.component.as_str() {
        "shovel" => &["src-uri", "dest-uri"],
        "federation-upstream" => &["uri"],
        _ => &[],
    };
    let has_flaw =
        |key: &&&str| alternatives(&parameter.value[**key]).iter().filter_map(Value::as_str).any(has_unescaped_login);
    keys.iter().find(has_flaw).map(|key| Flaw::UnescapedLogin(key))
}

fn has_unescaped_login(uri: &str) -> bool {
    // A later `@` may as well be in the vhost or the query.
    let login = redact::uri_login(uri).and_then(|login| login.split('@').next()).unwrap_or_default();
    let starts_with_code = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    !is_placeholder(login) && (login.contains(['/', '?', '#']) || !login.split('%').skip(1).all(starts_with_code))
}

fn end_flaw(end: ShovelEnd<'_>, side: Side) -> Option<ShovelFlaw> {
    let has_queue = !end.setting("queue").is_null();
    let has_exchange = !end.setting("exchange").is_null();
    if has_queue && has_exchange {
        return Some(ShovelFlaw::QueueAndExchange(side));
    }
    if side == Side::Source && !has_queue && !has_exchange && !end.is_amqp10() {
        return Some(ShovelFlaw::NoSource);
    }
    let mut flaw = None;
    for uri in alternatives(end.setting("uri")) {
        match uri.as_str() {
            Some(uri) if uri == REDACTED || is_readable(uri) => {}
            Some(uri) if is_placeholder(uri) => flaw = Some(ShovelFlaw::UnfilledUri(side)),
            _ => return Some(ShovelFlaw::BadUri(side)),
        }
    }
    flaw
}

/// The broker takes a URI whose vhost cannot exist, and such a shovel never connects.
fn is_readable(uri: &str) -> bool {
    AmqpUri::parse(uri).is_some_and(|uri| uri.vhost() != Err(VhostFault::RawSlash))
}

fn setting_flaw(name: &str, value: &Value) -> Option<Flaw> {
    let Some(&(_, allowed)) = SHOVEL_KEYS.iter().find(|(names, _)| names.contains(&name)) else {
        let meant = nearest(name, SHOVEL_KEYS.iter().flat_map(|(names, _)| names.iter().copied()));
        return Some(Flaw::Shovel(ShovelFlaw::UnknownKey(name.into(), meant)));
    };
    let is_count = name.ends_with("delete-after") && value.is_u64();
    if is_count { None } else { BadValue::of(name, value, allowed).map(Flaw::BadValue) }
}

fn too_new(end: ShovelEnd<'_>, side: Side, version: Version) -> Option<ShovelFlaw> {
    if version < Version::new(4, 2, 0) && end.is_local() {
        return Some(ShovelFlaw::LocalTooNew(side));
    }
    (version < V4_0 && !end.setting("predeclared").is_null()).then_some(ShovelFlaw::PredeclaredTooNew(side))
}
