//! `import-fails` against what an import really does, and effective policies against those that the broker reports.

mod cases;
mod keys;
mod policies;

use lagomorph::Operation;
use lagomorph_analysis::{AuditOptions, Topology};
use lagomorph_tests::live::{self, TestVhost};
use rstest::rstest;
use serde_json::{Value, json};

use cases::Case;

/// The rule and the tables of settings describe this version.
fn is_described() -> bool {
    let is_described = live::version() == (4, 2);
    if !is_described {
        println!("skipped: the broker is not 4.2");
    }
    is_described
}

#[rstest]
#[case::arguments(cases::arguments())]
#[case::policy_keys(cases::policy_keys())]
#[case::fields(cases::fields())]
#[case::combinations(cases::combinations())]
#[ignore = "needs a broker"]
fn the_audit_objects_exactly_when_the_broker_does(#[case] cases: Vec<Case>) {
    if !is_described() {
        return;
    }
    let (vhost, mut faults, mut disagreements) = (TestVhost::new("import"), 0, Vec::new());
    for (number, case) in cases.iter().enumerate() {
        let name = format!("{}-{number}", vhost.name());
        let text = file(case).to_string().replace("VHOST", vhost.name()).replace("NAME", &name);
        let file: Value = serde_json::from_str(&text).unwrap();
        let entry = file[case.section].as_array().unwrap().last().unwrap();
        let fault = match live::import(&file) {
            Err(error) => Some(error.to_string()),
            Ok(()) => (!exists(vhost.name(), case.section, entry)).then(|| "skips it".into()),
        };
        remove(&vhost, case.section, entry, &name);
        let findings = Topology::parse(&text).unwrap().audit(&AuditOptions::default()).findings;
        let finding = findings.iter().find(|finding| finding.rule == "import-fails").map(|finding| &finding.message);
        faults += usize::from(fault.is_some());
        if fault.is_some() != finding.is_some() {
            disagreements.push(format!("{}: broker {fault:?}, audit {finding:?}", case.label));
        }
    }
    // A faulty entry that the broker took could have made it refuse all the later ones.
    vhost.vhosts().delete(vhost.name()).call().unwrap();
    println!("{} files, {faults} refused or skipped", cases.len());
    assert!(disagreements.is_empty(), "{} disagreements:\n{}", disagreements.len(), disagreements.join("\n"));
    assert!(faults > cases.len() / 5 && faults < cases.len() * 4 / 5, "{faults} faults in {} files", cases.len());
}

/// The entry, after the sound ones that it needs.
fn file(case: &Case) -> Value {
    let exchange = |name, kind| json!({"vhost": "VHOST", "name": name, "type": kind, "durable": true, "auto_delete": false, "arguments": {}});
    let mut file = json!({"vhosts": [{"name": "VHOST"}], case.section: []});
    match case.section {
        "bindings" => {
            let exchanges =
                [("topic", "topic"), ("headers", "headers"), ("hash", "x-consistent-hash"), ("NAME", "fanout")];
            file["exchanges"] = json!(exchanges.map(|(name, kind)| exchange(name, kind)));
            file["queues"] =
                json!([{"vhost": "VHOST", "name": "NAME", "durable": true, "auto_delete": false, "arguments": {}}]);
        }
        "permissions" => file["users"] = json!([{"name": "NAME", "password_hash": "", "tags": []}]),
        _ => {}
    }
    file[case.section].as_array_mut().unwrap().push(case.entry.clone());
    file
}

fn exists(vhost: &str, section: &str, entry: &Value) -> bool {
    let text = |field: &str| entry[field].as_str().unwrap_or("?");
    let found = |path: &[&str]| live::client().raw(Operation::get(path)).call().is_ok();
    match section {
        "users" => found(&[section, text("name")]),
        "permissions" => found(&[section, vhost, text("user")]),
        "parameters" if entry["component"] == "operator_policy" => found(&["operator-policies", vhost, text("name")]),
        "parameters" => found(&[section, text("component"), vhost, text("name")]),
        // The broker lists such a binding whether or not it routes.
        "bindings" if entry["source"] == "" => {
            let message = json!({"routing_key": entry["routing_key"], "properties": {}, "payload": "", "payload_encoding": "string"});
            let publish = Operation::post(["exchanges", vhost, "amq.default", "publish"]).json(message);
            live::client().raw_json::<Value>(publish).call().unwrap()["routed"] == true
        }
        "bindings" => live::list(&[section, vhost])
            .iter()
            .any(|bound| bound["source"] == entry["source"] && bound["destination"] == entry["destination"]),
        _ => found(&[section, vhost, text("name")]),
    }
}

/// Users outlive the vhost, and the rest would slow the later cases down.
fn remove(vhost: &TestVhost, section: &str, entry: &Value, name: &str) {
    let path = match section {
        "users" | "permissions" => vec!["users", name],
        "parameters" if entry["component"] == "operator_policy" => vec!["operator-policies", vhost.name(), name],
        "parameters" => vec![section, "shovel", vhost.name(), name],
        "bindings" => vec!["queues", vhost.name(), name],
        _ => vec![section, vhost.name(), name],
    };
    // Many were never created.
    let _ = vhost.raw(Operation::delete(path)).call();
}
