//! What an adapter implements: send one request, and sleep.
//!
//! A transport does not retry, follow redirects, decompress or read JSON. It returns every status as a response.

use std::fmt;
use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use crate::error::{TransportError, TransportErrorKind};

/// One HTTP request, with the limits that its transport must enforce.
#[derive(Clone)]
#[non_exhaustive]
pub struct Request {
    /// The request, with an absolute URI and every header set.
    pub http: http::Request<Bytes>,
    /// The deadline for all of it, from connecting to the body's last byte.
    pub timeout: Duration,
    /// The largest body to read.
    pub max_response_bytes: usize,
    /// The encoded path and query after `/api/`, the same on every node.
    pub route: String,
}

impl fmt::Debug for Request {
    /// Leaves out the headers and the body, which hold secrets.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.http.method(), self.http.uri())
    }
}

/// A response with its whole body.
pub type Response = http::Response<Bytes>;

/// Runs requests on the calling thread.
#[diagnostic::on_unimplemented(
    message = "this client does not block, so run its calls with `.await`",
    label = "write `.await` in place of this",
    note = "`.call()` takes a client whose transport is a `BlockingTransport`, and `{Self}` is not one"
)]
pub trait BlockingTransport {
    /// Sends one request and reads its response.
    fn send(&self, request: Request) -> Result<Response, TransportError>;
    /// Blocks for this long.
    fn sleep(&self, duration: Duration);
}

/// Runs requests on an async runtime.
#[diagnostic::on_unimplemented(
    message = "this client is not async, so run its calls with `.call()`",
    label = "write `.call()` in place of this",
    note = "`.await` takes a client whose transport is an `AsyncTransport`, as that of `lagomorph::tokio::client` is"
)]
pub trait AsyncTransport: Send + Sync + 'static {
    /// Sends one request and reads its response.
    fn send(&self, request: Request) -> impl Future<Output = Result<Response, TransportError>> + Send;
    /// Waits for this long.
    fn sleep(&self, duration: Duration) -> impl Future<Output = ()> + Send;
}

impl<X: BlockingTransport + ?Sized> BlockingTransport for Arc<X> {
    fn send(&self, request: Request) -> Result<Response, TransportError> {
        X::send(self, request)
    }

    fn sleep(&self, duration: Duration) {
        X::sleep(self, duration);
    }
}

/// Undoes gzip. The limit holds for the result too, so a small body cannot fill the memory.
pub(crate) fn decompress(mut response: Response, limit: usize) -> Result<Response, TransportError> {
    let encoding = response.headers_mut().remove(http::header::CONTENT_ENCODING);
    if encoding.is_some_and(|name| name.as_bytes().eq_ignore_ascii_case(b"gzip")) && !response.body().is_empty() {
        let mut plain = Vec::new();
        flate2::read::MultiGzDecoder::new(&response.body()[..])
            .take((limit as u64).saturating_add(1))
            .read_to_end(&mut plain)
            .map_err(|error| TransportError::new(TransportErrorKind::Connection, format_args!("bad gzip: {error}")))?;
        *response.body_mut() = plain.into();
    }
    if response.body().len() > limit { Err(TransportError::too_large(limit)) } else { Ok(response) }
}
