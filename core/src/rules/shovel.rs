//! How the broker reads the two ends of a dynamic shovel.

use serde_json::Value;

use super::amqp10::{Address, Target};
use super::uri::{AmqpUri, VhostFault};
use crate::model::{Parameter, QueueDefinition};

/// Which end of a shovel.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Side {
    /// Where it consumes.
    Source,
    /// Where it publishes.
    Destination,
}

impl Side {
    /// The source, and then the destination.
    pub const BOTH: [Self; 2] = [Self::Source, Self::Destination];

    /// The key of one of this side's settings, such as `src-uri` for `uri`.
    pub fn key(self, setting: &str) -> String {
        format!("{}-{setting}", if self == Self::Source { "src" } else { "dest" })
    }

    /// Its name in a sentence.
    pub fn word(self) -> &'static str {
        if self == Self::Source { "source" } else { "destination" }
    }
}

/// One end of a shovel, as its parameter describes it.
#[derive(Debug, Clone, Copy)]
pub struct ShovelEnd<'a> {
    shovel: &'a Parameter,
    side: Side,
}

impl<'a> ShovelEnd<'a> {
    /// This end of the shovel that a parameter holds.
    pub fn of(shovel: &'a Parameter, side: Side) -> Self {
        Self { shovel, side }
    }

    /// One of its settings, by the name that follows `src-` or `dest-`. An absent one is `null`.
    pub fn setting(self, name: &str) -> &'a Value {
        &self.shovel.value[self.side.key(name)]
    }

    /// `amqp091`, which is the default, `amqp10` or `local`.
    pub fn protocol(self) -> &'a str {
        self.setting("protocol").as_str().unwrap_or("amqp091")
    }

    /// Whether it speaks AMQP 1.0, and so has an address instead of a queue or an exchange.
    pub fn is_amqp10(self) -> bool {
        self.protocol() == "amqp10"
    }

    /// Whether it works inside the broker, whatever host its URI names.
    pub fn is_local(self) -> bool {
        self.protocol() == "local"
    }

    /// The URIs that it tries in turn, as they are written.
    pub fn uris(self) -> impl Iterator<Item = &'a str> {
        uris_in(self.setting("uri"))
    }

    /// The vhost that one of its URIs names.
    pub fn vhost(self, uri: &AmqpUri) -> Result<String, VhostFault> {
        if self.is_amqp10() { uri.amqp10_vhost() } else { uri.vhost() }
    }

    /// Every vhost that its URIs name, on whichever host.
    pub fn possible_vhosts(self) -> impl Iterator<Item = String> {
        self.uris().filter_map(AmqpUri::parse).filter_map(move |uri| self.vhost(&uri).ok())
    }

    /// The queue that it names, by its name or by an AMQP 1.0 address.
    pub fn queue(self) -> Option<String> {
        if let Some(name) = self.setting("queue").as_str() {
            return Some(name.into());
        }
        match self.address()?.target {
            Target::Queue { name, .. } => Some(name),
            Target::Exchange { .. } => None,
        }
    }

    /// What its AMQP 1.0 address names, if it has one that names anything.
    pub fn address(self) -> Option<Address> {
        Address::parse(self.setting("address").as_str()?)
    }

    /// Whether the shovel leaves a message in its source until the destination has confirmed it.
    pub fn awaits_confirms(self) -> bool {
        self.shovel.value["ack-mode"].as_str().is_none_or(|mode| mode == "on-confirm")
    }

    /// The queue that it declares if that is missing.
    pub fn declared_queue(self) -> Option<QueueDefinition> {
        if self.is_amqp10() || self.setting("predeclared") == true {
            return None;
        }
        let arguments = self.setting("queue-args").as_object().cloned().unwrap_or_default().into();
        Some(QueueDefinition { arguments, ..QueueDefinition::new(self.queue()?) })
    }

    /// The exchange that it names.
    pub fn exchange(self) -> Option<&'a str> {
        self.setting("exchange").as_str()
    }

    /// The key that a source binds with, or that a destination publishes with. A source takes the empty key for none.
    pub fn exchange_key(self) -> Option<&'a str> {
        self.setting("exchange-key").as_str().filter(|key| self.side == Side::Destination || !key.is_empty())
    }
}

/// The URIs in a setting that takes one, or a list of alternatives.
pub fn uris_in(setting: &Value) -> impl Iterator<Item = &str> {
    alternatives(setting).iter().filter_map(Value::as_str)
}

/// The items of a setting that is a list, or else the setting itself.
pub fn alternatives(setting: &Value) -> &[Value] {
    setting.as_array().map_or(std::slice::from_ref(setting), Vec::as_slice)
}
