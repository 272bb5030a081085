//! The management API's refusals. This is the one place that reads the broker's words for their meaning.

use http::{Method, StatusCode};
use serde_json::Value;

use crate::redact;

/// A response whose status is not a success.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{method} {path}: {kind} (HTTP {}): {reason}", .status.as_u16())]
#[non_exhaustive]
pub struct ApiError {
    /// What the broker meant, which its status alone does not tell.
    pub kind: ApiErrorKind,
    /// The request's method.
    pub method: Method,
    /// The request's path, from `/api`.
    pub path: String,
    /// The status as it was sent.
    pub status: StatusCode,
    /// The broker's reason, without secrets.
    pub reason: String,
    /// What the user lacks, if that is why the request was refused and the broker said so.
    pub access_problem: Option<AccessProblem>,
}

/// Why a user was refused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, thiserror::Error)]
#[error("{}", self.as_str())]
#[non_exhaustive]
pub enum AccessProblem {
    /// The login failed.
    WrongLogin,
    /// The route is only for users with a certain tag.
    MissingTag,
    /// The user has no permissions in the vhost.
    NoVhostPermission,
}

impl AccessProblem {
    /// The problem in words.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::WrongLogin => "the user name or the password is wrong",
            Self::MissingTag => {
                "the user lacks a tag that this takes: `management` for any request, `monitoring` for nodes, \
                 `policymaker` for policies and shovels, or `administrator`"
            }
            Self::NoVhostPermission => "the user has no permission in this vhost",
        }
    }

    fn of(kind: ApiErrorKind, reason: &str) -> Option<Self> {
        match kind {
            ApiErrorKind::Unauthorized => Some(Self::WrongLogin),
            ApiErrorKind::Forbidden if reason.starts_with("Not ") && reason.ends_with(" user") => {
                Some(Self::MissingTag)
            }
            ApiErrorKind::Forbidden if reason.contains("virtual host") => Some(Self::NoVhostPermission),
            _ => None,
        }
    }
}

/// The kinds of [`ApiError`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum ApiErrorKind {
    /// The broker refused the request's content.
    #[error("bad request")]
    BadRequest,
    /// The user name, password or token is wrong or absent.
    #[error("login refused")]
    Unauthorized,
    /// The login is good, but the user lacks a tag or a permission. The broker sends this as 401.
    #[error("missing permission")]
    Forbidden,
    /// The object, its vhost or the route does not exist.
    #[error("not found")]
    NotFound,
    /// The route does not take this method, or its plugin is off.
    #[error("method not allowed")]
    MethodNotAllowed,
    /// The object exists with other properties. The broker sends this as 400.
    #[error("conflict")]
    Conflict,
    /// A guard held: deletion protection, `if-empty` or `if-unused`.
    #[error("precondition failed")]
    PreconditionFailed,
    /// Status 422.
    #[error("unprocessable")]
    Unprocessable,
    /// Status 429.
    #[error("too many requests")]
    TooManyRequests,
    /// The broker crashed on this request. Bad input can cause that, so it is not retried.
    #[error("server error")]
    Server,
    /// The broker, or a proxy before it, cannot serve now: status 502, 503 or 504.
    #[error("unavailable")]
    Unavailable,
    /// A redirect, which is never followed: it would hand the login to another address.
    #[error("redirected")]
    Redirect,
}

const LONGEST_REASON: usize = 1000;

impl ApiErrorKind {
    /// The status that the broker usually sends for it.
    fn usual_status(self) -> StatusCode {
        match self {
            Self::BadRequest | Self::Conflict | Self::PreconditionFailed => StatusCode::BAD_REQUEST,
            Self::Unauthorized | Self::Forbidden => StatusCode::UNAUTHORIZED,
            Self::NotFound => StatusCode::NOT_FOUND,
            Self::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
            Self::Unprocessable => StatusCode::UNPROCESSABLE_ENTITY,
            Self::TooManyRequests => StatusCode::TOO_MANY_REQUESTS,
            Self::Server => StatusCode::INTERNAL_SERVER_ERROR,
            Self::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            Self::Redirect => StatusCode::MOVED_PERMANENTLY,
        }
    }
}

impl ApiError {
    /// An error of this kind for `GET /api`, whose fields can then be set. Any login in a URI is removed from the reason.
    pub fn new(kind: ApiErrorKind, reason: impl std::fmt::Display) -> Self {
        let reason = redact::text(&reason.to_string());
        let access_problem = AccessProblem::of(kind, &reason);
        Self { kind, method: Method::GET, path: "/api".into(), status: kind.usual_status(), reason, access_problem }
    }

    /// Whether a queue refused a message that was published over HTTP. Other queues may have taken their copies.
    pub fn is_nack(&self) -> bool {
        self.kind == ApiErrorKind::BadRequest && self.reason.contains("Unable to publish message")
    }

    /// For an object that a listing shows not to exist.
    pub(crate) fn absent(method: Method, path: String, reason: &str) -> Self {
        Self {
            kind: ApiErrorKind::NotFound,
            method,
            path,
            status: StatusCode::NOT_FOUND,
            reason: reason.into(),
            access_problem: None,
        }
    }

    /// `scrub` removes secrets, and runs before the reason is cut short so that it sees them whole.
    pub(crate) fn from_response(
        method: Method,
        path: String,
        status: StatusCode,
        body: &[u8],
        scrub: impl Fn(&str) -> String,
    ) -> Self {
        let json: Value = serde_json::from_slice(body).unwrap_or_default();
        let reason = match &json["reason"] {
            Value::String(reason) => reason.clone(),
            Value::Null if body.trim_ascii_start().starts_with(b"<") => "an HTML page, perhaps from a proxy".into(),
            Value::Null => String::from_utf8_lossy(body).into_owned(),
            other => other.to_string(),
        };
        let kind = classify(status, json["error"].as_str().unwrap_or_default(), &reason);
        let access_problem = AccessProblem::of(kind, reason.trim());
        let reason = match (kind, reason.trim()) {
            (ApiErrorKind::Unauthorized, "" | "Not_Authorized") => "wrong or missing user name, password or token",
            (ApiErrorKind::Redirect, _) => "redirects are not followed; check the URL's scheme and path prefix",
            (ApiErrorKind::MethodNotAllowed, "") => "is the plugin that serves this route enabled?",
            (_, "") => "no reason given",
            (_, reason) => reason,
        };
        let words = scrub(reason).split_whitespace().collect::<Vec<_>>().join(" ");
        Self { kind, method, path, status, reason: words.chars().take(LONGEST_REASON).collect(), access_problem }
    }
}

fn classify(status: StatusCode, error: &str, reason: &str) -> ApiErrorKind {
    use ApiErrorKind as Kind;
    let guard_held = || reason.ends_with("not empty") || reason.ends_with("in use");
    match status.as_u16() {
        300..=399 => Kind::Redirect,
        400 if reason.starts_with("inequivalent arg") || reason.contains("- inequivalent arg") => Kind::Conflict,
        400 if reason.starts_with("403 ACCESS_REFUSED") => Kind::Forbidden,
        400 if reason.ends_with("vhost_not_found") || reason == "vhost_or_user_not_found" => Kind::NotFound,
        400 if reason.starts_with(r#"["no_such_user","#) => Kind::NotFound,
        400 if reason.starts_with(r#"["user_already_exists","#) => Kind::Conflict,
        400 if guard_held() => Kind::PreconditionFailed,
        // The spelling is the signal: `not_authorized` is a failed login, `not_authorised` a missing right.
        401 if error == "not_authorised" && reason != "Login failed" => Kind::Forbidden,
        401 => Kind::Unauthorized,
        403 => Kind::Forbidden,
        404 => Kind::NotFound,
        405 => Kind::MethodNotAllowed,
        409 => Kind::Conflict,
        412 => Kind::PreconditionFailed,
        422 => Kind::Unprocessable,
        429 => Kind::TooManyRequests,
        // The quorum queue routes send these lasting refusals as if they were an outage.
        503 if matches!(reason, "classic_queue_not_supported" | "not_quorum_queue" | "last_node") => Kind::BadRequest,
        502..=504 => Kind::Unavailable,
        500.. => Kind::Server,
        _ => Kind::BadRequest,
    }
}

#[cfg(test)]
mod tests {
    use ApiErrorKind::*;
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(400, r#"{"reason":["not_boolean",null]}"#, BadRequest, r#"["not_boolean",null]"#)]
    #[case(401, "", Unauthorized, "wrong or missing")]
    #[case(403, "no", Forbidden, "no")]
    #[case(405, "", MethodNotAllowed, "plugin")]
    #[case(409, "", Conflict, "no reason")]
    #[case(422, "", Unprocessable, "no reason")]
    #[case(429, "slow\ndown", TooManyRequests, "slow down")]
    #[case(500, "", Server, "no reason")]
    #[case(502, "<html>Bad Gateway</html>", Unavailable, "HTML")]
    #[case(301, "", Redirect, "not followed")]
    fn reads_any_body(#[case] status: u16, #[case] body: &str, #[case] kind: ApiErrorKind, #[case] reason: &str) {
        let status = StatusCode::from_u16(status).unwrap();
        let error = ApiError::from_response(Method::GET, "/api/x".into(), status, body.as_bytes(), str::to_owned);
        assert_eq!(error.kind, kind);
        assert!(error.reason.contains(reason), "{error}");
    }

    #[rstest]
    #[case("not_authorized", "Not_Authorized", Some(AccessProblem::WrongLogin))]
    #[case("not_authorised", "Not administrator user", Some(AccessProblem::MissingTag))]
    #[case("not_authorised", "User not authorised to access virtual host", Some(AccessProblem::NoVhostPermission))]
    #[case("not_authorised", "Access refused.", None)]
    fn tells_what_a_user_lacks(#[case] error: &str, #[case] reason: &str, #[case] problem: Option<AccessProblem>) {
        let body = serde_json::json!({ "error": error, "reason": reason }).to_string();
        let status = StatusCode::UNAUTHORIZED;
        let error = ApiError::from_response(Method::GET, "/api/x".into(), status, body.as_bytes(), str::to_owned);
        assert_eq!(error.access_problem, problem);
    }
}
