//! The immutable graph that every question is asked of.

mod behaviour;
mod build;
mod builder;
mod carry;
pub(crate) mod endpoint;
mod entries;
mod federate;
mod federation;
mod find;
mod links;
mod objects;
mod region;
mod shovel;

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

pub(crate) use federation::{Federation, LinkId, UpstreamId};
use lagomorph_core::Version;
use lagomorph_core::model::{Definitions, Gap, Parameter, Permission, Policy, Subject, TopicPermission, User};
pub(crate) use lagomorph_core::rules::shovel::Side;
pub(crate) use links::PRIVATE_QUEUE;
pub(crate) use objects::{
    Binding, BindingId, DeadLetter, ExchangeId, ExchangeKind, Node, Presence, QueueId, ShovelId, Vhost, VhostId,
};
pub use objects::{Exchange, Queue, Replicas};
pub(crate) use region::{Region, Regions};
pub(crate) use shovel::{Destination, Shovel};

use crate::facts::{Facts, Form};
use crate::settings::{QueueKind, Settings, keys};
use crate::source::Source;
use crate::text::Name;

/// A broker's exchanges and queues, with every route between them.
///
/// It includes what exists without being declared: the default and `amq.*` exchanges, and what shovels and
/// federation links declare.
#[derive(Debug)]
pub struct Topology {
    /// The version whose rules gave the objects their settings.
    pub(crate) rules_version: Version,
    /// The model, with operator policies among the policies. The exchanges, queues and bindings that the broker would
    /// make have moved to the fields below.
    pub(crate) declared: Definitions,
    pub(crate) facts: Facts,
    pub(crate) sources: Vec<Source>,
    pub(crate) vhosts: Vec<Vhost>,
    pub(crate) vhost_ids: BTreeMap<Name, VhostId>,
    pub(crate) exchanges: Vec<Exchange>,
    pub(crate) queues: Vec<Queue>,
    pub(crate) bindings: Vec<Binding>,
    pub(crate) shovels: Vec<Shovel>,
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
        self.facts.label.as_deref()
    }

    /// The cluster's own id.
    pub fn cluster_id(&self) -> Option<&str> {
        self.facts.cluster_id.as_deref()
    }

    /// The cluster's name.
    pub fn cluster_name(&self) -> Option<&str> {
        self.facts.cluster_name.as_deref()
    }

    /// The RabbitMQ version that the sources state.
    pub fn version(&self) -> Option<Version> {
        self.declared.rabbit_version.as_ref()?.parse().ok()
    }

    /// What a capture could not read.
    pub fn gaps(&self) -> &[Gap] {
        &self.facts.gaps
    }

    /// The gaps that may hide a route of this vhost, or with `None` of any.
    ///
    /// A trace, an explanation, a graph or a diff is complete only if there are none.
    pub fn routing_gaps(&self, vhost: Option<&str>) -> Vec<&Gap> {
        let may_hide_a_route = |gap: &&Gap| match gap.section.as_str() {
            // A shovel or a federation link can take messages from any vhost, whichever vhost it is in.
            "parameters" | "vhosts" => true,
            "queues" | "exchanges" | "bindings" | "policies" | "operator_policies" => gap.concerns(vhost),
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

    /// Those of one vhost.
    pub(crate) fn parameters_in(&self, vhost: &str) -> &[Parameter] {
        let all = self.parameters();
        let first = all.partition_point(|entry| entry.vhost_name() < vhost);
        &all[first..all.partition_point(|entry| entry.vhost_name() <= vhost)]
    }

    /// The vhosts that are declared or used, by name.
    pub fn vhosts(&self) -> impl Iterator<Item = &str> {
        self.vhost_ids.keys().map(|name| &**name)
    }

    /// Every queue.
    pub fn queues(&self) -> impl Iterator<Item = &Queue> {
        self.queues.iter().filter(|queue| queue.is_listed())
    }

    /// Every exchange.
    pub fn exchanges(&self) -> impl Iterator<Item = &Exchange> {
        self.exchanges.iter().filter(|exchange| exchange.presence.exists())
    }

    /// One queue.
    pub fn queue(&self, vhost: &str, name: &str) -> Option<&Queue> {
        self.queue_in(*self.vhost_ids.get(vhost)?, name).map(|id| &self[id])
    }

    /// One exchange.
    pub fn exchange(&self, vhost: &str, name: &str) -> Option<&Exchange> {
        self.exchange_in(*self.vhost_ids.get(vhost)?, name).map(|id| &self[id])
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
        self.vhosts[vhost].queues.get(name).copied().filter(|&id| self[id].presence.exists())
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
            version: self.rules_version,
            policies: &self.declared.policies,
            arguments: &queue.entry.arguments,
            kind: Some(queue.kind),
            policy: &queue.policy,
            operator_policy: Some(&queue.operator_policy),
        }
    }

    pub(crate) fn exchange_settings<'a>(&'a self, exchange: &'a Exchange) -> Settings<'a> {
        Settings {
            version: self.rules_version,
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

    /// The gap that hides some of a section, in one vhost or in any.
    pub(crate) fn gap(&self, section: &str, vhost: Option<&str>) -> Option<&Gap> {
        self.gaps().iter().find(|gap| gap.hides(section, vhost))
    }

    /// Whether nothing at all is declared.
    pub(crate) fn is_empty(&self) -> bool {
        let Definitions { vhosts, users, policies, parameters, .. } = &self.declared;
        let has_others = !(vhosts.is_empty() && users.is_empty() && policies.is_empty() && parameters.is_empty());
        !has_others && self.queues.is_empty() && self.exchanges().all(Exchange::is_built_in)
    }

    /// Whether the objects were read from a running broker, which therefore accepted them.
    pub(crate) fn is_from_broker(&self) -> bool {
        self.facts.form != Form::HandWritten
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
