//! Many patterns, held against many names.

use crate::rules::pattern::PatternSet;

/// The patterns of many permissions. A name costs about as much with a thousand of them as with one.
#[derive(Debug)]
pub struct GrantSet(PatternSet);

/// A pattern that covers a name, or may.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cover {
    /// Where the pattern is in the list.
    pub position: usize,
    /// False if the pattern could not be evaluated.
    pub is_sure: bool,
}

impl GrantSet {
    /// Reads patterns, none of which is the empty one.
    pub fn new<'a>(patterns: impl IntoIterator<Item = &'a str>) -> Self {
        Self(PatternSet::new(patterns))
    }

    /// The patterns that cover a name, or may.
    pub fn covering(&self, name: &str) -> Vec<Cover> {
        let mut all = Vec::new();
        for hit in self.0.hits(name) {
            all.extend(self.0.positions(&hit).iter().map(|&position| Cover { position, is_sure: hit.sure }));
        }
        all
    }
}
