//! Closes the connections of consumers that are in the way. What they hold goes back to the queue.

use std::collections::BTreeSet;
use std::time::Duration;

use super::census::{connection_of, counter};
use super::emptying::Evict;
use super::state::{Run, STATISTICS_LAG};
use crate::api::Channel;
use crate::error::Result;
use crate::migrate::amqp::Amqp;
use crate::migrate::plan::is_a_client;
use crate::migrate::scaffold::is_scaffolding;
use crate::transport::AsyncTransport;

const POLL: Duration = Duration::from_millis(500);

impl<X: AsyncTransport, A: Amqp> Run<'_, X, A> {
    /// With no consumer beside the migration's own, no message overtakes another.
    pub async fn evict_all_consumers(&mut self, queue: &str) -> Result<()> {
        let mut waited = Duration::ZERO;
        while waited < STATISTICS_LAG && self.amqp.occupancy(queue).await?.consumers > 0 {
            self.evict(queue, Evict::AllConsumers).await?;
            self.wait(POLL).await?;
            waited += POLL;
        }
        Ok(())
    }

    /// Unless clients may be paused, it spares a connection that has ever published.
    pub async fn evict(&mut self, queue: &str, whom: Evict) -> Result<()> {
        let all = whom == Evict::AllConsumers;
        // Without statistics nobody can be named, and the wait for the queue to run empty ends in a refusal.
        let (Ok(consumers), Ok(channels)) = (self.admin.consumers().list().await, self.admin.channels().list().await)
        else {
            return Ok(());
        };
        let consumers = consumers.iter().filter(|own| own.queue.name == queue && is_a_client(own));
        let consuming: BTreeSet<_> = consumers.filter_map(|own| own.channel.as_ref()?.name.as_ref()).collect();
        let is_paused = self.record.pauses_clients;
        let is_in_the_way = |channel: &&Channel| {
            let holds = channel.messages_unacknowledged > Some(0);
            // Nothing shows which queue a `basic.get` was for.
            let may_have_fetched = is_paused && !all && holds && counter(channel, "get") > 0;
            let is_own = channel.user.as_deref().is_some_and(is_scaffolding);
            !is_own && (may_have_fetched || (consuming.contains(&channel.name) && (all || holds)))
        };
        let mut connections: BTreeSet<_> = channels.iter().filter(is_in_the_way).filter_map(connection_of).collect();
        if !is_paused {
            for publisher in channels.iter().filter(|own| counter(own, "publish") > 0).filter_map(connection_of) {
                connections.remove(publisher);
            }
        }
        for connection in connections {
            self.close(connection).await?;
        }
        Ok(())
    }

    pub async fn close(&mut self, connection: &str) -> Result<()> {
        // Statistics still list a connection for some seconds after it has closed.
        if self.closed.insert(connection.into()) {
            let reason = format!("queue {} is being migrated", self.record.from.name);
            let closed = self.admin.connections().close(connection, &reason).optional().await?;
            self.tally.closed_connections += u64::from(closed.is_some());
        }
        Ok(())
    }
}
