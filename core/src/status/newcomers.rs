//! Looks again at queues that seem to have no consumer, since the broker lists a new one only after some seconds.
//!
//! Two things show at once: a connection, and the totals of a classic queue. Where either rules out a new consumer,
//! this does not wait for the broker's next statistics.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::queue::QueueVitals;
use super::vitals::Vitals;
use crate::api::{Consumer, Depth, Queue, QueueType};
use crate::client::{Call, Client};
use crate::error::{Error, Result};
use crate::flow::InFlow;
use crate::listing::Listed;
use crate::model::{DEFAULT_VHOST, Subject};
use crate::rules::keys;

/// Statistics come every five seconds.
const MOST_PAUSES: usize = 6;
const PAUSE: Duration = Duration::from_secs(1);

impl<X> Client<X> {
    /// The same readings, with the consumers that have only just come to those queues that are `suspected`.
    ///
    /// It asks nothing unless one of them has messages and seems to have no consumer. If it may have one after all,
    /// this takes up to six seconds.
    pub fn confirm_unconsumed(&self, mut vitals: Vitals, suspected: HashSet<Subject>) -> Call<X, Vitals> {
        self.workflow(|client| async move {
            match confirm(&client, &mut vitals, &suspected).await {
                // A broker in trouble fails at some requests, and the first readings then stand.
                Ok(()) | Err(Error::Api(_)) => Ok(vitals),
                Err(error) => Err(error),
            }
        })
    }
}

async fn confirm(client: &Client<InFlow>, vitals: &mut Vitals, suspected: &HashSet<Subject>) -> Result<()> {
    let is_suspect = |queue: &&mut QueueVitals| queue.seems_unconsumed() && suspected.contains(&queue.subject());
    let mut suspects = Vec::from_iter(vitals.queues.iter_mut().filter(is_suspect));
    if suspects.is_empty() {
        return Ok(());
    }
    let connections = client.connections().list_all_vhosts().disable_stats().in_one_response().await?;
    let connected = HashSet::<_>::from_iter(connections.iter().filter_map(|own| own.vhost.as_deref()));
    suspects.retain(|queue| connected.contains(queue.vhost()));
    if suspects.is_empty() {
        return Ok(());
    }

    let scope = Scope { client, is_one_vhost: vitals.vhost.is_some() };
    let mut awaited = scope.in_doubt(&suspects).await?;
    for pauses in 0..=MOST_PAUSES {
        vitals.consumers = scope.consumers().await?;
        count_consumers(suspects.iter_mut().map(|queue| &mut **queue), &vitals.consumers);
        awaited.retain(|&position| suspects[position].seems_unconsumed());
        if awaited.is_empty() || pauses == MOST_PAUSES {
            break;
        }
        client.sleep(PAUSE).await?;
    }
    Ok(())
}

/// Gives each of these queues the number of its consumers in a listing, if that has any.
pub(super) fn count_consumers<'q>(queues: impl Iterator<Item = &'q mut QueueVitals>, consumers: &[Consumer]) {
    let mut listed: HashMap<_, u64> = HashMap::new();
    for consumer in consumers {
        let vhost = consumer.queue.vhost.as_deref().unwrap_or(DEFAULT_VHOST);
        *listed.entry((vhost, consumer.queue.name.as_str())).or_default() += 1;
    }
    for queue in queues {
        let count = listed.get(&(queue.vhost(), queue.now.name.as_str())).copied();
        queue.now.consumers = count.or(queue.now.consumers);
    }
}

/// The vhosts that the readings are of.
struct Scope<'a> {
    client: &'a Client<InFlow>,
    is_one_vhost: bool,
}

impl Scope<'_> {
    /// The positions of the suspects that may have just got a consumer. Only a classic queue can show that it has not.
    async fn in_doubt(&self, suspects: &[&mut QueueVitals]) -> Result<Vec<usize>> {
        let is_classic = |queue: &QueueVitals| queue.now.kind == Some(QueueType::Classic);
        let mut totals = HashMap::new();
        if suspects.iter().any(|queue| is_classic(queue)) {
            totals.extend(self.totals().await?.into_iter().map(|queue| (queue.identity(), queue.depth())));
        }

        let mut positions = Vec::new();
        for (position, queue) in suspects.iter().enumerate() {
            let depth = totals.get(&queue.now.identity()).copied().flatten();
            if !is_classic(queue) || depth.is_some_and(|now| has_lost_messages(queue, now)) {
                positions.push(position);
            }
        }
        Ok(positions)
    }

    async fn totals(&self) -> Result<Vec<Queue>> {
        let queues = self.client.queues();
        let listing = if self.is_one_vhost { queues.list_with_own_vhost() } else { queues.list_all_vhosts() };
        listing
            .totals()
            .columns(["type", "messages", "messages_ready", "messages_unacknowledged"])
            .in_one_response()
            .await
    }

    async fn consumers(&self) -> Result<Vec<Consumer>> {
        let consumers = self.client.consumers();
        if self.is_one_vhost { consumers.list().await } else { consumers.list_all_vhosts().await }
    }
}

/// Whether something has taken messages since the statistics were made. A TTL does so with no consumer.
fn has_lost_messages(queue: &QueueVitals, now: Depth) -> bool {
    let Some(before) = queue.now.depth() else { return false };
    let has_shrunk = now.ready < before.ready && (now.ready == 0 || !queue.mentions(keys::MESSAGE_TTL));
    has_shrunk || now.unacknowledged > before.unacknowledged
}
