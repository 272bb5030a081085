use lagomorph_analysis::*;

use crate::support::*;

#[test]
fn each_case_gives_its_one_finding() {
    let expected = std::fs::read_to_string(repository("fixtures/cases/expected.tsv")).unwrap();
    assert!(expected.lines().count() > 15);
    for row in expected.lines().skip(1) {
        let [file, rule, severity, subject] = row.split('\t').collect::<Vec<_>>()[..] else { panic!("{row}") };
        let audit = audit(&Topology::open(repository("fixtures/cases").join(file)).unwrap());
        assert_eq!(alarms(&audit), if file.starts_with("healthy-") { vec![] } else { vec![rule] }, "{file}");
        if rule != "-" {
            let finding = audit.findings.iter().find(|finding| finding.rule == rule).expect(file);
            assert_eq!(finding.severity.to_string(), severity, "{file}");
            assert!(finding.subjects.iter().any(|own| own.name == subject), "{file}: {finding:?}");
            assert!(finding.location.is_some(), "{file}");
        }
    }
}

#[test]
fn the_demo_has_its_planted_mistakes() {
    let audit = audit(&Topology::open(repository("fixtures/shop.json")).unwrap());
    assert_eq!(alarms(&audit), ["dead-letter-unroutable", "message-loop", "wildcard-on-direct", "policy-shadowed"]);
}

#[test]
fn the_rules_page_is_current() {
    let mut page = "# Audit rules\n\n<!-- Generated from the rules' source. `UPDATE_DOCS=1 cargo test` writes it again. -->\n\n\
        An **error** is certain: messages are lost or loop, or the import fails. A **warning** is very likely a mistake.\n\
        A **note** is a fact that may well be intended. `lagomorph explain --rule ID` prints one rule's page.\n\
        The rules under [Live](#live) are those of [`status`](status.md), and an audit does not run them.\n"
        .to_owned();
    let mut group = "";
    for rule in Rule::all() {
        if rule.group() != group {
            group = rule.group();
            page += &format!("\n## {group}\n");
        }
        let Rule { id, severity, summary, details, fix, .. } = rule;
        page += &format!("\n### {id}\n\n{summary} *Severity: {severity}.*\n\n{details}\n\n**Fix:** {fix}\n");
    }
    let path = repository("docs/rules.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, &page).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap().replace('\r', "") == page, "run `UPDATE_DOCS=1 cargo test`");
}
