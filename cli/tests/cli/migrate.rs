//! `migrate`, over a file. What needs a broker is in the live suite.

use rstest::rstest;

use crate::support::{Ran, Sandbox, run};

fn migrate(words: &str) -> Ran {
    let sandbox = Sandbox::new();
    sandbox.write("shop.json", include_str!("../../../fixtures/mirrored.json"));
    run(sandbox.command().args(["migrate", "shop.json"]).args(words.split(' ')))
}

#[test]
fn a_dry_run_over_a_file_is_a_readiness_report() {
    let ran = migrate("--match .* --type quorum --dry-run");
    assert_eq!(ran.code, 1);
    insta::assert_snapshot!(ran.stdout);
}

#[test]
fn its_fixes_make_every_queue_ready() {
    let ran = migrate(
        "--queue orders --type quorum --unset x-queue-mode --set x-dead-letter-exchange=dead --dry-run --format json",
    );
    let report: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!((ran.code, report["queues"][0]["status"].as_str()), (0, Some("ready")), "{ran:?}");
}

#[rstest]
#[case("--queue orders --type quorum", "--dry-run")]
#[case("--type quorum --dry-run", "--queue")]
#[case("--queue orders --dry-run", "pass --type")]
#[case("--queue ordres --type quorum --dry-run", "Did you mean `orders`?")]
#[case("--queue orders --vhost other --type quorum --dry-run", "no queue `orders` in vhost `other`")]
#[case("--match ^x --type quorum --dry-run", "no queue in vhost `shop` matches")]
#[case("--queue orders --queue parked --rename new --dry-run", "one --queue")]
#[case("--queue orders --set max-length=5 --dry-run", "Did you mean `x-max-length`?")]
fn a_slip_is_named(#[case] words: &str, #[case] message: &str) {
    let ran = migrate(words);
    assert!(ran.code == 2 && ran.stderr.contains(message), "{ran:?}");
}
