use lagomorph_analysis::*;
use rstest::rstest;

use crate::support::*;

fn gate(toml: &str) -> Result<Gate, String> {
    Gate::from_source(&Source::text("lagomorph.toml", toml)).map_err(|error| error.to_string())
}

fn audit_with(sketch: &str, toml: &str, baseline: Baseline) -> Audit {
    let mut options = AuditOptions::default();
    (options.gate, options.baseline) = (gate(toml).unwrap(), baseline);
    topology(sketch).audit(&options)
}

const SHOP: &str = r#"topic events; queue billing; queue public; queue orders dlx=dlx; topic dlx; queue parked
    bind events billing order.eu.*; bind events billing order.*.paid; bind events orders payment.#; bind dlx parked payment.*"#;

const FEDERATED: &str = "vhost b; topic mirror vhost=b; queue far vhost=b; bind mirror far a.# vhost=b
    upstream u uri=amqp:///%2f exchange=events vhost=b; policy p ^mirror 0 federation-upstream=u vhost=b";

#[rstest]
#[case(Contract::reaches("events", "order.eu.*", "billing"), "", "holds")]
#[case(Contract::reaches("events", "order.*.created", "billing"), "", "`order.x.created` is lost")]
#[case(Contract::reaches("events", "a.#", "billing"), "bind events billing a; bind events billing a.*.#", "holds")]
#[case(
    Contract::reaches("events", "a.*", "billing"),
    r#"queue w ttl=5 dlx="" key=billing; bind events w a.#"#,
    "holds"
)]
#[case(
    Contract::reaches("events", "a.*", "billing"),
    r#"queue w dlx="" key=billing; bind events w a.#"#,
    "ends only in `w`"
)]
#[case(Contract::reaches("events", "a", "q@b"), r#"json {"vhosts": [{"name": "b"}]}; shovel s src-exchange=events src-exchange-key=a dest-queue=q dest-uri=amqp:///b"#, "holds")]
#[case(Contract::reaches("events", "a", "billing"), "x-plugin p; bind events p a", "undecided")]
#[case(
    Contract::reaches("events", "a", "billing"),
    "x-consistent-hash h; bind events h a; bind h billing 1; bind h public 1",
    "undecided"
)]
#[case(Contract::reaches("events", "a.*", "far@b"), FEDERATED, "holds")]
#[case(Contract::never_reaches("events", "b.#", "far@b"), FEDERATED, "holds")]
#[case(Contract::never_reaches("events", "*.b", "far@b"), FEDERATED, "`a.b` on `events` gets there")]
#[case(Contract::reaches("events", "a", "biling"), "", "Did you mean `billing`?")]
#[case(Contract::never_reaches("events", "payment.#", "public"), "bind events public order.#", "holds")]
#[case(
    Contract::never_reaches("events", "payment.#", "public"),
    "bind events public #.refund",
    "`payment.refund` on `events` gets there"
)]
#[case(
    Contract::never_reaches("events", "payment.#", "public"),
    "bind dlx public *.*.*",
    "once it is rejected in `orders`"
)]
#[case(
    Contract::never_reaches("events", "payment.#", "public"),
    "shovel s src-queue=parked dest-queue=public",
    "gets there"
)]
#[case(
    Contract::never_reaches("events", "payment.#", "public"),
    "headers h; bind events h #; bind h public audit=1",
    "gets there"
)]
#[case(
    Contract::never_reaches("events", "payment.#", "public"),
    "shovel s src-queue=parked dest-uri=amqp://far",
    "undecided"
)]
#[case(Contract::never_reaches_from_anywhere("payment.#", "public"), "", "holds")]
#[case(
    Contract::never_reaches_from_anywhere("payment.#", "public"),
    "bind amq.fanout public",
    "on `amq.fanout` gets there"
)]
#[case(Contract::rejected_ends_in("orders", "parked"), "", "is lost (unroutable at `dlx`)")]
#[case(Contract::rejected_ends_in("orders", "parked"), "bind dlx parked #", "holds")]
#[case(
    Contract::rejected_ends_in("orders", "parked"),
    "bind dlx parked #; policy p ^parked 0 message-ttl=5",
    "is lost (expired at `parked`)"
)]
#[case(Contract::rejected_ends_in("billing", "parked"), "", "has no dead-letter exchange")]
fn a_contract_is_decided_for_all_keys(#[case] contract: Contract, #[case] more: &str, #[case] expected: &str) {
    let topology = topology(&format!("{SHOP}; {more}"));
    let got = match topology.check(&contract) {
        Verdict::Holds => "holds".into(),
        Verdict::Broken { why, counterexample, .. } => {
            assert!(counterexample.is_none_or(|publish| topology.trace(&publish).is_ok()));
            why
        }
        _ => "undecided".into(),
    };
    assert!(got.contains(expected), "{got}");
    assert_eq!(topology.require(&contract).is_ok(), expected == "holds");
}

#[test]
fn contracts_in_the_file_are_findings_at_their_line() {
    let toml = "[[contract]]\nexchange = 'events'\nkeys = 'order.eu.*'\nreaches = 'billing'\n\n[[contract]]\nrejected-in = 'billing'\nends-in = 'parked'\n";
    let audit = audit_with(SHOP, toml, Baseline::default());
    let [finding] = &audit.findings.iter().filter(|finding| finding.rule == "contract-broken").collect::<Vec<_>>()[..]
    else {
        panic!()
    };
    assert_eq!(
        (finding.severity, finding.location.as_ref().unwrap().line, finding.witness.is_some()),
        (Severity::Error, 6, true)
    );
}

#[rstest]
#[case("local_hosts = []", "line 1, column 1: unknown field `local_hosts`", "Did you mean `local-hosts`?")]
#[case("[rules]\ndefault-usr = 'off'", "line 2, column 1", "Did you mean `default-user`?")]
#[case("rules.default-user = 'of'", "line 1", "Did you mean `off`?")]
#[case("[[suppress]]\nrule = 'default-user'", "line 1", "missing field `reason`")]
#[case("[[suppress]]\nrule = 'default-user'\nreason = ' '", "line 3", "needs a reason")]
#[case("[[suppress]]\nrule = 'retry-rings'\nreason = 'r'", "line 2", "Did you mean `retry-ring`?")]
#[case("[[contract]]\nkeys = 'a'\nreaches = 'q'", "line 1", "a contract has")]
#[case("target-version = 'new'", "line 1", "such as 4.2")]
#[case("target-version =\u{a0}'4.2'", "line 1, column 17", "no-break space")]
fn a_slip_in_the_file_is_an_error(#[case] toml: &str, #[case] place: &str, #[case] cause: &str) {
    let message = gate(toml).unwrap_err();
    assert!(message.contains(place) && message.contains(cause), "{message}");
}

const TWO_BROKEN: &str = "queue old.a dlx=gone; queue old.b dlx=gone";

#[rstest]
#[case("name = 'old.*'", &[])]
#[case("vhost = '/'", &[])]
#[case("name = 'gone'", &[])]
#[case("", &[])]
#[case("name = 'old.a'", &["dangling-route", "unused-suppression"])]
#[case("vhost = 'other'", &["dangling-route", "unused-suppression"])]
fn a_suppression_must_cover_every_victim(#[case] scope: &str, #[case] left: &[&str]) {
    let audit = audit_with(
        TWO_BROKEN,
        &format!("[[suppress]]\nrule = 'dangling-route'\nreason = 'r'\n{scope}"),
        Baseline::default(),
    );
    assert_eq!((&alarms(&audit)[..], audit.suppressed), (left, usize::from(left.is_empty())));
}

#[test]
fn levels_and_the_target_version_apply() {
    let toml = "target-version = '3.13'\n[rules]\ndangling-route = 'off'\nqueue-without-ingress = 'error'";
    let audit = audit_with("queue q dlx=gone; policy p . 0 ha-mode=all", toml, Baseline::default());
    let found: Vec<_> = audit.findings.iter().map(|finding| (finding.rule, finding.severity)).collect();
    assert_eq!(found, [("queue-without-ingress", Severity::Error), ("removed-feature", Severity::Warning)]);
}

#[rstest]
#[case::reordered("queue old.b dlx=gone; queue old.a dlx=gone", &[])]
#[case::one_mended("queue old.a; queue old.b dlx=gone", &[])]
#[case::one_more("queue old.a dlx=gone; queue old.b dlx=gone; queue new dlx=gone", &["dangling-route"])]
#[case::another_fault("queue old.a dlx=gone message-ttl=5; queue old.b dlx=gone", &["ignored-setting"])]
fn only_new_findings_pass_the_baseline(#[case] sketch: &str, #[case] new: &[&str]) {
    let stored = Source::open(repository("fixtures/formats/baseline-1.json"), u64::MAX).unwrap();
    assert_eq!(alarms(&audit_with(sketch, "", Baseline::from_source(&stored[0]).unwrap())), new);
}

#[test]
fn a_fingerprint_never_changes() {
    assert_eq!(audit(&topology(TWO_BROKEN)).findings[0].fingerprint, "2fe2ff39e0b6905334bb5a7ef691c544");
}

#[rstest]
#[case("", 0, 1)]
#[case("[rules]\nretry-ring = 'warning'", 1, 0)]
#[case("[rules]\nretry-ring = 'off'", 0, 0)]
#[case("[[suppress]]\nrule = 'retry-ring'\nname = 'w*'\nreason = 'meant'", 0, 0)]
fn notes_that_are_only_counted_still_meet_the_gate(#[case] toml: &str, #[case] listed: usize, #[case] notes: usize) {
    let retry = topology(r#"queue work dlx="" key=wait; queue wait ttl=5 dlx="" key=work"#);
    let mut options = AuditOptions::default();
    options.gate = gate(toml).unwrap();
    let whole = retry.audit(&options);
    options.list_from = Severity::Warning;
    let brief = retry.audit(&options);
    assert_eq!((brief.findings.len(), brief.count(Severity::Note)), (listed, notes));
    assert_eq!((brief.worst(), brief.suppressed), (whole.worst(), whole.suppressed));
}
