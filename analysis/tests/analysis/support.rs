use std::path::PathBuf;

use lagomorph_analysis::*;

pub fn topology(sketch: &str) -> Topology {
    Topology::parse(&crate::sketch::definitions(sketch).to_string()).unwrap()
}

pub fn repository(path: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// Audits, and checks that every witness shows what its finding says.
pub fn audit(topology: &Topology) -> Audit {
    let audit = topology.audit(&AuditOptions::default());
    for finding in &audit.findings {
        assert!(is_proven(topology, finding), "the witness does not show {finding:#?}");
    }
    audit
}

pub fn is_proven(topology: &Topology, finding: &Finding) -> bool {
    let Some(witness) = &finding.witness else {
        let needs_one = [
            "dead-letter-unroutable",
            "message-loop",
            "dead-letter-cycle",
            "retry-ring",
            "dead-letter-crosstalk",
            "alternate-suppressed",
            "federation-duplicates",
            "federation-out-of-hops",
        ];
        return !needs_one.contains(&finding.rule);
    };
    let trace = topology.trace(witness).unwrap();
    let happens: Vec<_> = trace.hops.iter().filter(|hop| hop.branch != Branch::Side).collect();
    let ends = |end| happens.iter().any(|hop| hop.end == Some(end));
    let drops = |reason| {
        trace.drops.iter().any(|loss| loss.reason == reason)
            || ends(End::Stuck)
            || ends(End::Dropped) && is_chancy(&trace)
    };
    let reached = |subject: &&Subject| happens.iter().any(|hop| hop.to.as_ref() == Some(*subject));
    match finding.rule {
        "dead-letter-unroutable" => drops(LossReason::Unroutable) || drops(LossReason::Overflow),
        "dangling-route" | "shovel-unroutable" | "alternate-suppressed" | "black-hole-exchange" => {
            drops(LossReason::Unroutable)
        }
        "message-loop" | "retry-ring" => trace.loops || ends(End::Loops),
        "binding-matches-everything" => finding.subjects.iter().all(|subject| reached(&subject)),
        "federation-duplicates" => {
            let arrivals = |subject| happens.iter().filter(|hop| hop.to.as_ref() == Some(subject)).count();
            !trace.copies.is_empty() || finding.subjects.iter().any(|subject| arrivals(subject) > 1)
        }
        "federation-out-of-hops" => finding.subjects.iter().any(|own| own.kind == SubjectKind::Queue && !reached(&own)),
        "expires-with-messages" => drops(LossReason::QueueExpired),
        "dead-letter-cycle" => drops(LossReason::Cycle),
        "dead-letter-crosstalk" => {
            finding.subjects.iter().filter(reached).count() >= 3
                && happens.iter().any(|hop| matches!(hop.cause, Cause::Rejection | Cause::Expiry | Cause::Overflow))
        }
        "wildcard-on-direct" | "binding-never-matches" => {
            let by_binding = |subject: &Subject| {
                happens
                    .iter()
                    .any(|hop| hop.parent == Some(0) && hop.cause == Cause::Binding && hop.to.as_ref() == Some(subject))
            };
            // An exchange that is bound to itself is the only subject.
            !finding.subjects.iter().skip(usize::from(finding.subjects.len() > 1)).all(by_binding)
        }
        other => panic!("nothing checks the witnesses of {other}"),
    }
}

fn is_chancy(trace: &Trace) -> bool {
    trace.hops.iter().any(|hop| hop.branch == Branch::OneOf)
}

/// The errors and warnings, by rule.
pub fn alarms(audit: &Audit) -> Vec<&'static str> {
    audit.findings.iter().filter(|finding| finding.severity > Severity::Note).map(|finding| finding.rule).collect()
}
