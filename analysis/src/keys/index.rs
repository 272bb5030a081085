//! Finds, among many patterns, those that may share a key with another, without a scan of them all.

use smallvec::SmallVec;

use super::pattern::{Pattern, Token};
use crate::budget::{Budget, TooHard};
use crate::text::{Map, Name};

/// Items, each filed under the patterns of the keys that it takes.
pub(crate) struct Index<T> {
    by_first_words: Trie<T>,
    /// Holds the patterns that begin with `#`, read backwards.
    by_last_words: Trie<T>,
}

impl<T: Copy + Ord> Index<T> {
    /// Up to this many items, a scan beats an index.
    pub const FEW: usize = 24;

    pub fn new() -> Self {
        Self { by_first_words: Trie::new(), by_last_words: Trie::new() }
    }

    pub fn add(&mut self, item: T, pattern: &Pattern) {
        if pattern.tokens().next() == Some(Token::Many) {
            self.by_last_words.add(item, pattern.tokens().rev());
        } else {
            self.by_first_words.add(item, pattern.tokens());
        }
    }

    /// Files an item so that every lookup finds it.
    pub fn add_unbounded(&mut self, item: T) {
        self.by_first_words.add(item, [Token::Many].into_iter());
    }

    /// Every item that may share a key with one of the patterns, in order.
    pub fn candidates(&self, patterns: &[&Pattern], budget: &Budget) -> Result<Vec<T>, TooHard> {
        let mut found = Vec::new();
        for pattern in patterns {
            let mut tokens: Vec<_> = pattern.tokens().collect();
            self.by_first_words.collect(&tokens, &mut found, budget)?;
            tokens.reverse();
            self.by_last_words.collect(&tokens, &mut found, budget)?;
        }
        found.sort_unstable();
        found.dedup();
        Ok(found)
    }
}

struct Trie<T> {
    branches: Vec<Branch<T>>,
    /// From a branch and the next word to the branch for both.
    by_word: Map<(usize, Name), usize>,
}

/// Most branches have one child or one item, which take no allocation.
struct Branch<T> {
    children: SmallVec<[usize; 2]>,
    star: Option<usize>,
    /// The items whose pattern ends here.
    ending: SmallVec<[T; 2]>,
    /// The items whose pattern has its first `#` here. Their rest is not indexed.
    open: SmallVec<[T; 2]>,
}

impl<T> Branch<T> {
    fn new() -> Self {
        Self { children: SmallVec::new(), star: None, ending: SmallVec::new(), open: SmallVec::new() }
    }
}

impl<T: Copy> Trie<T> {
    fn new() -> Self {
        Self { branches: vec![Branch::new()], by_word: Map::default() }
    }

    fn add<'a>(&mut self, item: T, tokens: impl Iterator<Item = Token<'a>>) {
        let mut at = 0;
        for token in tokens {
            let new = self.branches.len();
            let child = match token {
                Token::Word(word) => *self.by_word.entry((at, word.into())).or_insert(new),
                Token::One => *self.branches[at].star.get_or_insert(new),
                Token::Many => return self.branches[at].open.push(item),
            };
            if child == new {
                self.branches[at].children.push(new);
                self.branches.push(Branch::new());
            }
            at = child;
        }
        self.branches[at].ending.push(item);
    }

    fn collect(&self, tokens: &[Token<'_>], found: &mut Vec<T>, budget: &Budget) -> Result<(), TooHard> {
        let mut pending = vec![(0, tokens)];
        while let Some((at, tokens)) = pending.pop() {
            let branch = &self.branches[at];
            let found_before = found.len();
            found.extend_from_slice(&branch.open);
            match tokens {
                [] => found.extend_from_slice(&branch.ending),
                [Token::Word(word), rest @ ..] => {
                    let by_word = self.by_word.get(&(at, Name::from(*word))).copied();
                    pending.extend(by_word.into_iter().chain(branch.star).map(|child| (child, rest)));
                }
                [Token::One, rest @ ..] => pending.extend(branch.children.iter().map(|&child| (child, rest))),
                [Token::Many, ..] => {
                    found.extend_from_slice(&branch.ending);
                    pending.extend(branch.children.iter().map(|&child| (child, tokens)));
                }
            }
            budget.spend(1 + (found.len() - found_before) / 4)?;
        }
        Ok(())
    }
}
