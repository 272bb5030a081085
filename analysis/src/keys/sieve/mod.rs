//! Finds a key that is in a set and also passes regular expressions, as a topic permission demands.
//!
//! A set is about whole words, and an expression about bytes. `search` therefore advances both together, word by word,
//! with a `matcher` that says which different states one more word can leave the expressions in.

mod matcher;
mod search;
mod syntax;

use matcher::Matcher;
pub(crate) use search::Sought;
use syntax::Test;

use super::formula::Keys;
use super::pattern::{Pattern, has_wildcard};
use crate::budget::{Budget, TooHard};

/// Lookaheads multiply the cases, and past this many the expressions count as not understood.
const MOST_CASES: usize = 64;

/// Regular expressions that a text must all match, and others of which it must match none.
pub(crate) struct Sieve {
    /// A text passes if any of these accepts it.
    cases: Vec<Case>,
}

struct Case {
    matcher: Matcher,
    /// Most expressions spell out their first words, which rules out most parts of a set at little cost.
    bound: Keys,
}

impl Sieve {
    /// `None` if an expression needs more than a finite automaton, as one with a back-reference does.
    pub fn new(wanted: &[&str], unwanted: &[&str]) -> Option<Self> {
        let mut cases = vec![Vec::from_iter(unwanted.iter().map(|&text| Test { text: text.into(), is_wanted: false }))];
        for expression in wanted {
            let branches = syntax::branches(expression)?;
            if cases.len() * branches.len() > MOST_CASES {
                return None;
            }
            let mut combined = Vec::new();
            for case in &cases {
                combined.extend(branches.iter().map(|branch| [case.as_slice(), branch].concat()));
            }
            cases = combined;
        }
        Some(Self { cases: cases.iter().map(|tests| Case::new(tests)).collect::<Option<_>>()? })
    }

    /// A text that passes, and that is one of these keys or binds one of them.
    pub fn find(&mut self, keys: &Keys, sought: Sought, budget: &Budget) -> Result<Option<String>, TooHard> {
        for Case { matcher, bound } in &mut self.cases {
            for part in keys.and(bound, budget)?.parts() {
                if let Some(text) = search::shortest(part, matcher, sought, budget)? {
                    return Ok(Some(text));
                }
            }
        }
        Ok(None)
    }
}

impl Case {
    fn new(tests: &[Test]) -> Option<Self> {
        let mut matcher = Matcher::new(tests)?;
        let bound = match matcher.forced_start().ok()?.rsplit_once('.') {
            Some((words, _)) if !has_wildcard(words) => Pattern::topic(format!("{words}.#").into()).into(),
            _ => Keys::All,
        };
        Some(Self { matcher, bound })
    }
}

#[cfg(test)]
mod tests {
    use lagomorph_core::rules::permissions::Grant;

    use super::*;

    const WORDS: [&str; 7] = ["a", "b", "ab", "x", "", "*", "#"];
    const PIECES: [&str; 15] =
        ["a", "b", "ab", r"\.", r"\.", ".", ".*", "[^.]+", "[ab]", "(a|b)", r"\*", "#", "x?", "é", r"\w{3}"];

    fn texts_of_up_to_three_words() -> Vec<String> {
        let mut texts = Vec::from_iter(WORDS.map(String::from));
        for shorter in 0..WORDS.len() * (1 + WORDS.len()) {
            texts.extend(WORDS.map(|word| format!("{}.{word}", texts[shorter])));
        }
        texts
    }

    #[test]
    fn it_finds_a_text_whenever_trying_them_all_does() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut join = |from: &[&str], glue: &str| {
            Vec::from_iter((0..random.usize(1..4)).map(|_| from[random.usize(..from.len())])).join(glue)
        };
        let topic = |text: &str| Keys::from(Pattern::topic(text.into()));
        let (texts, budget) = (texts_of_up_to_three_words(), Budget::unlimited());
        let mut found_some = 0;
        for round in 0..300 {
            let keys = topic(&join(&WORDS, ".")).difference(&topic(&join(&WORDS, ".")), &budget).unwrap();
            let (one, other) = (join(&PIECES, ""), join(&PIECES, ""));
            let shapes = [format!("^{one}$"), format!("^{one}|{other}$"), format!("^(?!{one}){other}|^b$"), one];
            let grant = Grant::new(&shapes[round % shapes.len()]);
            for sought in [Sought::Key, Sought::BindingKey] {
                let fits = |text: &str| match sought {
                    _ if keys.is_nothing() || grant.covers(text) != Some(true) => false,
                    Sought::Key => keys.contains(text, &budget).unwrap(),
                    Sought::BindingKey => !keys.intersection(&topic(text), &budget).unwrap().is_nothing(),
                };
                let found = Sieve::new(&[grant.text()], &[]).unwrap().find(&keys, sought, &budget).unwrap();
                found_some += usize::from(found.is_some());
                match found {
                    Some(text) => assert!(fits(&text), "{text:?} for {keys} and {}", grant.text()),
                    None => assert_eq!(texts.iter().find(|text| fits(text)), None, "{keys} and {}", grant.text()),
                }
            }
        }
        assert!((100..500).contains(&found_some), "{found_some}");
    }
}
