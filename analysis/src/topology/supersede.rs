//! Takes what a broker showed of its federation links off the routes, so that no message is counted twice.

use lagomorph_core::rules::federation::LinkName;

use super::Topology;
use super::builder::Builder;
use super::federation::Link;
use super::objects::{ExchangeId, ExchangeKind, Node};

/// The two ends of a link between exchanges.
#[derive(Clone, Copy)]
struct Ends {
    upstream: ExchangeId,
    downstream: ExchangeId,
}

impl Builder {
    pub(super) fn supersede_link_objects(&mut self) {
        let topology = &mut self.topology;
        let kept = topology.each_exchange().filter(|(_, exchange)| exchange.kind == ExchangeKind::FederationLink);
        let mut kept = Vec::from_iter(kept.map(|(id, _)| id));
        kept.sort_by_key(|&id| (topology[id].vhost, topology[id].name()));

        let ends = |link: &Link| Some(Ends { upstream: link.from.exchange()?, downstream: link.to.exchange()? });
        let mut links = Vec::from_iter(topology.federation.links.iter().filter_map(ends));
        // A link whose cluster's name is not known takes what the others leave.
        links.sort_by_key(|link| topology.own_cluster_name(link.downstream).is_none());
        for link in links {
            for exchange in topology.exchanges_kept_by(link, &kept) {
                let mut bindings = std::mem::take(&mut topology[link.upstream].bindings);
                bindings.retain(|&id| topology[id].destination != Node::Exchange(exchange));
                topology[link.upstream].bindings = bindings;
                let queues = Vec::from_iter(topology.bound_queues(&topology[exchange]).map(Node::Queue));
                topology.federation.superseded.extend(queues.into_iter().chain([Node::Exchange(exchange)]));
            }
        }
    }
}

impl Topology {
    /// A link's own among the exchanges that brokers keep for links, which are in the order of vhosts and names.
    ///
    /// It has two while it starts again.
    fn exchanges_kept_by(&self, link: Ends, kept: &[ExchangeId]) -> Vec<ExchangeId> {
        let (upstream, downstream) = (&self[link.upstream], &self[link.downstream]);
        let name = LinkName {
            upstream_vhost: upstream.vhost(),
            upstream: upstream.name(),
            downstream_vhost: downstream.vhost(),
            downstream: downstream.name(),
        };
        let start = name.start();
        let first = kept.partition_point(|&id| (self[id].vhost, self[id].name()) < (upstream.vhost, &start));
        let is_at_upstream =
            |&&id: &&ExchangeId| self[id].vhost == upstream.vhost && self[id].name().starts_with(&start);

        let mut cluster = self.own_cluster_name(link.downstream);
        let mut own = Vec::new();
        for &id in kept[first..].iter().take_while(is_at_upstream) {
            if let Some(named) = name.cluster_in(self[id].name())
                && !self.federation.superseded.contains(&Node::Exchange(id))
                && *cluster.get_or_insert(named) == named
            {
                own.push(id);
            }
        }
        own
    }

    /// What an exchange's cluster calls itself, whatever name it was joined under.
    fn own_cluster_name(&self, exchange: ExchangeId) -> Option<&str> {
        self.cluster_of(self[exchange].vhost).facts.cluster_name.as_deref()
    }
}
