//! Counts the messages in queues, through any node of a cluster.
//!
//! No single view of the broker is right by itself:
//!
//! | View | Classic queue | Quorum queue |
//! |---|---|---|
//! | The totals of one queue | Current | 0 on every node but the leader's |
//! | The totals in a listing | Current | The leader's, but 0 until a new leader first reports |
//! | Statistics | Up to ten seconds old | Up to ten seconds old, and absent until the leader first reports |

use std::collections::BTreeMap;

use super::queues::{Queue, Queues};
use super::statistics::{Depth, MessageStats};
use crate::client::{Call, Client};
use crate::error::{ApiErrorKind, Result};
use crate::flow::InFlow;
use crate::listing::Reach;
use crate::model::QueueType;
use crate::operation::Operation;

const TOTALS: [&str; 5] = ["type", "state", "messages", "messages_ready", "messages_unacknowledged"];
const TRAFFIC: [&str; 3] = ["consumers", "message_stats", "arguments"];

/// What a queue holds, and who reads it. `None` is unknown.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct QueueCount {
    /// The vhost.
    pub vhost: String,
    /// The queue.
    pub name: String,
    /// Its type.
    pub kind: Option<QueueType>,
    /// Its [depth](Queues::depth).
    pub depth: Option<Depth>,
    /// What a stream holds, up to ten seconds ago. It has no depth, since its consumers leave the messages there.
    pub retained: Option<u64>,
    /// Whether only one of its consumers at a time gets messages.
    pub has_single_active_consumer: bool,
    /// Its consumers, up to ten seconds ago.
    pub consumers: Option<u64>,
    /// Its counters and rates.
    pub message_stats: Option<MessageStats>,
}

impl<X> Queues<'_, X> {
    /// A queue's depth as its leader reports it, whichever node is asked. It is current for a classic queue, and a few
    /// seconds old for a quorum queue.
    ///
    /// `None` means that there is no count to be had: the queue is a stream, is down or in a minority, or is a quorum
    /// queue whose leader has not reported yet.
    pub fn depth(&self, name: impl AsRef<str>) -> Call<X, Option<Depth>> {
        let name = name.as_ref().to_owned();
        self.0.workflow(|client| async move {
            let mut views = Views::totals_of(&client, &name).await?;
            if views.has_doubtful_zero() {
                views.statistics = statistics_of(&client, &name).await;
            }
            let has_statistics = keeps_statistics(&client, views.lacks_confirmation()).await?;
            Ok(views.depth(has_statistics))
        })
    }

    /// A queue's [depth](Self::depth), with its consumers and rates.
    pub fn count(&self, name: impl AsRef<str>) -> Call<X, QueueCount> {
        self.counted(name.as_ref()).map(|counted| counted.count)
    }

    pub(crate) fn counted(&self, name: &str) -> Call<X, Counted> {
        let name = name.to_owned();
        self.0.workflow(|client| async move {
            let mut views = Views::totals_of(&client, &name).await?;
            views.statistics = statistics_of(&client, &name).await;
            let has_statistics = keeps_statistics(&client, views.lacks_confirmation()).await?;
            Ok(views.into_counted(QueueId { vhost: client.vhost_name().into(), name }, has_statistics))
        })
    }

    /// The [count](Self::count) of every queue in the client's vhost, by name.
    pub fn counts(&self) -> Call<X, Vec<QueueCount>> {
        self.0.workflow(|client| async move { Ok(only_counts(count_all(&client, Reach::Vhost, &[]).await?)) })
    }

    /// The [count](Self::count) of every queue that the user may see, by vhost and name.
    pub fn counts_all_vhosts(&self) -> Call<X, Vec<QueueCount>> {
        self.0.workflow(|client| async move { Ok(only_counts(count_all(&client, Reach::AllVhosts, &[]).await?)) })
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct QueueId {
    pub vhost: String,
    pub name: String,
}

impl QueueId {
    fn of(queue: &Queue, client: &Client<InFlow>) -> Self {
        let vhost = queue.vhost.as_deref().unwrap_or(client.vhost_name());
        Self { vhost: vhost.into(), name: queue.name.clone() }
    }
}

/// One queue, as the broker's two views show it.
#[derive(Default)]
struct Views {
    /// From the node that leads the queue.
    totals: Option<Queue>,
    statistics: Option<Queue>,
}

impl Views {
    async fn totals_of(client: &Client<InFlow>, name: &str) -> Result<Self> {
        let without_counts = Operation::get(["queues", client.vhost_name(), name]).query("disable_stats", true);
        let queue = match client.object::<Queue>(without_counts.clone().query("enable_queue_totals", true)).await {
            Ok(queue) if queue.kind == Some(QueueType::Quorum) => {
                // A queue is missing from the listing for a moment while its leader changes.
                match listed_totals(client, name).await? {
                    Some(listed) => Queue { arguments: queue.arguments, ..listed },
                    None => Queue { messages_ready: None, ..queue },
                }
            }
            // The broker crashes on the totals of a classic queue whose node is down, and a listing may leave it out.
            Err(error) if error.api_kind() == Some(ApiErrorKind::Server) => match listed_totals(client, name).await? {
                Some(listed) => listed,
                None => client.object(without_counts).await?,
            },
            outcome => outcome?,
        };
        Ok(Self { totals: Some(queue), statistics: None })
    }

    fn kind(&self) -> Option<&QueueType> {
        self.totals.as_ref().or(self.statistics.as_ref())?.kind.as_ref()
    }

    fn depth_in_totals(&self) -> Option<Depth> {
        self.totals.as_ref()?.depth()
    }

    fn depth_in_statistics(&self) -> Option<Depth> {
        self.statistics.as_ref()?.depth()
    }

    /// A leader that has not reported yet says what the leader of an empty queue says.
    fn has_doubtful_zero(&self) -> bool {
        self.kind() == Some(&QueueType::Quorum) && self.depth_in_totals() == Some(Depth::default())
    }

    fn lacks_confirmation(&self) -> bool {
        self.has_doubtful_zero() && self.depth_in_statistics().is_none()
    }

    /// On a broker that keeps no statistics, the leader's word is all that there will ever be.
    fn depth(&self, has_statistics: bool) -> Option<Depth> {
        if has_statistics && self.has_doubtful_zero() { self.depth_in_statistics() } else { self.depth_in_totals() }
    }

    fn into_counted(self, id: QueueId, has_statistics: bool) -> Counted {
        Counted { count: self.count(id, has_statistics), totals: self.totals, statistics: self.statistics }
    }

    fn count(&self, id: QueueId, has_statistics: bool) -> QueueCount {
        let mut views = self.totals.iter().chain(&self.statistics);
        let of_a_stream = self.statistics.as_ref().filter(|queue| queue.kind == Some(QueueType::Stream));
        QueueCount {
            retained: of_a_stream.and_then(|stream| stream.messages),
            has_single_active_consumer: views.any(|queue| queue.arguments["x-single-active-consumer"] == true),
            vhost: id.vhost,
            name: id.name,
            kind: self.kind().cloned(),
            depth: self.depth(has_statistics),
            consumers: self.statistics.as_ref().and_then(|queue| queue.consumers),
            message_stats: self.statistics.as_ref().and_then(|queue| queue.message_stats.clone()),
        }
    }
}

async fn listed_totals(client: &Client<InFlow>, name: &str) -> Result<Option<Queue>> {
    let listing = client.queues().list_with_own_vhost().name_matches(only(name));
    let listed = listing.totals().columns(TOTALS).await?;
    Ok(listed.into_iter().find(|queue| queue.name == name && queue.vhost.as_deref() == Some(client.vhost_name())))
}

/// Statistics are the first thing that an overloaded broker fails to give, and most depths do without them.
async fn statistics_of(client: &Client<InFlow>, name: &str) -> Option<Queue> {
    client.queues().get(name).await.ok()
}

/// Whether the broker collects statistics. It is asked only if the answer `matters`.
async fn keeps_statistics(client: &Client<InFlow>, matters: bool) -> Result<bool> {
    if !matters {
        return Ok(true);
    }
    let overview = client.overview().await?;
    Ok(overview.extra.get("disable_stats").and_then(|flag| flag.as_bool()) != Some(true))
}

/// A queue's count, with the further fields that were asked for.
pub(crate) struct Counted {
    pub count: QueueCount,
    /// The current values of those that are no statistics.
    pub totals: Option<Queue>,
    pub statistics: Option<Queue>,
}

fn only_counts(all: Vec<Counted>) -> Vec<QueueCount> {
    all.into_iter().map(|counted| counted.count).collect()
}

pub(crate) async fn count_all(client: &Client<InFlow>, reach: Reach, fields: &[&str]) -> Result<Vec<Counted>> {
    let list = || match reach {
        Reach::Vhost => client.queues().list(),
        Reach::AllVhosts => client.queues().list_all_vhosts(),
    };
    let without_traffic = || TOTALS.iter().chain(fields);
    let mut queues = BTreeMap::<QueueId, Views>::new();
    for queue in list().totals().columns(without_traffic()).in_one_response().await? {
        let views = queues.entry(QueueId::of(&queue, client)).or_default();
        // While the leader changes, both the old one and the new one can answer.
        if queue.depth().map(Depth::total) >= views.depth_in_totals().map(Depth::total) {
            views.totals = Some(queue);
        }
    }
    // The totals leave out a queue whose node does not answer, so a listing that has every queue must succeed.
    let statistics = match list().columns(without_traffic().chain(&TRAFFIC)).in_one_response().await {
        Ok(statistics) => statistics,
        Err(_) => list().disable_stats().columns(["type"]).in_one_response().await?,
    };
    for queue in statistics {
        let views = queues.entry(QueueId::of(&queue, client)).or_default();
        views.statistics = Some(queue);
    }
    let has_statistics = keeps_statistics(client, queues.values().any(Views::lacks_confirmation)).await?;
    Ok(queues.into_iter().map(|(id, views)| views.into_counted(id, has_statistics)).collect())
}

/// A pattern that matches this name alone. The broker matches bytes, so each is escaped by itself.
fn only(name: &str) -> String {
    let mut pattern = String::from("^");
    for byte in name.bytes() {
        if byte.is_ascii_alphanumeric() {
            pattern.push(byte.into());
        } else {
            pattern += &format!("\\x{byte:02x}");
        }
    }
    pattern + "\\z"
}
