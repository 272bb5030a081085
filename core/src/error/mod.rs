//! One error type for the client and the analysis, so that `?` works across both.
//!
//! ```no_run
//! # use lagomorph_core as lagomorph;
//! # fn run(client: lagomorph::Client<lagomorph::replay::Replay>) -> lagomorph::Result<()> {
//! use lagomorph::api::NewQueue;
//! use lagomorph::error::ApiErrorKind;
//!
//! match client.queues().declare(NewQueue::quorum("orders")).call() {
//!     Err(error) if error.api_kind() == Some(ApiErrorKind::Conflict) => println!("it exists, with other properties"),
//!     outcome => outcome?,
//! }
//! # Ok(()) }
//! ```

mod amqp;
mod api;
mod topology;
mod transport;
mod unprocessable;

pub use amqp::{AmqpError, AmqpErrorKind, Mismatch};
pub use api::{AccessProblem, ApiError, ApiErrorKind};
pub use topology::{Position, TopologyError, TopologyErrorKind};
pub use transport::{TransportError, TransportErrorKind};
pub use unprocessable::Unprocessable;

use crate::version::Version;

/// The result of anything that Lagomorph does.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call or an analysis failed. No variant holds a secret.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No whole response arrived.
    #[error(transparent)]
    Transport(#[from] TransportError),
    /// The broker answered with a refusal or a failure.
    #[error(transparent)]
    Api(#[from] ApiError),
    /// The response is not what the management API sends.
    #[error(transparent)]
    Malformed(#[from] MalformedResponse),
    /// Something failed over AMQP.
    #[error(transparent)]
    Amqp(#[from] AmqpError),
    /// A call that is unsafe to repeat failed after it may have reached the broker.
    #[error("the outcome is unknown, and the call is not safe to repeat: {0}")]
    OutcomeUnknown(Box<Error>),
    /// The broker's version lacks this call. It was not sent.
    #[error("{call} needs RabbitMQ {needs} or later, and this broker is {broker}")]
    #[non_exhaustive]
    Unsupported {
        /// The method and path.
        call: String,
        /// The first version that has the call.
        needs: Version,
        /// The broker's version, detected or pinned.
        broker: Version,
    },
    /// A setting, name or value was refused before anything was sent.
    #[error("{0}")]
    InvalidInput(String),
    /// A message can never be handled, as when its body cannot be parsed.
    // It is the source, and not transparent, so that it is still found inside an error that hides this one's type.
    #[error("{0}")]
    Unprocessable(#[from] Unprocessable),
    /// Definitions, a capture or a topology could not be read or analysed.
    #[error(transparent)]
    Topology(#[from] TopologyError),
}

impl Error {
    /// How the broker refused, if it did.
    pub fn api_kind(&self) -> Option<ApiErrorKind> {
        match self {
            Self::Api(error) => Some(error.kind),
            _ => None,
        }
    }

    /// How it failed over AMQP, if it did.
    pub fn amqp_kind(&self) -> Option<AmqpErrorKind> {
        match self {
            Self::Amqp(error) => Some(error.kind),
            _ => None,
        }
    }

    /// For a request that the management API refused, whether the password, a tag or a permission is the cause.
    pub fn access_problem(&self) -> Option<AccessProblem> {
        match self {
            Self::Api(error) => error.access_problem,
            _ => None,
        }
    }

    /// For a request that was refused over AMQP, how it differs from what the broker has.
    pub fn mismatch(&self) -> Option<&Mismatch> {
        match self {
            Self::Amqp(error) => error.mismatch.as_deref(),
            _ => None,
        }
    }

    /// Whether the object, its vhost or the plugin that serves the route is missing.
    pub fn is_not_found(&self) -> bool {
        self.api_kind() == Some(ApiErrorKind::NotFound) || self.amqp_kind() == Some(AmqpErrorKind::NotFound)
    }

    /// Whether the object exists with other properties than those that were declared.
    pub fn is_conflict(&self) -> bool {
        self.api_kind() == Some(ApiErrorKind::Conflict) || self.amqp_kind() == Some(AmqpErrorKind::Conflict)
    }

    /// Whether the same call may succeed later: the broker was away, slow or overloaded, or a queue was full.
    ///
    /// It is false for [`OutcomeUnknown`](Self::OutcomeUnknown), where a second try could act twice. A message whose
    /// publish has failed may still have arrived, so sending it again can make a duplicate.
    pub fn is_retryable(&self) -> bool {
        match self {
            Self::Transport(error) => {
                matches!(error.kind, TransportErrorKind::Timeout | TransportErrorKind::Connection)
            }
            Self::Api(error) => {
                error.is_nack() || matches!(error.kind, ApiErrorKind::Unavailable | ApiErrorKind::TooManyRequests)
            }
            Self::Amqp(error) => {
                matches!(error.kind, AmqpErrorKind::Connection | AmqpErrorKind::Timeout | AmqpErrorKind::Nacked)
            }
            _ => false,
        }
    }
}

impl ApiErrorKind {
    /// An [`Error`] of this kind, such as a test double for a client would return.
    ///
    /// ```
    /// # use lagomorph_core::error::ApiErrorKind;
    /// assert!(ApiErrorKind::Conflict.because("inequivalent arg 'durable'").is_conflict());
    /// ```
    pub fn because(self, reason: impl std::fmt::Display) -> Error {
        ApiError::new(self, reason).into()
    }
}

impl TransportErrorKind {
    /// An [`Error`] of this kind, such as a test double for a client would return.
    pub fn because(self, detail: impl std::fmt::Display) -> Error {
        TransportError::new(self, detail).into()
    }
}

impl AmqpErrorKind {
    /// An [`Error`] of this kind, such as a test double for a connection would return.
    ///
    /// ```
    /// # use lagomorph_core::error::AmqpErrorKind;
    /// assert!(AmqpErrorKind::NotFound.because("no queue 'orders'").is_not_found());
    /// ```
    pub fn because(self, reason: impl std::fmt::Display) -> Error {
        AmqpError::new(self, reason).into()
    }
}

/// A response that could not be decoded.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{method} {path}: malformed response at `{json_path}`: {cause}")]
#[non_exhaustive]
pub struct MalformedResponse {
    /// The request's method.
    pub method: http::Method,
    /// The request's path, from `/api`.
    pub path: String,
    /// Where in the body decoding stopped, such as `items[3].name`. The whole body is `.`.
    pub json_path: String,
    /// What was wrong there.
    pub cause: String,
}
