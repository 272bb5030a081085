//! `plan` and `apply`.

mod access;
mod cluster;
mod consent;
mod conserved;
mod cut_offs;
mod displaced;
mod export;
mod generate;
mod guards;
mod interrupted;
mod limits;
mod passwords;
mod pipeline;
mod publishers;
mod random;
mod redeclarations;
mod routes;
mod scene;
mod shovels;
mod teams;
mod workspace;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use lagomorph::api::Definitions;
use lagomorph::blocking::Client;
use lagomorph::provision::{Outcome, Plan, PlanOptions};
use lagomorph_tests::live::{self, TestVhost};
use lagomorph_tests::manual;
use lagomorph_tests::relay::relay;
use serde_json::{Value, json};

/// It makes no review, so these tests show what the library does by itself. `flags` holds any of `prune`, `replace` and `allow-data-loss`.
fn plan(client: &Client, desired: &Value, flags: &str) -> Plan {
    let mut options = PlanOptions::default();
    (options.prune, options.replace) = (flags.contains("prune"), flags.contains("replace"));
    options.allow_data_loss = flags.contains("allow-data-loss");
    options.vhost = Some(client.vhost_name().into());
    let desired = Definitions::from_value(desired).unwrap();
    Plan::new(&desired, &client.snapshot().call().unwrap(), &options).unwrap()
}

fn apply(client: &Client, desired: &Value, flags: &str) -> Outcome {
    client.apply(&plan(client, desired, flags), |_| ()).call().unwrap()
}

#[track_caller]
fn converge(client: &Client, desired: &Value, flags: &str) {
    let outcome = apply(client, desired, flags);
    assert!(outcome.is_complete(), "{outcome:#?}\n{desired}");
    assert_eq!(plan(client, desired, flags).changes(), [], "{desired}");
}

#[test]
#[ignore = "needs a broker"]
fn the_manuals_walk_through_runs_as_written() {
    let folder = tempfile::tempdir().unwrap();
    let own = |text: &str| text.replace("billing", "lagomorph-billing");
    std::fs::write(folder.path().join(own("billing.yaml")), own(include_str!("../../../../fixtures/billing.yaml")))
        .unwrap();
    let steps = manual::console_steps(include_str!("../../../../docs/provisioning.md"));
    assert!(steps.len() > 5);
    for (command, expected) in steps {
        let output =
            live::shell(&own(&command)).current_dir(&folder).env("SERVICE_PASSWORD", "s3cret").output().unwrap();
        let shown = String::from_utf8(output.stdout).unwrap().replace("lagomorph-billing", "billing");
        assert!(manual::matches(&expected, &shown), "$ {command}\n{shown}{}", String::from_utf8_lossy(&output.stderr));
    }
    assert!(live::client().vhosts().get("lagomorph-billing").optional().call().unwrap().is_none());
}

#[test]
#[ignore = "needs a broker"]
fn a_password_is_checked_against_its_salt_and_kept_where_the_file_has_none() {
    let vhost = TestVhost::new("password");
    let user = vhost.user(&["management"]);
    let with =
        |fields: Value| json!({"users": [{"name": user.name, "tags": fields["tags"], "password": fields["password"]}]});
    assert_eq!(plan(&vhost, &with(json!({"tags": ["management"], "password": user.password})), "").changes(), []);
    converge(&vhost, &with(json!({"tags": ["monitoring"]})), "");
    assert_eq!(user.client().users().current().call().unwrap().tags, ["monitoring"]);
    converge(&vhost, &with(json!({"tags": ["monitoring"], "password": "another"})), "");
    live::client_as(&user.name, "another").users().current().call().unwrap();
}

#[test]
#[ignore = "needs a broker"]
fn a_brokers_own_export_is_no_drift() {
    let vhost = TestVhost::new("export");
    converge(&vhost, &generate::state(&mut fastrand::Rng::with_seed(7), vhost.name(), &vhost.user(&[]).name), "");
    let export = serde_json::to_value(vhost.export_definitions().call().unwrap()).unwrap();
    assert_eq!(plan(&vhost, &export, "prune").changes(), []);
}

#[test]
#[ignore = "needs a broker"]
fn a_plan_makes_a_request_for_each_page_not_for_each_object() {
    let vhost = TestVhost::new("pages");
    let requests = Arc::new(AtomicUsize::new(0));
    let counter = requests.clone();
    let counted = relay(move |request, send| {
        counter.fetch_add(1, Ordering::Relaxed);
        send(request)
    });
    let queues: Vec<_> =
        (0..600).map(|n| json!({"vhost": vhost.name(), "name": format!("q{n}"), "durable": true})).collect();
    live::import(&json!({"queues": queues})).unwrap();
    let desired = Definitions::from_value(&json!({"queues": queues})).unwrap();
    let plan = Plan::new(&desired, &counted.snapshot().call().unwrap(), &PlanOptions::default()).unwrap();
    assert!(counted.apply(&plan, |_| ()).call().unwrap().done.is_empty());
    assert_eq!(requests.load(Ordering::Relaxed), 4 + live::list(&["queues"]).len().div_ceil(500));
}

#[test]
#[ignore = "needs a broker"]
fn pruning_to_a_per_vhost_export_keeps_the_permissions_that_it_cannot_hold() {
    let vhost = TestVhost::new("one-export");
    let permission = json!({"user": vhost.user(&[]).name, "configure": "", "write": "", "read": "^q"});
    let user = json!({"name": permission["user"], "tags": []});
    converge(
        &vhost,
        &json!({"users": [user], "permissions": [permission], "queues": [{"name": "q", "durable": true}]}),
        "",
    );
    let export = serde_json::to_value(vhost.export_vhost_definitions().call().unwrap()).unwrap();
    assert_eq!(plan(&vhost, &export, "prune").changes(), []);
    assert_eq!(plan(&vhost, &json!({"vhosts": [{"name": vhost.name()}]}), "prune").changes().len(), 2);
}
