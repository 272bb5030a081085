//! What the broker says of the work that waits.

use std::collections::BTreeSet;

use crate::api::Depth;
use crate::client::{Call, Client};
use crate::error::Error;
use crate::flow::InFlow;

/// The work in one queue, or in several together.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Load {
    /// The messages that are there.
    pub depth: Depth,
    /// The messages that arrive each second, if that is known.
    pub arrival_rate: Option<f64>,
    /// How much of it several replicas can work on at once.
    pub sharing: Sharing,
}

/// The part of a [`Load`] that several replicas can share. A queue with a single active consumer keeps only one busy.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Sharing {
    /// No queue has a single active consumer.
    All,
    /// Some have, and this is the load of the others.
    Part {
        /// The messages that are there.
        depth: Depth,
        /// The messages that arrive each second, if that is known.
        arrival_rate: Option<f64>,
    },
    /// Every queue has.
    Nothing,
}

impl Load {
    /// A load from its parts.
    pub fn new(depth: Depth, arrival_rate: Option<f64>) -> Self {
        Self { depth, arrival_rate, sharing: Sharing::All }
    }

    fn add(&mut self, depth: Depth, arrival_rate: Option<f64>) {
        self.depth += depth;
        if let Some(rate) = arrival_rate {
            *self.arrival_rate.get_or_insert_default() += rate;
        }
    }
}

/// Why there is no [`Load`] to decide on.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum UnknownLoad {
    /// The broker has no count for this queue.
    #[error("the broker has no count for queue `{0}`: it is a stream, is down, or has only just started")]
    NoCount(String),
    /// This queue does not exist.
    #[error("queue `{0}` does not exist, or its vhost does not")]
    NoQueue(String),
    /// The broker was unreachable, or refused.
    #[error("{}", with_access_problem(.0))]
    Broker(#[from] Error),
}

fn with_access_problem(error: &Error) -> String {
    match error.access_problem() {
        Some(problem) => format!("{problem}: {error}"),
        None => error.to_string(),
    }
}

impl<X> Client<X> {
    /// The summed load of queues in the client's vhost, read the freshest way. A `monitoring` user may ask.
    ///
    /// It is unknown if any queue's depth is. The rate is that of the queues which have one.
    pub fn queue_load<S: Into<String>>(
        &self,
        queues: impl IntoIterator<Item = S>,
    ) -> Call<X, Result<Load, UnknownLoad>> {
        let names: BTreeSet<String> = queues.into_iter().map(Into::into).collect();
        self.workflow(|client| async move {
            if names.is_empty() {
                return Err(Error::InvalidInput("no queue is named".into()));
            }
            match sum_loads(&client, names).await {
                // A name that cannot be asked for is the caller's mistake, and no later tick will do better.
                Err(UnknownLoad::Broker(error @ Error::InvalidInput(_))) => Err(error),
                load => Ok(load),
            }
        })
    }
}

async fn sum_loads(client: &Client<InFlow>, names: BTreeSet<String>) -> Result<Load, UnknownLoad> {
    let mut load = Load::new(Depth::default(), None);
    let mut shared: Option<Load> = None;
    let mut has_single_active_consumer = false;
    for name in names {
        let Some(count) = client.queues().count(&name).optional().await? else {
            client.confirm_api().await?;
            return Err(UnknownLoad::NoQueue(name));
        };
        let depth = count.depth.ok_or(UnknownLoad::NoCount(name))?;
        let arrival_rate = count.message_stats.and_then(|stats| stats.rate_in());
        load.add(depth, arrival_rate);
        if count.has_single_active_consumer {
            has_single_active_consumer = true;
        } else {
            shared.get_or_insert(Load::new(Depth::default(), None)).add(depth, arrival_rate);
        }
    }
    if has_single_active_consumer {
        load.sharing = match shared {
            Some(Load { depth, arrival_rate, .. }) => Sharing::Part { depth, arrival_rate },
            None => Sharing::Nothing,
        };
    }
    Ok(load)
}
