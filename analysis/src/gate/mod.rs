//! A team's own rules for an audit, as `lagomorph.toml` states them.

mod checker;
mod contract;
mod file;
mod never;
mod only;
mod reaches;
mod search;
mod suppressions;
mod verdict;
mod wording;

use std::collections::BTreeMap;

pub(crate) use checker::Checker;
pub use contract::Contract;
use lagomorph_core::Version;
use lagomorph_core::error::Position;
use lagomorph_core::provision::Ownership;
pub(crate) use suppressions::{Suppression, Suppressor};
pub use verdict::Verdict;

/// Rule levels, suppressions and contracts. The default changes nothing.
///
/// ```
/// # use lagomorph_analysis::{AuditOptions, Gate, Source, Topology};
/// let mut options = AuditOptions::default();
/// options.gate = Gate::from_source(&Source::text("lagomorph.toml", "rules.default-user = 'off'"))?;
/// assert!(Topology::parse("users: [{name: guest, tags: []}]")?.audit(&options).findings.is_empty());
/// # Ok::<(), lagomorph_core::Error>(())
/// ```
#[derive(Debug, Clone, Default)]
pub struct Gate {
    pub(crate) file: String,
    local_hosts: Vec<String>,
    clusters: Vec<ClusterSettings>,
    ownership: Ownership,
    pub(crate) target_version: Option<Version>,
    levels: BTreeMap<String, Placed<Level>>,
    pub(crate) suppressions: Vec<Suppression>,
    pub(crate) contracts: Vec<Placed<Contract>>,
}

/// What the file says of one cluster, under `[clusters.NAME]`.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct ClusterSettings {
    /// Its name.
    pub name: String,
    /// A path from the file's directory, or a broker's URL.
    pub source: Option<String>,
    /// The [hosts](crate::NamedCluster::host) by which URIs name it.
    pub hosts: Vec<String>,
    /// The vhost of those of its files that name none.
    pub vhost: Option<String>,
}

impl std::fmt::Debug for ClusterSettings {
    /// Leaves out the source, which may hold a login.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ClusterSettings").field("name", &self.name).field("hosts", &self.hosts).finish_non_exhaustive()
    }
}

/// Something that the file says, and where it says it.
#[derive(Debug, Clone)]
pub(crate) struct Placed<T> {
    pub value: T,
    pub position: Position,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Level {
    Off,
    Note,
    Warning,
    Error,
}

impl Gate {
    /// The hosts to [confirm as local](crate::Loader::local_host) when the topology is loaded.
    pub fn local_hosts(&self) -> &[String] {
        &self.local_hosts
    }

    /// The clusters to [join](crate::Topology::join), in name order.
    pub fn clusters(&self) -> &[ClusterSettings] {
        &self.clusters
    }

    /// What the project's desired state manages.
    pub fn ownership(&self) -> &Ownership {
        &self.ownership
    }

    /// Whether this can be a local host. A URI would match no shovel, and its login would be printed with every witness.
    pub fn is_host(text: &str) -> bool {
        !text.contains(['/', '@'])
    }

    /// The level that the file gives a rule, if any.
    pub(crate) fn level(&self, rule: &str) -> Option<Level> {
        self.levels.get(rule).map(|level| level.value)
    }

    /// Each mention of a rule's id.
    pub(crate) fn named_rules(&self) -> impl Iterator<Item = Placed<&str>> {
        let levelled = self.levels.iter().map(|(id, level)| Placed { value: id.as_str(), position: level.position });
        let suppressed =
            self.suppressions.iter().map(|own| Placed { value: own.rule.as_str(), position: own.position });
        levelled.chain(suppressed)
    }
}
