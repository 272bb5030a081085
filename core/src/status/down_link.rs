//! A shovel or a federation link that is not running, and the broker's reason without any login.

use crate::model::Subject;
use crate::redact;

const LONGEST_REASON: usize = 300;
/// From these words on, an Erlang term in a reason can hold a login that is no part of a URI.
const LOGIN_MARKS: [&str; 5] = ["amqp_params", "{encrypted", "{plaintext", "{plain,", "password"];

/// A shovel or a federation link that is not running.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct DownLink {
    /// The shovel, or the parameter that is the link's upstream.
    pub link: Subject,
    /// The exchange or the queue that a federation link feeds.
    pub feeds: Option<Subject>,
    /// What the broker says of it.
    pub state: LinkState,
}

/// How a link is not running.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum LinkState {
    /// It is still connecting.
    Starting,
    /// It is declared, and the broker does not list it.
    Unlisted,
    /// It has stopped, for this reason if the broker gives one. The reason holds no login.
    Failed(Option<String>),
}

impl LinkState {
    pub(super) fn reported(state: Option<&str>, reason: Option<&str>) -> Self {
        if state == Some("starting") { Self::Starting } else { Self::Failed(reason.map(public_reason)) }
    }
}

/// A reason on one short line, without any login.
pub(crate) fn public_reason(reason: &str) -> String {
    let line = Vec::from_iter(reason.trim_matches('"').split_whitespace()).join(" ");
    let line = redact::text(&line);
    let login = LOGIN_MARKS.iter().filter_map(|mark| line.find(mark)).min().unwrap_or(usize::MAX);
    let end = line.floor_char_boundary(login.min(LONGEST_REASON));
    if end < line.len() { format!("{}…", &line[..end]) } else { line }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reason_holds_no_login() {
        for reason in [
            r#"{bad_uri,"amqp://app:s3cret@mq/x"}"#,
            "{failed,\n {amqp_params_network,<<\"app\">>,<<\"s3cret\">>}}",
            r#"{badarg,#{sasl => {plain,<<"app">>,<<"s3cret">>}}}"#,
            "amqp://mq?password=s3cret",
        ] {
            assert!(!public_reason(reason).contains("s3cret"), "{}", public_reason(reason));
        }
        assert_eq!(public_reason("\"failed to connect to source\""), "failed to connect to source");
    }
}
