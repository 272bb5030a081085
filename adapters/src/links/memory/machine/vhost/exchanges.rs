//! Declaring, deleting and binding exchanges.

use std::collections::BTreeSet;

use lagomorph_core::Result;
use lagomorph_core::model::{Binding, ExchangeDefinition, ExchangeType};
use lagomorph_core::rules::{NEWEST_TESTED, built_in, redeclaration, validity};
use serde_json::Value;

use super::policies::alternate_of;
use super::state::Vhost;
use crate::links::memory::machine::exchanges::{Bond, Destination, Exchange};
use crate::links::memory::machine::ids::ChannelId;
use crate::links::memory::machine::refusal::{Object, default_exchange_is_fixed};

impl Vhost {
    pub fn declare_exchange(&mut self, exchange: &ExchangeDefinition) -> Result<()> {
        let declared = with_known_type(exchange);
        let object = Object::Exchange(&declared.name);
        let existing = self.exchanges.get(&declared.name).map(|existing| &existing.definition);
        if matches!(declared.kind, ExchangeType::Other(_)) && existing.is_none_or(|own| own.kind != declared.kind) {
            return Err(object.is_not_run(declared.kind.as_str()));
        }
        match existing {
            Some(existing) => require_alike(&declared, existing),
            None if declared.name.is_empty() => Err(default_exchange_is_fixed()),
            None if built_in::is_reserved(&declared.name) => Err(object.is_reserved()),
            None => self.import_exchange(&declared),
        }
    }

    /// Adds an exchange from definitions, of whatever type, unless one has its name.
    pub fn import_exchange(&mut self, exchange: &ExchangeDefinition) -> Result<()> {
        if !exchange.name.is_empty() && self.exchanges.get(&exchange.name).is_none() {
            Object::Exchange(&exchange.name).require_no_flaw(validity::exchange(exchange, &BTreeSet::new()))?;
            let alternate = alternate_of(&self.policy_set, exchange);
            self.exchanges.add(with_known_type(exchange), alternate);
        }
        Ok(())
    }

    pub fn inspect_exchange(&self, name: &str) -> Result<()> {
        self.exchange_named(name).map(drop)
    }

    pub(super) fn exchange_named(&self, name: &str) -> Result<&Exchange> {
        if name.is_empty() {
            return Err(default_exchange_is_fixed());
        }
        self.exchanges.get(name).ok_or_else(|| Object::Exchange(name).is_missing())
    }

    pub fn delete_exchange(&mut self, name: &str, if_unused: bool) -> Result<()> {
        if name.is_empty() {
            return Err(default_exchange_is_fixed());
        }
        if built_in::is_reserved(name) {
            return Err(Object::Exchange(name).is_reserved());
        }
        if if_unused && self.exchanges.get(name).is_some_and(Exchange::is_in_use) {
            return Err(Object::Exchange(name).is_in_use());
        }
        self.exchanges.remove(name);
        Ok(())
    }

    /// Adds a binding. One from definitions comes on no channel.
    pub fn bind(&mut self, channel: Option<ChannelId>, binding: &Binding) -> Result<()> {
        let bond = self.bond_of(binding)?;
        let source = &self.exchange_named(&binding.source)?.definition;
        Object::Exchange(&source.name).require_no_flaw(validity::binding(
            binding,
            Some(&source.kind),
            NEWEST_TESTED,
        ))?;
        if let (Some(channel), Destination::Queue(_)) = (channel, &bond.destination) {
            self.queue_for(channel, &binding.destination)?;
        }
        self.exchanges.bind(bond);
        Ok(())
    }

    /// Removes a binding. It is no error if that is missing, or either of its ends.
    pub fn unbind(&mut self, channel: ChannelId, binding: &Binding) -> Result<()> {
        let bond = match self.bond_of(binding) {
            Err(error) if error.is_not_found() => return Ok(()),
            bond => bond?,
        };
        if binding.is_to_queue() && self.exchanges.has(&bond) {
            self.queue_for(channel, &binding.destination)?;
        }
        self.exchanges.unbind(vec![bond]);
        Ok(())
    }

    fn bond_of(&self, binding: &Binding) -> Result<Bond> {
        let Binding { source, destination, routing_key, arguments, .. } = binding;
        self.exchange_named(source)?;
        let destination = if binding.is_to_queue() {
            Destination::Queue(self.queue_named(destination).ok_or_else(|| Object::Queue(destination).is_missing())?.id)
        } else {
            Destination::Exchange(self.exchange_named(destination)?.definition.name.clone())
        };
        Ok(Bond { source: source.clone(), destination, key: routing_key.clone(), arguments: arguments.clone() })
    }
}

/// The broker is only told a type's name, even if that is a built-in one which was given as another.
fn with_known_type(exchange: &ExchangeDefinition) -> ExchangeDefinition {
    let mut known = exchange.clone();
    known.kind = ExchangeType::named(exchange.kind.as_str());
    known
}

fn require_alike(declared: &ExchangeDefinition, existing: &ExchangeDefinition) -> Result<()> {
    let Some(&property) = redeclaration::of_exchange(declared, existing).first() else { return Ok(()) };
    let value = |exchange: &ExchangeDefinition| -> Value {
        match property {
            "type" => exchange.kind.as_str().into(),
            "durable" => exchange.durable.into(),
            "auto_delete" => exchange.auto_delete.into(),
            "internal" => exchange.internal.into(),
            argument => exchange.arguments[argument].clone(),
        }
    };
    Err(Object::Exchange(&existing.name).differs(property, &value(declared), value(existing)))
}
