//! Generated topologies and messages, on the broker and through the model.

mod amqp;
mod expect;
mod generate;
mod observe;

use lagomorph_analysis::Topology;
use lagomorph_tests::live::{self, TestVhost};
use serde_json::json;
use std::collections::BTreeMap;
use std::ops::Range;

use expect::Expected;
use observe::Watch;

/// Topologies that share a pair of vhosts.
const BATCH: usize = 80;
const LEAST_TOPOLOGIES: usize = 320;

/// What must happen to several messages, for agreement to mean something.
const FEATURES: [&str; 17] = [
    "hop: Alternate",
    "hop: Expiry",
    "hop: Overflow",
    "hop: Rejection",
    "hop: Shovel",
    "loss: Unroutable",
    "loss: Cycle",
    "loss: Expired",
    "loss: Overflow",
    "loss: Rejected",
    "rests",
    "rests after a move",
    "rests in another vhost",
    "one of",
    "held at least once",
    "nack",
    "loop",
];

#[derive(Default)]
struct Run {
    counts: BTreeMap<String, usize>,
    disagreements: Vec<String>,
}

#[test]
#[ignore = "needs a broker"]
fn every_copy_goes_where_the_model_says() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let seed = lagomorph_tests::live::seed() as usize;
    let topologies = setting("LAGOMORPH_TEST_TOPOLOGIES", 0).max(LEAST_TOPOLOGIES);
    let mut run = Run::default();
    for first in (0..topologies).step_by(BATCH) {
        run.batch(seed, first..topologies.min(first + BATCH));
    }
    let Run { counts, disagreements } = run;
    println!("seed {seed}: {counts:#?}");
    assert!(
        disagreements.is_empty(),
        "seed {seed}, {} disagreements:\n{}",
        disagreements.len(),
        disagreements.join("\n")
    );
    assert!(counts["topologies"] >= 300 && counts["messages"] >= 3000, "{counts:#?}");
    for feature in FEATURES {
        assert!(counts.get(feature) >= Some(&5), "too little of `{feature}`: {counts:#?}");
    }
}

impl Run {
    fn batch(&mut self, seed: usize, numbers: Range<usize>) {
        let (version, owned) = (live::version(), [TestVhost::new("home"), TestVhost::new("away")]);
        let vhosts = owned.each_ref().map(TestVhost::name);
        let rng = |number| fastrand::Rng::with_seed(((seed as u64) << 32) + number as u64);
        let cases: Vec<_> =
            numbers.clone().map(|number| generate::case(&mut rng(number), number, vhosts, version)).collect();
        let (mut expected, mut owners) = (Vec::new(), Vec::new());
        for (number, case) in numbers.zip(&cases) {
            let topology = Topology::parse(&case.definitions.to_string()).unwrap();
            for publish in &case.publishes {
                match Expected::of(&topology, publish, version) {
                    Ok(one) => {
                        one.features().iter().for_each(|feature| self.count(feature));
                        self.count("messages");
                        expected.push(one);
                        owners.push((number, case));
                    }
                    Err(reason) => self.count(reason),
                }
            }
            if owners.last().is_some_and(|(owner, _)| *owner == number) {
                self.count("topologies");
            }
        }
        observe::install(&cases, vhosts);
        let mut watch = Watch::publish(&cases, &expected, vhosts);
        let wrong_queues = watch.settle();
        self.disagreements.extend(wrong_queues.iter().map(|((_, name), what)| format!("{name} {what}")));
        for (position, ((one, seen), (number, case))) in expected.iter().zip(&watch.seen).zip(owners).enumerate() {
            if !seen.fits(one) || wrong_queues.iter().any(|(queue, _)| one.held.must.contains(queue)) {
                let path = format!("{}/disagreement-{seed}-{number}-{position}.json", env!("CARGO_TARGET_TMPDIR"));
                let report = json!({"definitions": case.definitions, "publish": one.publish, "model": one.trace, "broker": format!("{seen:?}")});
                std::fs::write(&path, format!("{report:#}")).unwrap();
                let Expected { routed, rejected, rests, refused, loops, .. } = one;
                let model = format!(
                    "routed {routed:?}, refused {refused:?}, rejected {rejected:?}, rests {rests:?}, loops {loops:?}"
                );
                let text = format!("{path}\n  broker: {seen:?}\n  model: {model}");
                println!("{}", text.replace(vhosts[0], "home").replace(vhosts[1], "away"));
                self.disagreements.push(path);
            }
        }
    }

    fn count(&mut self, what: &str) {
        *self.counts.entry(what.into()).or_default() += 1;
    }
}
