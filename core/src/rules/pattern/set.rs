//! Finds the patterns that match a name without trying them all.
//!
//! Nearly every pattern requires some plain text. One search finds all such texts in a name, and only the patterns that
//! require them are then tried.

use std::borrow::Cow;

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use foldhash::HashMap;

use super::literals::{AnyOf, shortest};
use super::{Pattern, latin1};

/// Trying so many patterns of plain text is quicker than the search that would spare it.
const FEW: usize = 4;

/// A list of patterns, in which equal ones are evaluated once.
#[derive(Debug)]
pub(in crate::rules) struct PatternSet {
    distinct: Vec<Distinct>,
    index: Option<Index>,
    /// The distinct patterns that are not in the index, and are tried on every name.
    unindexed: Vec<usize>,
}

#[derive(Debug)]
struct Distinct {
    pattern: Pattern,
    /// Where it is in the list.
    positions: Vec<usize>,
}

#[derive(Debug)]
struct Index {
    texts: AhoCorasick,
    /// For each text, the distinct pattern that requires it.
    owners: Vec<usize>,
}

/// A pattern that matches a name, or may.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::rules) struct Hit {
    distinct: usize,
    /// False if the pattern could not be evaluated.
    pub sure: bool,
}

impl PatternSet {
    pub fn new<'p>(patterns: impl IntoIterator<Item = &'p str>) -> Self {
        let mut distinct: Vec<Distinct> = Vec::new();
        let mut seen = HashMap::default();
        for (position, text) in patterns.into_iter().enumerate() {
            let at = *seen.entry(text).or_insert(distinct.len());
            if at == distinct.len() {
                distinct.push(Distinct { pattern: Pattern::new(text), positions: Vec::new() });
            }
            distinct[at].positions.push(position);
        }
        let is_quick = distinct.len() <= FEW && distinct.iter().all(|own| own.pattern.verbatim.is_some());
        let index = if is_quick { None } else { Index::of(&distinct) };
        let is_unindexed = |&at: &usize| index.is_none() || distinct[at].pattern.required.is_empty();
        let unindexed = (0..distinct.len()).filter(is_unindexed).collect();
        Self { distinct, index, unindexed }
    }

    /// The patterns that match a name or cannot be evaluated on it, in a fixed order.
    pub fn hits(&self, name: &str) -> Vec<Hit> {
        let mut hits = Vec::new();
        for &distinct in self.worth_trying(name).iter() {
            match self.distinct[distinct].pattern.matches(name) {
                Some(false) => {}
                verdict => hits.push(Hit { distinct, sure: verdict.is_some() }),
            }
        }
        hits
    }

    /// Where the pattern of a hit is in the list.
    pub fn positions(&self, hit: &Hit) -> &[usize] {
        &self.distinct[hit.distinct].positions
    }

    fn worth_trying(&self, name: &str) -> Cow<'_, [usize]> {
        let Some(index) = &self.index else { return Cow::Borrowed(&self.unindexed) };
        let mut found = self.unindexed.clone();
        found.extend(index.texts.find_overlapping_iter(&*latin1(name)).map(|text| index.owners[text.pattern()]));
        found.sort_unstable();
        found.dedup();
        Cow::Owned(found)
    }
}

impl Index {
    /// `None` if there is nothing to search for.
    fn of(distinct: &[Distinct]) -> Option<Self> {
        let mut uses: HashMap<&str, usize> = HashMap::default();
        for text in distinct.iter().flat_map(|own| &own.pattern.required).flatten() {
            *uses.entry(text).or_default() += 1;
        }
        // A text that many patterns share would have them all tried, so each pattern is filed under its rarest.
        let commonness = |condition: &&AnyOf| {
            let sharers: usize = condition.iter().map(|text| uses[text.as_str()]).max().unwrap_or(0);
            (sharers, std::cmp::Reverse(shortest(condition)))
        };
        let mut texts = Vec::new();
        let mut owners = Vec::new();
        for (owner, own) in distinct.iter().enumerate() {
            for text in own.pattern.required.iter().min_by_key(commonness).into_iter().flatten() {
                texts.push(text);
                owners.push(owner);
            }
        }
        if texts.is_empty() {
            return None;
        }
        // This kind is the quickest to build, which counts when there are thousands of vhosts.
        let kind = Some(AhoCorasickKind::NoncontiguousNFA);
        let texts =
            AhoCorasick::builder().ascii_case_insensitive(true).kind(kind).prefilter(false).build(texts).ok()?;
        Some(Self { texts, owners })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matching(set: &PatternSet, name: &str) -> Vec<usize> {
        let mut positions: Vec<usize> = set.hits(name).iter().flat_map(|hit| set.positions(hit)).copied().collect();
        positions.sort_unstable();
        positions
    }

    #[test]
    fn perl_syntax_works_beside_plain_patterns() {
        let set = PatternSet::new([r"^(?!amq\.)", "", "(?i)ORD", r"(.)\1", "^x", ""]);
        assert_eq!(matching(&set, "order.ee"), [0, 1, 2, 3, 5]);
    }

    #[test]
    fn few_patterns_are_tried_however_many_there_are() {
        let shapes = [
            r"^svcN\.work$",
            r"^svcN\.",
            r"svcN\.work",
            r"cN\.work$",
            r"^svcN\..*",
            r"^.*cN\..*$",
            r"(?i)^SVCN\.",
            r"^(svcN|oldN)\.(work|dead)$",
            r"^svcN\.work$|^legacy-N$",
            r"^(?!amq\.)svcN\.(?!dead)",
            r"^s[a-z]cN[.]work(\.v\d+)?$",
            r"^(?=svcN\.)\w+\.work",
        ];
        for shape in shapes {
            let patterns: Vec<_> = (0..500).map(|number| shape.replace('N', &number.to_string())).collect();
            let set = PatternSet::new(patterns.iter().map(String::as_str));
            assert_eq!(matching(&set, "svc123.work"), [123], "{shape}");
            assert!(set.worth_trying("svc123.work").len() <= 3, "{shape}");
        }
    }

    #[test]
    fn the_shortcuts_agree_with_the_engine() {
        let pieces = [
            "a", "b", "ab", "A", "é", r"\.", ".", ".*", "^", "$", "|", "(a|b)", "(ab|)", "(a)", "a?", "b+", "(ab)*",
            "(?i)", "[ab]", "(?!a)", "(?=ab)", "(?<=b)", "(?<!a)", "a{2}", "b{0}", r"\b", r"\x61",
        ];
        let letters = ["a", "b", "A", "B", ".", "é", "É"];
        let mut random = fastrand::Rng::with_seed(1);
        let mut join =
            |from: &[&str]| -> String { (0..random.usize(0..5)).map(|_| from[random.usize(..from.len())]).collect() };
        let patterns: Vec<String> = (0..400).map(|_| join(&pieces)).collect();
        let engines: Vec<_> = patterns.iter().map(|text| fancy_regex::Regex::new(&latin1(text)).unwrap()).collect();
        let set = PatternSet::new(patterns.iter().map(String::as_str));
        for name in (0..100).map(|_| join(&letters)) {
            let expected: Vec<_> =
                (0..patterns.len()).filter(|&at| engines[at].is_match(&*latin1(&name)).unwrap()).collect();
            assert_eq!(matching(&set, &name), expected, "{name}");
        }
    }
}
