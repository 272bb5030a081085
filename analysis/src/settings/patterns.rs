//! Evaluates the patterns of one vhost's policies as the broker's PCRE does: unanchored, and over bytes.

use fancy_regex::{Regex, RegexBuilder};
use regex::bytes::{RegexSet, RegexSetBuilder};
use std::cell::{Cell, OnceCell};

const MOST_BACKTRACKS: usize = 100_000;
/// A pattern may take more than these on only a few names, or one just within the limit would stall a large estate.
const USUAL_BACKTRACKS: usize = 2_000;
const MOST_COSTLY_NAMES: usize = 100;

pub(super) struct Patterns {
    /// Those that need no backtracking, to test a name against all of them in one pass.
    plain: RegexSet,
    positions_of_plain: Vec<usize>,
    positions_of_others: Vec<usize>,
    all: Vec<Backtracking>,
}

/// One pattern, with limits on its work.
pub(crate) struct Backtracking {
    pattern: String,
    usual: OnceCell<Option<Regex>>,
    patient: OnceCell<Option<Regex>>,
    costly_names: Cell<usize>,
    /// Set once the pattern has run out of steps, so that it does not do so again for every name.
    hopeless: Cell<bool>,
}

impl Patterns {
    pub fn new(patterns: &[&str]) -> Self {
        let compile =
            |positions: &[usize]| RegexSetBuilder::new(positions.iter().map(|&at| patterns[at])).unicode(false).build();
        let is_plain = |&at: &usize| patterns[at].is_ascii() && compile(&[at]).is_ok();
        let (mut positions_of_plain, mut positions_of_others): (Vec<_>, Vec<_>) =
            (0..patterns.len()).partition(is_plain);
        let plain = compile(&positions_of_plain).unwrap_or_else(|_| {
            positions_of_others.append(&mut positions_of_plain);
            RegexSet::empty()
        });
        let all = patterns.iter().copied().map(Backtracking::new).collect();
        Self { plain, positions_of_plain, positions_of_others, all }
    }

    /// The patterns that match or cannot be evaluated, in order, each with whether it surely matches.
    pub fn matching(&self, name: &str) -> Vec<(usize, bool)> {
        let one_by_one = |at: usize| match self.all[at].matches(name) {
            Some(false) => None,
            verdict => Some((at, verdict.is_some())),
        };
        if !name.is_ascii() {
            return (0..self.all.len()).filter_map(one_by_one).collect();
        }
        let mut found: Vec<_> = self.positions_of_others.iter().copied().filter_map(one_by_one).collect();
        if self.plain.is_match(name.as_bytes()) {
            found.extend(self.plain.matches(name.as_bytes()).iter().map(|at| (self.positions_of_plain[at], true)));
        }
        found.sort_unstable();
        found
    }
}

impl Backtracking {
    pub fn new(pattern: &str) -> Self {
        let (usual, patient, costly_names, hopeless) = Default::default();
        Self { pattern: latin1(pattern), usual, patient, costly_names, hopeless }
    }

    /// `None` if it cannot be evaluated.
    pub fn matches(&self, name: &str) -> Option<bool> {
        if self.hopeless.get() {
            return None;
        }
        let within = |steps, compiled: &OnceCell<Option<Regex>>| {
            let regex = compiled.get_or_init(|| RegexBuilder::new(&self.pattern).backtrack_limit(steps).build().ok());
            regex.as_ref()?.is_match(&*latin1(name)).ok()
        };
        let verdict = within(USUAL_BACKTRACKS, &self.usual).or_else(|| {
            self.costly_names.update(|count| count + 1);
            (self.costly_names.get() <= MOST_COSTLY_NAMES).then(|| within(MOST_BACKTRACKS, &self.patient))?
        });
        self.hopeless.set(verdict.is_none());
        verdict
    }
}

/// Whether PCRE surely refuses a pattern. The engines here cannot say, since they refuse some that it takes.
pub(crate) fn is_malformed(pattern: &str) -> bool {
    // Quotes, comments and POSIX classes hold brackets that do not count.
    if ["\\Q", "\\c", "#", "[:"].iter().any(|mark| pattern.contains(mark)) {
        return false;
    }
    let (mut rest, mut depth, mut in_class) = (pattern.chars().peekable(), 0_usize, false);
    while let Some(next) = rest.next() {
        match (next, in_class) {
            ('\\', _) if rest.next().is_none() => return true,
            ('[', false) => {
                in_class = true;
                rest.next_if_eq(&'^');
                rest.next_if_eq(&']');
            }
            (']', true) => in_class = false,
            ('(', false) => depth += 1,
            (')', false) if depth == 0 => return true,
            (')', false) => depth -= 1,
            _ => {}
        }
    }
    depth > 0 || in_class || pattern.starts_with(['*', '+', '?'])
}

/// One character for each byte.
fn latin1(text: &str) -> String {
    text.bytes().map(char::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn perl_syntax_works_beside_plain_patterns() {
        let patterns = Patterns::new(&[r"^(?!amq\.)", "", "(?i)ORD", r"(.)\1", "^x"]);
        assert_eq!(patterns.matching("order.ee"), [(0, true), (1, true), (2, true), (3, true)]);
    }

    #[test]
    fn a_dot_is_one_byte() {
        assert_eq!(Patterns::new(&["^.$", "^..$", "é"]).matching("é"), [(1, true), (2, true)]);
    }

    #[test]
    fn what_cannot_be_evaluated_is_unknown() {
        let patterns = Patterns::new(&["(", r"^(?=a)(a|aa|\1)*b$"]);
        assert_eq!(patterns.matching(&"a".repeat(200)), [(0, false), (1, false)]);
    }

    #[test]
    fn a_pattern_is_costly_on_only_so_many_names() {
        let (pattern, name) = (Backtracking::new(r"^(?=a)(a|aa|\1c)*b$"), "a".repeat(14) + "!b");
        assert!((0..MOST_COSTLY_NAMES).all(|_| pattern.matches(&name) == Some(false)));
        assert_eq!((pattern.matches("ab"), pattern.matches(&name)), (Some(true), None));
    }
}
