//! Turns the names in bindings into ids, and lists each binding at its ends.

use std::mem;

use lagomorph_core::model::{self, Fields};

use super::Topology;
use super::builder::Builder;
use super::cluster::Cluster;
use super::objects::{Binding, BindingId, ExchangeId, Node, Presence, QueueId, Vhost};
use crate::packed::{self, PackedBindings, PlainBinding};
use crate::text::{Map, Name};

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
    pub(super) fn index_bindings(&mut self, declared_queues: usize) {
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
            let is_missing = |end| match end {
                // This spares a look at a part of the queue that is not in the processor's cache.
                Node::Queue(queue) if (queue.0 as usize) < declared_queues => false,
                _ => topology.presence(end) == Presence::Missing,
            };
            if is_missing(Node::Exchange(source)) || is_missing(destination) {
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
        let mut finder = Finder::new(topology);
        for entry in entries {
            match finder.ends(topology.owner(&entry.origin), Names::of(&entry)) {
                Some((source, destination)) => resolved.known.push(binding(source, destination, entry)),
                None => resolved.others.push(entry),
            }
        }
        let mut unpacked = Vec::new();
        for (cluster, packed) in topology.clusters.iter().zip(packed) {
            for pack in packed.packs {
                for plain in pack.bindings() {
                    let PlainBinding { vhost, source, destination, is_to_queue, key, place } = plain;
                    let Some((source, destination)) =
                        finder.ends(cluster, Names { vhost, source, destination, is_to_queue })
                    else {
                        unpacked.push_mut(plain.to_model()).origin.cluster = cluster.name.clone();
                        continue;
                    };
                    let arguments = Fields::default();
                    resolved.known.push(Binding {
                        source,
                        destination,
                        key: key.into(),
                        arguments,
                        place: Some(place),
                    });
                }
            }
        }
        packed::put_among(&mut resolved.others, unpacked);
        sort(&mut resolved.known);
        resolved
    }
}

/// The two ends of a binding, as it names them.
#[derive(Clone, Copy)]
struct Names<'a> {
    vhost: &'a str,
    source: &'a str,
    destination: &'a str,
    is_to_queue: bool,
}

impl<'a> Names<'a> {
    fn of(entry: &'a model::Binding) -> Self {
        let model::Binding { source, destination, .. } = entry;
        Self { vhost: entry.vhost_name(), source, destination, is_to_queue: entry.is_to_queue() }
    }

    /// The default exchange takes no bindings, from either side.
    fn has_default_exchange(self) -> bool {
        self.source.is_empty() || (!self.is_to_queue && self.destination.is_empty())
    }
}

/// Finds the ends of bindings. Most have the vhost and an end of the one before, which then need no lookup.
struct Finder<'a> {
    topology: &'a Topology,
    vhost: Option<&'a Vhost>,
    source: Option<(&'a Name, &'a ExchangeId)>,
    queue: Option<(&'a Name, &'a QueueId)>,
}

impl<'a> Finder<'a> {
    fn new(topology: &'a Topology) -> Self {
        Self { topology, vhost: None, source: None, queue: None }
    }

    /// The source and the destination, if the cluster has both and they can be bound.
    #[inline]
    fn ends(&mut self, cluster: &Cluster, names: Names<'_>) -> Option<(ExchangeId, Node)> {
        if names.has_default_exchange() {
            return None;
        }
        if self.vhost.is_none_or(|vhost| vhost.cluster != cluster.id || vhost.name != names.vhost) {
            let vhost = cluster.vhost_ids.get(names.vhost).map(|&id| &self.topology.vhosts[id]);
            *self = Self { vhost, ..Self::new(self.topology) };
        }
        let vhost = self.vhost?;
        let destination = if names.is_to_queue {
            Node::Queue(find(&mut self.queue, &vhost.queues, names.destination)?)
        } else {
            Node::Exchange(*vhost.exchanges.get(names.destination)?)
        };
        Some((find(&mut self.source, &vhost.exchanges, names.source)?, destination))
    }
}

#[inline]
fn find<'a, Id: Copy>(latest: &mut Option<(&'a Name, &'a Id)>, all: &'a Map<Name, Id>, name: &str) -> Option<Id> {
    if latest.is_none_or(|(known, _)| known != name) {
        *latest = all.get_key_value(name);
    }
    latest.map(|(_, id)| *id)
}

fn binding(source: ExchangeId, destination: Node, entry: model::Binding) -> Binding {
    let key = Name::from(&entry.routing_key);
    Binding { source, destination, key, arguments: entry.arguments, place: entry.origin.place }
}

/// The source and then the destination as one number, which is quick to compare. Queues come before exchanges.
fn ends(binding: &Binding) -> u64 {
    let destination = match binding.destination {
        Node::Queue(id) => id.0,
        Node::Exchange(id) => 1 << 31 | id.0,
    };
    u64::from(binding.source.0) << 32 | u64::from(destination)
}

/// [`sort`] for bindings that were sorted before a few were added.
pub(super) fn sort_again(bindings: &mut Vec<Binding>) {
    // Unlike an unstable sort, this one makes use of a long run that is in order.
    bindings.sort_by_key(ends);
    sort(bindings);
}

/// Sorts bindings by their ends, and drops those that are repeated.
fn sort(bindings: &mut Vec<Binding>) {
    // Sorting by the ends alone compares only numbers, and leaves few bindings to compare by their text.
    bindings.sort_unstable_by_key(ends);
    for parallel in bindings.chunk_by_mut(|a, b| ends(a) == ends(b)) {
        parallel.sort_unstable_by(|a, b| (&a.key, &a.arguments, a.place).cmp(&(&b.key, &b.arguments, b.place)));
    }
    bindings.dedup_by(|a, b| ends(a) == ends(b) && a.key == b.key && a.arguments == b.arguments);
}
