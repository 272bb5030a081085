//! Parses a source as JSON or YAML, and says why it is neither.

use lagomorph_core::error::{Position, TopologyError, TopologyErrorKind};
use serde::de::DeserializeSeed;
use serde_saphyr::DuplicateKeyPolicy;
use serde_saphyr::budget::BudgetBreach;

use super::json::{Json, Reader};
use crate::source::{Source, position};

const SECOND_DOCUMENT: &str = "a second document starts here; give each a file of its own, in one directory";
const DEEPEST: usize = 128;
/// The YAML reader takes far more stack for each level.
const DEEPEST_YAML: usize = 32;
const MOST_REPEATED_MIB: usize = 16;

pub(super) fn parse<'a>(source: &'a Source, reader: Reader<'_, 'a>) -> Result<Json<'a>, TopologyError> {
    if source.is_blank() {
        return Err(source.error(
            TopologyErrorKind::Parse,
            "the input is empty; if a command wrote it, check that the command succeeded",
        ));
    }
    if source.is_yaml() {
        return serde_saphyr::with_deserializer_from_str_with_options(&source.text, yaml_options(source), |yaml| {
            reader.deserialize(yaml)
        })
        .map_err(|error| yaml_error(source, &error));
    }
    let mut json = serde_json::Deserializer::from_str(&source.text);
    reader
        .deserialize(&mut json)
        .and_then(|document| json.end().map(|()| document))
        .map_err(|error| json_error(source, &error))
}

/// Each document of a YAML source that is not empty.
pub(super) fn parse_all(source: &Source) -> Result<Vec<Json<'_>>, TopologyError> {
    serde_saphyr::from_multiple_with_options(&source.text, yaml_options(source))
        .map_err(|error| yaml_error(source, &error))
}

/// Whether all that kept [`parse`] from reading a source is that it has more than one document.
pub(super) fn has_several_documents(error: &TopologyError) -> bool {
    error.message.contains(SECOND_DOCUMENT)
}

/// Only aliases can make a document outgrow its text, so only what they add is limited.
pub(super) fn yaml_options(source: &Source) -> serde_saphyr::Options {
    let nodes = most_repeated_nodes(source);
    // An escape such as `\L` is longer once it is read.
    let bytes = source.text.len().saturating_add(source.text.len() / 2).saturating_add(MOST_REPEATED_MIB << 20);
    // Charts often repeat a label, and Kubernetes takes the last.
    let is_a_manifest = source.text.starts_with("apiVersion:") || source.text.contains("\napiVersion:");
    let duplicate_keys = if is_a_manifest { DuplicateKeyPolicy::LastWins } else { DuplicateKeyPolicy::Error };
    serde_saphyr::options! {
        with_snippet: false,
        strict_booleans: true,
        duplicate_keys: duplicate_keys,
        // The reader would otherwise refuse a long run of them inside an entry.
        emit_comments: false,
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: nodes },
        budget: serde_saphyr::budget! {
            max_depth: DEEPEST_YAML,
            max_documents: usize::MAX,
            max_nodes: usize::MAX,
            max_events: usize::MAX,
            max_aliases: usize::MAX,
            max_anchors: usize::MAX,
            max_merge_keys: usize::MAX,
            max_total_scalar_bytes: bytes,
            max_recorded_anchor_bytes: bytes,
            max_recorded_anchor_events: nodes,
            enforce_alias_anchor_ratio: false,
        },
    }
}

fn most_repeated_nodes(source: &Source) -> usize {
    source.text.len().saturating_mul(4).saturating_add(100_000).min(1_000_000)
}

fn yaml_error(source: &Source, error: &serde_saphyr::Error) -> TopologyError {
    let cause = yaml_cause(source, error.original_error());
    // A key that such a space follows reads as text, and the parser stumbles only on the next line.
    let line = error.location().map_or(0, |at| at.line() as usize);
    let mut near = (1..).zip(source.text.lines()).take(line).skip(line.saturating_sub(2));
    let hint = near
        .find(|(_, text)| text.contains('\u{a0}'))
        .map(|(line, _)| format!("; line {line} has a no-break space, U+00A0, where a plain space belongs"));
    let refusal = source.error(TopologyErrorKind::Parse, format!("invalid YAML: {cause}{}", hint.unwrap_or_default()));
    match error.location() {
        Some(at) => refusal.at(Position { line: at.line() as usize, column: at.column() as usize }),
        None => refusal,
    }
}

/// The reader's own words for a limit are meant for its callers, and do not say what the limit is.
fn yaml_cause(source: &Source, error: &serde_saphyr::Error) -> String {
    use serde_saphyr::Error::{AliasReplayLimitExceeded, Budget};
    let (text, nodes) = (error.to_string(), most_repeated_nodes(source));
    let too_deep = || format!("values are nested deeper than the limit of {DEEPEST_YAML} levels");
    match error {
        Budget { breach: BudgetBreach::Depth { .. }, .. } => too_deep(),
        Budget { breach: BudgetBreach::ScalarBytes { .. } | BudgetBreach::RecordedAnchorBytes { .. }, .. } => {
            format!(
                "anchors and aliases repeat more text than the limit of {MOST_REPEATED_MIB} MiB; write some of them out"
            )
        }
        Budget { breach: BudgetBreach::RecordedAnchorEvents { .. }, .. } | AliasReplayLimitExceeded { .. } => {
            format!("anchors and aliases repeat more values than the limit of {nodes}; write some of them out")
        }
        _ if text.starts_with("recursion limit") => too_deep(),
        _ if text.starts_with("duplicate mapping key") => {
            text.split(", set DuplicateKeyPolicy").next().unwrap_or_default().into()
        }
        _ if text.starts_with("alias references unknown anchor") => {
            "an alias names no anchor; a value that starts with `*` needs quotes".into()
        }
        _ if text.starts_with("recursive references") => {
            "an alias is inside the value that it names, which would never end; move it out".into()
        }
        _ if text.starts_with("multiple YAML documents") => SECOND_DOCUMENT.into(),
        _ => text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause).into(),
    }
}

fn json_error(source: &Source, error: &serde_json::Error) -> TopologyError {
    let line_start: usize = source.text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
    let offset = source.text.floor_char_boundary(line_start + error.column().saturating_sub(1));
    let text = error.to_string();
    let cause = match source.text[offset..].chars().next() {
        _ if text.starts_with("recursion limit") => {
            format!("values are nested deeper than the limit of {DEEPEST} levels")
        }
        _ if error.is_eof() => {
            "the text ends too early: a bracket or quote is not closed, or the file is cut short".into()
        }
        Some('/' | '#') => "JSON has no comments; remove this one".into(),
        Some('\'' | '‘' | '’' | '“' | '”') => "JSON strings need straight double quotes".into(),
        Some('$') => "a placeholder that is not in quotes must be filled in first".into(),
        Some('`') => "this is a Markdown code fence; remove the lines of backticks".into(),
        Some('N' | 'I') if ["NaN", "Infinity"].iter().any(|word| source.text[offset..].starts_with(word)) => {
            "JSON has no NaN or Infinity; write a number".into()
        }
        Some('<') if offset == 0 => {
            "this is HTML or XML, perhaps a login page that was saved in place of the export".into()
        }
        Some(c @ ('\u{a0}' | '\u{200b}' | '\u{feff}' | '\0' | '\u{1a}')) => {
            format!("an invisible character, U+{:04X}, stands here; delete it", c as u32)
        }
        _ => text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause).into(),
    };
    source.error(TopologyErrorKind::Parse, format!("invalid JSON: {cause}")).at(position(&source.text, offset))
}
