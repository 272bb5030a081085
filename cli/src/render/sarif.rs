//! Findings as a SARIF 2.1.0 log.

use lagomorph_analysis::{Finding, Rule};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::audit::{AuditView, placed};
use crate::output::printable;

const NOT_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
const NOT_IN_NAME: &AsciiSet = &NOT_IN_PATH.add(b'/');
const MOST_SUBJECTS: usize = 20;

pub fn log(view: &AuditView<'_>) -> Value {
    let audit = view.audit;
    let mut notifications = Vec::new();
    for skipped in &audit.skipped {
        notifications.push(notification(&format!("{} was skipped: {}", skipped.rule, skipped.reason)));
    }
    if audit.truncated {
        notifications.push(notification("a search hit its limit, so there may be more findings"));
    }
    json!({
        "$schema": "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "Lagomorph",
                "semanticVersion": env!("CARGO_PKG_VERSION"),
                "rules": Value::from_iter(Rule::all().filter(|rule| !rule.is_live()).map(rule)),
            }},
            "columnKind": "unicodeCodePoints",
            "invocations": [{
                "executionSuccessful": true,
                "toolExecutionNotifications": notifications,
            }],
            "results": Value::from_iter(audit.findings.iter().map(|finding| result(finding, view))),
        }],
    })
}

fn notification(text: &str) -> Value {
    json!({"level": "note", "message": message(text)})
}

fn rule(rule: &Rule) -> Value {
    json!({
        "id": rule.id,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": rule.details},
        "help": {"text": format!("{}\n\nFix: {}", rule.details, rule.fix)},
    })
}

fn result(finding: &Finding, view: &AuditView<'_>) -> Value {
    let mut text = format!("{}. {}", placed(finding), finding.help);
    if let Some(command) = view.trace_command.of(finding) {
        text += &format!(" See it with: {command}");
    }
    let mut fingerprints = json!({"lagomorph/v1": finding.fingerprint});
    let place = match &finding.location {
        Some(at) => physical_location(&file_uri(&at.file), at.line, at.column),
        None => {
            // GitHub tells alerts apart by this, and cannot work it out for a file that does not exist.
            fingerprints["primaryLocationLineHash"] = json!(finding.fingerprint);
            physical_location(&stand_in_uri(finding), 1, 1)
        }
    };
    let location = json!({"logicalLocations": logical_locations(finding), "physicalLocation": place});
    let mut result = json!({
        "ruleId": finding.rule,
        "ruleIndex": Rule::all().filter(|rule| !rule.is_live()).position(|rule| rule.id == finding.rule),
        "level": finding.severity,
        "message": message(&text),
        "locations": [location],
        "partialFingerprints": fingerprints,
    });
    // SARIF's own `fixes` replace bytes of a file, and this changes objects.
    if let Some(fix) = &finding.fix {
        result["properties"] = json!({"fix": fix});
    }
    result
}

fn physical_location(uri: &str, line: usize, column: usize) -> Value {
    json!({"artifactLocation": {"uri": uri}, "region": {"startLine": line, "startColumn": column}})
}

fn file_uri(file: &str) -> String {
    let path = file.replace(std::path::MAIN_SEPARATOR, "/");
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    format!("{scheme}{}", utf8_percent_encode(path.trim_start_matches("./"), NOT_IN_PATH))
}

/// GitHub refuses a whole log if one result names no file. So a finding from a broker gets a path that names its object.
fn stand_in_uri(finding: &Finding) -> String {
    let mut uri = String::from("topology");
    let Some(subject) = finding.subjects.first() else { return uri };
    let kind = json!(subject.kind);
    let parts = [subject.vhost.as_deref(), kind.as_str(), Some(&subject.name)];
    for part in parts.into_iter().flatten().filter(|part| !part.is_empty()) {
        // A name such as `..` must not become a step out of the folder.
        let part = part.replace("..", "__");
        uri.push('/');
        uri.extend(utf8_percent_encode(&part, NOT_IN_NAME));
    }
    uri
}

fn logical_locations(finding: &Finding) -> Vec<Value> {
    let address = finding.location.as_ref().and_then(|at| at.address.as_deref());
    let mut locations =
        Vec::from_iter(address.map(|own| json!({"fullyQualifiedName": printable(own), "kind": "resource"})));
    for subject in finding.subjects.iter().take(MOST_SUBJECTS) {
        let location = json!({"name": printable(&subject.name), "kind": subject.kind});
        // The schema forbids equal items, and namesakes in two vhosts are equal.
        if !locations.contains(&location) {
            locations.push(location);
        }
    }
    locations
}

/// In SARIF's plain text, brackets make a link and braces a placeholder.
fn message(text: &str) -> Value {
    let without_links = printable(text).replace('\\', r"\\").replace('[', r"\[").replace(']', r"\]");
    json!({"text": without_links.replace('{', "{{").replace('}', "}}")})
}
