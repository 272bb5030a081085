//! What a migration needs of AMQP. All else it does through the management API.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::dead_letter::Occupancy;
use crate::error::Result;
use crate::model::{Binding, QueueDefinition};
use crate::secret::Secret;

/// The most messages that are moved at once, and so the most that a run duplicates when it is cut off.
pub const MOST_IN_HAND: u64 = 100;

/// Two connections to the queue's vhost: one that holds the locks, and one that moves messages.
///
/// Neither may be made again by itself when it breaks, since the locks go with it. When they are dropped, all that was
/// not acknowledged goes back to its queue.
pub trait Amqp: Send {
    /// Declares an exclusive queue, and consumes from it. It is false if another connection has that queue.
    fn lock(&mut self, name: &str) -> impl Future<Output = Result<bool>> + Send;

    /// Deletes a queue that [`lock`](Self::lock) made.
    fn unlock(&mut self, name: &str) -> impl Future<Output = Result<()>> + Send;

    /// Fails if the locks have gone with their connection.
    fn check_locks(&self) -> Result<()>;

    /// A password that nobody can guess.
    fn new_password(&mut self) -> Result<Secret>;

    /// Moves messages from now on as this user, who may send any `user_id` and publish by name.
    fn log_in(&mut self, user: &str, password: &Secret) -> impl Future<Output = Result<()>> + Send;

    /// Ends that login, if there is one. Until the next, messages move as the user who holds the locks.
    fn log_out(&mut self) -> impl Future<Output = ()> + Send;

    /// Makes a binding, whose null arguments are void ones.
    fn bind(&mut self, binding: &Binding, integers: Integers) -> impl Future<Output = Result<()>> + Send;

    /// Counts a queue by a passive declaration.
    fn occupancy(&mut self, queue: &str) -> impl Future<Output = Result<Occupancy>> + Send;

    /// Moves messages in their order for about half a second, and acknowledges each once its copy is confirmed.
    ///
    /// It consumes with the highest priority, and has at most [`MOST_IN_HAND`] on their way. It stays subscribed afterwards, until
    /// [`let_go`](Self::let_go) or a transfer from another queue.
    fn transfer(&mut self, transfer: &Transfer) -> impl Future<Output = Result<Moved>> + Send;

    /// Whether the broker takes a message as large as a bundle. It tries one on an exchange that has no bindings.
    fn takes_bundles(&mut self, unbound_exchange: &str) -> impl Future<Output = Result<bool>> + Send;

    /// Stops consuming, and gives back what it holds.
    fn let_go(&mut self) -> impl Future<Output = Result<()>> + Send;

    /// Empties a queue of the broker's traces, and says who has published to `queue` by its name.
    fn listen(&mut self, tap: &str, queue: &str) -> impl Future<Output = Result<Vec<Publisher>>> + Send;

    /// Empties it too, but rebuilds those messages, sends them to an exchange as on [`Leg::Out`], and counts them.
    fn rescue(&mut self, tap: &str, traces: Traces, queue: &str, to: &str) -> impl Future<Output = Result<u64>> + Send;

    /// Moves what a queue has ready to an exchange as on [`Leg::Out`], and tells which of it came by the queue's name.
    ///
    /// It leaves what the queue's consumers keep it from.
    fn take_arrivals(&mut self, queue: &str, to: &str) -> impl Future<Output = Result<Arrivals>> + Send;

    /// Sends all of its requests at once and on one channel. The broker ignores the rest if it refuses one, or if this
    /// client dies while it is at work on one.
    fn replace(&mut self, replacement: &Replacement<'_>) -> impl Future<Output = Result<()>> + Send;
}

/// Which of a queue's traces are looked at. The others are dropped.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Traces {
    /// All but one for each of these messages.
    AllBut(Arrivals),
    /// The first from each channel, whichever queue it was for.
    FirstOfEachChannel,
}

impl Traces {
    /// Every one.
    pub const ALL: Self = Self::AllBut(Arrivals(BTreeMap::new()));
}

/// Messages that are known to have arrived, by a hash of their bodies and properties. Equal ones are counted.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Arrivals(BTreeMap<u64, u64>);

impl Arrivals {
    /// Notes one more message.
    pub fn add(&mut self, hash: u64) {
        *self.0.entry(hash).or_default() += 1;
    }

    /// Strikes one out. It is false if there is none left with this hash.
    pub fn take(&mut self, hash: u64) -> bool {
        let Some(count) = self.0.get_mut(&hash).filter(|count| **count > 0) else { return false };
        *count -= 1;
        true
    }
}

/// The requests of a swap, in their order.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Replacement<'a> {
    /// The queue to delete, on condition that it is empty if it is a classic one.
    pub old: Option<&'a QueueDefinition>,
    /// The queue to declare.
    pub new: &'a QueueDefinition,
    /// The bindings to change once that exists.
    pub switch: Option<Switch>,
}

/// A change of route that drops nothing.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Switch {
    /// The binding that is made first.
    pub on: Binding,
    /// The binding that is then removed.
    pub off: Binding,
}

/// The AMQP types that a client gives to the whole numbers among a binding's arguments.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Integers {
    /// 64 bits, as the management API does.
    Wide,
    /// 32 bits where that is enough, as most clients do.
    Usual,
    /// The fewest bits that hold the number.
    Narrowest,
}

/// A stretch of moving messages.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Transfer {
    /// The queue that they leave.
    pub from: String,
    /// The fanout exchange that they go to, with their own keys.
    pub to: String,
    /// Whether they are on their way out or back.
    pub leg: Leg,
    /// It ends after this many.
    pub most_messages: u64,
    /// It ends before their bodies weigh more than this.
    pub most_bytes: u64,
}

/// The two halves of a message's way.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Leg {
    /// Into a holding queue. What that would act on, such as a time to live, moves to headers.
    Out {
        /// The courier, if small messages are to be held in bundles, which it signs with its `user_id`.
        bundler: Option<String>,
    },
    /// Out of a holding queue, as it first was.
    Back {
        /// The holding queue in which it may have expired. That death is struck from its history.
        expired_in: String,
        /// The queue to which a message that came by name goes by name again, so that it keeps its exchange too.
        by_name: Option<String>,
        /// The courier, if the queue may hold bundles. They are the messages that have its `user_id`.
        bundler: Option<String>,
    },
}

/// What one [`Transfer`] has done.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Moved {
    /// How many messages it moved.
    pub messages: u64,
    /// The size of their bodies.
    pub bytes: u64,
    /// How many had a `user_id` that had to move to a header.
    pub altered: u64,
    /// The most messages that it has found in one bundle.
    pub most_bundled: u64,
    /// Why it ended.
    pub end: StretchEnd,
    /// How long it took.
    pub elapsed: Duration,
}

/// Why a [`Transfer`] has ended.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum StretchEnd {
    /// Its time was over.
    #[default]
    TimeUp,
    /// No message came for a moment.
    RanDry,
    /// The next message would have gone past one of its limits, or was refused.
    HeldUp,
}

/// A client's connection.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Publisher {
    /// The broker's name for it.
    pub connection: String,
    /// Who logged in.
    pub user: String,
}
