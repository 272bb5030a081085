//! A flaw in an entry, and what it does to an import.

use lagomorph_core::model::{Binding, ExchangeDefinition, Parameter, Permission, Place, Subject, SubjectKind};
use lagomorph_core::rules::validity::{Flaw, ShovelFlaw};
use lagomorph_core::rules::{NEWEST_TESTED, PolicyId};

use crate::audit::rule::{Blame, Context, Severity, Violation, path};
use crate::text;
use crate::topology::Queue;

pub(super) enum Entry<'a> {
    Permission(&'a Permission),
    Exchange(&'a ExchangeDefinition),
    Policy(PolicyId),
    Parameter(&'a Parameter),
    /// All the queues that have the same flaw.
    Queues(Vec<&'a Queue>),
    Binding(&'a Binding),
}

pub(super) struct Refused<'a> {
    entry: Entry<'a>,
    flaw: Flaw,
    /// False if a plugin may allow it, or if it depends on a version that was only assumed.
    is_certain: bool,
}

impl<'a> Refused<'a> {
    pub fn new(cx: &Context<'_>, entry: Entry<'a>, flaw: Flaw) -> Self {
        let is_version_assumed = cx.cluster().version().is_none() && cx.target() == NEWEST_TESTED;
        let rests_on_assumption = is_version_assumed && matches!(flaw, Flaw::KeyTooNew(..));
        Self { is_certain: flaw.is_certain() && !rests_on_assumption, entry, flaw }
    }

    pub fn needs_newer_broker(&self) -> bool {
        matches!(self.flaw, Flaw::Shovel(ShovelFlaw::LocalTooNew(_) | ShovelFlaw::PredeclaredTooNew(_)))
    }

    fn place(&self, cx: &Context<'_>) -> Option<Place> {
        match &self.entry {
            Entry::Permission(permission) => permission.origin.place,
            Entry::Exchange(exchange) => exchange.origin.place,
            Entry::Policy(policy) => cx.policy(*policy).origin.place,
            Entry::Parameter(parameter) => parameter.origin.place,
            Entry::Queues(queues) => queues[0].entry.origin.place,
            Entry::Binding(binding) => binding.origin.place,
        }
    }

    /// What the message is about. For a binding, that is its destination.
    fn subject(&self, cx: &Context<'_>) -> Subject {
        match &self.entry {
            Entry::Permission(permission) => Subject::user(&permission.user),
            Entry::Exchange(exchange) => Subject::new(SubjectKind::Exchange, exchange.vhost_name(), &exchange.name),
            Entry::Policy(policy) => cx.policy(*policy).subject(),
            Entry::Parameter(parameter) => parameter.subject(),
            Entry::Queues(queues) => queues[0].subject(),
            Entry::Binding(binding) => {
                let kind = if binding.is_to_queue() { SubjectKind::Queue } else { SubjectKind::Exchange };
                Subject::new(kind, binding.vhost_name(), &binding.destination)
            }
        }
    }
}

impl Violation for Refused<'_> {
    fn severity(&self) -> Severity {
        if self.is_certain { Severity::Error } else { Severity::Warning }
    }

    fn blame(&self, cx: &Context<'_>, blame: &mut Blame<'_>) {
        let field = self.flaw.field();
        blame.about([self.subject(cx)]);
        match &self.entry {
            Entry::Permission(permission) => blame.at(permission.origin.place, &path(&field, "")),
            Entry::Exchange(exchange) => blame.at(exchange.origin.place, &path(&field, "arguments")),
            Entry::Policy(policy) => blame.at_policy(*policy, &path(&field, "definition")),
            Entry::Parameter(parameter) => blame.at(parameter.origin.place, &path(&field, "value")),
            Entry::Queues(queues) => {
                blame.about(queues.iter().map(|queue| queue.subject()));
                blame.at(queues[0].entry.origin.place, &path(&field, "arguments"))
            }
            Entry::Binding(binding) => {
                blame.about([Subject::new(SubjectKind::Exchange, binding.vhost_name(), &binding.source)]);
                blame.at(binding.origin.place, &path(&field, "arguments"))
            }
        };
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let subject = self.subject(cx);
        let flaw = &self.flaw;
        if let Some(anchor) = cx.topology.anchor(self.place(cx)) {
            let what = match &self.entry {
                Entry::Permission(_) => format!("the permissions of {subject}"),
                Entry::Binding(_) => format!("the binding of {subject}"),
                Entry::Queues(queues) => format!("queue {}", text::list(queues.iter().map(|queue| queue.name()))),
                _ => subject.to_string(),
            };
            return format!("the broker refuses {what}, so {}: {flaw}", anchor.dialect().failure());
        }
        match &self.entry {
            Entry::Permission(_) => format!("the import fails at the permissions of {subject}: {flaw}"),
            Entry::Exchange(_) if *flaw == Flaw::ReservedName => {
                format!("the import silently skips {subject}: the name is the broker's")
            }
            Entry::Parameter(_) if self.needs_newer_broker() => {
                format!("on RabbitMQ {} the import fails at {subject}, and creates no queues: {flaw}", cx.release())
            }
            Entry::Exchange(_) | Entry::Policy(_) | Entry::Parameter(_) => {
                format!("the import fails at {subject}, and creates no queues: {flaw}")
            }
            Entry::Queues(queues) => {
                let names = text::list(queues.iter().map(|queue| queue.name()));
                match flaw {
                    Flaw::ReservedName | Flaw::BadStreamValue(_) | Flaw::NotDurable(_) | Flaw::AutoDelete(_) => {
                        format!("the import silently skips queue {names}: {flaw}")
                    }
                    _ => format!("the import fails at queue {names}, and creates no bindings: {flaw}"),
                }
            }
            Entry::Binding(binding) if *flaw == Flaw::BindsDefaultExchange => format!(
                "{} does not reach {subject}: the import silently skips a binding from the default exchange",
                text::key(&binding.routing_key)
            ),
            Entry::Binding(_) => format!("the import fails at the binding of {subject}: {flaw}"),
        }
    }

    fn help(&self, _: &Context<'_>) -> String {
        match (&self.entry, &self.flaw) {
            (Entry::Exchange(_), Flaw::ReservedName) => {
                "Rename it, or use a policy to change a built-in exchange.".into()
            }
            (_, Flaw::KeyTooNew(_, since)) => format!(
                "Remove it, or set the target version to {}.{} if the broker is that new.",
                since.major, since.minor
            ),
            (_, flaw) => flaw.help(),
        }
    }
}
