//! Why a plan must not be applied.

mod loss;

use std::fmt;

pub use loss::{Evidence, Harm, Loss, Obstacle};
use serde::{Serialize, Serializer};

use crate::migrate;
use crate::model::{ObjectId, Right};
use crate::rules::Flaw;

/// A reason not to apply a plan, or not to go on with it. It holds no secret, and displays and serialises as a sentence.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Refusal {
    /// Messages would be lost, and [`allow_data_loss`](super::PlanOptions::allow_data_loss) is not set, nor is
    /// the object among [`allow_data_loss_in`](super::PlanOptions::allow_data_loss_in).
    Loss(Box<Loss>),
    /// The object cannot change in place, and [`replace`](super::PlanOptions::replace) is not set.
    NeedsReplacing(ObjectId),
    /// A queue cannot be migrated.
    Migration {
        /// The queue.
        queue: ObjectId,
        /// Why not.
        refusal: Box<migrate::Refusal>,
    },
    /// The plan migrates queues, and so must be [applied with](super::Plan::apply_with) a migrator.
    NeedsMigrator,
    /// A change would get in the way of a migration that is under way, or was cut off.
    UnfinishedMigration {
        /// The queue that is being migrated.
        queue: ObjectId,
        /// The object that would change.
        object: ObjectId,
    },
    /// Replacing an object would remove another that the desired state lacks, and so cannot restore.
    WouldBreak {
        /// The queue or the exchange.
        replaced: ObjectId,
        /// A binding, a topic permission or a shovel.
        broken: ObjectId,
    },
    /// Deleting an object would break another that the desired state does not manage.
    UsedByOthers {
        /// The queue or the exchange.
        deleted: ObjectId,
        /// A binding or a shovel.
        user: ObjectId,
    },
    /// Deleting or replacing an exchange would end a client's subscription, and data loss is not allowed in the exchange.
    CutsOffClient {
        /// The exchange.
        exchange: ObjectId,
        /// The binding that the client has made.
        binding: ObjectId,
    },
    /// The broker would refuse the object, or would store it and be unable to use it.
    Invalid {
        /// The object.
        object: ObjectId,
        /// What is wrong with it.
        flaw: Flaw,
    },
    /// This vhost holds something of the desired state, but neither exists nor is declared.
    MissingVhost(String),
    /// An object refers to another that will not exist.
    MissingObject {
        /// The object that refers.
        object: ObjectId,
        /// The one that it refers to.
        needed: ObjectId,
    },
    /// The vhost would have more queues than its limit allows.
    TooManyQueues {
        /// The limit.
        limit: ObjectId,
        /// The old queues and the new ones together, since pruning comes last.
        count: usize,
    },
    /// The user who applies the plan has no permission in a vhost that it needs.
    NoAccess {
        /// The user.
        user: String,
        /// The vhost.
        vhost: String,
    },
    /// The user cannot look into a vhost of the desired state, or it does not exist and they could not tell.
    ClosedVhost {
        /// The user.
        user: String,
        /// The vhost.
        vhost: String,
    },
    /// The user who applies the plan lacks a tag that a change takes.
    NeedsTag {
        /// The user.
        user: String,
        /// The tag.
        tag: &'static str,
        /// The first object of its kind that changes.
        object: ObjectId,
    },
    /// The user who applies the plan may not read objects of some kind, and so cannot make them as desired.
    Unreadable {
        /// The user.
        user: String,
        /// The first of them in the desired state.
        object: ObjectId,
    },
    /// Only an administrator can keep publishers from this exchange while it is replaced, and data loss is not allowed.
    CannotFence(ObjectId),
    /// The broker is no longer as it was when the plan was saved.
    Stale(Staleness),
    /// The permission of the user who applies the plan does not cover a name.
    NotPermitted {
        /// The user.
        user: String,
        /// The right that is lacking.
        right: Right,
        /// The queue or exchange on which it is lacking.
        name: String,
        /// The object whose change needs it.
        object: ObjectId,
    },
    /// It would take the `administrator` tag from this user, who applies it.
    TakesOwnTag(String),
    /// It would take the password from this user, who applies it.
    TakesOwnPassword(String),
    /// The plan was not made against a live broker.
    Offline,
    /// A [rule of your own](super::Plan::refuse) found a fault, and gave this account of it.
    Review(String),
}

/// How a broker differs from the one that a [saved plan](super::SavedPlan) was made for.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Staleness {
    /// It is another cluster.
    OtherCluster,
    /// It has this object now, which bears on the plan.
    Appeared(ObjectId),
    /// This object is different.
    Changed(ObjectId),
    /// This object is gone.
    Gone(ObjectId),
    /// This object is not as desired, and whoever made the plan could not see that.
    Unreviewed(ObjectId),
    /// The variables give this object other settings than they did for the review, beyond its secrets.
    OtherVariables(ObjectId),
}

impl fmt::Display for Staleness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OtherCluster => f.write_str("the plan was made for another cluster"),
            Self::Appeared(object) => write!(f, "{object} has appeared since the plan was made"),
            Self::Changed(object) => write!(f, "{object} has changed since the plan was made"),
            Self::Gone(object) => write!(f, "{object} has gone since the plan was made"),
            Self::Unreviewed(object) => {
                write!(f, "{object} is not as the file says, and whoever made the plan was not allowed to read it")
            }
            Self::OtherVariables(object) => write!(f, "the variables give {object} other settings than were reviewed"),
        }
    }
}

impl From<Loss> for Refusal {
    fn from(loss: Loss) -> Self {
        Self::Loss(Box::new(loss))
    }
}

impl Serialize for Refusal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Loss(loss) => loss.fmt(f),
            Self::NeedsReplacing(object) => write!(f, "{object} cannot change in place, and replacing is not allowed"),
            Self::Migration { queue, refusal } => write!(f, "{queue} cannot be migrated: {refusal}. {}", refusal.fix()),
            Self::NeedsMigrator => f.write_str("the plan migrates queues, which the management API cannot do alone"),
            Self::UnfinishedMigration { queue, object } => {
                write!(f, "{object} cannot change until the migration of {queue} is finished or aborted")
            }
            Self::WouldBreak { replaced, broken } => {
                write!(f, "replacing {replaced} would break {broken}, which the file lacks: add it, or prune it")
            }
            Self::UsedByOthers { deleted, user } => {
                write!(
                    f,
                    "deleting {deleted} would break {user}, which the file does not manage: keep it in the \
                     file, or remove what uses it first"
                )
            }
            Self::CutsOffClient { exchange, binding } => {
                write!(f, "a client would lose its {binding} with {exchange}")
            }
            Self::Invalid { object, flaw } => write!(f, "{object}: {flaw}. {}", flaw.help()),
            Self::MissingVhost(vhost) => {
                write!(f, "vhost `{vhost}` does not exist, and is not declared: add it under `vhosts`")
            }
            Self::MissingObject { object, needed } => {
                write!(f, "{object} needs {needed}, which will not exist: add it to the file")
            }
            Self::TooManyQueues { limit, count } => {
                write!(f, "{count} queues would exceed the {limit}: raise the limit")
            }
            Self::NoAccess { user, vhost } => {
                write!(f, "`{user}` has no permission in vhost `{vhost}`: add one to the file")
            }
            Self::ClosedVhost { user, vhost } => {
                write!(
                    f,
                    "`{user}` cannot look into vhost `{vhost}`: that takes a permission there, which may be empty"
                )
            }
            Self::NeedsTag { user, tag, object } => write!(f, "`{user}` lacks the `{tag}` tag, to change {object}"),
            Self::Unreadable { user, object } => {
                write!(f, "`{user}` may not read {object}, and so cannot make it as the file says")
            }
            Self::CannotFence(exchange) => {
                write!(
                    f,
                    "{exchange} would drop publishes while it is replaced, which only an administrator can prevent"
                )
            }
            Self::Stale(staleness) => staleness.fmt(f),
            Self::NotPermitted { user, right, name, object } => {
                write!(f, "`{user}` may not {} `{name}`, for {object}", right.name())
            }
            Self::TakesOwnTag(user) => {
                write!(f, "it would take the `administrator` tag from `{user}`, who is applying it")
            }
            Self::TakesOwnPassword(user) => write!(f, "it would take the password from `{user}`, who is applying it"),
            Self::Offline => {
                f.write_str("the plan was made offline, where secrets are not compared: plan again against the broker")
            }
            Self::Review(account) => f.write_str(account),
        }
    }
}
