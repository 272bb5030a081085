//! Joins what several sources say, and builds a topology from it.

use std::mem;
use std::sync::Arc;

use lagomorph_core::error::{TopologyError, TopologyErrorKind};
use lagomorph_core::migrate::Unfinished;
use lagomorph_core::model::{DEFAULT_VHOST, Definitions, Gap};
use lagomorph_core::status::Vitals;
use lagomorph_core::{Capture, Version};

use super::cluster::{self, Cluster};
use super::document::{Document, Kind};
use super::gather::{Gathered, Gatherer};
use super::terraform::Moment;
use super::{capture, definitions, duplicates, listing, migrations, part, secrets, stored, vitals};
use crate::clusters::Clusters;
use crate::facts::{Contents, Reading};
use crate::kept_source::KeptSource;
use crate::packed::{PackedBindings, Packing};
use crate::source::Source;
use crate::topology::{NamedCluster, Topology};

impl Topology {
    /// Reads JSON or YAML text of any kind that a [`Source`] can hold.
    pub fn parse(text: &str) -> Result<Self, TopologyError> {
        Loader::new().load([Source::text("input", text)])
    }

    /// Reads a file, or a directory of them.
    pub fn open(path: impl AsRef<std::path::Path>) -> Result<Self, TopologyError> {
        Loader::new().load(Source::open(path, Source::DEFAULT_LIMIT)?)
    }

    /// Reads typed definitions, such as those of an application's [`Design`](lagomorph_core::declare::Design).
    pub fn from_definitions(definitions: &Definitions) -> Result<Self, TopologyError> {
        Loader::new().load_definitions(definitions.clone())
    }

    /// Reads what a client captured.
    pub fn from_capture(capture: &Capture) -> Result<Self, TopologyError> {
        Loader::new().load_capture(capture)
    }
}

/// Builds a [`Topology`] from several sources, or with facts that the sources lack.
///
/// ```
/// # use lagomorph_analysis::{Loader, Source};
/// let file = Source::text("billing.yaml", "queues: [{name: invoices, durable: true}]");
/// let topology = Loader::new().vhost("billing").label("staging").local_host("mq.example").load([file])?;
/// assert!(topology.queue("billing", "invoices").is_some());
/// # Ok::<(), lagomorph_core::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct Loader {
    label: Option<String>,
    vhost: Option<String>,
    local_hosts: Vec<String>,
    base: Option<Arc<Topology>>,
}

impl Loader {
    /// A loader that knows only what the sources say.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names the topology, for reports.
    pub fn label(mut self, label: impl Into<String>) -> Self {
        self.label = Some(label.into());
        self
    }

    /// The vhost of a file that names none. The default is `/`.
    pub fn vhost(mut self, name: impl Into<String>) -> Self {
        self.vhost = Some(name.into());
        self
    }

    /// Confirms that a `host` or `host:port` in a shovel's URI is this cluster.
    pub fn local_host(mut self, host: impl Into<String>) -> Self {
        self.local_hosts.push(host.into());
        self
    }

    /// Takes the sources for a part of a topology, whose objects are added to these or take their place.
    ///
    /// An audit then leaves out the findings that the base has anyway, unless they involve an object of the part.
    pub fn on_top_of(mut self, base: Topology) -> Self {
        self.base = Some(Arc::new(base));
        self
    }

    /// Reads what a client captured. There is no file, so findings have no location.
    pub fn load_capture(self, capture: &Capture) -> Result<Topology, TopologyError> {
        Ok(self.build(capture::read(capture, capture.definitions.clone()), Vec::new()))
    }

    pub(crate) fn load_vitals(self, vitals: &Vitals) -> Topology {
        self.build(vitals::read(vitals), Vec::new())
    }

    /// Reads typed definitions, which must be of one cluster. There is no file, so findings have no location.
    pub fn load_definitions(self, definitions: Definitions) -> Result<Topology, TopologyError> {
        self.load_with_gaps(definitions, &[])
    }

    pub(crate) fn load_with_gaps(self, definitions: Definitions, gaps: &[Gap]) -> Result<Topology, TopologyError> {
        let reading = self.read_definitions(definitions, gaps)?;
        Ok(self.build(reading, Vec::new()))
    }

    fn read_definitions(&self, definitions: Definitions, gaps: &[Gap]) -> Result<Reading, TopologyError> {
        if let Err(error) = definitions.require_one_cluster() {
            return Err(TopologyError::new(TopologyErrorKind::Validation, error.to_string()));
        }
        let reading = Reading { definitions, ..Reading::default() };
        let mut reading = definitions::read(reading, self.usual_vhost());
        reading.facts.gaps = gaps.to_vec();
        // Only a joined topology names the cluster of each object.
        reading.move_to(None, 0);
        Ok(reading)
    }

    /// Reads sources of any kind as one cluster, to [join](Topology::join) it with others.
    ///
    /// Of manifests or a Terraform plan that are for several clusters, it takes the one of this name.
    pub fn read_cluster(
        self,
        name: &str,
        sources: impl IntoIterator<Item = Source>,
    ) -> Result<NamedCluster, TopologyError> {
        let Gathered { sources, mut clusters, .. } = self.gather(sources.into_iter().collect(), Moment::Wanted)?;
        if clusters.len() > 1 {
            clusters = cluster::choose(clusters, Some(name))?;
        }
        let contents = merged(clusters.pop().unwrap_or_default(), &sources)?;
        Ok(KeptSource::with_all(sources, |kept| NamedCluster::new(name, self.complete(contents, &kept), kept)))
    }

    /// The same for what a client captured.
    pub fn read_captured_cluster(self, name: &str, capture: &Capture) -> NamedCluster {
        let reading = capture::read(capture, capture.definitions.clone());
        NamedCluster::new(name, self.complete(reading, &[]), Vec::new())
    }

    /// The same for typed definitions.
    pub fn read_defined_cluster(self, name: &str, definitions: Definitions) -> Result<NamedCluster, TopologyError> {
        let reading = self.read_definitions(definitions, &[])?;
        Ok(NamedCluster::new(name, self.complete(reading, &[]), Vec::new()))
    }

    /// Reads sources of any kind that are for one cluster. A stored topology must be by itself.
    pub fn load(self, sources: impl IntoIterator<Item = Source>) -> Result<Topology, TopologyError> {
        self.load_clusters(sources)?.into_only()
    }

    /// The same for sources that may be for several clusters, as Kubernetes manifests can.
    pub fn load_clusters(self, sources: impl IntoIterator<Item = Source>) -> Result<Clusters, TopologyError> {
        let gathered = self.gather(sources.into_iter().collect(), Moment::Wanted)?;
        self.build_each(gathered)
    }

    /// The clusters before and after a Terraform plan, to [compare](Clusters::diff_with) them.
    pub fn load_change(self, plan: &[Source]) -> Result<(Clusters, Clusters), TopologyError> {
        let before = self.gather(plan.to_vec(), Moment::Before)?;
        if !before.has_a_plan {
            let message =
                "a second source is needed to compare this with; only a Terraform plan can be compared by itself";
            return Err(before.sources[0].error(TopologyErrorKind::Definitions, message));
        }
        Ok((self.build_each(before)?, self.build_each(self.gather(plan.to_vec(), Moment::After)?)?))
    }

    fn gather(&self, sources: Vec<Source>, moment: Moment) -> Result<Gathered<(Kind, Contents)>, TopologyError> {
        if sources.is_empty() {
            return Err(TopologyError::new(TopologyErrorKind::Load, "there is nothing to load: no source was given"));
        }
        let is_alone = sources.len() == 1;
        let read = |document: Document<'_>, kind| {
            let source = document.source;
            let reading = match kind {
                Kind::Capture => capture::read(&capture::parse(source)?, document.reading.definitions),
                Kind::Listing => listing::read(&document.root),
                Kind::SavedPlan => return Err(document.is_only_to_be_applied()),
                Kind::StoredTopology if is_alone => stored::read(source)?,
                Kind::StoredTopology => {
                    let message = "a stored topology cannot be combined with other files; name it alone, or use the files that it was made from";
                    return Err(source.error(TopologyErrorKind::Validation, message));
                }
                _ => definitions::read(document.reading, self.usual_vhost()),
            };
            let has_sections = !matches!(kind, Kind::Listing | Kind::StoredTopology);
            let packed = if has_sections { document.packed } else { PackedBindings::default() };
            Ok((kind, Contents { reading, packed }))
        };
        Gatherer { inspect: &|_, _| None, read: &read, moment, packing: Packing::On }.gather(sources)
    }

    fn build_each(&self, mut gathered: Gathered<(Kind, Contents)>) -> Result<Clusters, TopologyError> {
        if self.base.is_some() {
            gathered.clusters = vec![gathered.take_only_cluster()?];
        }
        let mut clusters = Vec::new();
        for cluster in gathered.clusters {
            clusters.push(merged(cluster, &gathered.sources)?);
        }
        Ok(KeptSource::with_all(gathered.sources, |kept| {
            Clusters(clusters.into_iter().map(|all| self.clone().build(all, kept.clone())).collect())
        }))
    }

    fn usual_vhost(&self) -> &str {
        self.vhost.as_deref().unwrap_or(DEFAULT_VHOST)
    }

    fn build(self, contents: impl Into<Contents>, sources: Vec<KeptSource>) -> Topology {
        Topology::build(self.complete(contents, &sources), sources)
    }

    /// Takes out what a topology must not hold, and adds what the loader was told.
    fn complete(self, contents: impl Into<Contents>, sources: &[KeptSource]) -> Contents {
        let Contents { mut reading, mut packed } = contents.into();
        // Laying a part on a base and setting a migration aside both change bindings, which takes their model.
        if self.base.is_some() || !Unfinished::find(&reading.definitions).is_empty() {
            mem::take(&mut packed).unpack_into(&mut reading.definitions.bindings);
        }
        migrations::take_out(&mut reading);
        duplicates::remove(&mut reading);
        if let Some(base) = &self.base {
            let mut whole = part::make_room_for(&mut reading, base, &self.local_hosts);
            merge(&mut whole, reading);
            reading = whole;
            duplicates::remove(&mut reading);
        }
        secrets::remove(&mut reading, sources);
        reading.facts.terse_entries.sort();
        reading.facts.label = self.label.or(reading.facts.label);
        reading.facts.local_hosts.extend(self.local_hosts);
        Contents { reading, packed }
    }
}

/// All that the sources say of one cluster.
fn merged(
    Cluster { name, documents, resources }: Cluster<(Kind, Contents)>,
    sources: &[Source],
) -> Result<Contents, TopologyError> {
    if resources.is_empty() && !documents.is_empty() && documents.iter().all(|(kind, _)| *kind == Kind::Listing) {
        let message = "this is not RabbitMQ definitions: a list of queues or exchanges has no bindings or policies; put it in a directory beside an export of the definitions";
        return Err(sources[0].error(TopologyErrorKind::Definitions, message));
    }
    let mut all = Contents::from(resources.read());
    all.reading.facts.cluster_name = name;
    for (_, own) in documents {
        merge(&mut all.reading, own.reading);
        all.packed.append(own.packed);
    }
    Ok(all)
}

fn merge(all: &mut Reading, Reading { mut definitions, facts: own }: Reading) {
    let versions = [all.definitions.rabbit_version.take(), definitions.rabbit_version.take()];
    all.definitions.rabbit_version = versions.into_iter().flatten().max_by_key(|text| text.parse::<Version>().ok());
    all.definitions.append(definitions);

    let facts = &mut all.facts;
    facts.label = facts.label.take().or(own.label);
    facts.cluster_id = facts.cluster_id.take().or(own.cluster_id);
    facts.cluster_name = facts.cluster_name.take().or(own.cluster_name);
    facts.form = facts.form.max(own.form);
    facts.per_vhost |= own.per_vhost;
    facts.local_hosts.extend(own.local_hosts);
    facts.gaps.extend(own.gaps);
    facts.observations.extend(own.observations);
    facts.remarks.extend(own.remarks);
    facts.migrations.extend(own.migrations);
    facts.passwords.extend(own.passwords);
    facts.hand_written_parameters.extend(own.hand_written_parameters);
    facts.passwords_in_uris.extend(own.passwords_in_uris);
    facts.terse_entries.extend(own.terse_entries);
    facts.anchors.extend(own.anchors);
    facts.replacements.extend(own.replacements);
}
