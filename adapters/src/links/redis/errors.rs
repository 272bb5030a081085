//! Redis's errors, and the script's refusals, as the errors that RabbitMQ would give.

use lagomorph_core::Error;
use lagomorph_core::error::AmqpErrorKind as Kind;
use redis::{ErrorKind, RedisError};

/// The error for a command that has failed.
pub fn from_redis(error: RedisError) -> Error {
    // A pipeline reports the errors of all its commands, and the first is the cause.
    let first = error.clone().into_server_errors().and_then(|errors| Some(errors.first()?.1.clone()));
    let error = first.map_or(error, RedisError::from);
    let words = error.detail().unwrap_or_default();
    match (error.code(), kind_of(&error)) {
        (Some("NOTFOUND" | "LOCKED" | "CONFLICT" | "PRECONDITION" | "BURIED"), kind) => kind.because(words),
        (Some(code), kind) => kind.because(format_args!("Redis says: {code} {words}")),
        (None, kind) => kind.because(&error),
    }
}

/// The error for a failed login. It quotes nothing that the server has said, since a server may repeat the password.
pub fn from_login(error: RedisError) -> Error {
    match kind_of(&error) {
        _ if error.is_io_error() => Kind::Connection.because(error),
        Kind::AccessRefused => Kind::AccessRefused.because("Redis refused the login; check the user and the password"),
        Kind::Connection if error.code().is_some() => Kind::Connection.because("Redis is not ready"),
        _ if error.detail().is_some_and(|words| words.starts_with("max number of clients")) => {
            Kind::Connection.because("Redis has as many clients as it allows")
        }
        _ => Kind::Protocol
            .because("the server is not Redis 6.2 or later; check the port, and whether it needs rediss://"),
    }
}

fn kind_of(error: &RedisError) -> Kind {
    match error.code() {
        Some("NOTFOUND") => Kind::NotFound,
        Some("LOCKED") => Kind::Locked,
        Some("CONFLICT") => Kind::Conflict,
        Some("PRECONDITION" | "WRONGTYPE") => Kind::PreconditionFailed,
        Some("NOAUTH" | "WRONGPASS" | "NOPERM") => Kind::AccessRefused,
        // These pass with time, or with a new connection.
        Some("BURIED" | "BUSY" | "LOADING" | "MASTERDOWN" | "MISCONF" | "NOREPLICAS" | "NOSCRIPT" | "READONLY") => {
            Kind::Connection
        }
        Some(_) if error.detail().is_some_and(is_about_a_right) => Kind::AccessRefused,
        Some(_) => Kind::Protocol,
        None if error.kind() == ErrorKind::AuthenticationFailed => Kind::AccessRefused,
        None if error.is_io_error() => Kind::Connection,
        None => Kind::Protocol,
    }
}

/// Inside a script, a missing permission has no code of its own.
fn is_about_a_right(words: &str) -> bool {
    words.contains("ACL failure in script") || words.contains("The user executing the script can't")
}

/// Whether the link is of no more use after this error.
pub fn is_outage(error: &Error) -> bool {
    error.amqp_kind() == Some(Kind::Connection)
}

/// The error for those who share a link that another error has ended.
pub fn as_outage(error: &Error) -> Error {
    match error {
        Error::Amqp(error) => Kind::Connection.because(&error.reason),
        other => Kind::Connection.because(other),
    }
}
