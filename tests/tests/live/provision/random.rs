//! From any state to any other.

use std::collections::BTreeSet;

use lagomorph::Operation;
use lagomorph::provision::SavedPlan;
use lagomorph_tests::live::{self, TestVhost};
use serde_json::{Value, json};

use super::{converge, generate, plan};

/// Compares the broker's raw export with the state, using none of the planner's code.
#[track_caller]
pub fn assert_export_agrees(vhost: &TestVhost, state: &Value) {
    let export: Value = vhost.raw_json(Operation::get(["definitions"])).call().unwrap();
    // The broker adds its creator's permission to a vhost, and leaves an empty parameter behind the last limit.
    let is_own = |entry: &&Value| {
        entry["vhost"] == vhost.name() && entry["user"] != live::login().0 && entry["value"] != json!([])
    };
    for section in ["exchanges", "queues", "bindings", "policies", "parameters", "permissions", "topic_permissions"] {
        let entries = |document: &Value| -> BTreeSet<_> {
            let mut entries: Vec<_> = document[section].as_array().unwrap().iter().filter(is_own).cloned().collect();
            // Only some versions repeat a queue's type beside its arguments.
            entries.iter_mut().filter(|_| section == "queues").for_each(|queue| queue["type"] = Value::Null);
            entries.iter().map(Value::to_string).collect()
        };
        assert_eq!(entries(&export), entries(state), "{section}");
    }
    let (user, described) = (&state["users"][0], vhost.vhosts().get(vhost.name()).call().unwrap());
    assert_eq!(
        (json!(described.description), json!(described.tags)),
        (state["vhosts"][0]["description"].clone(), state["vhosts"][0]["tags"].clone())
    );
    assert_eq!(json!(vhost.users().get(user["name"].as_str().unwrap()).call().unwrap().tags), user["tags"]);
}

#[test]
#[ignore = "needs a broker"]
fn any_state_becomes_any_other() {
    let vhost = TestVhost::new("random");
    let (user, mut rng) = (vhost.user(&[]), fastrand::Rng::with_seed(live::seed()));
    for _ in 0..60 {
        let state = generate::state(&mut rng, vhost.name(), &user.name);
        converge(&vhost, &state, "prune replace allow-data-loss");
        assert_export_agrees(&vhost, &state);
    }
}

#[test]
#[ignore = "needs a broker"]
fn a_saved_plan_takes_the_same_steps_and_holds_no_secret() {
    let vhost = TestVhost::new("saved");
    let (user, mut rng) = (vhost.user(&[]), fastrand::Rng::with_seed(live::seed() + 1));
    for _ in 0..25 {
        let state = generate::state(&mut rng, vhost.name(), &user.name);
        let password = state["users"][0]["password"].as_str().unwrap();
        let reviewed = plan(&vhost, &state, "prune replace allow-data-loss");
        let file = reviewed.save().to_json();
        assert!(!file.contains("pä ss") && !file.contains("password_hash"), "{file}");
        let saved = SavedPlan::from_json(&file).unwrap();
        let resumed = saved.resume(&vhost.snapshot().call().unwrap(), |_| Some(password.into())).unwrap();
        assert_eq!((resumed.refusals(), resumed.steps()), (reviewed.refusals(), reviewed.steps()));
        assert!(vhost.apply(&resumed, |_| ()).call().unwrap().is_complete());
        assert_export_agrees(&vhost, &state);
    }
}
