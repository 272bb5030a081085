//! Transactions, whose messages are routed as they are published and arrive only at the commit.
//!
//! If their queue is gone by then, the commit fails, or on older brokers succeeds and drops them.

use std::collections::BTreeSet;
use std::time::Duration;

use super::census::{connection_of, counter};
use super::state::{Attempt, PATIENCE, Run, STATISTICS_LAG};
use crate::api::Channel;
use crate::error::{ApiErrorKind, Result};
use crate::migrate::amqp::Amqp;
use crate::migrate::changes::kind_of;
use crate::migrate::refusal::Refusal;
use crate::migrate::scaffold::CONNECTION_NAME;
use crate::model::QueueDefinition;
use crate::rules::{QueueKind, drops_a_commit_to_no_queue};
use crate::transport::AsyncTransport;

const POLL: Duration = Duration::from_millis(500);

/// A broker that collects no statistics calls a request for them bad. Any other failure says nothing of the channels.
fn statistics<T>(answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Err(error) if error.api_kind() == Some(ApiErrorKind::BadRequest) => Ok(None),
        answer => answer.map(Some),
    }
}

/// A channel's first statistics are from before it could ask for transactions.
fn has_shown_its_mode(channel: &Channel) -> bool {
    let is_in_use = channel.extra.contains_key("message_stats") || channel.consumer_count > Some(0);
    channel.confirm == Some(true)
        || channel.transactional == Some(true)
        || is_in_use
        || channel.extra.contains_key("idle_since")
}

impl<X: AsyncTransport, A: Amqp> Run<'_, X, A> {
    /// Waits until the statistics show whether the clients that are connected now use transactions.
    pub async fn await_new_clients(&mut self) -> Result<()> {
        let mut unknown: BTreeSet<_> = self.current_connections().await?.into_iter().map(|own| own.name).collect();
        // The connection that holds the lock is among them, and can be told only by its statistics.
        let mut own_unknown = 1;
        let mut waited = Duration::ZERO;
        while unknown.len() > own_unknown && waited < STATISTICS_LAG {
            let Some(channels) = statistics(self.admin.channels().list().await)? else { return Ok(()) };
            let detailed = self.admin.connections().list().await?;
            for connection in detailed {
                let own = Vec::from_iter(channels.iter().filter(|own| connection_of(own) == Some(&connection.name)));
                let is_the_lock = connection.user_provided_name.as_deref() == Some(CONNECTION_NAME);
                // Other protocols have neither channels nor such transactions.
                let has_channels = connection.protocol.as_deref().is_none_or(|protocol| protocol.contains("0-9-1"));
                let is_known = !has_channels || (!own.is_empty() && own.into_iter().all(has_shown_its_mode));
                if is_the_lock && unknown.remove(&connection.name) {
                    own_unknown = 0;
                } else if is_known {
                    unknown.remove(&connection.name);
                }
            }
            let current = self.current_connections().await?;
            unknown.retain(|name| current.iter().any(|own| own.name == *name));
            if unknown.len() > own_unknown {
                self.wait(POLL).await?;
                waited += POLL;
            }
        }
        Ok(())
    }

    /// Whether a commit that nobody has foreseen could be confirmed and lost in the swap. Elsewhere it would fail,
    /// which only a publish by name may.
    ///
    /// A quorum queue cannot be deleted on condition that it is empty.
    pub async fn could_swap_lose_a_commit(&mut self, old: &QueueDefinition) -> bool {
        let version = self.admin.version().await.ok();
        kind_of(old) == QueueKind::Quorum || version.is_none_or(drops_a_commit_to_no_queue)
    }

    /// Waits until the statistics show every transaction that was open when `then` of the run had elapsed.
    ///
    /// Any client can begin one on a new channel, whatever it has done so far.
    pub async fn await_statistics_of(&mut self, then: Duration) -> Result<()> {
        let mut present = BTreeSet::from_iter(self.clients().await?.into_iter().map(|client| client.name));
        while !present.is_empty() && self.elapsed < then + STATISTICS_LAG {
            self.wait(POLL).await?;
            let clients = self.clients().await?;
            present.retain(|name| clients.iter().any(|client| client.name == *name));
        }
        Ok(())
    }

    /// Waits for the transactions that are open now.
    pub async fn await_transactions(&mut self) -> Attempt<()> {
        if self.transactional_channels().await?.is_empty() {
            return Ok(());
        }
        self.wait(STATISTICS_LAG).await?;
        let is_open = |channel: &Channel| channel.extra["messages_uncommitted"].as_u64() > Some(0);
        let mut open = self.transactional_channels().await?;
        let mut waited = Duration::ZERO;
        loop {
            let now = self.transactional_channels().await?;
            // A publish is counted when it is committed, so a count that has risen shows that the transaction has ended.
            open.retain(|first| {
                let is_same =
                    |own: &Channel| own.name == first.name && counter(own, "publish") == counter(first, "publish");
                is_open(first) && now.iter().any(|own| is_same(own) && is_open(own))
            });
            if open.is_empty() {
                return Ok(());
            }
            if waited > PATIENCE {
                return Err(Refusal::OpenTransactions(open.into_iter().map(|channel| channel.name).collect()).into());
            }
            self.wait(POLL).await?;
            waited += POLL;
        }
    }

    async fn transactional_channels(&mut self) -> Result<Vec<Channel>> {
        let mut channels = statistics(self.admin.channels().list().await)?.unwrap_or_default();
        channels.retain(|channel| channel.transactional == Some(true));
        Ok(channels)
    }
}
