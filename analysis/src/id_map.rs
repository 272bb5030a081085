//! Maps whose keys are positions, such as the ids of queues or of a flow's stages.
//!
//! Those are mostly visited in order. A usual hash would send each to another end of a large table, and miss the
//! processor's cache every time.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasherDefault, Hasher};

use indexmap::IndexMap;

pub(crate) type IdMap<K, V> = HashMap<K, V, BuildHasherDefault<Neighbourly>>;
pub(crate) type IdSet<T> = HashSet<T, BuildHasherDefault<Neighbourly>>;
/// It keeps the order in which its keys first came.
pub(crate) type OrderedIdMap<K, V> = IndexMap<K, V, BuildHasherDefault<Neighbourly>>;

/// So many ids in a row get slots in a row. A longer run would leave a search no empty slot to stop at.
const RUN: u64 = 8;

/// Hashes one number.
#[derive(Default)]
pub(crate) struct Neighbourly(u64);

impl Hasher for Neighbourly {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.iter().fold(self.0, |id, &byte| id.rotate_left(8) ^ u64::from(byte));
    }

    fn write_u32(&mut self, id: u32) {
        self.0 = id.into();
    }

    fn write_usize(&mut self, id: usize) {
        self.0 = id as u64;
    }

    /// A table finds the slot by the low bits, and tells the keys near it apart by the high ones.
    fn finish(&self) -> u64 {
        let scatter = |number: u64| number.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let slot = (scatter(self.0 / RUN) >> 32) * RUN + self.0 % RUN;
        let tag = scatter(self.0) & (0xff << 56);
        tag | slot
    }
}
