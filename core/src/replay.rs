//! Records a broker's answers, and plays them back in tests that have no broker.
//!
//! Both sides remove secrets in the same way, so a recording is safe to commit and still matches.
//!
//! ```no_run
//! # use lagomorph_core as lagomorph;
//! use lagomorph::replay::Replay;
//!
//! let client = Replay::client(&std::fs::read_to_string("recording.json")?)?;
//! assert_eq!(client.queues().list().call()?.len(), 3);
//! client.transport().finish()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;
use std::time::Duration;

use http::header::{LOCATION, RETRY_AFTER};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::client::Client;
use crate::config::Config;
use crate::credentials::Credentials;
use crate::error::{Result, TransportError, TransportErrorKind};
use crate::lock::lock;
use crate::redact;
use crate::stored::Format;
use crate::transport::{AsyncTransport, BlockingTransport, Request, Response, decompress};

const FORMAT: Format = Format { marker: "lagomorph_recording", version: 1 };

/// Requests and their responses, in order.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Recording {
    exchanges: Vec<Exchange>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Exchange {
    request: RecordedRequest,
    response: RecordedResponse,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct RecordedRequest {
    method: String,
    route: String,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    json: Value,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct RecordedResponse {
    status: u16,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    headers: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    json: Value,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    text: String,
}

impl Recording {
    /// Reads what [`to_json`](Self::to_json) wrote.
    pub fn from_json(text: &str) -> Result<Self> {
        Ok(FORMAT.read(text)?)
    }

    /// The recording as a versioned file.
    pub fn to_json(&self) -> String {
        FORMAT.write(self)
    }
}

impl RecordedRequest {
    fn of(request: &Request) -> Self {
        let mut json = serde_json::from_slice(request.http.body()).unwrap_or_default();
        redact::json(&mut json);
        Self { method: request.http.method().to_string(), route: request.route.clone(), json }
    }
}

impl std::fmt::Display for RecordedRequest {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} /api/{}", self.method, self.route)?;
        if self.json.is_null() { Ok(()) } else { write!(f, " {}", self.json) }
    }
}

impl RecordedResponse {
    fn of(request: &Request, response: &Response) -> Self {
        let secrets = serde_json::from_slice(request.http.body()).map(redact::secrets_in).unwrap_or_default();
        let mut json: Value = serde_json::from_slice(response.body()).unwrap_or_default();
        if let Some(Value::String(reason)) = json.get_mut("reason") {
            *reason = redact::echo(reason, &secrets);
        }
        redact::json(&mut json);
        let text = match request.route.as_str() {
            _ if !json.is_null() => String::new(),
            // This is the node's whole configuration, whose passwords cannot be picked out of its Erlang syntax.
            "config/effective" => redact::REDACTED.to_owned(),
            _ => redact::echo(&String::from_utf8_lossy(response.body()), &secrets),
        };
        let mut headers = BTreeMap::new();
        for name in [LOCATION, RETRY_AFTER] {
            if let Some(value) = response.headers().get(&name).and_then(|value| value.to_str().ok()) {
                headers.insert(name.to_string(), redact::uri(value));
            }
        }
        Self { status: response.status().as_u16(), headers, json, text }
    }

    fn into_response(self) -> Result<Response, http::Error> {
        let body = if self.json.is_null() { self.text } else { self.json.to_string() };
        let mut builder = http::Response::builder().status(self.status);
        for (name, value) in self.headers {
            builder = builder.header(name, value);
        }
        builder.body(body.into())
    }
}

/// A transport that notes what passes through another. Requests that got no response are left out.
#[derive(Debug)]
pub struct Recorder<X> {
    inner: X,
    recording: Mutex<Recording>,
}

impl<X> Recorder<X> {
    /// Wraps a transport.
    pub fn new(inner: X) -> Self {
        Self { inner, recording: Mutex::default() }
    }

    /// What has passed so far.
    pub fn recording(&self) -> Recording {
        lock(&self.recording).clone()
    }

    fn note(&self, request: &Request, response: Response) -> Result<Response, TransportError> {
        let response = decompress(response, request.max_response_bytes)?;
        let exchange =
            Exchange { request: RecordedRequest::of(request), response: RecordedResponse::of(request, &response) };
        lock(&self.recording).exchanges.push(exchange);
        Ok(response)
    }
}

impl<X: BlockingTransport> BlockingTransport for Recorder<X> {
    fn send(&self, request: Request) -> Result<Response, TransportError> {
        self.note(&request, self.inner.send(request.clone())?)
    }

    fn sleep(&self, duration: Duration) {
        self.inner.sleep(duration);
    }
}

impl<X: AsyncTransport> AsyncTransport for Recorder<X> {
    async fn send(&self, request: Request) -> Result<Response, TransportError> {
        self.note(&request, self.inner.send(request.clone()).await?)
    }

    async fn sleep(&self, duration: Duration) {
        self.inner.sleep(duration).await;
    }
}

/// A transport, blocking and async, that answers from a recording and never sleeps.
#[derive(Debug)]
pub struct Replay {
    remaining: Mutex<VecDeque<Exchange>>,
    first_surprise: Mutex<Option<TransportError>>,
}

impl Replay {
    /// Expects exactly the recording's requests, in any order, since concurrent calls have none.
    ///
    /// A request that was made several times gets its responses in the order in which they were recorded.
    pub fn new(recording: Recording) -> Self {
        Self { remaining: Mutex::new(recording.exchanges.into()), first_surprise: Mutex::default() }
    }

    /// A client with default settings that answers from a recording's JSON.
    pub fn client(recording_json: &str) -> Result<Client<Self>> {
        let config = Config::new("http://replay.invalid", Credentials::password("replay", "replay"))?;
        Ok(Client::new(config, Self::new(Recording::from_json(recording_json)?), 0))
    }

    /// Fails if a request was unexpected, even one whose error was ignored, or if an exchange is unused.
    pub fn finish(&self) -> Result<()> {
        if let Some(surprise) = lock(&self.first_surprise).clone() {
            return Err(surprise.into());
        }
        let remaining = lock(&self.remaining);
        match remaining.front() {
            Some(next) => Err(failure(format!(
                "recorded requests were never sent: {} unused, from {}",
                remaining.len(),
                next.request
            ))
            .into()),
            None => Ok(()),
        }
    }

    fn answer(&self, request: &Request) -> Result<Response, TransportError> {
        let sent = RecordedRequest::of(request);
        let mut remaining = lock(&self.remaining);
        let position = remaining.iter().position(|exchange| exchange.request == sent);
        if let Some(exchange) = position.and_then(|position| remaining.remove(position)) {
            return exchange.response.into_response().map_err(|error| failure(error.to_string()));
        }
        let expected = remaining.front().map_or("nothing more".to_owned(), |next| next.request.to_string());
        let error = failure(format!("got {sent}, and expected {expected}"));
        lock(&self.first_surprise).get_or_insert_with(|| error.clone());
        Err(error)
    }
}

impl BlockingTransport for Replay {
    fn send(&self, request: Request) -> Result<Response, TransportError> {
        self.answer(&request)
    }

    fn sleep(&self, _: Duration) {}
}

impl AsyncTransport for Replay {
    async fn send(&self, request: Request) -> Result<Response, TransportError> {
        self.answer(&request)
    }

    async fn sleep(&self, _: Duration) {}
}

fn failure(detail: String) -> TransportError {
    TransportError::new(TransportErrorKind::Replay, detail).before_sending()
}
