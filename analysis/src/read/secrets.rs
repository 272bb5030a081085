//! Judges the secrets in what was read, and then removes them, so that a topology holds none.

use lagomorph_core::model::{Fields, Parameter, Place, User};
use lagomorph_core::rules::password::HashFault;
use lagomorph_core::rules::shovel::{alternatives, uris_in};
use lagomorph_core::{Secret, redact};
use serde_json::Value;

use crate::facts::{JudgedPassword, Password, PasswordInUri, Reading};
use crate::kept_source::KeptSource;
use crate::text::is_placeholder;

pub(super) fn remove(Reading { definitions, facts }: &mut Reading, sources: &[KeptSource]) {
    // A Secret and a Terraform state are where a password belongs.
    let is_well_kept = |place: &Place| {
        facts.anchors.contains_key(place) || sources.get(place.source as usize).is_some_and(KeptSource::is_secret)
    };
    facts.hand_written_parameters.retain(|place| !place.as_ref().is_some_and(is_well_kept));
    for user in &mut definitions.users {
        let is_fine =
            |verdict: &Password| *verdict == Password::InClear && user.origin.place.as_ref().is_some_and(is_well_kept);
        if let Some(verdict) = judge(user).filter(|verdict| !is_fine(verdict)) {
            facts.passwords.push(JudgedPassword { user: user.name.clone(), verdict, place: user.origin.place });
        }
        user.password = None;
        user.password_hash = None;
    }
    for parameter in &mut definitions.parameters {
        let place = parameter.origin.place;
        if facts.hand_written_parameters.contains(&place)
            && let Some(key) = key_with_password(parameter)
        {
            facts.passwords_in_uris.push(PasswordInUri { parameter: parameter.subject(), key: key.into(), place });
        }
        parameter.remember_users();
        clean_parameter(&mut parameter.value);
    }
    for parameter in &mut definitions.global_parameters {
        clean_parameter(&mut parameter.value);
    }
    let arguments = (definitions.queues.iter_mut().map(|queue| &mut queue.arguments))
        .chain(definitions.exchanges.iter_mut().map(|exchange| &mut exchange.arguments))
        .chain(definitions.bindings.iter_mut().map(|binding| &mut binding.arguments))
        .chain(definitions.policies.iter_mut().map(|policy| &mut policy.definition));
    for arguments in arguments {
        clean_arguments(arguments);
    }
}

fn key_with_password(parameter: &Parameter) -> Option<&str> {
    let has_password = |uri| redact::uri_password(uri).is_some_and(|password| !is_placeholder(password));
    // A set of upstreams is a list of settings.
    let mut settings = alternatives(&parameter.value).iter().filter_map(Value::as_object).flatten();
    let (key, _) = settings.find(|(_, uris)| uris_in(uris).any(has_password))?;
    Some(key)
}

fn judge(user: &User) -> Option<Password> {
    let is_real = |text: &&str| !text.is_empty() && !is_placeholder(text);
    if user.password.as_ref().map(Secret::expose).filter(is_real).is_some() {
        return Some(Password::InClear);
    }
    let hash = user.password_hash.as_ref().map(Secret::expose).filter(is_real)?;
    if hash == redact::REDACTED {
        return Some(Password::Redacted);
    }
    HashFault::of(hash.trim(), user.hashing_algorithm.as_deref().filter(is_real)).map(Password::Unusable)
}

fn clean_parameter(value: &mut Value) {
    if let Value::Array(members) = value {
        return members.iter_mut().for_each(clean_parameter);
    }
    redact::json(value);
    let settings = value.as_object_mut().into_iter().flatten();
    for (_, uris) in settings.filter(|(key, _)| key.ends_with("uri")) {
        let uris = if let Value::Array(list) = uris { &mut list[..] } else { std::slice::from_mut(uris) };
        for uri in uris {
            // Without a scheme there is no telling which part is the password.
            if uri.as_str().is_some_and(|text| text.contains('@') && !text.contains("://")) {
                *uri = redact::REDACTED.into();
            }
        }
    }
}

/// An argument keeps its value even under a name such as `token`, since routing may depend on it.
fn clean_arguments(arguments: &mut Fields) {
    if arguments.may_hold_a_uri() {
        let mut cleaned = arguments.to_map();
        cleaned.values_mut().for_each(redact::json);
        *arguments = cleaned.into();
    }
}
