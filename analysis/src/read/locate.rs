//! Finds the line and column of a field. Only what is shown pays for this second parse.

use std::ops::Range;

use lagomorph_core::error::{Position, TopologyError};
use lagomorph_core::model::{Place, Section};
use lagomorph_core::redact;
use serde::Serialize;

use super::alignment::Hosts;
use super::spans::{Child, JsonTree, Paths, Tree, YamlTree};
use crate::dialect::{Anchor, Dialect};
use crate::source::{Source, advance};
use crate::text::Map;

/// How many bytes of a long line are shown on each side of the field.
const CONTEXT: usize = 36;
const LONGEST_MARK: usize = 72;
const LINE_ENDS: [char; 2] = ['\r', '\n'];
/// In the sections that hold secrets, a field is shown with its value only if its key ends in one of these.
const HARMLESS_KEYS: [&str; 6] = ["name", "queue", "exchange", "exchange-key", "pattern", "priority"];

/// A field of an entry. If the field is absent, the nearest one above it counts.
#[derive(Debug, Clone)]
pub(crate) struct Spot {
    pub place: Place,
    pub fields: Vec<String>,
}

/// A place in a source.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Location {
    /// The source's name.
    pub file: String,
    /// The line, from 1.
    pub line: usize,
    /// The column, in characters from 1.
    pub column: usize,
    /// The address of the Terraform resource that is there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    /// The text there.
    #[serde(skip)]
    pub excerpt: Excerpt,
}

/// A short piece of one line, with no secret. It is empty if none can be shown.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Excerpt {
    /// What leads up to the field.
    pub before: String,
    /// The field.
    pub marked: String,
    /// What follows it.
    pub after: String,
}

impl Spot {
    pub fn new(place: Place, fields: &[&str]) -> Self {
        Self { place, fields: fields.iter().map(|&field| field.into()).collect() }
    }
}

/// The location of each spot, in the same order.
pub(crate) fn locations<'a>(
    source_at: impl Fn(usize) -> Option<Source>,
    anchor_at: impl Fn(Place) -> Option<&'a Anchor>,
    spots: &[Option<&Spot>],
) -> Vec<Option<Location>> {
    let mut by_source = Map::<usize, Vec<Wanted<'_>>>::default();
    for (slot, spot) in spots.iter().enumerate() {
        if let Some(spot) = spot {
            let wanted = Wanted { slot, spot, anchor: anchor_at(spot.place) };
            by_source.entry(spot.place.source as usize).or_default().push(wanted);
        }
    }
    let mut hosts = Hosts::default();
    let mut locations = vec![None; spots.len()];
    for (number, wanted) in by_source {
        let Some(source) = &source_at(number) else { continue };
        let mut marks = marks_in(source, &wanted);
        marks.sort_by_key(|mark| mark.span.start);
        let positions = positions(&mut hosts, source, &Vec::from_iter(marks.iter().map(|mark| mark.span.start)));
        let is_hidden = source.host.as_ref().is_some_and(|host| host.is_encoded);
        for (mark, Position { line, column }) in marks.into_iter().zip(positions) {
            let excerpt = mark.excerpt(&source.text).filter(|_| !is_hidden).unwrap_or_default();
            let anchor = spots[mark.slot].and_then(|spot| anchor_at(spot.place));
            let address = anchor.filter(|own| own.dialect() == Dialect::Terraform).map(|own| own.name.clone());
            locations[mark.slot] = Some(Location { file: source.name.clone(), line, column, address, excerpt });
        }
    }
    locations
}

/// The position of one spot in the source that it is known to be in.
pub(super) fn position(source: &Source, spot: &Spot) -> Option<Position> {
    let mark = marks_in(source, &[Wanted { slot: 0, spot, anchor: None }]).pop()?;
    positions(&mut Hosts::default(), source, &[mark.span.start]).pop()
}

/// An error in an embedded source, at its place in the file that holds that.
pub(super) fn in_host(source: &Source, mut error: TopologyError) -> TopologyError {
    let Position { line, column } = error.position.unwrap_or(Position { line: 1, column: 1 });
    let line_start: usize = source.text.split_inclusive('\n').take(line.saturating_sub(1)).map(str::len).sum();
    let before: usize = source.text[line_start..].chars().take(column.saturating_sub(1)).map(char::len_utf8).sum();
    error.position = positions(&mut Hosts::default(), source, &[line_start + before]).pop();
    error
}

/// Where the user's file has each of these bytes of a source, which are in order.
fn positions(hosts: &mut Hosts, source: &Source, offsets: &[usize]) -> Vec<Position> {
    let (text, offsets) = match &source.host {
        Some(host) => (&host.source.text, &hosts.offsets(host, &source.text, offsets)[..]),
        None => (&source.text, offsets),
    };
    // One sweep, because an export is often a single line of many megabytes.
    let mut position = Position { line: 1, column: 1 };
    let mut passed = 0;
    let mut positions = Vec::new();
    for offset in offsets {
        let offset = text.floor_char_boundary(*offset).max(passed);
        position = advance(position, &text[passed..offset]);
        passed = offset;
        positions.push(position);
    }
    positions
}

/// A spot, and the position of its answer among all that were asked for.
struct Wanted<'a> {
    slot: usize,
    spot: &'a Spot,
    anchor: Option<&'a Anchor>,
}

/// The bytes of a spot.
struct Mark {
    slot: usize,
    span: Range<usize>,
    /// The bytes around it that are safe to show.
    safe: Range<usize>,
}

fn marks_in(source: &Source, wanted: &[Wanted<'_>]) -> Vec<Mark> {
    if source.is_yaml() {
        marks(&Vec::from_iter(&YamlTree::parse_all(source)), wanted)
    } else {
        marks(&[JsonTree::of(source)], wanted)
    }
}

fn marks<T: Tree>(documents: &[T], wanted: &[Wanted<'_>]) -> Vec<Mark> {
    let mut paths = Paths::new(documents);
    let mut top = documents.first().map(|root| root.children()).unwrap_or_default();
    // A capture has its sections one level down.
    if let Some(definitions) = find(&top, "definitions") {
        top = definitions.value.children();
    }
    let mut sections = Map::default();
    let mut mark = |&Wanted { slot, spot, anchor }: &Wanted<'_>| {
        if let Some(anchor) = anchor {
            return Some(mark_in_resource(slot, anchor, paths.follow(anchor.document, &anchor.path)?, &spot.fields));
        }
        let Some(section) = spot.place.section else {
            let key = &find(&top, spot.fields.first()?)?.key_span;
            return Some(Mark { slot, span: key.clone(), safe: key.clone() });
        };
        let entries =
            sections.entry(section).or_insert_with(|| find(&top, section.key()).map(|list| list.value.children()));
        let entry = entries.as_ref()?.get(spot.place.index as usize)?;
        Some(mark_in_entry(slot, section, entry, &spot.fields))
    };
    wanted.iter().filter_map(&mut mark).collect()
}

fn mark_in_entry<T: Tree>(slot: usize, section: Section, entry: &Child<T>, path: &[String]) -> Mark {
    let mut field = entry.clone();
    for key in path {
        let Some(inner) = find(&field.value.children(), key).cloned() else { break };
        field = inner;
    }
    if field.key.is_empty() {
        field = find(&entry.value.children(), "name").cloned().unwrap_or(field);
    }
    let key_and_value = field.key_span.start..field.value.span().end.max(field.key_span.end);
    if matches!(section, Section::Users | Section::Parameters | Section::GlobalParameters) {
        let is_harmless = HARMLESS_KEYS.iter().any(|key| field.key.ends_with(key));
        let span = if is_harmless { key_and_value } else { field.key_span };
        return Mark { slot, span: span.clone(), safe: span };
    }
    let entry = entry.value.span();
    Mark { slot, safe: entry.start.min(key_and_value.start)..entry.end.max(key_and_value.end), span: key_and_value }
}

fn mark_in_resource<T: Tree>(slot: usize, anchor: &Anchor, resource: T, fields: &[String]) -> Mark {
    let descend = |path: &[&str]| {
        let mut steps = Vec::<Child<T>>::new();
        for key in path {
            let parent = steps.last().map_or(resource, |step| step.value);
            let Some(child) = find(&parent.children(), key).cloned() else { break };
            steps.push(child);
        }
        steps
    };
    if anchor.dialect() == Dialect::Terraform {
        // The address says more than any line of what a tool has printed.
        let start = descend(&["address"]).pop().map_or(resource.span().start, |address| address.key_span.start);
        return Mark { slot, span: start..start, safe: start..start };
    }
    let field = fields.join(".");
    let mut paths = anchor.schema.paths_to(&field);
    paths.push(vec![&field]);
    let paths = Vec::from_iter(paths.into_iter().chain([vec!["name"]]).map(|path| [&["spec"], &path[..]].concat()));
    let whole = paths[..paths.len() - 1]
        .iter()
        .map(|path| (descend(path), path.len()))
        .find(|(steps, all)| steps.len() == *all);
    let nearest = || paths.iter().map(|path| descend(path)).find(|steps| steps.len() > 1);
    let found = whole.map(|(steps, _)| steps).or_else(nearest).unwrap_or_else(|| descend(&["kind"])).pop();
    let span = match found {
        Some(own) if own.value.children().is_empty() => own.key_span.start..own.value.span().end.max(own.key_span.end),
        Some(own) => own.key_span,
        None => resource.span(),
    };
    Mark { slot, safe: span.clone(), span }
}

fn find<'a, T>(children: &'a [Child<T>], key: &str) -> Option<&'a Child<T>> {
    children.iter().find(|child| child.key == key)
}

impl Mark {
    fn excerpt(&self, text: &str) -> Option<Excerpt> {
        // A cut could fall inside a login, so the whole entry is checked.
        let entry = text.get(self.safe.clone())?;
        if entry.is_empty() || redact::text(entry) != entry {
            return None;
        }
        let start = self.span.start;
        let marked = first_line(text.get(start..text.floor_char_boundary(self.span.end.min(start + LONGEST_MARK)))?);
        let end = start + marked.len();
        let context_start = text.ceil_char_boundary(self.safe.start.max(start.saturating_sub(CONTEXT)));
        let context_end = text.floor_char_boundary(self.safe.end.min(end + CONTEXT)).max(end);
        let before = text.get(context_start..start)?.rsplit(LINE_ENDS).next()?;
        let after = first_line(text.get(end..context_end)?);

        let earlier = text[..start - before.len()].trim_end_matches([' ', '\t', '-']);
        let later = text[end + after.len()..].trim_start_matches([',', ' ']);
        let lead = if earlier.is_empty() || earlier.ends_with(LINE_ENDS) { "" } else { "…" };
        let tail = if later.is_empty() || later.starts_with(LINE_ENDS) { "" } else { "…" };
        Some(Excerpt {
            before: format!("{lead}{}", before.trim_start()),
            marked: marked.into(),
            after: format!("{after}{tail}"),
        })
    }
}

fn first_line(text: &str) -> &str {
    text.split(LINE_ENDS).next().unwrap_or_default()
}
