//! Finds the definitions in the values of a chart, or of a parent chart.

use lagomorph_core::model::Section;
use serde_json::json;

use super::embedded::{self, Embedded};
use super::json::Json;
use crate::source::{Host, Source};

/// A text in the values that may be definitions.
struct Candidate<'a> {
    path: Vec<&'a str>,
    text: &'a str,
    /// The chart `rabbitmq-ha` takes the entries of each section by themselves, without their brackets.
    section: Option<Section>,
}

pub(super) fn may_hold_definitions(root: &Json<'_>) -> bool {
    !candidates(root).is_empty()
}

/// `document` and `way` lead to the values in the source.
pub(super) fn definitions(root: &Json<'_>, source: &Source, document: usize, way: &[String]) -> Vec<Embedded> {
    let host = |path: &[&str], added| Host {
        source: source.clone(),
        document,
        path: way.iter().cloned().chain(path.iter().map(|&step| step.into())).collect(),
        is_encoded: false,
        is_secret: false,
        added,
    };
    let mut found = Vec::new();
    let mut chart = None;
    for Candidate { path, text, section } in candidates(root) {
        let Some(section) = section else {
            found.extend(Embedded::new(text, &path, || host(&path, 0)));
            continue;
        };
        let opening = format!("{{\"{}\": [", section.key());
        let text = format!("{opening}{text}]}}");
        found.extend(Embedded::new(&text, &path, || host(&path, opening.len())));
        chart = Some(path[..path.len() - 1].to_vec());
    }
    if let Some(path) = chart {
        let values = path[..path.len() - 1].iter().fold(root, |values, key| values.at(key));
        let text = added_by_chart(values);
        found.extend(Embedded::new(&text, &path, || Host { is_encoded: true, ..host(&path, 0) }));
    }
    found
}

/// The users and the vhost that `rabbitmq-ha` makes by itself, which the values may count on.
fn added_by_chart(values: &Json<'_>) -> String {
    let mut users =
        vec![json!({"name": values.text("managementUsername").unwrap_or("management"), "tags": "management"})];
    users.extend(values.text("rabbitmqUsername").map(|name| json!({"name": name, "tags": "administrator"})));
    json!({"users": users, "vhosts": [{"name": values.text("rabbitmqVhost").unwrap_or("/")}]}).to_string()
}

fn candidates<'a>(root: &'a Json<'_>) -> Vec<Candidate<'a>> {
    let mut found = Vec::new();
    let mut pending = vec![(Vec::new(), root)];
    while let Some((path, values)) = pending.pop() {
        for (key, value) in values.members() {
            let own_path = || [&path[..], &[&**key]].concat();
            let section = section_named(key).filter(|_| path.last() == Some(&"definitions"));
            match value {
                Json::Object(_) => pending.push((own_path(), value)),
                Json::Text(text) if section.is_some() && text.trim_start().starts_with('{') => {
                    found.push(Candidate { path: own_path(), text, section });
                }
                Json::Text(text) if embedded::may_be_definitions(text) => {
                    found.push(Candidate { path: own_path(), text, section: None })
                }
                _ => {}
            }
        }
    }
    found
}

/// The chart spells the sections in camel case.
fn section_named(key: &str) -> Option<Section> {
    Section::ALL.into_iter().find(|section| section.key().replace('_', "").eq_ignore_ascii_case(key))
}
