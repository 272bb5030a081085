//! The immutable graph that every question is asked of.

mod admission;
mod amqp10;
mod behaviour;
mod bindings;
mod build;
mod builder;
mod carry;
mod choosing;
mod cluster;
mod declared;
pub(crate) mod endpoint;
mod entries;
mod federate;
mod federation;
mod find;
mod join;
mod links;
mod objects;
mod refusal;
mod region;
mod resolve;
mod shovel;
mod supersede;
mod view;

use std::collections::BTreeSet;
use std::ops::{Index, IndexMut};

pub(crate) use cluster::{Cluster, ClusterId};
pub(crate) use federation::{Federation, LinkId, UpstreamId};
pub use join::NamedCluster;
use lagomorph_core::Version;
use lagomorph_core::model::{Definitions, Gap, Parameter, Permission, Policy, Subject, TopicPermission, User};
pub(crate) use lagomorph_core::rules::shovel::Side;
pub(crate) use links::PRIVATE_QUEUE;
pub(crate) use objects::{
    Binding, BindingId, DeadLetter, ExchangeId, ExchangeKind, Node, Presence, QueueId, ShovelId, Vhost, VhostId,
};
pub use objects::{Exchange, Queue, Replicas};
pub(crate) use refusal::{Lack, LinkRefusal};
pub(crate) use region::{LinkedVhosts, Region, Regions};
pub(crate) use shovel::{Destination, Shovel};

use crate::kept_source::KeptSource;
use crate::settings::{QueueKind, Settings, keys};

/// A broker's exchanges and queues, with every route between them.
///
/// It includes what exists without being declared: the default and `amq.*` exchanges, and what shovels and
/// federation links declare. It is of one cluster, unless several were [joined](Self::join). An entry's `origin` then
/// says which it is in.
#[derive(Debug)]
pub struct Topology {
    /// There is at least one.
    pub(crate) clusters: Vec<Cluster>,
    /// The cluster that questions are kept to.
    focus: Option<ClusterId>,
    /// The model, with operator policies among the policies. The exchanges, queues and bindings that the broker would
    /// make have moved to the fields below. Each section has one cluster's entries after another's, so a vhost's name
    /// alone does not tell whose an entry is: [`Cluster::own`] does.
    pub(crate) declared: Definitions,
    /// Those of all clusters.
    gaps: Vec<Gap>,
    pub(crate) sources: Vec<KeptSource>,
    pub(crate) vhosts: Vec<Vhost>,
    pub(crate) exchanges: Vec<Exchange>,
    pub(crate) queues: Vec<Queue>,
    pub(crate) bindings: Vec<Binding>,
    pub(crate) shovels: Vec<Shovel>,
    pub(crate) refused_links: Vec<LinkRefusal>,
    pub(crate) federation: Federation,
}

/// A fanout exchange and the queues that each get a copy.
#[derive(Debug)]
#[non_exhaustive]
pub struct Fanout<'a> {
    /// The exchange.
    pub exchange: &'a Exchange,
    /// The queues bound to it. [`Queue::replicas`] has their observed members.
    pub queues: Vec<&'a Queue>,
}

impl Topology {
    /// The name that the caller gave it.
    pub fn label(&self) -> Option<&str> {
        self.home().facts.label.as_deref()
    }

    /// The cluster's own id.
    pub fn cluster_id(&self) -> Option<&str> {
        self.only_in_view()?.facts.cluster_id.as_deref()
    }

    /// The cluster's name.
    pub fn cluster_name(&self) -> Option<&str> {
        let cluster = self.only_in_view()?;
        cluster.name().or(cluster.facts.cluster_name.as_deref())
    }

    /// The RabbitMQ version that the sources state. Among joined clusters, it is that of the one that is looked at.
    pub fn version(&self) -> Option<Version> {
        self.only_in_view()?.version()
    }

    /// What a capture could not read.
    pub fn gaps(&self) -> &[Gap] {
        &self.gaps
    }

    /// The gaps that may hide a route of this vhost, or with `None` of any.
    ///
    /// A trace, an explanation, a graph or a diff is complete only if there are none.
    pub fn routing_gaps(&self, vhost: Option<&str>) -> Vec<&Gap> {
        let may_hide_a_route = |gap: &&Gap| match gap.section.as_str() {
            // A shovel or a federation link can take messages from any vhost, whichever vhost it is in.
            "parameters" | "vhosts" => true,
            "queues" | "exchanges" | "bindings" | "policies" | "operator_policies" => {
                // A message may go on to any vhost of another cluster.
                self.is_joined() || gap.concerns(vhost)
            }
            _ => false,
        };
        self.gaps().iter().filter(may_hide_a_route).collect()
    }

    /// The users, without their passwords and hashes.
    pub fn users(&self) -> &[User] {
        &self.declared.users
    }

    /// The permissions.
    pub fn permissions(&self) -> &[Permission] {
        &self.declared.permissions
    }

    /// The topic permissions. A stored topology has none.
    pub fn topic_permissions(&self) -> &[TopicPermission] {
        &self.declared.topic_permissions
    }

    /// The policies and the operator policies.
    pub fn policies(&self) -> &[Policy] {
        &self.declared.policies
    }

    /// The shovels, federation upstreams and other parameters of vhosts, without their secrets.
    pub fn parameters(&self) -> &[Parameter] {
        &self.declared.parameters
    }

    /// Those of the vhost that a policy is in.
    pub(crate) fn parameters_beside(&self, policy: &Policy) -> &[Parameter] {
        let all = self.owner(&policy.origin).own(self.parameters());
        let vhost = policy.vhost_name();
        let first = all.partition_point(|entry| entry.vhost_name() < vhost);
        &all[first..all.partition_point(|entry| entry.vhost_name() <= vhost)]
    }

    /// The vhosts that are declared or used, by name.
    pub fn vhosts(&self) -> impl Iterator<Item = &str> {
        BTreeSet::from_iter(self.in_view().iter().flat_map(Cluster::vhosts)).into_iter()
    }

    /// Every queue.
    pub fn queues(&self) -> impl Iterator<Item = &Queue> {
        self.queues.iter().filter(|queue| queue.is_listed())
    }

    /// Every exchange.
    pub fn exchanges(&self) -> impl Iterator<Item = &Exchange> {
        self.exchanges.iter().filter(|exchange| exchange.presence.exists())
    }

    /// One queue. Among joined clusters, only one of those in view may have it.
    pub fn queue(&self, vhost: &str, name: &str) -> Option<&Queue> {
        self.only_one(vhost, |vhost| self.queue_in(vhost, name)).map(|id| &self[id])
    }

    /// One exchange. Among joined clusters, only one of those in view may have it.
    pub fn exchange(&self, vhost: &str, name: &str) -> Option<&Exchange> {
        self.only_one(vhost, |vhost| self.exchange_in(vhost, name)).map(|id| &self[id])
    }

    fn only_one<T>(&self, vhost: &str, find: impl Fn(VhostId) -> Option<T>) -> Option<T> {
        let mut found = self.in_view().iter().filter_map(|cluster| find(*cluster.vhost_ids.get(vhost)?));
        found.next().filter(|_| found.next().is_none())
    }

    /// Each fanout exchange that is declared or bound, with its queues.
    pub fn fanouts(&self) -> impl Iterator<Item = Fanout<'_>> {
        let is_in_use = |exchange: &&Exchange| !exchange.is_built_in() || !exchange.bindings.is_empty();
        let fanouts = self.exchanges().filter(|exchange| exchange.kind == ExchangeKind::Fanout);
        fanouts.filter(is_in_use).map(|exchange| {
            let mut ids: Vec<QueueId> = self.bound_queues(exchange).collect();
            ids.dedup();
            let queues = ids.into_iter().map(|id| &self[id]).filter(|queue| queue.is_listed());
            Fanout { exchange, queues: queues.collect() }
        })
    }

    pub(crate) fn bound_queues<'a>(&'a self, exchange: &'a Exchange) -> impl Iterator<Item = QueueId> + 'a {
        exchange.bindings.iter().filter_map(|&id| self[id].destination.queue())
    }

    pub(crate) fn queue_in(&self, vhost: VhostId, name: &str) -> Option<QueueId> {
        let Vhost { queues, declared_queues, .. } = &self.vhosts[vhost];
        // The first test spares a look at the queue, which is seldom in the processor's cache.
        queues.get(name).copied().filter(|&id| declared_queues.contains(&(id.0 as usize)) || self[id].presence.exists())
    }

    pub(crate) fn exchange_in(&self, vhost: VhostId, name: &str) -> Option<ExchangeId> {
        self.vhosts[vhost].exchanges.get(name).copied().filter(|&id| self[id].presence.exists())
    }

    pub(crate) fn each_queue(&self) -> impl Iterator<Item = (QueueId, &Queue)> + Clone {
        (0..).map(QueueId).zip(&self.queues)
    }

    pub(crate) fn each_exchange(&self) -> impl Iterator<Item = (ExchangeId, &Exchange)> + Clone {
        (0..).map(ExchangeId).zip(&self.exchanges)
    }

    pub(crate) fn each_shovel(&self) -> impl Iterator<Item = (ShovelId, &Shovel)> {
        (0..).map(ShovelId).zip(&self.shovels)
    }

    /// The exchanges, then the queues.
    pub(crate) fn nodes(&self) -> impl Iterator<Item = Node> + Clone {
        let exchanges = self.each_exchange().map(|(id, _)| Node::Exchange(id));
        exchanges.chain(self.each_queue().map(|(id, _)| Node::Queue(id)))
    }

    pub(crate) fn is_default_exchange(&self, node: Node) -> bool {
        matches!(node, Node::Exchange(id) if self[id].kind == ExchangeKind::Default)
    }

    pub(crate) fn vhost_of(&self, node: Node) -> VhostId {
        match node {
            Node::Queue(id) => self[id].vhost,
            Node::Exchange(id) => self[id].vhost,
        }
    }

    /// Every [`Node::number`] is less than this.
    pub(crate) fn node_numbers(&self) -> usize {
        2 * self.queues.len().max(self.exchanges.len())
    }

    pub(crate) fn presence(&self, node: Node) -> Presence {
        match node {
            Node::Queue(id) => self[id].presence,
            Node::Exchange(id) => self[id].presence,
        }
    }

    /// A shovel stands for its private queue, which has no lasting name.
    pub(crate) fn subject(&self, node: Node) -> Subject {
        match (node, self.presence(node)) {
            (_, Presence::Private(shovel)) => self.shovels[shovel].entry.subject(),
            (Node::Queue(id), _) => self[id].subject(),
            (Node::Exchange(id), _) => self[id].subject(),
        }
    }

    pub(crate) fn queue_settings<'a>(&'a self, queue: &'a Queue) -> Settings<'a> {
        Settings {
            version: self.cluster_of(queue.vhost).rules_version,
            policies: &self.declared.policies,
            arguments: &queue.entry.arguments,
            kind: Some(queue.kind),
            policy: &queue.policy,
            operator_policy: Some(&queue.operator_policy),
        }
    }

    pub(crate) fn exchange_settings<'a>(&'a self, exchange: &'a Exchange) -> Settings<'a> {
        Settings {
            version: self.cluster_of(exchange.vhost).rules_version,
            policies: &self.declared.policies,
            arguments: &exchange.entry.arguments,
            kind: None,
            policy: &exchange.policy,
            operator_policy: None,
        }
    }

    /// Whether a dead-letter route or a shovel fills a queue, so that there may be no client to declare it.
    pub(crate) fn is_filled_by_the_broker(&self, queue: &Queue) -> bool {
        queue.is_named || queue.inbound.iter().any(|&id| !self[self[id].source].dead_letters_from.is_empty())
    }

    /// How long a queue may go unused before it is deleted, in milliseconds.
    pub(crate) fn expiry_of(&self, queue: &Queue) -> Option<u64> {
        // Few queues have the setting, and this spares the others the search for it.
        let may_expire = queue.behaviour.discards && queue.kind != QueueKind::Stream;
        may_expire.then(|| self.queue_settings(queue).number(keys::EXPIRES).set())?
    }

    /// The same, if that is no later than a message with this TTL would be dead-lettered.
    pub(crate) fn expiry_before(&self, queue: &Queue, ttl: u64) -> Option<u64> {
        self.expiry_of(queue).filter(|expires| *expires <= ttl && queue.behaviour.dead_letter.is_some())
    }

    /// How long a wait queue lasts if the broker fills it. No publisher then keeps it alive by declaring it.
    pub(crate) fn expiry_while_waiting(&self, queue: &Queue) -> Option<u64> {
        let is_a_wait_queue = queue.behaviour.ttl.is_some() && queue.behaviour.dead_letter.is_some();
        let is_in_use = !queue.shovels.is_empty();
        let expires = self.expiry_of(queue)?;
        (is_a_wait_queue && !is_in_use && !queue.expires_first && self.is_filled_by_the_broker(queue))
            .then_some(expires)
    }

    /// The gap that hides some of a section, in the vhosts of one name or in any, in whichever cluster.
    pub(crate) fn gap(&self, section: &str, vhost: Option<&str>) -> Option<&Gap> {
        self.gaps().iter().find(|gap| gap.hides(section, vhost))
    }

    /// Whether nothing at all is declared.
    pub(crate) fn is_empty(&self) -> bool {
        let Definitions { vhosts, users, policies, parameters, .. } = &self.declared;
        let has_others = !(vhosts.is_empty() && users.is_empty() && policies.is_empty() && parameters.is_empty());
        !has_others && self.queues.is_empty() && self.exchanges().all(Exchange::is_built_in)
    }
}

impl Index<QueueId> for Topology {
    type Output = Queue;

    fn index(&self, id: QueueId) -> &Queue {
        &self.queues[id.0 as usize]
    }
}

impl Index<ExchangeId> for Topology {
    type Output = Exchange;

    fn index(&self, id: ExchangeId) -> &Exchange {
        &self.exchanges[id.0 as usize]
    }
}

impl Index<BindingId> for Topology {
    type Output = Binding;

    fn index(&self, id: BindingId) -> &Binding {
        &self.bindings[id.0 as usize]
    }
}

impl Index<ShovelId> for Vec<Shovel> {
    type Output = Shovel;

    fn index(&self, id: ShovelId) -> &Shovel {
        &self[id.0 as usize]
    }
}

impl IndexMut<QueueId> for Topology {
    fn index_mut(&mut self, id: QueueId) -> &mut Queue {
        &mut self.queues[id.0 as usize]
    }
}

impl IndexMut<ExchangeId> for Topology {
    fn index_mut(&mut self, id: ExchangeId) -> &mut Exchange {
        &mut self.exchanges[id.0 as usize]
    }
}
