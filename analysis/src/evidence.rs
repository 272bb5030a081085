//! The traces that show an audit's findings, short enough to put in a report.

use crate::audit::{Audit, Finding};
use crate::topology::Topology;
use crate::trace::{Trace, Tracer};

/// The most hops that one finding's trace keeps.
const MOST_HOPS: usize = 100;
/// All findings share these steps, so that many wide witnesses do not make the work quadratic.
const ALL_STEPS: usize = 1_000_000;
const MOST_STEPS_EACH: usize = ALL_STEPS / 10;

/// Traces the witnesses of one audit, at a cost that is bounded however many they are.
///
/// ```
/// # use lagomorph_analysis::{AuditOptions, End, Evidence, Topology};
/// let topology = Topology::parse("queues: [{name: orders, arguments: {x-dead-letter-exchange: gone}}]")?;
/// let audit = topology.audit(&AuditOptions::default());
/// let trace = Evidence::new(&topology, &audit).of(&audit.findings[0]).unwrap();
/// assert!(trace.hops.iter().any(|hop| hop.end == Some(End::Dropped)));
/// # Ok::<(), lagomorph_core::Error>(())
/// ```
#[derive(Debug)]
pub struct Evidence<'a> {
    tracer: Tracer<'a>,
    steps_each: usize,
}

impl<'a> Evidence<'a> {
    /// For the findings of this audit of this topology.
    pub fn new(topology: &'a Topology, audit: &Audit) -> Self {
        let share = ALL_STEPS / (audit.findings.len() + audit.hidden.len()).max(1);
        Self { tracer: Tracer::new(topology), steps_each: share.clamp(MOST_HOPS, MOST_STEPS_EACH) }
    }

    /// The trace of a finding's witness, if it has one, cut to the 100 hops that bear most on the finding.
    pub fn of(&self, finding: &Finding) -> Option<Trace> {
        let mut trace = self.tracer.trace(finding.witness.as_ref()?, self.steps_each).ok()?;
        trace.abridge(&finding.subjects, MOST_HOPS);
        Some(trace)
    }
}
