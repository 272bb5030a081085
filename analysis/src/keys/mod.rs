//! Exact sets of routing keys.

mod pattern;
mod search;
mod term;

use std::fmt;

pub(crate) use pattern::{Pattern, Token, has_wildcard, words};
pub use search::Example;
pub(crate) use term::Term;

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
pub struct KeySet {
    pub(crate) terms: Vec<Term>,
}

impl KeySet {
    /// Every key.
    pub fn all() -> Self {
        Self::of([Term::default()])
    }

    /// One key, in which `*` and `#` are plain text.
    pub fn exact(key: &str) -> Self {
        Self::of([Term::exact(key.into())])
    }

    /// The keys that a topic binding matches.
    pub fn topic(pattern: &str) -> Self {
        Self::of(Term::default().and(&Pattern::topic(pattern.into())))
    }

    pub(crate) fn of(terms: impl IntoIterator<Item = Term>) -> Self {
        let mut seen = crate::text::Set::default();
        let terms: Vec<_> = terms.into_iter().filter(|term| seen.insert(term.clone())).collect();
        Self { terms: if seen.contains(&Term::default()) { vec![Term::default()] } else { terms } }
    }

    /// Whether the key is in the set.
    pub fn contains(&self, key: &str) -> bool {
        self.terms.iter().any(|term| term.contains(key))
    }

    /// A member, if there is one.
    pub fn example(&self) -> Example {
        let mut fallback = Example::None;
        for term in &self.terms {
            match term.example() {
                Example::None => {}
                Example::Undecided => fallback = Example::Undecided,
                found => return found,
            }
        }
        fallback
    }

    /// The keys in either set.
    pub fn union(&self, other: &Self) -> Self {
        Self::of(self.terms.iter().chain(&other.terms).cloned())
    }

    /// The keys in both sets.
    pub fn intersection(&self, other: &Self) -> Self {
        Self::of(self.terms.iter().flat_map(|own| other.terms.iter().filter_map(|term| own.intersection(term))))
    }

    /// The keys in this set and not in the other.
    pub fn difference(&self, other: &Self) -> Self {
        Self::of(self.terms.iter().flat_map(|term| remainder(term, &other.terms, usize::MAX).unwrap_or_default()))
    }
}

/// What is left of `whole` without `parts`. `None` if that takes more than `budget` steps.
pub(crate) fn remainder(whole: &Term, parts: &[Term], mut budget: usize) -> Option<Vec<Term>> {
    if parts.iter().any(|part| part.plainly_covers(whole)) {
        return Some(Vec::new());
    }
    // Most parts are one binding's pattern, and any number of those can go in one step.
    let (simple, others): (Vec<_>, Vec<_>) = parts.iter().partition(|part| part.as_narrowing_of(whole).is_some());
    let mut left = Vec::from_iter(whole.and_not(simple.iter().filter_map(|part| part.as_narrowing_of(whole)).cloned()));
    for part in others {
        budget = budget.checked_sub(left.iter().map(|term| (term.size() + 1) * (part.size() + 1)).sum())?;
        left = left.iter().flat_map(|term| term.difference(part)).collect();
    }
    Some(left)
}

impl fmt::Display for KeySet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 6;
        let shown: Vec<_> = self.terms.iter().take(SHOWN).map(Term::to_string).collect();
        match self.terms.len() {
            0 => f.write_str("no key"),
            1..=SHOWN => f.write_str(&shown.join(" or ")),
            count => write!(f, "{} or {} more", shown.join(" or "), count - SHOWN),
        }
    }
}
