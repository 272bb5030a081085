//! Judges secrets while reading, so that none has to be kept.

use base64::prelude::{BASE64_STANDARD, Engine};
use lagomorph_core::redact;
use serde_json::Value;

use super::json::Json;
use crate::declared::Password;
use crate::text::is_placeholder;

const SALT_BYTES: usize = 4;
const DIGEST_BYTES: [(&str, usize); 3] = [
    ("rabbit_password_hashing_sha256", 32),
    ("rabbit_password_hashing_sha512", 64),
    ("rabbit_password_hashing_md5", 16),
];

pub(super) fn password(user: &Json<'_>) -> Password {
    let is_real = |text: &&str| !text.is_empty() && !is_placeholder(text);
    if user.text("password").filter(is_real).is_some() || matches!(user.at("password"), Json::Number(_)) {
        return Password::InClear;
    }
    let Some(hash) = user.text("password_hash").filter(is_real) else { return Password::Fine };
    if hash == redact::REDACTED {
        return Password::Redacted;
    }
    let Ok(bytes) = BASE64_STANDARD.decode(hash.trim()) else { return Password::HashNotBase64 };
    // With no algorithm named, the broker's own setting applies, and that may be any of them.
    let algorithm = user.text("hashing_algorithm").filter(is_real);
    let mut candidates =
        DIGEST_BYTES.iter().filter(|(name, _)| algorithm.is_none_or(|named| named == *name)).peekable();
    match algorithm {
        Some(plugin) if candidates.peek().is_none() && plugin.starts_with("rabbit_") => Password::Fine,
        _ if candidates.peek().is_none() => Password::UnknownAlgorithm,
        _ if candidates.any(|(_, digest)| bytes.len() == SALT_BYTES + digest) => Password::Fine,
        _ => Password::HashOfWrongLength,
    }
}

/// The first key of a parameter's value whose URI holds a password.
pub(super) fn key_with_password(value: &Json<'_>) -> Option<String> {
    let has_password =
        |uri: &Json<'_>| uri.as_text().and_then(redact::uri_password).is_some_and(|password| !is_placeholder(password));
    let found = value.fields().iter().find(|(_, uris)| has_password(uris) || uris.items().iter().any(has_password));
    found.map(|(key, _)| key.to_string())
}

/// A parameter's value without its secrets.
pub(super) fn clean_parameter(value: &Json<'_>) -> Value {
    let mut value = value.to_value();
    redact::json(&mut value);
    let uris = value.as_object_mut().into_iter().flatten().filter(|(key, _)| key.ends_with("uri"));
    for (_, uris) in uris {
        let uris = if let Value::Array(list) = uris { &mut list[..] } else { std::slice::from_mut(uris) };
        // Without a scheme there is no telling which part is the password.
        for uri in
            uris.iter_mut().filter(|uri| uri.as_str().is_some_and(|text| text.contains('@') && !text.contains("://")))
        {
            *uri = redact::REDACTED.into();
        }
    }
    value
}

/// An argument's value without the login of a URI.
pub(super) fn clean_argument(value: &Json<'_>) -> Value {
    match value {
        Json::Text(text) if !text.contains("://") => (**text).into(),
        other => {
            let mut value = other.to_value();
            redact::json(&mut value);
            value
        }
    }
}
