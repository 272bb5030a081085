//! Arguments that are misspelt, or that are set on the wrong kind of object.

use crate::audit::rule::{Blame, Context, Findings, Severity, Violation};
use crate::settings::{Key, keys};
use crate::text::{self, Groups, Map};
use crate::topology::{Node, VhostId};

pub(super) fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    // Many objects share an argument, and the search for what it means is slow.
    let mut meanings = Map::default();
    let mut by_slip = Groups::default();
    for (object, settings) in cx.configured() {
        for name in settings.arguments.keys() {
            let argument = Argument { name, is_on_queue: object.queue().is_some() };
            let Some(meant) = *meanings.entry(argument).or_insert_with(|| argument.meant()) else { continue };
            // With the right spelling beside it, the setting does have its effect.
            if name == meant || settings.arguments.get(meant).is_none() {
                let vhost = cx.topology.vhost_of(object);
                let namesake = object.exchange().and_then(|id| cx.topology.queue_in(vhost, cx.topology[id].name()));
                let is_copied = namesake.is_some_and(|id| cx.topology[id].entry.arguments.contains_key(name));
                by_slip.entry(Slip { vhost, argument, meant, is_copied }).or_default().push(object);
            }
        }
    }
    for (slip, objects) in by_slip {
        found.report(&StrayArgument { slip, objects });
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Argument<'a> {
    name: &'a str,
    is_on_queue: bool,
}

impl Argument<'_> {
    /// The argument that this was meant to be, if the broker does not read it as written.
    fn meant(self) -> Option<&'static str> {
        let Self { name, is_on_queue } = self;
        let is_understood =
            if is_on_queue { Key::of_argument(name).is_some() } else { name == keys::ALTERNATE_EXCHANGE.argument };
        if is_understood {
            return None;
        }
        let folded = name.to_lowercase().replace('_', "-");
        let bare = match folded.strip_prefix("x-").unwrap_or(&folded) {
            "ttl" if is_on_queue => "message-ttl",
            "priority" if is_on_queue => "max-priority",
            "max-retries" if is_on_queue => "delivery-limit",
            bare => bare,
        };
        let all = || keys::QUEUE_KEYS.iter().copied().chain([keys::ALTERNATE_EXCHANGE]);
        let named = |name| all().find(|key| key.name() == name);
        let key = named(bare).or_else(|| named(text::nearest(bare, all().map(Key::name))?))?;
        Some(key.argument)
    }
}

#[derive(PartialEq, Eq, Hash)]
struct Slip<'a> {
    vhost: VhostId,
    argument: Argument<'a>,
    meant: &'static str,
    /// An exchange has it beside the queue of its name, where it does its work. MassTransit declares them so.
    is_copied: bool,
}

struct StrayArgument<'a> {
    slip: Slip<'a>,
    objects: Vec<Node>,
}

impl Violation for StrayArgument<'_> {
    fn severity(&self) -> Severity {
        if self.slip.is_copied { Severity::Note } else { Severity::Warning }
    }

    fn blame(&self, cx: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about(cx.subjects(&self.objects)).at_node(self.objects[0], &["arguments", self.slip.argument.name]);
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let noun = if self.slip.is_copied { "exchange " } else { "" };
        format!("the argument `{}` of {noun}{} has no effect", self.slip.argument.name, cx.names(&self.objects))
    }

    fn help(&self, _: &Context<'_>) -> String {
        let Slip { argument, meant, .. } = self.slip;
        let belongs_on_queue = meant != keys::ALTERNATE_EXCHANGE.argument;
        if argument.is_on_queue && !belongs_on_queue {
            "An alternate is set on an exchange, as `alternate-exchange`.".into()
        } else if !argument.is_on_queue && belongs_on_queue {
            format!("`{meant}` is set on a queue, not on an exchange.")
        } else if argument.name.ends_with("retries") {
            format!("The broker counts no retries. A quorum queue has `{meant}`.")
        } else {
            format!("Rename it to `{meant}`.")
        }
    }
}
