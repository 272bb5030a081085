//! Runs several regular expressions side by side, over a text that is still being made up.

use std::collections::VecDeque;

use lagomorph_core::rules::name;
use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson;
use regex_automata::util::syntax;
use regex_automata::{Input, MatchKind};
use smallvec::SmallVec;

use super::syntax::Test;
use crate::budget::{Budget, TooHard};
use crate::text::{self, Set};

/// The bytes that the compiled form of one expression may take.
const LARGEST_EXPRESSION: usize = 1 << 20;

/// Where each expression stands after some text. `None` means that it has matched, whatever follows.
pub(super) type Progress = SmallVec<[Option<LazyStateID>; 4]>;

pub(super) struct Matcher {
    automata: Vec<Automaton>,
    pub start: Progress,
    /// The characters that words are made of, in groups that the expressions cannot tell apart. Plain ones come first.
    alike: Vec<Vec<char>>,
}

struct Automaton {
    dfa: DFA,
    cache: Cache,
    is_wanted: bool,
}

/// A word, and where it leaves the expressions.
pub(super) struct Word {
    pub text: String,
    pub progress: Progress,
}

impl Matcher {
    pub fn new(tests: &[Test]) -> Option<Self> {
        let mut automata = Vec::new();
        let mut start = Progress::new();
        for test in tests {
            let dfa = compile(&test.text)?;
            let mut cache = dfa.create_cache();
            start.push(Some(dfa.start_state_forward(&mut cache, &Input::new("")).ok()?));
            automata.push(Automaton { dfa, cache, is_wanted: test.is_wanted });
        }
        let classes_of = |character: char| {
            let mut classes = SmallVec::<[u8; 16]>::new();
            for byte in character.encode_utf8(&mut [0; 4]).bytes() {
                classes.extend(automata.iter().map(|own| own.dfa.byte_classes().get(byte)));
            }
            classes
        };
        let groups = text::grouped(alphabet(tests).into_iter().map(|character| (classes_of(character), character)));
        Some(Self { alike: groups.into_iter().map(|(_, characters)| characters).collect(), automata, start })
    }

    /// Where some more text leaves the expressions. `None` if nothing that goes on in this way can pass.
    pub fn after(&mut self, progress: &Progress, text: &str) -> Result<Option<Progress>, TooHard> {
        let mut progress = progress.clone();
        for (Automaton { dfa, cache, is_wanted }, standing) in self.automata.iter_mut().zip(&mut progress) {
            for byte in text.bytes() {
                let Some(state) = *standing else { break };
                let next = dfa.next_state(cache, state, byte).map_err(|_| TooHard)?;
                *standing = (!next.is_match()).then_some(next);
            }
            let has_failed =
                if *is_wanted { standing.is_some_and(|state| state.is_dead()) } else { standing.is_none() };
            if has_failed {
                return Ok(None);
            }
        }
        Ok(Some(progress))
    }

    /// Whether a text that ends here passes.
    pub fn accepts(&mut self, progress: &Progress) -> Result<bool, TooHard> {
        for (Automaton { dfa, cache, is_wanted }, standing) in self.automata.iter_mut().zip(progress) {
            let has_matched = match *standing {
                Some(state) => dfa.next_eoi_state(cache, state).map_err(|_| TooHard)?.is_match(),
                None => true,
            };
            if has_matched != *is_wanted {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// What every text that passes starts with.
    pub fn forced_start(&mut self) -> Result<String, TooHard> {
        let mut forced = Word { text: String::new(), progress: self.start.clone() };
        while forced.text.len() < name::LONGEST && !self.accepts(&forced.progress)? {
            let Some(longer) = self.only_way_on(&forced)? else { break };
            forced = longer;
        }
        Ok(forced.text)
    }

    /// The text with one more character, if only one character will do.
    fn only_way_on(&mut self, text: &Word) -> Result<Option<Word>, TooHard> {
        let mut only = self.extended(text, '.')?;
        for position in 0..self.alike.len() {
            let Some(longer) = self.extended(text, self.alike[position][0])? else { continue };
            if only.is_some() || self.alike[position].len() > 1 {
                return Ok(None);
            }
            only = Some(longer);
        }
        Ok(only)
    }

    /// The shortest word for each state that a word other than the `named` ones can lead to.
    pub fn other_words(&mut self, from: &Progress, named: &[&str], budget: &Budget) -> Result<Vec<Word>, TooHard> {
        let characters = self.characters_beside(named);
        let empty = || Word { text: String::new(), progress: from.clone() };
        let mut found = Vec::new();
        let mut seen = Set::default();
        let mut grown = Set::default();
        let mut pending = VecDeque::from([empty()]);
        while let Some(shorter) = pending.pop_front() {
            budget.spend(characters.len() * (1 + named.len() / 4))?;
            for &character in &characters {
                let Some(word) = self.extended(&shorter, character)? else { continue };
                if !named.contains(&word.text.as_str()) && seen.insert(word.progress.clone()) {
                    found.push(Word { text: word.text.clone(), progress: word.progress.clone() });
                }
                // A word that may yet grow into a named one does not stand for the others that reach its state.
                if named.iter().any(|name| name.starts_with(&word.text)) || grown.insert(word.progress.clone()) {
                    pending.push_back(word);
                }
            }
        }
        // The empty word comes last, since it makes an odd example.
        if !named.contains(&"") && !seen.contains(from) {
            found.push(empty());
        }
        Ok(found)
    }

    fn extended(&mut self, word: &Word, character: char) -> Result<Option<Word>, TooHard> {
        let progress = self.after(&word.progress, character.encode_utf8(&mut [0; 4]))?;
        Ok(progress.map(|progress| Word { text: format!("{}{character}", word.text), progress }))
    }

    /// One character can stand for its group if it cannot spell a named word. Otherwise all of them are needed.
    fn characters_beside(&self, named: &[&str]) -> Vec<char> {
        let mut characters = Vec::new();
        for group in &self.alike {
            match group.iter().find(|&&character| !named.iter().any(|name| name.contains(character))) {
                Some(&unused) => characters.push(unused),
                None => characters.extend(group),
            }
        }
        characters
    }
}

/// The broker matches bytes, so one beyond ASCII is written by its number.
fn compile(expression: &str) -> Option<DFA> {
    let spell = |byte: u8| if byte.is_ascii() { char::from(byte).to_string() } else { format!(r"\x{byte:02x}") };
    // A cache that was cleared would forget the states that a search still holds, so it fails instead.
    let config = DFA::config().match_kind(MatchKind::All).minimum_cache_clear_count(Some(0));
    DFA::builder()
        .configure(config)
        .syntax(syntax::Config::new().unicode(false).utf8(false))
        .thompson(thompson::Config::new().utf8(false).nfa_size_limit(Some(LARGEST_EXPRESSION)))
        .build(&expression.bytes().map(spell).collect::<String>())
        .ok()
}

/// All of ASCII but the dot and the line break, and the other characters that the expressions name.
fn alphabet(tests: &[Test]) -> Vec<char> {
    let plain = ['x'].into_iter().chain('a'..='z').chain('0'..='9').chain('A'..='Z').chain('!'..='~');
    let named = tests.iter().flat_map(|test| test.text.chars());
    let all = plain.chain(named).chain(['é']).chain('\0'..='\x7f');
    text::distinct(all.filter(|character| !matches!(character, '.' | '\n')))
}
