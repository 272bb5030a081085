//! What OpenTofu has shown of `fixtures/sources/terraform`. The live suite runs it afresh.

use rstest::rstest;
use serde_json::{Value, json};

use crate::kubernetes::{findings, rules};
use crate::support::{Ran, run_with};

const PLAN: &str = include_str!("../../../fixtures/sources/shown/plan.json");
const STATE: &str = include_str!("../../../fixtures/sources/shown/state.json");
const REPLACE: &str = include_str!("../../../fixtures/sources/shown/replace.json");

fn on(shown: &str, line: &str) -> Ran {
    run_with(&[("it.json", shown)], line)
}

fn edited(shown: &str, address: &str, edit: impl FnOnce(&mut Value)) -> String {
    let mut plan: Value = serde_json::from_str(shown).unwrap();
    let changes = plan["resource_changes"].as_array_mut().unwrap();
    edit(&mut changes.iter_mut().find(|change| change["address"] == address).unwrap()["change"]);
    plan.to_string()
}

#[test]
fn a_plan_is_audited_by_address_in_terraforms_words() {
    insta::assert_snapshot!(on(PLAN, "audit it.json --notes").stdout);
    let sarif = on(PLAN, "audit it.json --format sarif").json();
    assert_eq!(
        sarif["runs"][0]["results"][0]["locations"][0]["logicalLocations"][0]["fullyQualifiedName"],
        "rabbitmq_queue.capped"
    );
}

#[test]
fn a_state_knows_what_the_plan_did_not() {
    assert_eq!(
        rules(&on(STATE, "audit it.json --format json")),
        "dead-letter-unroutable import-fails expiry-drops transient-route"
    );
}

#[test]
fn replacing_a_queue_destroys_its_messages_and_its_bindings() {
    insta::assert_snapshot!(on(REPLACE, "diff it.json").stdout);
    assert_eq!(on(REPLACE, "diff it.json --fail-on error").code, 1);
    let made_first = edited(REPLACE, r#"module.queue["orders"].rabbitmq_queue.this"#, |change| {
        change["actions"] = json!(["create", "delete"])
    });
    assert!(on(&made_first, "diff it.json --format json").stdout.contains("\"removed\""));
    let rebound = edited(REPLACE, r#"module.queue["orders"].rabbitmq_binding.this"#, |change| {
        change["actions"] = json!(["delete", "create"])
    });
    let effects = on(&rebound, "diff it.json --format json").stdout;
    assert!(effects.contains("\"replaced\"") && !effects.contains("route_lost"), "{effects}");
}

#[test]
fn digits_in_a_policy_are_sent_as_a_number() {
    let definition = json!({"dead-letter-exchange": "events", "dead-letter-routing-key": "42", "max-length": "7"});
    let plan = edited(PLAN, "rabbitmq_policy.limit", |change| change["after"]["policy"][0]["definition"] = definition);
    let found = findings(&on(&plan, "audit it.json --format json"));
    let of_policy: Vec<_> = found
        .iter()
        .filter(|own| own["rule"] == "import-fails" && own["location"]["address"] == "rabbitmq_policy.limit")
        .collect();
    assert!(of_policy.len() == 1 && of_policy[0]["help"].as_str().unwrap().contains("as a number"), "{found:#?}");
}

#[rstest]
fn no_value_that_is_unknown_or_sensitive_raises_an_alarm(#[values("after_unknown", "after_sensitive")] marks: &str) {
    let alarms = |plan: &str| rules(&on(plan, "audit it.json --format json")).replace("unresolved-value", "");
    // An exchange whose bindings are not known is still transient.
    let known = alarms(PLAN) + "transient-by-default";
    for change in serde_json::from_str::<Value>(PLAN).unwrap()["resource_changes"].as_array().unwrap() {
        let address = change["address"].as_str().unwrap();
        for field in change["change"]["after"].as_object().unwrap().keys() {
            let found = alarms(&edited(PLAN, address, |change| change[marks][field] = true.into()));
            assert!(found.split_whitespace().all(|rule| known.contains(rule)), "{address}.{field}: {found}");
        }
    }
}

#[rstest]
fn no_secret_is_printed(
    #[values("audit --notes", "audit --format sarif", "diff", "export", "graph", "export --format kubernetes")] command: &str,
) {
    let ran = on(PLAN, &format!("{command} it.json"));
    assert!(ran.code < 2 && !format!("{ran:?}").contains("hunter2"), "{ran:?}");
}

#[test]
fn each_alias_of_the_provider_is_a_cluster() {
    let mut plan: Value = serde_json::from_str(PLAN).unwrap();
    for block in
        plan["configuration"]["root_module"]["module_calls"]["queue"]["module"]["resources"].as_array_mut().unwrap()
    {
        block["provider_config_key"] = "rabbitmq.far".into();
    }
    let found = findings(&on(&plan.to_string(), "audit it.json --format json"));
    assert!(found.iter().any(|own| own["rule"] == "dangling-route" && own["cluster"] == "rabbitmq.far"), "{found:#?}");
}

#[rstest]
#[case("main.tf", include_str!("../../../fixtures/sources/terraform/main.tf"), "audit main.tf", "terraform show -json")]
#[case("main.tf", "", "audit .", "terraform show -json")]
#[case(
    "it",
    r#"{"version": 4, "terraform_version": "1.9.0", "resources": []}"#,
    "audit it",
    "terraform show -json FILE"
)]
#[case("it", r#"{"format_version": "1.2", "planned_values": {}, "errored": true}"#, "diff it", "plan again")]
#[case("it.json", STATE, "diff it.json", "a second source is needed")]
fn what_cannot_be_read_says_what_to_run(#[case] name: &str, #[case] file: &str, #[case] line: &str, #[case] why: &str) {
    let ran = run_with(&[(name, file)], line);
    assert!(ran.code == 2 && ran.stderr.contains(why), "{ran:?}");
}

#[test]
fn a_block_that_is_removed_stays_with_its_alias() {
    let binding = r#"module.queue["audit.log"].rabbitmq_binding.this"#;
    let plan = edited(REPLACE, binding, |change| *change = json!({"actions": ["delete"], "before": change["before"]}));
    let mut plan: Value = serde_json::from_str(
        &plan.replace(r#""provider_config_key":"rabbitmq""#, r#""provider_config_key":"rabbitmq.east""#),
    )
    .unwrap();
    let root = &mut plan["configuration"]["root_module"];
    root["resources"]
        .as_array_mut()
        .unwrap()
        .push(json!({"address": "rabbitmq_vhost.w", "type": "rabbitmq_vhost", "provider_config_key": "rabbitmq.west"}));
    root["module_calls"]["queue"]["module"]["resources"]
        .as_array_mut()
        .unwrap()
        .retain(|block| block["type"] != "rabbitmq_binding");
    assert!(on(&plan.to_string(), "diff it.json").stdout.contains("no longer reach `audit.log`"));
}
