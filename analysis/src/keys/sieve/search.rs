//! The search for a text that a set of keys and a matcher both take.

use std::collections::VecDeque;

use lagomorph_core::rules::name;

use super::matcher::{Matcher, Progress, Word};
use crate::budget::{Budget, TooHard};
use crate::keys::automaton::{IMPOSSIBLE, Id, Search};
use crate::keys::formula::Keys;
use crate::text::Set;

/// What is looked for in a set of keys.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sought {
    /// One of them.
    Key,
    /// The key of a topic binding that at least one of them matches.
    BindingKey,
}

/// The first words of a text, and what the set demands of the others.
struct Beginning {
    words: Vec<String>,
    progress: Progress,
    demand: Id,
}

struct Walk<'a, 'm> {
    demands: Search<'a>,
    matcher: &'m mut Matcher,
    /// To the set, this stands for every word that it does not name.
    other_word: &'a str,
    sought: Sought,
    budget: &'a Budget,
    seen: Set<(Id, Progress)>,
    pending: VecDeque<Beginning>,
}

/// The text with the fewest words.
pub(super) fn shortest(
    keys: &Keys,
    matcher: &mut Matcher,
    sought: Sought,
    budget: &Budget,
) -> Result<Option<String>, TooHard> {
    if let (Some(key), Sought::Key) = (keys.as_exact(), sought) {
        budget.spend(key.len())?;
        let Some(progress) = matcher.after(&matcher.start.clone(), key)? else { return Ok(None) };
        return Ok(matcher.accepts(&progress)?.then(|| key.to_string()));
    }
    keys.check_depth(budget)?;
    let other_word = keys.unused_word(budget)?;
    let mut demands = Search::new(budget);
    let start = Beginning { words: Vec::new(), progress: matcher.start.clone(), demand: demands.start(keys)? };
    let pending = VecDeque::from([start]);
    Walk { demands, matcher, other_word: &other_word, sought, budget, seen: Set::default(), pending }.run()
}

impl<'a> Walk<'a, '_> {
    fn run(mut self) -> Result<Option<String>, TooHard> {
        while let Some(beginning) = self.pending.pop_front() {
            if self.demands.may_end(beginning.demand) && self.matcher.accepts(&beginning.progress)? {
                // One that is too long for the broker does not show that no shorter one has more words.
                let text = beginning.words.join(".");
                return if text.len() <= name::LONGEST { Ok(Some(text)) } else { Err(TooHard) };
            }
            let separator = if beginning.words.is_empty() { "" } else { "." };
            if let Some(progress) = self.matcher.after(&beginning.progress, separator)? {
                self.add_a_word(&Beginning { progress, ..beginning })?;
            }
        }
        Ok(None)
    }

    fn add_a_word(&mut self, beginning: &Beginning) -> Result<(), TooHard> {
        let named = self.demands.named_words(beginning.demand)?;
        for &word in &named {
            let demand = self.demands.derive(beginning.demand, word)?;
            self.offer_text(beginning, word, &[demand])?;
        }
        let demand = self.demands.derive(beginning.demand, self.other_word)?;
        if demand != IMPOSSIBLE {
            for word in self.matcher.other_words(&beginning.progress, &named, self.budget)? {
                self.offer(beginning, &word, demand);
            }
        }
        if self.sought == Sought::BindingKey {
            let after_one = self.after_any_word(beginning.demand)?;
            self.offer_text(beginning, "*", &after_one)?;
            let after_many = self.after_any_words(beginning.demand)?;
            self.offer_text(beginning, "#", &after_many)?;
        }
        Ok(())
    }

    fn after_any_word(&mut self, demand: Id) -> Result<Vec<Id>, TooHard> {
        let mut words: Vec<&'a str> = self.demands.named_words(demand)?;
        words.push(self.other_word);
        words.into_iter().map(|word| self.demands.derive(demand, word)).collect()
    }

    fn after_any_words(&mut self, demand: Id) -> Result<Vec<Id>, TooHard> {
        let mut reached = indexmap::IndexSet::<Id, foldhash::fast::RandomState>::from_iter([demand]);
        let mut position = 0;
        while let Some(&next) = reached.get_index(position) {
            reached.extend(self.after_any_word(next)?);
            position += 1;
        }
        Ok(reached.into_iter().collect())
    }

    fn offer_text(&mut self, beginning: &Beginning, text: &str, demands: &[Id]) -> Result<(), TooHard> {
        if let Some(progress) = self.matcher.after(&beginning.progress, text)? {
            let word = Word { text: text.into(), progress };
            demands.iter().for_each(|&demand| self.offer(beginning, &word, demand));
        }
        Ok(())
    }

    fn offer(&mut self, beginning: &Beginning, word: &Word, demand: Id) {
        if demand != IMPOSSIBLE && self.seen.insert((demand, word.progress.clone())) {
            let words = beginning.words.iter().chain([&word.text]).cloned().collect();
            self.pending.push_back(Beginning { words, progress: word.progress.clone(), demand });
        }
    }
}
