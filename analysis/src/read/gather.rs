//! Tells the sources apart, and sorts what they hold by cluster.

use std::collections::BTreeMap;

use lagomorph_core::error::{TopologyError, TopologyErrorKind};

use super::cluster::{self, Cluster};
use super::document::{Document, Kind};
use super::embedded::Embedded;
use super::intake::{Inspector, Manner};
use super::kubernetes::{self, Manifest};
use super::terraform::{self, Moment};
use super::{helm, locate};
use crate::packed::Packing;
use crate::source::Source;

pub(super) struct Gathered<T> {
    /// Those that were given, and then the definitions that are embedded in them.
    pub sources: Vec<Source>,
    /// There is at least one.
    pub clusters: Vec<Cluster<T>>,
    pub has_a_plan: bool,
    /// Whether some objects may be for any of several clusters.
    pub has_unassigned: bool,
}

/// How to read the documents that are in RabbitMQ's own format, or in one of ours.
pub(super) struct Gatherer<'a, T> {
    pub inspect: Inspector<'a>,
    pub read: &'a dyn Fn(Document<'_>, Kind) -> Result<T, TopologyError>,
    pub moment: Moment,
    pub packing: Packing,
}

/// What the sources have given so far.
struct Harvest<T> {
    clusters: BTreeMap<Option<String>, Cluster<T>>,
    manifests: Vec<Manifest>,
    embedded: Vec<(Option<String>, Embedded)>,
    /// The files that seem to be other software's. They count only if no manifest or the like has a topology.
    strays: Vec<Result<T, TopologyError>>,
    first_of_a_tool: Option<Source>,
    has_a_plan: bool,
}

impl<T> Gatherer<'_, T> {
    pub fn gather(&self, mut sources: Vec<Source>) -> Result<Gathered<T>, TopologyError> {
        let mut harvest = Harvest {
            clusters: BTreeMap::new(),
            manifests: Vec::new(),
            embedded: Vec::new(),
            strays: Vec::new(),
            first_of_a_tool: None,
            has_a_plan: false,
        };
        for (number, source) in (0..).zip(&sources) {
            self.sort(source, number, &mut harvest)?;
        }
        let Harvest { mut clusters, manifests, mut embedded, strays, first_of_a_tool, has_a_plan } = harvest;
        let contents = kubernetes::read(&manifests, &sources)?;
        embedded.extend(contents.definitions);
        if contents.resources.is_empty() && embedded.is_empty() && !has_a_plan {
            for stray in strays {
                clusters.entry(None).or_default().documents.push(stray?);
            }
        }
        for (name, resource) in contents.resources {
            clusters.entry(name).or_default().resources.declared.push(resource);
        }
        for (name, own) in embedded {
            if let Some(document) = self.read_embedded(&own, sources.len() as u32)? {
                clusters.entry(name).or_default().documents.push(document);
                sources.push(own.source);
            }
        }
        for (name, version) in contents.versions {
            clusters.entry(name).and_modify(|cluster| cluster.resources.version = Some(version));
        }
        if let Some(first) = first_of_a_tool.as_ref().filter(|_| clusters.is_empty()) {
            let message = "there is no RabbitMQ topology here: no resource of the topology operator, and no definitions; name the manifests that have kinds such as `Queue`, or a definitions file";
            return Err(first.error(TopologyErrorKind::Definitions, message));
        }
        let clusters = cluster::named(clusters);
        let has_unassigned =
            clusters.len() > 1 && clusters.iter().any(|own| own.name.as_deref() == Some(cluster::UNNAMED));
        let clusters = cluster::choose(clusters, first_of_a_tool.as_ref().and_then(|first| first.cluster.as_deref()))?;
        Ok(Gathered { sources, clusters, has_a_plan, has_unassigned })
    }

    fn parse<'s>(&self, source: &'s Source, number: u32) -> Result<Document<'s>, TopologyError> {
        Document::parse(source, Manner { source: number, inspect: self.inspect, packing: self.packing })
    }

    fn sort(&self, source: &Source, number: u32, harvest: &mut Harvest<T>) -> Result<(), TopologyError> {
        let document = self.parse(source, number);
        let (kind, document) = match document.and_then(|document| Ok((document.kind()?, document))) {
            Ok(parsed) => parsed,
            Err(error) if speaks_of_rabbitmq(source) => return Err(error),
            Err(error) => {
                harvest.strays.push(Err(error));
                return Ok(());
            }
        };
        match kind {
            Kind::Manifests => harvest.manifests.extend(Manifest::all_in(&document.into_roots(), number)),
            Kind::HelmValues => {
                let found = helm::definitions(&document.root, source, 0, &[]);
                harvest.embedded.extend(found.into_iter().map(|own| (None, own)));
            }
            Kind::Terraform => {
                harvest.has_a_plan |= terraform::is_a_plan(&document.root);
                harvest.clusters.entry(None).or_default();
                let clusters = terraform::read(&document.root.to_value(), number, self.moment);
                for (name, resources) in clusters.map_err(|why| source.error(TopologyErrorKind::Validation, why))? {
                    harvest.clusters.entry(name).or_default().resources.append(resources);
                }
            }
            Kind::Definitions if is_a_charts_values(source) || document.has_only_names_of_users() => {
                harvest.strays.push((self.read)(document, kind));
                return Ok(());
            }
            _ => {
                harvest.clusters.entry(None).or_default().documents.push((self.read)(document, kind)?);
                return Ok(());
            }
        }
        harvest.first_of_a_tool.get_or_insert_with(|| source.clone());
        Ok(())
    }

    fn read_embedded(&self, embedded: &Embedded, number: u32) -> Result<Option<T>, TopologyError> {
        match self.parse(&embedded.source, number) {
            Ok(document) if matches!(document.kind(), Ok(Kind::Definitions)) => {
                (self.read)(document, Kind::Definitions).map(Some)
            }
            Err(error) if embedded.is_plainly_meant => Err(locate::in_host(&embedded.source, error)),
            _ => Ok(None),
        }
    }
}

/// Such a file is never passed over, since a plan would prune what it was meant to declare.
fn speaks_of_rabbitmq(source: &Source) -> bool {
    const WORDS: [&str; 8] = [
        "rabbitmqClusterReference",
        "rabbitmq.com/",
        "vhost",
        "durable",
        "destination_type",
        "apply-to",
        "\"definition\"",
        " definition:",
    ];
    !is_a_charts_values(source) && WORDS.iter().any(|word| source.text.contains(word))
}

fn is_a_charts_values(source: &Source) -> bool {
    source.name.rsplit(['/', '\\']).next().is_some_and(|name| name.starts_with("values"))
}

impl<T> Gathered<T> {
    pub fn take_only_cluster(&mut self) -> Result<Cluster<T>, TopologyError> {
        if self.clusters.len() > 1 {
            return Err(TopologyError::several_clusters(
                self.clusters.iter().filter_map(|cluster| cluster.name.as_deref()),
            ));
        }
        Ok(self.clusters.pop().unwrap_or_default())
    }
}

impl Source {
    /// Whether the sources say which cluster they are for, so that [`in_cluster`](Self::in_cluster) has a choice to make.
    pub fn name_their_clusters(sources: &[Self]) -> Result<bool, TopologyError> {
        let gatherer =
            Gatherer { inspect: &|_, _| None, read: &|_, _| Ok(()), moment: Moment::Wanted, packing: Packing::On };
        Ok(gatherer.gather(sources.to_vec())?.clusters.iter().any(|cluster| cluster.name.is_some()))
    }
}
