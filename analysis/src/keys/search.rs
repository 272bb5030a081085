//! Finds a key that matches some patterns and no others, by walking their automata in step.

use std::collections::VecDeque;

use super::pattern::{Pattern, Token};
use crate::text::Set;

/// The most automaton positions that one search visits.
const BUDGET: usize = 200_000;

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

pub(super) fn example(all: &[Pattern], none: &[Pattern]) -> Example {
    let fits = |key: &String| {
        all.iter().all(|pattern| pattern.matches(key)) && !none.iter().any(|pattern| pattern.matches(key))
    };
    let fresh = fresh_word(none);
    let guesses = all
        .iter()
        .flat_map(|pattern| [!pattern.names_a_word(), true].map(|fill_many| pattern.filled(&fresh, fill_many)));
    match guesses.chain([fresh.clone()]).find(fits) {
        Some(key) => Example::Key(key),
        None => Product::new(all, none).search(&fresh),
    }
}

/// A word that no excluded pattern names. It does at least as well as any other word that is not required.
fn fresh_word(none: &[Pattern]) -> String {
    let words = none
        .iter()
        .flat_map(Pattern::tokens)
        .filter_map(|token| if let Token::Word(word) = token { Some(word) } else { None });
    let taken: Set<_> = words.filter(|word| word.starts_with('x')).collect();
    let mut candidates = std::iter::once("x".to_owned()).chain((2usize..).map(|number| format!("x{number}")));
    candidates.find(|word| !taken.contains(&**word)).unwrap_or_default()
}

/// All patterns laid end to end. A state is the set of positions that the words so far lead to.
struct Product<'a> {
    /// Each position's pattern, and its token, which is `None` at the pattern's end.
    positions: Vec<(usize, Option<Token<'a>>)>,
    starts: Vec<usize>,
    required: usize,
}

impl<'a> Product<'a> {
    fn new(all: &'a [Pattern], none: &'a [Pattern]) -> Self {
        let (mut positions, mut starts) = (Vec::new(), Vec::new());
        for (number, pattern) in all.iter().chain(none).enumerate() {
            starts.push(positions.len());
            positions.extend(pattern.tokens().map(Some).chain([None]).map(|token| (number, token)));
        }
        Self { positions, starts, required: all.len() }
    }

    fn search(&self, fresh: &'a str) -> Example {
        let mut pending = VecDeque::from([(self.close(self.starts.iter().copied()), Vec::<&str>::new())]);
        let (mut seen, mut spent) = (Set::default(), 0);
        while let Some((state, key)) = pending.pop_front() {
            // One empty word cannot be written: the empty key has none.
            if key != [""] && self.accepts(&state) {
                return Example::Key(key.join("."));
            }
            let required_words = state.iter().filter_map(|&at| match self.positions[at] {
                (pattern, Some(Token::Word(word))) if pattern < self.required => Some(word),
                _ => None,
            });
            for word in [fresh].into_iter().chain(required_words) {
                spent += state.len() + key.len() + 1;
                if spent > BUDGET + 8 * self.positions.len() {
                    return Example::Undecided;
                }
                let (next, key) = (self.step(&state, word), [&key[..], &[word]].concat());
                if self.is_hopeful(&next) && seen.insert((next.clone(), key == [""])) {
                    pending.push_back((next, key));
                }
            }
        }
        Example::None
    }

    fn step(&self, state: &[usize], word: &str) -> Vec<usize> {
        self.close(state.iter().filter_map(|&at| match self.positions[at].1? {
            Token::Many => Some(at),
            Token::One => Some(at + 1),
            Token::Word(wanted) => (wanted == word).then_some(at + 1),
        }))
    }

    /// Adds the positions after each `#`, which may match no word. `reached` is ascending.
    fn close(&self, reached: impl Iterator<Item = usize>) -> Vec<usize> {
        let mut state: Vec<usize> = Vec::new();
        for mut at in reached {
            while state.last().is_none_or(|last| *last < at) {
                state.push(at);
                at += usize::from(self.positions[at].1 == Some(Token::Many));
            }
        }
        state
    }

    fn accepts(&self, state: &[usize]) -> bool {
        let ended = state.iter().map(|&at| self.positions[at]).filter(|(_, token)| token.is_none());
        ended.map(|(pattern, _)| pattern).eq(0..self.required)
    }

    /// Whether every required pattern is still alive, and no excluded one has reached a final `#`.
    fn is_hopeful(&self, state: &[usize]) -> bool {
        let mut alive: Vec<_> =
            state.iter().map(|&at| self.positions[at].0).take_while(|pattern| *pattern < self.required).collect();
        alive.dedup();
        let swallows_the_rest = |&at: &usize| {
            let (pattern, token) = self.positions[at];
            pattern >= self.required && token == Some(Token::Many) && self.positions[at + 1].1.is_none()
        };
        alive.len() == self.required && !state.iter().any(swallows_the_rest)
    }
}
