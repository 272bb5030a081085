//! The one path that every request takes: version check, retries, failover and error classification.

use bytes::Bytes;
use http::{Method, StatusCode, header};
use serde_json::Value;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use tracing::Instrument;

use crate::config::Config;
use crate::error::{ApiError, ApiErrorKind, Error, MalformedResponse, Result, TransportErrorKind};
use crate::flow::InFlow;
use crate::operation::Operation;
use crate::transport::{AsyncTransport, Request, Response, decompress};
use crate::version::Version;
use crate::{redact, retry};

/// What every clone of a client has in common.
pub(crate) struct Shared {
    pub config: Config,
    pub detected_version: Mutex<Option<Version>>,
    pub entropy: Mutex<fastrand::Rng>,
    /// The node that answered last.
    pub preferred_node: AtomicUsize,
}

pub(crate) async fn send(shared: &Shared, io: &InFlow, operation: &Operation) -> Result<Response> {
    if let Some(refusal) = &operation.refusal {
        return Err(Error::InvalidInput(refusal.clone()));
    }
    if let Some(needs) = operation.since {
        // A remembered version that is too old is asked again: the broker may have been upgraded since.
        let remembered = *shared.detected_version.lock().unwrap_or_else(PoisonError::into_inner);
        if remembered.is_none_or(|version| version < needs) {
            let broker = version(shared, io).await?;
            if broker < needs {
                return Err(Error::Unsupported { call: operation.to_string(), needs, broker });
            }
        }
    }
    send_with_retries(shared, io, operation).await
}

/// The pinned version, or else the one in the overview.
pub(crate) async fn version(shared: &Shared, io: &InFlow) -> Result<Version> {
    if let Some(pinned) = shared.config.version {
        return Ok(pinned);
    }
    let operation = Operation::get(["overview"]).query("columns", "rabbitmq_version");
    let response = send_with_retries(shared, io, &operation).await?;
    let overview: Value = serde_json::from_slice(response.body()).unwrap_or_default();
    let version = overview["rabbitmq_version"].as_str().unwrap_or_default().parse::<Version>().map_err(|cause| {
        let json_path = "rabbitmq_version".to_owned();
        MalformedResponse { method: Method::GET, path: operation.path(), json_path, cause: cause.to_string() }
    })?;
    *shared.detected_version.lock().unwrap_or_else(PoisonError::into_inner) = Some(version);
    Ok(version)
}

async fn send_with_retries(shared: &Shared, io: &InFlow, operation: &Operation) -> Result<Response> {
    let span = tracing::debug_span!("rabbitmq.request", method = %operation.method, path = operation.path());
    retry_loop(shared, io, operation).instrument(span).await
}

async fn retry_loop(shared: &Shared, io: &InFlow, operation: &Operation) -> Result<Response> {
    let Config { nodes, retry: policy, .. } = &shared.config;
    let first_node = shared.preferred_node.load(Ordering::Relaxed);
    let attempts = (policy.attempts.max(1) as usize).saturating_add(nodes.len() - 1);
    let (mut attempt, mut waits, mut may_have_acted) = (0, 0, false);
    loop {
        let node = (first_node + attempt) % nodes.len();
        attempt += 1;
        let (error, asked_wait) = match attempt_once(&shared.config, io, operation, &nodes[node]).await {
            Ok(response) => {
                shared.preferred_node.store(node, Ordering::Relaxed);
                return Ok(response);
            }
            Err(failure) => *failure,
        };
        if may_have_acted && operation.method == Method::DELETE && error.is_not_found() {
            // The attempt whose answer was lost did the deleting.
            return Ok(Response::default());
        }
        let Fault { passing, acted } = Fault::of(&error);
        if acted && !operation.safe_to_repeat {
            return Err(Error::OutcomeUnknown(Box::new(error)));
        }
        may_have_acted |= acted;
        if !passing || attempt >= attempts || asked_wait.is_some_and(|wait| wait > policy.max_backoff) {
            return Err(error);
        }
        tracing::debug!(%error, attempt, "retrying");
        let another_node_is_untried = attempt < nodes.len();
        if !another_node_is_untried || error.api_kind() == Some(ApiErrorKind::TooManyRequests) {
            let jitter = shared.entropy.lock().unwrap_or_else(PoisonError::into_inner).f64();
            io.sleep(policy.backoff(waits, jitter).max(asked_wait.unwrap_or_default())).await;
            waits += 1;
        }
    }
}

struct Fault {
    /// Another attempt may succeed.
    passing: bool,
    /// The broker may have carried the request out.
    acted: bool,
}

impl Fault {
    fn of(error: &Error) -> Self {
        match error {
            Error::Transport(error) => Self {
                passing: matches!(error.kind, TransportErrorKind::Timeout | TransportErrorKind::Connection),
                acted: error.may_have_arrived,
            },
            Error::Api(error) => Self {
                passing: matches!(error.kind, ApiErrorKind::Unavailable | ApiErrorKind::TooManyRequests),
                acted: error.kind == ApiErrorKind::Unavailable,
            },
            _ => Self { passing: false, acted: false },
        }
    }
}

/// A failure comes with the wait that the server asked for.
async fn attempt_once(
    config: &Config,
    io: &InFlow,
    operation: &Operation,
    node: &str,
) -> Result<Response, Box<(Error, Option<Duration>)>> {
    let request = build_request(config, operation, node).map_err(|error| (error, None))?;
    let response = io.send(request).await.and_then(|response| decompress(response, config.max_response_bytes));
    let response = response.map_err(|mut error| {
        error.url = Some(node.to_owned());
        (error.into(), None)
    })?;
    let status = response.status();
    tracing::debug!(status = status.as_u16(), bytes = response.body().len(), "response");
    let is_failed_check = || {
        operation.answers_with_503
            && status == StatusCode::SERVICE_UNAVAILABLE
            && serde_json::from_slice::<Value>(response.body()).is_ok_and(|body| body["status"].is_string())
    };
    if status.is_success() || is_failed_check() {
        return Ok(response);
    }
    let mut secrets = operation.body.clone().map(redact::secrets_in).unwrap_or_default();
    secrets.extend(config.credentials.secrets());
    let scrub = |reason: &str| redact::echo(reason, &secrets);
    let error = ApiError::from_response(operation.method.clone(), operation.path(), status, response.body(), scrub);
    Err(Box::new((error.into(), retry::retry_after(response.headers()))))
}

fn build_request(config: &Config, operation: &Operation, node: &str) -> Result<Request> {
    let route = operation.route();
    let mut builder = http::Request::builder()
        .method(&operation.method)
        .uri(format!("{node}/{route}"))
        .header(header::ACCEPT, "application/json, */*;q=0.1")
        .header(header::ACCEPT_ENCODING, "gzip")
        .header(header::USER_AGENT, concat!("lagomorph/", env!("CARGO_PKG_VERSION")));
    if let Some(authorization) = &config.authorization {
        builder = builder.header(header::AUTHORIZATION, authorization);
    }
    if operation.method != Method::GET {
        builder = builder.header(header::CONTENT_TYPE, "application/json");
    }
    for (name, value) in &operation.headers {
        builder = builder.header(*name, value);
    }
    let body = operation.body.as_ref().map(|body| Bytes::from(body.to_string())).unwrap_or_default();
    Ok(Request {
        http: builder.body(body).map_err(|error| Error::InvalidInput(format!("{operation}: {error}")))?,
        timeout: config.timeout.max(operation.least_timeout),
        max_response_bytes: config.max_response_bytes,
        route,
    })
}
