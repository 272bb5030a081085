//! A broker, exported and brought back.

use lagomorph::api::NewQueue;
use lagomorph_tests::live::{self, TestVhost};
use serde_json::json;

use super::random::assert_export_agrees;
use super::workspace::Workspace;
use super::{converge, generate};

#[test]
#[ignore = "needs a broker"]
fn an_export_is_no_drift_and_rebuilds_its_vhost() {
    let vhost = TestVhost::new("adopted");
    let user = vhost.user(&[]);
    let mut rng = fastrand::Rng::with_seed(live::seed());
    for round in 0..12 {
        let mut state = generate::state(&mut rng, vhost.name(), &user.name);
        // Only a permission makes the user a part of the vhost.
        let permission = json!({"vhost": vhost.name(), "user": user.name, "configure": "", "write": "", "read": "^q"});
        state["permissions"] = json!([permission]);
        converge(&vhost, &state, "prune replace allow-data-loss");
        vhost.queues().declare(NewQueue::classic("reply").auto_delete()).call().unwrap();

        let folder = Workspace::new();
        let output = ["state.yaml", "state.json", "state/"][round % 3];
        folder.run(&format!("export --vhost {} --output {output} --secrets .env", vhost.name())).ends(0, "`reply`");
        folder.run(&format!("plan {output} --check --prune --env-file .env")).ends(0, "nothing to do");

        // On 3.13, a shovel declares its queue again while the vhost is being deleted, and that queue outlives it.
        converge(&vhost, &json!({"vhosts": state["vhosts"]}), "prune allow-data-loss");
        vhost.vhosts().delete(vhost.name()).call().unwrap();
        vhost.users().delete(&user.name).call().unwrap();
        folder.run(&format!("plan {output} --env-file .env --fail-on never --output plan.json")).ends(0, "Saved");
        folder.run("apply plan.json --env-file .env --yes").ends(0, "Applied");
        // The broker adds no type to a classic queue on 3.13, and the export has left out that default.
        if live::version() >= (4, 0) {
            assert_export_agrees(&vhost, &state);
        }
        converge(&vhost, &state, "prune");
        assert!(folder.run(&format!("plan {output} --check --prune --env-file .env")).code == 0);
    }
}

#[test]
#[ignore = "needs a broker"]
fn the_broker_imports_an_export_too() {
    let vhost = TestVhost::new("imported");
    let mut state = generate::state(&mut fastrand::Rng::with_seed(3), vhost.name(), &vhost.user(&[]).name);
    for section in ["users", "permissions", "topic_permissions", "parameters"] {
        state[section] = json!([]);
    }
    converge(&vhost, &state, "prune");
    let folder = Workspace::new();
    folder.run(&format!("export --vhost {} --output state.json", vhost.name())).ends(0, "Exported");
    vhost.vhosts().delete(vhost.name()).call().unwrap();
    live::import(&serde_json::from_str(&folder.read("state.json")).unwrap()).unwrap();
    folder.run("plan state.json --check --prune").ends(0, "nothing to do");
}

#[test]
#[ignore = "needs a broker"]
fn every_missing_variable_is_named_at_once() {
    let vhost = TestVhost::new("variables");
    let user = vhost.user(&[]);
    let upstream =
        json!({"component": "federation-upstream", "name": "up", "value": {"uri": "amqp://u:${SECOND}@/${THIRD}"}});
    let folder = Workspace::new();
    folder.write(
        "state.json",
        json!({"users": [{"name": user.name, "tags": [], "password": "${FIRST}"}], "parameters": [upstream]}),
    );
    let apply = format!("apply state.json --vhost {} --yes", vhost.name());
    folder.run(&apply).ends(2, "`FIRST`").ends(2, "`SECOND`").ends(2, "`THIRD`").ends(2, "--env-file");
    folder.write(".env", "SECOND=hunter2\nTHIRD=v\n");
    folder.run(&format!("{apply} --env-file .env --ignore 'user:*'")).ends(0, "Applied, in 1 step");
    assert_eq!(
        live::list(&["parameters", "federation-upstream", vhost.name()])[0]["value"]["uri"],
        "amqp://u:hunter2@/v"
    );
}
