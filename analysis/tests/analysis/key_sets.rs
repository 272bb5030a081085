//! The algebra of key sets, held against a matcher for one key.

use lagomorph_analysis::{Example, KeySet};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// The broker's rule, written the plainest way.
fn matches(pattern: &[&str], key: &[&str]) -> bool {
    match (pattern, key) {
        (["#", rest @ ..], _) => (0..=key.len()).any(|skipped| matches(rest, &key[skipped..])),
        ([word, rest @ ..], [first, others @ ..]) => (*word == "*" || word == first) && matches(rest, others),
        _ => pattern.is_empty() && key.is_empty(),
    }
}

fn words(text: &str) -> Vec<&str> {
    if text.is_empty() { Vec::new() } else { text.split('.').collect() }
}

#[derive(Debug, Clone)]
enum Formula {
    Topic(String),
    Exact(String),
    Combined(char, Box<Formula>, Box<Formula>),
}

impl Formula {
    fn holds(&self, key: &str) -> bool {
        match self {
            Self::Topic(pattern) => matches(&words(pattern), &words(key)),
            Self::Exact(only) => only == key,
            Self::Combined('|', a, b) => a.holds(key) || b.holds(key),
            Self::Combined('&', a, b) => a.holds(key) && b.holds(key),
            Self::Combined(_, a, b) => a.holds(key) && !b.holds(key),
        }
    }

    fn set(&self) -> KeySet {
        match self {
            Self::Topic(pattern) => KeySet::topic(pattern),
            Self::Exact(only) => KeySet::exact(only),
            Self::Combined('|', a, b) => a.set().union(&b.set()),
            Self::Combined('&', a, b) => a.set().intersection(&b.set()),
            Self::Combined(_, a, b) => a.set().difference(&b.set()),
        }
    }
}

fn formula() -> impl Strategy<Value = Formula> {
    let text = || {
        prop::collection::vec(prop::sample::select(&["a", "x", "", "*", "*", "#", "#"][..]), 0..4)
            .prop_map(|words| words.join("."))
    };
    let leaf = prop_oneof![5 => text().prop_map(Formula::Topic), 1 => text().prop_map(Formula::Exact)];
    leaf.prop_recursive(3, 8, 2, |inner| {
        (prop::sample::select(&['|', '&', '-', '-'][..]), inner.clone(), inner)
            .prop_map(|(how, a, b)| Formula::Combined(how, a.into(), b.into()))
    })
}

/// Every key of up to four words, from the patterns' own and one other.
fn short_keys() -> Vec<String> {
    let longer = |keys: &Vec<Vec<&'static str>>| {
        Some(keys.iter().flat_map(|key| ["a", "x", "", "*", "z"].map(|word| [&key[..], &[word]].concat())).collect())
    };
    std::iter::successors(Some(vec![vec![]]), longer).take(5).flatten().map(|key| key.join(".")).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_set_holds_exactly_the_keys_of_its_formula(formula in formula()) {
        let (set, keys) = (formula.set(), short_keys());
        for key in &keys {
            prop_assert_eq!(set.contains(key), formula.holds(key), "{:?} in {}", key, set);
        }
        match set.example() {
            Example::Key(key) => prop_assert!(formula.holds(&key), "{key:?}"),
            Example::None => prop_assert!(!keys.iter().any(|key| formula.holds(key))),
            Example::Undecided => prop_assert!(false, "too hard: {set}"),
        }
    }
}

#[test]
fn the_empty_key_has_no_words() {
    assert_eq!(KeySet::all().difference(&KeySet::topic("*.#")).example(), Example::Key(String::new()));
    assert_eq!(KeySet::topic("*").intersection(&KeySet::topic("#.")).example(), Example::None);
}

#[test]
fn many_hashes_end_promptly() {
    let (pattern, key) = (format!("{}end", "#.a.".repeat(60)), ["a"; 120].join("."));
    assert!(!KeySet::topic(&pattern).contains(&key));
    let hard = KeySet::topic(&format!("#.a{}", ".*".repeat(30)))
        .difference(&KeySet::topic(&format!("#.a{}.#", ".*".repeat(30))));
    assert_eq!(hard.example().key(), None);
}
