//! Promises about routing.

use lagomorph_core::error::TopologyError;
use lagomorph_core::model::{Subject, SubjectKind};

use crate::topology::{QueueId, Topology};

/// A promise about routing. A queue in another vhost is named `queue@vhost`.
///
/// ```
/// # use lagomorph_analysis::{Contract, Topology};
/// let topology = Topology::parse(
///     "queues: [{name: billing}]\n\
///      bindings: [{source: amq.topic, destination: billing, destination_type: queue, routing_key: 'order.#'}]",
/// )?;
/// topology.require(&Contract::reaches("amq.topic", "order.*.created", "billing"))?;
/// topology.require(&Contract::never_reaches("amq.topic", "payment.#", "billing"))?;
/// assert!(topology.require(&Contract::reaches("amq.topic", "*.created", "billing")).is_err());
/// # Ok::<(), lagomorph_core::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Contract {
    pub(super) vhost: String,
    pub(super) promise: Promise,
    pub(super) queue: String,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Promise {
    Reaches { exchange: String, keys: String },
    NeverReaches { exchange: Option<String>, keys: String },
    EndsIn { rejected_in: String },
}

impl Contract {
    /// Every key of a topic pattern reaches the queue: at once, or through shovels and TTLs.
    pub fn reaches(exchange: &str, keys: &str, queue: &str) -> Self {
        Self::new(Promise::Reaches { exchange: exchange.into(), keys: keys.into() }, queue)
    }

    /// No key of a topic pattern ever reaches the queue, whatever the headers and whatever consumers reject.
    pub fn never_reaches(exchange: &str, keys: &str, queue: &str) -> Self {
        Self::new(Promise::NeverReaches { exchange: Some(exchange.into()), keys: keys.into() }, queue)
    }

    /// [The same](Self::never_reaches), whichever exchange of the vhost it is published to.
    pub fn never_reaches_from_anywhere(keys: &str, queue: &str) -> Self {
        Self::new(Promise::NeverReaches { exchange: None, keys: keys.into() }, queue)
    }

    /// Whatever is rejected in one queue comes to rest in another.
    pub fn rejected_ends_in(rejected_in: &str, queue: &str) -> Self {
        Self::new(Promise::EndsIn { rejected_in: rejected_in.into() }, queue)
    }

    /// Names the vhost. The default is `/`.
    #[must_use]
    pub fn vhost(self, name: impl Into<String>) -> Self {
        Self { vhost: name.into(), ..self }
    }

    fn new(promise: Promise, queue: &str) -> Self {
        Self { vhost: "/".into(), promise, queue: queue.into() }
    }

    pub(crate) fn has_its_queue_in(&self, topology: &Topology) -> bool {
        topology.queue(&self.vhost, &self.queue).is_some()
    }

    /// Where the promise starts, if it names a place, and then its queue.
    pub(crate) fn subjects(&self, topology: &Topology) -> Vec<Subject> {
        let end = match self.find_queue(topology) {
            Ok(id) => topology[id].subject(),
            Err(_) => Subject::new(SubjectKind::Queue, &self.vhost, &self.queue),
        };
        match &self.promise {
            Promise::Reaches { exchange, .. } | Promise::NeverReaches { exchange: Some(exchange), .. } => {
                vec![Subject::new(SubjectKind::Exchange, &self.vhost, exchange), end]
            }
            Promise::NeverReaches { exchange: None, .. } => vec![end],
            Promise::EndsIn { rejected_in } => vec![Subject::new(SubjectKind::Queue, &self.vhost, rejected_in), end],
        }
    }

    /// Sorts contracts so that those about the same publishes stand together.
    pub(crate) fn publishes(&self) -> impl Ord {
        (&self.vhost, &self.promise)
    }

    /// A name may hold an `@` of its own, so it is read as `queue@vhost` only if the vhost has no such queue.
    pub(super) fn find_queue(&self, topology: &Topology) -> Result<QueueId, TopologyError> {
        topology.find_queue(&self.vhost, &self.queue).or_else(|error| {
            let (name, vhost) = self.queue.rsplit_once('@').ok_or(error)?;
            topology.find_queue(vhost, name)
        })
    }
}
