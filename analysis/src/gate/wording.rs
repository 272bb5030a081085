//! Contracts and their verdicts in words.

use std::fmt::{self, Display, Formatter};

use super::contract::{Contract, Promise};
use super::verdict::{Breach, Doubt, Fate, Ruling, Verdict};
use crate::text;
use crate::trace::Publish;

impl From<Ruling> for Verdict {
    fn from(ruling: Ruling) -> Self {
        match ruling {
            Ruling::Holds => Self::Holds,
            Ruling::Broken(breach) => Self::Broken {
                why: breach.to_string(),
                users: breach.users().to_vec(),
                is_invalid: matches!(breach, Breach::Invalid(_)),
                hint: breach.hint().map(Into::into),
                counterexample: breach.into_counterexample(),
            },
            Ruling::Undecided(doubt) => Self::Undecided(doubt.to_string()),
        }
    }
}

impl Contract {
    /// The reason why a contract is invalid may be several sentences, so it comes last.
    pub(crate) fn breach_in_words(&self, why: &str, is_invalid: bool) -> String {
        if is_invalid {
            return format!("the contract that {self} cannot be checked: {why}");
        }
        format!("{why}, which breaks the contract that {self}")
    }
}

impl Display for Contract {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let in_cluster =
            |name: &Option<String>| name.as_ref().map(|name| format!(" in cluster `{name}`")).unwrap_or_default();
        let there = in_cluster(&self.cluster);
        let queue = format!("`{}`{}", self.queue, in_cluster(&self.to_cluster));
        match &self.promise {
            Promise::Reaches { exchange, keys } => {
                write!(f, "every key of `{keys}` on `{exchange}`{there} reaches {queue}")
            }
            Promise::NeverReaches { exchange: Some(exchange), keys } => {
                write!(f, "no key of `{keys}` on `{exchange}`{there} ever reaches {queue}")
            }
            Promise::NeverReaches { exchange: None, keys } => {
                write!(f, "no key of `{keys}`{there} ever reaches {queue}")
            }
            Promise::EndsIn { rejected_in } => write!(f, "what is rejected in `{rejected_in}`{there} ends in {queue}"),
            Promise::OnlyWriters { users } => write!(f, "{} can get a message into {queue}", only(users)),
            Promise::OnlyReaders { users } => write!(f, "{} may consume from {queue}", only(users)),
        }
    }
}

/// Every name is given, since a contract is told from another by its words.
fn only(users: &[String]) -> String {
    let names = Vec::from_iter(users.iter().map(|user| format!("`{user}`")));
    if names.is_empty() { "no user".into() } else { format!("only {}", names.join(", ")) }
}

impl Display for Breach {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid(error) => f.write_str(&error.message),
            Self::Misses { key, fate, .. } => write!(f, "a message with {} {fate}", text::key(key)),
            Self::Arrives { message } => write_arrival(f, message),
            Self::NoDeadLetterExchange { queue, .. } => write!(f, "{queue} has no dead-letter exchange"),
            Self::OthersWrite { users, message, .. } => {
                write!(f, "{} can get a message in: ", text::list(users))?;
                if users.len() > 1 {
                    write!(f, "from {}, ", text::list(users.first()))?;
                }
                write_arrival(f, message)
            }
            Self::OthersRead { users, pattern, through, .. } => {
                write!(f, "{} may consume", text::list(users))?;
                if users.len() > 1 {
                    write!(f, ", the first of them")?;
                }
                if let Some(queue) = through {
                    write!(f, " through {queue:#} in vhost `{}`,", queue.home().unwrap_or_default())?;
                }
                write!(f, " by the `read` pattern `{pattern}`")
            }
        }
    }
}

fn write_arrival(f: &mut Formatter<'_>, message: &Publish) -> fmt::Result {
    let key = text::key(&message.routing_key);
    match message.exchange.as_str() {
        "" => write!(f, "a message with {key} on the default exchange gets there")?,
        exchange => write!(f, "a message with {key} on `{exchange}` gets there")?,
    }
    if !message.reject.is_empty() {
        write!(f, " once it is rejected in {}", text::list(&message.reject))?;
    }
    Ok(())
}

impl Display for Fate {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Circles => f.write_str("circles for ever"),
            Self::Lost(loss) => write!(f, "is lost ({} at `{}`)", loss.reason, loss.at),
            Self::Leaves => f.write_str("goes elsewhere"),
            Self::RestsIn(queues) => write!(f, "ends only in {}", text::list(queues.iter().map(|queue| &queue.name))),
        }
    }
}

impl Display for Doubt {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::SearchLimit => f.write_str("a search hit its limit, which a higher effort raises"),
            Self::PartialSource => f.write_str("the source lacks some of the broker's routes"),
            Self::MistakenWildcard(word) => {
                write!(f, "`{word}` is plain text, since `*` and `#` are wildcards only as whole words between dots")
            }
            Self::DependsOnHeaders => f.write_str("it depends on the headers that a message has"),
            Self::DependsOnChance => f.write_str(
                "it depends on which queue a hash exchange picks, or on which of several shovels takes the message",
            ),
            Self::NoWitnessForKey(key) => {
                write!(f, "no example of a message with {} that gets there was found", text::key(key))
            }
            Self::NoWitnessForRoute => {
                f.write_str("a route leads there, but no example of a message that takes it was found")
            }
            Self::UnknownHop(why) => f.write_str(why),
            Self::BlindSpot(subject) => write!(f, "where messages go from {subject} is not known"),
            Self::UncertainSetting { queue, setting } => write!(f, "the {setting} of {queue} is not certain"),
            Self::NeverEntered(queue) => write!(f, "no message gets into {queue}"),
            Self::Access(caveat) => caveat.fmt(f),
            Self::UncheckedCopyKeys(user) => write!(
                f,
                "only a topic permission keeps `{user}` out, and this version of RabbitMQ does not check the routing keys in a `CC` header against it"
            ),
        }
    }
}
