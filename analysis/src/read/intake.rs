//! Reads each entry of a source into the model as it is parsed, so that no tree of them all is built.

use lagomorph_core::model::{Place, Section};

use super::entries::Entries;
use super::json::Json;
use super::slips;
use crate::packed::Packing;
use crate::remark::Remark;

/// Is shown each entry of a section as it is parsed, and may object to it.
pub(super) type Inspector<'a> = &'a (dyn Fn(Place, &Json<'_>) -> Option<Remark> + Sync);

/// What some entries of one source have come to.
pub(super) struct Intake<'a> {
    pub entries: Entries,
    /// The inspector's first objection.
    pub objection: Option<Remark>,
    /// How many entries are in the model.
    pub usable: usize,
    /// How many entries each section has had.
    counts: [u32; Section::ALL.len()],
    /// The source's position.
    source: u32,
    inspect: Inspector<'a>,
}

/// How to read the entries of one source.
#[derive(Clone, Copy)]
pub(super) struct Manner<'a> {
    /// The source's position.
    pub source: u32,
    pub inspect: Inspector<'a>,
    pub packing: Packing,
}

impl<'a> Intake<'a> {
    pub fn new(Manner { source, inspect, packing }: Manner<'a>) -> Self {
        let entries = Entries::new(packing);
        Self { entries, objection: None, usable: 0, counts: [0; Section::ALL.len()], source, inspect }
    }

    /// How many entries it has been given, usable or not.
    pub fn count(&self) -> usize {
        self.counts.iter().sum::<u32>() as usize
    }

    /// Joins it with the entries that come after its own. `None` if they share a section, whose numbers would clash.
    pub fn followed_by(mut self, later: Self) -> Option<Self> {
        for (own, later) in self.counts.iter_mut().zip(later.counts) {
            if *own > 0 && later > 0 {
                return None;
            }
            *own += later;
        }
        self.entries.append(later.entries);
        self.objection = self.objection.or(later.objection);
        self.usable += later.usable;
        Some(self)
    }

    pub fn take(&mut self, section: Section, entry: &Json<'_>) {
        let count = &mut self.counts[section as usize];
        let place = Place { source: self.source, section: Some(section), index: *count };
        *count += 1;
        let added = self.entries.add(section, place, entry);
        self.usable += usize::from(added.is_ok());
        self.entries.reading.facts.remarks.extend(slips::in_entry(section, place, entry, added.err()));
        if self.objection.is_none() {
            self.objection = (self.inspect)(place, entry);
        }
    }
}
