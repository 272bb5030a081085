//! Seeded sequences of operations, on RabbitMQ and on a broker in memory, through the same client.
//!
//! After each step, both must have given the same answer, delivered the same messages to the same consumers, and be left
//! with queues of the same lengths. In the end every queue is emptied, and its messages are compared whole.

mod client;
mod compare;
mod layout;
mod script;
mod step;

use std::ops::Range;

use compare::{Pace, disagreement, in_memory};
use lagomorph_tests::live;
use script::Script;

/// The sequences mostly wait for the broker, so several run at once.
const AT_ONCE: usize = 6;

/// What must be seen several times, for agreement to mean something.
const FEATURES: [&str; 16] = [
    r#""reason":"rejected""#,
    r#""reason":"expired""#,
    r#""reason":"maxlen""#,
    r#""reason":"delivery_limit""#,
    r#""count":2"#,
    r#""original-expiration""#,
    r#""x-delivery-count":2"#,
    r#""redelivered":true"#,
    r#""consumer":"#,
    r#""refused":"Nacked""#,
    r#""refused":"Unroutable""#,
    r#""refused":"Conflict""#,
    r#""refused":"Locked""#,
    r#""refused":"NotFound""#,
    r#""refused":"AccessRefused""#,
    r#""refused":"PreconditionFailed""#,
];

#[test]
#[ignore = "needs a broker"]
fn random_sequences_give_the_same_results() {
    agree_on(0..12);
}

mod slow {
    use super::*;

    #[test]
    #[ignore = "needs a broker"]
    fn many_more_sequences_give_the_same_results() {
        let count = std::env::var("LAGOMORPH_TEST_SEQUENCES").map_or(120, |text| text.parse().unwrap());
        agree_on(100..100 + count);
    }

    #[test]
    #[ignore = "needs a broker"]
    fn a_broker_in_memory_that_lacks_the_policies_is_found_out() {
        let is_found_out = |number| {
            let script = Script::generate(number, Pace::BRISK.short_ttl);
            let mut without_policies = script.clone();
            without_policies.definitions = Default::default();
            let expected = in_memory(&without_policies, Pace::BRISK);
            expected != in_memory(&script, Pace::BRISK) && disagreement(&script, &expected, Pace::BRISK).is_some()
        };
        assert!((0..3).all(is_found_out));
    }
}

fn agree_on(numbers: Range<u64>) {
    assert_eq!(live::version(), (4, 2), "a broker in memory follows RabbitMQ 4.2, so skip `memory::` on any other");
    let seeds: Vec<u64> = numbers.map(|number| (live::seed() << 32) + number).collect();
    let outcomes: Vec<Result<String, String>> = std::thread::scope(|scope| {
        let shares = seeds.chunks(seeds.len().div_ceil(AT_ONCE));
        let threads: Vec<_> = shares.map(|share| scope.spawn(|| Vec::from_iter(share.iter().map(run)))).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    let disagreements: Vec<&str> =
        outcomes.iter().filter_map(|outcome| outcome.as_ref().err()).map(|own| &**own).collect();
    assert!(disagreements.is_empty(), "{} disagree:\n\n{}", disagreements.len(), disagreements.join("\n\n"));

    let seen: String = outcomes.into_iter().flatten().collect();
    let counts = FEATURES.map(|feature| (feature, seen.matches(feature).count()));
    println!("{} steps agree: {counts:?}", seen.lines().count());
    assert!(counts.iter().all(|(_, count)| *count >= 2), "too little of something: {counts:#?}");
}

/// All that both brokers have answered, or else where they part.
///
/// RabbitMQ works in the background, and on a busy machine may fall behind a brisk pace. A true difference stays at any.
fn run(&seed: &u64) -> Result<String, String> {
    let mut account = String::new();
    for pace in Pace::EVER_SLOWER {
        let script = Script::generate(seed, pace.short_ttl);
        let expected = in_memory(&script, pace);
        match disagreement(&script, &expected, pace) {
            Some(found) => account = found,
            None => return Ok(expected.iter().map(|observation| observation.answers() + "\n").collect()),
        }
        println!("sequence {seed} disagrees at {pace:?}");
    }
    Err(format!("sequence {seed}: {account}"))
}
