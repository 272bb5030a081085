//! An estate that is large enough to be shared among threads gives the same bytes on one core as on all.
#![cfg(target_os = "linux")]

use lagomorph_tests::estate;
use rstest::rstest;
use serde_json::Value;

use crate::support::{Ran, Sandbox, run};

/// Three vhosts, of which two have retry rings and one has faults.
fn three_vhosts() -> Value {
    let mut all = estate::services(300);
    for other in [estate::wildcards(20), estate::retries(300)] {
        for section in ["vhosts", "exchanges", "queues", "bindings"] {
            all[section].as_array_mut().unwrap().extend_from_slice(other[section].as_array().unwrap());
        }
    }
    all
}

fn on_one_core(sandbox: &Sandbox, line: &str) -> Ran {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let allowed = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap();
    let core = allowed.trim().split([',', '-']).next().unwrap();
    let mut taskset = assert_cmd::Command::new("taskset");
    taskset.env_clear().env("HOME", sandbox.path("")).current_dir(sandbox.path(""));
    run(taskset.args(["--cpu-list", core, env!("CARGO_BIN_EXE_lagomorph")]).args(line.split(' ')))
}

#[rstest]
#[case("audit old.json --format json", "retry-ring")]
#[case("diff old.json new.json --format json", "will no longer reach")]
#[case("plan new.json --against old.json --prune", "will no longer reach")]
#[case("report old.json --output -", "svc29.work3")]
fn the_number_of_threads_makes_no_difference(#[case] line: &str, #[case] expected: &str) {
    let sandbox = Sandbox::new();
    let mut definitions = three_vhosts();
    sandbox.write("old.json", definitions.to_string());
    definitions["bindings"][3]["routing_key"] = "changed".into();
    sandbox.write("new.json", definitions.to_string());

    let (on_all, on_one) = (sandbox.line(line), on_one_core(&sandbox, line));
    assert!(on_all.stdout.contains(expected), "{}", on_all.stderr);
    assert!(on_one.stdout == on_all.stdout && on_one.code == on_all.code, "{}", on_one.stderr);
}
