//! Follows how deep queues are, and how fast that changes.
//!
//! ```no_run
//! # use lagomorph_core as lagomorph;
//! # fn run(client: lagomorph::Client<lagomorph::replay::Replay>) -> lagomorph::Result<()> {
//! use lagomorph::watch::Scope;
//!
//! for queue in client.queue_activity(&Scope::Vhost).call()? {
//!     println!("{} drains in {:?} s", queue.name, queue.seconds_to_drain());
//! }
//! # Ok(()) }
//! ```

use serde::Serialize;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use crate::api::{MessageStats, Queue};
use crate::client::{Call, Client};
use crate::error::Error;
use crate::listing::Listing;

const TREND_LENGTH: usize = 12;

/// Which queues to look at.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// Those of every vhost in which the user has permissions.
    AllVhosts,
    /// Those of the client's vhost.
    Vhost,
    /// These, in the client's vhost. One that is missing is reported with nothing known.
    Queues(BTreeSet<String>),
}

/// One queue at one moment. `None` is unknown.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Activity {
    /// The vhost.
    pub vhost: String,
    /// The queue.
    pub name: String,
    /// Whether it exists.
    pub exists: bool,
    /// Messages that wait for a consumer.
    pub ready: Option<u64>,
    /// Messages that a consumer holds.
    pub unacknowledged: Option<u64>,
    /// Consumers.
    pub consumers: Option<u64>,
    /// Messages published into it each second.
    pub rate_in: Option<f64>,
    /// Messages consumed from it each second.
    pub rate_out: Option<f64>,
}

impl Activity {
    /// Ready and unacknowledged together.
    pub fn depth(&self) -> Option<u64> {
        Some(self.ready?.saturating_add(self.unacknowledged?))
    }

    /// The seconds until it is empty at these rates: infinite if it is not draining.
    pub fn seconds_to_drain(&self) -> Option<f64> {
        match self.depth()? {
            0 => Some(0.0),
            depth => Some(depth as f64 / (self.rate_out? - self.rate_in?).max(0.0)),
        }
    }

    fn of(totals: Queue, statistics: Option<&Queue>) -> Self {
        let stats = statistics.and_then(|queue| queue.message_stats.as_ref());
        Self {
            exists: true,
            ready: totals.messages_ready,
            unacknowledged: totals.messages_unacknowledged,
            consumers: statistics.and_then(|queue| queue.consumers),
            rate_in: stats.and_then(MessageStats::rate_in),
            rate_out: stats.and_then(MessageStats::rate_out),
            vhost: totals.vhost.unwrap_or_default(),
            name: totals.name,
        }
    }
}

/// The latest depths of each queue.
#[derive(Debug, Clone, Default)]
pub struct Trends(BTreeMap<(String, String), Vec<Option<u64>>>);

impl Trends {
    /// Adds one moment, and forgets the queues that it lacks.
    pub fn record(&mut self, moment: &[Activity]) {
        let mut earlier = std::mem::take(&mut self.0);
        for activity in moment {
            let key = (activity.vhost.clone(), activity.name.clone());
            let mut depths = earlier.remove(&key).unwrap_or_default();
            depths.push(activity.depth());
            depths.drain(..depths.len().saturating_sub(TREND_LENGTH));
            self.0.insert(key, depths);
        }
    }

    /// Up to twelve depths of this queue, oldest first.
    pub fn of(&self, activity: &Activity) -> &[Option<u64>] {
        self.0.get(&(activity.vhost.clone(), activity.name.clone())).map_or(&[], Vec::as_slice)
    }
}

impl<X> Client<X> {
    /// Fails if the URL is not the API's, since every queue then looks missing.
    pub(crate) fn confirm_api(&self) -> Call<X, ()> {
        self.workflow(
            |client| async move { client.overview().await.err().filter(Error::is_not_found).map_or(Ok(()), Err) },
        )
    }

    /// The queues' freshest depths with their rates, deepest first. A `monitoring` user may ask.
    pub fn queue_activity(&self, scope: &Scope) -> Call<X, Vec<Activity>> {
        let scope = scope.clone();
        self.workflow(|client| async move {
            let (queues, mut all) = (client.queues(), Vec::new());
            if let Scope::Queues(names) = &scope {
                for name in names {
                    let absent =
                        Activity { vhost: client.vhost_name().into(), name: name.clone(), ..Activity::default() };
                    all.push(match queues.totals(name).optional().await? {
                        Some(totals) => Activity::of(totals, queues.get(name).await.ok().as_ref()),
                        None => client.confirm_api().await.map(|()| absent)?,
                    });
                }
            } else {
                let list = || -> Listing<_, _> {
                    if scope == Scope::Vhost { queues.list() } else { queues.list_all_vhosts() }
                };
                let totals = list().totals().columns(["messages_ready", "messages_unacknowledged"]).await?;
                let statistics = list().columns(["consumers", "message_stats"]).await.unwrap_or_default();
                let statistics: BTreeMap<_, _> =
                    statistics.iter().map(|queue| ((&queue.vhost, &queue.name), queue)).collect();
                for queue in totals {
                    let own = statistics.get(&(&queue.vhost, &queue.name)).copied();
                    all.push(Activity::of(queue, own));
                }
            }
            let traffic =
                |own: &Activity| (own.rate_in.unwrap_or_default() + own.rate_out.unwrap_or_default()).ceil() as u64;
            all.sort_by_cached_key(|own| {
                (Reverse((own.depth().unwrap_or_default(), traffic(own))), own.vhost.clone(), own.name.clone())
            });
            Ok(all)
        })
    }
}
