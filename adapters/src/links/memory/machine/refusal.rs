//! The broker's refusals, with the kinds that RabbitMQ's would have.

use std::fmt::{self, Display};

use lagomorph_core::Error;
use lagomorph_core::error::{AmqpError, AmqpErrorKind as Kind, Mismatch};
use lagomorph_core::rules::Flaw;
use serde_json::Value;

/// What a refusal is about.
#[derive(Clone, Copy)]
pub enum Object<'a> {
    Queue(&'a str),
    Exchange(&'a str),
}

impl Display for Object<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Queue(name) => write!(f, "queue {name:?}"),
            Self::Exchange(name) => write!(f, "exchange {name:?}"),
        }
    }
}

impl Object<'_> {
    pub fn is_missing(self) -> Error {
        Kind::NotFound.because(format_args!("there is no {self}"))
    }

    pub fn is_reserved(self) -> Error {
        Kind::AccessRefused.because(format_args!("{self} has a name that only the broker may give or take away"))
    }

    pub fn is_locked(self) -> Error {
        Kind::Locked.because(format_args!(
            "{self} is exclusive to another connection, or differs from this declaration in being exclusive"
        ))
    }

    pub fn is_in_use(self) -> Error {
        Kind::PreconditionFailed.because(format_args!("{self} is in use"))
    }

    /// A declaration differs in one property from the object that exists. Null stands for no value.
    pub fn differs(self, property: &str, declared: &Value, current: Value) -> Error {
        let words =
            format!("{self} exists with `{property}` {}, and is declared with {}", shown(&current), shown(declared));
        mismatch(Kind::Conflict, words, Mismatch::Property { name: property.into(), current })
    }

    /// It is of a type that a broker in memory does not have.
    pub fn is_not_run(self, kind: &str) -> Error {
        Kind::PreconditionFailed.because(format_args!("{self} has the type {kind:?}, which memory:// does not run"))
    }

    /// Fails with the first flaw that counts over AMQP. A null does not, since it is sent as a void value.
    pub fn require_no_flaw(self, flaws: Vec<Flaw>) -> Result<(), Error> {
        match flaws.iter().find(|flaw| **flaw != Flaw::NullArgument) {
            Some(flaw) => Err(Kind::PreconditionFailed.because(format_args!("{self}: {flaw}"))),
            None => Ok(()),
        }
    }
}

fn shown(value: &Value) -> String {
    if value.is_null() { "none".into() } else { value.to_string() }
}

pub fn default_exchange_is_fixed() -> Error {
    Kind::AccessRefused.because("the default exchange cannot be declared, deleted or bound")
}

pub fn mismatch(kind: Kind, words: impl Display, mismatch: Mismatch) -> Error {
    let mut error = AmqpError::new(kind, words);
    error.mismatch = Some(Box::new(mismatch));
    error.into()
}
