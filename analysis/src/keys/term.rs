use smallvec::SmallVec;
use std::fmt;

use super::pattern::Pattern;
use super::search::{self, Example};
use crate::text::Name;

/// The keys that match all of some patterns and none of some others. A single key is always held as just that key.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Term {
    all: SmallVec<[Pattern; 1]>,
    none: Vec<Pattern>,
}

impl Term {
    pub fn exact(key: Name) -> Self {
        Self { all: [Pattern::exact(key)].into(), none: Vec::new() }
    }

    pub fn as_exact(&self) -> Option<&Name> {
        self.all.first()?.as_exact()
    }

    pub fn required(&self) -> &[Pattern] {
        &self.all
    }

    pub fn excluded(&self) -> &[Pattern] {
        &self.none
    }

    pub fn size(&self) -> usize {
        self.all.len() + self.none.len()
    }

    pub fn contains(&self, key: &str) -> bool {
        self.all.iter().all(|pattern| pattern.matches(key)) && !self.none.iter().any(|pattern| pattern.matches(key))
    }

    pub fn example(&self) -> Example {
        self.as_exact().map_or_else(|| search::example(&self.all, &self.none), |key| Example::Key(key.to_string()))
    }

    /// `None` if it is certain that no key is left.
    pub fn and(&self, pattern: &Pattern) -> Option<Self> {
        match (self.as_exact(), pattern.as_exact()) {
            (Some(key), _) => pattern.matches(key).then(|| self.clone()),
            (_, Some(key)) => self.contains(key).then(|| Self::exact(key.clone())),
            _ if pattern.matches_everything() || self.all.contains(pattern) => Some(self.clone()),
            _ if !self.all.iter().all(|own| own.may_overlap(pattern)) => None,
            _ => {
                let mut all = self.all.clone();
                all.push(pattern.clone());
                all.sort();
                Self { all, none: self.none.iter().filter(|other| other.may_overlap(pattern)).cloned().collect() }
                    .unless_empty()
            }
        }
    }

    /// `None` if it is certain that no key is left.
    pub fn and_not(&self, patterns: impl IntoIterator<Item = Pattern>) -> Option<Self> {
        if let Some(key) = self.as_exact() {
            return (!patterns.into_iter().any(|pattern| pattern.matches(key))).then(|| self.clone());
        }
        let mut term = self.clone();
        term.none.extend(patterns.into_iter().filter(|pattern| self.all.iter().all(|own| own.may_overlap(pattern))));
        term.none.sort();
        term.none.dedup();
        if term.none.iter().any(|pattern| pattern.matches_everything() || self.all.contains(pattern)) {
            return None;
        }
        term.unless_empty()
    }

    pub fn intersection(&self, other: &Self) -> Option<Self> {
        other.all.iter().try_fold(self.clone(), |term, pattern| term.and(pattern))?.and_not(other.none.iter().cloned())
    }

    /// The keys of this term that `other` lacks, as terms that do not overlap.
    pub fn difference(&self, other: &Self) -> Vec<Self> {
        if self.intersection(other).is_none() {
            return vec![self.clone()];
        }
        let (mut outside, mut inside) = (Vec::new(), Some(self.clone()));
        for pattern in &other.all {
            outside.extend(inside.as_ref().and_then(|term| term.and_not([pattern.clone()])));
            inside = inside.and_then(|term| term.and(pattern));
        }
        for pattern in &other.none {
            outside.extend(inside.as_ref().and_then(|term| term.and(pattern)));
            inside = inside.and_then(|term| term.and_not([pattern.clone()]));
        }
        outside
    }

    /// A quick test that this term holds all of `other`. It may say no when it does.
    pub fn plainly_covers(&self, other: &Self) -> bool {
        match other.as_exact() {
            Some(key) => self.contains(key),
            None => {
                self.all.iter().all(|own| other.all.contains(own))
                    && self.none.iter().all(|own| other.none.binary_search(own).is_ok())
            }
        }
    }

    /// The one pattern that narrows `wider` to this term, if one does.
    pub fn as_narrowing_of(&self, wider: &Self) -> Option<&Pattern> {
        let mut added = self.all.iter().filter(|pattern| !wider.all.contains(pattern));
        let pattern = added.next().filter(|_| added.next().is_none())?;
        self.none.iter().all(|own| wider.none.binary_search(own).is_ok()).then_some(pattern)
    }

    fn unless_empty(self) -> Option<Self> {
        let has_one_pattern = self.all.len() <= 1 && self.none.is_empty();
        (has_one_pattern || self.example() != Example::None).then_some(self)
    }
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 4;
        let join = |patterns: &[Pattern], word| patterns.iter().map(Pattern::to_string).collect::<Vec<_>>().join(word);
        f.write_str(&if self.all.is_empty() { "any key".into() } else { join(&self.all, " that is also ") })?;
        match self.none.len() {
            0 => Ok(()),
            1..=SHOWN => write!(f, " except {}", join(&self.none, ", ")),
            count => write!(f, " except {} and {} more", join(&self.none[..SHOWN], ", "), count - SHOWN),
        }
    }
}
