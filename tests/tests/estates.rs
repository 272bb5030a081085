//! Large topologies: quiet on health, and bounded on trouble.

use lagomorph_analysis::{AuditOptions, Explainer, Publish, Severity, Topology};
use lagomorph_tests::estate;
use rstest::rstest;
use serde_json::Value;

fn load(definitions: &Value) -> Topology {
    Topology::parse(&definitions.to_string()).unwrap()
}

#[rstest]
#[case::services(estate::services(1000))]
#[case::devices(estate::devices(1000))]
#[case::chain(estate::chain(20_000))]
fn a_healthy_estate_raises_no_alarm(#[case] definitions: Value) {
    let audit = load(&definitions).audit(&AuditOptions::default());
    assert!(audit.worst() <= Some(Severity::Note) && !audit.truncated, "{:?}", audit.findings.first());
}

#[test]
fn a_tangle_is_one_finding_and_its_trace_ends() {
    let topology = load(&estate::tangle(200));
    let audit = topology.audit(&AuditOptions::default());
    assert_eq!(
        audit.findings.iter().map(|finding| (finding.rule, finding.subjects.len())).collect::<Vec<_>>(),
        [("dead-letter-cycle", 400)]
    );
    let trace = topology.trace(audit.findings[0].witness.as_ref().unwrap()).unwrap();
    assert!(trace.truncated && !trace.drops.is_empty());
}

#[test]
fn a_long_chain_needs_no_deep_stack() {
    let topology = load(&estate::chain(20_000));
    assert_eq!(topology.trace(&Publish::new("x0", "k").vhost("chain")).unwrap().delivered_to[0].name, "end");
    assert!(Explainer::new(&topology).queue("chain", "end").unwrap().keys().contains("k"));
    assert!(topology.cyclic_components().is_empty());
}
