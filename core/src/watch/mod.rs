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

mod activity;
mod condition;
mod diagnosis;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

pub use self::activity::Activity;
pub use self::condition::Condition;
use crate::api::{Counted, QueueId, count_all};
use crate::client::{Call, Client};
use crate::error::Result;
use crate::flow::InFlow;
use crate::listing::Reach;
use crate::name_pattern::NamePattern;
use crate::status::{QueueVitals, add_histories};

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
    /// Those whose names match.
    Matching(Reach, NamePattern),
}

/// The latest depths of each queue.
#[derive(Debug, Clone, Default)]
pub struct Trends(BTreeMap<QueueId, Vec<Option<u64>>>);

impl Trends {
    /// Adds one moment, and forgets the queues that it lacks.
    pub fn record(&mut self, moment: &[Activity]) {
        let mut earlier = std::mem::take(&mut self.0);
        for activity in moment {
            let key = activity.id();
            let mut depths = earlier.remove(&key).unwrap_or_default();
            depths.push(activity.depth());
            depths.drain(..depths.len().saturating_sub(TREND_LENGTH));
            self.0.insert(key, depths);
        }
    }

    /// Up to twelve depths of this queue, oldest first.
    pub fn of(&self, activity: &Activity) -> &[Option<u64>] {
        self.0.get(&activity.id()).map_or(&[], Vec::as_slice)
    }
}

impl<X> Client<X> {
    /// The queues' freshest depths with their rates, deepest first. A `monitoring` user may ask.
    pub fn queue_activity(&self, scope: &Scope) -> Call<X, Vec<Activity>> {
        let scope = scope.clone();
        self.workflow(|client| async move {
            let mut all = match scope {
                Scope::AllVhosts => judge(&client, counts_in(&client, Reach::AllVhosts).await?).await,
                Scope::Vhost => judge(&client, counts_in(&client, Reach::Vhost).await?).await,
                Scope::Matching(reach, pattern) => {
                    judge(&client, pattern.keep(counts_in(&client, reach).await?, |own| &own.count.name)?).await
                }
                Scope::Queues(names) => activity_of_each(&client, names).await?,
            };
            // The sort is stable, so queues that are alike stay in the order of their names.
            all.sort_by_key(|own| (Reverse(own.backlog()), Reverse(own.traffic())));
            Ok(all)
        })
    }
}

async fn counts_in(client: &Client<InFlow>, reach: Reach) -> Result<Vec<Counted>> {
    client.naming_a_missing_vhost(reach, count_all(client, reach, &[]).await).await
}

async fn activity_of_each(client: &Client<InFlow>, names: BTreeSet<String>) -> Result<Vec<Activity>> {
    let mut found = Vec::new();
    let mut missing = Vec::new();
    for name in names {
        match client.queues().counted(&name).optional().await? {
            Some(counted) => found.push(counted),
            None => {
                client.confirm_api().await?;
                let vhost = client.vhost_name().into();
                missing.push(Activity { vhost, name, state: Condition::Missing, ..Activity::default() });
            }
        }
    }
    Ok([judge(client, found).await, missing].concat())
}

/// Gives each queue its condition, which can take its history.
async fn judge(client: &Client<InFlow>, queues: Vec<Counted>) -> Vec<Activity> {
    let mut all = Vec::new();
    let mut vitals = Vec::new();
    for Counted { count, totals, statistics } in queues {
        let Some(now) = statistics.or(totals) else { continue };
        vitals.push(QueueVitals { now, history: None });
        all.push(Activity::of(count));
    }
    // A broker that is too busy to give histories still has depths to show, and the rest is then unknown.
    drop(add_histories(client, &mut vitals).await);
    for (activity, vitals) in all.iter_mut().zip(&vitals) {
        activity.stalled_seconds = vitals.stall().map(|stall| stall.time.as_secs());
        activity.state = diagnosis::condition(activity, vitals);
    }
    all
}
