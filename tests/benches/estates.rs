//! The command on large estates: against a plain parse of the file, and against itself on a tenth of the input.
//!
//! `LAGOMORPH_BENCH_PART` runs only one part: `table`, `shapes` or `growth`.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use lagomorph_tests::bench::{compare, median, time, verdict};
use lagomorph_tests::{estate, live};
use serde::de::IgnoredAny;
use serde_json::Value;

/// Names a file for this program to parse instead, so that the parse starts with a fresh heap, as the command does.
const PARSE: &str = "LAGOMORPH_BENCH_PARSE";
const PLAN: &str = "plan CHANGED --against FILE --prune";
const TENFOLD_COST: f64 = 12.0;
const ROUNDS: usize = 5;

struct Shape {
    name: &'static str,
    make: fn(usize) -> Value,
    /// The larger of the two sizes that are compared.
    size: usize,
    trace: &'static str,
    explain: &'static str,
}

const SERVICES: Shape = Shape {
    name: "services",
    make: estate::services,
    size: 100_000,
    trace: "--vhost team-0 --exchange svc1.events --routing-key order.created",
    explain: "--vhost team-0 --queue svc1.work0",
};

const DEVICES: Shape = Shape {
    name: "devices",
    make: estate::devices,
    size: 100_000,
    trace: "--exchange commands --routing-key region1.device1.reboot",
    explain: "--queue device1",
};

const OTHER_SHAPES: [Shape; 5] = [
    Shape {
        name: "headers",
        make: estate::headers,
        size: 20_000,
        trace: "--exchange jobs --header tenant=t1 --header kind=k1",
        explain: "--queue dead5",
    },
    Shape {
        name: "policies",
        make: estate::policies,
        size: 10_000,
        trace: "--exchange events --routing-key svc1.created",
        explain: "--queue svc1.dead",
    },
    Shape {
        name: "chain",
        make: estate::chain,
        size: 10_000,
        trace: "--exchange x0 --routing-key stage900.done",
        explain: "--queue q900",
    },
    Shape {
        name: "relay",
        make: estate::relay,
        size: 20_000,
        trace: "--exchange x0 --routing-key done",
        explain: "--queue q900",
    },
    Shape {
        name: "retries",
        make: estate::retries,
        size: 10_000,
        trace: "--exchange events --routing-key svc1.created",
        explain: "--queue work1",
    },
];

/// How long the text of a file takes to parse.
struct Parse {
    into_value: Duration,
    only_validating: Duration,
}

/// A line of the table.
struct Row {
    name: &'static str,
    line: String,
    /// The most that it may take, as a multiple of the parse into a `Value`.
    target: f64,
    times: Vec<Duration>,
}

fn main() {
    if let Ok(path) = std::env::var(PARSE) {
        let text = fs::read_to_string(path).unwrap();
        let only_validating = time(|| serde_json::from_str::<IgnoredAny>(&text).unwrap());
        let into_value = time(|| std::mem::forget(serde_json::from_str::<Value>(&text).unwrap()));
        return print!("{} {}", into_value.as_secs_f64(), only_validating.as_secs_f64());
    }
    let only = std::env::var("LAGOMORPH_BENCH_PART").ok();
    let parts = [("table", table as fn(&Path)), ("shapes", other_shapes), ("growth", growth)];
    let wanted = Vec::from_iter(parts.iter().filter(|(name, _)| only.as_deref().is_none_or(|only| only == *name)));
    assert!(!wanted.is_empty(), "LAGOMORPH_BENCH_PART is `table`, `shapes` or `growth`");
    for (_, part) in wanted {
        part(tempfile::tempdir().unwrap().path());
    }
}

/// Each command at 100,000 queues, against a parse of the same file.
fn table(directory: &Path) {
    for shape in [&SERVICES, &DEVICES] {
        let file = save_with_a_change(directory, shape.size, (shape.make)(shape.size), limit_a_queue);
        let row = |name, line: &str, target| Row { name, line: line.into(), target, times: Vec::new() };
        let mut rows = [
            row("audit", "audit FILE", 0.75),
            row("audit --format json", "audit FILE --format json", 1.25),
            row("trace", &format!("trace FILE {}", shape.trace), 0.6),
            row("explain", &format!("explain FILE {}", shape.explain), 0.6),
            row("diff", "diff FILE CHANGED", 1.5),
            row("plan --against", &format!("{PLAN} --replace"), 1.5),
            row("report", "report FILE --output PAGE", 3.0),
        ];
        let mut parses = Vec::new();
        for _ in 0..ROUNDS {
            parses.push(parse(&file));
            rows.iter_mut().for_each(|row| row.times.push(run(&row.line, &file)));
        }
        let value = median(parses.iter().map(|parse| parse.into_value).collect());
        let validating = median(parses.iter().map(|parse| parse.only_validating).collect());
        let size = megabytes(&file);
        println!("{} {}, {size:.0} MB: Value {value:.2?}, only validating {validating:.2?}", shape.name, shape.size);
        for Row { name, target, times, .. } in rows {
            let taken = median(times);
            let against_value = verdict(taken.div_duration_f64(value), target);
            let against_validating = taken.div_duration_f64(validating);
            println!("  {name:20} {taken:>8.2?}  / Value = {against_value:29} / validating = {against_validating:.1}");
        }
        let mut peaks = Vec::from_iter((0..ROUNDS).map(|_| peak_megabytes("audit FILE", &file)));
        peaks.sort_by(f64::total_cmp);
        let peak = peaks[ROUNDS / 2];
        println!("  {:20} {peak:>6.0}MB  / file  = {}", "audit, peak memory", verdict(peak / size, 3.0));
    }
}

/// An audit of about 10 MB of each other shape, against a parse of the same file.
fn other_shapes(directory: &Path) {
    let shapes = [
        ("tangle", estate::tangle as fn(usize) -> Value, 290),
        ("ladder", estate::ladder, 18_000),
        ("wildcards", estate::wildcards, 24_000),
        ("headers", estate::headers, 30_000),
        ("policies", estate::policies, 15_000),
        ("chain", estate::chain, 21_000),
    ];
    for (name, make, size) in shapes {
        let file = save(directory, name, &make(size));
        let label = format!("audit {name} {size}, {:.0} MB / Value", megabytes(&file));
        compare(&label, 3, 3.0, || audit(&file), || parse(&file).into_value);
    }
    intricate_shapes(directory);
}

/// Each command against itself on a tenth of the input.
fn growth(directory: &Path) {
    gates(directory);
    for shape in &OTHER_SHAPES {
        other_commands(shape, directory, 0);
    }
    for shape in [&SERVICES, &DEVICES] {
        a_million_queues(shape, directory);
        [0, 1000].into_iter().for_each(|policies| other_commands(shape, directory, policies));
    }
    shared_dead_letters(directory);
}

/// A change to the one binding that the dead letters of every queue take.
fn shared_dead_letters(directory: &Path) {
    let narrow = |estate: &mut Value| estate["bindings"][0]["routing_key"] = "*.all.*".into();
    let [small, large] =
        [10_000, 100_000].map(|size| save_with_a_change(directory, size, estate::devices(size), narrow));
    let label = "plan devices 100000 / a tenth, where all dead letters go otherwise";
    compare(label, 3, TENFOLD_COST, || run(PLAN, &large), || run(PLAN, &small));
}

/// Small files that are hard to analyse, against a large one that is easy.
fn intricate_shapes(directory: &Path) {
    let large = save(directory, "services", &estate::services(100_000));
    let shapes = [
        ("ladder 100", estate::ladder(100)),
        ("wildcards 400", estate::wildcards(400)),
        ("tangle 200", estate::tangle(200)),
    ];
    for (name, definitions) in shapes {
        let file = save(directory, "intricate", &definitions);
        compare(&format!("audit {name} / services 100000"), 3, 1.0, || audit(&file), || audit(&large));
    }
}

fn gates(directory: &Path) {
    let [small, large] = [500, 5000].map(|services| {
        let file = save(directory, &services.to_string(), &estate::policies(services));
        fs::write(file.with_extension("toml"), estate::gate_for_policies(services)).unwrap();
        file
    });
    let audit = |file| run("audit FILE --config GATE", file);
    compare(
        "audit with 15000 contracts and 5000 suppressions / a tenth",
        5,
        TENFOLD_COST,
        || audit(&large),
        || audit(&small),
    );
}

fn audit(file: &Path) -> Duration {
    run("audit FILE --fail-on never", file)
}

fn a_million_queues(Shape { name, make, .. }: &Shape, directory: &Path) {
    let [large, huge] = [100_000, 1_000_000].map(|size| save(directory, &size.to_string(), &make(size)));
    compare(&format!("audit {name} 1000000 / 100000"), 3, TENFOLD_COST, || audit(&huge), || audit(&large));
}

fn other_commands(shape: &Shape, directory: &Path, policies: usize) {
    let [small, large] = [shape.size / 10, shape.size].map(|size| {
        save_with_a_change(directory, size, estate::with_policies((shape.make)(size), policies), rekey_a_binding)
    });
    for line in [
        "audit FILE",
        &format!("trace FILE {}", shape.trace),
        &format!("explain FILE {}", shape.explain),
        "diff FILE CHANGED",
        PLAN,
        "report FILE --output PAGE",
    ] {
        let command = line.split(' ').next().unwrap();
        let label = format!("{command} {} {} / a tenth, {policies} more policies", shape.name, shape.size);
        compare(&label, 3, TENFOLD_COST, || run(line, &large), || run(line, &small));
    }
}

fn limit_a_queue(estate: &mut Value) {
    estate["queues"][3]["arguments"]["x-max-length"] = 1000.into();
}

fn rekey_a_binding(estate: &mut Value) {
    estate["bindings"][3]["routing_key"] = "changed".into();
}

fn save_with_a_change(directory: &Path, size: usize, mut estate: Value, change: fn(&mut Value)) -> PathBuf {
    let file = save(directory, &size.to_string(), &estate);
    change(&mut estate);
    save(directory, &format!("{size}.changed"), &estate);
    file
}

fn save(directory: &Path, name: &str, estate: &Value) -> PathBuf {
    let path = directory.join(format!("{name}.json"));
    let mut file = BufWriter::new(File::create(&path).unwrap());
    serde_json::to_writer(&mut file, estate).unwrap();
    file.into_inner().unwrap().sync_all().unwrap();
    path
}

/// Words in capitals stand for the file and for those beside it.
fn arguments(line: &str, file: &Path) -> Vec<PathBuf> {
    let argument = |word| match word {
        "FILE" => file.to_owned(),
        "CHANGED" => file.with_extension("changed.json"),
        "GATE" => file.with_extension("toml"),
        "PAGE" => file.with_extension("html"),
        word => word.into(),
    };
    line.split(' ').map(argument).collect()
}

/// Times the whole process.
fn run(line: &str, file: &Path) -> Duration {
    let mut command = Command::new(live::variable("LAGOMORPH_TEST_BIN"));
    command.args(arguments(line, file)).stdout(Stdio::null());
    time(|| {
        let output = command.output().unwrap();
        // `diff` exits with 1 when there is a difference.
        assert!(matches!(output.status.code(), Some(0 | 1)), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    })
}

/// Only the parse counts: neither reading the file nor freeing the value.
fn parse(file: &Path) -> Parse {
    let output = Command::new(std::env::current_exe().unwrap()).env(PARSE, file).output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    let (into_value, only_validating) = printed.split_once(' ').unwrap();
    let seconds = |text: &str| Duration::from_secs_f64(text.parse().unwrap());
    Parse { into_value: seconds(into_value), only_validating: seconds(only_validating) }
}

fn megabytes(file: &Path) -> f64 {
    fs::metadata(file).unwrap().len() as f64 / 1e6
}

/// Through GNU time, because a direct child would inherit this large process's own peak.
fn peak_megabytes(line: &str, file: &Path) -> f64 {
    let mut command = Command::new("time");
    command.args(["--format", "%M", &live::variable("LAGOMORPH_TEST_BIN")]).args(arguments(line, file));
    let output = command.output().expect("GNU time measures the memory");
    String::from_utf8(output.stderr).unwrap().trim().parse::<f64>().unwrap() * 1024.0 / 1e6
}
