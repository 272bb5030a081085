//! Parses a source as JSON or YAML, and says why it is neither.

use lagomorph_core::error::{Position, TopologyError, TopologyErrorKind};
use serde::de::DeserializeSeed;

use super::json::{Json, Reader};
use crate::source::{Source, position};

const DEEPEST: usize = 128;
/// The YAML reader takes far more stack for each level.
const DEEPEST_YAML: usize = 32;

pub(super) fn parse<'a>(source: &'a Source, reader: Reader<'_>) -> Result<Json<'a>, TopologyError> {
    let refuse = |message| Err(source.error(TopologyErrorKind::Parse, message));
    if source.text.trim_start().is_empty() {
        return refuse("the input is empty");
    }
    if source.text.chars().take(4).any(|c| c == '\0') {
        return refuse("the input has NUL bytes, as UTF-16 without a byte-order mark does; save it as UTF-8");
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

/// Aliases may multiply a file's nodes, but only in proportion to its size.
pub(crate) fn yaml_options(source: &Source) -> serde_saphyr::Options {
    let most = source.text.len().saturating_mul(4).saturating_add(100_000);
    serde_saphyr::options! {
        with_snippet: false,
        strict_booleans: true,
        budget: serde_saphyr::budget! {
            max_depth: DEEPEST_YAML,
            max_nodes: most,
            max_events: most.saturating_mul(2),
            max_aliases: most,
            max_anchors: most,
            max_merge_keys: most,
            max_total_scalar_bytes: most.saturating_mul(16),
            enforce_alias_anchor_ratio: false,
        },
    }
}

fn yaml_error(source: &Source, error: &serde_saphyr::Error) -> TopologyError {
    let text = error.to_string();
    let cause = text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause);
    // A key that such a space follows reads as text, and the parser stumbles only on the next line.
    let line = error.location().map_or(0, |at| at.line() as usize);
    let mut near = (1..).zip(source.text.lines()).take(line).skip(line.saturating_sub(2));
    let hint = near
        .find(|(_, text)| text.contains('\u{a0}'))
        .map(|(line, _)| format!("; line {line} has a no-break space, U+00A0"));
    let refusal = source.error(TopologyErrorKind::Parse, format!("invalid YAML: {cause}{}", hint.unwrap_or_default()));
    match error.location() {
        Some(at) => refusal.at(Position { line: at.line() as usize, column: at.column() as usize }),
        None => refusal,
    }
}

fn json_error(source: &Source, error: &serde_json::Error) -> TopologyError {
    let line_start: usize = source.text.split_inclusive('\n').take(error.line().saturating_sub(1)).map(str::len).sum();
    let offset = source.text.floor_char_boundary(line_start + error.column().saturating_sub(1));
    let text = error.to_string();
    let cause = match source.text[offset..].chars().next() {
        _ if text.starts_with("recursion limit") => format!("values are nested deeper than the limit of {DEEPEST}"),
        _ if error.is_eof() => {
            "the text ends too early: a bracket or quote is not closed, or the file is cut short".into()
        }
        Some('/' | '#') => "JSON has no comments".into(),
        Some('\'' | '‘' | '’' | '“' | '”') => "JSON strings need straight double quotes".into(),
        Some('`') => "this is a Markdown code fence".into(),
        Some('N' | 'I') if ["NaN", "Infinity"].iter().any(|word| source.text[offset..].starts_with(word)) => {
            "JSON has no NaN or Infinity".into()
        }
        Some('<') if offset == 0 => "this is HTML or XML".into(),
        Some(c @ ('\u{a0}' | '\u{200b}' | '\u{feff}' | '\0' | '\u{1a}')) => {
            format!("an invisible character, U+{:04X}", c as u32)
        }
        _ => text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause).into(),
    };
    source.error(TopologyErrorKind::Parse, format!("invalid JSON: {cause}")).at(position(&source.text, offset))
}
