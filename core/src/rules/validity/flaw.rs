//! What can be wrong with one object.

use serde_json::Value;

use super::removed::RemovedFeature;
use crate::model::Fields;
use crate::redact;
use crate::rules::mirroring::MirroringFault;
use crate::rules::name::BadName;
use crate::rules::password::HashFault;
use crate::rules::queue_kind::QueueKind;
use crate::rules::shovel::Side;
use crate::rules::values::Values;
use crate::text::is_placeholder;
use crate::version::Version;

/// What is wrong with an object. It holds no secret. It displays as a clause, and [`help`](Self::help) says what to do.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Flaw {
    /// The management API cannot take its name, or that of an object that it is in or refers to.
    BadName(BadName),
    /// Its name is one that only the broker may give.
    ReservedName,
    /// A connection has an exclusive queue of that name.
    Exclusive,
    /// A setting has a value that the broker does not take.
    BadValue(BadValue),
    /// The field of this name is not a regular expression.
    BadPattern(&'static str),
    /// There is a null among its arguments.
    NullArgument,
    /// It uses something that this version of the broker has removed.
    Removed(RemovedFeature),

    /// There is no queue type of this name.
    UnknownQueueType(String),
    /// A queue of this type does not take the argument.
    ForeignArgument(QueueKind, &'static str),
    /// An argument passes the check that every queue gets, and fails the one that a stream makes as it starts.
    BadStreamValue(BadValue),
    /// It has the argument for a dead-letter key, but not that for a dead-letter exchange.
    KeyWithoutExchange,
    /// A queue of this type must be durable.
    NotDurable(QueueKind),
    /// A queue of this type cannot be auto-delete.
    AutoDelete(QueueKind),
    /// Its policy and its operator policy both set this key, and the broker cannot merge them.
    Unmergeable(&'static str),

    /// The broker has no exchange type of this name.
    UnknownExchangeType(String),
    /// The default exchange takes no bindings.
    BindsDefaultExchange,
    /// A binding of a headers exchange has this as its `x-match`.
    BadMatchMode(Value),
    /// A binding of a consistent-hash exchange has a key that is not a weight.
    BadWeight,

    /// A policy has this as its `apply-to`.
    BadApplyTo(String),
    /// A policy sets nothing.
    EmptyDefinition,
    /// This key of a policy came with this later version.
    KeyTooNew(&'static str, Version),
    /// An operator policy cannot set this key.
    NotForOperators(String),
    /// A policy has a key that exists only as this argument.
    OnlyAnArgument(String, &'static str),
    /// A policy has an unknown key, with the known one that it is a slip for. If there is none, a plugin may add it.
    UnknownKey(String, Option<&'static str>),
    /// Its `ha-` keys do not fit together, or do not fit this kind of policy. The value is the one at fault.
    BadMirroring(MirroringFault, Value),

    /// A parameter's component is a slip for this known one.
    MisspeltComponent(String, &'static str),
    /// The login in the URI of this setting has a character that must be percent-encoded.
    UnescapedLogin(&'static str),
    /// Something is wrong with a shovel.
    Shovel(ShovelFlaw),

    /// A limit has an unknown name, or a value that is not a whole number.
    UnknownLimit,
    /// The password is empty.
    EmptyPassword,
    /// It has both a password and a hash.
    PasswordAndHash,
    /// Nobody could log in with its hash, which is said to be of this algorithm.
    BadHash(HashFault, String),
}

/// What is wrong with a shovel, apart from a [`BadValue`].
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ShovelFlaw {
    /// The parameter's value is not an object.
    NotAnObject,
    /// This side names both a queue and an exchange.
    QueueAndExchange(Side),
    /// The source names neither a queue nor an exchange.
    NoSource,
    /// This side has no URI that the broker can read.
    BadUri(Side),
    /// This side's URI is a placeholder that has not been filled in.
    UnfilledUri(Side),
    /// It has an unknown key, with the known one that it is a slip for. If there is none, a newer broker may know it.
    UnknownKey(String, Option<&'static str>),
    /// This side has the protocol `local`, and the broker is older than 4.2.
    LocalTooNew(Side),
    /// This side says whether its queue is `predeclared`, and the broker is older than 4.0.
    PredeclaredTooNew(Side),
}

/// A value that the broker does not take.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct BadValue {
    /// The argument, the key or the field.
    pub setting: String,
    /// Its value, without the login of any URI.
    pub value: Value,
    /// What the broker takes.
    pub allowed: Values,
    /// The broker's version, if a later one takes the value.
    pub only_on: Option<Version>,
}

impl BadValue {
    pub(super) fn of(setting: &str, value: &Value, allowed: Values) -> Option<Self> {
        (!allowed.allow(value)).then(|| Self {
            setting: setting.into(),
            value: redacted(value),
            allowed,
            only_on: None,
        })
    }
}

/// Where in an object's entry a flaw is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Field {
    /// One of the entry's own fields, such as `durable`.
    Own(&'static str),
    /// A key in its `arguments`, its `definition` or its `value`.
    Setting(String),
}

impl Flaw {
    /// False if a plugin or a newer broker may accept the object after all.
    pub fn is_certain(&self) -> bool {
        !matches!(self, Self::UnknownKey(_, None) | Self::Shovel(ShovelFlaw::UnknownKey(_, None)))
    }

    /// Whether the value at fault is a placeholder, which a template may fill in before any broker sees it.
    pub fn is_in_placeholder(&self) -> bool {
        match self {
            Self::BadValue(BadValue { value, .. })
            | Self::BadStreamValue(BadValue { value, .. })
            | Self::BadMirroring(_, value) => value.as_str().is_some_and(is_placeholder),
            Self::UnknownQueueType(name) | Self::UnknownExchangeType(name) => is_placeholder(name),
            Self::Shovel(ShovelFlaw::UnfilledUri(_)) => true,
            _ => false,
        }
    }

    /// The field to correct.
    pub fn field(&self) -> Field {
        let setting = |key: &str| Field::Setting(key.into());
        match self {
            Self::BadName(_) | Self::ReservedName | Self::Exclusive | Self::Unmergeable(_) => Field::Own("name"),
            Self::BadValue(bad) | Self::BadStreamValue(bad) => setting(&bad.setting),
            Self::BadPattern(field) => Field::Own(field),
            Self::NullArgument | Self::BadMatchMode(_) => Field::Own("arguments"),
            Self::Removed(RemovedFeature::Mirroring(key)) => setting(key),
            Self::Removed(RemovedFeature::QueueMode) => setting("x-queue-mode"),
            Self::Removed(RemovedFeature::QueueVersion1) => setting("x-queue-version"),
            Self::Removed(RemovedFeature::TransientQueue) | Self::NotDurable(_) => Field::Own("durable"),
            Self::Removed(RemovedFeature::ManyHashes) | Self::BadWeight => Field::Own("routing_key"),
            Self::UnknownQueueType(_) => setting("x-queue-type"),
            Self::ForeignArgument(_, key) | Self::KeyTooNew(key, _) | Self::UnescapedLogin(key) => setting(key),
            Self::KeyWithoutExchange => setting("x-dead-letter-routing-key"),
            Self::AutoDelete(_) => Field::Own("auto_delete"),
            Self::UnknownExchangeType(_) => Field::Own("type"),
            Self::BindsDefaultExchange => Field::Own("source"),
            Self::BadApplyTo(_) => Field::Own("apply-to"),
            Self::EmptyDefinition | Self::BadMirroring(..) => Field::Own("definition"),
            Self::NotForOperators(key) | Self::OnlyAnArgument(key, _) | Self::UnknownKey(key, _) => setting(key),
            Self::MisspeltComponent(..) => Field::Own("component"),
            Self::Shovel(flaw) => flaw.field(),
            Self::UnknownLimit => Field::Own("limits"),
            Self::EmptyPassword | Self::PasswordAndHash => Field::Own("password"),
            Self::BadHash(HashFault::UnknownAlgorithm, _) => Field::Own("hashing_algorithm"),
            Self::BadHash(..) => Field::Own("password_hash"),
        }
    }

    /// No AMQP table can hold a null, however deep.
    pub(super) fn of_nulls(arguments: &Fields) -> Option<Self> {
        arguments.values().any(holds_null).then_some(Self::NullArgument)
    }
}

impl ShovelFlaw {
    fn field(&self) -> Field {
        Field::Setting(match self {
            Self::NotAnObject => return Field::Own("value"),
            Self::QueueAndExchange(side) => side.key("exchange"),
            Self::NoSource => Side::Source.key("exchange"),
            Self::BadUri(side) | Self::UnfilledUri(side) => side.key("uri"),
            Self::UnknownKey(key, _) => key.clone(),
            Self::LocalTooNew(side) => side.key("protocol"),
            Self::PredeclaredTooNew(side) => side.key("predeclared"),
        })
    }
}

fn holds_null(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(holds_null),
        Value::Object(fields) => fields.values().any(holds_null),
        other => other.is_null(),
    }
}

pub(super) fn redacted(value: &Value) -> Value {
    let mut copy = value.clone();
    redact::json(&mut copy);
    copy
}
