//! Finds an object by the name that a user gave, or says what they may have meant.

use std::collections::BTreeSet;
use std::fmt;

use lagomorph_core::error::{TopologyError, TopologyErrorKind};
use lagomorph_core::model::{Subject, SubjectKind};
use lagomorph_core::rules::built_in;

use super::Topology;
use super::cluster::Cluster;
use super::objects::{Exchange, ExchangeId, Queue, QueueId, VhostId};
use crate::text::{self, did_you_mean};

impl Topology {
    /// Fails, naming the vhosts that there are, unless this is one of them and could be read.
    pub fn require_vhost(&self, name: &str) -> Result<(), TopologyError> {
        let having = self.in_view().iter().filter(|cluster| cluster.vhost_ids.contains_key(name));
        let verdict = having.map(|cluster| require_open(cluster, name)).reduce(Result::or);
        verdict.unwrap_or_else(|| Err(no_vhost(self.in_view(), name)))
    }

    /// Fails if a cluster has vhosts and none of them could be read.
    pub fn require_some_vhost(&self) -> Result<(), TopologyError> {
        for cluster in &self.clusters {
            cluster.vhosts().map(|name| require_open(cluster, name)).reduce(Result::or).transpose()?;
        }
        Ok(())
    }

    /// The vhosts of this name, of which each cluster may have one.
    pub(crate) fn vhosts_called(&self, name: &str) -> impl Iterator<Item = VhostId> {
        self.clusters.iter().filter_map(move |cluster| cluster.vhost_ids.get(name).copied())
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

    pub(crate) fn find_queue(&self, vhost: &str, name: &str) -> Result<QueueId, TopologyError> {
        self.find_queue_among(self.in_view(), vhost, name)
    }

    pub(crate) fn find_exchange(&self, vhost: &str, name: &str) -> Result<ExchangeId, TopologyError> {
        self.find_exchange_among(self.in_view(), vhost, name)
    }

    pub(crate) fn find_vhost_among(&self, clusters: &[Cluster], name: &str) -> Result<VhostId, TopologyError> {
        let found = only_one(clusters, name, format_args!("a vhost `{name}`"), Some)?;
        found.ok_or_else(|| no_vhost(clusters, name))
    }

    pub(crate) fn find_queue_among(
        &self,
        clusters: &[Cluster],
        vhost: &str,
        name: &str,
    ) -> Result<QueueId, TopologyError> {
        let find = |vhost| self.queue_in(vhost, name);
        let found = only_one(clusters, vhost, format_args!("a queue `{name}`"), find)?;
        found.ok_or_else(|| {
            let wanted = Subject::new(SubjectKind::Queue, vhost, name);
            self.no_object(clusters, &wanted, |vhost| find(vhost).is_some())
        })
    }

    pub(crate) fn find_exchange_among(
        &self,
        clusters: &[Cluster],
        vhost: &str,
        name: &str,
    ) -> Result<ExchangeId, TopologyError> {
        let is_default = name == built_in::spelt_out("");
        let find = |vhost| self.exchange_in(vhost, name).or(is_default.then_some(self.vhosts[vhost].default_exchange));
        let found = only_one(clusters, vhost, format_args!("an exchange `{}`", built_in::spelt_out(name)), find)?;
        found.ok_or_else(|| {
            let wanted = Subject::new(SubjectKind::Exchange, vhost, name);
            self.no_object(clusters, &wanted, |vhost| find(vhost).is_some())
        })
    }

    /// Says that these clusters lack a queue or an exchange, and where there is one, or what was meant.
    fn no_object(&self, clusters: &[Cluster], wanted: &Subject, has_it: impl Fn(VhostId) -> bool) -> TopologyError {
        let Subject { kind, name, .. } = wanted;
        let vhost = wanted.home().unwrap_or_default();
        let searched = Vec::from_iter(clusters.iter().filter_map(|cluster| cluster.vhost_ids.get(vhost).copied()));
        if searched.is_empty() {
            return no_vhost(clusters, vhost);
        }
        let hint = self.elsewhere(has_it).unwrap_or_else(|| match kind {
            SubjectKind::Queue => did_you_mean(name, searched.iter().flat_map(|&id| self.queue_names(id))),
            _ => did_you_mean(name, searched.iter().flat_map(|&id| self.exchange_names(id))),
        });
        absent(format!("there is no {kind} `{name}` in vhost `{vhost}`{}. {hint}", suffix(clusters)))
    }

    /// A sentence that names the vhosts which have something, if any does.
    fn elsewhere(&self, has_it: impl Fn(VhostId) -> bool) -> Option<String> {
        let mut places = Vec::new();
        for cluster in &self.clusters {
            let vhosts = Vec::from_iter(cluster.vhost_ids.iter().filter(|(_, id)| has_it(**id)).map(|(name, _)| name));
            if !vhosts.is_empty() {
                places.push(format!("in vhost {}{}", text::list(vhosts), cluster.suffix()));
            }
        }
        (!places.is_empty()).then(|| format!("There is one {}.", places.join(", and ")))
    }
}

/// What `find` gives in the vhost of this name. It fails if several of the clusters have such a thing.
fn only_one<T>(
    clusters: &[Cluster],
    vhost: &str,
    what: fmt::Arguments<'_>,
    find: impl Fn(VhostId) -> Option<T>,
) -> Result<Option<T>, TopologyError> {
    let find_in = |cluster: &Cluster| find(*cluster.vhost_ids.get(vhost)?);
    let mut found = clusters.iter().filter_map(find_in);
    let first = found.next();
    if found.next().is_none() {
        return Ok(first);
    }
    let names = text::list(clusters.iter().filter(|cluster| find_in(cluster).is_some()).filter_map(Cluster::name));
    Err(TopologyError::new(TopologyErrorKind::SeveralClusters, format!("the clusters {names} each have {what}")))
}

/// Fails if a gap says that the vhost was closed to the user who took the capture.
fn require_open(cluster: &Cluster, vhost: &str) -> Result<(), TopologyError> {
    let mut gaps = cluster.facts.gaps.iter().filter(|_| cluster.is_from_broker());
    match gaps.find(|gap| gap.section == "queues" && gap.vhost.as_deref() == Some(vhost)) {
        None => Ok(()),
        Some(gap) => Err(absent(format!(
            "vhost `{vhost}`{} could not be read: {}. Any permission there is enough, even one that matches no name",
            cluster.suffix(),
            gap.reason
        ))),
    }
}

fn no_vhost(clusters: &[Cluster], name: &str) -> TopologyError {
    let known = text::list(BTreeSet::from_iter(clusters.iter().flat_map(Cluster::vhosts)));
    absent(format!("there is no vhost `{name}`{}. The vhosts are {known}.", suffix(clusters)))
}

/// The words that say which cluster was searched, if only one of the joined ones was.
fn suffix(clusters: &[Cluster]) -> String {
    if let [only] = clusters { only.suffix() } else { String::new() }
}

fn absent(message: String) -> TopologyError {
    TopologyError::new(TopologyErrorKind::Analysis, message.trim_end())
}
