//! Files that only their own tool can read, and the command that makes something readable of each.

use lagomorph_core::error::{Position, TopologyError};

use super::json::Json;
use crate::source::{Source, TERRAFORM_CODE};

const TEMPLATE: &str =
    "this is a chart's template, which only Helm can fill in: `helm template RELEASE CHART | lagomorph audit -`";
const RAW_STATE: &str = "this is a raw Terraform state, which only Terraform can read; convert it: `terraform show -json FILE | lagomorph audit -`";
const PLAN_LOG: &str = "this is the log of a plan, which has no resources; save the plan and convert it: \
    `terraform plan -out=tfplan && terraform show -json tfplan | lagomorph audit -`";

/// The error for a text that could not be parsed, or is of no known kind, with the cause if that is its tool.
pub(super) fn explain(source: &Source, mut error: TopologyError) -> TopologyError {
    // A chart's values may hold templates in their texts, and be broken elsewhere for another reason.
    let is_at_a_template =
        |at: Position| source.text.lines().skip(at.line.saturating_sub(2)).take(3).any(|line| line.contains("{{"));
    match advice(source) {
        Some(TEMPLATE) if !error.position.is_none_or(is_at_a_template) => {
            error.message += &format!(". Or else {TEMPLATE}")
        }
        Some(advice) => error.message = advice.into(),
        None => {}
    }
    error
}

fn advice(source: &Source) -> Option<&'static str> {
    let text = &*source.text;
    let is_helms = |action: &str| {
        let action = action.split("}}").next().unwrap_or_default().trim_start_matches(['-', ' ']);
        let has_keyword = ["if ", "range ", "with ", "include ", "template ", "define ", "toYaml "]
            .iter()
            .any(|word| action.starts_with(word));
        has_keyword || [".Values", ".Release", ".Chart"].iter().any(|object| action.contains(object))
    };
    let opens_a_block = |line: &str| {
        ["resource \"", "module \"", "provider \"", "variable \"", "terraform {"]
            .iter()
            .any(|word| line.starts_with(word))
    };
    if text.lines().any(opens_a_block) || source.name.ends_with(".tf") {
        Some(TERRAFORM_CODE)
    } else if text.starts_with("{\"@level\"") {
        Some(PLAN_LOG)
    } else {
        text.split("{{").skip(1).any(is_helms).then_some(TEMPLATE)
    }
}

/// The advice for a document that is well formed.
pub(super) fn advice_on(root: &Json<'_>) -> Option<&'static str> {
    if root.has("terraform_version") && root.has("resources") {
        Some(RAW_STATE)
    } else {
        root.at("resource").keys().any(|kind| kind.starts_with("rabbitmq_")).then_some(TERRAFORM_CODE)
    }
}
