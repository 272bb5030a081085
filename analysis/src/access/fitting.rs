//! Finds a key or a name that a user's patterns allow.

use std::cell::RefCell;

use lagomorph_core::rules::permissions::Grant;

use crate::budget::{Budget, TooHard};
use crate::keys::{Example, Keys, Sieve, Sought};
use crate::text::{Map, distinct};

/// Of a set that is too much for the exact search, the plain examples of so many parts are tried.
const MOST_GUESSES: usize = 32;

/// Users are judged one after another, so only a few compiled expressions are worth keeping.
const MOST_SIEVES: usize = 64;

/// Searches within one budget, and keeps the expressions that it has compiled.
pub(super) struct Fitter<'a> {
    pub budget: &'a Budget,
    sieves: RefCell<Map<String, Option<Sieve>>>,
}

impl<'a> Fitter<'a> {
    pub fn new(budget: &'a Budget) -> Self {
        Self { budget, sieves: RefCell::default() }
    }

    /// A key of the set, or of a binding for it, that a topic permission allows. With none, any key will do.
    pub fn key(&self, keys: &Keys, grant: Option<&Grant>, sought: Sought) -> Example {
        self.try_key(keys, grant, sought).unwrap_or(Example::Undecided)
    }

    fn try_key(&self, keys: &Keys, grant: Option<&Grant>, sought: Sought) -> Result<Example, TooHard> {
        let budget = self.budget;
        let is_allowed = |key: &str| grant.map_or(Some(true), |grant| grant.covers(key));
        if sought == Sought::BindingKey && is_allowed("#") == Some(true) {
            return Ok(Example::Key("#".into()));
        }
        // Only the one key of each part is in question if all parts are single keys.
        let mut is_exhaustive = sought == Sought::Key && keys.parts().len() <= MOST_GUESSES;
        for part in keys.parts().iter().take(MOST_GUESSES) {
            let Some(key) = part.example(budget)? else { continue };
            match is_allowed(&key) {
                Some(true) => return Ok(Example::Key(key)),
                verdict => is_exhaustive &= verdict.is_some() && part.as_exact().is_some(),
            }
        }
        let Some(grant) = grant.filter(|_| !is_exhaustive) else { return Ok(Example::None) };
        let mut sieves = self.sieves.borrow_mut();
        if sieves.len() >= MOST_SIEVES {
            sieves.clear();
        }
        let sieve = sieves.entry(grant.expression().into()).or_insert_with(|| Sieve::new(&[grant.expression()], &[]));
        let Some(sieve) = sieve else { return Ok(Example::Undecided) };
        Ok(confirmed(sieve.find(keys, sought, budget)?, &[grant]))
    }

    /// A name that all these patterns cover, and that matches none of the `unwanted` expressions.
    pub fn name(&self, grants: &[&Grant], unwanted: &[&str]) -> Example {
        let wanted = distinct(grants.iter().map(|grant| grant.expression()));
        match Sieve::new(&wanted, unwanted).map(|mut sieve| sieve.find(&Keys::All, Sought::Key, self.budget)) {
            Some(Ok(found)) => confirmed(found, grants),
            Some(Err(TooHard)) | None => Example::Undecided,
        }
    }
}

/// The search has an engine of its own, so the rule that decides every other question has the last word.
fn confirmed(found: Option<String>, grants: &[&Grant]) -> Example {
    match found {
        Some(text) if grants.iter().all(|grant| grant.covers(&text) == Some(true)) => Example::Key(text),
        Some(_) => Example::Undecided,
        None => Example::None,
    }
}
