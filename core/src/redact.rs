//! Removes secrets from URIs, free text and JSON.

use std::ops::Range;

use serde_json::Value;

/// What stands where a secret was.
pub const REDACTED: &str = "[redacted]";

/// The URI without its user name, its password, or the value of a secret query parameter.
///
/// ```
/// # use lagomorph_core::redact;
/// assert_eq!(redact::uri("amqp://app:s3cret@mq:5672/orders"), "amqp://mq:5672/orders");
/// ```
pub fn uri(uri: &str) -> String {
    // A description or a list may hold further URIs after the first.
    let first_clean = without_login(uri.to_owned());
    let mut parts = first_clean.split("://");
    let mut clean = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        clean += &without_login(format!("://{part}"));
    }
    match clean.split_once('?') {
        Some((address, query)) => format!("{address}?{}", without_secret_values(query)),
        None => clean,
    }
}

fn without_secret_values(query: &str) -> String {
    let mut pairs = Vec::new();
    for pair in query.split('&') {
        match pair.split_once('=') {
            Some((key, _)) if is_secret_key(key) => pairs.push(format!("{key}=redacted")),
            _ => pairs.push(pair.to_owned()),
        }
    }
    pairs.join("&")
}

fn without_login(mut uri: String) -> String {
    if let Some(login) = login_range(&uri) {
        uri.replace_range(login.start..=login.end, "");
    }
    uri
}

/// The password in a URI, as it is written there: the one that [`uri`] removes. An empty one is none.
///
/// ```
/// # use lagomorph_core::redact;
/// assert_eq!(redact::uri_password("amqp://app:s3/cret@mq"), Some("s3/cret"));
/// assert_eq!(redact::uri_password("amqp://app@mq"), None);
/// ```
pub fn uri_password(uri: &str) -> Option<&str> {
    let (_, password) = uri[login_range(uri)?].split_once(':')?;
    Some(password).filter(|password| !password.is_empty())
}

/// Whether it is clear which part of a text that should be one URI is its login.
pub(crate) fn has_plain_login(uri: &str) -> bool {
    // In `amqp://app:1234/x@mq`, the digits may be a port or the start of a password.
    let is_doubtful = |rest: &str| rest.split_once('@').is_some_and(|(before, _)| before.contains(':'));
    let has_one_scheme = uri.matches("://").count() == 1;
    has_one_scheme && (login_range(uri).is_some() || !uri.split("://").skip(1).any(is_doubtful))
}

/// The `user:password` of a URI, as it is written there.
pub(crate) fn uri_login(uri: &str) -> Option<&str> {
    Some(&uri[login_range(uri)?])
}

/// Where the URIs in a text have their passwords and the values of their secret query parameters, in their order.
pub(crate) fn secret_spans(text: &str) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    for (start, _) in text.match_indices("://") {
        spans
            .extend(secret_spans_of_first(&text[start..]).into_iter().map(|span| start + span.start..start + span.end));
    }
    spans.sort_by_key(|span| span.start);
    spans.dedup_by(|later, earlier| {
        let overlaps = later.start <= earlier.end;
        if overlaps {
            earlier.end = earlier.end.max(later.end);
        }
        overlaps
    });
    spans
}

fn secret_spans_of_first(uri: &str) -> Vec<Range<usize>> {
    let login_end = login_range(uri).map_or(0, |login| login.end);
    let mut spans = Vec::from_iter(uri_password(uri).map(|password| login_end - password.len()..login_end));
    let Some((_, query)) = uri[login_end..].split_once('?') else { return spans };
    let mut start = uri.len() - query.len();
    for pair in query.split('&') {
        let end = start + pair.len();
        if let Some((_, value)) = pair.split_once('=').filter(|(key, value)| is_secret_key(key) && !value.is_empty()) {
            spans.push(end - value.len()..end);
        }
        start = end + 1;
    }
    spans
}

/// The span of `user:password`, which people write with unescaped `@`, `/` and `?`.
fn login_range(uri: &str) -> Option<Range<usize>> {
    let start = uri.find("://")? + 3;
    let rest = &uri[start..];
    let authority = rest.split(['/', '?']).next().unwrap_or_default();
    let host = authority.rsplit('@').next().unwrap_or_default();
    let port_is_a_number =
        host.rsplit_once(':').is_none_or(|(_, port)| port.parse::<u16>().is_ok() || port.ends_with(']'));
    // A password with a `/` or `?` ends the authority early. What is left has an `@`, or a port that is no number.
    let searched = if port_is_a_number && !authority.contains('@') { authority } else { rest };
    Some(start..start + searched.rfind('@')?)
}

/// Free text, such as an error's reason, without the login of any URI in it.
pub fn text(text: &str) -> String {
    // Nothing tells where a quoted, invalid URI ends, so this cuts up to the last `@`.
    let cut = match (text.find("://"), text.rfind('@')) {
        (Some(scheme), Some(at)) if scheme < at => format!("{}://{REDACTED}{}", &text[..scheme], &text[at..]),
        _ => text.to_owned(),
    };
    let mut words = Vec::new();
    for word in cut.split(' ') {
        let may_have_secret_query = word.contains('?') && !word.contains(REDACTED);
        words.push(if may_have_secret_query { uri(word) } else { word.to_owned() });
    }
    words.join(" ")
}

/// Hides the values of keys such as `password` and `password_hash`, and cleans every URI.
pub fn json(value: &mut Value) {
    visit_strings(value, |key, text| {
        if is_secret_key(key) && !text.is_empty() {
            *text = REDACTED.to_owned();
        } else if text.contains("://") {
            *text = uri(text);
        }
    });
}

/// A quick test that spares most values a copy: [`json`] changes none that fails it, unless its key names a secret.
pub fn may_hold_a_uri(value: &Value) -> bool {
    match value {
        // Nearly no argument has a colon, and a search for one byte is much the quicker.
        Value::String(text) => text.as_bytes().contains(&b':') && text.contains("://"),
        other => other.is_array() || other.is_object(),
    }
}

/// Anything as JSON without its secrets, for `Debug`.
pub(crate) fn copy(value: &impl serde::Serialize) -> Value {
    let mut copy = serde_json::to_value(value).unwrap_or_default();
    json(&mut copy);
    copy
}

/// Cleans every URI, and leaves alone keys that only look secret, as a header named `token` may.
pub fn uris(value: &mut Value) {
    visit_strings(value, |_, text| {
        if text.contains("://") {
            *text = uri(text);
        }
    });
}

/// The secrets in a request's body, to remove them from whatever the broker echoes.
pub(crate) fn secrets_in(mut value: Value) -> Vec<String> {
    let mut secrets = Vec::new();
    visit_strings(&mut value, |key, text| {
        if is_secret_key(key) {
            secrets.push(text.clone());
        } else if key.ends_with("uri") && !text.contains("://") && text.contains('@') {
            // The broker quotes a URI that lacks its scheme as it refuses it.
            secrets.extend(uri_password(&format!("amqp://{text}")).map(str::to_owned));
        }
        if text.contains("://") {
            secrets.extend(secret_spans(text).into_iter().map(|span| text[span].to_owned()));
        }
    });
    secrets.retain(|secret| !secret.is_empty());
    secrets
}

/// A server's words, without URI logins and without the secrets that it was sent.
pub(crate) fn echo(words: &str, secrets: &[String]) -> String {
    let mut clean = text(words);
    for secret in secrets {
        clean = hide(&clean, secret);
    }
    clean
}

/// Hides a long secret anywhere, and a short one where it stands alone. A gap in a known word would give that away.
fn hide(text: &str, secret: &str) -> String {
    let mut hidden = text.to_owned();
    for (start, _) in text.rmatch_indices(secret) {
        let end = start + secret.len();
        let inside_word =
            text[..start].ends_with(char::is_alphanumeric) || text[end..].starts_with(char::is_alphanumeric);
        if !inside_word || secret.len() >= 8 {
            hidden.replace_range(start..end, REDACTED);
        }
    }
    hidden
}

/// Whether the name of a field says that it holds a secret.
pub fn is_secret_key(key: &str) -> bool {
    const ENDINGS: &[&str] = &[
        "password",
        "passwordhash",
        "passwd",
        "passphrase",
        "secret",
        "token",
        "credentials",
        "privatekey",
        "secretkey",
        "accesskey",
        "apikey",
    ];
    let letters = key.to_ascii_lowercase().replace(['_', '-'], "");
    ENDINGS.iter().any(|ending| letters.ends_with(ending))
}

/// A parameter's value without its secrets. If that is plain text, only the name says whether it is one.
pub(crate) fn parameter(name: &str, value: &Value) -> Value {
    let mut public = copy(&serde_json::json!({"name": name, "value": value}))["value"].take();
    visit_strings(&mut public, |key, text| {
        if key.ends_with("uri") && text.contains('@') && !has_plain_login(text) {
            *text = REDACTED.into();
        }
    });
    public
}

/// Calls `visit` with each string and the nearest key above it.
fn visit_strings(value: &mut Value, mut visit: impl FnMut(&str, &mut String)) {
    let mut pending = vec![("", value)];
    while let Some((key, value)) = pending.pop() {
        match value {
            Value::String(text) => visit(key, text),
            Value::Array(items) => pending.extend(items.iter_mut().map(|item| (key, item))),
            Value::Object(fields) => {
                let is_named_secret = fields.get("name").and_then(Value::as_str).is_some_and(is_secret_key);
                for (key, field) in fields {
                    let is_the_secret = is_named_secret && key == "value" && field.is_string();
                    pending.push((if is_the_secret { "secret" } else { key.as_str() }, field));
                }
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    #[rstest]
    #[case("amqp://", "amqp://")]
    #[case("amqp:///a@b", "amqp:///a@b")]
    #[case("amqp://u:pw@/v", "amqp:///v")]
    #[case("amqp://u:p@w@h/v", "amqp://h/v")]
    #[case("amqp://u:p/w@h/v", "amqp://h/v")]
    #[case("amqp://u:p@a/w@h/v", "amqp://h/v")]
    #[case("see http://wiki/mq or amqp://u:pw@h", "see http://wiki/mq or amqp://h")]
    #[case("amqp://u:p?w@[::1]:5672", "amqp://[::1]:5672")]
    #[case("amqps://h?verify=none&password=pw", "amqps://h?verify=none&password=redacted")]
    fn uris_keep_only_their_address(#[case] written: &str, #[case] clean: &str) {
        assert_eq!(super::uri(written), clean);
    }

    #[test]
    fn text_loses_a_login_that_holds_spaces() {
        assert_eq!(super::text(r#"bad "amqp://u:a b@h" here"#), r#"bad "amqp://[redacted]@h" here"#);
    }

    #[test]
    fn a_parameter_may_be_a_secret_by_its_name() {
        let mut value = json!([{"name": "api-token", "value": "t"}, {"name": "cloud", "value": {"accessKey": "k"}}]);
        super::json(&mut value);
        assert_eq!([&value[0]["value"], &value[1]["value"]["accessKey"]], ["[redacted]"; 2]);
    }

    #[test]
    fn json_loses_secrets_at_any_depth() {
        let mut value = json!([{"password_hash": "h", "value": {"uri": ["amqp://u:p@h"]}}]);
        super::json(&mut value);
        assert_eq!(value, json!([{"password_hash": "[redacted]", "value": {"uri": ["amqp://h"]}}]));
    }
}
