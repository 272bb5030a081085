//! Requests about queues, exchanges and bindings.

use lagomorph_core::api::{Binding, DeleteIf, ExchangeDefinition, QueueDefinition};
use lagomorph_core::{Error, Result};

use super::channel::{Channel, reserved};
use super::channel_state::Answer;
use super::codec::{Encoder, ShortBytes, malformed};
use super::method::{MethodId, QueueCounts};
use super::table::Table;

/// The flag that would ask the broker not to answer.
pub(super) const NO_WAIT: bool = false;

impl Channel {
    /// Declares a queue. With an empty name, the broker chooses one.
    pub async fn declare_queue(&self, queue: &QueueDefinition, exclusive: bool) -> Result<QueueCounts> {
        let passive = false;
        let arguments = reserved()
            .short(&object_name(&queue.name)?)
            .flags(&[passive, queue.durable, exclusive, queue.auto_delete, NO_WAIT])
            .long(Table::from_json(&queue.arguments)?.as_wire());
        self.request_counts(arguments).await
    }

    /// Counts a queue's ready messages and consumers. A queue that is missing is an error.
    pub async fn inspect_queue(&self, name: &str) -> Result<QueueCounts> {
        let passive = true;
        self.request_counts(reserved().short(&queue_name(name)?).flags(&[passive]).long(&[])).await
    }

    /// Drops a queue's ready messages, and returns their number.
    pub async fn purge_queue(&self, name: &str) -> Result<u32> {
        self.request_removal(MethodId::QUEUE_PURGE, reserved().short(&queue_name(name)?).flags(&[NO_WAIT])).await
    }

    /// Deletes a queue, and returns the number of its ready messages.
    pub async fn delete_queue(&self, name: &str, guard: Option<DeleteIf>) -> Result<u32> {
        let if_unused = guard.is_some_and(|guard| guard != DeleteIf::Empty);
        let if_empty = guard.is_some_and(|guard| guard != DeleteIf::Unused);
        let arguments = reserved().short(&queue_name(name)?).flags(&[if_unused, if_empty, NO_WAIT]);
        self.request_removal(MethodId::QUEUE_DELETE, arguments).await
    }

    pub async fn declare_exchange(&self, exchange: &ExchangeDefinition) -> Result<()> {
        let passive = false;
        let arguments = reserved()
            .short(&object_name(&exchange.name)?)
            .short(&ShortBytes::new(exchange.kind.as_str())?)
            .flags(&[passive, exchange.durable, exchange.auto_delete, exchange.internal, NO_WAIT])
            .long(Table::from_json(&exchange.arguments)?.as_wire());
        self.request(MethodId::EXCHANGE_DECLARE, arguments).await.map(drop)
    }

    /// Fails if an exchange is missing.
    pub async fn inspect_exchange(&self, name: &str) -> Result<()> {
        let passive = true;
        let arguments = reserved().short(&object_name(name)?).short(&ShortBytes::default()).flags(&[passive]).long(&[]);
        self.request(MethodId::EXCHANGE_DECLARE, arguments).await.map(drop)
    }

    pub async fn delete_exchange(&self, name: &str, if_unused: bool) -> Result<()> {
        let arguments = reserved().short(&object_name(name)?).flags(&[if_unused, NO_WAIT]);
        self.request(MethodId::EXCHANGE_DELETE, arguments).await.map(drop)
    }

    pub async fn bind(&self, binding: &Binding) -> Result<()> {
        self.bind_with(binding, &Table::from_json(&binding.arguments)?).await
    }

    /// Binds with these arguments in place of the binding's own, whose JSON says nothing of their types.
    pub async fn bind_with(&self, binding: &Binding, arguments: &Table) -> Result<()> {
        let method = if binding.is_to_queue() { MethodId::QUEUE_BIND } else { MethodId::EXCHANGE_BIND };
        self.request_binding(method, binding, arguments).await
    }

    pub async fn unbind(&self, binding: &Binding) -> Result<()> {
        let method = if binding.is_to_queue() { MethodId::QUEUE_UNBIND } else { MethodId::EXCHANGE_UNBIND };
        self.request_binding(method, binding, &Table::from_json(&binding.arguments)?).await
    }

    async fn request_binding(&self, method: MethodId, binding: &Binding, table: &Table) -> Result<()> {
        let mut arguments = reserved()
            .short(&queue_name(&binding.destination)?)
            .short(&object_name(&binding.source)?)
            .short(&ShortBytes::new(&binding.routing_key)?);
        // Of the four methods, only this one lacks the flag.
        if method != MethodId::QUEUE_UNBIND {
            arguments = arguments.flags(&[NO_WAIT]);
        }
        self.request(method, arguments.long(table.as_wire())).await.map(drop)
    }

    async fn request_counts(&self, arguments: Encoder) -> Result<QueueCounts> {
        match self.request(MethodId::QUEUE_DECLARE, arguments).await? {
            Answer::Queue(counts) => Ok(counts),
            _ => Err(malformed()),
        }
    }

    async fn request_removal(&self, method: MethodId, arguments: Encoder) -> Result<u32> {
        match self.request(method, arguments).await? {
            Answer::Removed(count) => Ok(count),
            _ => Err(malformed()),
        }
    }
}

/// In a request, an empty name stands for the queue that its channel declared last, which may be anybody's.
pub(super) fn queue_name(name: &str) -> Result<ShortBytes> {
    if name.is_empty() {
        return Err(Error::InvalidInput(
            "the queue's name is empty; for a server-named queue, use the name that declaring it returned".into(),
        ));
    }
    object_name(name)
}

/// The broker strips line breaks from a name, and would act on another object.
fn object_name(name: &str) -> Result<ShortBytes> {
    if name.contains(['\r', '\n']) {
        return Err(Error::InvalidInput(format!("AMQP cannot address {name:?}, which holds a line break")));
    }
    ShortBytes::new(name)
}
