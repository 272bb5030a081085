//! Compares several clusters, each with its namesake.

use lagomorph_core::error::TopologyError;
use lagomorph_core::model::Gap;

use super::Diff;
use crate::audit::AuditOptions;
use crate::clusters::Clusters;
use crate::facts::Reading;
use crate::scope::routing_gaps_of;
use crate::topology::Topology;

impl Clusters {
    /// Compares the clusters of one name, or the only one of each side. It fails if it cannot tell which go together.
    pub fn diff_with(&self, after: &Self, options: &AuditOptions) -> Result<Diff, TopologyError> {
        match (&self.0[..], &after.0[..]) {
            ([old], [new]) => return Ok(old.diff_with(new, options)),
            ([only], _) if !after.may_follow(only) => return Err(after.are_too_many()),
            (_, [only]) if !self.may_follow(only) => return Err(self.are_too_many()),
            _ => {}
        }
        let nothing = Topology::build(Reading::default(), Vec::new());
        let added = after.0.iter().filter(|new| self.namesake_of(new).is_none());
        let mut all = Diff::default();
        for topology in self.0.iter().chain(added) {
            let [old, new] = [self, after].map(|side| side.namesake_of(topology).unwrap_or(&nothing));
            let mut own = old.diff_with(new, &self.options_for(topology, options));
            for finding in own.added_findings.iter_mut().chain(&mut own.removed_findings) {
                finding.place_in(topology.cluster_name());
            }
            own.effects.iter_mut().for_each(|effect| effect.cluster = topology.cluster_name().map(Into::into));
            all.truncated |= own.truncated;
            all.effects.extend(own.effects);
            all.added_findings.extend(own.added_findings);
            all.removed_findings.extend(own.removed_findings);
        }
        all.effects.sort_by_key(|effect| effect.kind);
        Ok(all)
    }

    /// The [gaps](Topology::diff_gaps) that may hide an effect from a diff, each once.
    pub fn diff_gaps<'a>(&'a self, after: &'a Self, vhost: Option<&str>) -> Vec<&'a Gap> {
        routing_gaps_of(self.0.iter().chain(&after.0), vhost)
    }

    fn may_follow(&self, other: &Topology) -> bool {
        self.namesake_of(other).is_some() || other.is_empty()
    }

    fn namesake_of(&self, other: &Topology) -> Option<&Topology> {
        self.0.iter().find(|own| own.cluster_name() == other.cluster_name())
    }
}
