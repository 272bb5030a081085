//! Everything that is done with an input once it has been accepted.

use fastrand::Rng;
use lagomorph::provision::{Export, ExportOptions, Plan, PlanOptions, SavedPlan, Snapshot};
use lagomorph_analysis::{AuditOptions, Explainer, KeySet, Loader, Publish, Source, Topology, Tracer};
use lagomorph_tests::mutate::pick;

/// Enough to go round any loop of a fixture, where a whole trace of copies that multiply would take seconds.
const HOPS: usize = 300;

pub fn analyse(rng: &mut Rng, topology: &Topology, original: &Topology) {
    let (explainer, tracer) = (Explainer::new(topology), Tracer::new(topology));
    let audit = topology.audit(&AuditOptions::default());
    serde_json::to_string(&audit).unwrap();
    for witness in audit.findings.iter().filter_map(|finding| finding.witness.as_ref()) {
        _ = tracer.trace(witness, HOPS);
    }
    for queue in topology.queues() {
        serde_json::to_string(&explainer.queue(queue.vhost(), queue.name()).unwrap()).unwrap();
        _ = tracer.trace(&Publish::new("", queue.name()).vhost(queue.vhost()).reject(queue.name()), HOPS);
        _ = topology.graph_around(queue.name(), None, 2);
        topology.delivery_limit(queue);
    }
    for exchange in topology.exchanges() {
        let (vhost, name) = (exchange.vhost(), exchange.name());
        serde_json::to_string(&explainer.exchange(vhost, name).unwrap()).unwrap();
        _ = tracer.trace(&Publish::new(name, *pick(rng, &["", "a.b", "in"])).vhost(vhost).header("h", 1), HOPS);
        _ = topology.deliveries(vhost, name, &KeySet::all());
    }
    serde_json::to_string(&topology.graph(None)).unwrap();
    serde_json::to_string(&if rng.bool() { original.diff(topology) } else { topology.diff(original) }).unwrap();
    _ = Topology::parse(&topology.to_json());
}

pub fn plan(rng: &mut Rng, desired: &Source, live: &Snapshot) -> Option<Plan> {
    let desired = Source::definitions(std::slice::from_ref(desired), |_| Some("secret".into())).ok()?;
    let mut options = PlanOptions::default();
    (options.prune, options.replace, options.allow_data_loss) = (rng.bool(), rng.bool(), rng.bool());
    let plan = Plan::new(&desired, live, &options).ok()?;
    Loader::new().review(&plan).ok()?;
    serde_json::to_string(&plan).unwrap();
    plan.step_count();
    SavedPlan::from_json(&plan.save().to_json()).unwrap().resume(live, |_| Some("secret".into())).ok()?;
    serde_json::to_string(&Export::of_definitions(&desired, &ExportOptions::default()).document()).unwrap();
    Some(plan)
}
