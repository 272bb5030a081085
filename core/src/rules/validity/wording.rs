//! A [`Flaw`] in words.

use std::fmt;

use super::flaw::{BadValue, Flaw, ShovelFlaw};
use super::removed::RemovedFeature;
use crate::model::ApplyTo;
use crate::rules::mirroring::MirroringFault;
use crate::rules::password::HashFault;
use crate::text::{did_you_mean, list};

pub(super) const MATCH_MODES: [&str; 4] = ["all", "any", "all-with-x", "any-with-x"];
const EXCHANGE_TYPES: [&str; 4] = ["direct", "fanout", "topic", "headers"];

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::BadName(name) => name.fmt(f),
            Self::ReservedName => f.write_str("names that start with `amq.` are the broker's"),
            Self::Exclusive => f.write_str("it is some connection's exclusive queue"),
            Self::BadValue(bad) | Self::BadStreamValue(bad) => bad.fmt(f),
            Self::BadPattern("pattern") => f.write_str("its pattern is not a regular expression"),
            Self::BadPattern(field) => write!(f, "`{field}` is not a regular expression"),
            Self::NullArgument => f.write_str("an argument cannot be null"),
            Self::Removed(feature) => feature.fmt(f),
            Self::UnknownQueueType(name) => write!(f, "there is no queue type `{name}`"),
            Self::ForeignArgument(kind, argument) => write!(f, "a {kind} does not take `{argument}`"),
            Self::KeyWithoutExchange => f.write_str(
                "`x-dead-letter-routing-key` needs the argument `x-dead-letter-exchange`, even if a policy sets one",
            ),
            Self::NotDurable(kind) => write!(f, "a {kind} must be durable"),
            Self::AutoDelete(kind) => write!(f, "a {kind} cannot be auto-delete"),
            Self::Unmergeable(key) => {
                write!(f, "the broker cannot merge `{key}` from its policy and its operator policy")
            }
            Self::UnknownExchangeType(name) => write!(f, "there is no exchange type `{name}`"),
            Self::BindsDefaultExchange => f.write_str("the default exchange takes no bindings"),
            Self::BadMatchMode(mode) => write!(f, "`x-match` cannot be {mode}"),
            Self::BadWeight => f.write_str("on a consistent-hash exchange, the key is a weight"),
            Self::BadApplyTo(name) => write!(f, "`apply-to` cannot be `{name}`"),
            Self::EmptyDefinition => f.write_str("its `definition` is empty"),
            Self::KeyTooNew(key, since) => {
                write!(f, "there is no policy key `{key}` before RabbitMQ {}.{}", since.major, since.minor)
            }
            Self::NotForOperators(key) => write!(f, "an operator policy cannot set `{key}`"),
            Self::OnlyAnArgument(key, _) => write!(f, "a policy cannot set `{key}`"),
            Self::UnknownKey(key, Some(_)) => write!(f, "there is no policy key `{key}`"),
            Self::UnknownKey(key, None) => write!(f, "there is no policy key `{key}`, unless a plugin adds it"),
            Self::BadMirroring(fault, value) => match fault {
                MirroringFault::NotForOperators(key) => write!(f, "an operator policy cannot set `{key}`"),
                MirroringFault::WithoutMode(key) => write!(f, "`{key}` needs `ha-mode`"),
                MirroringFault::Value(key, _) => write!(f, "`{key}` cannot be {value}"),
                MirroringFault::Params => f.write_str("`ha-params` does not fit `ha-mode`"),
            },
            Self::MisspeltComponent(component, _) => write!(f, "there is no component `{component}`"),
            Self::UnescapedLogin(key) => write!(f, "the login in its `{key}` has a bare `/`, `?`, `#` or `%`"),
            Self::Shovel(flaw) => flaw.fmt(f),
            Self::UnknownLimit => f.write_str("it is not a limit that the broker knows, with a whole number"),
            Self::EmptyPassword => f.write_str("its password must be text that is not empty"),
            Self::PasswordAndHash => f.write_str("it has both a `password` and a `password_hash`"),
            Self::BadHash(fault, algorithm) => match fault {
                HashFault::NotBase64 => f.write_str("its `password_hash` is not Base64"),
                HashFault::WrongLength => write!(f, "its `password_hash` is not as long as one made by `{algorithm}`"),
                HashFault::UnknownAlgorithm => write!(f, "`{algorithm}` is not a hashing algorithm"),
            },
        }
    }
}

impl Flaw {
    /// How to correct it, in whole sentences.
    pub fn help(&self) -> String {
        match self {
            Self::BadName(_) | Self::ReservedName | Self::Exclusive => "Rename it.".into(),
            Self::BadValue(BadValue { allowed, .. })
            | Self::BadStreamValue(BadValue { allowed, .. })
            | Self::BadMirroring(MirroringFault::Value(_, allowed), _) => format!("Give it {allowed}."),
            Self::BadPattern(_) => "Write `.*` for any text, and close every bracket.".into(),
            Self::NullArgument | Self::KeyTooNew(..) => "Remove it.".into(),
            Self::Removed(feature) => feature.help().into(),
            Self::UnknownQueueType(_) => "Use `classic`, `quorum` or `stream`.".into(),
            Self::ForeignArgument(..) => "Remove the argument, or change `x-queue-type`.".into(),
            Self::KeyWithoutExchange => "Add that argument, or move the key into the policy.".into(),
            Self::NotDurable(_) => "Set `durable` to true.".into(),
            Self::AutoDelete(_) => "Set `auto_delete` to false.".into(),
            Self::Unmergeable(_) => "Remove the key from one of them.".into(),
            Self::UnknownExchangeType(name) if name.starts_with("x-") => "Correct it, or enable its plugin.".into(),
            Self::UnknownExchangeType(name) => {
                format!("{}The built-in types are {}.", did_you_mean(name, EXCHANGE_TYPES), list(EXCHANGE_TYPES))
            }
            Self::BindsDefaultExchange => "Bind it to a named exchange.".into(),
            Self::BadMatchMode(_) => format!("It is one of {}.", list(MATCH_MODES)),
            Self::BadWeight => "Use a positive whole number as the key, such as \"1\".".into(),
            Self::BadApplyTo(name) => format!(
                "{}It is `all`, `exchanges`, `queues`, `classic_queues`, `quorum_queues` or `streams`.",
                did_you_mean(name, ApplyTo::NAMES)
            ),
            Self::EmptyDefinition => "Give it at least one key.".into(),
            Self::NotForOperators(_) | Self::BadMirroring(MirroringFault::NotForOperators(_), _) => {
                "Move it to a policy.".into()
            }
            Self::OnlyAnArgument(_, argument) => format!("Set the argument `{argument}` on each queue."),
            Self::UnknownKey(_, Some(meant)) | Self::MisspeltComponent(_, meant) => format!("Rename it to `{meant}`."),
            Self::UnescapedLogin(_) => "Percent-encode it, as `%2F` for `/`, also where a variable holds it.".into(),
            Self::UnknownKey(_, None) => "Remove it, or check that the plugin is on.".into(),
            Self::BadMirroring(MirroringFault::WithoutMode(_), _) => "Add `ha-mode`, or remove the key.".into(),
            Self::BadMirroring(MirroringFault::Params, _) => {
                "`all` takes none, `exactly` a whole number from 1, and `nodes` a list of names.".into()
            }
            Self::Shovel(flaw) => flaw.help(),
            Self::UnknownLimit => {
                "A vhost has `max-connections` and `max-queues`, and a user `max-connections` and `max-channels`."
                    .into()
            }
            Self::EmptyPassword | Self::PasswordAndHash => "Give it either a `password` or a `password_hash`.".into(),
            Self::BadHash(..) => "Make the hash with `rabbitmqctl hash_password`, and set `hashing_algorithm` to \
                `rabbit_password_hashing_sha256`."
                .into(),
        }
    }
}

impl fmt::Display for BadValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` cannot be {}", self.setting, self.value)?;
        match self.only_on {
            Some(version) => write!(f, " on RabbitMQ {}.{}", version.major, version.minor),
            None => Ok(()),
        }
    }
}

impl fmt::Display for ShovelFlaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotAnObject => f.write_str("its value is not an object"),
            Self::QueueAndExchange(side) => {
                write!(f, "it has both `{}` and `{}`", side.key("queue"), side.key("exchange"))
            }
            Self::NoSource => f.write_str("it has neither `src-queue` nor `src-exchange`"),
            Self::BadUri(side) | Self::UnfilledUri(side) => write!(f, "it has no usable `{}`", side.key("uri")),
            Self::UnknownKey(key, Some(_)) => write!(f, "a shovel has no `{key}`"),
            Self::UnknownKey(key, None) => write!(f, "a shovel has no `{key}` in RabbitMQ 4.2"),
            Self::LocalTooNew(_) => f.write_str("the protocol `local` came with 4.2"),
            Self::PredeclaredTooNew(side) => write!(f, "`{}` came with 4.0", side.key("predeclared")),
        }
    }
}

impl ShovelFlaw {
    fn help(&self) -> String {
        match self {
            Self::NotAnObject => "Give it the shovel's settings.".into(),
            Self::QueueAndExchange(_) | Self::NoSource => "Give it exactly one of them.".into(),
            Self::BadUri(_) => "Write `amqp://HOST/VHOST`, with `%2f` for a `/` in the vhost.".into(),
            Self::UnfilledUri(_) => "Fill in the placeholder.".into(),
            Self::UnknownKey(_, Some(meant)) => format!("Rename it to `{meant}`."),
            Self::UnknownKey(_, None) | Self::PredeclaredTooNew(_) => "Remove it.".into(),
            Self::LocalTooNew(_) => "Use `amqp091`.".into(),
        }
    }
}

impl fmt::Display for RemovedFeature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Mirroring(_) => "queue mirroring was removed in 4.0",
            Self::QueueMode => "`x-queue-mode` is refused from 4.3",
            Self::QueueVersion1 => "`x-queue-version` 1 is refused from 4.3",
            Self::TransientQueue => "a transient queue is refused by default from 4.3",
            Self::ManyHashes => "a binding key with more than two `#` is refused from 4.3.5",
        })
    }
}

impl RemovedFeature {
    /// How to do without it.
    pub fn help(self) -> &'static str {
        match self {
            Self::Mirroring(_) => "Remove the `ha-` keys, and use quorum queues.",
            Self::QueueMode | Self::QueueVersion1 => "Remove it.",
            Self::TransientQueue => "Set `durable` to true, with `x-expires` if it should not last.",
            Self::ManyHashes => "Write it with two at most.",
        }
    }
}
