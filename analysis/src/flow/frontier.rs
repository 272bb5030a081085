//! The order in which sets of keys spread through a graph, so that they merge where paths meet.

use std::hash::Hash;

use smallvec::SmallVec;

use super::turns::Turns;
use crate::budget::{Budget, TooHard};
use crate::id_map::OrderedIdMap;
use crate::keys::Keys;

/// The places that keys have come to and not yet left.
///
/// Places take their turns by rank, so all the paths into one are merged before it is left. What comes back round a
/// cycle waits for the next sweep, and goes on only if it has a key that was not there before.
pub(super) struct Frontier<P> {
    turns: Turns<Turn<P>>,
    /// Places tend to be left in the order that they were reached, so this order reads memory in sequence.
    places: OrderedIdMap<P, Keysets>,
    /// The sweep and the rank of the place that was left last.
    now: Option<Turn<()>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Turn<P> {
    sweep: u32,
    rank: u32,
    place: P,
}

#[derive(Default)]
struct Keysets {
    waiting: SmallVec<[Keys; 1]>,
    /// Those that have gone on from here.
    passed: Keys,
}

impl<P: Copy + Ord + Hash> Frontier<P> {
    pub fn new() -> Self {
        Self { turns: Turns::new(), places: OrderedIdMap::default(), now: None }
    }

    pub fn reserve(&mut self, places: usize) {
        self.places.reserve(places);
    }

    /// How many places keys have come to.
    pub fn len(&self) -> usize {
        self.places.len()
    }

    pub fn offer(&mut self, place: P, rank: u32, keys: Keys) {
        let own = self.places.entry(place).or_default();
        if own.passed == Keys::All {
            return;
        }
        if own.waiting.is_empty() {
            let sweep = self.now.map_or(0, |now| now.sweep + u32::from(rank <= now.rank));
            self.turns.push(Turn { sweep, rank, place });
        }
        if own.waiting.last() != Some(&keys) {
            own.waiting.push(keys);
        }
    }

    /// The sets that have come to a place so far, whether or not they have gone on.
    pub fn offered_to(&self, place: P) -> impl Iterator<Item = &Keys> {
        self.places.get(&place).into_iter().flat_map(|own| own.waiting.iter().chain([&own.passed]))
    }

    /// The place whose turn it is.
    pub fn next_place(&mut self) -> Option<P> {
        let Turn { sweep, rank, place } = self.turns.pop()?;
        self.now = Some(Turn { sweep, rank, place: () });
        Some(place)
    }

    /// The keys that go on from a place in its turn. They are `Nothing` if all have been there before.
    pub fn take(&mut self, place: P, budget: &Budget) -> Result<Keys, TooHard> {
        let own = self.places.entry(place).or_default();
        let waiting = std::mem::take(&mut own.waiting);
        budget.spend(waiting.iter().map(|keys| keys.parts().len()).sum())?;
        let mut keys = Keys::any_of(waiting);
        if !own.passed.is_nothing() {
            keys = keys.parts_beyond(&own.passed, budget)?;
        }
        if !keys.is_nothing() {
            budget.spend(own.passed.parts().len())?;
            own.passed = Keys::any_of([std::mem::take(&mut own.passed), keys.clone()]);
        }
        Ok(keys)
    }

    /// Each place with all the keys that have gone on from it.
    pub fn into_passed(self) -> impl Iterator<Item = (P, Keys)> {
        self.places.into_iter().map(|(place, own)| (place, own.passed)).filter(|(_, keys)| !keys.is_nothing())
    }
}
