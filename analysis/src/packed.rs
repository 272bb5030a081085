//! The plain bindings of a file, packed as text until the topology turns their names into ids.
//!
//! Bindings are most of a large file, and the model of one takes twice its text and four allocations.

use lagomorph_core::model::{Binding, Origin, Place};

/// So many share one buffer. No buffer is copied as more come, and two threads can each take half of them.
const BINDINGS_IN_A_PACK: usize = 2048;
const USUAL_NAME_BYTES: usize = 12;

/// Whether a reader packs bindings. That pays for a topology, whereas a plan needs their model.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Packing {
    On,
    Off,
}

/// A binding with no arguments, which borrows its names.
#[derive(Clone, Copy)]
pub(crate) struct PlainBinding<'a> {
    pub vhost: &'a str,
    pub source: &'a str,
    pub destination: &'a str,
    pub is_to_queue: bool,
    pub key: &'a str,
    pub place: Place,
}

/// Bindings in the order that they were read.
#[derive(Debug, Default)]
pub(crate) struct PackedBindings {
    pub packs: Vec<Pack>,
}

#[derive(Debug)]
pub(crate) struct Pack {
    /// The names of each binding, one after another.
    names: String,
    outlines: Vec<Outline>,
}

/// All of a binding but its names.
#[derive(Debug)]
struct Outline {
    name_lengths: [u8; 4],
    is_to_queue: bool,
    place: Place,
}

impl PlainBinding<'_> {
    pub fn to_model(self) -> Binding {
        let between = if self.is_to_queue { Binding::to_queue } else { Binding::to_exchange };
        let mut binding: Binding = between(self.source, self.destination);
        binding.routing_key = self.key.into();
        binding.vhost = Some(self.vhost).filter(|name| !name.is_empty()).map(Into::into);
        binding.origin = Origin::at(self.place);
        binding
    }
}

impl PackedBindings {
    /// Adds a binding, unless it names no vhost or has a name that is too long for AMQP. Returns whether it has.
    pub fn try_push(&mut self, binding: PlainBinding<'_>) -> bool {
        let PlainBinding { vhost, source, destination, is_to_queue, key, place } = binding;
        let names = [vhost, source, destination, key];
        let [Ok(a @ 1..), Ok(b), Ok(c), Ok(d)] = names.map(|name| u8::try_from(name.len())) else { return false };
        let pack = match self.packs.last_mut() {
            Some(last) if last.outlines.len() < BINDINGS_IN_A_PACK => last,
            _ => self.packs.push_mut(Pack::new()),
        };
        pack.names.extend(names);
        pack.outlines.push(Outline { name_lengths: [a, b, c, d], is_to_queue, place });
        true
    }

    pub fn len(&self) -> usize {
        self.packs.iter().map(|pack| pack.outlines.len()).sum()
    }

    pub fn append(&mut self, later: Self) {
        self.packs.extend(later.packs);
    }

    /// Says that their sources come after so many others.
    pub fn move_after(&mut self, earlier_sources: u32) {
        for outline in self.packs.iter_mut().flat_map(|pack| &mut pack.outlines) {
            outline.place.source += earlier_sources;
        }
    }

    /// Puts them among the other bindings of their files, each where it was read.
    pub fn unpack_into(self, bindings: &mut Vec<Binding>) {
        let mut unpacked = Vec::with_capacity(self.len());
        for pack in self.packs {
            unpacked.extend(pack.bindings().map(PlainBinding::to_model));
        }
        put_among(bindings, unpacked);
    }
}

/// Adds bindings that were packed to those that were not, in the order of their clusters and their places.
pub(crate) fn put_among(others: &mut Vec<Binding>, unpacked: Vec<Binding>) {
    if others.is_empty() {
        *others = unpacked;
    } else if !unpacked.is_empty() {
        others.extend(unpacked);
        others.sort_by(|a, b| order_of(a).cmp(&order_of(b)));
    }
}

fn order_of(binding: &Binding) -> impl Ord {
    (binding.origin.cluster.as_deref(), binding.origin.place)
}

impl Pack {
    fn new() -> Self {
        let names = String::with_capacity(BINDINGS_IN_A_PACK * 4 * USUAL_NAME_BYTES);
        Self { names, outlines: Vec::with_capacity(BINDINGS_IN_A_PACK) }
    }

    pub fn bindings(&self) -> impl Iterator<Item = PlainBinding<'_>> {
        let mut rest = self.names.as_str();
        self.outlines.iter().map(move |&Outline { name_lengths, is_to_queue, place }| {
            let [vhost, source, destination, key] = name_lengths.map(|length| {
                let (name, later) = rest.split_at(length.into());
                rest = later;
                name
            });
            PlainBinding { vhost, source, destination, is_to_queue, key, place }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bindings_come_back_whole_and_in_order_whether_or_not_they_fit() {
        let too_long = "é".repeat(128);
        let mut packed = PackedBindings::default();
        let mut others = Vec::new();
        let mut expected = Vec::new();
        for index in 0..3 * BINDINGS_IN_A_PACK as u32 {
            let binding = PlainBinding {
                vhost: if index % 7 == 0 { "" } else { "é/" },
                source: "",
                destination: if index % 5 == 0 { &too_long } else { "orders" },
                is_to_queue: index % 2 == 0,
                key: &index.to_string(),
                place: Place { source: 0, section: None, index },
            };
            expected.push(binding.to_model());
            let fits = packed.try_push(binding);
            assert_eq!(fits, index % 7 != 0 && index % 5 != 0);
            others.extend((!fits).then(|| binding.to_model()));
        }
        packed.unpack_into(&mut others);
        assert_eq!(others, expected);
    }
}
