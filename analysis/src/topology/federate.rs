//! Finds the links that policies ask for, and connects each to its upstream object.

use lagomorph_core::model::{ExchangeDefinition, QueueDefinition};
use lagomorph_core::rules::federation::{Crossing, Selector, Site, can_federate, is_link_object};
use lagomorph_core::rules::{Choice, PolicyId, QueueKind, built_in};

use super::Topology;
use super::admission::Admission;
use super::builder::Builder;
use super::endpoint::Endpoint;
use super::federation::{Link, MissingVhost, UpstreamId};
use super::objects::{Node, Presence, VhostId};
use crate::text::{Map, is_placeholder};

/// An upstream that a policy selects.
#[derive(Clone, Copy)]
struct Selected {
    upstream: UpstreamId,
    /// `None` if it is not in this topology.
    vhost: Option<VhostId>,
    /// False if it may not be selected after all, or if one of its settings is only known later.
    is_certain: bool,
}

impl Builder {
    pub(super) fn add_federation(&mut self) {
        let policies = &self.topology.declared.policies;
        if policies.iter().all(|policy| Selector::of(&policy.definition).is_none()) {
            return;
        }
        let mut by_policy: Map<PolicyId, Vec<Selected>> = Map::default();
        let mut pending: Vec<Node> = self.topology.nodes().collect();
        let mut admission = Admission::default();
        let mut next = 0;
        while let Some(&downstream) = pending.get(next) {
            next += 1;
            let Some(choice) = self.topology.choice_of_downstream(downstream) else { continue };
            let has_winner = choice.winner().is_some();
            for policy in choice.candidates.clone().into_iter().flatten() {
                for &selected in by_policy.entry(policy).or_insert_with(|| self.select(policy)).iter() {
                    let selected = Selected { is_certain: selected.is_certain && has_winner, ..selected };
                    // What a link declares may be federated in its turn.
                    pending.extend(self.connect_upstream(downstream, selected, &mut admission));
                }
            }
        }
        self.supersede_link_objects();
        self.carry_bindings();
    }

    fn select(&mut self, policy: PolicyId) -> Vec<Selected> {
        let policy = &self.topology.declared.policies[policy];
        let Some(selector) = Selector::of(&policy.definition) else { return Vec::new() };
        let selection = selector.select(self.topology.parameters_beside(policy));
        let mut all = Vec::new();
        for upstream in selection.upstreams {
            let id = self.topology.federation.upstreams.len();
            let mut vhost = None;
            if let Endpoint::Local(named) = Endpoint::of_upstream(upstream.entry(), &self.topology) {
                vhost = self.vhost_of_end(&named);
                if vhost.is_none() {
                    self.topology.federation.missing_vhosts.push(MissingVhost { upstream: id, vhost: named });
                }
            }
            let is_templated = [upstream.exchange(), upstream.queue()].into_iter().flatten().any(is_placeholder);
            let is_certain = !selection.is_undecided && !is_templated && upstream.max_hops().is_some();
            all.push(Selected { upstream: id, vhost, is_certain });
            self.topology.federation.upstreams.push(upstream);
        }
        all
    }

    /// Adds a link, and returns its upstream object if the link has to declare that.
    fn connect_upstream(&mut self, downstream: Node, selected: Selected, admission: &mut Admission) -> Option<Node> {
        let topology = &mut self.topology;
        if let Node::Exchange(id) = downstream {
            topology[id].is_fed_from_outside = true;
        }
        if selected.vhost.is_none() || !selected.is_certain {
            topology.federation.with_unknown_upstreams.push(downstream);
        }
        let vhost = selected.vhost?;
        let upstream = &topology.federation.upstreams[selected.upstream];
        let max_hops = upstream.max_hops().unwrap_or_default();
        let name = match downstream {
            Node::Exchange(id) => upstream.exchange().unwrap_or(topology[id].name()).to_owned(),
            Node::Queue(id) => upstream.queue().unwrap_or(topology[id].name()).to_owned(),
        };
        let existing = match downstream {
            Node::Exchange(_) => topology.exchange_in(vhost, &name).map(Node::Exchange),
            Node::Queue(_) => topology.queue_in(vhost, &name).map(Node::Queue),
        };
        if !selected.is_certain {
            topology.doubt_federation_from(existing?);
            return None;
        }
        let from = existing.or_else(|| self.declare_upstream(downstream, vhost, name))?;
        let topology = &mut self.topology;
        let entry = topology.federation.upstreams[selected.upstream].entry();
        if let Some(refusal) = admission.of_link(topology, entry, from, downstream) {
            // It may still get some messages across between its restarts.
            topology.doubt_federation_from(from);
            topology.federation.with_unknown_upstreams.push(downstream);
            topology.refused_links.push(refusal);
            return None;
        }
        // Two links between the same objects share one queue at the upstream, so they carry one copy.
        let federation = &topology.federation;
        let is_repeated = federation.entering(downstream).iter().any(|&link| federation[link].from == from);
        let is_idle = topology.is_default_exchange(from) || (from == downstream && from.queue().is_some());
        if !is_repeated && !is_idle {
            let [upstream_site, site] = [from, downstream].map(|node| topology.site_of(topology.vhost_of(node)));
            let crossing = Crossing { upstream: upstream_site, downstream: site, max_hops };
            topology.federation.add(Link { upstream: selected.upstream, from, to: downstream, crossing });
            if let (Node::Queue(from), Node::Queue(to)) = (from, downstream) {
                topology[from].is_drained_by_link |= !topology[to].shovels.is_empty();
            }
        }
        existing.is_none().then_some(from)
    }

    /// Declares an object like the downstream one, as a link does. `None` if the sources may only lack it.
    fn declare_upstream(&mut self, downstream: Node, vhost: VhostId, name: String) -> Option<Node> {
        let known = &self.topology.vhosts[vhost];
        // A name that some route has found missing stays missing, since that is the graver fault.
        let is_taken = match downstream {
            Node::Exchange(_) => known.exchanges.contains_key(name.as_str()),
            Node::Queue(_) => known.queues.contains_key(name.as_str()),
        };
        if is_taken || known.partly_unseen || built_in::is_reserved(&name) {
            return None;
        }
        let made = match downstream {
            Node::Exchange(id) => {
                let model = &self.topology[id].entry;
                let mut entry = ExchangeDefinition::new(name, model.kind.clone());
                entry.durable = model.durable;
                entry.arguments = model.arguments.clone();
                Node::Exchange(self.add_exchange(vhost, entry, Presence::MadeByLink))
            }
            Node::Queue(id) => {
                let model = &self.topology[id].entry;
                let mut entry = QueueDefinition::new(name);
                entry.durable = model.durable;
                entry.arguments = model.arguments.clone();
                Node::Queue(self.add_queue(vhost, entry, Presence::MadeByLink))
            }
        };
        self.settle(made);
        Some(made)
    }
}

impl Topology {
    /// An object's choice among policies, if a policy can federate it.
    pub(crate) fn choice_of_downstream(&self, node: Node) -> Option<&Choice> {
        match node {
            Node::Exchange(id) => {
                let exchange = &self[id];
                (exchange.presence.exists() && can_federate(&exchange.entry)).then_some(&exchange.policy)
            }
            Node::Queue(id) => {
                let queue = &self[id];
                let is_eligible = queue.is_listed() && queue.kind != QueueKind::Stream && !is_link_object(queue.name());
                is_eligible.then_some(&queue.policy)
            }
        }
    }

    /// Notes that links may take messages from an object in ways that the topology does not show.
    pub(super) fn doubt_federation_from(&mut self, node: Node) {
        match node {
            Node::Queue(id) => self[id].feeds_federation = true,
            Node::Exchange(id) => self[id].feeds_federation = true,
        }
    }

    /// The first vhost that a link cannot tell from this one, since both it and its cluster have the same names.
    fn site_of(&self, vhost: VhostId) -> Site {
        let Some(own) = &self.cluster_of(vhost).facts.cluster_name else { return vhost };
        let mut namesakes = self.clusters.iter().filter(|cluster| cluster.facts.cluster_name.as_ref() == Some(own));
        namesakes.find_map(|cluster| cluster.vhost_ids.get(&self.vhosts[vhost].name).copied()).unwrap_or(vhost)
    }
}
