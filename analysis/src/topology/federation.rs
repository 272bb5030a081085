//! The federation links whose two ends are both in a topology.
//!
//! A link between exchanges is a set of bindings from its upstream straight to its downstream, one for each that it
//! would make on a broker. So whatever follows bindings follows links, and a link suppresses an alternate as it should.

use lagomorph_core::model::Subject;
use lagomorph_core::rules::federation::{Crossing, Upstream};

use super::endpoint::NamedVhost;
use super::objects::{BindingId, Node};
use crate::text::{Map, Set};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct LinkId(pub u32);

/// A position among the upstreams of a [`Federation`].
pub(crate) type UpstreamId = usize;

#[derive(Debug, Default)]
pub(crate) struct Federation {
    /// Once for each policy that selects them, since a set may give them other settings.
    pub upstreams: Vec<Upstream>,
    pub links: Vec<Link>,
    /// One for each of the topology's last bindings, which are those that links make.
    pub carried: Vec<Carried>,
    /// The upstreams in use whose URI names a vhost that does not exist.
    pub missing_vhosts: Vec<MissingVhost>,
    /// The exchanges and queues that a broker showed for these links. The links stand for them.
    pub superseded: Set<Node>,
    /// The exchanges and queues with an upstream that is not in the topology, or that is not certain.
    pub with_unknown_upstreams: Vec<Node>,
    /// The greatest `max-hops` of a link between exchanges.
    pub most_hops: u32,
    leaving: Map<Node, Vec<LinkId>>,
    entering: Map<Node, Vec<LinkId>>,
}

/// A link between two exchanges, or between two queues.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Link {
    pub upstream: UpstreamId,
    pub from: Node,
    pub to: Node,
    pub crossing: Crossing,
}

/// A binding that a link makes at its upstream.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Carried {
    pub link: LinkId,
    /// The binding that it is a copy of, somewhere downstream.
    pub original: BindingId,
}

#[derive(Debug, PartialEq)]
pub(crate) struct MissingVhost {
    pub upstream: UpstreamId,
    pub vhost: NamedVhost,
}

impl Federation {
    pub fn add(&mut self, link: Link) {
        let id = LinkId(self.links.len() as u32);
        self.leaving.entry(link.from).or_default().push(id);
        self.entering.entry(link.to).or_default().push(id);
        if link.from.exchange().is_some() {
            self.most_hops = self.most_hops.max(link.crossing.max_hops);
        }
        self.links.push(link);
    }

    pub fn each_link(&self) -> impl Iterator<Item = (LinkId, &Link)> {
        (0..).map(LinkId).zip(&self.links)
    }

    /// The links of which an object is the upstream.
    pub fn leaving(&self, node: Node) -> &[LinkId] {
        self.leaving.get(&node).map_or(&[], Vec::as_slice)
    }

    /// The links of which an object is the downstream.
    pub fn entering(&self, node: Node) -> &[LinkId] {
        self.entering.get(&node).map_or(&[], Vec::as_slice)
    }

    pub fn upstream_of(&self, link: LinkId) -> &Upstream {
        &self.upstreams[self[link].upstream]
    }

    /// A link has no name of its own, so it goes by that of its upstream.
    pub fn subject(&self, link: LinkId) -> Subject {
        self.upstream_of(link).entry().subject()
    }
}

impl std::ops::Index<LinkId> for Federation {
    type Output = Link;

    fn index(&self, id: LinkId) -> &Link {
        &self.links[id.0 as usize]
    }
}
