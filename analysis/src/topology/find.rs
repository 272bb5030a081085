//! Finds an object by the name that a user gave, or says what they may have meant.

use lagomorph_core::error::{TopologyError, TopologyErrorKind};
use lagomorph_core::model::Gap;
use lagomorph_core::rules::built_in;

use super::Topology;
use super::objects::{Exchange, ExchangeId, Queue, QueueId, VhostId};
use crate::text::did_you_mean;

impl Topology {
    /// Fails, naming the vhosts that there are, unless this is one of them and could be read.
    pub fn require_vhost(&self, name: &str) -> Result<(), TopologyError> {
        self.find_vhost(name)?;
        match self.closure(name) {
            None => Ok(()),
            Some(gap) => Err(absent(format!(
                "vhost `{name}` could not be read: {}. Any permission there is enough, even one that matches no name",
                gap.reason
            ))),
        }
    }

    /// Fails if there are vhosts and none of them could be read.
    pub fn require_some_vhost(&self) -> Result<(), TopologyError> {
        match self.vhosts().next() {
            Some(first) if self.vhosts().all(|name| self.closure(name).is_some()) => self.require_vhost(first),
            _ => Ok(()),
        }
    }

    /// The gap that says that a vhost was closed to the user who took the capture.
    fn closure(&self, vhost: &str) -> Option<&Gap> {
        let mut gaps = self.gaps().iter().filter(|_| self.is_from_broker());
        gaps.find(|gap| gap.section == "queues" && gap.vhost.as_deref() == Some(vhost))
    }

    /// The declared queues of a vhost, in name order.
    pub(crate) fn queue_names(&self, vhost: VhostId) -> impl Iterator<Item = &str> {
        self.queues[self.vhosts[vhost].declared_queues.clone()].iter().map(Queue::name)
    }

    /// The built-in and declared exchanges of a vhost, in a fixed order.
    pub(crate) fn exchange_names(&self, vhost: VhostId) -> impl Iterator<Item = &str> {
        let declared = &self.exchanges[self.vhosts[vhost].declared_exchanges.clone()];
        built_in::EXCHANGES.into_iter().chain(declared.iter().map(Exchange::name))
    }

    pub(crate) fn find_vhost(&self, name: &str) -> Result<VhostId, TopologyError> {
        let known = || format!("The vhosts are {}.", crate::text::list(self.vhosts()));
        self.vhost_ids.get(name).copied().ok_or_else(|| absent(format!("there is no vhost `{name}`. {}", known())))
    }

    /// A sentence that names the vhosts which have something, if any does.
    fn elsewhere(&self, has_it: impl Fn(VhostId) -> bool) -> Option<String> {
        let others = Vec::from_iter(self.vhost_ids.iter().filter(|(_, id)| has_it(**id)).map(|(name, _)| name));
        (!others.is_empty()).then(|| format!("There is one in vhost {}.", crate::text::list(others)))
    }

    pub(crate) fn find_queue(&self, vhost: &str, name: &str) -> Result<QueueId, TopologyError> {
        let id = self.find_vhost(vhost)?;
        let hint = || {
            self.elsewhere(|other| self.queue_in(other, name).is_some())
                .unwrap_or_else(|| did_you_mean(name, self.queue_names(id)))
        };
        self.queue_in(id, name)
            .ok_or_else(|| absent(format!("there is no queue `{name}` in vhost `{vhost}`. {}", hint())))
    }

    pub(crate) fn find_exchange(&self, vhost: &str, name: &str) -> Result<ExchangeId, TopologyError> {
        let id = self.find_vhost(vhost)?;
        let hint = || {
            self.elsewhere(|other| self.exchange_in(other, name).is_some())
                .unwrap_or_else(|| did_you_mean(name, self.exchange_names(id)))
        };
        let found = self
            .exchange_in(id, name)
            .or((name == built_in::spelt_out("")).then_some(self.vhosts[id].default_exchange));
        found.ok_or_else(|| absent(format!("there is no exchange `{name}` in vhost `{vhost}`. {}", hint())))
    }
}

fn absent(message: String) -> TopologyError {
    TopologyError::new(TopologyErrorKind::Analysis, message.trim_end())
}
