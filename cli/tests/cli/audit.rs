use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{Sandbox, run};

#[test]
fn the_demo_reads_like_a_compiler() {
    let ran = Sandbox::with_shop().run(&["audit", "shop.json", "--label", "demo"]);
    assert_eq!((ran.code, &*ran.stderr), (1, ""));
    insta::assert_snapshot!(ran.stdout);
}

#[rstest]
#[case(r#"{"users": [{"name": "guest", "tags": []}]}"#, "error", 0)]
#[case(r#"{"users": [{"name": "guest", "tags": []}]}"#, "warning", 1)]
#[case(r#"{"queues": [{"name": "q"}]}"#, "warning", 0)]
#[case(r#"{"queues": [{}, {"name": "q"}]}"#, "error", 1)]
#[case(r#"{"queues": [{}, {"name": "q"}]}"#, "never", 0)]
#[case(r#"{"queues": [,]}"#, "never", 2)]
#[case(r#"{"name": "package"}"#, "never", 2)]
fn the_exit_code_follows_fail_on(#[case] input: &str, #[case] fail_on: &str, #[case] code: i32) {
    assert_eq!(run(Sandbox::new().command().args(["audit", "-", "--fail-on", fail_on]).write_stdin(input)).code, code);
}

#[test]
fn json_has_the_promised_shape() {
    let report: Value =
        serde_json::from_str(&Sandbox::with_shop().run(&["audit", "shop.json", "--format", "json"]).stdout).unwrap();
    assert_eq!((&report["schema"], &report["truncated"], &report["skipped"]), (&json!(1), &json!(false), &json!([])));
    let first = &report["findings"][0];
    assert_eq!(first["subjects"][0], json!({"kind": "queue", "vhost": "shop", "name": "orders"}));
    assert_eq!(
        first["witness"],
        json!({"vhost": "shop", "exchange": "events", "routing_key": "order.x.created", "reject": ["orders"]})
    );
    assert_eq!(report["findings"][4]["severity"], "note");
}

#[test]
fn a_one_line_export_is_cut_to_the_place() {
    let sandbox = Sandbox::new();
    let mut definitions = lagomorph_tests::estate::devices(300);
    definitions["queues"][150]["arguments"]["x-dead-letter-exchange"] = "expird".into();
    sandbox.write("export.json", definitions.to_string());
    insta::assert_snapshot!(sandbox.run(&["audit", "export.json"]).stdout);
}

#[cfg(unix)]
#[test]
fn hostile_names_stay_text_and_the_suggested_command_runs() {
    let sandbox = Sandbox::new();
    let queue =
        |name: &str| json!({"queues": [{"name": name, "arguments": {"x-dead-letter-exchange": "gone"}}]}).to_string();
    sandbox.write("d.json", queue("a\u{1b}[2J\n\u{202e}b"));
    assert!(!sandbox.run(&["audit", "d.json"]).stdout.contains(['\u{1b}', '\u{202e}']));

    sandbox.write("d.json", queue("-it's $(touch pwned) `x`"));
    let report = sandbox.run(&["audit", "d.json"]).stdout;
    let arguments = report.lines().find_map(|line| line.split_once("see it: lagomorph ")).unwrap().1;
    let script = format!("'{}' {arguments}", env!("CARGO_BIN_EXE_lagomorph"));
    let ran = run(assert_cmd::Command::new("sh").args(["-c", &script]).current_dir(sandbox.path("")));
    assert!(ran.stdout.contains("Lost: unroutable at `gone`") && !sandbox.path("pwned").exists(), "{ran:?}");
}

#[rstest]
#[case(&["audit", "nowhere.json"], "nowhere.json: cannot be read")]
#[case(&["audit", "shop.json", "--vhost", "shpo"], "no vhost `shpo`")]
#[case(&["audit", "shop.json", "--max-input-bytes", "10"], "--max-input-bytes")]
#[case(&["audit", "shop.json", "--target-version", "four"], "--target-version")]
#[case(&["audit", "ops:hunter2@mq:15672"], "must start with http")]
#[case(&["audit", "shop.json", "--local-host", "amqp://ops:hunter2@mq"], "--local-host takes a host")]
#[case(&["plan", "shop.json", "--against", "shop.json", "--local-host=ops:hunter2@mq"], "--local-host takes a host")]
#[case(&["plan", "-", "--against", "-"], "only one")]
fn bad_input_is_named(#[case] args: &[&str], #[case] cause: &str) {
    let ran = Sandbox::with_shop().run(args);
    assert!(
        ran.code == 2 && ran.stdout.is_empty() && ran.stderr.contains(cause) && !ran.stderr.contains("hunter2"),
        "{ran:?}"
    );
}
