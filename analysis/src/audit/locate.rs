//! Finds the line and column of a field. Only findings that are shown pay for this second parse.

use lagomorph_core::error::Position;
use lagomorph_core::redact;
use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_saphyr::Spanned;
use std::marker::PhantomData;
use std::ops::Range;

use super::finding::{Excerpt, Finding, Location, Spot};
use crate::declared::Section;
use crate::load::syntax::yaml_options;
use crate::source::{Source, advance, position};
use crate::text::{Map, grouped};

/// How many bytes of a long line are shown on each side of the field.
const CONTEXT: usize = 36;
const LONGEST_MARK: usize = 72;

pub(super) fn locate<'a>(sources: &[Source], findings: impl Iterator<Item = &'a mut Finding>) {
    let placed = findings.filter_map(|finding| Some((finding.spot.as_ref()?.place.source as usize, finding)));
    for (number, findings) in grouped(placed) {
        let Some(source) = sources.get(number) else { continue };
        let spots: Vec<_> = findings.iter().filter_map(|finding| finding.spot.as_ref()).collect();
        let marks = match source.is_yaml() {
            true => serde_saphyr::from_str_with_options(&source.text, yaml_options(source))
                .ok()
                .map(|root: Yaml| marks(&root, &spots)),
            false => serde_json::from_str(&source.text).ok().map(|raw| marks(Json { text: &source.text, raw }, &spots)),
        };
        let marks = marks.unwrap_or_default().into_iter().zip(findings);
        let mut marked: Vec<_> = marks.filter_map(|(mark, finding)| Some((mark?, finding))).collect();
        // One sweep in order, because an export is often a single line of many megabytes.
        marked.sort_by_key(|(mark, _)| mark.span.start);
        let (mut position, mut offset) = (Position { line: 1, column: 1 }, 0);
        for (mark, finding) in marked {
            let Some(passed) = source.text.get(offset..mark.span.start) else { continue };
            (position, offset) = (advance(position, passed), mark.span.start);
            let excerpt = mark.excerpt(&source.text).unwrap_or_default();
            finding.location =
                Some(Location { file: source.name.clone(), line: position.line, column: position.column, excerpt });
        }
    }
}

/// Where a path such as `queues[1].durable` leads, or as much of it as exists.
pub(crate) fn follow(source: &Source, path: &str) -> Option<Position> {
    fn offset<T: Tree>(mut node: T, path: &str) -> Option<usize> {
        let mut offset = None;
        for step in path.split(['.', '[', ']']).filter(|step| !step.is_empty()) {
            let children = node.children();
            let Some(child) = find(&children, step).or_else(|| children.get(step.parse::<usize>().ok()?)) else {
                break;
            };
            (node, offset) = (child.value, Some(child.key_span.start));
        }
        offset
    }
    let offset = match source.is_yaml() {
        true => offset(&serde_saphyr::from_str_with_options::<Yaml>(&source.text, yaml_options(source)).ok()?, path),
        false => offset(Json { text: &source.text, raw: serde_json::from_str(&source.text).ok()? }, path),
    };
    Some(position(&source.text, offset?))
}

struct Mark {
    span: Range<usize>,
    /// The bytes around it that are safe to show.
    safe: Range<usize>,
}

impl Mark {
    fn excerpt(&self, text: &str) -> Option<Excerpt> {
        let Range { start, end } = self.span;
        let line_end = |text: &str| text.find(['\r', '\n']).unwrap_or(text.len());
        let end = start + line_end(text.get(start..text.floor_char_boundary(end.min(start + LONGEST_MARK)))?);
        let before = text.get(text.ceil_char_boundary(self.safe.start.max(start.saturating_sub(CONTEXT)))..start)?;
        let after = text.get(end..text.floor_char_boundary(self.safe.end.min(end + CONTEXT)).max(end))?;
        let (shown_before, shown_after) = (before.rsplit(['\r', '\n']).next()?, &after[..line_end(after)]);
        let goes_on = |rest: &str| !rest.is_empty() && !rest.starts_with(['\r', '\n']);
        let earlier = text[..start - shown_before.len()].trim_end_matches([' ', '\t', '-']);
        let lead = if earlier.is_empty() || earlier.ends_with(['\r', '\n']) { "" } else { "…" };
        let tail = if goes_on(text[end + shown_after.len()..].trim_start_matches([',', ' '])) { "…" } else { "" };
        let excerpt = Excerpt {
            before: format!("{lead}{}", shown_before.trim_start()),
            marked: text[start..end].to_owned(),
            after: format!("{shown_after}{tail}"),
        };
        // A cut could fall inside a login, so the whole entry is checked.
        let entry = text.get(self.safe.clone())?;
        (redact::text(entry) == entry).then_some(excerpt)
    }
}

fn marks<T: Tree>(root: T, spots: &[&Spot]) -> Vec<Option<Mark>> {
    let top = root.children();
    let top = find(&top, "definitions").map_or_else(|| top.clone(), |capture| capture.value.children());
    let mut sections = Map::default();
    let mark = |spot: &&Spot| {
        let Some(section) = spot.place.section else {
            let key = find(&top, spot.fields.first()?)?.key_span.clone();
            return Some(Mark { span: key.clone(), safe: key });
        };
        let entries =
            sections.entry(section).or_insert_with(|| find(&top, section.key()).map(|list| list.value.children()));
        let entry = entries.as_ref()?.get(spot.place.index as usize)?;
        let mut field = entry.clone();
        for key in &spot.fields {
            let Some(inner) = find(&field.value.children(), key).cloned() else { break };
            field = inner;
        }
        if field.key.is_empty() {
            field = find(&entry.value.children(), "name").cloned().unwrap_or(field);
        }
        let whole = field.key_span.start..field.value.span().end.max(field.key_span.end);
        if !matches!(section, Section::Users | Section::Parameters | Section::GlobalParameters) {
            let entry = entry.value.span();
            return Some(Mark { safe: entry.start.min(whole.start)..entry.end.max(whole.end), span: whole });
        }
        // These entries hold secrets, so only a field that is known to be harmless is shown with its value.
        let is_harmless = ["name", "queue", "exchange", "exchange-key", "pattern", "priority"]
            .iter()
            .any(|key| field.key.ends_with(key));
        let span = if is_harmless { whole } else { field.key_span };
        Some(Mark { span: span.clone(), safe: span })
    };
    spots.iter().map(mark).collect()
}

fn find<'a, T>(children: &'a [Child<T>], key: &str) -> Option<&'a Child<T>> {
    children.iter().find(|child| child.key == key)
}

#[derive(Clone)]
struct Child<T> {
    key: String,
    /// An item of a list has no key, and this is then its first byte.
    key_span: Range<usize>,
    value: T,
}

trait Tree: Copy {
    fn span(self) -> Range<usize>;
    fn children(self) -> Vec<Child<Self>>;

    fn child(self, key: Option<(String, Range<usize>)>) -> Child<Self> {
        let (key, key_span) = key.unwrap_or_else(|| (String::new(), self.span().start..self.span().start + 1));
        Child { key, key_span, value: self }
    }
}

#[derive(Clone, Copy)]
struct Json<'a> {
    text: &'a str,
    raw: &'a RawValue,
}

impl Tree for Json<'_> {
    fn span(self) -> Range<usize> {
        let start = self.raw.get().as_ptr().addr() - self.text.as_ptr().addr();
        start..start + self.raw.get().len()
    }

    fn children(self) -> Vec<Child<Self>> {
        let members = serde_json::from_str::<Members<&RawValue, &RawValue>>(self.raw.get())
            .map_or(Vec::new(), |members| members.0);
        let key = |raw: &RawValue| {
            (serde_json::from_str(raw.get()).unwrap_or_default(), Json { text: self.text, raw }.span())
        };
        members.into_iter().map(|(name, raw)| Self { raw, ..self }.child(name.map(key))).collect()
    }
}

#[derive(serde::Deserialize)]
struct Yaml(Spanned<Members<Spanned<String>, Yaml>>);

impl Tree for &Yaml {
    fn span(self) -> Range<usize> {
        let last = std::iter::successors(Some(self), |node| node.0.value.0.last().map(|(_, child)| child))
            .last()
            .unwrap_or(self);
        bytes(&self.0).start..bytes(&last.0).end.max(bytes(&self.0).end)
    }

    fn children(self) -> Vec<Child<Self>> {
        self.0
            .value
            .0
            .iter()
            .map(|(key, value)| value.child(key.as_ref().map(|key| (key.value.clone(), bytes(key)))))
            .collect()
    }
}

fn bytes<T>(node: &Spanned<T>) -> Range<usize> {
    let span = node.referenced.span();
    let start = span.byte_offset().unwrap_or_default() as usize;
    start..start + span.byte_len().unwrap_or_default() as usize
}

/// The members of an object or a list, in order. A scalar has none.
struct Members<K, V>(Vec<(Option<K>, V)>);

impl<'de, K: Deserialize<'de>, V: Deserialize<'de>> Deserialize<'de> for Members<K, V> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(MembersVisitor(PhantomData)).map(Self)
    }
}

struct MembersVisitor<K, V>(PhantomData<(K, V)>);

impl<'de, K: Deserialize<'de>, V: Deserialize<'de>> Visitor<'de> for MembersVisitor<K, V> {
    type Value = Vec<(Option<K>, V)>;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        IgnoredAny.expecting(f)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose()).map(|item| Ok((None, item?))).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| object.next_entry().transpose())
            .map(|field| field.map(|(key, value)| (Some(key), value)))
            .collect()
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok(Vec::new())
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self::Value, E> {
        Ok(Vec::new())
    }

    fn visit_i64<E>(self, _: i64) -> Result<Self::Value, E> {
        Ok(Vec::new())
    }

    fn visit_u64<E>(self, _: u64) -> Result<Self::Value, E> {
        Ok(Vec::new())
    }

    fn visit_f64<E>(self, _: f64) -> Result<Self::Value, E> {
        Ok(Vec::new())
    }

    fn visit_str<E>(self, _: &str) -> Result<Self::Value, E> {
        Ok(Vec::new())
    }
}
