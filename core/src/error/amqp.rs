use crate::redact;

/// A failure over AMQP.
#[derive(Debug, Clone, thiserror::Error)]
#[error("AMQP: {kind}: {reason}")]
#[non_exhaustive]
pub struct AmqpError {
    /// What went wrong.
    pub kind: AmqpErrorKind,
    /// The cause, often in the broker's words.
    pub reason: String,
}

/// The kinds of [`AmqpError`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, thiserror::Error)]
#[non_exhaustive]
pub enum AmqpErrorKind {
    /// The connection could not be made, or broke.
    #[error("connection failed")]
    Connection,
    /// The connection was closed on purpose.
    #[error("closed")]
    Closed,
    /// The broker, or an RPC server, did not answer in time.
    #[error("timed out")]
    Timeout,
    /// The login is wrong, or the user lacks a permission.
    #[error("access refused")]
    AccessRefused,
    /// The queue or the exchange does not exist.
    #[error("not found")]
    NotFound,
    /// The queue is exclusive to another connection.
    #[error("locked")]
    Locked,
    /// The object exists with other properties.
    #[error("conflict")]
    Conflict,
    /// A guard held, or the broker refused a value.
    #[error("precondition failed")]
    PreconditionFailed,
    /// No queue took a message that had to reach one.
    #[error("unroutable")]
    Unroutable,
    /// A queue refused a message, as a full one may.
    #[error("not confirmed")]
    Nacked,
    /// An RPC server's handler failed.
    #[error("the server failed")]
    Remote,
    /// It was not tried, because it could lose messages.
    #[error("refused")]
    WouldLoseMessages,
    /// Anything else.
    #[error("protocol error")]
    Protocol,
}

impl AmqpErrorKind {
    /// An error of this kind.
    #[doc(hidden)]
    pub fn because(self, reason: impl std::fmt::Display) -> super::Error {
        AmqpError { kind: self, reason: redact::text(&reason.to_string()) }.into()
    }
}
