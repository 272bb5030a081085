//! Exact sets of routing keys.
//!
//! A set is a formula over the patterns of bindings. Formulas share their parts, so the keys that come down a ladder of
//! `n` exchanges take `n` nodes and not `2ⁿ` terms. No set is ever listed: a question is answered by searching for one key.

mod algebra;
mod automaton;
mod formula;
mod index;
mod pattern;
mod search;
mod sieve;
mod wording;

use std::fmt;

pub(crate) use formula::{Keys, digest};
pub(crate) use index::Index;
pub(crate) use pattern::{Pattern, Token, has_wildcard};
pub(crate) use sieve::{Sieve, Sought};

use crate::budget::{Budget, TooHard};

/// The steps that one method of a [`KeySet`] may take to tidy its result or to find a member.
const STEPS_PER_CALL: u64 = 20_000_000;

/// A set of routing keys, which may be infinite. The default is the empty set.
///
/// ```
/// # use lagomorph_analysis::{Example, KeySet};
/// let unbound = KeySet::topic("order.#").difference(&KeySet::topic("*.created"));
/// assert!(unbound.contains("order.paid") && !unbound.contains("order.created"));
/// assert_eq!(KeySet::topic("a.*").intersection(&KeySet::topic("*.b")).example(), Example::Key("a.b".into()));
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct KeySet(pub(crate) Keys);

/// Whether a set of keys has a member.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Example {
    /// It has this one.
    Key(String),
    /// It is empty.
    None,
    /// The search hit its limit, so it may or may not be empty.
    Undecided,
}

impl Example {
    /// The key, if one was found.
    pub fn key(self) -> Option<String> {
        if let Self::Key(key) = self { Some(key) } else { None }
    }
}

impl KeySet {
    /// Every key.
    pub fn all() -> Self {
        Self(Keys::All)
    }

    /// One key, in which `*` and `#` are plain text.
    pub fn exact(key: &str) -> Self {
        Self(Keys::exact(key.into()))
    }

    /// The keys that a topic binding matches.
    pub fn topic(pattern: &str) -> Self {
        Self(Pattern::topic(pattern.into()).into())
    }

    /// Whether the key is in the set.
    pub fn contains(&self, key: &str) -> bool {
        self.0.contains(key, &Budget::unlimited()) == Ok(true)
    }

    /// A member, if there is one.
    pub fn example(&self) -> Example {
        match self.0.example(&Budget::new(STEPS_PER_CALL)) {
            Ok(Some(key)) => Example::Key(key),
            Ok(None) => Example::None,
            Err(TooHard) => Example::Undecided,
        }
    }

    /// The keys in either set.
    pub fn union(&self, other: &Self) -> Self {
        Self(Keys::any_of([self.0.clone(), other.0.clone()]))
    }

    /// The keys in both sets.
    pub fn intersection(&self, other: &Self) -> Self {
        let tidy = self.0.intersection(&other.0, &Budget::new(STEPS_PER_CALL));
        Self(tidy.unwrap_or_else(|TooHard| Keys::all_of(vec![self.0.clone(), other.0.clone()])))
    }

    /// The keys in this set and not in the other.
    pub fn difference(&self, other: &Self) -> Self {
        let tidy = self.0.difference(&other.0, &Budget::new(STEPS_PER_CALL));
        Self(tidy.unwrap_or_else(|TooHard| Keys::all_of(vec![self.0.clone(), other.0.complement()])))
    }
}

/// A long list of patterns ends in a count. The alternate form, `{:#}`, names them all.
impl fmt::Display for KeySet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
