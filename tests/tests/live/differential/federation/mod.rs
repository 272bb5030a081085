//! Generated estates with federation and shovels between their vhosts, on real brokers and through the model.

mod brokers;
mod estate;
mod generate;
mod prediction;

use std::collections::BTreeMap;
use std::ops::Range;

use brokers::Broker;
use estate::{Estate, Installed};
use lagomorph_tests::live;
use prediction::Prediction;
use serde_json::json;

/// Cases that run side by side.
const BATCH: usize = 40;

#[test]
#[ignore = "needs a broker"]
fn copies_cross_links_between_vhosts_as_the_model_says() {
    let counts = run(&[Broker::only()], cases_or(6));
    assert!(counts.get("crosses a link") >= Some(&10), "{counts:#?}");
}

mod separate {
    use super::*;

    const USUAL_CASES: usize = 240;

    #[test]
    #[ignore = "needs separate brokers"]
    fn copies_cross_links_between_brokers_as_the_model_says() {
        let cases = cases_or(USUAL_CASES);
        let counts = run(&Broker::separate(), cases);
        for feature in prediction::FEATURES.into_iter().filter(|_| cases >= USUAL_CASES) {
            assert!(counts.get(feature) >= Some(&5), "too little of `{feature}`: {counts:#?}");
        }
    }
}

fn cases_or(usual: usize) -> usize {
    std::env::var("LAGOMORPH_TEST_ESTATES").map_or(usual, |text| text.parse().unwrap())
}

#[derive(Default)]
struct Run {
    counts: BTreeMap<&'static str, usize>,
    disagreements: Vec<String>,
}

/// Fails on any disagreement, and otherwise says how many messages showed each feature.
fn run(brokers: &[Broker], cases: usize) -> BTreeMap<&'static str, usize> {
    let seed = live::seed();
    let mut run = Run::default();
    for first in (0..cases).step_by(BATCH) {
        run.batch(brokers, seed, first..cases.min(first + BATCH));
    }
    let Run { counts, disagreements } = run;
    println!("seed {seed}, {cases} cases: {counts:#?}");
    assert!(
        disagreements.is_empty(),
        "seed {seed}, {} disagreements:\n{}",
        disagreements.len(),
        disagreements.join("\n")
    );
    counts
}

impl Run {
    fn batch(&mut self, brokers: &[Broker], seed: u64, numbers: Range<usize>) {
        let prefix = format!("lagomorph-federation-{:08x}", fastrand::u32(..));
        let version = live::version();
        let cases = Vec::from_iter(numbers.map(|number| generate::case(seed, number, brokers, &prefix, version)));
        let mut predictions = Vec::new();
        let mut owners = Vec::new();
        for case in &cases {
            let topology = brokers::topology(brokers, case.estate.documents(brokers));
            for message in &case.messages {
                match Prediction::of(&topology, brokers, message, version) {
                    Ok(prediction) => {
                        self.count(&prediction.features());
                        predictions.push(prediction);
                        owners.push(case);
                    }
                    Err(reason) => self.count(&[reason]),
                }
            }
        }

        let installed = Installed::new(brokers, Estate::merged(cases.iter().map(|case| &case.estate)));
        // These hold what the links have made at their upstreams, which must change no answer.
        let exported = brokers::topology(brokers, installed.exports());
        let seen = installed.observe(&predictions);
        for (position, prediction) in predictions.iter().enumerate() {
            let from_exports = Prediction::of(&exported, brokers, &prediction.message, version).map(|own| own.rests);
            if seen[position] != prediction.rests || from_exports.as_ref() != Ok(&prediction.rests) {
                let case = owners[position];
                let path = format!("{}/federation-{seed}-{}-{position}.json", env!("CARGO_TARGET_TMPDIR"), case.number);
                let report = json!({"definitions": case.estate.documents(brokers), "model": prediction.trace});
                std::fs::write(&path, format!("{report:#}")).unwrap();
                let Prediction { message, rests, .. } = prediction;
                let seen = &seen[position];
                let account =
                    format!("{message:?}\n  broker: {seen:?}\n  model: {rests:?}\n  exports: {from_exports:?}");
                self.disagreements.push(format!("{path}\n  {}", account.replace(&prefix, "")));
            }
        }
    }

    fn count(&mut self, features: &[&'static str]) {
        for feature in features {
            *self.counts.entry(feature).or_default() += 1;
        }
    }
}
