//! Looks at queues and exchanges again and again, to learn what they hold and whether they are in use.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::risk::Risk;
use crate::api::{Depth, Queue, QueueCount, QueueType};
use crate::client::Client;
use crate::error::{ApiErrorKind, Result};
use crate::flow::InFlow;
use crate::model::{ObjectId, ObjectKind as Kind};
use crate::provision::refusal::Harm;
use crate::provision::requests;

/// How often a quorum queue's count, and any counter of publishes, is reported.
const REPORTING_INTERVAL_SECONDS: u32 = 5;
/// Within this time, a report is sure to have been made.
pub(super) const REPORTING_SECONDS: u32 = REPORTING_INTERVAL_SECONDS + 2;
/// After this long, the statistics show all that happened before it, such as a new consumer, and no longer what was over.
const STATISTICS_SECONDS: u32 = 11;
/// Beyond this many queues in a vhost, one listing is cheaper than asking for each.
const MOST_BY_NAME: usize = 20;

/// The latest look at one queue or exchange.
#[derive(Default)]
pub(super) struct Sight {
    pub kind: Option<QueueType>,
    pub depth: Option<Depth>,
    pub consumers: Option<u64>,
    pub activity: Activity,
    /// The messages that come in each second, by the statistics.
    pub rate: f64,
    first: FirstSight,
    /// The second of the watch since which the activity has stood still.
    pub still_since: u32,
    /// The second of the watch at which it was first seen to hold messages.
    pub backlog_since: Option<u32>,
    counted_at: u32,
    /// The queue's statistics, where a risk needs more of them than a count.
    pub statistics: Option<Queue>,
}

/// How an object was when the watch first looked at it.
#[derive(Clone, Copy, Default)]
struct FirstSight {
    second: u32,
    messages: Option<u64>,
    log_index: Option<u64>,
}

/// What moves when a queue or an exchange is used.
#[derive(Default)]
pub(super) struct Activity {
    /// It is up to five seconds old.
    pub published: u64,
    /// The length of a quorum queue's log. Unlike its count this is current, and it grows with every message.
    pub log_index: Option<u64>,
    /// A classic queue's depth, which is current too, and also shows the dead letters that arrive.
    depth: Option<Depth>,
}

pub(super) struct Watch {
    client: Client<InFlow>,
    /// The seconds that it has slept. At least as many have passed.
    pub seconds: u32,
    /// It has nothing for an object that is gone.
    pub sights: BTreeMap<ObjectId, Sight>,
    /// The vhosts to which a client was connected at the start.
    busy_vhosts: BTreeSet<String>,
    /// If not, the broker shows only the user's own connections and channels.
    pub sees_all_clients: bool,
    /// For each vhost, the users whose open channels have published. It lacks a vhost of which the broker does not say.
    pub publishers: BTreeMap<String, BTreeSet<String>>,
}

impl Watch {
    pub fn new(client: &Client<InFlow>, sees_all_clients: bool) -> Self {
        Self {
            client: client.clone(),
            seconds: 0,
            sights: BTreeMap::new(),
            busy_vhosts: BTreeSet::new(),
            sees_all_clients,
            publishers: BTreeMap::new(),
        }
    }

    /// Only the listing of the whole cluster, without statistics, has a connection that has just opened.
    pub async fn find_clients(&mut self) -> Result<()> {
        let connections = self.client.connections().list_all_vhosts().disable_stats().await?;
        self.busy_vhosts = connections.into_iter().filter_map(|connection| connection.vhost).collect();
        Ok(())
    }

    pub fn has_clients(&self, object: &ObjectId) -> bool {
        !self.sees_all_clients || self.busy_vhosts.contains(object.vhost())
    }

    pub fn has_consumers(&self, queue: &ObjectId) -> bool {
        self.has_clients(queue) && self.sights.get(queue).is_some_and(|sight| sight.consumers > Some(0))
    }

    pub fn are_statistics_fresh(&self) -> bool {
        self.do_statistics_show(0)
    }

    /// Whether the statistics are sure to show all that had happened by this second of the watch.
    pub fn do_statistics_show(&self, second: u32) -> bool {
        self.seconds >= second + STATISTICS_SECONDS
    }

    pub async fn wait_a_second(&mut self) -> Result<()> {
        self.client.sleep(Duration::from_secs(1)).await?;
        self.seconds += 1;
        Ok(())
    }

    /// Reads all that the verdicts on these risks need.
    pub async fn look(&mut self, risks: &[&Risk]) -> Result<()> {
        let mut queues = BTreeMap::<&str, BTreeSet<&ObjectId>>::new();
        let mut exchanges = BTreeSet::new();
        for id in risks.iter().flat_map(|risk| risk.watched()) {
            match id.kind {
                Kind::Queue => queues.entry(id.vhost()).or_default().insert(id),
                _ => exchanges.insert(id),
            };
        }
        let mut vhosts_with_swaps = BTreeSet::new();
        for risk in risks.iter().filter(|risk| risk.harm == Harm::Replaced && self.has_clients(&risk.object)) {
            vhosts_with_swaps.insert(risk.object.vhost());
        }
        for vhost in vhosts_with_swaps {
            self.look_at_publishers(vhost).await?;
        }
        for exchange in exchanges {
            self.look_at_exchange(exchange).await?;
        }
        for (vhost, queues) in queues {
            self.look_at_queues(vhost, queues).await?;
        }
        for queue in risks.iter().flat_map(|risk| in_need_of_statistics(risk)).collect::<BTreeSet<_>>() {
            self.look_closer(queue).await?;
        }
        Ok(())
    }

    pub async fn look_at_queue(&mut self, id: &ObjectId) -> Result<()> {
        self.look_at_queues(id.vhost(), BTreeSet::from([id])).await
    }

    async fn look_at_queues(&mut self, vhost: &str, queues: BTreeSet<&ObjectId>) -> Result<()> {
        let client = self.client.vhost(vhost);
        let mut listed = BTreeMap::new();
        if queues.len() > MOST_BY_NAME {
            for count in client.queues().counts().optional().await?.unwrap_or_default() {
                listed.insert(count.name.clone(), count);
            }
        }
        for id in queues {
            let look = self.count(&client, id, listed.remove(&id.name)).await;
            // Only the broker's "not found" shows that a queue is gone. Its absence from a listing does not.
            if requests::unless_gone(&client, id, look).await?.is_none() {
                self.sights.remove(id);
            }
        }
        Ok(())
    }

    async fn count(&mut self, client: &Client<InFlow>, id: &ObjectId, listed: Option<QueueCount>) -> Result<()> {
        if self.is_still_empty(client, id).await? {
            return Ok(());
        }
        let count = match listed {
            Some(count) => count,
            None => client.queues().count(&id.name).await?,
        };
        // The log is read after the count, so that nothing which the count lacks can go unnoticed.
        let is_quorum = count.kind == Some(QueueType::Quorum);
        let log_index = if is_quorum { log_index(client, &id.name).await? } else { None };
        self.record(id, Sight::of_queue(count, log_index));
        Ok(())
    }

    /// Whether a quorum queue that was found empty and unused has logged nothing since. That saves counting it again.
    async fn is_still_empty(&self, client: &Client<InFlow>, id: &ObjectId) -> Result<bool> {
        let Some(sight) = self.sights.get(id) else { return Ok(false) };
        let was_empty = sight.depth == Some(Depth::default()) && sight.consumers == Some(0);
        if !was_empty || !sight.is_counted_in_full() || sight.activity.log_index.is_none() {
            return Ok(false);
        }
        Ok(log_index(client, &id.name).await? == sight.activity.log_index)
    }

    async fn look_at_exchange(&mut self, id: &ObjectId) -> Result<()> {
        let Some(exchange) = self.client.vhost(id.vhost()).exchanges().get(&id.name).optional().await? else {
            self.sights.remove(id);
            return Ok(());
        };
        let published = exchange.extra.get("message_stats").and_then(|stats| stats["publish_in"].as_u64());
        let activity = Activity { published: published.unwrap_or_default(), ..Activity::default() };
        self.record(id, Sight { activity, ..Sight::default() });
        Ok(())
    }

    async fn look_at_publishers(&mut self, vhost: &str) -> Result<()> {
        let channels = match self.client.vhost(vhost).channels().list().await {
            // This is the answer of a broker that keeps no statistics.
            Err(error) if error.api_kind() == Some(ApiErrorKind::BadRequest) => return Ok(()),
            channels => channels?,
        };
        let mut users = BTreeSet::new();
        for channel in channels {
            if channel.extra.get("message_stats").is_some_and(|stats| stats["publish"].as_u64() > Some(0)) {
                users.insert(channel.user.unwrap_or_default());
            }
        }
        self.publishers.insert(vhost.to_owned(), users);
        Ok(())
    }

    async fn look_closer(&mut self, id: &ObjectId) -> Result<()> {
        let Some(sight) = self.sights.get_mut(id) else { return Ok(()) };
        if sight.depth != Some(Depth::default()) {
            sight.statistics = self.client.vhost(id.vhost()).queues().get(&id.name).optional().await?;
        }
        Ok(())
    }

    fn record(&mut self, id: &ObjectId, mut sight: Sight) {
        sight.counted_at = self.seconds;
        let messages = sight.depth.map(Depth::total);
        sight.first = match self.sights.get(id) {
            Some(earlier) if earlier.first.messages.is_some() => earlier.first,
            _ => FirstSight { second: self.seconds, messages, log_index: sight.activity.log_index },
        };
        sight.still_since = match self.sights.get(id) {
            Some(earlier) if !sight.activity.has_moved_from(&earlier.activity) => earlier.still_since,
            _ => self.seconds,
        };
        let earlier_backlog = self.sights.get(id).and_then(|earlier| earlier.backlog_since);
        sight.backlog_since = earlier_backlog.or((messages > Some(0)).then_some(self.seconds));
        self.sights.insert(id.clone(), sight);
    }
}

impl Activity {
    fn has_moved_from(&self, earlier: &Self) -> bool {
        // A counter of publishes only repeats, seconds later, what a log has shown.
        if self.log_index.is_some() || earlier.log_index.is_some() {
            return self.log_index != earlier.log_index;
        }
        self.published != earlier.published || self.depth != earlier.depth
    }
}

impl Sight {
    /// Whether the queue had stood still for so long when it was counted that the statistics had caught up.
    pub fn is_counted_in_full(&self) -> bool {
        self.counted_at >= self.still_since + STATISTICS_SECONDS
    }

    /// How many messages a queue gains each second, at most. It is unknown until the counts have had time to show that.
    pub fn growth(&self, has_consumers: bool) -> Option<f64> {
        let seconds = Some(self.counted_at - self.first.second).filter(|seconds| *seconds >= REPORTING_SECONDS)?;
        let per_second = |now: u64, then: u64, seconds: u32| now.saturating_sub(then) as f64 / f64::from(seconds);
        // Two reports can lie closer together than the two looks at them, and the growth would then seem slower.
        let is_current = self.kind == Some(QueueType::Classic);
        let between_counts = if is_current { seconds } else { seconds - seconds % REPORTING_INTERVAL_SECONDS };
        let counted = per_second(self.depth?.total(), self.first.messages?, between_counts);
        if has_consumers {
            return Some(counted);
        }
        let indexes = self.activity.log_index.zip(self.first.log_index);
        let logged = indexes.map_or(0.0, |(now, then)| per_second(now, then, seconds));
        Some(counted.max(logged).max(self.rate))
    }

    fn of_queue(count: QueueCount, log_index: Option<u64>) -> Self {
        let stats = count.message_stats.unwrap_or_default();
        let is_quorum = count.kind == Some(QueueType::Quorum);
        let activity = Activity {
            published: stats.publish.unwrap_or_default(),
            log_index,
            depth: count.depth.filter(|_| !is_quorum),
        };
        Self {
            // Without its log, there is no telling how old a quorum queue's count is.
            depth: count.depth.filter(|_| !is_quorum || log_index.is_some()),
            kind: count.kind,
            consumers: count.consumers,
            activity,
            rate: stats.rate_in().unwrap_or_default(),
            ..Self::default()
        }
    }
}

/// The queues of which the verdict on a risk needs more than a count.
fn in_need_of_statistics(risk: &Risk) -> impl Iterator<Item = &ObjectId> {
    let is_needed_of_object = risk.awaits_overflow || risk.harm == Harm::Retention;
    risk.watched().filter(move |id| risk.needs_size_of(id) || (is_needed_of_object && **id == risk.object))
}

/// `None` if the queue has no leader, or is gone.
async fn log_index(client: &Client<InFlow>, queue: &str) -> Result<Option<u64>> {
    let members = client.quorum_queues().status(queue).optional().await?.unwrap_or_default();
    let leaders = members.iter().filter(|member| member.raft_state.as_deref() == Some("leader"));
    Ok(leaders.filter_map(|leader| leader.last_log_index).max())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn growth_after_seven_seconds(kind: QueueType, messages: u64) -> Option<f64> {
        let first = FirstSight { second: 0, messages: Some(200), log_index: None };
        let depth = Some(Depth::new(messages, 0));
        Sight { kind: Some(kind), depth, first, counted_at: 7, ..Sight::default() }.growth(true)
    }

    #[test]
    fn a_quorum_queue_grows_as_fast_as_a_classic_one_although_its_count_is_older() {
        assert_eq!(growth_after_seven_seconds(QueueType::Classic, 270), Some(10.0));
        assert_eq!(growth_after_seven_seconds(QueueType::Quorum, 250), Some(10.0));
    }
}
