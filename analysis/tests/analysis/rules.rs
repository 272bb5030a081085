//! For every rule, topologies on which it fires and near misses on which it must not.

use lagomorph_analysis::*;
use lagomorph_core::provision::{Plan, PlanOptions, Snapshot};

use crate::support::*;

/// Each line of the table is `rule | severity or "quiet" | sketch`.
fn table() -> Vec<[&'static str; 3]> {
    let rows = include_str!("rules.txt").lines().filter(|row| !row.is_empty() && !row.starts_with('#'));
    rows.map(|row| row.splitn(3, '|').map(str::trim).collect::<Vec<_>>().try_into().unwrap()).collect()
}

#[test]
fn every_row_gets_its_verdict() {
    let wrong = table().into_iter().filter_map(|[rule, verdict, sketch]| {
        let audit = audit(&topology(sketch));
        let own: Vec<_> = audit.findings.iter().filter(|finding| finding.rule == rule).collect();
        let got = own.iter().map(|finding| finding.severity.to_string()).collect::<Vec<_>>().join(" ");
        let is_complete = own.iter().all(|finding| !finding.help.is_empty() && finding.location.is_some());
        (got != verdict.replace("quiet", "") || !is_complete)
            .then(|| format!("{rule} | {verdict} | {sketch}\n  got {own:?}"))
    });
    let wrong: Vec<_> = wrong.collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_rule_has_a_hit_and_a_near_miss() {
    let table = table();
    // A sketch has no gate, no resources and no statistics, so the rules for those are tested with them.
    for rule in Rule::all().filter(|rule| !["The gate", "Kubernetes and Terraform", "Live"].contains(&rule.group())) {
        for quiet in [false, true] {
            assert!(
                table.iter().any(|[id, verdict, _]| *id == rule.id && (*verdict == "quiet") == quiet),
                "{}",
                rule.id
            );
        }
    }
}

/// What a plan refuses when it creates a sketch on an empty broker, of the version that the sketch states.
fn refusals(sketch: &str) -> Vec<String> {
    let mut document = crate::sketch::definitions(sketch);
    let desired = match Source::definitions(&[Source::text("new.json", document.to_string())], |_| None) {
        Ok(desired) => desired,
        Err(unreadable) => return vec![unreadable.to_string()],
    };
    document.as_object_mut().unwrap().retain(|key, _| key == "rabbit_version");
    document["vhosts"] = serde_json::json!([{"name": "/"}]);
    let empty = Snapshot::from_definitions(&serde_json::from_value(document).unwrap(), "/");
    let plan = Plan::new(&desired, &empty, &PlanOptions::default()).unwrap();
    plan.refusals().iter().map(ToString::to_string).collect()
}

#[test]
fn a_plan_refuses_what_the_audit_is_sure_that_the_broker_would() {
    let stricter_in_a_plan = [
        // With no version stated an audit only warns of a key from 4.3, while a plan must go by some version.
        "policy p . 0 delayed-retry-min=5",
        // A plan needs to be told whether a queue is durable.
        r#"json {"vhosts": [], "queues": [{"vhost": "/", "name": "q"}]}"#,
    ];
    for [rule, verdict, sketch] in table() {
        if matches!(rule, "import-fails" | "removed-feature") && !stricter_in_a_plan.contains(&sketch) {
            let refusals = refusals(sketch);
            assert_eq!(!refusals.is_empty(), verdict == "error", "{sketch}: {refusals:?}");
        }
    }
}

#[test]
fn a_refusal_shows_no_password() {
    let refusals = refusals("shovel s src-queue=a dest-queue=b dest-protocol=amqp://app:s3cret@mq");
    assert!(refusals[0].contains("`dest-protocol` cannot be") && !refusals[0].contains("s3cret"), "{refusals:?}");
}

#[test]
fn findings_that_are_not_listed_are_still_counted() {
    for [_, _, sketch] in table() {
        let topology = topology(sketch);
        let mut options = AuditOptions::default();
        let all = topology.audit(&options);
        options.list_from = Severity::Error;
        let errors = topology.audit(&options);
        assert_eq!(errors.findings.len(), all.count(Severity::Error), "{sketch}");
        for severity in [Severity::Note, Severity::Warning] {
            assert_eq!(errors.count(severity), all.count(severity), "{sketch}");
        }
    }
}

#[test]
fn one_cause_is_one_finding_with_all_its_subjects() {
    let audit = audit(&topology("direct dlx; queue a; queue b; queue c; policy p . 0 dead-letter-exchange=dlx"));
    assert_eq!(alarms(&audit), ["dead-letter-unroutable"]);
    let subjects: Vec<_> = audit.findings[0].subjects.iter().map(|subject| &*subject.name).collect();
    assert_eq!(subjects, ["a", "b", "c", "dlx", "p"]);
}

#[test]
fn a_loop_says_whether_its_copies_multiply() {
    let message = |sketch: &str| audit(&topology(sketch)).findings.remove(0).message;
    let one = "fanout x; shovel s src-exchange=x dest-exchange=x";
    assert!(!message(one).contains("cop"));
    assert!(message(&format!("{one}; queue q; bind x q")).ends_with("every lap adds a copy to `q`"));
    assert!(message(&format!("{one}; shovel t src-exchange=x dest-exchange=x")).ends_with("multiply on every lap"));
}

#[test]
fn findings_do_not_depend_on_the_order_of_the_file() {
    let mut document: serde_json::Value =
        serde_json::from_slice(&std::fs::read(repository("fixtures/shop.json")).unwrap()).unwrap();
    let findings = |document: &serde_json::Value| {
        let mut options = AuditOptions::default();
        options.locate = false;
        serde_json::to_value(Topology::parse(&document.to_string()).unwrap().audit(&options)).unwrap()
    };
    let before = findings(&document);
    document
        .as_object_mut()
        .unwrap()
        .values_mut()
        .filter_map(|section| section.as_array_mut())
        .for_each(|list| list.reverse());
    assert_eq!(findings(&document), before);
}

#[test]
fn the_target_version_decides_between_error_and_warning() {
    let topology = topology("queue q x-queue-mode=lazy; policy p . 0 ha-mode=all");
    let severities = |version: &str| {
        let mut options = AuditOptions::default();
        options.target_version = version.parse().ok();
        let audit = topology.audit(&options);
        audit
            .findings
            .iter()
            .filter(|finding| finding.rule == "removed-feature")
            .map(|finding| finding.severity)
            .collect::<Vec<_>>()
    };
    assert_eq!(severities("3.11"), [Severity::Warning]);
    assert_eq!(severities("4.0"), [Severity::Error, Severity::Warning]);
    assert_eq!(severities("4.3"), [Severity::Error, Severity::Error]);
}

#[test]
fn a_delivery_limit_of_minus_one_is_advised_only_from_version_4() {
    let topology = topology("queue q type=quorum x-delivery-limit=5");
    for (version, advice) in [("3.13", "remove the delivery limit."), ("4.0", "`delivery-limit` to -1.")] {
        let mut options = AuditOptions::default();
        options.target_version = version.parse().ok();
        let findings = topology.audit(&options).findings;
        let finding = findings.iter().find(|finding| finding.rule == "delivery-limit-drops").unwrap();
        assert!(finding.help.ends_with(advice), "{version}: {}", finding.help);
    }
}

#[test]
fn structural_cycles_stop_at_the_limit() {
    let topology = topology("fanout a; fanout b; fanout c; bind a b; bind b a; bind b c; bind c b");
    for (max_cycles, truncated) in [(0, true), (1, true), (2, false)] {
        let mut options = AuditOptions::default();
        options.max_cycles = max_cycles;
        assert_eq!(topology.audit(&options).truncated, truncated, "{max_cycles}");
    }
}
