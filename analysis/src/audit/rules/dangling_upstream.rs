//! The part of `dangling-route` that is about federation: upstreams whose vhost or objects do not exist.

use lagomorph_core::model::Subject;

use crate::audit::rule::{Blame, Context, Findings, Severity, Violation};
use crate::text::{self, Groups, Set};
use crate::topology::endpoint::NamedVhost;
use crate::topology::{LinkId, Node, Presence, UpstreamId};

pub(super) fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let topology = cx.topology;
    let federation = &topology.federation;
    let mut reported = Set::default();
    for missing in &federation.missing_vhosts {
        if reported.insert((federation.upstreams[missing.upstream].entry().subject(), &missing.vhost)) {
            found.report(&MissingVhost { upstream: missing.upstream, vhost: &missing.vhost });
        }
    }

    let mut by_upstream: Groups<Subject, LinkId> = Groups::default();
    for (id, _) in federation.each_link() {
        by_upstream.entry(federation.subject(id)).or_default().push(id);
    }
    for links in by_upstream.into_values() {
        let presence = |link: LinkId| topology.presence(federation[link].from);
        // An exchange that only passes on what comes from further upstream needs no declaring.
        let is_empty = |link: LinkId| federation.entering(federation[link].from).is_empty();
        let finds_some = links.iter().any(|&link| presence(link) == Presence::Declared);
        let idle = Vec::from_iter(links.into_iter().filter(|&id| presence(id) == Presence::MadeByLink && is_empty(id)));
        if !idle.is_empty() {
            found.report(&MissingObjects { links: idle, finds_some });
        }
    }
}

struct MissingVhost<'a> {
    upstream: UpstreamId,
    vhost: &'a NamedVhost,
}

impl Violation for MissingVhost<'_> {
    fn severity(&self) -> Severity {
        Severity::Error
    }

    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        blame.at_upstream(self.upstream, "uri");
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let name = &cx.topology.federation.upstreams[self.upstream].entry().name;
        let there = cx.topology.clusters[self.vhost.cluster].suffix();
        format!(
            "upstream `{name}` carries nothing: its URI names vhost `{}`{there}, which does not exist",
            self.vhost.name
        )
    }

    fn help(&self, cx: &Context<'_>) -> String {
        format!(
            "{}Correct the URI, or declare the vhost.",
            text::did_you_mean(&self.vhost.name, cx.topology.clusters[self.vhost.cluster].vhosts())
        )
    }
}

/// The links of one upstream that have to declare the objects which they read.
struct MissingObjects {
    links: Vec<LinkId>,
    /// The upstream serves other links, so its policy may only be wider than it needs to be.
    finds_some: bool,
}

impl MissingObjects {
    fn first(&self, cx: &Context<'_>) -> Node {
        cx.topology.federation[self.links[0]].from
    }
}

impl Violation for MissingObjects {
    fn severity(&self) -> Severity {
        if self.finds_some { Severity::Note } else { Severity::Warning }
    }

    fn blame(&self, cx: &Context<'_>, blame: &mut Blame<'_>) {
        let federation = &cx.topology.federation;
        let setting = if self.first(cx).queue().is_some() { "queue" } else { "exchange" };
        blame.at_upstream(federation[self.links[0]].upstream, setting);
        blame.about_nodes(self.links.iter().flat_map(|&link| [federation[link].from, federation[link].to]));
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let federation = &cx.topology.federation;
        let downstreams = Vec::from_iter(self.links.iter().map(|&link| federation[link].to));
        format!(
            "{} does not exist, so upstream `{}` has nothing to carry to {}: a link only declares what it misses",
            cx.located(self.first(cx)),
            federation.subject(self.links[0]).name,
            cx.names(&downstreams)
        )
    }

    fn help(&self, cx: &Context<'_>) -> String {
        let topology = cx.topology;
        let missing = self.first(cx);
        let (name, vhost) = (topology.subject(missing).name, topology.vhost_of(missing));
        let hint = match missing {
            Node::Queue(_) => text::did_you_mean(&name, topology.queue_names(vhost)),
            Node::Exchange(_) => text::did_you_mean(&name, topology.exchange_names(vhost)),
        };
        format!("{hint}Name the right one in the upstream, narrow the policy, or declare it.")
    }
}
