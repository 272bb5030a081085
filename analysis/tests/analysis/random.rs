//! Seeded random topologies, on which the answers about sets must agree with traces of single messages.

use fastrand::Rng;
use lagomorph_analysis::*;

use crate::support::*;

const KEYS: [&str; 9] = ["a", "b", "a.b", "b.a", "a.a.b", "z", "", "q0", "q1"];

fn sketch(seed: u64) -> String {
    let rng = &mut Rng::with_seed(seed);
    let pick = |rng: &mut Rng, choices: &[&'static str]| choices[rng.usize(..choices.len())];
    let mut lines = Vec::new();
    for number in 0..3 {
        let kind = pick(rng, &["topic", "topic", "direct", "fanout", "headers"]);
        lines.push(format!(
            "{kind} x{number} {}",
            pick(rng, &["", "", "", "alternate-exchange=x0", "alternate-exchange=x1"])
        ));
    }
    for number in 0..4 {
        let death = pick(rng, &["", "", "ttl=5", "ttl=5", "x-max-length=3"]);
        let exchange = pick(rng, &["", "dlx=x0", "dlx=x1", "dlx=x2", "dlx=\"\""]);
        let key = if exchange.is_empty() { "" } else { pick(rng, &["", "", "key=a", "key=b.a", "key=q1"]) };
        lines.push(format!("queue q{number} {death} {exchange} {key}"));
    }
    // Some exchanges get enough bindings to be looked up through an index.
    for _ in 0..if seed.is_multiple_of(10) { 120 } else { rng.usize(2..8) } {
        let to = pick(rng, &["q0", "q1", "q2", "q3", "q0", "q1", "x1", "x2"]);
        let key = pick(rng, &["a", "b", "a.b", "a.*", "*.a", "#", "a.#", "#.b", "*", "", "*.*.b"]);
        lines.push(format!(
            "bind x{} {to} {key} {}",
            rng.usize(..3),
            pick(rng, &["h=1", "h=1", "h=2 x-match=any", ""])
        ));
    }
    if rng.u8(..3) == 0 {
        let from = pick(rng, &["src-queue=q0", "src-queue=q2", "src-exchange=x0 src-exchange-key=a.b"]);
        let to = pick(rng, &["dest-queue=q1", "dest-exchange=x1", "dest-exchange=x0 dest-exchange-key=a", ""]);
        lines.push(format!("shovel s {from} {to} {}", pick(rng, &["", "src-protocol=local dest-protocol=local"])));
    }
    lines.join("; ")
}

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("PROPTEST_CASES").map_or(600, |cases| cases.parse().unwrap())
}

#[test]
fn deliveries_of_all_keys_agree_with_each_trace() {
    for sketch in seeds().map(sketch) {
        let topology = topology(&sketch);
        let deliveries = topology.deliveries("/", "x0", &KeySet::all()).unwrap();
        let examples = deliveries
            .reached
            .iter()
            .map(|(_, keys)| keys)
            .chain([&deliveries.lost])
            .filter_map(|keys| keys.example().key());
        for key in examples.chain(KEYS.map(String::from)) {
            let reached: Vec<_> =
                deliveries.reached.iter().filter(|(_, keys)| keys.contains(&key)).map(|(to, _)| to).collect();
            let queues: Vec<_> = reached.iter().filter(|to| to.kind == SubjectKind::Queue).map(|to| &to.name).collect();
            let trace = topology.trace(&Publish::new("x0", &key)).unwrap();
            assert_eq!(
                queues,
                trace.delivered_to.iter().map(|queue| &queue.name).collect::<Vec<_>>(),
                "{key:?} in {sketch}"
            );
            assert_eq!(deliveries.lost.contains(&key), reached.is_empty(), "{key:?} in {sketch}");
        }
    }
}

#[test]
fn every_witness_replays() {
    let mut replayed = std::collections::BTreeSet::new();
    let mut wrong = Vec::new();
    for sketch in seeds().map(sketch) {
        let topology = topology(&sketch);
        for finding in topology.audit(&AuditOptions::default()).findings {
            replayed.extend(finding.witness.as_ref().map(|_| finding.rule));
            if !is_proven(&topology, &finding) {
                wrong.push(format!(
                    "{sketch}\n  {} {}: {}\n  {:?}",
                    finding.severity, finding.rule, finding.message, finding.witness
                ));
            }
        }
    }
    assert!(wrong.is_empty(), "{} wrong:\n{}", wrong.len(), wrong[..wrong.len().min(12)].join("\n"));
    assert!(replayed.len() >= 8, "{replayed:?}");
}

#[test]
fn a_loop_that_a_trace_meets_is_a_finding() {
    let (mut loops, mut missed) = (0, Vec::new());
    for sketch in seeds().map(sketch) {
        let topology = topology(&sketch);
        let publishes = ["x0", "x1", "x2"]
            .into_iter()
            .flat_map(|exchange| KEYS[..7].iter().map(move |key| Publish::new(exchange, *key)));
        let mut traces = publishes.map(|publish| (topology.trace(&publish).unwrap().loops, publish));
        if let Some((_, publish)) = traces.find(|(loops, _)| *loops) {
            loops += 1;
            if !topology.audit(&AuditOptions::default()).findings.iter().any(|finding| finding.rule == "message-loop") {
                missed.push(format!("{sketch}\n  {publish:?}"));
            }
        }
    }
    assert!(
        missed.is_empty() && loops > 20,
        "missed {} of {loops}:\n{}",
        missed.len(),
        missed[..missed.len().min(8)].join("\n")
    );
}
