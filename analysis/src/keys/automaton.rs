//! The exhaustive search for a key of a set.
//!
//! It builds keys word by word. After each word, what the rest of the key must satisfy is again a formula: Brzozowski's
//! derivative. Equal formulas are stored once, so all the beginnings that leave the same demand are searched as one.

use std::collections::VecDeque;

use indexmap::IndexSet;

use super::formula::{Keys, Operator};
use super::pattern::{Pattern, Token};
use crate::budget::{Budget, TooHard};
use crate::text::{Map, Set};

/// One search gets this fraction of its budget, so that it cannot use up the steps of all the others.
const SHARE_OF_BUDGET: u64 = 10;

/// Making or looking up a demand takes about as long as this many comparisons of words.
const STEPS_PER_DEMAND: usize = 4;

/// A position among the demands of a search.
pub(super) type Id = usize;

pub(super) const IMPOSSIBLE: Id = 0;
const ANYTHING: Id = 1;
const END: Id = 2;

/// What the rest of a key must be.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Demand<'a> {
    Impossible,
    Anything,
    End,
    /// A token of a pattern, and then the rest of that pattern.
    Then(Token<'a>, Id),
    /// Sorted operands.
    Combined(Operator, Vec<Id>),
}

/// The key of a set that has the fewest words. `other_word` is one that none of its patterns names.
pub(super) fn shortest_key(keys: &Keys, other_word: &str, budget: &Budget) -> Result<Option<String>, TooHard> {
    let mut search = Search::new(budget);
    let start = search.start(keys)?;
    search.run(start, other_word)
}

pub(super) struct Search<'a> {
    demands: IndexSet<Demand<'a>, foldhash::fast::RandomState>,
    /// For each demand, whether a key that has no more words meets it.
    may_end: Vec<bool>,
    compiled: Map<&'a Keys, Id>,
    derived: Map<(Id, &'a str), Id>,
    steps: u64,
    budget: &'a Budget,
}

/// How the search first came to a demand.
#[derive(Clone, Copy)]
struct Origin<'a> {
    before: Id,
    word: &'a str,
}

/// Which of the words that patterns name next are of interest.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Words {
    /// A word that only excluded patterns name is no better than any other.
    Helpful,
    All,
}

impl<'a> Search<'a> {
    pub fn new(budget: &'a Budget) -> Self {
        Self {
            demands: IndexSet::from_iter([Demand::Impossible, Demand::Anything, Demand::End]),
            may_end: vec![false, true, true],
            compiled: Map::default(),
            derived: Map::default(),
            steps: 0,
            budget,
        }
    }

    /// What a set demands of a whole key.
    pub fn start(&mut self, keys: &'a Keys) -> Result<Id, TooHard> {
        let wanted = self.compile(keys)?;
        // A key of one empty word cannot be written, since the empty key has no words.
        let one_empty_word = self.then(Token::Word(""), END)?;
        let writable = self.not(one_empty_word)?;
        self.combine(Operator::AllOf, vec![wanted, writable])
    }

    pub fn may_end(&self, demand: Id) -> bool {
        self.may_end[demand]
    }

    /// The words that may make a difference next. All others have the same effect.
    pub fn named_words(&mut self, demand: Id) -> Result<Vec<&'a str>, TooHard> {
        self.next_words(demand, Words::All)
    }

    fn run(&mut self, start: Id, other_word: &'a str) -> Result<Option<String>, TooHard> {
        let mut origins = Map::<Id, Origin<'a>>::default();
        let mut pending = VecDeque::from([start]);
        while let Some(demand) = pending.pop_front() {
            if self.may_end[demand] {
                let way_back = std::iter::successors(origins.get(&demand), |origin| origins.get(&origin.before));
                let mut words: Vec<_> = way_back.map(|origin| origin.word).collect();
                words.reverse();
                return Ok(Some(words.join(".")));
            }
            for word in [other_word].into_iter().chain(self.next_words(demand, Words::Helpful)?) {
                let next = self.derive(demand, word)?;
                if next != IMPOSSIBLE && next != start && !origins.contains_key(&next) {
                    origins.insert(next, Origin { before: demand, word });
                    pending.push_back(next);
                }
            }
        }
        Ok(None)
    }

    fn next_words(&mut self, demand: Id, which: Words) -> Result<Vec<&'a str>, TooHard> {
        let mut words = IndexSet::<_, foldhash::fast::RandomState>::default();
        let mut seen = Set::default();
        let mut pending = vec![(demand, true)];
        while let Some((id, is_wanted)) = pending.pop() {
            self.spend(1)?;
            match &self.demands[id] {
                _ if !seen.insert((id, is_wanted)) => {}
                Demand::Then(Token::Word(word), _) if is_wanted || which == Words::All => {
                    words.insert(*word);
                }
                Demand::Then(Token::Many, rest) => pending.push((*rest, is_wanted)),
                Demand::Combined(operator, operands) => {
                    let is_wanted = is_wanted != (*operator == Operator::Not);
                    pending.extend(operands.iter().rev().map(|&operand| (operand, is_wanted)));
                }
                _ => {}
            }
        }
        Ok(words.into_iter().collect())
    }

    /// What is still demanded after one more word.
    pub fn derive(&mut self, id: Id, word: &'a str) -> Result<Id, TooHard> {
        self.spend(1)?;
        match self.demands[id] {
            Demand::Impossible | Demand::End => Ok(IMPOSSIBLE),
            Demand::Anything => Ok(ANYTHING),
            Demand::Then(Token::Word(wanted), rest) => Ok(if wanted == word { rest } else { IMPOSSIBLE }),
            Demand::Then(Token::One, rest) => Ok(rest),
            Demand::Then(Token::Many, rest) => match self.derive(rest, word)? {
                IMPOSSIBLE => Ok(id),
                past_it => self.combine(Operator::AnyOf, vec![id, past_it]),
            },
            Demand::Combined(operator, ref operands) => {
                if let Some(&known) = self.derived.get(&(id, word)) {
                    return Ok(known);
                }
                let mut operands = operands.clone();
                for operand in &mut operands {
                    *operand = self.derive(*operand, word)?;
                }
                let derived = self.combine(operator, operands)?;
                self.derived.insert((id, word), derived);
                Ok(derived)
            }
        }
    }

    fn compile(&mut self, keys: &'a Keys) -> Result<Id, TooHard> {
        if let Some(&known) = self.compiled.get(keys) {
            return Ok(known);
        }
        let id = match keys {
            Keys::Nothing => IMPOSSIBLE,
            Keys::All => ANYTHING,
            Keys::Matching(pattern) => self.compile_pattern(pattern)?,
            Keys::Combined(formula) => {
                let operands =
                    formula.operands.iter().map(|operand| self.compile(operand)).collect::<Result<_, _>>()?;
                self.combine(formula.operator, operands)?
            }
        };
        self.compiled.insert(keys, id);
        Ok(id)
    }

    fn compile_pattern(&mut self, pattern: &'a Pattern) -> Result<Id, TooHard> {
        pattern.tokens().rev().try_fold(END, |rest, token| self.then(token, rest))
    }

    fn then(&mut self, token: Token<'a>, rest: Id) -> Result<Id, TooHard> {
        match (token, &self.demands[rest]) {
            (Token::Many, Demand::End | Demand::Anything) => Ok(ANYTHING),
            (Token::Many, Demand::Then(Token::Many, _)) => Ok(rest),
            _ => self.store(Demand::Then(token, rest), token == Token::Many && self.may_end[rest]),
        }
    }

    fn not(&mut self, id: Id) -> Result<Id, TooHard> {
        match &self.demands[id] {
            Demand::Impossible => Ok(ANYTHING),
            Demand::Anything => Ok(IMPOSSIBLE),
            Demand::Combined(Operator::Not, operands) => Ok(operands[0]),
            _ => self.store(Demand::Combined(Operator::Not, vec![id]), !self.may_end[id]),
        }
    }

    /// Flattens and sorts the operands. Without that, a formula would have endlessly many derivatives.
    fn combine(&mut self, operator: Operator, operands: Vec<Id>) -> Result<Id, TooHard> {
        let (neutral, decisive) = match operator {
            Operator::Not => return self.not(operands[0]),
            Operator::AnyOf => (IMPOSSIBLE, ANYTHING),
            Operator::AllOf => (ANYTHING, IMPOSSIBLE),
        };
        let mut flat = Vec::with_capacity(operands.len());
        for operand in operands.into_iter().filter(|&operand| operand != neutral) {
            match &self.demands[operand] {
                Demand::Combined(inner, nested) if *inner == operator => flat.extend(nested),
                _ => flat.push(operand),
            }
        }
        self.spend(flat.len())?;
        flat.sort_unstable();
        flat.dedup();
        let contradicts_another = |&operand: &Id| match &self.demands[operand] {
            Demand::Combined(Operator::Not, negated) => flat.binary_search(&negated[0]).is_ok(),
            _ => false,
        };
        if flat.contains(&decisive) || flat.iter().any(contradicts_another) {
            return Ok(decisive);
        }
        if flat.len() <= 1 {
            return Ok(flat.pop().unwrap_or(neutral));
        }
        let may_end = match operator {
            Operator::AnyOf => flat.iter().any(|&operand| self.may_end[operand]),
            _ => flat.iter().all(|&operand| self.may_end[operand]),
        };
        self.store(Demand::Combined(operator, flat), may_end)
    }

    fn store(&mut self, demand: Demand<'a>, may_end: bool) -> Result<Id, TooHard> {
        self.spend(STEPS_PER_DEMAND)?;
        let (id, is_new) = self.demands.insert_full(demand);
        if is_new {
            self.may_end.push(may_end);
        }
        Ok(id)
    }

    fn spend(&mut self, steps: usize) -> Result<(), TooHard> {
        self.steps += steps as u64;
        if self.steps > self.budget.limit() / SHARE_OF_BUDGET {
            Err(self.budget.give_up())
        } else {
            self.budget.spend(steps)
        }
    }
}
