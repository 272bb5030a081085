//! Finds the bindings of a headers exchange that some headers do not rule out, without a scan of them all.

use std::collections::BTreeMap;

use lagomorph_core::model::Fields;
use lagomorph_core::rules::routing::{HeaderTest, is_death_header};
use serde_json::Value;

use crate::budget::{Budget, TooHard};
use crate::text::{Map, Name};
use crate::topology::BindingId;

/// The bindings, grouped by the names that they compare. One that needs any of several headers is in a group for each.
#[derive(Default)]
pub(super) struct HeaderIndex(BTreeMap<Vec<Name>, Group>);

struct Group {
    bindings: Vec<BindingId>,
    /// For each of the group's names, its bindings by the value that they ask for.
    by_value: Vec<Map<Value, Vec<BindingId>>>,
}

impl HeaderIndex {
    pub fn add(&mut self, binding: BindingId, test: &HeaderTest<'_>) {
        for pairs in test.alternatives() {
            let compared: Vec<_> = pairs.iter().filter(|(_, value)| !test.takes_any_value(value)).collect();
            let names = compared.iter().map(|(name, _)| Name::from(*name)).collect();
            let new_group = || Group { bindings: Vec::new(), by_value: vec![Map::default(); compared.len()] };
            let group = self.0.entry(names).or_insert_with(new_group);
            group.bindings.push(binding);
            for (by_value, &&(_, value)) in group.by_value.iter_mut().zip(&compared) {
                by_value.entry(value.clone()).or_default().push(binding);
            }
        }
    }

    /// The bindings that the headers may pass, in order, and up to `most_guesses` that further headers would pass.
    pub fn candidates(
        &self,
        headers: &Fields,
        most_guesses: usize,
        budget: &Budget,
    ) -> Result<Vec<BindingId>, TooHard> {
        let mut found = Vec::new();
        let mut guesses_left = most_guesses;
        for (names, group) in &self.0 {
            let mut fewest: &[BindingId] = &group.bindings;
            let mut is_guess = false;
            for (name, by_value) in names.iter().zip(&group.by_value) {
                let Some(value) = headers.get(name) else {
                    // Dead-lettering adds its own headers, so those are no guess.
                    is_guess |= !is_death_header(name);
                    continue;
                };
                let agreeing = by_value.get(value).map_or(&[][..], Vec::as_slice);
                if agreeing.len() < fewest.len() {
                    fewest = agreeing;
                }
            }
            if is_guess {
                fewest = &fewest[..fewest.len().min(guesses_left)];
                guesses_left -= fewest.len();
            }
            budget.spend(1 + names.len() + fewest.len())?;
            found.extend(fewest);
        }
        found.sort_unstable();
        found.dedup();
        Ok(found)
    }
}
