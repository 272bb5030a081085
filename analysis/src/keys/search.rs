//! Finds one key of a set: by guessing, which nearly always works, and else by an exhaustive search.

use super::automaton;
use super::formula::{Keys, Operator};
use super::pattern::{Pattern, Token, cost, words};
use crate::budget::{Budget, TooHard};
use crate::text::Set;

/// How often a search may take the parts of a union one by one. Each time multiplies the cases.
const MOST_SPLITS: usize = 2;

/// The word that stands for any other in an example.
const FILLER: &str = "x";

impl Keys {
    /// A member, or `None` if it is empty.
    pub fn example(&self, budget: &Budget) -> Result<Option<String>, TooHard> {
        self.check_depth(budget)?;
        self.search(MOST_SPLITS, budget)
    }

    fn search(&self, splits_left: usize, budget: &Budget) -> Result<Option<String>, TooHard> {
        let formula = match self {
            Self::Nothing => return Ok(None),
            Self::All => return Ok(Some(FILLER.into())),
            Self::Matching(pattern) => return Ok(Some(plainest_key(pattern))),
            Self::Combined(formula) => formula,
        };
        if let Some(key) = formula.example().get() {
            return Ok(Some(key.clone()));
        }
        let found = match formula.operator {
            Operator::AnyOf => first_example(formula.operands.iter().map(|part| part.search(splits_left, budget)))?,
            Operator::AllOf | Operator::Not => self.search_conditions(splits_left, budget)?,
        };
        Ok(found.map(|key| formula.example().get_or_init(|| key).clone()))
    }

    fn search_conditions(&self, splits_left: usize, budget: &Budget) -> Result<Option<String>, TooHard> {
        if let Some(key) = self.guess(budget)? {
            return Ok(Some(key));
        }
        // One part at a time lets an index drop most of a wide union, which the automaton would carry through every state.
        let conditions = self.conditions();
        let has_wide_union = conditions.iter().any(|condition| condition.excluded().unwrap_or(condition).is_wide());
        let unions = conditions.iter().filter(|condition| condition.parts().len() > 1);
        let easiest_to_split = unions.min_by_key(|union| (union.has_unbounded_part(), union.parts().len()));
        match easiest_to_split {
            Some(union) if has_wide_union && splits_left > 0 => {
                let rest = Self::all_of(conditions.iter().filter(|&condition| condition != union).cloned().collect());
                let cases = union.parts().iter();
                first_example(cases.map(|part| part.and(&rest, budget)?.search(splits_left - 1, budget)))
            }
            _ => automaton::shortest_key(self, &self.unused_word(budget)?, budget),
        }
    }

    /// Tries the keys that its own conditions suggest.
    fn guess(&self, budget: &Budget) -> Result<Option<String>, TooHard> {
        let mut suggested_by_union = String::new();
        if let Some(union) = self.conditions().iter().find(|condition| condition.parts().len() > 1) {
            suggested_by_union = union.known_example().unwrap_or_default();
        }
        let mut words: Vec<_> = words(&suggested_by_union).collect();
        for pattern in self.patterns() {
            budget.spend(2 * cost(pattern))?;
            fit(&mut words, pattern);
        }
        let is_about_length_only = !words.iter().any(|word| *word != FILLER);
        let fitted = (!is_about_length_only).then(|| words.join("."));
        let filled = self.patterns().take(2).flat_map(|pattern| [plainest_key(pattern), pattern.filled(FILLER, true)]);
        for key in fitted.into_iter().chain(filled).chain([FILLER.into()]) {
            if self.contains(&key, budget)? {
                return Ok(Some(key));
            }
        }
        Ok(None)
    }

    /// A member that takes no search.
    fn known_example(&self) -> Option<String> {
        match self {
            Self::Matching(pattern) => Some(plainest_key(pattern)),
            Self::Combined(formula) if formula.operator == Operator::AnyOf => formula.operands.first()?.known_example(),
            Self::Combined(formula) => formula.example().get().cloned(),
            Self::Nothing | Self::All => None,
        }
    }

    /// A word that none of its patterns names.
    pub(super) fn unused_word(&self, budget: &Budget) -> Result<String, TooHard> {
        let mut taken = Set::default();
        let mut seen = Set::default();
        let mut pending = vec![self];
        while let Some(keys) = pending.pop() {
            budget.spend(keys.as_pattern().map_or(1, cost))?;
            match keys {
                Self::Matching(pattern) => taken.extend(pattern.tokens()),
                Self::Combined(formula) if seen.insert(keys) => pending.extend(&formula.operands),
                _ => {}
            }
        }
        let mut word = FILLER.to_owned();
        let mut number = 1;
        while taken.iter().any(|token| *token == Token::Word(&word)) {
            budget.spend(taken.len())?;
            number += 1;
            word = format!("{FILLER}{number}");
        }
        Ok(word)
    }
}

/// The shortest key of a pattern that still reads as one: a pattern with no word of its own gets a word for its `#`.
fn plainest_key(pattern: &Pattern) -> String {
    let key = pattern.filled(FILLER, !pattern.names_a_word());
    // One empty word, as `#.` leaves, would be written as the key that has no words.
    if key.is_empty() { pattern.filled(FILLER, true) } else { key }
}

/// Changes a key so that it matches the pattern: what stands before any `#` is written in place, and the rest appended.
fn fit<'a>(words: &mut Vec<&'a str>, pattern: &'a Pattern) {
    if !words.is_empty() && pattern.matches(&words.join(".")) {
        return;
    }
    let mut tokens = pattern.tokens();
    for (position, token) in tokens.by_ref().take_while(|token| *token != Token::Many).enumerate() {
        if position == words.len() {
            words.push(FILLER);
        }
        if let Token::Word(word) = token {
            words[position] = word;
        }
    }
    for token in tokens {
        match token {
            Token::Word(word) => words.push(word),
            Token::One => words.push(FILLER),
            Token::Many => {}
        }
    }
}

/// The first key that any of these searches finds.
fn first_example(searches: impl Iterator<Item = Result<Option<String>, TooHard>>) -> Result<Option<String>, TooHard> {
    for search in searches {
        if let Some(key) = search? {
            return Ok(Some(key));
        }
    }
    Ok(None)
}
