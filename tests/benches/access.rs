//! `access --queue` against an audit of the same file, with 1,000 users and 100,000 queues.

use std::process::{Command, Stdio};

use lagomorph_tests::bench::{compare, time};
use lagomorph_tests::{estate, live};
use serde_json::Value;

const QUEUES: usize = 100_000;
const USERS: usize = 1_000;

fn main() {
    let services = estate::with_service_users(estate::services(QUEUES), USERS);
    measure("services", &services, &["--vhost team-0 --queue svc1.work0", "--vhost team-0 --queue svc1.wait0"]);
    let devices = estate::with_device_users(estate::devices(QUEUES), USERS);
    measure("devices", &devices, &["--queue device1", "--queue expired.all"]);
}

fn measure(name: &str, definitions: &Value, questions: &[&str]) {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("estate.json"), definitions.to_string()).unwrap();
    let command = |line: &str| {
        let mut command = Command::new(live::variable("LAGOMORPH_TEST_BIN"));
        command.current_dir(&directory).args(line.split(' '));
        command
    };
    let run = |line: &str| time(|| assert!(command(line).stdout(Stdio::null()).status().unwrap().success()));
    for question in questions {
        let line = format!("access estate.json {question} --format json");
        let answer: Value = serde_json::from_slice(&command(&line).output().unwrap().stdout).unwrap();
        // A search that gives up would be quick for the wrong reason.
        assert!(answer["truncated"] == false && answer["unknown"][0].is_null(), "{question}: {}", answer["unknown"][0]);
        let [writers, eavesdroppers] = ["writers", "eavesdroppers"].map(|list| answer[list].as_array().unwrap().len());
        let label = format!("access {name} {question} ({writers} writers, {eavesdroppers} eavesdroppers) / audit");
        compare(&label, 5, 2.0, || run(&line), || run("audit estate.json --fail-on never"));
    }
}
