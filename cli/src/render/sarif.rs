//! Findings as a SARIF 2.1.0 log.

use lagomorph_analysis::{Audit, Finding, Rule};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::audit::trace_command;
use crate::output::printable;
use crate::source::SourceArgs;

const NOT_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn log(audit: &Audit, source: &SourceArgs) -> Value {
    let skipped = audit.skipped.iter().map(|skipped| format!("{} was skipped: {}", skipped.rule, skipped.reason));
    let doubts = skipped.chain(audit.truncated.then(|| "a search hit its limit, so there may be more findings".into()));
    json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "Lagomorph",
                "semanticVersion": env!("CARGO_PKG_VERSION"),
                "rules": Value::from_iter(Rule::all().map(rule)),
            }},
            "columnKind": "unicodeCodePoints",
            "invocations": [{
                "executionSuccessful": true,
                "toolExecutionNotifications": Value::from_iter(doubts.map(|doubt| json!({"level": "note", "message": message(&doubt)}))),
            }],
            "results": Value::from_iter(audit.findings.iter().map(|finding| result(finding, source))),
        }],
    })
}

fn rule(rule: &Rule) -> Value {
    json!({
        "id": rule.id,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": rule.details},
        "help": {"text": format!("{}\n\nFix: {}", rule.details, rule.fix)},
    })
}

fn result(finding: &Finding, source: &SourceArgs) -> Value {
    let trace = finding.witness.as_ref().map(|witness| format!(" See it with: {}", trace_command(witness, source)));
    let subjects =
        finding.subjects.iter().take(20).map(|subject| json!({"name": printable(&subject.name), "kind": subject.kind}));
    let mut location = json!({"logicalLocations": unique(subjects)});
    if let Some(at) = &finding.location {
        let path = at.file.replace(std::path::MAIN_SEPARATOR, "/");
        let scheme = if path.starts_with('/') { "file://" } else { "" };
        location["physicalLocation"] = json!({
            "artifactLocation": {"uri": format!("{scheme}{}", utf8_percent_encode(path.trim_start_matches("./"), NOT_IN_PATH))},
            "region": {"startLine": at.line, "startColumn": at.column},
        });
    }
    json!({
        "ruleId": finding.rule,
        "ruleIndex": Rule::all().position(|rule| rule.id == finding.rule),
        "level": finding.severity,
        "message": message(&format!("{}. {}{}", finding.message, finding.help, trace.unwrap_or_default())),
        "locations": [location],
        "partialFingerprints": {"lagomorph/v1": finding.fingerprint},
    })
}

/// The schema forbids equal items, and namesakes in two vhosts would be equal.
fn unique(items: impl Iterator<Item = Value>) -> Vec<Value> {
    items.fold(Vec::new(), |mut all, item| {
        all.extend((!all.contains(&item)).then_some(item));
        all
    })
}

/// In SARIF's plain text, brackets make a link and braces a placeholder.
fn message(text: &str) -> Value {
    json!({"text": printable(text).replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]").replace('{', "{{").replace('}', "}}")})
}
