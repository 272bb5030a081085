//! What Redis can honour. All else is refused when it is declared.

use std::fmt::Display;

use lagomorph_core::api::{Binding, DestinationType, ExchangeDefinition, ExchangeType, QueueDefinition};
use lagomorph_core::declare::{Destination, Exchange, Queue};
use lagomorph_core::error::AmqpErrorKind;
use lagomorph_core::rules::{built_in, redeclaration};
use lagomorph_core::{Error, Result};

use super::layout::{self, SEPARATOR};
use super::settings::Settings;
use crate::channel::{Table, queue_name};

fn cannot_honour(setting: impl Display, object: &str, name: &str) -> Error {
    AmqpErrorKind::PreconditionFailed.because(format_args!("Redis cannot honour {setting} on the {object} {name:?}"))
}

/// Checks a queue with its exchanges and bindings, so that none of them is declared if one must be refused.
pub fn check_whole_queue(queue: &Queue, settings: Settings) -> Result<()> {
    check_queue(&queue.into())?;
    check_consumer(&queue.name, &Table::from_json(&queue.consumer_arguments)?)?;
    for binding in queue.all_bindings() {
        check_whole_exchange(&binding.exchange)?;
        let definition = binding.to(Destination::Queue(&queue.name));
        check_binding(&definition, &Table::from_json(&definition.arguments)?)?;
        let outlasts_consumers = !queue.exclusive && !queue.auto_delete;
        if binding.exchange.kind == ExchangeType::Fanout && outlasts_consumers && !settings.durable_fanout {
            return Err(AmqpErrorKind::PreconditionFailed.because(fanout_refusal(&definition)));
        }
    }
    Ok(())
}

pub fn check_whole_exchange(exchange: &Exchange) -> Result<()> {
    if !exchange.bindings.is_empty() {
        return Err(cannot_honour("a binding from another exchange", "exchange", &exchange.name));
    }
    check_exchange(&exchange.into())
}

/// Checks a name that is used as a key.
pub fn check_queue_name(name: &str) -> Result<()> {
    queue_name(name)?;
    if layout::is_taken(name) {
        return Err(Error::InvalidInput(format!("on Redis, no queue can be named {name:?}: that key has another use")));
    }
    Ok(())
}

pub fn check_queue(queue: &QueueDefinition) -> Result<()> {
    let mut settings = Vec::new();
    for (name, value) in queue.arguments.iter() {
        match name.as_str() {
            redeclaration::TYPE if value == "classic" => {}
            redeclaration::TYPE => settings.push(format!("`{name}` = {value}")),
            _ => settings.push(format!("`{name}`")),
        }
    }
    if settings.is_empty() { Ok(()) } else { Err(cannot_honour(settings.join(", "), "queue", &queue.name)) }
}

pub fn check_exchange(exchange: &ExchangeDefinition) -> Result<()> {
    let refuse = |setting: &dyn Display| Err(cannot_honour(setting, "exchange", &exchange.name));
    let built_in = built_in::exchange(&exchange.name);
    let exchange = built_in.as_ref().unwrap_or(exchange);
    if !matches!(exchange.kind, ExchangeType::Direct | ExchangeType::Fanout | ExchangeType::Topic) {
        return refuse(&format_args!("the type `{}`", exchange.kind.as_str()));
    }
    if exchange.internal {
        return refuse(&"`internal`");
    }
    if let Some(name) = exchange.arguments.keys().next() {
        return refuse(&format_args!("`{name}`"));
    }
    // In the name of a broadcast's channel, a slash is what ends the name of its exchange.
    if exchange.kind == ExchangeType::Fanout && exchange.name.contains('/') {
        return refuse(&"the type `fanout` with a `/` in the name");
    }
    Ok(())
}

pub fn check_binding(binding: &Binding, arguments: &Table) -> Result<()> {
    if binding.destination_type != DestinationType::Queue {
        return Err(cannot_honour("a binding from another exchange", "exchange", &binding.destination));
    }
    let refuse = |setting: &dyn Display| Err(cannot_honour(setting, "queue", &binding.destination));
    if let Some(name) = arguments.to_json().keys().next() {
        return refuse(&format_args!("the binding argument `{name}`"));
    }
    if binding.routing_key.contains(SEPARATOR) {
        return refuse(&"a binding key that holds kombu's separator");
    }
    built_in::exchange(&binding.source).map_or(Ok(()), |source| check_exchange(&source))
}

pub fn check_consumer(queue: &str, arguments: &Table) -> Result<()> {
    match arguments.to_json().keys().next() {
        Some(name) => Err(cannot_honour(format_args!("the consumer argument `{name}`"), "queue", queue)),
        None => Ok(()),
    }
}

/// Why a queue that outlasts its consumers is not bound to a fanout exchange.
pub fn fanout_refusal(binding: &Binding) -> String {
    format!(
        "Redis cannot honour a binding of the lasting queue {:?} to the fanout exchange {:?}, since kombu publishes there \
         only to those who are listening; use a topic exchange, or an exclusive or auto-delete queue, \
         or add `durable_fanout=true` to the URL's query if kombu does not publish there",
        binding.destination, binding.source
    )
}
