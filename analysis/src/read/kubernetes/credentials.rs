//! What a resource takes from a Secret: a user's login, or the URIs of a shovel or an upstream.

use lagomorph_core::text::UNKNOWN;
use serde_json::{Value, json};

use super::manifest::Manifest;
use super::secrets::Secrets;
use crate::dialect::kubernetes::{HASHING_ALGORITHM, uri_keys};
use crate::read::resources::Resource;
use crate::remark::{Expected, Slip, Unknown};
use crate::text::is_placeholder;

pub(super) fn add_uris(manifest: &Manifest, secrets: &Secrets<'_>, resource: &mut Resource) {
    let secret = manifest.spec()["uriSecret"]["name"].as_str().unwrap_or_default();
    let mut is_lacking = false;
    for (key, setting) in uri_keys(resource.anchor.schema) {
        let found = secrets.value(manifest, secret, key);
        is_lacking |= found.is_none();
        let uris = found.unwrap_or_else(|| variable(secret, key));
        let mut uris: Vec<_> = uris.trim().split(',').collect();
        // The pieces of a password that has a comma must not be shown as hosts.
        if uris.len() > 1 && !uris.iter().all(|uri| uri.contains("://") || is_placeholder(uri)) {
            resource.slips.push((Slip::CommaInUri { secret: secret.into(), key }, "uriSecret".into()));
            uris = vec![UNKNOWN];
        }
        resource.entry["value"][setting] = if let [only] = uris[..] { json!(only) } else { json!(uris) };
    }
    if is_lacking && secret.is_empty() {
        resource.refuse(Expected::Object.at("uriSecret"));
    } else if is_lacking {
        resource.note_unknown("uriSecret", Unknown::UriInSecret(secret.into()));
    }
}

/// A plan takes the value of an absent Secret from a variable.
fn variable(secret: &str, key: &str) -> String {
    let name = format!("MQ_{secret}_{key}").to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    format!("${{{name}}}")
}

/// The Secret that a User is made from or, once the operator has run, the one that it has written.
fn secret_of(user: &Manifest) -> String {
    let imported = user.spec()["importCredentialsSecret"]["name"].as_str();
    imported.map_or_else(|| format!("{}-user-credentials", user.name()), String::from)
}

fn name_of(user: &Manifest, secrets: &Secrets<'_>) -> Result<String, Unknown> {
    let known = secrets
        .value(user, &secret_of(user), "username")
        .or_else(|| user.body["status"]["username"].as_str().map(String::from));
    known.ok_or_else(|| match user.spec()["importCredentialsSecret"] {
        Value::Null => Unknown::GeneratedName,
        _ => Unknown::NameInSecret(secret_of(user)),
    })
}

fn stand_in_for_user(resource_name: &str) -> String {
    format!("<User {resource_name}>")
}

pub(super) fn add_credentials(user: &Manifest, secrets: &Secrets<'_>, resource: &mut Resource) {
    let name = name_of(user, secrets).unwrap_or_else(|cause| {
        resource.note_unknown("importCredentialsSecret", cause);
        stand_in_for_user(user.name())
    });
    resource.entry["name"] = name.into();
    if let Some(hash) = secrets.value(user, &secret_of(user), "passwordHash") {
        resource.entry["hashing_algorithm"] = if hash.is_empty() { Value::Null } else { HASHING_ALGORITHM.into() };
        resource.entry["password_hash"] = hash.into();
    } else if let Some(password) = secrets.value(user, &secret_of(user), "password") {
        resource.entry["password"] = password.into();
    }
}

pub(super) fn add_referred_user(permission: &Manifest, secrets: &Secrets<'_>, resource: &mut Resource) {
    let Some(referred) = permission.spec()["userReference"]["name"].as_str() else { return };
    let name = secrets
        .user(permission, referred)
        .map_or(Err(Unknown::AbsentUser(referred.into())), |user| name_of(user, secrets));
    resource.entry["user"] = name
        .unwrap_or_else(|cause| {
            resource.note_unknown("userReference", cause);
            stand_in_for_user(referred)
        })
        .into();
}
