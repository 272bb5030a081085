//! How a set of keys is held, and whether a key is in it.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::index::Index;
use super::pattern::{Pattern, cost};
use crate::budget::{Budget, TooHard};
use crate::text::{Map, Name, Set};

/// Formulas are walked by recursion, so a deeper one counts as too hard.
const MOST_DEPTH: u32 = 300;

/// A set of routing keys. Two that are equal hold the same keys; two that differ may do so too.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) enum Keys {
    #[default]
    Nothing,
    All,
    Matching(Pattern),
    Combined(Arc<Formula>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Operator {
    AnyOf,
    AllOf,
    /// It has one operand.
    Not,
}

pub(crate) struct Formula {
    pub(super) operator: Operator,
    pub(super) operands: Vec<Keys>,
    /// Stands for the whole formula in comparisons, which would otherwise visit a shared part once for each path to it.
    digest: u128,
    depth: u32,
    /// Whether some operand has no [bound](Keys::bound). A wide union is asked that by every search that it is in.
    has_unbounded_operand: bool,
    /// Boxed, since most formulas of a large estate are never asked anything.
    memo: OnceLock<Box<Memo>>,
}

/// What has been worked out about a formula.
#[derive(Default)]
struct Memo {
    example: OnceLock<String>,
    lookup: OnceLock<Box<Lookup>>,
}

impl Formula {
    /// A member, once one has been found.
    pub(super) fn example(&self) -> &OnceLock<String> {
        &self.memo().example
    }

    fn memo(&self) -> &Memo {
        self.memo.get_or_init(Box::default)
    }
}

/// Makes the operands of a wide formula quick to search.
struct Lookup {
    operands: Set<Keys>,
    positions: Index<usize>,
}

impl From<Pattern> for Keys {
    fn from(pattern: Pattern) -> Self {
        if pattern.matches_everything() { Self::All } else { Self::Matching(pattern) }
    }
}

impl Keys {
    pub fn exact(key: Name) -> Self {
        Self::Matching(Pattern::exact(key))
    }

    /// The keys in any of these sets.
    pub fn any_of(sets: impl IntoIterator<Item = Self>) -> Self {
        let mut sets: SmallVec<[Self; 2]> = sets.into_iter().filter(|set| !set.is_nothing()).collect();
        if sets.contains(&Self::All) {
            return Self::All;
        }
        if sets.len() <= 1 {
            return sets.pop().unwrap_or(Self::Nothing);
        }
        if sets.iter().all(|set| *set == sets[0]) {
            return sets.swap_remove(0);
        }
        if let [Self::Matching(_), Self::Matching(_)] = sets[..] {
            return Self::combine(Operator::AnyOf, sets.into_vec());
        }
        let count = sets.iter().map(|set| set.parts().len()).sum();
        let mut seen = Set::with_capacity_and_hasher(count, Default::default());
        let mut parts: Vec<_> = sets.iter().flat_map(Self::parts).filter(|&part| seen.insert(part)).collect();
        // A part that only narrows another adds nothing.
        parts.retain(|part| part.conditions().len() == 1 || !part.conditions().iter().any(|own| seen.contains(own)));
        Self::combine(Operator::AnyOf, parts.into_iter().cloned().collect())
    }

    /// The keys in all of these sets, with no attempt to simplify.
    pub(super) fn all_of(sets: Vec<Self>) -> Self {
        if sets.contains(&Self::Nothing) {
            return Self::Nothing;
        }
        let mut seen = Set::default();
        let conditions = sets.iter().flat_map(Self::conditions).filter(|&condition| seen.insert(condition));
        Self::combine(Operator::AllOf, conditions.cloned().collect())
    }

    /// The keys that are not in this set.
    pub fn complement(&self) -> Self {
        match (self, self.excluded()) {
            (Self::Nothing, _) => Self::All,
            (Self::All, _) => Self::Nothing,
            (_, Some(excluded)) => excluded.clone(),
            (_, None) => Self::combine(Operator::Not, vec![self.clone()]),
        }
    }

    fn combine(operator: Operator, mut operands: Vec<Self>) -> Self {
        if operator != Operator::Not && operands.len() <= 1 {
            return operands.pop().unwrap_or(if operator == Operator::AllOf { Self::All } else { Self::Nothing });
        }
        // A sum does not depend on the order of the operands.
        let sum = operands.iter().map(digest).fold(0, u128::wrapping_add);
        Self::Combined(Arc::new(Formula {
            operator,
            digest: digest(&(operator, sum)),
            depth: 1 + operands.iter().map(Self::depth).max().unwrap_or(0),
            has_unbounded_operand: operands.iter().any(|operand| operand.bound().is_none()),
            operands,
            memo: OnceLock::new(),
        }))
    }

    pub fn is_nothing(&self) -> bool {
        matches!(self, Self::Nothing)
    }

    /// Its one key, if it is written as a single key.
    pub fn as_exact(&self) -> Option<&Name> {
        self.as_pattern()?.as_exact()
    }

    pub fn as_pattern(&self) -> Option<&Pattern> {
        if let Self::Matching(pattern) = self { Some(pattern) } else { None }
    }

    pub(super) fn as_formula(&self, operator: Operator) -> Option<&Formula> {
        match self {
            Self::Combined(formula) if formula.operator == operator => Some(formula),
            _ => None,
        }
    }

    /// The sets that it is the union of.
    pub fn parts(&self) -> &[Self] {
        match self.as_formula(Operator::AnyOf) {
            Some(formula) => &formula.operands,
            None if self.is_nothing() => &[],
            None => std::slice::from_ref(self),
        }
    }

    /// The sets that it is the intersection of.
    pub(super) fn conditions(&self) -> &[Self] {
        match self.as_formula(Operator::AllOf) {
            Some(formula) => &formula.operands,
            None if *self == Self::All => &[],
            None => std::slice::from_ref(self),
        }
    }

    /// The set that it is the complement of, if it is written so.
    pub(super) fn excluded(&self) -> Option<&Self> {
        self.as_formula(Operator::Not)?.operands.first()
    }

    /// The patterns among its conditions. Each of its keys matches them all.
    pub(super) fn patterns(&self) -> impl Iterator<Item = &Pattern> + Clone {
        self.conditions().iter().filter_map(Self::as_pattern)
    }

    /// A pattern that each of its keys matches.
    pub(super) fn bound(&self) -> Option<&Pattern> {
        self.patterns().last()
    }

    /// Whether it is a union, and some part of it has no [bound](Self::bound).
    pub(super) fn has_unbounded_part(&self) -> bool {
        self.as_formula(Operator::AnyOf).is_some_and(|union| union.has_unbounded_operand)
    }

    /// Whether `part` is one of its [parts](Self::parts).
    pub(super) fn has_part(&self, part: &Self) -> bool {
        match self.lookup() {
            Some(lookup) => lookup.operands.contains(part),
            None => self.parts().contains(part),
        }
    }

    /// Its parts, less some that share no key with the pattern.
    pub(super) fn parts_near(&self, pattern: Option<&Pattern>, budget: &Budget) -> Result<Vec<&Self>, TooHard> {
        let parts = self.parts();
        let Some((pattern, lookup)) = pattern.and_then(|pattern| Some((pattern, self.lookup()?))) else {
            budget.spend(parts.len())?;
            return Ok(parts.iter().collect());
        };
        let positions = lookup.positions.candidates(&[pattern], budget)?;
        Ok(positions.into_iter().map(|position| &parts[position]).collect())
    }

    /// Files an item under each of its parts.
    pub fn file_in<T: Copy + Ord>(&self, index: &mut Index<T>, item: T) {
        for part in self.parts() {
            match part.bound() {
                Some(pattern) => index.add(item, pattern),
                None => index.add_unbounded(item),
            }
        }
    }

    /// Every item that may share a key with it, in order. `None` if it is too wide for a lookup to help.
    pub fn candidates_in<T: Copy + Ord>(&self, index: &Index<T>, budget: &Budget) -> Result<Option<Vec<T>>, TooHard> {
        if self.is_wide() {
            return Ok(None);
        }
        let bounds: Option<Vec<_>> = self.parts().iter().map(Self::bound).collect();
        bounds.map(|patterns| index.candidates(&patterns, budget)).transpose()
    }

    fn lookup(&self) -> Option<&Lookup> {
        let formula = self.as_formula(Operator::AnyOf).filter(|_| self.is_wide())?;
        Some(formula.memo().lookup.get_or_init(|| {
            let mut positions = Index::new();
            for (position, part) in formula.operands.iter().enumerate() {
                part.file_in(&mut positions, position);
            }
            Box::new(Lookup { operands: formula.operands.iter().cloned().collect(), positions })
        }))
    }

    /// Whether it has so many parts that they are better looked up than read through.
    pub(super) fn is_wide(&self) -> bool {
        self.parts().len() > Index::<usize>::FEW
    }

    fn depth(&self) -> u32 {
        if let Self::Combined(formula) = self { formula.depth } else { 0 }
    }

    pub(super) fn check_depth(&self, budget: &Budget) -> Result<(), TooHard> {
        if self.depth() > MOST_DEPTH { Err(budget.give_up()) } else { Ok(()) }
    }

    pub fn contains(&self, key: &str, budget: &Budget) -> Result<bool, TooHard> {
        Membership { key, budget, known: Map::default() }.holds(self)
    }
}

/// Tests one key against a formula, and each shared part of it only once.
struct Membership<'a> {
    key: &'a str,
    budget: &'a Budget,
    known: Map<u128, bool>,
}

impl Membership<'_> {
    fn holds(&mut self, keys: &Keys) -> Result<bool, TooHard> {
        let formula = match keys {
            Keys::Nothing => return Ok(false),
            Keys::All => return Ok(true),
            Keys::Matching(pattern) => return self.budget.spend(cost(pattern)).map(|()| pattern.matches(self.key)),
            Keys::Combined(formula) => formula,
        };
        if let Some(&known) = self.known.get(&formula.digest) {
            return Ok(known);
        }
        let holds = match formula.operator {
            Operator::AnyOf if keys.is_wide() => {
                let key = Pattern::exact(self.key.into());
                self.any_is(true, keys.parts_near(Some(&key), self.budget)?)?
            }
            Operator::AnyOf => self.any_is(true, &formula.operands)?,
            // The condition that was added last is the likeliest to fail, and usually a plain pattern.
            Operator::AllOf => !self.any_is(false, formula.operands.iter().rev())?,
            Operator::Not => !self.any_is(true, &formula.operands)?,
        };
        self.known.insert(formula.digest, holds);
        Ok(holds)
    }

    fn any_is<'k>(&mut self, wanted: bool, sets: impl IntoIterator<Item = &'k Keys>) -> Result<bool, TooHard> {
        for keys in sets {
            self.budget.spend(1)?;
            if self.holds(keys)? == wanted {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// A hash of 128 bits, which is wide enough to stand for the value in comparisons.
pub(crate) fn digest(value: &impl Hash) -> u128 {
    let half = |seed| u128::from(foldhash::quality::FixedState::with_seed(seed).hash_one(value));
    half(1) << 64 | half(2)
}

impl PartialEq for Formula {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

impl Eq for Formula {}

impl Hash for Formula {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.digest.hash(state);
    }
}
