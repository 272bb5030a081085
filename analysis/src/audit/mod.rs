//! Runs every rule over a topology.
//!
//! A rule reads a `Context` and reports each `Violation`, which is a struct of facts. `Findings` sifts those through the
//! gate and the baseline, and puts into words only the ones that will be listed.

mod baseline;
mod clusters;
mod context;
mod edits;
mod finding;
mod findings;
mod next_step;
mod options;
mod purview;
mod remarks;
mod rule;
mod rules;
mod scoped;
mod status;
mod traffic;
mod violation;

use std::sync::Arc;

pub use baseline::Baseline;
pub(crate) use baseline::BaselineIndex;
use context::Context;
pub use finding::{Audit, Finding, Hidden, HiddenBy, Severity, Skipped, Work};
use findings::{Findings, Tally};
use lagomorph_core::Version;
use lagomorph_core::error::{TopologyError, TopologyErrorKind};
pub use next_step::NextStep;
pub use options::AuditOptions;
use purview::Purview;
pub use rule::Rule;
use rules::Lane;
pub use status::Status;
use traffic::Traffic;

use crate::facts::Base;
use crate::gate::{Gate, Placed};
use crate::read::locate;
use crate::routing::Router;
use crate::source::Source;
use crate::text::Set;
use crate::topology::Topology;

impl Topology {
    /// Runs every rule.
    ///
    /// ```
    /// # use lagomorph_analysis::{AuditOptions, Topology};
    /// let topology = Topology::parse("queues: [{name: orders, arguments: {x-dead-letter-exchange: dlx}}]")?;
    /// assert_eq!(topology.audit(&AuditOptions::default()).findings[0].rule, "dangling-route");
    /// # Ok::<(), lagomorph_core::Error>(())
    /// ```
    pub fn audit(&self, options: &AuditOptions) -> Audit {
        self.audit_sparing(&Set::default(), &Arc::new(Router::new(self)), options)
    }

    /// An audit that says nothing reliable about these vhosts. `router` is this topology's.
    pub(crate) fn audit_sparing(&self, vhosts: &Set<&str>, router: &Arc<Router<'_>>, options: &AuditOptions) -> Audit {
        let target = options.target_version.or(options.gate.target_version);
        let rebuilt = target.and_then(|version| self.rebuilt_on(version));
        let topology = rebuilt.as_ref().unwrap_or(self);
        // The notes of a part can be counted only once those of its base are taken away.
        let listing_all =
            self.home().facts.base.as_ref().map(|_| AuditOptions { list_from: Severity::Note, ..options.clone() });
        let purview = Purview::new(topology, options.vhost.as_deref(), vhosts);
        let baseline = BaselineIndex::new(&options.baseline);
        let run = Run { topology, target, purview, options: listing_all.as_ref().unwrap_or(options), baseline };
        let mut audit = match &rebuilt {
            Some(rebuilt) => run.audit(&Arc::new(Router::new(rebuilt))),
            None => run.audit(router),
        };
        if let Some(base) = &self.home().facts.base {
            leave_out_what_was_there(&mut audit, base, options);
        }
        if options.locate {
            let spots: Vec<_> = audit.all_findings_mut().map(|finding| finding.spot.as_ref()).collect();
            let source_at = |number: usize| topology.sources.get(number)?.recall();
            let locations = locate::locations(source_at, |place| topology.anchor(Some(place)), &spots);
            for (finding, location) in audit.all_findings_mut().zip(locations) {
                finding.location = location.or(finding.location.take());
            }
        }
        audit
    }
}

/// Keeps the findings that a part brings about or is involved in. A broken contract is always the part's concern.
fn leave_out_what_was_there(audit: &mut Audit, base: &Base, options: &AuditOptions) {
    let of_base = AuditOptions { list_from: Severity::Note, list_hidden: false, locate: false, ..options.clone() };
    let known = Baseline::from_findings(&Topology::build(base.alone.clone(), Vec::new()).audit(&of_base).findings);
    let known = BaselineIndex::new(&known);
    let was_there = |finding: &mut Finding| {
        let is_involved = finding.is_of_the_gate() || finding.subjects.iter().any(|own| base.part.contains(own));
        !is_involved && known.knows(finding.rule, &finding.aspect, &finding.subjects, finding.severity)
    };
    for finding in audit.findings.extract_if(.., was_there) {
        audit.in_base += 1;
        if options.list_hidden {
            audit.hidden.push(Hidden { finding, by: HiddenBy::Base });
        }
    }
    audit.sort_gravest_first();
    for unlisted in audit.findings.extract_if(.., |finding| finding.severity < options.list_from) {
        *audit.unlisted.entry(unlisted.severity).or_default() += 1;
    }
}

/// What all the lanes of one audit share.
struct Run<'a> {
    topology: &'a Topology,
    target: Option<Version>,
    purview: Purview,
    options: &'a AuditOptions,
    baseline: BaselineIndex<'a>,
}

impl Run<'_> {
    fn audit(&self, router: &Arc<Router<'_>>) -> Audit {
        let regions = &self.purview.regions;
        let follow = || Traffic::of(router, regions, self.options.effort);
        let judge_routes = |traffic| {
            let tally = self.lane(Lane::Routes, &self.context(&traffic), Tally::default());
            (traffic, tally)
        };
        let judge_objects = || {
            let no_traffic = Traffic::of(router, &[], self.options.effort);
            self.lane(Lane::Objects, &self.context(&no_traffic), Tally::default())
        };
        // The second thread first follows half of the regions, if there are several.
        let followed = (regions.len() > 1).then(follow);
        let ((traffic, of_routes), of_objects) =
            self.topology.threads().join(|| judge_routes(followed.unwrap_or_else(follow)), judge_objects);
        let cx = self.context(&traffic);
        self.lane(Lane::Last, &cx, of_routes.followed_by(of_objects)).into_audit(&cx)
    }

    fn context<'c>(&'c self, Traffic { flow, rings, budgets }: &'c Traffic<'c>) -> Context<'c> {
        let Self { topology, target, purview, options, baseline } = self;
        Context {
            topology,
            clusters: &topology.clusters,
            options,
            baseline,
            target: *target,
            purview,
            flow,
            rings,
            budgets,
            live: None,
        }
    }

    fn lane(&self, lane: Lane, cx: &Context<'_>, so_far: Tally) -> Tally {
        let of_each = Vec::from_iter(cx.clusters.chunks(1).map(|clusters| Context { clusters, ..*cx }));
        let mut found = Findings::new(cx, so_far);
        for rule in Rule::in_lane(lane) {
            for cx in if rule.judges_each_cluster() { &of_each } else { std::slice::from_ref(cx) } {
                cx.budgets.renew();
                rule.run(cx, &mut found);
            }
        }
        found.into_tally()
    }
}

impl Gate {
    /// Reads `lagomorph.toml`. An unknown key or rule is an error that suggests the nearest one.
    pub fn from_source(source: &Source) -> Result<Self, TopologyError> {
        let gate = Self::read(source)?;
        for Placed { value: id, position } in gate.named_rules() {
            Rule::find(id)
                .map_err(|error| source.error(TopologyErrorKind::Validation, error.to_string()).at(position))?;
        }
        Ok(gate)
    }
}
