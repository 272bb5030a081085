//! Runs the live rules over a broker's statistics.

use std::sync::Arc;

use lagomorph_core::status::Vitals;
use lagomorph_core::{Call, Client, Reach};
use serde::Serialize;

use super::baseline::BaselineIndex;
use super::context::Context;
use super::finding::Audit;
use super::findings::{Findings, Tally};
use super::options::AuditOptions;
use super::purview::Purview;
use super::rule::Rule;
use super::rules::Lane;
use crate::flow::Flow;
use crate::live::{Live, Summary};
use crate::read::Loader;
use crate::routing::{Budgets, Router};

/// What is wrong with a running broker now.
///
/// ```no_run
/// # use lagomorph_analysis::{AuditOptions, Status};
/// # use lagomorph_core::Reach;
/// # fn run(client: lagomorph_core::Client<lagomorph_core::replay::Replay>) -> lagomorph_core::Result<()> {
/// let status = Status::read(&client, Reach::AllVhosts, &AuditOptions::default()).call()?;
/// for finding in &status.audit.findings {
///     println!("{}: {}", finding.rule, finding.message);
/// }
/// # Ok(()) }
/// ```
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Status {
    /// The cluster in a few numbers.
    pub summary: Summary,
    /// The findings of the [live](Rule::is_live) rules. Those of one rule have the largest queue first.
    #[serde(flatten)]
    pub audit: Audit,
}

impl Status {
    /// Takes the readings and judges them. A queue that is at fault with no consumer gets
    /// [a second look](Client::confirm_unconsumed), since statistics trail.
    pub fn read<X>(client: &Client<X>, reach: Reach, options: &AuditOptions) -> Call<X, Self> {
        let options = options.clone();
        client.workflow(move |client| async move {
            let vitals = match reach {
                Reach::Vhost => client.vitals().await?,
                Reach::AllVhosts => client.vitals_all_vhosts().await?,
            };
            let status = Self::of(&vitals, &options);
            let at_fault = status.audit.findings.iter().filter_map(|finding| finding.subjects.first().cloned());
            let counts = consumer_counts(&vitals);
            let confirmed = client.confirm_unconsumed(vitals, at_fault.collect()).await?;
            Ok(if consumer_counts(&confirmed) == counts { status } else { Self::of(&confirmed, &options) })
        })
    }

    /// Joins the statistics with the routes that they show. The options' gate, baseline and `list_from` apply.
    pub fn of(vitals: &Vitals, options: &AuditOptions) -> Self {
        let loader = options.gate.local_hosts().iter().fold(Loader::new(), Loader::local_host);
        let topology = &loader.load_vitals(vitals);
        let router = Arc::new(Router::new(topology));
        let live = Live::new(vitals, &router);

        // No live rule follows sets of keys, so the flow is left empty.
        let budgets = &Budgets::for_each_part(router.layout(), options.effort);
        let flow = &Flow::expected(&router, &[], budgets);
        let clusters = &topology.clusters;
        let cx = Context {
            topology,
            clusters,
            options,
            baseline: &BaselineIndex::new(&options.baseline),
            target: None,
            purview: &Purview::without_regions(topology),
            flow,
            rings: &[],
            budgets,
            live: Some(&live),
        };
        let mut found = Findings::new(&cx, Tally::default());
        for rule in Rule::in_lane(Lane::Live) {
            rule.run(&cx, &mut found);
        }
        Self { summary: Summary::of(vitals), audit: found.into_tally().into_audit(&cx) }
    }
}

fn consumer_counts(vitals: &Vitals) -> Vec<Option<u64>> {
    vitals.queues.iter().map(|queue| queue.now.consumers).collect()
}
