//! `export`, from files. What needs a broker is in the live suite.

use rstest::rstest;
use serde_json::{Value, json};

use crate::support::{Sandbox, run_with};

fn source() -> Value {
    let uri = "amqp://app:hunter2@far/v?password=hunter2";
    json!({
        "vhosts": [{"name": "shop", "description": "", "default_queue_type": "classic"}, {"name": "/"}],
        "users": [
            {"name": "a.b", "tags": [], "password": "hunter2"},
            {"name": "a-b", "tags": [], "password_hash": "aHVudGVyMg==", "hashing_algorithm": "rabbit_password_hashing_sha256"},
            {"name": "cert", "tags": [], "password_hash": ""},
            {"name": "kept", "tags": [], "password": "${MINE}"},
        ],
        "permissions": [{"vhost": "shop", "user": "a.b", "configure": "", "write": "", "read": ".*"}],
        "global_parameters": [{"name": "cluster_name", "value": "x"}, {"name": "g", "value": {"token": "hunter2'\"$\\"}}],
        "parameters": [{"vhost": "shop", "component": "federation-upstream", "name": "up", "value": {"uri": [uri, "u:hunter2@far"]}}],
        "queues": [
            {"vhost": "shop", "name": "z", "durable": true, "auto_delete": false, "messages": 7, "arguments": {"x-queue-type": "classic", "docs": uri}},
            {"vhost": "shop", "name": "reply", "durable": false, "auto_delete": true},
            {"vhost": "shop", "name": "amq.gen-1", "durable": false},
            {"vhost": "shop", "name": "a", "arguments": {"x-queue-type": "quorum"}},
        ],
        "bindings": [{"vhost": "shop", "source": "amq.topic", "destination": "reply", "destination_type": "queue", "routing_key": "k"}],
        "policies": [{"vhost": "/", "name": "p", "pattern": "^a", "apply-to": "all", "priority": 0, "definition": {"max-length": 1}}],
    })
}

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("source.json", source().to_string());
    sandbox
}

#[test]
fn an_export_is_sorted_and_has_no_secret_default_or_temporary_queue() {
    let ran = sandbox().line("export source.json");
    assert!(ran.code == 0 && !format!("{ran:?}").contains("hunter2"), "{ran:?}");
    insta::assert_snapshot!(format!("{}---\n{}", ran.stdout, ran.stderr));
}

#[rstest]
fn an_export_is_no_drift_from_its_source_and_exports_as_itself(
    #[values("source.json", "shop.json", "capture-1.json", "capture-1-partial.json", "topology-1.json")] source: &str,
    #[values("out.yaml", "out.json", "out/")] output: &str,
) {
    let sandbox = sandbox();
    for folder in ["", "formats/"] {
        let _ =
            std::fs::copy(format!("{}/../fixtures/{folder}{source}", env!("CARGO_MANIFEST_DIR")), sandbox.path(source));
    }
    let ran = sandbox.line(&format!("export {source} --output {output}"));
    assert_eq!((ran.code, &*ran.stdout), (0, ""), "{ran:?}");
    let ran = sandbox.line(&format!("plan {output} --against {source} --check --prune"));
    assert_eq!(ran.code, 0, "{ran:?}");
    assert_eq!(sandbox.line(&format!("export {output}")).stdout, sandbox.line(&format!("export {source}")).stdout);
}

#[test]
fn names_that_yaml_could_misread_come_back_the_same() {
    let names = [
        "null",
        "~",
        "1e3",
        "0x1f",
        "no",
        "a: b",
        "#a",
        " a ",
        "a\tb",
        "*a",
        "'",
        "é\u{85}",
        "<<",
        "1_000",
        "-",
        &"long ".repeat(45),
    ];
    let queue = |name: &&str| json!({"name": name, "durable": true, "arguments": {*name: name, "lines": format!("{name}\n\n"), "n": 1.0}});
    let source = json!({"queues": Vec::from_iter(names.iter().map(queue))});
    let sandbox = Sandbox::new();
    sandbox.write("source.json", source.to_string());
    assert_eq!(sandbox.line("export source.json -o out.yaml").code, 0);
    let ran = sandbox.line("plan out.yaml --against source.json --check --prune");
    assert_eq!((ran.code, &*ran.stdout), (0, "nothing to do\n"), "{ran:?}");
}

#[test]
fn one_vhost_comes_with_its_own_users() {
    let export = sandbox().line("export source.json --vhost shop --format json").json();
    assert_eq!((&export["vhosts"], &export["users"][0]["name"]), (&json!([{"name": "shop"}]), &json!("a.b")));
    assert!(export["users"][1].is_null() && export["policies"].is_null() && export["global_parameters"].is_null());
    assert_eq!(sandbox().line("export source.json --vhost shp").code, 2);
}

#[test]
fn each_vhost_gets_a_file_of_its_own_inside_the_directory() {
    let vhosts = ["/", "../up", ".hidden", "Shop", "shop", &"x".repeat(255), &"x".repeat(254)];
    let sandbox = Sandbox::new();
    sandbox.write("source.json", json!({"vhosts": vhosts.map(|name| json!({"name": name}))}).to_string());
    assert_eq!(sandbox.line("export source.json -o out/").code, 0);
    assert_eq!(std::fs::read_dir(sandbox.path("out")).unwrap().count(), vhosts.len());
    assert_eq!(sandbox.line("export out --format json").json()["vhosts"].as_array().unwrap().len(), vhosts.len());
}

#[test]
fn the_secrets_go_to_a_new_private_file_as_they_were() {
    let sandbox = sandbox();
    let ran = sandbox.line("export source.json --secrets .env");
    assert!(
        ran.stdout.contains("password_hash: ${MQ_A_B_PASSWORD_HASH}") && !format!("{ran:?}").contains("hunter2"),
        "{ran:?}"
    );
    let values: std::collections::BTreeMap<_, _> =
        dotenvy::from_path_iter(sandbox.path(".env")).unwrap().flatten().collect();
    assert_eq!((&*values["MQ_G_TOKEN"], &*values["MQ_A_B_PASSWORD_HASH"]), ("hunter2'\"$\\", "aHVudGVyMg=="));
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&sandbox.path(".env").metadata().unwrap()) & 0o777, 0o600);
    assert_eq!(sandbox.line("export source.json --secrets .env").code, 2);
}

#[test]
fn a_capture_has_lost_its_logins_so_each_gets_a_variable() {
    let mut capture: Value = serde_json::from_str(include_str!("../../../fixtures/formats/capture-1.json")).unwrap();
    let value = json!({"src-uri": "amqp:///v", "src-queue": "a", "dest-uri": "amqp://far/v", "dest-queue": "b"});
    capture["definitions"]["parameters"] = json!([{"vhost": "/", "component": "shovel", "name": "s", "value": value}]);
    let export = run_with(&[("capture.json", &capture.to_string())], "export capture.json --format json").json();
    let value = &export["parameters"][0]["value"];
    assert_eq!([&value["src-uri"], &value["dest-uri"]], ["amqp:///v", "amqp://${MQ_SHOVEL_S_DEST_URI_LOGIN}@far/v"]);
}
