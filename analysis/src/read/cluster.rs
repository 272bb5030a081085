//! What some sources say of each cluster, and which of those is meant.

use std::collections::BTreeMap;

use lagomorph_core::error::{TopologyError, TopologyErrorKind};

use super::resources::Resources;
use crate::text;

/// What to call the cluster of the files that name none, where there are several others.
pub(super) const UNNAMED: &str = "default";

/// `T` is what became of a document of definitions, or the like.
pub(super) struct Cluster<T> {
    pub name: Option<String>,
    pub documents: Vec<T>,
    pub resources: Resources,
}

impl<T> Default for Cluster<T> {
    fn default() -> Self {
        Self { name: None, documents: Vec::new(), resources: Resources::default() }
    }
}

/// What names no cluster is in the only one that is named, if there is only one.
pub(super) fn named<T>(mut clusters: BTreeMap<Option<String>, Cluster<T>>) -> Vec<Cluster<T>> {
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

pub(super) fn choose<T>(
    mut clusters: Vec<Cluster<T>>,
    asked_for: Option<&str>,
) -> Result<Vec<Cluster<T>>, TopologyError> {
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
