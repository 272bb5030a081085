//! The one path that every request takes: version check, retries, failover and error classification.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytes::Bytes;
use http::{Method, StatusCode, header};
use serde_json::Value;
use tracing::Instrument;

use crate::config::Config;
use crate::error::{ApiError, ApiErrorKind, Error, MalformedResponse, Result};
use crate::flow::InFlow;
use crate::lock::lock;
use crate::operation::Operation;
use crate::transport::{AsyncTransport, Request, Response, decompress};
use crate::version::Version;
use crate::{redact, retry};

/// What every clone of a client has in common.
pub(crate) struct Shared {
    pub config: Config,
    detected_version: Mutex<Option<Version>>,
    pub entropy: Mutex<fastrand::Rng>,
    /// The node that answered last.
    preferred_node: AtomicUsize,
}

impl Shared {
    pub fn new(config: Config, seed: u64) -> Self {
        Self {
            config,
            detected_version: Mutex::new(None),
            entropy: Mutex::new(fastrand::Rng::with_seed(seed)),
            preferred_node: AtomicUsize::new(0),
        }
    }
}

pub(crate) async fn send(shared: &Shared, io: &InFlow, operation: &Operation) -> Result<Response> {
    if let Some(refusal) = &operation.refusal {
        return Err(Error::InvalidInput(refusal.to_string()));
    }
    if let Some(needs) = operation.since {
        // A remembered version that is too old is asked again: the broker may have been upgraded since.
        let remembered = *lock(&shared.detected_version);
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
    *lock(&shared.detected_version) = Some(version);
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
    let mut attempt = 0;
    let mut waits = 0;
    let mut may_have_acted = false;
    loop {
        let node = (first_node + attempt) % nodes.len();
        attempt += 1;
        let Failure { error, asked_wait } = match attempt_once(&shared.config, io, operation, &nodes[node]).await {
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
        let acted = may_have_been_carried_out(&error);
        if acted && !operation.safe_to_repeat {
            return Err(Error::OutcomeUnknown(Box::new(error)));
        }
        may_have_acted |= acted;
        if !may_pass(&error) || attempt >= attempts || asked_wait.is_some_and(|wait| wait > policy.max_backoff) {
            return Err(error);
        }
        tracing::debug!(%error, attempt, "retrying");
        let another_node_is_untried = attempt < nodes.len();
        if !another_node_is_untried || error.api_kind() == Some(ApiErrorKind::TooManyRequests) {
            let jitter = lock(&shared.entropy).f64();
            io.sleep(policy.backoff(waits, jitter).max(asked_wait.unwrap_or_default())).await;
            waits += 1;
        }
    }
}

/// Whether another attempt may succeed. A publish that one queue has refused may be in others, so it gets none.
fn may_pass(error: &Error) -> bool {
    error.is_retryable() && !matches!(error, Error::Api(refusal) if refusal.is_nack())
}

fn may_have_been_carried_out(error: &Error) -> bool {
    match error {
        Error::Transport(error) => error.may_have_arrived,
        Error::Api(error) => error.kind == ApiErrorKind::Unavailable,
        _ => false,
    }
}

/// An attempt that failed.
struct Failure {
    error: Error,
    /// How long the server asked the client to wait.
    asked_wait: Option<Duration>,
}

async fn attempt_once(
    config: &Config,
    io: &InFlow,
    operation: &Operation,
    node: &str,
) -> Result<Response, Box<Failure>> {
    let request = build_request(config, operation, node).map_err(|error| Failure { error, asked_wait: None })?;
    let response = io.send(request).await.and_then(|response| decompress(response, config.max_response_bytes));
    let response = response.map_err(|mut error| {
        error.url = Some(node.to_owned());
        Failure { error: error.into(), asked_wait: None }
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
    Err(Box::new(Failure { error: error.into(), asked_wait: retry::retry_after(response.headers()) }))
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
    if let Some(reason) = &operation.reason {
        builder = builder.header("x-reason", reason);
    }
    let body = operation.body.as_ref().map(|body| Bytes::from(body.to_string())).unwrap_or_default();
    Ok(Request {
        http: builder.body(body).map_err(|error| Error::InvalidInput(format!("{operation}: {error}")))?,
        timeout: config.timeout.max(operation.least_timeout),
        max_response_bytes: config.max_response_bytes,
        route,
    })
}
