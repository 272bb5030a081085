//! The options of an audit.

use lagomorph_core::Version;

use super::baseline::Baseline;
use super::finding::Severity;
use crate::gate::Gate;

/// How to audit.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct AuditOptions {
    /// The most structural cycles to list. The default is 100.
    pub max_cycles: usize,
    /// Scales the steps that a search may take before it ends in `search-incomplete`. The default is 1.
    pub effort: f64,
    /// The version that the topology must work on. The default is the gate's, else its own, else 4.2.
    pub target_version: Option<Version>,
    /// Milder findings are [counted](crate::Audit::count) but not listed, which is quicker. The default lists all.
    pub list_from: Severity,
    /// Whether suppressed and known findings are listed [apart](crate::Audit::hidden). The default only counts them.
    pub list_hidden: bool,
    /// Whether a finding [lists](crate::Finding::items) what its message only counts. The default is no.
    pub itemise: bool,
    /// Whether findings get their [`Location`](crate::Location), which costs a second parse. The default is yes.
    pub locate: bool,
    /// Keeps only findings that concern this vhost, or none at all, and searches no further than its shovels lead.
    pub vhost: Option<String>,
    /// Rule levels, suppressions and contracts.
    pub gate: Gate,
    /// Findings to leave out.
    pub baseline: Baseline,
}

impl Default for AuditOptions {
    fn default() -> Self {
        Self {
            max_cycles: 100,
            effort: 1.0,
            target_version: None,
            list_from: Severity::Note,
            list_hidden: false,
            itemise: false,
            locate: true,
            vhost: None,
            gate: Gate::default(),
            baseline: Baseline::default(),
        }
    }
}
