//! What a rule reads.

use lagomorph_core::Version;
use lagomorph_core::model::{Policy, Subject, SubjectKind};
use lagomorph_core::rules::federation::is_link_object;
use lagomorph_core::rules::{Choice, Offer, PolicyId};

use super::baseline::BaselineIndex;
use super::options::AuditOptions;
use super::purview::Purview;
use crate::flow::rings::{Fate, Ring};
use crate::flow::{Flow, MoveId, MoveKind};
use crate::live::Live;
use crate::routing::Budgets;
use crate::settings::{Key, Settings, keys};
use crate::text::{self, Set};
use crate::topology::{Cluster, Exchange, ExchangeId, Node, Presence, Queue, QueueId, Topology};
use crate::trace::Publish;

/// The settings that take part in a dead letter's move.
const CAUSES_OF_DEATH: [&Key; 4] =
    [keys::DEAD_LETTER_EXCHANGE, keys::DEAD_LETTER_KEY, keys::MESSAGE_TTL, keys::MAX_LENGTH];

#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub topology: &'a Topology,
    /// All of the topology's, or just one for a rule that [judges each](super::Rule::judges_each_cluster) by itself.
    pub clusters: &'a [Cluster],
    pub options: &'a AuditOptions,
    /// That of the options.
    pub baseline: &'a BaselineIndex<'a>,
    /// The version that the topology must work on, if one was asked for.
    pub target: Option<Version>,
    /// The objects that the audit is about. Only its regions are in the flow.
    pub purview: &'a Purview,
    pub flow: &'a Flow<'a>,
    pub rings: &'a [Ring],
    /// A rule need not report a search that gives up, because these record it.
    pub budgets: &'a Budgets,
    /// What the broker is doing now. Only the live rules are given it.
    pub live: Option<&'a Live<'a>>,
}

impl<'a> Context<'a> {
    /// The cluster that is being judged by itself.
    pub fn cluster(&self) -> &'a Cluster {
        &self.clusters[0]
    }

    /// The version that this cluster must work on.
    pub fn target(&self) -> Version {
        self.target.unwrap_or(self.cluster().rules_version)
    }

    /// The name of the cluster that is being judged, if that is one of the joined ones and no other.
    pub fn only_cluster(&self) -> Option<&'a str> {
        if let [only] = self.clusters { only.name() } else { None }
    }

    /// The policies and operator policies of this cluster.
    pub fn policies(&self) -> impl Iterator<Item = (PolicyId, &'a Policy)> + use<'a> {
        let (policies, cluster, purview) = (self.topology.policies(), self.cluster(), self.purview);
        let is_spared = move |policy: &Policy| {
            cluster.vhost_ids.get(policy.vhost_name()).is_some_and(|&vhost| purview.spares(vhost))
        };
        cluster.positions(policies).map(move |id| (id, &policies[id])).filter(move |(_, policy)| !is_spared(policy))
    }

    /// The exchanges that the audit is about, with those that are only named.
    pub fn exchanges(&self) -> impl Iterator<Item = ExchangeId> + use<'a> {
        self.purview.regions.iter().flat_map(|region| &region.exchanges).copied()
    }

    pub fn declared_exchanges(&self) -> impl Iterator<Item = (ExchangeId, &'a Exchange)> + use<'a> {
        let topology = self.topology;
        let all = self.clusters.iter().flat_map(|cluster| &cluster.exchanges).map(move |&id| (id, &topology[id]));
        all.filter(|(_, exchange)| exchange.presence == Presence::Declared)
    }

    /// The queues that somebody declared, or that a shovel will.
    pub fn queues(&self) -> impl Iterator<Item = (QueueId, &'a Queue)> + use<'a> {
        let Self { topology, purview, .. } = *self;
        self.clusters.iter().flat_map(|cluster| purview.queues_of(cluster)).map(move |&id| (id, &topology[id]))
    }

    /// Those queues, less the ones that federation links keep for themselves, which their links consume.
    pub fn users_queues(&self) -> impl Iterator<Item = (QueueId, &'a Queue)> + use<'a> {
        self.queues().filter(|(_, queue)| !is_link_object(queue.name()))
    }

    /// The listed queues, and then the declared exchanges, with their settings.
    pub fn configured(&self) -> impl Iterator<Item = (Node, Settings<'a>)> + use<'a> {
        let topology = self.topology;
        let queues = self.queues().map(|(id, queue)| (Node::Queue(id), topology.queue_settings(queue)));
        let exchanges =
            self.declared_exchanges().map(|(id, exchange)| (Node::Exchange(id), topology.exchange_settings(exchange)));
        queues.chain(exchanges)
    }

    pub fn policy(&self, id: PolicyId) -> &'a Policy {
        &self.topology.declared.policies[id]
    }

    pub fn rings(&self, fate: Fate) -> impl Iterator<Item = &'a Ring> {
        self.rings.iter().filter(move |ring| ring.fate == fate)
    }

    /// The queues that dead-letter in these moves.
    pub fn dying(&self, moves: &[MoveId]) -> impl Iterator<Item = QueueId> {
        moves.iter().filter_map(|&id| self.flow.moves[id].death())
    }

    /// Whether a finding about these subjects concerns the cluster and the vhost that were asked for, or none at all.
    pub fn is_asked_about(&self, subjects: &[Subject]) -> bool {
        if let Some(asked) = self.topology.looked_at() {
            let mut clusters =
                subjects.iter().filter_map(|subject| subject.cluster.as_deref()).chain(self.only_cluster());
            if clusters.clone().next().is_some() && !clusters.any(|name| name == asked) {
                return false;
            }
        }
        let Some(asked) = &self.options.vhost else { return true };
        let mut vhosts = subjects.iter().filter_map(|subject| match subject.kind {
            SubjectKind::Vhost => Some(&subject.name),
            _ => subject.vhost.as_ref(),
        });
        vhosts.clone().next().is_none() || vhosts.any(|name| name == asked)
    }

    /// A message that gets to these moves and makes them, with consumers rejecting it where they must.
    pub fn witness(&self, moves: &[MoveId]) -> Option<Publish> {
        self.flow.witness(moves, None, false, self.budgets)
    }

    /// A message to an exchange, if clients may publish to it.
    pub fn publish(&self, exchange: ExchangeId, key: &str) -> Option<Publish> {
        let exchange = &self.topology[exchange];
        exchange.takes_publishes().then(|| Publish::to_exchange(exchange, key))
    }

    pub fn subjects<'n>(&self, nodes: &'n [Node]) -> impl Iterator<Item = Subject> + use<'a, 'n> {
        let topology = self.topology;
        nodes.iter().map(|node| topology.subject(*node))
    }

    /// The target version without its patch level, such as "4.2".
    pub fn release(&self) -> String {
        format!("{}.{}", self.target().major, self.target().minor)
    }

    /// An object with its place, in prose, since the two ends of a federation link often have one name.
    pub fn located(&self, node: Node) -> String {
        let subject = self.topology.subject(node);
        format!("{subject} {}", text::place(&subject))
    }

    /// The names of some objects, in prose.
    pub fn names(&self, nodes: &[Node]) -> String {
        text::list(self.subjects(nodes).map(|subject| subject.name))
    }

    /// A lap in words: "`a` → `dlx` → `b` → shovel `s` → `a`".
    pub fn describe(&self, lap: &[MoveId]) -> String {
        let cluster_of = |node| self.topology.cluster_of(self.topology.vhost_of(node));
        let crosses = lap.iter().any(|&id| cluster_of(self.flow.start(id)).id != cluster_of(self.flow.end(id)).id);
        let quoted = |node| {
            let Subject { name, cluster, .. } = self.topology.subject(node);
            let there = cluster.filter(|_| crosses).map(|cluster| format!(" in `{cluster}`")).unwrap_or_default();
            (!name.is_empty()).then(|| format!("`{name}`{there}"))
        };
        let mut stops = Vec::from_iter(lap.first().and_then(|&first| quoted(self.flow.start(first))));
        for id in self.main_moves(lap) {
            if let MoveKind::Shovel(shovel) = self.flow.moves[id].kind {
                let shovel = &self.topology.shovels[shovel];
                // The stop before was the shovel's private queue, which goes by the shovel's name too.
                if shovel.source_exchange.is_some() {
                    stops.pop();
                }
                stops.push(shovel.entry.subject().to_string());
            }
            if let MoveKind::Pull(link) = self.flow.moves[id].kind {
                stops.push(format!("federation from `{}`", self.topology.federation.subject(link).name));
            }
            stops.extend(quoted(self.flow.end(id)));
        }
        text::way(stops)
    }

    /// Every queue, exchange, shovel and policy that takes part in these moves.
    pub fn involved<'m>(&self, moves: impl IntoIterator<Item = &'m MoveId>) -> Vec<Subject> {
        let topology = self.topology;
        let mut seen = Set::default();
        let mut subjects = Vec::new();
        for id in self.main_moves(moves) {
            let step = &self.flow.moves[id];
            let start = (!step.is_route()).then(|| self.flow.start(id));
            for node in start.into_iter().chain([self.flow.end(id)]) {
                if !topology.is_default_exchange(node) && seen.insert(node) {
                    subjects.push(topology.subject(node));
                }
            }
            match step.kind {
                MoveKind::Route(_) | MoveKind::Pull(_) => {
                    subjects.extend(self.flow.link_crossed(id).map(|link| topology.federation.subject(link)));
                }
                MoveKind::Shovel(shovel) => subjects.push(topology.shovels[shovel].entry.subject()),
                MoveKind::DeadLetter(queue) => {
                    let settings = topology.queue_settings(&topology[queue]);
                    if choices(settings).flat_map(|choice| &choice.candidates).any(Option::is_some) {
                        let policies = CAUSES_OF_DEATH.into_iter().filter_map(|key| settings.setter(key));
                        subjects.extend(policies.map(|policy| policy.subject()));
                    }
                }
            }
        }
        subjects
    }

    /// The moves that enter or leave a queue. Those between two exchanges would only lengthen a finding.
    fn main_moves<'m>(&self, moves: impl IntoIterator<Item = &'m MoveId>) -> impl Iterator<Item = MoveId> {
        moves.into_iter().copied().filter(|&id| !self.flow.moves[id].is_route() || self.flow.end(id).queue().is_some())
    }
}

/// An object's choice among policies, and then its choice among operator policies if it has one.
pub(super) fn choices(settings: Settings<'_>) -> impl Iterator<Item = &Choice> {
    [settings.policy].into_iter().chain(settings.operator_policy)
}

/// Who gives a queue a setting. The queues that one policy gives the same fault make one finding.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Setter {
    Argument(QueueId),
    Policy(PolicyId),
}

impl Setter {
    pub fn of(offer: Offer<'_>, queue: QueueId) -> Self {
        offer.by.map_or(Self::Argument(queue), Self::Policy)
    }
}
