//! The command on large estates: against a plain parse of the file, and against itself on a tenth of the input.

use lagomorph_tests::bench::{compare, time, verdict};
use lagomorph_tests::{estate, live};
use serde_json::Value;
use std::fs::{self, File};
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

/// Names a file for this program to parse instead, so that the parse starts with a fresh heap, as the command does.
const PARSE: &str = "LAGOMORPH_BENCH_PARSE";
const TENFOLD_COST: f64 = 13.0;

struct Shape {
    name: &'static str,
    make: fn(usize) -> Value,
    trace: &'static str,
    explain: &'static str,
}

const SHAPES: [Shape; 2] = [
    Shape {
        name: "services",
        make: estate::services,
        trace: "--vhost team-0 --exchange svc1.events --routing-key order.created",
        explain: "--vhost team-0 --queue svc1.work0",
    },
    Shape {
        name: "devices",
        make: estate::devices,
        trace: "--exchange commands --routing-key region1.device1.reboot",
        explain: "--queue device1",
    },
];

fn main() {
    if let Ok(path) = std::env::var(PARSE) {
        let text = fs::read_to_string(path).unwrap();
        return print!("{}", time(|| serde_json::from_str::<Value>(&text).unwrap()).as_secs_f64());
    }
    let directory = tempfile::tempdir().unwrap();
    let tangle = save(directory.path(), "tangle", &estate::tangle(200));
    for shape in &SHAPES {
        audits(shape, directory.path(), &tangle);
        [0, 1000].into_iter().for_each(|policies| other_commands(shape, directory.path(), policies));
    }
}

fn audits(Shape { name, make, .. }: &Shape, directory: &Path, tangle: &Path) {
    let [small, large, huge] = [10_000, 100_000, 1_000_000].map(|size| save(directory, &size.to_string(), &make(size)));
    let audit = |file: &Path| run("audit FILE --fail-on never", file);
    compare(&format!("audit {name} 100000 / Value"), 9, 1.0, || audit(&large), || parse(&large));
    let as_json = || run("audit FILE --format json", &large);
    compare(&format!("audit {name} 100000 as JSON / Value"), 5, 1.0, as_json, || parse(&large));
    let (peak, size) = (peak_bytes(&large) / 1e6, fs::metadata(&large).unwrap().len() as f64 / 1e6);
    println!("audit {name} 100000, memory / file: {peak:.0} MB / {size:.0} MB = {}", verdict(peak / size, 4.0));
    compare(&format!("audit {name} 100000 / 10000"), 5, TENFOLD_COST, || audit(&large), || audit(&small));
    compare(&format!("audit {name} 1000000 / 100000"), 3, TENFOLD_COST, || audit(&huge), || audit(&large));
    compare(&format!("audit tangle 200 / {name} 100000"), 3, 1.0, || audit(tangle), || audit(&large));
}

fn other_commands(shape: &Shape, directory: &Path, policies: usize) {
    let [small, large] = [10_000, 100_000].map(|size| {
        let mut estate = estate::with_policies((shape.make)(size), policies);
        let file = save(directory, &size.to_string(), &estate);
        estate["bindings"][3]["routing_key"] = "changed".into();
        save(directory, &format!("{size}.changed"), &estate);
        file
    });
    for line in [
        &format!("trace FILE {}", shape.trace),
        &format!("explain FILE {}", shape.explain),
        "diff FILE CHANGED",
        "plan CHANGED --against FILE --prune",
        "report FILE --output PAGE",
    ] {
        let command = line.split(' ').next().unwrap();
        let label = format!("{command} {} 100000 / 10000, {policies} more policies", shape.name);
        compare(&label, 3, TENFOLD_COST, || run(line, &large), || run(line, &small));
    }
}

fn save(directory: &Path, name: &str, estate: &Value) -> PathBuf {
    let path = directory.join(format!("{name}.json"));
    let mut file = BufWriter::new(File::create(&path).unwrap());
    serde_json::to_writer(&mut file, estate).unwrap();
    file.into_inner().unwrap().sync_all().unwrap();
    path
}

/// Times the whole process. Words in capitals stand for the file and for those beside it.
fn run(line: &str, file: &Path) -> Duration {
    let arguments = line.split(' ').map(|word| match word {
        "FILE" => file.to_owned(),
        "CHANGED" => file.with_extension("changed.json"),
        "PAGE" => file.with_extension("html"),
        word => word.into(),
    });
    let mut command = Command::new(live::variable("LAGOMORPH_TEST_BIN"));
    command.args(arguments).stdout(Stdio::null());
    time(|| {
        let output = command.output().unwrap();
        // `diff` exits with 1 when there is a difference.
        assert!(matches!(output.status.code(), Some(0 | 1)), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    })
}

/// Only the parse counts: neither reading the file nor freeing the value.
fn parse(file: &Path) -> Duration {
    let output = Command::new(std::env::current_exe().unwrap()).env(PARSE, file).output().unwrap();
    Duration::from_secs_f64(String::from_utf8(output.stdout).unwrap().parse().unwrap())
}

/// Through GNU time, because a direct child would inherit this large process's own peak.
fn peak_bytes(file: &Path) -> f64 {
    let mut command = Command::new("time");
    command.args(["--format", "%M", &live::variable("LAGOMORPH_TEST_BIN"), "audit"]).arg(file);
    let output = command.output().expect("GNU time measures the memory");
    String::from_utf8(output.stderr).unwrap().trim().parse::<f64>().unwrap() * 1024.0
}
