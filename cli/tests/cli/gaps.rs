//! Every command says what the user was not allowed to read.

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::Sandbox;

/// With `whole.json`, and `partial.json` as a user with the tag `monitoring` would capture it.
fn captures() -> Sandbox {
    let queue = json!({"vhost": "/", "name": "q", "durable": true, "auto_delete": false, "arguments": {}});
    let mut capture = json!({
        "lagomorph_capture": 1,
        "broker": {"version": "4.2.5"},
        "definitions": {"vhosts": [{"name": "/"}], "queues": [queue]},
        "observations": {"queues": [], "exchanges": []},
        "missing": [],
    });
    let sandbox = Sandbox::new();
    sandbox.write("whole.json", capture.to_string());
    capture["missing"] = json!([
        {"section": "parameters", "reason": "User not authorised to access object"},
        {"section": "users", "reason": "Not administrator user"},
    ]);
    sandbox.write("partial.json", capture.to_string());
    sandbox
}

#[rstest]
#[case("trace SOURCE --exchange= --routing-key q")]
#[case("explain SOURCE --queue q")]
#[case("explain SOURCE --exchange amq.topic")]
#[case("graph SOURCE")]
#[case("diff SOURCE whole.json")]
#[case("diff whole.json SOURCE")]
#[case("diff SOURCE SOURCE")]
fn an_answer_names_the_unseen_shovels(#[case] command: &str) {
    let sandbox = captures();
    let run = |source: &str, flags: &str| {
        let ran =
            sandbox.run(&Vec::from_iter(format!("{} {flags}", command.replace("SOURCE", source)).split_whitespace()));
        assert_eq!(ran.code, 0, "{ran:?}");
        ran
    };
    let line = "Not seen: shovels and federation (User not authorised to access object)\n";
    for (source, is_partial) in [("partial.json", true), ("whole.json", false)] {
        let ran = run(source, "");
        assert_eq!((ran.stdout + &ran.stderr).matches(line).count(), usize::from(is_partial));
        let answer: Value = serde_json::from_str(&run(source, "--format json").stdout).unwrap();
        let gap = json!({"section": "parameters", "reason": "User not authorised to access object"});
        assert_eq!(answer["gaps"], if is_partial { json!([gap]) } else { json!([]) });
    }
}

#[rstest]
#[case("audit partial.json")]
#[case("audit partial.json --format json")]
#[case("audit partial.json --format sarif")]
#[case("audit partial.json --format github")]
#[case("report partial.json --output -")]
fn an_audit_names_the_unseen_shovels(#[case] command: &str) {
    let ran = captures().run(&Vec::from_iter(command.split(' ')));
    assert!(ran.stdout.contains("the source lacks shovels and federation"), "{:.2000}", ran.stdout);
}

#[test]
fn a_message_is_not_said_to_rest_where_a_shovel_may_take_it() {
    let ran = captures().run(&["trace", "partial.json", "--exchange=", "--routing-key", "q"]);
    assert!(!ran.stdout.contains("Rests in") && ran.stdout.contains("unless a shovel takes it"), "{ran:?}");
}

/// With `closed.json`, whose user has no permissions in `secret`, and `blind.json`, whose user has none anywhere.
fn closed_captures() -> Sandbox {
    let sandbox = Sandbox::new();
    let reason = "the user has no permissions in this vhost";
    let gaps = ["queues", "exchanges", "bindings", "policies"];
    let gaps = gaps.map(|section| json!({"section": section, "vhost": "secret", "reason": reason}));
    let mut capture = json!({
        "lagomorph_capture": 1,
        "broker": {"version": "4.2.5"},
        "definitions": {"vhosts": [{"name": "secret"}]},
        "observations": {"queues": [], "exchanges": []},
        "missing": gaps,
    });
    sandbox.write("blind.json", capture.to_string());
    capture["definitions"]["vhosts"] = json!([{"name": "open"}, {"name": "secret"}]);
    sandbox.write("closed.json", capture.to_string());
    sandbox
}

#[rstest]
#[case("audit closed.json --vhost secret")]
#[case("report closed.json --vhost secret --output -")]
#[case("trace closed.json --vhost secret --exchange=")]
#[case("explain closed.json --vhost secret --queue q")]
#[case("graph closed.json --vhost secret")]
#[case("diff closed.json closed.json --vhost secret")]
#[case("audit blind.json")]
fn a_vhost_that_could_not_be_read_gets_no_answer(#[case] command: &str) {
    let ran = closed_captures().run(&Vec::from_iter(command.split(' ')));
    let words = "vhost `secret` could not be read: the user has no permissions";
    assert!(ran.code == 2 && ran.stderr.contains(words), "{ran:?}");
}

#[test]
fn a_closed_vhost_skips_no_rule_in_another() {
    let sandbox = closed_captures();
    assert!(sandbox.run(&["audit", "closed.json"]).stdout.contains("of vhost `secret`"));
    let ran = sandbox.run(&["audit", "closed.json", "--vhost", "open"]);
    assert!(ran.code == 0 && !ran.stdout.contains("secret"), "{ran:?}");
}
