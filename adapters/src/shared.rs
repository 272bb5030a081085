//! What every adapter decides alike.

use lagomorph_core::error::{TransportError, TransportErrorKind};
use std::error::Error;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::time::Duration;

/// The broker closes a connection after 5 idle seconds, and a request must not race with that.
pub(crate) const MAX_IDLE: Duration = Duration::from_secs(3);

pub(crate) fn seed() -> u64 {
    RandomState::new().hash_one(())
}

pub(crate) fn timed_out() -> TransportError {
    TransportError::new(TransportErrorKind::Timeout, "no whole response before the deadline")
}

/// Judges an error by its innermost cause, since HTTP clients wrap it in words such as "error sending request".
pub(crate) fn classify(mut error: &(dyn Error + 'static)) -> TransportError {
    while let Some(cause) = cause_of(error) {
        error = cause;
    }
    let failure = |kind| TransportError::new(kind, error);
    match (error.downcast_ref(), error.downcast_ref().map(io::Error::kind)) {
        (Some(rustls::Error::InvalidCertificate(_)), _) => failure(TransportErrorKind::Tls).before_sending(),
        (Some(_), _) => failure(TransportErrorKind::Tls),
        (None, Some(ErrorKind::ConnectionRefused)) => failure(TransportErrorKind::Connection).before_sending(),
        (None, Some(ErrorKind::TimedOut)) => failure(TransportErrorKind::Timeout),
        (None, _) => failure(TransportErrorKind::Connection),
    }
}

fn cause_of<'e>(error: &'e (dyn Error + 'static)) -> Option<&'e (dyn Error + 'static)> {
    match error.downcast_ref::<io::Error>() {
        // Its `source` skips the error that it wraps.
        Some(error) => Some(error.get_ref()?),
        None if error.is::<rustls::Error>() => None,
        None => error.source(),
    }
}
