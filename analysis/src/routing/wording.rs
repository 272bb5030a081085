//! The words for what a binding asks, why a shovel does not deliver, and which part of a topology is meant.

use std::fmt;

use lagomorph_core::model::Fields;
use lagomorph_core::rules::routing::HeaderTest;
use serde_json::Value;

use super::budgets::Part;
use super::handover::Hitch;
use super::router::Router;
use crate::text;
use crate::topology::{BindingId, ExchangeKind, Topology};

/// The words that follow an object which a source may leave out.
pub(crate) const UNSEEN: &str = "is not in the source, though it may exist";

impl Router<'_> {
    /// What a binding asks of a message.
    pub fn condition(&self, id: BindingId) -> String {
        let binding = &self.topology[id];
        match self.topology[binding.source].kind {
            ExchangeKind::Headers => describe_headers(&self.header_test(id)),
            ExchangeKind::Fanout => "any key".into(),
            ExchangeKind::ConsistentHash => format!("weight {}", binding.key),
            _ => text::key(&binding.key),
        }
    }

    /// How some headers fail a binding. To the broker, text is no number, however alike the two look.
    pub fn why_not(&self, id: BindingId, headers: &Fields) -> String {
        let test = self.header_test(id);
        let mut failing = test.pairs.iter().filter(|pair| !test.holds(**pair, headers));
        let sent = failing.clone().find_map(|&(name, wanted)| Some((name, wanted, headers.get(name)?)));
        match (sent, failing.next()) {
            (Some((name, wanted, sent)), _) if type_of(sent) != type_of(wanted) => {
                format!("you sent `{name}` as {}, and the binding wants {}", type_of(sent), type_of(wanted))
            }
            (Some((name, _, sent)), _) => format!("the message has `{name}` = {sent}"),
            (None, Some((name, _))) => format!("the message has no header `{name}`"),
            (None, None) => "no message passes that".into(),
        }
    }
}

fn describe_headers(test: &HeaderTest<'_>) -> String {
    let pairs: Vec<_> = test.pairs.iter().map(|(name, value)| format!("`{name}` = {value}")).collect();
    match (pairs.is_empty(), test.needs_all) {
        (true, true) => "any headers".into(),
        (true, false) => "any of no headers".into(),
        (false, true) => format!("headers {}", pairs.join(" and ")),
        (false, false) => format!("headers {}", pairs.join(" or ")),
    }
}

fn type_of(value: &Value) -> &'static str {
    match value {
        Value::String(_) => "text",
        Value::Number(number) if number.is_f64() => "a number with a fraction",
        Value::Number(_) => "a number",
        Value::Bool(_) => "a boolean",
        _ => "a list or a table",
    }
}

impl Hitch<'_> {
    pub fn describe(self, topology: &Topology) -> String {
        match self {
            Self::Unresolved(why) => format!("its destination is unresolved: {why}"),
            Self::Unusable(fault) => fault.to_string(),
            Self::Refused => "its user lacks a right that it needs, which an audit names".into(),
            Self::Keyless => {
                "a message from an AMQP 1.0 source has no key, and a `local` end may lose it unless it sets one".into()
            }
            Self::ListHeader => {
                "before RabbitMQ 4.0, a shovel to AMQP 1.0 stops at a header that is a list, such as `x-death`".into()
            }
            Self::UnknownConversion => {
                "what an AMQP 1.0 shovel does with headers and TTLs is not known for these versions".into()
            }
            Self::PassesOnRefusal => "the queue is full, so the shovel may reject it in its AMQP 1.0 source".into(),
            Self::MissingVhost(named) => {
                format!("there is no vhost `{}`{}", named.name, topology.clusters[named.cluster].suffix())
            }
            Self::Missing(node) => format!("{:#} does not exist", topology.subject(node)),
            Self::Unseen(node) => format!("{:#} {UNSEEN}", topology.subject(node)),
            Self::Internal(id) => {
                format!("{:#} is internal, and refuses the shovel's publishes", topology[id].subject())
            }
            Self::NoNamesake { vhost, name } if topology.vhosts[vhost].partly_unseen => {
                format!("exchange `{name}`{} {UNSEEN}", topology.cluster_of(vhost).suffix())
            }
            Self::NoNamesake { vhost, name } => {
                format!(
                    "vhost `{}`{} has no exchange `{name}`",
                    topology.vhosts[vhost].name,
                    topology.cluster_of(vhost).suffix()
                )
            }
        }
    }
}

/// The words that follow "the routes".
impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.subjects[..] {
            [only] => write!(f, "through {only}"),
            all => write!(f, "through {}", text::list(all.iter().map(|subject| &subject.name))),
        }
    }
}
