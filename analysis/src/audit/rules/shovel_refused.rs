//! Shovels and federation links whose user lacks a right.

use lagomorph_core::model::{LinkUsers, Parameter, Subject};
use lagomorph_core::rules::permissions::{Activity, Grants, Need, widened};

use crate::audit::rule::{Blame, Context, Findings, Rule, Severity, Violation};
use crate::text::{self, Map, Set};
use crate::topology::endpoint::Endpoint;
use crate::topology::{ExchangeKind, Node, Presence, Shovel, Side, Topology, VhostId};

pub(super) const RULE: Rule = Rule {
    id: "shovel-refused",
    severity: "error",
    summary: "The user in a shovel's or an upstream's URI lacks a right that it needs.",
    details: "The broker takes such a shovel or upstream, and it then \
        starts, is refused and starts again, and moves nothing. A user who is not among the definitions of the \
        cluster at that end may come from LDAP or OAuth, and is not judged.",
    fix: "Widen the user's pattern to the object that the finding names.",
    needs: &["parameters", "users", "permissions"],
    reports_absence: true,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let topology = cx.topology;
    if topology.parameters().iter().all(|parameter| parameter.link_users.is_empty()) {
        return;
    }
    let mut names = Map::default();
    for user in topology.users() {
        names.insert((topology.owner(&user.origin).id, LinkUsers::digest(&user.name)), user.name.as_str());
    }
    let mut reported = Set::default();
    for visit in visits_of_shovels(topology).into_iter().chain(visits_of_links(topology)) {
        let Some(digest) = visit.parameter.link_users.in_setting(&visit.setting) else { continue };
        let Some(user) = names.get(&(topology.vhosts[visit.vhost].cluster, digest.to_owned())) else { continue };
        if let Some(lack) = visit.lack(topology, user)
            && reported.insert((visit.parameter.subject(), visit.setting.clone()))
        {
            found.report(&Refused { visit: &visit, user, lack });
        }
    }
}

/// What a shovel or a link does in one vhost.
struct Visit<'a> {
    parameter: &'a Parameter,
    /// The setting that has the URI.
    setting: String,
    vhost: VhostId,
    activities: Vec<Activity>,
}

enum Lack {
    Vhost,
    Right { activity: Activity, need: Need, pattern: String },
}

fn visits_of_shovels(topology: &Topology) -> Vec<Visit<'_>> {
    let mut visits = Vec::new();
    for shovel in &topology.shovels {
        visits.extend(Side::BOTH.into_iter().filter_map(|side| visit_of_shovel(topology, shovel, side)));
    }
    visits
}

fn visit_of_shovel<'a>(topology: &'a Topology, shovel: &'a Shovel, side: Side) -> Option<Visit<'a>> {
    let Endpoint::Local(site) = &shovel.ends[side as usize] else { return None };
    let vhost = topology.vhost_at(site)?;
    let end = shovel.end(side);
    let queue = end.queue().and_then(|name| topology.queue_in(vhost, &name));
    // A client may well declare a queue that a person's file lacks.
    let is_queue_missing = topology.cluster_of(vhost).is_from_broker()
        && queue.is_some_and(|id| matches!(topology[id].presence, Presence::MadeByShovel(_)));
    let activities = Activity::of_shovel(end, side, is_queue_missing);
    Some(Visit { parameter: &shovel.entry, setting: side.key("uri"), vhost, activities })
}

fn visits_of_links(topology: &Topology) -> Vec<Visit<'_>> {
    let mut visits = Vec::new();
    for (id, link) in topology.federation.each_link() {
        let downstream = topology.cluster_of(topology.vhost_of(link.to));
        let activities = match link.from {
            Node::Queue(queue) => vec![Activity::Consume { queue: topology[queue].name().into() }],
            Node::Exchange(exchange) => {
                let cluster = downstream.facts.cluster_name.as_deref().unwrap_or("CLUSTER");
                Activity::of_exchange_link(topology[exchange].name(), cluster)
            }
        };
        let parameter = topology.federation.upstream_of(id).entry();
        visits.push(Visit { parameter, setting: "uri".into(), vhost: topology.vhost_of(link.from), activities });
    }
    visits
}

impl Visit<'_> {
    fn lack(&self, topology: &Topology, user: &str) -> Option<Lack> {
        let cluster = topology.cluster_of(self.vhost);
        let permissions = cluster.own(topology.permissions());
        let vhost = &*topology.vhosts[self.vhost].name;
        let Some(permission) = permissions.iter().find(|own| own.user == user && own.vhost_name() == vhost) else {
            // A person's file that grants nothing at all leaves that to some other means.
            let shows_them = cluster.is_from_broker() || !permissions.is_empty();
            return (shows_them && topology.gap_in("permissions", self.vhost).is_none()).then_some(Lack::Vhost);
        };
        let grants = Grants::new(cluster.rules_version, permission, cluster.own(topology.topic_permissions()));
        for activity in &self.activities {
            for need in self.needs(topology, activity) {
                let Some(pattern) = grants.deciding(&need).map(|grant| grant.text()) else { continue };
                // The rest of such a name is not known for sure, so a pattern that is written for it is believed.
                let is_made_to_fit = need.resource.is_a_links_own() && pattern.contains("federation");
                if grants.allows(&need) == Some(false) && !is_made_to_fit && !text::is_placeholder(pattern) {
                    return Some(Lack::Right { activity: activity.clone(), need, pattern: pattern.into() });
                }
            }
        }
        None
    }

    fn needs(&self, topology: &Topology, activity: &Activity) -> Vec<Need> {
        let mut needs = activity.needs();
        let exchange = activity.keyed_exchange().and_then(|name| topology.exchange_in(self.vhost, name));
        let has_a_known_key = !matches!(activity, Activity::Bind { key, .. } if key.is_empty());
        if has_a_known_key && exchange.is_some_and(|id| topology[id].kind == ExchangeKind::Topic) {
            needs.extend(activity.topic_needs(topology.cluster_of(self.vhost).rules_version));
        }
        needs
    }
}

struct Refused<'a> {
    visit: &'a Visit<'a>,
    user: &'a str,
    lack: Lack,
}

impl Violation for Refused<'_> {
    fn severity(&self) -> Severity {
        Severity::Error
    }

    fn blame(&self, cx: &Context<'_>, blame: &mut Blame<'_>) {
        let user = Subject::user(self.user).in_cluster(cx.topology.cluster_of(self.visit.vhost).name());
        blame.about([self.visit.parameter.subject(), user]);
        blame.at(self.visit.parameter.origin.place, &["value", &self.visit.setting]);
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let Visit { parameter, vhost, .. } = self.visit;
        let link = if parameter.is_shovel() { "shovel" } else { "the link to upstream" };
        let place = format!("vhost `{}`{}", cx.topology.vhosts[*vhost].name, cx.topology.cluster_of(*vhost).suffix());
        let lack = match &self.lack {
            Lack::Vhost => format!("has no permission in {place}"),
            Lack::Right { activity, need, .. } => format!("may not {activity} in {place}, which takes {need}"),
        };
        format!("{link} `{}` moves nothing: its user `{}` {lack}", parameter.name, self.user)
    }

    fn help(&self, _: &Context<'_>) -> String {
        match &self.lack {
            Lack::Vhost => "Give the user a permission in that vhost.".into(),
            Lack::Right { need, .. } if need.resource.is_a_links_own() => {
                "A link keeps a queue and an exchange of its own there. Add `^federation: ` to all three patterns."
                    .into()
            }
            Lack::Right { need, pattern, .. } => {
                format!("Set the user's `{}` pattern to `{}`.", need.right.name(), widened(pattern, &need.resource))
            }
        }
    }
}
