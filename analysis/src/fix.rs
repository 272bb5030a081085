//! The change to a topology that mends a fault, as data.

use std::fmt;

use lagomorph_core::model::{Binding, Definitions, ExchangeType, Fields, Parameter, Subject, SubjectKind};
use serde::Serialize;
use serde_json::Value;

/// A sentence spells out this many edits, and counts the rest.
const MOST_IN_WORDS: usize = 3;

/// A change that mends a fault, adds no error, and takes no message from a queue that gets it now. It displays as a sentence.
///
/// ```
/// # use lagomorph_analysis::{AuditOptions, Source, Topology};
/// let file = "
/// exchanges: [{name: bus, type: fanout, durable: false}]
/// queues: [{name: billing, durable: true}]
/// bindings: [{source: bus, destination: billing, destination_type: queue}]";
/// let fix = Topology::parse(file)?.audit(&AuditOptions::default()).findings.remove(0).fix.unwrap();
/// assert_eq!(fix.to_string(), "Set `durable` of exchange `bus` to true.");
///
/// let mut definitions = Source::template(&[Source::text("bus.yaml", file)])?;
/// fix.apply(&mut definitions);
/// assert!(Topology::from_definitions(&definitions)?.audit(&AuditOptions::default()).findings.is_empty());
/// # Ok::<(), lagomorph_core::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Fix {
    /// There is at least one.
    pub edits: Vec<Edit>,
}

/// One step of a [`Fix`].
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "action", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Edit {
    /// Sets an argument of a queue or an exchange, or a key of a policy's definition.
    Set {
        /// The queue, the exchange or the policy.
        object: Subject,
        /// The argument or the key.
        key: String,
        /// Its new value.
        value: Value,
    },
    /// Removes one.
    Remove {
        /// The queue, the exchange or the policy.
        object: Subject,
        /// The argument or the key.
        key: String,
    },
    /// Makes a queue or an exchange durable.
    MakeDurable {
        /// The queue or the exchange.
        object: Subject,
    },
    /// Gives an exchange another type.
    SetType {
        /// The exchange.
        object: Subject,
        /// The type.
        #[serde(rename = "type")]
        kind: String,
    },
    /// Binds a queue to an exchange of its vhost.
    Bind {
        /// The exchange.
        object: Subject,
        /// The name of the queue.
        queue: String,
        /// The binding's key.
        routing_key: String,
        /// The headers that it asks for.
        #[serde(skip_serializing_if = "Fields::is_empty")]
        arguments: Fields,
    },
}

impl Fix {
    /// `None` if there is nothing to do.
    pub(crate) fn of(edits: impl IntoIterator<Item = Edit>) -> Option<Self> {
        let mut edits = Vec::from_iter(edits);
        edits.dedup();
        (!edits.is_empty()).then_some(Self { edits })
    }

    /// Makes the change in the definitions that were audited. An object that names no vhost is taken to be in any.
    pub fn apply(&self, definitions: &mut Definitions) {
        for edit in &self.edits {
            edit.apply(definitions);
        }
    }
}

impl Edit {
    pub(crate) fn bind(exchange: Subject, queue: &str, key: &str) -> Self {
        Self::Bind { object: exchange, queue: queue.into(), routing_key: key.into(), arguments: Fields::default() }
    }

    fn apply(&self, definitions: &mut Definitions) {
        match self {
            Self::Set { object, key, value } => change_settings(definitions, object, |own| own.set(key, value.clone())),
            Self::Remove { object, key } => change_settings(definitions, object, |own| drop(own.remove(key))),
            Self::MakeDurable { object } if object.kind == SubjectKind::Queue => {
                definitions
                    .queues
                    .iter_mut()
                    .filter(|own| is(object, &own.vhost, &own.name))
                    .for_each(|own| own.durable = true);
            }
            Self::MakeDurable { object } | Self::SetType { object, .. } => {
                for exchange in definitions.exchanges.iter_mut().filter(|own| is(object, &own.vhost, &own.name)) {
                    match self {
                        Self::SetType { kind, .. } => exchange.kind = ExchangeType::named(kind),
                        _ => exchange.durable = true,
                    }
                }
            }
            Self::Bind { object, queue, routing_key, arguments } => {
                let mut binding = Binding::to_queue(&object.name, queue);
                let bound = definitions.queues.iter().find(|own| own.name == *queue && own.vhost.is_none());
                binding.vhost = object.vhost.clone().filter(|_| bound.is_none());
                binding.routing_key.clone_from(routing_key);
                binding.arguments.clone_from(arguments);
                definitions.bindings.push(binding);
            }
        }
    }
}

fn is(object: &Subject, vhost: &Option<String>, name: &str) -> bool {
    object.name == name && (vhost.is_none() || *vhost == object.vhost)
}

fn change_settings(definitions: &mut Definitions, object: &Subject, change: impl Fn(&mut Fields)) {
    match object.kind {
        SubjectKind::Queue => {
            definitions
                .queues
                .iter_mut()
                .filter(|own| is(object, &own.vhost, &own.name))
                .for_each(|own| change(&mut own.arguments));
        }
        SubjectKind::Exchange => {
            definitions
                .exchanges
                .iter_mut()
                .filter(|own| is(object, &own.vhost, &own.name))
                .for_each(|own| change(&mut own.arguments));
        }
        SubjectKind::OperatorPolicy => {
            for parameter in definitions.parameters.iter_mut().filter(|own| is(object, &own.vhost, &own.name)) {
                if let Some(mut policy) = parameter.operator_policy() {
                    change(&mut policy.definition);
                    parameter.value = Parameter::of_operator_policy(&policy).value;
                }
            }
        }
        _ => definitions
            .policies
            .iter_mut()
            .filter(|own| is(object, &own.vhost, &own.name))
            .for_each(|own| change(&mut own.definition)),
    }
}

/// The words can follow "then".
impl fmt::Display for Edit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Set { object, key, value: Value::String(text) } => write!(f, "set `{key}` of {object} to `{text}`"),
            Self::Set { object, key, value } => write!(f, "set `{key}` of {object} to {value}"),
            Self::Remove { object, key } => write!(f, "remove `{key}` from {object}"),
            Self::MakeDurable { object } => write!(f, "set `durable` of {object} to true"),
            Self::SetType { object, kind } => write!(f, "make `{}` a {kind} exchange", object.name),
            Self::Bind { object, queue, routing_key, arguments } if arguments.is_empty() => {
                write!(f, "bind queue `{queue}` to {object} with {}", crate::text::key(routing_key))
            }
            Self::Bind { object, queue, arguments, .. } => {
                write!(f, "bind queue `{queue}` to {object} with the arguments {}", Value::from(arguments.to_map()))
            }
        }
    }
}

impl fmt::Display for Fix {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut sentence = Vec::from_iter(self.edits.iter().take(MOST_IN_WORDS).map(Edit::to_string)).join(", and ");
        if let Some(first) = sentence.get_mut(..1) {
            first.make_ascii_uppercase();
        }
        match self.edits.len().saturating_sub(MOST_IN_WORDS) {
            0 => write!(f, "{sentence}."),
            rest => write!(f, "{sentence}, and do the same for {rest} more."),
        }
    }
}
