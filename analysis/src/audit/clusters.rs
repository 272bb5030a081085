//! Audits several clusters, under one gate.

use super::finding::Audit;
use super::options::AuditOptions;
use crate::clusters::Clusters;
use crate::topology::Topology;

const UNUSED_SUPPRESSION: &str = "unused-suppression";

impl Clusters {
    /// Audits each. Among several, a finding names its [cluster](crate::Finding::cluster).
    pub fn audit(&self, options: &AuditOptions) -> Audit {
        if let [only] = &self.0[..] {
            return only.audit(options);
        }
        let mut all = Audit::default();
        let mut unused = Vec::new();
        for topology in &self.0 {
            let mut own = topology.audit(&self.options_for(topology, options));
            unused.extend(own.findings.extract_if(.., |finding| finding.rule == UNUSED_SUPPRESSION));
            own.all_findings_mut().for_each(|finding| finding.place_in(topology.cluster_name()));
            all.append(own);
        }
        // A suppression is used if any cluster uses it.
        unused.sort_by(|a, b| a.fingerprint.cmp(&b.fingerprint));
        let everywhere =
            unused.chunk_by(|a, b| a.fingerprint == b.fingerprint).filter(|alike| alike.len() >= self.0.len());
        all.findings.extend(everywhere.map(|alike| alike[0].clone()));
        all.sort_gravest_first();
        all
    }

    /// A contract is about the clusters that have its queue. If none has, it is broken in the first.
    pub(crate) fn options_for(&self, topology: &Topology, options: &AuditOptions) -> AuditOptions {
        let is_first = self.0.first().is_none_or(|first| first.cluster_name() == topology.cluster_name());
        let mut own = options.clone();
        own.gate.contracts.retain(|contract| {
            let has_its_queue = |topology: &Topology| contract.value.has_its_queue_in(topology);
            has_its_queue(topology) || (is_first && !self.0.iter().any(has_its_queue))
        });
        own
    }
}
