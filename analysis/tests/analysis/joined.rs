//! Several clusters in one topology.

use std::collections::BTreeSet;

use lagomorph_analysis::*;
use rstest::rstest;
use serde_json::{Value, json};

use crate::sketch;
use crate::support::{alarms, audit, repository};

const SENDER: &str = "topic events; queue out; bind events out order.#
    shovel push src-queue=out dest-uri=amqp://us dest-exchange=inbox";
const RECEIVER: &str = "topic inbox; queue orders; bind inbox orders order.#";

fn cluster(name: &str, sketch: &str) -> NamedCluster {
    let text = format!("{:#}", sketch::definitions(sketch));
    Loader::new().read_cluster(name, [Source::text(format!("{name}.json"), text)]).unwrap()
}

fn joined(eu: &str, us: &str) -> Topology {
    Topology::join([cluster("us", us), cluster("eu", eu)]).unwrap()
}

fn resting_places(topology: &Topology, publish: &Publish) -> Vec<String> {
    let trace = topology.trace(publish).unwrap();
    Vec::from_iter(trace.rests_in.iter().map(|queue| format!("{}@{}", queue.name, queue.cluster.as_ref().unwrap())))
}

fn gated(topology: &Topology, toml: &str) -> Audit {
    let mut options = AuditOptions::default();
    options.gate = Gate::from_source(&Source::text("lagomorph.toml", toml)).unwrap();
    topology.audit(&options)
}

#[rstest]
#[case("amqp://us", true)]
#[case("amqps://app:pw@US:5671", true)]
#[case("amqp://mq.us.example:5672", true)]
#[case("amqps://10.0.0.7", true)]
#[case("amqp://10.0.0.7:5671", true)]
#[case("amqp://10.0.0.7", false)]
#[case("amqp://ap", false)]
fn a_uri_leads_to_the_cluster_that_has_its_host(#[case] uri: &str, #[case] arrives: bool) {
    let us = cluster("us", RECEIVER).host("mq.us.example").host("10.0.0.7:5671");
    let topology = Topology::join([cluster("eu", &SENDER.replace("amqp://us", uri)), us]).unwrap();
    let trace = topology.trace(&Publish::new("events", "order.paid")).unwrap();
    assert_eq!(trace.rests_in.len(), usize::from(arrives));
    assert_eq!(trace.hops.iter().any(|hop| hop.end == Some(End::Leaves)), !arrives);
}

#[test]
fn a_host_or_a_name_is_of_one_cluster() {
    let error = |clusters: [NamedCluster; 2]| Topology::join(clusters).unwrap_err().message;
    let claimed = error([cluster("eu", "").host("MQ"), cluster("us", "").host("mq")]);
    assert_eq!(claimed, "the host `mq` is claimed by two clusters, `eu` and `us`");
    assert!(error([cluster("eu", "").host("us"), cluster("us", "")]).contains("claimed by two"));
    assert_eq!(error([cluster("eu", ""), cluster("eu", "")]), "two clusters are named `eu`");
    assert!(!error([cluster("eu", "").host("amqp://a:s3cret@mq"), cluster("us", "")]).contains("s3cret"));
    assert!(Topology::join([]).is_err());
}

#[test]
fn a_shovel_pulls_from_another_cluster_unless_it_is_local() {
    let pull = "queue in; shovel pull src-uri=amqp://eu src-exchange=amq.topic src-exchange-key=# dest-queue=in";
    let publish = Publish::new("amq.topic", "k").cluster("eu");
    assert_eq!(resting_places(&joined("", pull), &publish), ["in@us"]);
    let local = joined("", &format!("{pull} src-protocol=local"));
    assert!(resting_places(&local, &publish).is_empty());
    assert_eq!(resting_places(&local, &publish.cluster("us")), ["in@us"]);
}

#[test]
fn namesakes_keep_their_own_policies_and_need_a_cluster() {
    let both = "queue jobs; queue dead";
    let topology = joined(
        &format!("{both}; policy p ^jobs 1 message-ttl=5 dead-letter-exchange= dead-letter-routing-key=dead"),
        both,
    );
    let publish = Publish::new("", "jobs");
    assert_eq!(topology.trace(&publish).unwrap_err().kind, TopologyErrorKind::SeveralClusters);
    assert_eq!(resting_places(&topology, &publish.clone().cluster("eu")), ["dead@eu"]);
    assert!(topology.queue("/", "jobs").is_none());
    let topology = topology.looking_at("us").unwrap();
    assert_eq!(resting_places(&topology, &publish), ["jobs@us"]);
    assert!(Explainer::new(&topology).queue("/", "jobs").unwrap().policy.applied.is_none());
}

#[rstest]
#[case(RECEIVER, &[])]
#[case("queue orders", &["dangling-route"])]
#[case("topic inbox; queue orders; bind inbox orders refund.#", &["shovel-unroutable"])]
#[case(
    "topic inbox; queue out; bind inbox out #; shovel back src-queue=out dest-uri=amqp://eu dest-exchange=events",
    &["message-loop"]
)]
fn the_routing_rules_cross_clusters(#[case] us: &str, #[case] rules: &[&str]) {
    let audit = audit(&joined(SENDER, us));
    assert_eq!(alarms(&audit), rules);
    for finding in audit.findings.iter().filter(|finding| finding.severity > Severity::Note) {
        assert!(finding.message.contains("`us`"), "{}", finding.message);
        assert!(finding.subjects.iter().all(|subject| subject.cluster.is_some()));
    }
}

/// Each finding, with its cluster and what depends on that taken out.
fn plain_findings(audit: &Audit, cluster: Option<&str>) -> Vec<Value> {
    let mut findings = Vec::new();
    for finding in audit.findings.iter().filter(|finding| finding.cluster.as_deref() == cluster) {
        assert!(finding.subjects.iter().all(|subject| subject.cluster.as_deref() == cluster), "{finding:?}");
        let message = finding.message.replace(&format!(" in cluster `{}`", cluster.unwrap_or_default()), "");
        let subjects = BTreeSet::from_iter(finding.subjects.iter().map(|own| own.clone().in_cluster(None)));
        // Of the laps through the same queues, any may be the example.
        let example = (finding.rule != "retry-ring").then_some((message, &finding.location));
        findings.push(json!([finding.rule, finding.severity, example, subjects]));
    }
    findings.sort_by_key(Value::to_string);
    findings
}

#[test]
fn clusters_with_no_link_have_the_findings_that_they_have_alone() {
    let mut sources = Vec::new();
    let mut folders = vec![repository("fixtures")];
    while let Some(folder) = folders.pop() {
        for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            if path.is_dir() {
                folders.push(path);
            } else {
                sources.extend(Source::open(path, 200_000).unwrap_or_default());
            }
        }
    }
    let sketches = include_str!("rules.txt").lines().skip(1).filter_map(|line| line.splitn(3, " | ").nth(2));
    sources.extend(sketches.map(|sketch| Source::text("sketch.json", sketch::definitions(sketch).to_string())));
    sources.retain(|source| Loader::new().load([source.clone()]).is_ok());
    assert!(sources.len() > 20, "{}", sources.len());

    let name = |number: usize| format!("c{number}");
    let clusters = sources
        .iter()
        .enumerate()
        .map(|(number, own)| Loader::new().read_cluster(&name(number), [own.clone()]).unwrap());
    let topology = Topology::join(clusters).unwrap();
    for target_version in [None, Some("3.13".parse().unwrap())] {
        let mut options = AuditOptions::default();
        options.target_version = target_version;
        options.max_cycles = 100_000;
        let together = topology.audit(&options);
        for (number, source) in sources.iter().enumerate() {
            let alone = Loader::new().load([source.clone()]).unwrap().audit(&options);
            assert_eq!(plain_findings(&together, Some(&name(number))), plain_findings(&alone, None), "{source:?}");
        }
    }
}

#[test]
fn the_same_fault_in_two_clusters_is_two_findings_to_a_baseline_and_a_suppression() {
    let faulty = "queue jobs dlx=gone";
    let topology = joined(faulty, faulty);
    let found = audit(&topology).findings;
    assert_ne!(found[0].fingerprint, found[1].fingerprint);
    let remaining = |audit: Audit| {
        let errors = audit.findings.into_iter().filter(|finding| finding.severity > Severity::Note);
        Vec::from_iter(errors.filter_map(|finding| finding.cluster))
    };

    let mut options = AuditOptions::default();
    let baseline = Baseline::from_findings(&audit(&joined(faulty, "")).findings).to_json();
    options.baseline = Baseline::from_source(&Source::text("known.json", baseline)).unwrap();
    assert_eq!(remaining(topology.audit(&options)), ["us"]);
    let suppression = "[[suppress]]\nrule = 'dangling-route'\ncluster = 'us'\nreason = 'known'";
    assert_eq!(remaining(gated(&topology, suppression)), ["eu"]);
    assert_eq!(remaining(audit(&topology.looking_at("us").unwrap())), ["us"]);
}

#[test]
fn a_contract_names_the_cluster_of_each_end() {
    let topology = joined(&format!("{SENDER}; queue orders"), RECEIVER);
    let reaches = Contract::reaches("events", "order.*", "orders");
    assert!(topology.require(&reaches).is_err(), "its own cluster has a queue of that name");
    topology.require(&reaches.cluster("eu").to_cluster("us")).unwrap();
    let never = Contract::never_reaches_from_anywhere("order.#", "orders").cluster("eu").to_cluster("us");
    let Verdict::Broken { counterexample: Some(witness), .. } = topology.check(&never) else { panic!() };
    assert_eq!(resting_places(&topology, &witness), ["orders@us"]);

    let written =
        "[[contract]]\ncluster = 'eu'\nexchange = 'events'\nkeys = '#'\nreaches = 'orders'\nto-cluster = 'us'";
    assert_eq!(alarms(&gated(&topology, written)), ["contract-broken"]);
    let alone = gated(&crate::support::topology(SENDER), written);
    assert_eq!((alarms(&alone).len(), alone.skipped[0].rule), (0, "contract-broken"));
}

#[test]
fn two_shovels_that_bring_one_message_are_a_doubled_delivery() {
    let second = |key| {
        format!(
            "{SENDER}; queue more; bind events more {key}; shovel again src-queue=more dest-uri=amqp://us dest-exchange=inbox"
        )
    };
    let is_doubled =
        |key| audit(&joined(&second(key), RECEIVER)).findings.iter().any(|own| own.rule == "federation-duplicates");
    assert!(is_doubled("*.paid") && !is_doubled("refund.#"));
}

#[rstest]
#[case::allowed("^inbox$", true)]
#[case::refused("^other$", false)]
fn a_trace_stops_at_a_shovel_that_the_audit_calls_refused(#[case] write: &str, #[case] works: bool) {
    let topology =
        joined(&SENDER.replace("amqp://us", "amqp://fed:pw@us"), &format!("{RECEIVER}; permit fed - {write} -"));
    assert_eq!(audit(&topology).findings.iter().all(|finding| finding.rule != "shovel-refused"), works);
    let places = resting_places(&topology, &Publish::new("events", "order.paid"));
    assert_eq!(places.contains(&"orders@us".to_owned()), works, "{places:?}");
}

#[rstest]
#[case::allowed("^order", true)]
#[case::refused("^refund", false)]
fn a_link_needs_the_right_to_each_key_that_it_binds(#[case] keys: &str, #[case] works: bool) {
    let topics =
        json!({"topic_permissions": [{"vhost": "/", "user": "fed", "exchange": "inbox", "write": "", "read": keys}]});
    let topology = joined(
        &format!("topic inbox; permit fed .* .* .*; json {topics}"),
        &format!("{RECEIVER}; upstream eu uri=amqp://fed:pw@eu; policy p ^inbox$ 0 federation-upstream=eu"),
    );
    assert_eq!(audit(&topology).findings.iter().all(|finding| finding.rule != "shovel-refused"), works);
    let places = resting_places(&topology.looking_at("eu").unwrap(), &Publish::new("inbox", "order.paid"));
    assert_eq!(places.contains(&"orders@us".to_owned()), works, "{places:?}");
}

#[test]
fn a_binding_to_nothing_is_found_in_its_own_cluster_and_file() {
    let cluster = |name: &str| {
        let text = format!(
            "vhosts: [{{name: /}}]
queues: [{{vhost: /, name: there}}]
bindings:
- {{vhost: /, source: amq.topic, destination: there, destination_type: queue, routing_key: a}}
- {{vhost: /, source: amq.topic, destination: plain-{name}, destination_type: queue, routing_key: b}}
- {{vhost: /, source: amq.match, destination: headers-{name}, destination_type: queue, arguments: {{a: 1}}}}"
        );
        Loader::new().read_cluster(name, [Source::text(format!("{name}.yaml"), text)]).unwrap()
    };
    let audit = Topology::join([cluster("us"), cluster("eu")]).unwrap().audit(&AuditOptions::default());
    let mut found = Vec::new();
    for finding in audit.findings.iter().filter(|finding| finding.rule == "dangling-route") {
        let location = finding.location.as_ref().unwrap();
        found.push(format!("{} {}:{}", finding.cluster.as_deref().unwrap(), location.file, location.line));
    }
    found.sort();
    assert_eq!(found, ["eu eu.yaml:5", "eu eu.yaml:6", "us us.yaml:5", "us us.yaml:6"]);
}
