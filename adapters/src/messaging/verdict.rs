//! What a handler's error says: its words, with all their causes, and whether to try again.

use std::error::Error as StdError;
use std::fmt;

use lagomorph_core::error::Unprocessable;
use lagomorph_core::{Error, redact};

/// An error can name itself as its own cause, so only this many are followed.
const MOST_CAUSES: usize = 32;

/// The verdict that a command can never succeed. Its server parks it at once, where any other error has it retried.
///
/// It counts inside any error that has it among its causes. [`Message::parse`](crate::amqp::Message::parse) gives it too.
///
/// ```
/// use lagomorph::amqp::{self, Delivery};
///
/// async fn refund(command: Delivery) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
///     let cents: i64 = command.parse()?;
///     let cents = u32::try_from(cents).map_err(amqp::park)?;
///     println!("refunding {cents}");
///     Ok(())
/// }
/// ```
pub fn park(cause: impl Into<Box<dyn StdError + Send + Sync>>) -> Error {
    Unprocessable::new(cause).into()
}

/// What a handler can fail with: any `std::error::Error`, a boxed one, `anyhow::Error` or text.
///
/// `Kind` only keeps the two implementations apart, and is always inferred.
#[diagnostic::on_unimplemented(
    message = "a handler cannot fail with `{Self}`",
    note = "implement `std::error::Error` for it, or turn it into text with `.map_err(|error| error.to_string())`"
)]
pub trait HandlerError<Kind> {
    /// The error, with its chain of causes.
    fn boxed(self) -> Box<dyn StdError>;
}

/// The kind of every [`HandlerError`] but one.
#[derive(Debug)]
pub enum Sendable {}

/// The kind of `Box<dyn Error>`.
#[derive(Debug)]
pub enum NotSendable {}

impl<E: Into<Box<dyn StdError + Send + Sync>>> HandlerError<Sendable> for E {
    fn boxed(self) -> Box<dyn StdError> {
        self.into()
    }
}

impl HandlerError<NotSendable> for Box<dyn StdError> {
    fn boxed(self) -> Box<dyn StdError> {
        self
    }
}

/// How a handler has failed.
#[derive(Debug, Clone)]
pub(super) struct Failure {
    /// The error and each of its causes, without the login of any URI among them.
    pub words: String,
    /// Whether trying again is of no use.
    pub is_final: bool,
}

impl Failure {
    pub fn of<Kind>(error: impl HandlerError<Kind>) -> Self {
        let error = error.boxed();
        if let Some(failure) = error.downcast_ref::<Self>() {
            return failure.clone();
        }
        let mut words = String::new();
        let mut is_final = false;
        for cause in std::iter::successors(Some(error.as_ref()), |&cause| cause.source()).take(MOST_CAUSES) {
            is_final |= cause.is::<Unprocessable>();
            let own_words = cause.to_string();
            // Many errors end with the words of their cause.
            if !words.ends_with(&own_words) {
                words += if words.is_empty() { "" } else { ": " };
                words += &own_words;
            }
        }
        Self { words: redact::text(&words), is_final }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.words)
    }
}

impl StdError for Failure {}
