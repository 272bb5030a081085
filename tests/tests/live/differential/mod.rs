//! Generated topologies and messages, on the broker and through the model.

pub mod amqp;
mod case;
mod expect;
mod federation;
mod generate;
mod observe;

use std::collections::BTreeMap;
use std::ops::Range;

use case::{Case, Vhosts};
use expect::Expected;
use lagomorph_tests::live::{self, TestVhost};
use observe::{Seen, Watch};
use serde_json::json;

/// Topologies that share a pair of vhosts.
const BATCH: usize = 80;
const USUAL_TOPOLOGIES: usize = 320;

/// What must happen to several messages, for agreement to mean something.
const FEATURES: [&str; 22] = [
    "hop: Alternate",
    "hop: Expiry",
    "hop: Overflow",
    "hop: Rejection",
    "hop: DeliveryLimit",
    "hop: Shovel",
    "loss: Unroutable",
    "loss: Cycle",
    "loss: Expired",
    "loss: Overflow",
    "loss: Rejected",
    "rests",
    "rests after a move",
    "rests in another vhost",
    "rests in a stream",
    "several copies in a queue",
    "from AMQP 1.0",
    "to AMQP 1.0",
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
    let seed = live::seed();
    let topologies = std::env::var("LAGOMORPH_TEST_TOPOLOGIES").map_or(USUAL_TOPOLOGIES, |text| text.parse().unwrap());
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
    assert!(counts["messages"] >= 10 * topologies, "{counts:#?}");
    if topologies >= USUAL_TOPOLOGIES {
        for feature in FEATURES {
            assert!(counts.get(feature) >= Some(&5), "too little of `{feature}`: {counts:#?}");
        }
    }
}

impl Run {
    fn batch(&mut self, seed: u64, numbers: Range<usize>) {
        let version = live::version();
        let home = TestVhost::new("home");
        let away = TestVhost::new("away");
        let vhosts = Vhosts { home: home.name(), away: away.name() };
        let rng = |number| fastrand::Rng::with_seed((seed << 32) + number as u64);
        let cases: Vec<_> =
            numbers.clone().map(|number| generate::case(&mut rng(number), number, vhosts, version)).collect();

        let mut expected = Vec::new();
        let mut owners = Vec::new();
        for (number, case) in numbers.zip(&cases) {
            for publish in &case.publishes {
                match Expected::of(&case.topology, publish, version) {
                    Ok(one) => {
                        for feature in one.features(&case.topology) {
                            self.count(&feature);
                        }
                        self.count("messages");
                        expected.push(one);
                        owners.push((number, case));
                    }
                    Err(reason) => self.count(reason),
                }
            }
        }

        observe::install(&cases, vhosts);
        let watch = Watch::run(&cases, &expected, vhosts);
        let wrong_queues = &watch.wrong_queues;
        self.disagreements.extend(wrong_queues.iter().map(|wrong| format!("{} {}", wrong.queue.name, wrong.account)));
        for (position, (number, case)) in owners.into_iter().enumerate() {
            let one = &expected[position];
            let seen = &watch.seen[position];
            if !seen.fits(one) || wrong_queues.iter().any(|wrong| one.held.least.contains_key(&wrong.queue)) {
                let path = format!("{}/disagreement-{seed}-{number}-{position}.json", env!("CARGO_TARGET_TMPDIR"));
                let account = record(&path, case, one, seen);
                println!("{}", account.replace(vhosts.home, "home").replace(vhosts.away, "away"));
                self.disagreements.push(path);
            }
        }
    }

    fn count(&mut self, what: &str) {
        *self.counts.entry(what.into()).or_default() += 1;
    }
}

/// Writes all about a disagreement to a file, and returns the gist.
fn record(path: &str, case: &Case, expected: &Expected, seen: &Seen) -> String {
    let Expected { publish, trace, routed, rejected, rests, refused, loops, .. } = expected;
    let report =
        json!({"definitions": case.definitions, "publish": publish, "model": trace, "broker": format!("{seen:?}")});
    std::fs::write(path, format!("{report:#}")).unwrap();
    let model =
        format!("routed {routed:?}, refused {refused:?}, rejected {rejected:?}, rests {rests:?}, loops {loops:?}");
    format!("{path}\n  broker: {seen:?}\n  model: {model}")
}
