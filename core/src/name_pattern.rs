//! The regular expression by which a user chooses objects.

use std::str::FromStr;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::rules::Pattern;

/// A regular expression that chooses objects by name. Like a policy's pattern, it may match anywhere in a name.
///
/// ```
/// let pattern: lagomorph_core::NamePattern = r"^orders\.".parse()?;
/// assert!(pattern.accepts("orders.eu")? && !pattern.accepts("old.orders.eu")?);
/// # Ok::<(), lagomorph_core::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct NamePattern {
    text: String,
    compiled: Arc<Pattern>,
}

impl NamePattern {
    /// The expression as it was written.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Whether it matches a name. It fails if it backtracks too much on that name to tell.
    pub fn accepts(&self, name: &str) -> Result<bool> {
        let unusable = || Error::InvalidInput(format!("`{}` cannot be evaluated as a regular expression", self.text));
        self.compiled.matches(name).ok_or_else(unusable)
    }

    /// The items whose names it matches.
    pub(crate) fn keep<T>(&self, items: Vec<T>, name_of: impl Fn(&T) -> &str) -> Result<Vec<T>> {
        let mut kept = Vec::new();
        for item in items {
            if self.accepts(name_of(&item))? {
                kept.push(item);
            }
        }
        Ok(kept)
    }
}

impl FromStr for NamePattern {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let pattern = Self { text: text.into(), compiled: Arc::new(Pattern::new(text)) };
        // The broker's engine refuses a repetition of nothing, and whoever starts with one has a glob in mind.
        if text.starts_with('*') || pattern.accepts("").is_err() {
            return Err(Error::InvalidInput(format!("`{text}` is not a regular expression, such as `^orders\\..*`")));
        }
        Ok(pattern)
    }
}

impl PartialEq for NamePattern {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for NamePattern {}
