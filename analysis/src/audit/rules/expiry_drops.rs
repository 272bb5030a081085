//! Durable queues whose messages go with time, or with the last consumer, and are not dead-lettered.

use std::cell::OnceCell;

use lagomorph_core::model::Policy;
use lagomorph_core::rules::PolicyId;

use crate::audit::rule::{Blame, Context, Findings, ROUTES, Rule, Severity, Violation};
use crate::settings::{Key, keys, origin};
use crate::text::{self, Groups, Set};
use crate::topology::{ExchangeId, ExchangeKind, Node, Presence, Queue, Topology, VhostId};

/// A dead-letter queue that keeps its messages for a day, in milliseconds, gives somebody the time to look.
const DELIBERATE_RETENTION: u64 = 24 * 60 * 60 * 1000;

pub(super) const RULE: Rule = Rule {
    id: "expiry-drops",
    severity: "note; warning for a dead-letter queue",
    summary: "A TTL, `expires` or auto-delete discards a durable queue's messages, and nothing dead-letters them.",
    details: "A queue that expires, or is deleted with its last consumer, dead-letters nothing even if it has a \
        dead-letter exchange. A dead-letter queue seldom has a consumer, so it loses all that it is there to keep. \
        So does a wait queue that only rejected messages fill, since no publisher declares it again. \
        A dead-letter queue whose only limit is a TTL of a day or more is taken to mean it.",
    fix: "Remove the setting, or keep its policy off the queue. For a TTL, a dead-letter exchange will do.",
    needs: ROUTES,
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let rejections = OnceCell::new();
    let mut by_kind = Groups::default();
    for (id, queue) in
        cx.users_queues().filter(|(_, queue)| queue.entry.durable && queue.presence == Presence::Declared)
    {
        let Some(end) = End::of(cx, queue) else { continue };
        let is_long_enough = matches!(end, End::Ttl(ttl) if ttl >= DELIBERATE_RETENTION);
        let policy = end.key().and_then(|key| cx.topology.queue_settings(queue).resolve(key).offer()?.by);
        let has_no_consumer = queue.behaviour.dead_letter.is_none() || matches!(end, End::ExpiresWhileWaiting(_));
        let holds_dead_letters = has_no_consumer
            && !is_long_enough
            && rejections.get_or_init(|| Rejections::of(cx)).are_all_that_fills(cx.topology, queue);
        let kind = Kind { vhost: queue.vhost, end, policy, holds_dead_letters };
        by_kind.entry(kind).or_default().push(Node::Queue(id));
    }
    for (kind, queues) in by_kind {
        found.report(&Drops { kind, queues });
    }
}

/// The first thing that ends a message's stay, with its time in milliseconds.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum End {
    Ttl(u64),
    Expires(u64),
    /// The same for a wait queue, after which the messages that were to wait in it have nowhere to go.
    ExpiresWhileWaiting(u64),
    LastConsumer,
}

impl End {
    fn of(cx: &Context<'_>, queue: &Queue) -> Option<Self> {
        let behaviour = &queue.behaviour;
        if queue.entry.auto_delete {
            return Some(Self::LastConsumer);
        }
        // A shovel keeps its source empty and in use.
        if !queue.shovels.is_empty() || behaviour.unknown.is_some() {
            return None;
        }
        // A wait queue that expires first has a rule of its own, and one that clients fill is declared by them.
        if behaviour.ttl.is_some() && behaviour.dead_letter.is_some() {
            return cx.topology.expiry_while_waiting(queue).map(Self::ExpiresWhileWaiting);
        }
        match (behaviour.ttl, cx.topology.expiry_of(queue)) {
            (Some(ttl), expires) if expires.is_none_or(|expires| ttl <= expires) => Some(Self::Ttl(ttl)),
            (_, expires) => expires.map(Self::Expires),
        }
    }

    fn key(self) -> Option<&'static Key> {
        match self {
            Self::Ttl(_) => Some(keys::MESSAGE_TTL),
            Self::Expires(_) | Self::ExpiresWhileWaiting(_) => Some(keys::EXPIRES),
            Self::LastConsumer => None,
        }
    }
}

/// Where rejected messages go. What a wait queue lets go is another matter, since work queues get that.
#[derive(Default)]
struct Rejections<'a> {
    exchanges: Set<ExchangeId>,
    by_name: Set<(VhostId, &'a str)>,
}

impl<'a> Rejections<'a> {
    fn of(cx: &Context<'a>) -> Self {
        let topology = cx.topology;
        let mut all = Self::default();
        let mut pending = Vec::new();
        for (_, queue) in cx.queues() {
            let Some(route) = &queue.behaviour.dead_letter else { continue };
            // A TTL that a policy gives to every queue does not make a wait queue of one.
            if queue.behaviour.ttl.is_some()
                && !topology.queue_settings(queue).setter(keys::MESSAGE_TTL).is_some_and(Policy::is_for_all)
            {
                continue;
            }
            match topology[route.exchange].kind {
                ExchangeKind::Default => all.by_name.extend(route.key.as_deref().map(|name| (queue.vhost, name))),
                _ => pending.push(route.exchange),
            }
        }
        while let Some(id) = pending.pop() {
            if all.exchanges.insert(id) {
                pending.extend(
                    topology[id].bindings.iter().filter_map(|&binding| topology[binding].destination.exchange()),
                );
            }
        }
        all
    }

    /// Whether a queue gets them, and nothing else.
    fn are_all_that_fills(&self, topology: &Topology, queue: &Queue) -> bool {
        let mut sources = queue.inbound.iter().map(|&binding| topology[binding].source);
        // An auto-delete queue beside another is somebody's tap.
        let is_a_tap = queue.entry.auto_delete && sources.clone().any(|source| topology[source].bindings.len() > 1);
        let gets_some = !queue.inbound.is_empty() || self.by_name.contains(&(queue.vhost, queue.name()));
        gets_some && !is_a_tap && sources.all(|source| self.exchanges.contains(&source))
    }
}

#[derive(PartialEq, Eq, Hash)]
struct Kind {
    vhost: VhostId,
    end: End,
    policy: Option<PolicyId>,
    holds_dead_letters: bool,
}

struct Drops {
    kind: Kind,
    queues: Vec<Node>,
}

impl Violation for Drops {
    fn severity(&self) -> Severity {
        if self.kind.holds_dead_letters { Severity::Warning } else { Severity::Note }
    }

    fn blame(&self, cx: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about(cx.subjects(&self.queues));
        match self.kind.end.key() {
            Some(key) => blame.at_setting(self.queues[0], key),
            None => blame.at_node(self.queues[0], &["auto_delete"]),
        };
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let what = if self.kind.holds_dead_letters { "the dead letters" } else { "the messages" };
        let settings = self.queues[0].queue().map(|id| cx.topology.queue_settings(&cx.topology[id]));
        let by = settings.zip(self.kind.end.key()).map(|(settings, key)| origin(settings, key)).unwrap_or_default();
        let fate = match self.kind.end {
            End::Ttl(ttl) => {
                format!("are dropped if nobody takes them within {}, a TTL that is set {by}", text::duration(ttl))
            }
            End::Expires(time) => format!(
                "are deleted with the queue once it has had no consumer for {}, which is set {by}",
                text::duration(time)
            ),
            End::ExpiresWhileWaiting(time) => format!(
                "are deleted with the queue once nobody has consumed from it or declared it for {}, which is set {by}, \
                and those that come later are lost too",
                text::duration(time)
            ),
            End::LastConsumer => {
                "are deleted with the queue when its last consumer leaves, and are not dead-lettered".into()
            }
        };
        format!("{what} in {} {fate}", cx.names(&self.queues))
    }

    fn help(&self, cx: &Context<'_>) -> String {
        let remove = match (self.kind.policy, self.kind.end.key()) {
            (Some(policy), _) => format!("keep {} off the queue", cx.policy(policy).subject()),
            (None, Some(key)) => format!("remove `{}`", key.argument),
            (None, None) => "set `auto_delete` to false".into(),
        };
        match self.kind.end {
            End::Ttl(_) if self.kind.holds_dead_letters => {
                format!("A TTL is in milliseconds. Raise it to a day or more, or {remove}.")
            }
            End::Ttl(_) => format!("If they matter, give the queue a dead-letter exchange, or {remove}."),
            End::ExpiresWhileWaiting(_) => {
                format!(
                    "A dead letter does not keep a queue alive. Unless a client declares it often enough, {remove}."
                )
            }
            _ => format!("If they matter, {remove}."),
        }
    }
}
