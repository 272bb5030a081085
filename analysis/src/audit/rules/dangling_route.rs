//! Routes that name a queue, an exchange or a vhost that does not exist.

use std::mem::discriminant;

use lagomorph_core::model::Subject;
use lagomorph_core::rules::built_in;
use lagomorph_core::rules::federation::is_link_object;

use crate::audit::rule::{Blame, Context, Findings, ROUTES_AND_SHOVELS, Rule, Severity, Violation};
use crate::facts::Form;
use crate::fix::Fix;
use crate::settings::keys;
use crate::text::{self, Groups, distinct, grouped};
use crate::topology::endpoint::NamedVhost;
use crate::topology::{
    BindingId, Destination, ExchangeId, ExchangeKind, Node, Presence, QueueId, Shovel, Side, Topology,
};
use crate::trace::Publish;

pub(super) const RULE: Rule = Rule {
    id: "dangling-route",
    severity: "error; warning in a `rabbitmqctl` export; warning or note for what a federation link declares",
    summary: "A binding, dead-letter route, alternate exchange, shovel or federation link names something that \
        does not exist.",
    details: "The broker accepts a missing dead-letter or alternate exchange, and drops what is sent there. A \
        binding to a missing object fails the import, and a shovel with a missing exchange stops. Built-in \
        exchanges exist without being declared, and a shovel declares its own queues. `rabbitmqctl` leaves \
        internal exchanges and exclusive queues out of its exports, so there the object may exist. A federation \
        link declares the upstream exchange or queue that it misses, and then carries nothing. That is a warning if \
        the upstream finds none of its objects, and otherwise a note.",
    fix: "Correct the name, or declare the object.",
    needs: ROUTES_AND_SHOVELS,
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let topology = cx.topology;
    for (absent, uses) in uses_of_absent_objects(topology) {
        let subject = topology.subject(absent);
        let vhost = topology.vhost_of(absent);
        // Such a queue is some client's exclusive one, and nobody's mistake.
        if built_in::is_server_named(&subject.name) && topology.cluster_of(vhost).is_from_broker() {
            continue;
        }
        // `rabbitmqctl` leaves out the exchange that a federation link keeps for itself.
        if is_link_object(&subject.name) && topology.presence(absent) == Presence::Unseen {
            continue;
        }
        // The exchange that was meant looks unused, for the same reason.
        if let Node::Exchange(_) = absent
            && let Some(meant) = text::nearest(&subject.name, topology.exchange_names(vhost))
            && let Some(meant) = topology.exchange_in(vhost, meant)
        {
            found.memo.explained_exchanges.insert(meant);
        }
        let is_certain = topology.presence(absent) == Presence::Missing;
        found.report(&Dangling { absent, subject, is_certain, uses });
    }
    for shovel in &topology.shovels {
        for (named, sides) in grouped(shovel.missing_vhosts.iter().map(|(side, named)| (named, *side))) {
            found.report(&MissingVhost { shovel, side: sides[0], named });
        }
    }
    super::dangling_upstream::check(cx, found);
}

/// A reference to a queue or an exchange.
#[derive(Clone, Copy)]
enum Use<'a> {
    DeadLetter(QueueId),
    Alternate(ExchangeId),
    Shovel(&'a Shovel, Side),
    Binding(BindingId),
}

/// Each absent queue or exchange with the references to it, the gravest kinds first.
fn uses_of_absent_objects(topology: &Topology) -> Groups<Node, Use<'_>> {
    let mut uses = Groups::default();
    // Most topologies lack nothing, and that is quicker to see than to look up both ends of every binding.
    if topology.nodes().all(|node| topology.presence(node).exists()) {
        return uses;
    }
    let mut note = |node, used| {
        let is_absent = match topology.presence(node) {
            Presence::Unseen => {
                let vhost = topology.vhost_of(node);
                topology.cluster_of(vhost).facts.form == Form::CtlExport && !topology.vhosts[vhost].partly_unseen
            }
            presence => presence == Presence::Missing,
        };
        if is_absent {
            uses.entry(node).or_default().push(used);
        }
    };
    for (id, queue) in topology.each_queue() {
        if let Some(route) = &queue.behaviour.dead_letter {
            note(Node::Exchange(route.exchange), Use::DeadLetter(id));
        }
    }
    for (id, exchange) in topology.each_exchange() {
        if let Some(alternate) = exchange.alternate {
            note(Node::Exchange(alternate), Use::Alternate(id));
        }
    }
    for shovel in &topology.shovels {
        if let Some(source) = shovel.source_exchange.map(Node::Exchange).or(shovel.queue.map(Node::Queue)) {
            note(source, Use::Shovel(shovel, Side::Source));
        }
        match shovel.destination {
            Destination::Queue(queue) => note(Node::Queue(queue), Use::Shovel(shovel, Side::Destination)),
            Destination::Exchange(to, _) => note(Node::Exchange(to), Use::Shovel(shovel, Side::Destination)),
            _ => {}
        }
    }
    for (id, binding) in (0..).map(BindingId).zip(topology.own_bindings()) {
        // The binding of a shovel's private queue has been counted as the shovel's source.
        if !matches!(topology.presence(binding.destination), Presence::Private(_)) {
            note(Node::Exchange(binding.source), Use::Binding(id));
            note(binding.destination, Use::Binding(id));
        }
    }
    uses
}

struct Dangling<'a> {
    absent: Node,
    subject: Subject,
    /// False if the source is an export that would leave the object out.
    is_certain: bool,
    uses: Vec<Use<'a>>,
}

impl Dangling<'_> {
    /// The object that makes a reference. For a binding, that is its other end.
    fn user(&self, topology: &Topology, used: Use<'_>) -> Subject {
        match used {
            Use::DeadLetter(queue) => topology[queue].subject(),
            Use::Alternate(exchange) => topology[exchange].subject(),
            Use::Shovel(shovel, _) => shovel.entry.subject(),
            Use::Binding(id) if topology[id].destination == self.absent => topology[topology[id].source].subject(),
            Use::Binding(id) => topology.subject(topology[id].destination),
        }
    }

    /// A sentence that offers a similar name, or nothing if there is none.
    fn spelling_hint(&self, cx: &Context<'_>) -> String {
        let vhost = cx.topology.vhost_of(self.absent);
        match self.absent {
            Node::Queue(_) => text::did_you_mean(&self.subject.name, cx.topology.queue_names(vhost)),
            Node::Exchange(_) => text::did_you_mean(&self.subject.name, cx.topology.exchange_names(vhost)),
        }
    }

    /// Advice to declare the object, in the words of the source.
    fn declaring(&self, cx: &Context<'_>) -> String {
        cx.topology
            .cluster_of(cx.topology.vhost_of(self.absent))
            .facts
            .dialect()
            .map_or("declare it".into(), |own| own.declaring(self.subject.kind))
    }
}

impl Violation for Dangling<'_> {
    fn severity(&self) -> Severity {
        if self.is_certain { Severity::Error } else { Severity::Warning }
    }

    fn blame(&self, cx: &Context<'_>, blame: &mut Blame<'_>) {
        let topology = cx.topology;
        blame.about(self.uses.iter().map(|&used| self.user(topology, used))).about([self.subject.clone()]);
        let mut sources = Vec::new();
        for &used in &self.uses {
            match used {
                Use::DeadLetter(queue) => blame.at_setting(Node::Queue(queue), keys::DEAD_LETTER_EXCHANGE),
                Use::Alternate(exchange) => blame.at_setting(Node::Exchange(exchange), keys::ALTERNATE_EXCHANGE),
                Use::Shovel(shovel, side) => blame.at_shovel(shovel, side, &self.subject.kind.to_string()),
                Use::Binding(id) => {
                    sources.push(topology[id].source);
                    let field = if topology[id].destination == self.absent { "destination" } else { "source" };
                    blame.at_binding(id, &[field])
                }
            };
        }
        // Queues that dead-letter through a broken binding suffer from it too.
        for source in distinct(sources) {
            blame.about_nodes(topology[source].dead_letters_from.iter().copied().map(Node::Queue));
        }
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let gravest = self.uses[0];
        let alike = self.uses.iter().filter(|used| discriminant(*used) == discriminant(&gravest));
        let users = text::list(distinct(alike.map(|&used| self.user(cx.topology, used).name)));
        let effect = match gravest {
            Use::DeadLetter(_) => format!("dead letters from {users} reach no queue"),
            Use::Alternate(_) => format!("messages that match no binding of {users} are lost"),
            Use::Shovel(..) => format!("shovel {users} moves nothing"),
            Use::Binding(id) if cx.topology.anchor(cx.topology[id].place).is_some() => {
                format!("the broker refuses its binding with {users}")
            }
            Use::Binding(_) => format!("the import fails at its binding with {users}"),
        };
        let absence = if self.is_certain { "does not exist, so" } else { "is not in this export; unless it exists," };
        format!("{:#} {absence} {effect}", self.subject)
    }

    /// A slip in the name of a dead-letter exchange is mended, if the one that was meant is sure to keep the messages.
    fn fix(&self, cx: &Context<'_>) -> Option<Fix> {
        let topology = cx.topology;
        let vhost = topology.vhost_of(self.absent);
        let meant = text::nearest(&self.subject.name, topology.exchange_names(vhost)).filter(|_| self.is_certain)?;
        let exchange = topology.exchange_in(vhost, meant).filter(|&id| topology[id].kind == ExchangeKind::Fanout)?;
        let mut destinations = topology[exchange].bindings.iter().map(|&id| topology[id].destination).peekable();
        if destinations.peek().is_none() || !destinations.all(|node| cx.resting_place(node).is_some()) {
            return None;
        }
        let edits = self.uses.iter().map(|used| match used {
            Use::DeadLetter(queue) => cx.change_setting(&topology[*queue], keys::DEAD_LETTER_EXCHANGE, meant.into()),
            _ => None,
        });
        Fix::of(edits.collect::<Option<Vec<_>>>()?)
    }

    fn help(&self, cx: &Context<'_>) -> String {
        let hint = self.spelling_hint(cx);
        if self.is_certain {
            return format!("{hint}Correct the name, or {}.", self.declaring(cx));
        }
        let omitted = match self.absent {
            Node::Queue(_) => "an exclusive queue",
            Node::Exchange(_) => "an internal exchange",
        };
        format!("{hint}`rabbitmqctl` leaves out {omitted}. An export over HTTP, or a capture, settles it.")
    }

    fn help_with_fix(&self, cx: &Context<'_>, fix: &Fix) -> String {
        format!("{}{fix} If the name is right, {}.", self.spelling_hint(cx), self.declaring(cx))
    }

    fn witness(&self, cx: &Context<'_>) -> Option<Publish> {
        match self.uses[0] {
            Use::DeadLetter(queue) if self.is_certain => cx.witness(&[cx.flow.deaths_in(queue).next()?]),
            _ => None,
        }
    }
}

struct MissingVhost<'a> {
    shovel: &'a Shovel,
    side: Side,
    named: &'a NamedVhost,
}

impl Violation for MissingVhost<'_> {
    fn severity(&self) -> Severity {
        Severity::Error
    }

    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        blame.at_shovel(self.shovel, self.side, "uri");
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let shovel = self.shovel.entry.subject();
        let there = cx.topology.clusters[self.named.cluster].suffix();
        format!("{shovel} moves nothing: its URI names vhost `{}`{there}, which does not exist", self.named.name)
    }

    fn help(&self, cx: &Context<'_>) -> String {
        format!(
            "{}Correct the URI, or declare the vhost.",
            text::did_you_mean(&self.named.name, cx.topology.clusters[self.named.cluster].vhosts())
        )
    }
}
