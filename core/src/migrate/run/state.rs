//! What one run knows, and the small operations that its phases share.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::api::Queue;
use crate::client::Client;
use crate::dead_letter::Occupancy;
use crate::error::{Error, Result};
use crate::migrate::amqp::{Amqp, Integers, Moved, StretchEnd, Transfer};
use crate::migrate::changes::kind_of;
use crate::migrate::outcome::{Progress, Tally};
use crate::migrate::plan::{Hindrances, definition_of};
use crate::migrate::record::{Phase, Record};
use crate::migrate::refusal::Refusal;
use crate::migrate::scaffold::Scaffold;
use crate::model::{Fields, QueueDefinition};
use crate::operation::Operation;
use crate::rules::{NEWEST_TESTED, PolicySet, QueueSettings};
use crate::transport::AsyncTransport;

/// An unbinding is no barrier: what was routed just before it arrives within about this time.
pub(super) const MOMENT: Duration = Duration::from_millis(250);
/// Statistics are sent every five seconds, and gathered every five.
pub(super) const STATISTICS_LAG: Duration = Duration::from_secs(11);
/// How long a run waits for clients that show no progress.
pub(super) const PATIENCE: Duration = Duration::from_secs(40);
const POLL: Duration = Duration::from_millis(50);

/// Why a phase has stopped.
pub(super) enum Halt {
    Refused(Refusal),
    Failed(Error),
}

/// Is told of each phase as it begins, and of each stretch of moving messages.
pub type Report<'a> = dyn Fn(Progress<'_>) + Sync + 'a;

pub(super) type Attempt<T> = Result<T, Halt>;

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<Refusal> for Halt {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

/// The management API of one node.
pub(super) struct NodeClient<X> {
    pub name: String,
    pub client: Client<X>,
}

/// The nodes of the cluster, by whether their tracing can be switched.
pub(super) struct Nodes<X> {
    pub tapped: Vec<NodeClient<X>>,
    pub untapped: Vec<String>,
    /// Those that could be tapped, but only by giving the vhost a default queue type for good.
    pub reserve: Vec<NodeClient<X>>,
}

impl<X> Nodes<X> {
    pub fn new() -> Self {
        Self { tapped: Vec::new(), untapped: Vec::new(), reserve: Vec::new() }
    }

    pub fn are_all_tapped(&self) -> bool {
        self.untapped.is_empty() && self.reserve.is_empty()
    }
}

/// The arguments of a binding, as they must be sent.
#[derive(Clone)]
pub(super) struct Spelling {
    pub arguments: Fields,
    pub integers: Integers,
}

pub(super) struct Run<'a, X, A> {
    /// The user who runs it, for policies, permissions and the record.
    pub admin: Client<X>,
    /// The user who changes queues, exchanges and bindings, and whom no fence stops.
    pub courier: Client<X>,
    /// The user who runs it, if no courier could be made and they do its work too.
    pub stand_in: Option<String>,
    pub amqp: &'a mut A,
    pub nodes: Nodes<X>,
    pub scaffold: Scaffold,
    pub record: Record,
    pub hindrances: &'a Hindrances,
    pub progress: &'a Report<'a>,
    pub tally: Tally,
    pub moved_in_phase: u64,
    /// Whether anything can have been routed to a holding queue.
    pub may_have_diverted: bool,
    /// How often the queue was found not to be replaced after an attempt at that.
    pub failed_swaps: u32,
    /// By the broker's key for a binding. `None` is one that cannot be copied.
    pub spellings: BTreeMap<String, Option<Spelling>>,
    /// The size of the bodies that this run has moved out.
    pub bytes_moved_out: u64,
    /// The connections that it has closed.
    pub closed: BTreeSet<String>,
    /// How long it has slept and moved messages in all. It has no clock, but knows that at least this much time has passed.
    pub elapsed: Duration,
    /// The last time at which an exchange may have routed to the old queue, once this run has shut the gate.
    pub last_routed_at: Option<Duration>,
    /// The nodes on which an earlier run turned tracing on, and which this one cannot reach.
    pub still_tracing: BTreeSet<String>,
}

impl<'a, X: AsyncTransport, A: Amqp> Run<'a, X, A> {
    pub fn new(
        client: &Client<X>,
        amqp: &'a mut A,
        record: Record,
        hindrances: &'a Hindrances,
        progress: &'a Report<'a>,
    ) -> Self {
        Self {
            admin: client.clone(),
            courier: client.clone(),
            stand_in: None,
            amqp,
            nodes: Nodes::new(),
            scaffold: Scaffold::of(client.vhost_name(), &record.from.name),
            may_have_diverted: record.phase >= Phase::Draining,
            record,
            hindrances,
            progress,
            tally: Tally::default(),
            moved_in_phase: 0,
            failed_swaps: 0,
            spellings: BTreeMap::new(),
            bytes_moved_out: 0,
            closed: BTreeSet::new(),
            elapsed: Duration::ZERO,
            last_routed_at: None,
            still_tracing: BTreeSet::new(),
        }
    }

    pub async fn save(&mut self) -> Result<()> {
        self.amqp.check_locks()?;
        self.admin.global_parameters().put(&self.scaffold.name, self.record.to_value()).await
    }

    pub async fn enter(&mut self, phase: Phase) -> Result<()> {
        self.may_have_diverted |= phase == Phase::Draining;
        self.record.phase = phase;
        self.moved_in_phase = 0;
        self.save().await?;
        self.report(0);
        Ok(())
    }

    pub fn report(&self, waiting: u64) {
        let Record { from, phase, is_going_back, .. } = &self.record;
        let moved = self.moved_in_phase;
        (self.progress)(Progress { queue: &from.name, phase: *phase, is_going_back: *is_going_back, moved, waiting });
    }

    pub async fn sleep(&mut self, duration: Duration) -> Result<()> {
        self.elapsed += duration;
        self.admin.sleep(duration).await
    }

    pub async fn look(&mut self, queue: &str) -> Result<Option<QueueDefinition>> {
        look(&self.admin, queue).await
    }

    /// The settings that a queue has, or would have, under the policies of the moment.
    pub async fn settings_of(&mut self, queue: &QueueDefinition) -> Result<Vec<QueueSettings>> {
        let version = self.admin.version().await.unwrap_or(NEWEST_TESTED);
        let policies = self.admin.policies().list().await?;
        let operator_policies = self.admin.operator_policies().list().await?;
        let vhost = PolicySet::new(version, &policies, &operator_policies);
        Ok(vhost.possible_queue_settings(&queue.name, kind_of(queue), &queue.arguments))
    }

    /// Moves messages for a moment, and counts what is left.
    pub async fn transfer(&mut self, transfer: &Transfer) -> Result<Stretch> {
        let moved = self.amqp.transfer(transfer).await?;
        let left = self.amqp.occupancy(&transfer.from).await?;
        self.elapsed += moved.elapsed;
        self.moved_in_phase += moved.messages;
        self.tally.altered += moved.altered;
        self.report(left.ready.saturating_mul(moved.most_bundled.max(1)));
        Ok(Stretch { moved, left })
    }

    /// Lets go of a quorum queue, and tells whether it has no message and nobody who holds one.
    pub async fn is_left_empty(&mut self, queue: &str) -> Result<bool> {
        self.amqp.let_go().await?;
        // The queue hears only a little later that a consumer has gone.
        for _ in 0..10 {
            let left = self.amqp.occupancy(queue).await?;
            if left.ready > 0 || left.consumers == 0 {
                return Ok(left.ready == 0);
            }
            self.sleep(POLL).await?;
        }
        Ok(false)
    }
}

/// What a transfer has done, and what it has left in its queue.
pub(super) struct Stretch {
    pub moved: Moved,
    pub left: Occupancy,
}

impl Stretch {
    pub fn found_nothing(&self) -> bool {
        self.moved.messages == 0 && self.moved.end == StretchEnd::RanDry && self.left.ready == 0
    }
}

/// A queue's definition at this moment, if it exists.
pub(super) async fn look<X: AsyncTransport>(client: &Client<X>, queue: &str) -> Result<Option<QueueDefinition>> {
    let operation = Operation::get(["queues", client.vhost_name(), queue]).query("disable_stats", true);
    Ok(client.object::<Queue>(operation).optional().await?.as_ref().map(definition_of))
}
