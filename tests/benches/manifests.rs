//! An audit of a directory of 10,000 manifests, against reading and parsing them with the YAML library alone.

use lagomorph_analysis::{AuditOptions, Severity, Topology};
use lagomorph_tests::bench::{compare, time};
use serde_json::Value;

const SERVICES: usize = 2_000;

fn manifests(service: usize) -> [(&'static str, String); 5] {
    let name = format!("service-{service}");
    let binding = |source: &str, queue: &str| {
        format!("source: {source}\n  destination: {queue}\n  destinationType: queue\n  routingKey: {name}.#")
    };
    let arguments = format!("arguments:\n    x-dead-letter-exchange: {name}.dlx");
    [
        ("Exchange", format!("name: {name}.dlx\n  type: fanout\n  durable: true")),
        ("Queue", format!("name: {name}\n  type: quorum\n  durable: true\n  {arguments}")),
        ("Queue", format!("name: {name}.dead\n  durable: true")),
        ("Binding", binding("amq.topic", &name)),
        ("Binding", binding(&format!("{name}.dlx"), &format!("{name}.dead"))),
    ]
}

fn main() {
    let folder = tempfile::tempdir().unwrap();
    for (number, (kind, spec)) in (0..SERVICES).flat_map(manifests).enumerate() {
        let metadata = format!("metadata:\n  name: it-{number}\n  namespace: shop");
        let cluster = "rabbitmqClusterReference:\n    name: mq";
        let text =
            format!("apiVersion: rabbitmq.com/v1beta1\nkind: {kind}\n{metadata}\nspec:\n  {spec}\n  {cluster}\n");
        std::fs::write(folder.path().join(format!("{number}.yaml")), text).unwrap();
    }
    let audit = || {
        let topology = Topology::open(&folder).unwrap();
        let audit = topology.audit(&AuditOptions::default());
        assert!(topology.queues().count() == 2 * SERVICES && audit.worst() < Some(Severity::Warning));
        topology
    };
    let parse = || {
        let texts =
            std::fs::read_dir(&folder).unwrap().map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap());
        Vec::from_iter(texts.map(|text| serde_saphyr::from_str::<Value>(&text).unwrap()))
    };
    compare("audit of 10,000 manifests / parsing them", 9, 3.0, || time(audit), || time(parse));
}
