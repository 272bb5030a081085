//! lapin's errors, in the family's terms.

use lagomorph_core::Error;
use lagomorph_core::error::AmqpErrorKind as Kind;
use lapin::ErrorKind;

pub(super) fn translate(error: lapin::Error) -> Error {
    match error.kind() {
        ErrorKind::ProtocolError(refusal) => {
            let reason = refusal.get_message().as_str();
            let kind = match refusal.get_id() {
                // A node that is stopping or starting says these.
                320 | 541 => Kind::Connection,
                403 | 530 => Kind::AccessRefused,
                404 => Kind::NotFound,
                405 => Kind::Locked,
                406 if reason.contains("- inequivalent arg") => Kind::Conflict,
                406 => Kind::PreconditionFailed,
                _ => Kind::Protocol,
            };
            kind.because(reason.split_once(" - ").map_or(reason, |(_code, words)| words))
        }
        // Its own words would quote the bytes.
        ErrorKind::ParsingError(_) | ErrorKind::InvalidProtocolVersion(_) => Kind::Protocol
            .because("the peer does not speak AMQP 0-9-1, or a message has a key or property that is not UTF-8"),
        ErrorKind::SerialisationError(_) => {
            Error::InvalidInput("the headers or arguments do not fit in one AMQP frame, or a name holds a NUL".into())
        }
        ErrorKind::ChannelsLimitReached => Kind::Protocol.because(error),
        ErrorKind::IOError(cause) => Kind::Connection.because(cause),
        _ => Kind::Connection.because(error),
    }
}

/// The same error, with where or why it matters.
pub(super) fn explained(error: Error, context: impl std::fmt::Display) -> Error {
    match error {
        Error::Amqp(error) => error.kind.because(format_args!("{context}: {}", error.reason)),
        other => other,
    }
}

/// Whether the request may have been carried out all the same.
pub(super) fn is_cut_off(error: &Error) -> bool {
    matches!(error.amqp_kind(), Some(Kind::Connection | Kind::Timeout))
}

/// For a request that is not safe to repeat.
pub(super) fn unknown_if_cut_off(error: Error) -> Error {
    if is_cut_off(&error) { Error::OutcomeUnknown(Box::new(error)) } else { error }
}
