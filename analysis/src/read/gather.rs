//! Tells the sources apart, and sorts what they hold by cluster.

use std::collections::BTreeMap;

use lagomorph_core::error::{TopologyError, TopologyErrorKind};

use super::document::{Document, Inspector, Kind};
use super::embedded::Embedded;
use super::kubernetes::{self, Manifest};
use super::resources::Resources;
use super::terraform::{self, Moment};
use super::{helm, locate};
use crate::source::Source;
use crate::text;

/// What to call the cluster of the files that name none, where there are several others.
const UNNAMED: &str = "default";

/// What some sources say of one cluster. `T` is what became of a document of definitions, or the like.
pub(super) struct Cluster<T> {
    pub name: Option<String>,
    pub documents: Vec<T>,
    pub resources: Resources,
}

pub(super) struct Gathered<T> {
    /// Those that were given, and then the definitions that are embedded in them.
    pub sources: Vec<Source>,
    /// There is at least one.
    pub clusters: Vec<Cluster<T>>,
    pub has_a_plan: bool,
}

/// How to read the documents that are in RabbitMQ's own format, or in one of ours.
pub(super) struct Gatherer<'a, T> {
    pub inspect: Inspector<'a>,
    pub read: &'a dyn Fn(Document<'_>, Kind) -> Result<T, TopologyError>,
    pub moment: Moment,
}

impl<T> Default for Cluster<T> {
    fn default() -> Self {
        Self { name: None, documents: Vec::new(), resources: Resources::default() }
    }
}

impl<T> Gatherer<'_, T> {
    pub fn gather(&self, mut sources: Vec<Source>) -> Result<Gathered<T>, TopologyError> {
        let mut clusters = BTreeMap::<Option<String>, Cluster<T>>::new();
        let mut manifests = Vec::new();
        let mut embedded = Vec::new();
        let mut strays = Vec::new();
        let mut first_of_a_tool = None;
        let mut has_a_plan = false;
        for (number, source) in (0..).zip(&sources) {
            let document = Document::parse(source, number, self.inspect);
            let (kind, document) = match document.and_then(|document| Ok((document.kind()?, document))) {
                Ok(parsed) => parsed,
                // A repository of manifests has other files too.
                Err(error) if error.kind == TopologyErrorKind::Definitions || source.is_blank() => {
                    strays.push(error);
                    continue;
                }
                Err(error) => return Err(error),
            };
            match kind {
                Kind::Manifests => manifests.extend(Manifest::all_in(&document.into_roots(), number)),
                Kind::HelmValues => {
                    embedded.extend(helm::definitions(&document.root, source).into_iter().map(|own| (None, own)))
                }
                Kind::Terraform => {
                    has_a_plan |= terraform::is_a_plan(&document.root);
                    clusters.entry(None).or_default();
                    for (name, resources) in terraform::read(&document.root.to_value(), number, self.moment) {
                        clusters.entry(name).or_default().resources.append(resources);
                    }
                }
                _ => {
                    clusters.entry(None).or_default().documents.push((self.read)(document, kind)?);
                    continue;
                }
            }
            first_of_a_tool.get_or_insert(number as usize);
        }
        let Some(first) = first_of_a_tool.map(|position| sources[position].clone()) else {
            return match strays.into_iter().next() {
                Some(error) => Err(error),
                None => {
                    Ok(Gathered { sources, clusters: vec![clusters.remove(&None).unwrap_or_default()], has_a_plan })
                }
            };
        };

        let contents = kubernetes::read(&manifests, &sources)?;
        for (name, resource) in contents.resources {
            clusters.entry(name).or_default().resources.declared.push(resource);
        }
        for (name, Embedded { source, is_plainly_meant }) in embedded.into_iter().chain(contents.definitions) {
            match Document::parse(&source, sources.len() as u32, self.inspect) {
                Ok(document) if matches!(document.kind(), Ok(Kind::Definitions)) => {
                    clusters.entry(name).or_default().documents.push((self.read)(document, Kind::Definitions)?);
                }
                Err(error) if is_plainly_meant => return Err(locate::in_host(&source, error)),
                _ => continue,
            }
            sources.push(source);
        }
        if clusters.is_empty() {
            let message =
                "there is no RabbitMQ topology here: no resource of the topology operator, and no definitions";
            return Err(first.error(TopologyErrorKind::Definitions, message));
        }
        let clusters = choose(named(clusters), first.cluster.as_deref())?;
        Ok(Gathered { sources, clusters, has_a_plan })
    }
}

/// What names no cluster is in the only one that is named, if there is only one.
fn named<T>(mut clusters: BTreeMap<Option<String>, Cluster<T>>) -> Vec<Cluster<T>> {
    let unnamed = clusters.remove(&None).unwrap_or_default();
    let mut named = Vec::from_iter(clusters.into_iter().map(|(name, cluster)| Cluster { name, ..cluster }));
    match &mut named[..] {
        [] => named.push(unnamed),
        [only] => {
            only.documents.extend(unnamed.documents);
            only.resources.append(unnamed.resources);
        }
        _ if unnamed.documents.is_empty() && unnamed.resources.is_empty() => {}
        _ => named.push(Cluster { name: Some(UNNAMED.into()), ..unnamed }),
    }
    named
}

fn choose<T>(mut clusters: Vec<Cluster<T>>, asked_for: Option<&str>) -> Result<Vec<Cluster<T>>, TopologyError> {
    let names: Vec<String> = clusters.iter().filter_map(|cluster| cluster.name.clone()).collect();
    let Some(asked_for) = asked_for.filter(|_| !names.is_empty()) else { return Ok(clusters) };
    // A name that is in one namespace alone goes without it.
    let own_name = if names.iter().any(|name| name == asked_for) {
        asked_for
    } else {
        asked_for.rsplit('/').next().unwrap_or(asked_for)
    };
    clusters.retain(|cluster| cluster.name.as_deref() == Some(own_name));
    if clusters.is_empty() {
        let message = format!("there is no cluster `{asked_for}`. The sources are for {}.", text::list(names));
        return Err(TopologyError::new(TopologyErrorKind::Analysis, message));
    }
    Ok(clusters)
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
