//! Users who are no administrators, and runs that meet each other.

use lagomorph::api::{NewQueue, Permission};
use lagomorph_tests::live::{TestUser, TestVhost};
use serde_json::json;

use super::scene::*;
use super::workspace::Workspace;
use super::{apply, plan};

/// A user who may do everything in the vhost that their tag allows.
pub fn member(vhost: &TestVhost, tag: &str) -> TestUser {
    let user = vhost.user(&[tag]);
    vhost.permissions().put(&Permission::new(&user.name).configure(".*").write(".*").read(".*")).call().unwrap();
    user
}

#[test]
#[ignore = "needs a broker"]
fn what_a_policymaker_may_not_do_is_refused_before_any_write() {
    let scene = Scene::new(&[exchange("x", "topic")]);
    let stranger = TestVhost::new("closed");
    let maker = member(&scene.vhost, "policymaker");
    let folder = Workspace::new();
    for (section, entry, words) in [
        ("users", json!({"name": "new", "tags": [], "password": "${UNSET}"}), "(--ignore 'user:*')"),
        (
            "permissions",
            json!({"user": maker.name, "configure": "", "write": "", "read": ""}),
            "(--ignore 'permission:*')",
        ),
        ("vhosts", json!({"name": scene.vhost.name(), "description": "new"}), "lacks the `administrator` tag"),
        ("vhosts", json!({"name": stranger.name()}), "cannot look into vhost"),
        (
            "parameters",
            json!({"component": "vhost-limits", "name": "limits", "value": {"max-queues": 5}}),
            "`administrator` tag",
        ),
        ("exchanges", json!({"name": "x", "type": "direct", "durable": true}), "(--allow-data-loss-in x)"),
    ] {
        let mut file = json!({"original_vhost_name": scene.vhost.name(), "queues": [{"name": "q", "durable": true}]});
        file[section] = json!([entry]);
        folder.write("state.json", file);
        folder.run_as(&maker, "plan state.json --replace").ends(1, words);
        folder.run_as(&maker, "apply state.json --replace --yes").ends(1, words).ends(1, "Nothing was changed");
    }
    assert!(scene.vhost.queues().list().call().unwrap().is_empty());
    folder.run_as(&maker, "apply state.json --replace --yes --allow-data-loss-in x").ends(0, "Applied");
}

#[test]
#[ignore = "needs a broker"]
fn a_monitoring_user_plans_for_others_and_what_they_could_not_see_is_not_passed() {
    let scene = Scene::new(&[]);
    let stranger = TestVhost::new("closed");
    let reviewer = scene.vhost.user(&["monitoring"]);
    let folder = Workspace::new();
    let entries =
        [plain("a"), plain("b"), policy("a", json!({"max-length": 5})), scene.shovel("a", json!({"dest-queue": "b"}))];
    folder.write("state.json", state(&scene.vhost, &entries));
    let file = format!("state.json --vhost {}", scene.vhost.name());
    folder.run_as(&reviewer, &format!("plan {file} --output plan.json")).ends(0, "not compared: shovel `it`");
    folder.run_as(&reviewer, &format!("apply {file} --yes")).ends(1, "lacks the `policymaker` tag");
    folder.run("apply plan.json --yes").ends(1, "was not allowed to read it");
    assert!(scene.vhost.queues().list().call().unwrap().is_empty());

    folder.write("closed.json", json!({"queues": [{"vhost": stranger.name(), "name": "q", "durable": true}]}));
    folder.run_as(&reviewer, "plan closed.json --check").ends(1, "cannot look into vhost");
    folder.run_as(&reviewer, &format!("export --vhost {}", stranger.name())).ends(2, "no vhost");
}

#[test]
#[ignore = "needs a broker"]
fn a_shovel_that_the_planner_cannot_read_keeps_its_queues_and_is_not_forgotten() {
    let scene = Scene::new(&[plain("a"), plain("b")]);
    let shovel = scene.shovel("a", json!({"dest-queue": "b"}));
    scene.allows(&[plain("a"), plain("b"), shovel.clone()]);
    let reviewer = scene.vhost.user(&["monitoring"]);
    let folder = Workspace::new();
    let plan = format!("plan state.json --vhost {} --prune --check --output plan.json", scene.vhost.name());
    folder.write("state.json", state(&scene.vhost, &[shovel]));
    folder.run_as(&reviewer, &plan).ends(0, "nothing to do in what could be read");

    folder.write("state.json", state(&scene.vhost, &[plain("a"), plain("b")]));
    folder.run_as(&reviewer, &plan).ends(0, "Not seen");
    folder.run("apply plan.json --yes").ends(1, "as a user who may read it");
}

#[test]
#[ignore = "needs a broker"]
fn two_runs_that_prune_the_same_objects_both_finish() {
    let mut entries = vec![
        exchange("x", "topic"),
        policy("q.*", json!({"max-length": 5})),
        operator_policy("q0", json!({"max-length": 9})),
    ];
    for name in (0..12).map(|number| format!("q{number}")) {
        entries.extend([
            binding("x", &name, "k"),
            if name.ends_with(['1', '3', '5', '7']) { quorum(&name, json!({})) } else { plain(&name) },
        ]);
    }
    for flags in ["prune", "prune allow-data-loss", "prune allow-data-loss"] {
        let scene = Scene::new(&entries);
        let planned = plan(&scene.vhost, &state(&scene.vhost, &[]), flags);
        let run = || {
            let outcome = scene.vhost.apply(&planned, |_| ()).call().unwrap();
            assert!(outcome.is_complete(), "{:?} {:?}", outcome.failure, outcome.refusals);
        };
        side_by_side(&[&run, &run, &run]);
        assert!(scene.vhost.queues().list().call().unwrap().is_empty());
    }
}

#[test]
#[ignore = "needs a broker"]
fn a_run_is_not_upset_by_the_deletions_of_another_team() {
    let scene = Scene::new(&[plain("mine")]);
    let churn = || {
        for number in 0..40 {
            let theirs = TestVhost::new("churn");
            theirs.queues().declare(NewQueue::classic("q")).call().unwrap();
            scene.vhost.queues().declare(NewQueue::classic(format!("theirs{number}"))).call().unwrap();
            scene.vhost.queues().delete(format!("theirs{number}")).call().unwrap();
        }
    };
    let maker = member(&scene.vhost, "policymaker");
    let change = |client: &lagomorph::blocking::Client, name: &str| {
        for most in (80..100).rev() {
            let limit =
                policy(".*", json!({"max-length": most})).with("name", name).with("pattern", format!("{name}|theirs"));
            let outcome = apply(client, &state(client, &[limit.with("priority", usize::from(name == "a"))]), "");
            assert!(outcome.is_complete(), "{outcome:#?}");
        }
    };
    side_by_side(&[&churn, &|| change(&scene.vhost, "a"), &|| change(&maker.client(), "b")]);
}
