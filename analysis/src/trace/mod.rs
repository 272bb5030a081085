//! Follows one message as time passes.
//!
//! A `walk` goes depth first through `exchanges` and `queues`, and records typed `facts`. `wording` then turns those
//! into the [`Trace`] of `report`.

mod abridge;
mod copies;
mod exchanges;
mod expect;
mod facts;
mod federation;
mod forks;
mod history;
mod merging;
mod message;
mod premise;
mod publish;
mod queues;
mod report;
mod walk;
mod wording;

pub use expect::{Expectation, Remedy};
pub(crate) use facts::Facts;
use lagomorph_core::error::TopologyError;
use lagomorph_core::rules::{Admission, Fill, Sender};
use premise::Premise;
pub use publish::Publish;
pub use report::{Branch, Cause, Copies, End, Hop, Loss, LossReason, QueueName, Trace};
use walk::{Detail, Walk};

use crate::routing::{Router, headers};
use crate::topology::{ExchangeKind, LinkedVhosts, Topology};

/// A trace may have this many hops, and two more for each object and binding.
const SPARE_HOPS: usize = 100_000;

impl Topology {
    /// Follows a message: every TTL fires, shovels run, and nobody consumes except as `publish` says.
    ///
    /// ```
    /// # use lagomorph_analysis::{Publish, Topology};
    /// let topology = Topology::parse(
    ///     "queues:
    ///        - {name: wait, arguments: {x-message-ttl: 500, x-dead-letter-exchange: '', x-dead-letter-routing-key: work}}
    ///        - {name: work}",
    /// )?;
    /// let trace = topology.trace(&Publish::new("", "wait"))?;
    /// assert_eq!((&*trace.delivered_to[0].name, &*trace.rests_in[0].name), ("wait", "work"));
    /// # Ok::<(), lagomorph_core::Error>(())
    /// ```
    pub fn trace(&self, publish: &Publish) -> Result<Trace, TopologyError> {
        let tracer = Tracer::new(self);
        let premise = Premise::new(self, publish, &tracer.linked)?;
        let most_hops = SPARE_HOPS + 2 * (self.exchanges.len() + self.queues.len() + self.bindings.len());

        let mut facts = tracer.walk(&premise, Detail::SideBranches, most_hops);
        // What might happen must not use up the steps for what does.
        if facts.truncated && facts.steps.iter().any(|step| step.branch == Branch::Side) {
            facts = tracer.walk(&premise, Detail::EveryCopy, most_hops);
        }
        if facts.truncated {
            let merged = tracer.walk(&premise, Detail::OneCopyEach, most_hops);
            if !merged.truncated {
                facts = merged;
            }
        }
        Ok(wording::trace(&tracer.router, &facts))
    }

    /// Follows a message that the broker has refused. Each queue that would refuse it when full is taken to be full.
    pub fn trace_refused(&self, publish: &Publish) -> Result<Trace, TopologyError> {
        let mut publish = publish.clone();
        for delivery in self.trace(&publish)?.delivered_to {
            let clusters = self.within(delivery.cluster.as_deref())?;
            let behaviour = &self[self.find_queue_among(clusters, &delivery.vhost, &delivery.name)?].behaviour;
            if behaviour.admit(Sender::Publisher, Fill::Full) != Admission::Taken {
                publish.full.push(delivery.name);
            }
        }
        self.trace(&publish)
    }
}

/// Traces many messages through one topology, such as every witness of an audit, and prepares for that only once.
pub struct Tracer<'a> {
    router: Router<'a>,
    linked: LinkedVhosts,
    /// Whether some binding compares the headers that dead-lettering adds.
    reads_deaths: bool,
}

impl<'a> Tracer<'a> {
    /// Prepares to trace in this topology.
    pub fn new(topology: &'a Topology) -> Self {
        let router = Router::new(topology);
        let by_headers = topology.exchanges().filter(|exchange| exchange.kind == ExchangeKind::Headers);
        let mut bindings = by_headers.flat_map(|exchange| &exchange.bindings);
        let reads_deaths = bindings.any(|&id| headers::reads_deaths(&router.header_test(id)));
        Self { router, linked: LinkedVhosts::new(topology), reads_deaths }
    }

    /// As [`Topology::trace`], without side branches. It starts no further step once it has `most_hops` hops.
    pub fn trace(&self, publish: &Publish, most_hops: usize) -> Result<Trace, TopologyError> {
        Ok(wording::trace(&self.router, &self.facts(publish, most_hops)?))
    }

    /// The same for a publish by a queue's name, or with `kept_key`, for one that a private exchange takes there.
    pub(crate) fn trace_copy(
        &self,
        by_name: &Publish,
        kept_key: Option<&str>,
        most_hops: usize,
    ) -> Result<Trace, TopologyError> {
        let mut premise = Premise::new(self.router.topology, by_name, &self.linked)?;
        premise.kept_key = kept_key.map(Into::into);
        Ok(wording::trace(&self.router, &self.walk(&premise, Detail::EveryCopy, most_hops)))
    }

    /// A [trace](Self::trace), before it is put into words.
    pub(crate) fn facts(&self, publish: &Publish, most_hops: usize) -> Result<Facts<'a>, TopologyError> {
        let premise = Premise::new(self.router.topology, publish, &self.linked)?;
        Ok(self.walk(&premise, Detail::EveryCopy, most_hops))
    }

    fn walk(&self, premise: &Premise, detail: Detail, most_hops: usize) -> Facts<'a> {
        Walk::new(&self.router, premise, detail, most_hops, self.reads_deaths).run()
    }
}

impl std::fmt::Debug for Tracer<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Tracer").finish_non_exhaustive()
    }
}
