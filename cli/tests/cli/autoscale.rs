//! `autoscale` with commands as its target. How a real broker's depth is read is in the live suite.
#![cfg(unix)]

use std::path::Path;
use std::time::{Duration, Instant};

use lagomorph_tests::process::Running;
use lagomorph_tests::server::Server;
use rstest::rstest;

use crate::support::{Ran, Sandbox, run};

const DEEP: &str = r#"{"name": "q", "messages_ready": 250, "messages_unacknowledged": 1}"#;
const SET: &str = "echo $LAGOMORPH_REPLICAS > count";

fn once(sandbox: &Sandbox, queue: &'static str, [get, set]: [&str; 2], flags: &[&str]) -> Ran {
    once_at(&Server::always(200, queue).url, sandbox, [get, set], flags)
}

fn once_at(url: &str, sandbox: &Sandbox, [get, set]: [&str; 2], flags: &[&str]) -> Ran {
    let arguments = ["autoscale", "--once", "--url", url, "--get-command", get, "--set-command", set];
    run(sandbox.command().env("PATH", "/usr/bin:/bin").env("QUEUE_NAME", "q").args(arguments).args(flags))
}

fn count(sandbox: &Sandbox) -> Option<String> {
    std::fs::read_to_string(sandbox.path("count")).ok()
}

#[test]
fn a_decision_is_one_line_and_names_stay_text() {
    let sandbox = Sandbox::new();
    let name = "a'; touch b\n$(touch c)";
    let set = r#"echo "$LAGOMORPH_CURRENT_REPLICAS $LAGOMORPH_REPLICAS $LAGOMORPH_QUEUE" | tee count"#;
    let ran = once(&sandbox, DEEP, ["echo ' 1 '", set], &["--queue", name]);
    assert!(
        ran.stdout.lines().count() == 1 && ran.stdout.contains(" action=up from=1 to=3 ready=250 unacknowledged=1 "),
        "{ran:?}"
    );
    assert_eq!(count(&sandbox), Some(format!("1 3 {name}\n")));
}

#[test]
fn a_dry_run_changes_nothing() {
    let sandbox = Sandbox::new();
    let ran = once(&sandbox, DEEP, ["echo 1", SET], &["--dry-run", "--state", "state", "--format", "json"]);
    assert_eq!(serde_json::from_str::<serde_json::Value>(&ran.stdout).unwrap()["to"], 3);
    assert!(count(&sandbox).is_none() && !sandbox.path("state").exists() && !sandbox.path("state.lock").exists());
}

#[test]
fn a_missing_count_is_not_an_empty_queue() {
    let sandbox = Sandbox::new();
    let ran = once(&sandbox, r#"{"name": "q"}"#, ["echo 5", SET], &[]);
    assert!(ran.code == 3 && ran.stderr.contains("no count") && count(&sandbox).is_none(), "{ran:?}");
}

#[test]
fn a_state_file_holds_the_cooldown_unless_the_change_failed() {
    let sandbox = Sandbox::new();
    let step =
        |set| once(&sandbox, DEEP, ["echo 1", set], &["--up-above", "9", "--down-below", "1", "--state", "state"]);
    assert_eq!(step("false").code, 3);
    assert!(step(SET).stdout.contains("action=up"));
    assert!(step("false").stdout.contains("the cooldown has"));
    for damaged in ["{}", ""] {
        sandbox.write("state", damaged);
        assert_eq!(step(SET).code, 2);
    }
}

/// The names of the state files in a state directory.
fn states(directory: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(directory.join("lagomorph/autoscale")).into_iter().flatten();
    let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.ends_with(".json")).collect()
}

#[test]
fn with_no_state_named_the_cooldown_and_the_window_still_hold() {
    let sandbox = Sandbox::new();
    let url = Server::always(200, DEEP).url;
    let up = || once_at(&url, &sandbox, ["echo 1", SET], &[]).stdout;
    assert!(up().contains("action=up"));
    assert!(up().contains("the cooldown has"));
    let down = |flags| once_at(&url, &sandbox, ["echo 9", SET], flags).stdout;
    assert!(down(&[]).contains("the scale-down window of 300s keeps the replicas at 9"));
    assert!(down(&["--down-window", "0"]).contains("action=down"));
}

#[test]
fn there_is_one_state_for_each_broker_vhost_set_of_queues_and_target() {
    let sandbox = Sandbox::new();
    let url = Server::always(200, DEEP).url;
    let states_after = |url: &str, get, flags: &str| {
        let ran = once_at(url, &sandbox, [get, SET], &Vec::from_iter(flags.split(' ')));
        assert_eq!(ran.code, 0, "{ran:?}");
        states(&sandbox.path(".local/state")).len()
    };
    assert_eq!(states_after(&url, "echo 1", "--queue a --dry-run"), 0);
    assert!(!sandbox.path(".local").exists());
    assert_eq!(states_after(&url, "echo 1", "--queue a --queue b"), 1);
    let with_a_login = url.replace("://", "://ops:hunter2@") + "/";
    assert_eq!(states_after(&with_a_login, "echo 1", "--queue b --queue a --queue b --max 7"), 1);
    assert_eq!(states_after(&url, "echo 1", "--queue a"), 2);
    assert_eq!(states_after(&url, "echo 1", "--queue a --vhost v"), 3);
    assert_eq!(states_after(&url, "TOKEN=hunter2 echo 1", "--queue a"), 4);
    assert_eq!(states_after(&Server::always(200, DEEP).url, "echo 1", "--queue a"), 5);
    for name in states(&sandbox.path(".local/state")) {
        let content = std::fs::read_to_string(sandbox.path(".local/state/lagomorph/autoscale").join(&name)).unwrap();
        assert!(!(name + &content).contains("hunter2"));
    }
}

#[test]
fn the_state_directory_can_be_moved_and_must_be_writable() {
    let sandbox = Sandbox::new();
    let url = Server::always(200, DEEP).url;
    let arguments =
        ["autoscale", "--once", "--url", &url, "--queue", "q", "--get-command", "echo 1", "--set-command", SET];
    let run_in = |directory| run(sandbox.command().env("XDG_STATE_HOME", sandbox.path(directory)).args(arguments));
    sandbox.write("a-file", "");
    let refused = run_in("a-file");
    assert!(refused.code == 2 && refused.stderr.contains("--state") && count(&sandbox).is_none(), "{refused:?}");
    assert_eq!(run_in("elsewhere").code, 0);
    assert_eq!(states(&sandbox.path("elsewhere")).len(), 1);
}

#[test]
fn a_run_long_after_the_last_does_not_take_the_gap_for_quiet() {
    let sandbox = Sandbox::new();
    sandbox.write("state", r#"{"lagomorph_autoscaler_state": 1, "needs": [{"at": 1, "replicas": 9}]}"#);
    let ran = once(&sandbox, DEEP, ["echo 9", SET], &["--state", "state"]);
    assert!(ran.stdout.contains("action=keep"), "{ran:?}");
}

#[rstest]
#[case::variable(&[("RABBITMQ_PASS", "hunter2")], &[])]
#[case::token(&[("RABBITMQ_API_TOKEN", "hunter2")], &[])]
#[case::overruled(&[("RABBITMQ_PASS", "hunter2"), ("RABBITMQ_API_URL", "http://u:hunter2@mq")], &["--password", "x"])]
#[case::amqp_url(&[("RABBITMQ_AMQP_URL", "amqp://u:hunter2@mq")], &[])]
#[case::the_users_own(&[("MQ_SECRET", "hunter2"), ("OPTIONS", "-v --password=hunter2")], &["--password", "hunter2"])]
#[case::encoded(&[("BROKER_URL", "amqp://u:hunter2%2F@mq/shop")], &["--password", "hunter2/"])]
#[case::a_password_that_is_a_common_word(&[], &["--password", "bin"])]
fn commands_do_not_inherit_the_password(#[case] variables: &[(&str, &str)], #[case] flags: &[&str]) {
    let sandbox = Sandbox::new();
    let url = Server::always(200, DEEP).url;
    let mut command = sandbox.command();
    command.env("PATH", "/usr/bin:/bin").env("DATABASE_URL", "postgres://u:other@db").envs(variables.iter().copied());
    command.args(["autoscale", "--once", "--url", &url, "--queue", "q"]).args(flags);
    let ran = run(command.args(["--get-command", "env >got; echo 1", "--set-command", "env >set"]));
    assert_eq!(ran.code, 0, "{ran:?}");
    for file in ["got", "set"] {
        let inherited = std::fs::read_to_string(sandbox.path(file)).unwrap();
        assert!(!inherited.contains("hunter2"), "{inherited}");
        assert!(inherited.contains("PATH=/usr/bin:/bin") && inherited.contains("u:other@db"), "{inherited}");
    }
}

/// The daemon gets a hangup from its own command, during each decision.
#[rstest]
#[case::under_nohup("nohup", 3)]
#[cfg_attr(target_os = "linux", case::otherwise("env --default-signal=HUP", 1))]
fn a_hangup_ends_a_daemon_unless_it_is_ignored(#[case] launcher: &str, #[case] decisions: usize) {
    let sandbox = Sandbox::new();
    let url = Server::always(200, DEEP).url;
    let get = "kill -HUP $PPID; echo >>runs; [ $(wc -l <runs) -lt 3 ] || kill -TERM $PPID; echo 3";
    let mut command = std::process::Command::new("/usr/bin/env");
    command.env_clear().env("PATH", "/usr/bin:/bin").env("HOME", sandbox.path("")).current_dir(sandbox.path(""));
    command.args(launcher.split(' ')).arg(env!("CARGO_BIN_EXE_lagomorph"));
    command.args(["autoscale", "--url", &url, "--queue", "q", "--interval", "0.5"]);
    let output = command.args(["--get-command", get, "--set-command", SET]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(String::from_utf8_lossy(&output.stdout).lines().count(), decisions);
}

#[rstest]
fn a_state_is_a_plain_file(#[values("-", ".", "/dev/null")] path: &str) {
    let ran = once(&Sandbox::new(), DEEP, ["echo 1", SET], &["--state", path]);
    assert!(ran.code == 2 && ran.stderr.contains("plain file"), "{ran:?}");
}

#[test]
fn a_change_is_logged_even_if_the_state_cannot_be_saved() {
    let ran = once(&Sandbox::new(), DEEP, ["echo 1", "mkdir state"], &["--state", "state"]);
    assert!(ran.code == 2 && ran.stdout.contains("action=up") && ran.stderr.contains("cannot write"), "{ran:?}");
}

#[rstest]
#[case("echo 9", "action=")]
#[case("echo >>runs; case $(wc -l <runs) in *1) echo 3;; *2) false;; *) echo 9;; esac", "from=9")]
fn a_daemon_does_not_take_a_gap_for_quiet(#[case] get: &str, #[case] after_the_gap: &str) {
    let sandbox = Sandbox::new();
    let server = Server::always(200, DEEP);
    sandbox.write("state", r#"{"lagomorph_autoscaler_state": 1, "needs": [{"at": 1, "replicas": 9}]}"#);
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_lagomorph"));
    command.env_clear().current_dir(sandbox.path("")).args(["autoscale", "--url", &server.url, "--queue", "q"]);
    command.env("PATH", "/usr/bin:/bin").args(["--interval", "0.1"]);
    let daemon = Running::start(command.args(["--state", "state", "--get-command", get, "--set-command", SET]));
    assert!(daemon.expect(after_the_gap).contains("action=keep"));
    assert_eq!(daemon.terminate(), Some(0));
}

#[rstest]
#[case(&["watch", "--queue", "q"])]
#[case(&["watch", "--vhost", "v"])]
#[case(&["autoscale", "--queue", "q", "--get-command", "echo 1", "--set-command", SET])]
fn a_wrong_path_prefix_is_not_a_missing_queue(#[case] arguments: &[&str]) {
    let ran = run(Sandbox::new().command().args(arguments).args(["--once", "--url", &Server::always(404, "").url]));
    assert!(ran.code == 3 && ran.stderr.contains("/api/overview"), "{ran:?}");
}

#[test]
fn of_two_overlapping_runs_only_one_acts() {
    let sandbox = Sandbox::new();
    let go = |set| once(&sandbox, DEEP, ["echo 1", set], &["--state", "state", "--cooldown", "0"]);
    std::thread::scope(|scope| {
        let first = scope.spawn(|| go("touch started; until [ -e done ]; do sleep 0.01; done"));
        lagomorph_tests::live::eventually("the first run", || sandbox.path("started").exists().then_some(()));
        let second = go(SET);
        sandbox.write("done", "");
        assert!(second.stdout.contains("action=skip") && first.join().unwrap().code == 0, "{second:?}");
    });
    assert_eq!(count(&sandbox), None);
}

#[rstest]
#[case("exit 4", SET, "exit status: 4")]
#[case("true", SET, "printed nothing")]
#[case("echo -1", SET, "whole number")]
#[case("yes", SET, "--get-command")]
#[case("echo 1", "sleep 60; true", "timed out")]
#[case("sleep 60 & echo 1", SET, "timed out")]
fn a_command_that_fails_or_hangs_is_an_error(#[case] get: &str, #[case] set: &str, #[case] words: &str) {
    let sandbox = Sandbox::new();
    let start = Instant::now();
    let ran = once(&sandbox, DEEP, [get, set], &["--target-timeout", "2"]);
    assert!(ran.code == 3 && ran.stderr.contains(words) && count(&sandbox).is_none(), "{ran:?}");
    // A `sleep` that was left running would have kept the pipes open.
    assert!(start.elapsed() < Duration::from_secs(50));
}

#[cfg(feature = "kubernetes")]
#[rstest]
#[case("pod/a", "deployment/NAME")]
#[case("deployment/../a", "not a name")]
#[case("deployment/a", "kubeconfig is not valid")]
fn a_bad_workload_or_kubeconfig_is_bad_input(#[case] workload: &str, #[case] words: &str) {
    let sandbox = Sandbox::new();
    sandbox.write("config", "users: [{user: {token: hunter2}");
    let ran = run(sandbox.command().env("KUBECONFIG", "config").args([
        "autoscale",
        "--queue",
        "q",
        "--kubernetes",
        workload,
    ]));
    assert!(ran.code == 2 && ran.stderr.contains(words) && !ran.stderr.contains("hunter2"), "{ran:?}");
}

/// Three good runs build the client, so the fault then comes during a request.
#[cfg(feature = "kubernetes")]
#[rstest]
#[case("echo hunter2", "no credentials")]
#[case("echo hunter2; exit 1", "no credentials")]
#[case("sleep 30", "no answer")]
fn a_credentials_plugin_is_neither_quoted_nor_waited_for(
    #[values(0, 3)] good_runs: u32,
    #[case] fault: &str,
    #[case] words: &str,
) {
    let sandbox = Sandbox::new();
    let url = Server::always(200, DEEP).url;
    let start = Instant::now();
    let version = "client.authentication.k8s.io/v1";
    let token = serde_json::json!({"apiVersion": version, "status": {"token": "t", "expirationTimestamp": "2000-01-01T00:00:00Z"}});
    let script = format!(
        "env >>inherited; echo >>runs; if [ $(wc -l <runs) -le {good_runs} ]; then echo '{token}'; else {fault}; fi"
    );
    let plugin = serde_json::json!({"apiVersion": version, "interactiveMode": "Never", "command": "/bin/sh", "args": ["-c", script]});
    let context = "current-context: a\ncontexts: [{name: a, context: {cluster: a, user: a}}]";
    sandbox.write("config", format!("{context}\nclusters: [{{name: a, cluster: {{server: '{url}'}}}}]\nusers: [{{name: a, user: {{exec: {plugin}}}}}]"));
    let arguments =
        ["autoscale", "--once", "--url", &url, "--queue", "q", "--kubernetes", "deploy/a", "--target-timeout", "2"];
    let variables = [("PATH", "/usr/bin:/bin"), ("KUBECONFIG", "config"), ("RABBITMQ_PASS", "swordfish")];
    let ran = run(sandbox.command().envs(variables).args(arguments));
    assert!(!std::fs::read_to_string(sandbox.path("inherited")).unwrap().contains("swordfish"));
    assert!(ran.code == 3 && ran.stderr.contains(words) && !format!("{ran:?}").contains("hunter2"), "{ran:?}");
    assert!(start.elapsed() < Duration::from_secs(25));
}
