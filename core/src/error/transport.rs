//! Requests that got no whole response.

use std::fmt;

use crate::redact;

/// A request that got no whole response.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub struct TransportError {
    /// What went wrong.
    pub kind: TransportErrorKind,
    /// The cause, in the HTTP client's words.
    pub detail: String,
    /// The node that was tried last.
    pub url: Option<String>,
    /// False when the request certainly never left, so that even a publish may be tried again.
    pub may_have_arrived: bool,
}

/// The kinds of [`TransportError`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum TransportErrorKind {
    /// The request's deadline passed.
    #[error("timed out")]
    Timeout,
    /// The connection could not be made, or broke.
    #[error("connection failed")]
    Connection,
    /// One side refused the other's certificate, or the peer does not speak TLS.
    #[error("TLS failed")]
    Tls,
    /// The body is larger than the configured limit.
    #[error("response too large")]
    TooLarge,
    /// A replay was sent a request that its recording does not hold.
    #[error("replay failed")]
    Replay,
}

impl TransportError {
    /// An error for a transport to return. The request is taken to have possibly arrived.
    pub fn new(kind: TransportErrorKind, detail: impl fmt::Display) -> Self {
        Self { kind, detail: redact::text(&detail.to_string()), url: None, may_have_arrived: true }
    }

    /// The error for a body past `limit` bytes.
    pub fn too_large(limit: usize) -> Self {
        Self::new(TransportErrorKind::TooLarge, format_args!("the limit is {limit} bytes"))
    }

    /// Marks that no byte of the request was written.
    #[must_use]
    pub fn before_sending(mut self) -> Self {
        self.may_have_arrived = false;
        self
    }
}

impl fmt::Display for TransportError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(url) = &self.url {
            write!(f, "{url}: ")?;
        }
        write!(f, "{}: {}", self.kind, self.detail)
    }
}
