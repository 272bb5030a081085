//! Where the URI of a shovel or a federation upstream points.

use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::text::is_placeholder;

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Endpoint {
    /// This cluster, in this vhost.
    Local(String),
    /// A host that is not known to be this cluster.
    Unconfirmed(String),
    /// Why no vhost can be told, or exist.
    Unresolved(&'static str),
}

impl Endpoint {
    /// `uris` is one URI or a list of alternatives, with no login.
    pub fn of(uris: &Value, protocol: &str, local_hosts: &[String]) -> Self {
        let uris = uris.as_array().map_or(std::slice::from_ref(uris), Vec::as_slice);
        let ends: Vec<_> = uris.iter().filter_map(Value::as_str).map(|uri| parse(uri, protocol, local_hosts)).collect();
        match (ends.iter().find(|end| !matches!(end, Self::Local(_))), ends.first()) {
            (Some(doubtful), _) => doubtful.clone(),
            (None, Some(first)) if ends.iter().all(|end| end == first) => first.clone(),
            (None, Some(_)) => Self::Unresolved("its URIs name different vhosts"),
            (None, None) => Self::Unresolved("it has no URI"),
        }
    }
}

fn parse(uri: &str, protocol: &str, local_hosts: &[String]) -> Endpoint {
    let Some(rest) = uri.strip_prefix("amqp://").or(uri.strip_prefix("amqps://")) else {
        return match is_placeholder(uri) {
            true => Endpoint::Unconfirmed("a placeholder".into()),
            false => Endpoint::Unresolved("its URI does not start with amqp:// or amqps://"),
        };
    };
    let (address, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, path) =
        address.split_once('/').map_or((address, None), |(authority, path)| (authority, Some(path)));
    let host = authority.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).map_or(authority, |(host, _)| host);
    let vhost = match path {
        _ if protocol == "amqp10" => {
            query.split('&').find_map(|pair| pair.strip_prefix("hostname=vhost:")).unwrap_or("%2f")
        }
        None => "%2f",
        Some("") => return Endpoint::Unresolved("its URI ends in `/`, which names the empty vhost; `/%2f` names `/`"),
        Some(path) if path.contains('/') => {
            return Endpoint::Unresolved("its URI has a `/` in the vhost, which must be written `%2f`");
        }
        Some(path) => path,
    };
    let is_named = |named: &String| {
        [authority, host, host.trim_matches(['[', ']'])].iter().any(|own| own.eq_ignore_ascii_case(named))
    };
    if !(authority.is_empty() || protocol == "local" || local_hosts.iter().any(is_named)) {
        return Endpoint::Unconfirmed(format!("`{authority}`"));
    }
    match percent_decode_str(vhost).decode_utf8() {
        Ok(vhost) if is_placeholder(&vhost) => Endpoint::Unconfirmed("a placeholder".into()),
        Ok(vhost) => Endpoint::Local(vhost.into()),
        Err(_) => Endpoint::Unresolved("the vhost in its URI is not UTF-8"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    #[rstest]
    #[case("amqp://", Some("/"))]
    #[case("amqp:///%2F", Some("/"))]
    #[case("amqp:///a%20b?heartbeat=5", Some("a b"))]
    #[case("amqps://MQ:5671/shop", Some("shop"))]
    #[case("amqp://[::1]:5672", Some("/"))]
    #[case("amqp://localhost", None)]
    #[case("amqp://mq/", None)]
    #[case("amqp://mq//", None)]
    #[case("amqp:///${VHOST}", None)]
    fn the_vhost_comes_from_the_uri(#[case] uri: &str, #[case] vhost: Option<&str>) {
        let end = parse(uri, "amqp091", &["mq".into(), "::1".into()]);
        assert_eq!(if let Endpoint::Local(vhost) = &end { Some(&**vhost) } else { None }, vhost, "{end:?}");
    }
}
