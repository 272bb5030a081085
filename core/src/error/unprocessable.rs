//! The failure of a handler that trying again cannot mend.

use std::error::Error as StdError;
use std::fmt;
use std::sync::Arc;

/// Why a message can never be handled. A server that finds this among the causes of an error parks the command at once.
///
/// It stands in for the error that it was made from, with the same words and the same causes.
#[derive(Debug, Clone)]
pub struct Unprocessable(Arc<dyn StdError + Send + Sync>);

impl Unprocessable {
    /// Marks an error, or a sentence, as final.
    pub fn new(cause: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        Self(cause.into().into())
    }
}

impl fmt::Display for Unprocessable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl StdError for Unprocessable {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.0.source()
    }
}
