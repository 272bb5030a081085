//! What the broker compares when a client declares a queue or an exchange that exists. Any difference is a 406.

use super::key::Key;
use super::keys;
use super::queue_kind::QueueKind;
use crate::Version;
use crate::model::{ExchangeDefinition, QueueDefinition};

/// The argument that names a queue's type.
pub const TYPE: &str = "x-queue-type";

/// Every type of queue takes these, and none compares them.
const NOT_COMPARED: [&str; 3] = ["x-consumer-timeout", "x-stream-filter-size-bytes", "x-quorum-target-group-size"];

/// A queue with the type that it has, or that its declaration comes to.
#[derive(Debug, Clone, Copy)]
pub struct Typed<'a> {
    /// Its flags and arguments.
    pub queue: &'a QueueDefinition,
    /// Its type.
    pub kind: QueueKind,
}

/// The flags and arguments for which the broker refuses a declaration, if the queue exists as `existing`.
pub fn of_queue(declared: Typed<'_>, existing: Typed<'_>, version: Version) -> Vec<&'static str> {
    let is_compared = |key: &Key| {
        key.argument != TYPE
            && !NOT_COMPARED.contains(&key.argument)
            && version >= key.since()
            && key.fits_as_argument(existing.kind, version)
    };
    let mut differing = Vec::new();
    differing.extend((declared.kind != existing.kind).then_some(TYPE));
    let (declared, existing) = (declared.queue, existing.queue);
    if declared.arguments != existing.arguments {
        let compared = keys::QUEUE_KEYS.iter().filter(|key| is_compared(key)).map(|key| key.argument);
        differing.extend(compared.filter(|name| declared.arguments.get(name) != existing.arguments.get(name)));
    }
    differing.extend((declared.durable != existing.durable).then_some("durable"));
    differing.extend((declared.auto_delete != existing.auto_delete).then_some("auto_delete"));
    differing
}

/// The same for an exchange.
pub fn of_exchange(declared: &ExchangeDefinition, existing: &ExchangeDefinition) -> Vec<&'static str> {
    let alternate = keys::ALTERNATE_EXCHANGE.argument;
    let properties = [
        ("type", declared.kind != existing.kind),
        ("durable", declared.durable != existing.durable),
        ("auto_delete", declared.auto_delete != existing.auto_delete),
        ("internal", declared.internal != existing.internal),
        (alternate, declared.arguments.get(alternate) != existing.arguments.get(alternate)),
    ];
    properties.into_iter().filter_map(|(name, differs)| differs.then_some(name)).collect()
}
