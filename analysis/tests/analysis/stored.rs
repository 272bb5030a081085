use lagomorph_analysis::*;
use lagomorph_core::error::TopologyErrorKind;
use serde_json::Value;

use crate::support::*;

fn findings(topology: &Topology) -> Value {
    let mut options = AuditOptions::default();
    options.locate = false;
    serde_json::to_value(topology.audit(&options)).unwrap()
}

#[test]
fn a_stored_topology_audits_as_its_source_does() {
    let files = std::fs::read_dir(repository("fixtures/cases")).unwrap().map(|entry| entry.unwrap().path());
    let topologies: Vec<_> =
        files.chain([repository("fixtures/shop.json")]).filter_map(|path| Topology::open(path).ok()).collect();
    assert!(topologies.len() > 15);
    for topology in topologies {
        let stored = Topology::parse(&topology.to_json()).unwrap();
        assert_eq!((findings(&stored), stored.to_json()), (findings(&topology), topology.to_json()));
    }
}

#[test]
fn version_1_keeps_opening() {
    let topology = Topology::open(repository("fixtures/formats/topology-1.json")).unwrap();
    assert_eq!(
        (topology.label(), topology.cluster_name(), topology.cluster_id()),
        (Some("sample"), Some("shop"), Some("id-1"))
    );
    assert_eq!(topology.queue("/", "q").unwrap().replicas().unwrap().members, 1);
    assert_eq!(
        alarms(&audit(&topology)),
        ["message-loop", "unrestricted-permissions", "ignored-setting", "plaintext-secret"]
    );
}

#[test]
fn a_damaged_topology_is_refused() {
    let whole: Value = serde_json::from_str(&topology("queue q").to_json()).unwrap();
    let refusal = |damage: fn(&mut Value)| {
        let mut copy = whole.clone();
        damage(&mut copy);
        Topology::parse(&copy.to_string()).unwrap_err().kind
    };
    assert_eq!(refusal(|file| file["lagomorph_topology"] = 2.into()), TopologyErrorKind::StoredFile);
    assert_eq!(refusal(|file| file["topology"]["queues"][0]["name"] = 7.into()), TopologyErrorKind::StoredFile);
    assert_eq!(
        refusal(|file| file["topology"]["queues"] = vec![file["topology"]["queues"][0].clone(); 2].into()),
        TopologyErrorKind::Validation
    );
}
