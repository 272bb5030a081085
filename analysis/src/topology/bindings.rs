//! Turns the names in bindings into ids, and lists each binding at its ends.

use std::mem;

use lagomorph_core::model::{self, Fields};

use super::Topology;
use super::builder::Builder;
use super::cluster::Cluster;
use super::objects::{Binding, BindingId, ExchangeId, Node, Presence, Vhost};
use crate::packed::{self, Pack, PackedBindings, PlainBinding};
use crate::text::Name;

impl Builder {
    /// Adds the bindings that are left, with a stand-in for each end that nothing makes.
    pub(super) fn add_other_bindings(&mut self) {
        for entry in mem::take(&mut self.topology.declared.bindings) {
            if Names::of(&entry).has_default_exchange() {
                self.topology.declared.bindings.push(entry);
                continue;
            }
            let vhost = self.vhost_for(&entry.origin, entry.vhost_name());
            let source = self.exchange(vhost, &entry.source);
            let destination = if entry.is_to_queue() {
                Node::Queue(self.queue(vhost, &entry.destination))
            } else {
                Node::Exchange(self.exchange(vhost, &entry.destination))
            };
            self.topology.bindings.push(binding(source, destination, entry));
        }
    }

    /// Lists each binding in its cluster, and at both its ends.
    pub(super) fn index_bindings(&mut self) {
        let topology = &mut self.topology;
        let bindings = mem::take(&mut topology.bindings);
        let mut first = 0;
        for run in bindings.chunk_by(|a, b| a.source == b.source) {
            let cluster = topology.vhosts[topology[run[0].source].vhost].cluster;
            let own = &mut topology.clusters[cluster].bindings;
            let start = own.pop_if(|last| last.end == first).map_or(first, |last| last.start);
            first += run.len();
            own.push(start..first);
            topology[run[0].source].bindings.reserve_exact(run.len());
        }
        topology.bindings = bindings;
        for id in (0..topology.bindings.len() as u32).map(BindingId) {
            let Binding { source, destination, .. } = topology[id];
            if [Node::Exchange(source), destination].iter().any(|end| topology.presence(*end) == Presence::Missing) {
                topology[source].dangling.push(id);
            } else {
                topology[source].bindings.push(id);
            }
            match destination {
                Node::Queue(queue) => topology[queue].inbound.push(id),
                Node::Exchange(exchange) => topology[exchange].is_fed |= exchange != source,
            }
        }
    }
}

/// Bindings, by whether both their ends are declared.
pub(super) struct Resolved {
    /// They are [sorted](sort).
    pub known: Vec<Binding>,
    pub others: Vec<model::Binding>,
}

impl Resolved {
    /// `packed` has the further bindings of each cluster.
    pub fn of(entries: Vec<model::Binding>, packed: Vec<PackedBindings>, topology: &Topology) -> Self {
        let count = entries.len() + packed.iter().map(PackedBindings::len).sum::<usize>();
        let mut resolved = Self { known: Vec::with_capacity(count), others: Vec::new() };
        resolved.add_entries(entries, topology);
        let mut unpacked = Vec::new();
        for (cluster, packed) in topology.clusters.iter().zip(packed) {
            for pack in packed.packs {
                resolved.add_pack(&pack, topology, cluster, &mut unpacked);
            }
        }
        packed::put_among(&mut resolved.others, unpacked);
        sort(&mut resolved.known);
        resolved
    }

    fn add_entries(&mut self, entries: Vec<model::Binding>, topology: &Topology) {
        let mut vhost: Option<&Vhost> = None;
        for entry in entries {
            // Entries come in long runs of one vhost, so most need no lookup.
            if vhost.is_none_or(|vhost| {
                vhost.name != entry.vhost_name() || topology.clusters[vhost.cluster].name != entry.origin.cluster
            }) {
                vhost = topology.owner(&entry.origin).vhost_ids.get(entry.vhost_name()).map(|&id| &topology.vhosts[id]);
            }
            match vhost.and_then(|vhost| Names::of(&entry).ends_in(vhost)) {
                Some((source, destination)) => self.known.push(binding(source, destination, entry)),
                None => self.others.push(entry),
            }
        }
    }

    /// One with an end that is not declared is added to `unpacked`.
    fn add_pack(&mut self, pack: &Pack, topology: &Topology, cluster: &Cluster, unpacked: &mut Vec<model::Binding>) {
        let mut vhost: Option<&Vhost> = None;
        for plain in pack.bindings() {
            if vhost.is_none_or(|vhost| vhost.name != plain.vhost) {
                vhost = cluster.vhost_ids.get(plain.vhost).map(|&id| &topology.vhosts[id]);
            }
            let PlainBinding { source, destination, is_to_queue, key, place, .. } = plain;
            match vhost.and_then(|vhost| Names { source, destination, is_to_queue }.ends_in(vhost)) {
                Some((source, destination)) => {
                    let arguments = Fields::default();
                    self.known.push(Binding { source, destination, key: key.into(), arguments, place: Some(place) });
                }
                None => unpacked.push_mut(plain.to_model()).origin.cluster = cluster.name.clone(),
            }
        }
    }
}

/// The two ends of a binding, as it names them.
struct Names<'a> {
    source: &'a str,
    destination: &'a str,
    is_to_queue: bool,
}

impl<'a> Names<'a> {
    fn of(entry: &'a model::Binding) -> Self {
        Self { source: &entry.source, destination: &entry.destination, is_to_queue: entry.is_to_queue() }
    }

    /// The default exchange takes no bindings, from either side.
    fn has_default_exchange(&self) -> bool {
        self.source.is_empty() || (!self.is_to_queue && self.destination.is_empty())
    }

    /// The source and the destination, if the vhost has both and they can be bound.
    #[inline]
    fn ends_in(&self, vhost: &Vhost) -> Option<(ExchangeId, Node)> {
        if self.has_default_exchange() {
            return None;
        }
        let destination = if self.is_to_queue {
            Node::Queue(*vhost.queues.get(self.destination)?)
        } else {
            Node::Exchange(*vhost.exchanges.get(self.destination)?)
        };
        Some((*vhost.exchanges.get(self.source)?, destination))
    }
}

fn binding(source: ExchangeId, destination: Node, entry: model::Binding) -> Binding {
    let key = Name::from(&entry.routing_key);
    Binding { source, destination, key, arguments: entry.arguments, place: entry.origin.place }
}

/// Sorts bindings by their ends, and drops those that are repeated.
pub(super) fn sort(bindings: &mut Vec<Binding>) {
    // Sorting by the ends alone compares only numbers, and leaves few bindings to compare by their text.
    let ends = |binding: &Binding| (binding.source, binding.destination);
    bindings.sort_unstable_by_key(ends);
    for parallel in bindings.chunk_by_mut(|a, b| ends(a) == ends(b)) {
        parallel.sort_unstable_by(|a, b| (&a.key, &a.arguments, a.place).cmp(&(&b.key, &b.arguments, b.place)));
    }
    bindings.dedup_by(|a, b| ends(a) == ends(b) && a.key == b.key && a.arguments == b.arguments);
}
