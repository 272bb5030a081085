//! An audit of ten joined clusters, against the sum of their own audits.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use lagomorph_tests::bench::{compare, time};
use lagomorph_tests::{estate, live};
use serde_json::{Value, json};

const CLUSTERS: usize = 10;
const TARGET: f64 = 1.3;

fn main() {
    joined_against_each("services 10000", &estate::services(10_000));
    joined_against_each("services 100000", &estate::services(100_000));
    joined_against_each("devices 10000", &estate::devices(10_000));
}

fn joined_against_each(name: &str, estate: &Value) {
    let directory = tempfile::tempdir().unwrap();
    let directory = directory.path();
    let files = Vec::from_iter((0..CLUSTERS).map(|number| format!("c{number}.json")));
    let mut flags = Vec::new();
    for (number, file) in files.iter().enumerate() {
        let definitions = with_shovels(estate.clone(), &format!("c{}", (number + 1) % CLUSTERS));
        std::fs::write(directory.join(file), definitions.to_string()).unwrap();
        flags.push(format!("--cluster=c{number}={file}"));
    }
    let each = || files.chunks(1).map(|file| audit(directory, file)).sum();
    compare(
        &format!("audit of {CLUSTERS} joined clusters, {name} / each alone"),
        5,
        TARGET,
        || audit(directory, &flags),
        each,
    );
}

/// Links each vhost to its namesake in the next cluster, so that the clusters make a ring that has to be followed.
fn with_shovels(mut estate: Value, next: &str) -> Value {
    let mut parameters = estate["parameters"].as_array().cloned().unwrap_or_default();
    for vhost in estate["vhosts"].as_array().unwrap() {
        let vhost = vhost["name"].as_str().unwrap();
        let mut exchanges = estate["exchanges"].as_array().unwrap().iter();
        let exchange = exchanges.find(|own| own["vhost"] == vhost && own["type"] == "topic").unwrap();
        let value = json!({
            "src-uri": format!("amqp:///{vhost}"), "src-queue": "outbox",
            "dest-uri": format!("amqp://{next}/{vhost}"), "dest-exchange": exchange["name"],
        });
        parameters.push(json!({"vhost": vhost, "component": "shovel", "name": "onward", "value": value}));
    }
    estate["parameters"] = parameters.into();
    estate
}

fn audit(directory: &Path, source: &[String]) -> Duration {
    let mut command = Command::new(live::variable("LAGOMORPH_TEST_BIN"));
    command.args(["audit", "--fail-on", "never"]).args(source).current_dir(directory).stdout(Stdio::null());
    time(|| assert!(command.status().unwrap().success()))
}
