//! The page's text, with each string and each sentence stored once.

use std::borrow::Borrow;
use std::hash::Hash;

use indexmap::IndexSet;
use serde::{Serialize, Serializer};

use crate::output::escaped;

/// Stores each item once, and gives out its number. It serialises as the list of its items.
pub struct Table<T>(IndexSet<T, foldhash::fast::RandomState>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(IndexSet::default())
    }
}

impl<T: Eq + Hash> Table<T> {
    /// Only an item that is new is copied.
    pub fn number<Item>(&mut self, item: &Item) -> usize
    where
        Item: Eq + Hash + ToOwned<Owned = T> + ?Sized,
        T: Borrow<Item>,
    {
        self.0.get_index_of(item).unwrap_or_else(|| self.0.insert_full(item.to_owned()).0)
    }
}

impl<T: Serialize> Serialize for Table<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(&self.0)
    }
}

#[derive(Default)]
pub struct Texts {
    pub strings: Table<String>,
    /// Each is a pattern, then the names that go between its backticks. Thousands of objects share a few patterns.
    pub sentences: Table<Vec<usize>>,
}

impl Texts {
    pub fn string(&mut self, text: &str) -> usize {
        self.strings.number(&*escaped(text))
    }

    /// An enum's variant as JSON spells it.
    pub fn word(&mut self, variant: impl Serialize) -> usize {
        self.string(serde_json::json!(variant).as_str().unwrap_or_default())
    }

    pub fn sentence(&mut self, text: &str) -> usize {
        let text = escaped(text);
        let mut pattern = String::with_capacity(text.len());
        let mut names = Vec::new();
        for (position, part) in text.split('`').enumerate() {
            if position > 0 {
                pattern.push('`');
            }
            let is_between_backticks = position % 2 == 1;
            if is_between_backticks {
                names.push(part);
            } else {
                pattern.push_str(part);
            }
        }
        let parts = [pattern.as_str()].into_iter().chain(names);
        let numbers = Vec::from_iter(parts.map(|part| self.strings.number(part)));
        self.sentences.number(numbers.as_slice())
    }
}
