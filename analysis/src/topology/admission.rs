//! Decides whether the user in a link's URI may do what the link does. Traces and findings both go by this.

use lagomorph_core::model::{LinkUsers, Parameter};
use lagomorph_core::rules::permissions::{Activity, Grants, Need};
use lagomorph_core::rules::shovel::Side;

use super::Topology;
use super::endpoint::Endpoint;
use super::objects::{ExchangeKind, Node, Presence, VhostId};
use super::refusal::{Lack, LinkRefusal};
use super::shovel::Shovel;
use crate::text::{Map, is_placeholder};

/// Remembers users and their patterns, since one upstream may serve any number of links.
#[derive(Default)]
pub(super) struct Admission {
    /// For each cluster that was asked about, its users' names by their digests.
    names: Map<usize, Map<String, String>>,
    grants: Map<(VhostId, String), Option<Grants>>,
}

/// What a link does in one vhost.
struct Visit<'a> {
    parameter: &'a Parameter,
    setting: String,
    vhost: VhostId,
    activities: Vec<Activity>,
}

impl Admission {
    pub fn of_shovel(&mut self, topology: &Topology, shovel: &Shovel, side: Side) -> Option<LinkRefusal> {
        let Endpoint::Local(named) = &shovel.ends[side as usize] else { return None };
        let vhost = topology.vhost_at(named).filter(|_| !shovel.entry.link_users.is_empty())?;
        let end = shovel.end(side);
        let queue = end.queue().and_then(|name| topology.queue_in(vhost, &name));
        // A client may well declare a queue that a person's file lacks.
        let is_queue_missing = topology.cluster_of(vhost).is_from_broker()
            && queue.is_some_and(|id| matches!(topology[id].presence, Presence::MadeByShovel(_)));
        let activities = Activity::of_shovel(end, side, is_queue_missing);
        self.judge(topology, Visit { parameter: &shovel.entry, setting: side.key("uri"), vhost, activities })
    }

    pub fn of_link(&mut self, topology: &Topology, upstream: &Parameter, from: Node, to: Node) -> Option<LinkRefusal> {
        if upstream.link_users.is_empty() {
            return None;
        }
        let activities = match from {
            Node::Queue(queue) => vec![Activity::Consume { queue: topology[queue].name().into() }],
            Node::Exchange(exchange) => {
                let cluster = topology.cluster_of(topology.vhost_of(to)).facts.cluster_name.as_deref();
                let bindings = to.exchange().into_iter().flat_map(|id| &topology[id].bindings);
                Activity::of_exchange_link(topology[exchange].name(), cluster, bindings.map(|&id| &*topology[id].key))
            }
        };
        self.judge(
            topology,
            Visit { parameter: upstream, setting: "uri".into(), vhost: topology.vhost_of(from), activities },
        )
    }

    fn judge(&mut self, topology: &Topology, visit: Visit<'_>) -> Option<LinkRefusal> {
        let Visit { parameter, setting, vhost, activities } = visit;
        let cluster = topology.cluster_of(vhost);
        let names = self.names.entry(cluster.id).or_insert_with(|| {
            cluster
                .own(topology.users())
                .iter()
                .map(|user| (LinkUsers::digest(&user.name), user.name.clone()))
                .collect()
        });
        // A user who is not among the definitions may get their rights from LDAP or OAuth.
        let user = names.get(parameter.link_users.in_setting(&setting)?)?.clone();
        let permissions = cluster.own(topology.permissions());
        let grants = self.grants.entry((vhost, user.clone())).or_insert_with(|| {
            let name = &*topology.vhosts[vhost].name;
            let permission = permissions.iter().find(|own| own.user == user && own.vhost_name() == name)?;
            Some(Grants::new(cluster.rules_version, permission, cluster.own(topology.topic_permissions())))
        });
        let lack = match grants {
            Some(grants) => activities.iter().find_map(|activity| lacking_right(topology, vhost, grants, activity))?,
            // A person's file that grants nothing at all leaves that to some other means.
            None if permissions.is_empty() && !cluster.is_from_broker() => return None,
            None if topology.gap_in("permissions", vhost).is_some() => return None,
            None => Lack::Vhost,
        };
        Some(LinkRefusal { link: parameter.subject(), place: parameter.origin.place, setting, vhost, user, lack })
    }
}

fn lacking_right(topology: &Topology, vhost: VhostId, grants: &Grants, activity: &Activity) -> Option<Lack> {
    for need in needs(topology, vhost, activity) {
        let Some(pattern) = grants.deciding(&need).map(|grant| grant.text()) else { continue };
        // The rest of such a name is not known for sure, so a pattern that is written for it is believed.
        let is_made_to_fit = need.resource.is_a_links_own() && pattern.contains("federation");
        if grants.allows(&need) == Some(false) && !is_made_to_fit && !is_placeholder(pattern) {
            return Some(Lack::Right { need, pattern: pattern.into() });
        }
    }
    None
}

fn needs(topology: &Topology, vhost: VhostId, activity: &Activity) -> Vec<Need> {
    // A shovel that is given no key binds with the name that the broker makes up for its queue.
    let has_a_known_key = !matches!(activity, Activity::Bind { key, .. } if key.is_empty());
    let is_topic =
        |name: &str| topology.exchange_in(vhost, name).is_some_and(|id| topology[id].kind == ExchangeKind::Topic);
    activity.all_needs(topology.cluster_of(vhost).rules_version, |name| has_a_known_key && is_topic(name))
}
