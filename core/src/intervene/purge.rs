//! The queues that a purge would empty.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;

use crate::api::{Counted, count_all};
use crate::client::{Call, Client};
use crate::error::{Error, Result};
use crate::flow::InFlow;
use crate::listing::Reach;
use crate::migrate::is_scaffolding;
use crate::model::{QueueType, User};
use crate::name_pattern::NamePattern;
use crate::rules::permissions::Grant;

/// Some queues of the client's vhost.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum QueueChoice {
    /// These. It is an error if one is missing, or cannot be purged.
    Named(BTreeSet<String>),
    /// Those whose names match.
    Matching(NamePattern),
}

/// What a purge would do.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Purge {
    /// The queues that it empties, by name.
    pub queues: Vec<Purged>,
    /// The queues that match, and are left alone.
    pub passed_over: Vec<PassedOver>,
}

/// A queue that a purge empties. `None` is unknown.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Purged {
    /// Its name.
    pub name: String,
    /// The messages that go. Those that arrive before the purge go too.
    pub ready: Option<u64>,
    /// Whether `ready` is of this moment. The management API's count of a quorum queue is seconds old.
    pub is_current: bool,
    /// The messages that stay, since consumers hold them.
    pub unacknowledged: Option<u64>,
    /// Its consumers.
    pub consumers: Option<u64>,
    /// Whether the user has the right `read` on it, which a purge takes. Only an administrator can ask the management API.
    pub is_allowed: Option<bool>,
}

/// A queue that a purge leaves alone.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PassedOver {
    /// Its name.
    pub name: String,
    /// Why.
    pub reason: Unpurgeable,
}

/// Why a queue is not purged.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Unpurgeable {
    /// The broker cannot purge a stream.
    Stream,
    /// Only the connection that owns it may.
    Exclusive,
    /// It holds the messages of another queue, which is being migrated.
    Migration,
}

impl Purge {
    /// The messages that would go. `None` if some queue's count is unknown.
    pub fn ready(&self) -> Option<u64> {
        self.queues.iter().try_fold(0_u64, |sum, queue| Some(sum.saturating_add(queue.ready?)))
    }

    fn add(&mut self, counted: Counted, may_read: Option<&Grant>) {
        let reason = Unpurgeable::of(&counted);
        let count = counted.count;
        match reason {
            Some(reason) => self.passed_over.push(PassedOver { name: count.name, reason }),
            None => self.queues.push(Purged {
                is_allowed: may_read.and_then(|grant| grant.covers(&count.name)),
                is_current: count.kind == Some(QueueType::Classic),
                name: count.name,
                ready: count.depth.map(|depth| depth.ready),
                unacknowledged: count.depth.map(|depth| depth.unacknowledged),
                consumers: count.consumers,
            }),
        }
    }
}

impl Unpurgeable {
    fn of(Counted { count, totals, .. }: &Counted) -> Option<Self> {
        if count.kind == Some(QueueType::Stream) {
            Some(Self::Stream)
        } else if is_scaffolding(&count.name) {
            Some(Self::Migration)
        } else {
            totals.as_ref().is_some_and(|queue| queue.exclusive == Some(true)).then_some(Self::Exclusive)
        }
    }
}

impl fmt::Display for Unpurgeable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Stream => "it is a stream, which only its retention limits can shorten",
            Self::Exclusive => "it is exclusive to one connection, and goes when that is closed",
            Self::Migration => "it holds the messages of a queue that is being migrated",
        })
    }
}

impl<X> Client<X> {
    /// Counts what [purging](crate::api::Queues::purge) some queues would drop, and changes nothing.
    pub fn plan_purge(&self, choice: QueueChoice) -> Call<X, Purge> {
        self.workflow(|client| async move {
            let listing = count_all(&client, Reach::Vhost, &["exclusive"]).await;
            let all = client.naming_a_missing_vhost(Reach::Vhost, listing).await?;
            let mut purge = Purge::default();
            let may_read = right_to_read(&client).await;
            for counted in choice.keep(all)? {
                purge.add(counted, may_read.as_ref());
            }
            let QueueChoice::Named(names) = choice else { return Ok(purge) };
            if let Some(PassedOver { name, reason }) = purge.passed_over.first() {
                return Err(Error::InvalidInput(format!("`{name}` cannot be purged: {reason}")));
            }
            let missing = names.into_iter().find(|name| purge.queues.iter().all(|queue| queue.name != *name));
            match missing {
                Some(name) => Err(client.no_such_queue(&name).await),
                None => Ok(purge),
            }
        })
    }
}

/// The user's own pattern, if the broker shows it. It has none for a user whose rights come from LDAP or a token.
async fn right_to_read(client: &Client<InFlow>) -> Option<Grant> {
    let user = client.users().current().await.ok().filter(User::is_administrator)?;
    let permission = client.permissions().get(&user.name).await.ok()?;
    Some(Grant::new(&permission.read))
}

impl QueueChoice {
    fn keep(&self, all: Vec<Counted>) -> Result<Vec<Counted>> {
        match self {
            Self::Named(names) => Ok(all.into_iter().filter(|counted| names.contains(&counted.count.name)).collect()),
            Self::Matching(pattern) => pattern.keep(all, |counted| &counted.count.name),
        }
    }
}
