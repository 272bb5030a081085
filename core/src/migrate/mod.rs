//! Gives a queue another type, other arguments or another name, with traffic running and no message lost.
//!
//! A [`Survey`] of a vhost plans a [`Migration`] from the [`Changes`] that are wanted. The plan says what would
//! [differ](Difference) afterwards, and what [stands in the way](Refusal). That needs no broker:
//!
//! ```
//! use lagomorph_core::api::{Definitions, NewQueue, QueueType};
//! use lagomorph_core::migrate::{Changes, Survey};
//!
//! let mut definitions = Definitions::default();
//! definitions.queues.push(NewQueue::classic("orders").argument("x-max-priority", 5).into());
//! let survey = Survey::from_definitions(&definitions, None);
//!
//! let to_quorum = Changes::default().queue_type(QueueType::Quorum);
//! assert_eq!(survey.plan("orders", &to_quorum)?.refusals.len(), 1);
//! assert!(survey.plan("orders", &to_quorum.unset("x-max-priority"))?.is_ready());
//! # Ok::<(), lagomorph_core::Error>(())
//! ```
//!
//! [`Migration::run`] is the state machine. It does no I/O of its own: it calls a [`Client`](crate::Client) and an
//! [`Amqp`], which `Migrator` of the `lagomorph` crate supplies. Its [`Phase`] is kept on the broker, so any later run
//! goes on from where an earlier one was killed.
//!
//! ```text
//! exchanges ─► gate ─┬─ while open ─► the queue ─► backlog ─────────┐
//!                    └─ while shut ─► live ─► (overdue, on expiry) ─┴─► the new queue
//! ```
//!
//! | Word | Is |
//! |---|---|
//! | Scaffolding | All that a migration makes for itself, and removes at its end |
//! | Gate | The exchange that takes the queue's place in its bindings |
//! | Shield | The two policies that hide all others from the scaffolding |
//! | Fence | A few names that are taken out of every user's permissions for the time |
//! | Tap | A queue that gets the broker's trace of each publish by name |
//! | Courier | The user as whom a migration moves messages |
//! | Feeder | A queue that dead-letters to the migrating one by its name |
//! | Stretch | About half a second of moving messages, after which a run looks around |

mod amqp;
mod changes;
pub(crate) mod fence;
mod outcome;
mod plan;
mod record;
mod refusal;
mod run;
mod scaffold;
mod shovel;
mod unfinished;

pub use amqp::{
    Amqp, Arrivals, Integers, Leg, MOST_IN_HAND, Moved, Publisher, Replacement, StretchEnd, Switch, Traces, Transfer,
};
pub use changes::Changes;
pub(crate) use changes::are_alike;
pub use outcome::{Ending, Outcome, Progress, Tally};
pub(crate) use plan::never_movable;
pub use plan::{Difference, Migration, Standing, Survey};
pub use record::{Phase, Record};
pub use refusal::Refusal;
pub use run::Report;
pub use scaffold::{CONNECTION_NAME, is_scaffolding};
pub use unfinished::Unfinished;
