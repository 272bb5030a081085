//! Reads a large JSON file in two halves at once, one with its queues and one with its bindings.
//!
//! Where one section ends and the next begins is a guess, made by a search for their keys. It is right if each half
//! then reads as members of an object.

use lagomorph_core::model::Section;
use memchr::memmem;
use serde::de::{DeserializeSeed, IgnoredAny};

use super::duplicates;
use super::intake::{Intake, Manner};
use super::json::{Json, Member, Reader};
use crate::source::{MemberBytes, Source};
use crate::threads::Threads;

/// A smaller file is read in less time than it takes to share it out.
const FEWEST_BYTES: usize = 300_000;
/// Hardly any entry of a queue or a binding is shorter.
const SHORT_ENTRY_BYTES: usize = 100;
const WHITE_SPACE: [char; 4] = [' ', '\t', '\n', '\r'];

/// The document and its entries, as one pass would give them but for the order of the queues.
///
/// `None` if the source cannot be read so, or has a fault, which is for that one pass to describe.
pub(super) fn read<'a, 'i>(source: &'a Source, manner: Manner<'i>) -> Option<(Json<'a>, Intake<'i>)> {
    if source.text.len() < FEWEST_BYTES || source.is_yaml() {
        return None;
    }
    let all = source.text.trim_matches(WHITE_SPACE).strip_prefix('{')?.strip_suffix('}')?;
    // A capture or a stored topology has its sections further down, so the guess would be wrong.
    if all.trim_start().starts_with("\"lagomorph_") {
        return None;
    }
    let (earlier, later) = all.split_at(likely_border(all)?);
    let earlier = earlier.trim_end_matches(WHITE_SPACE).strip_suffix(',')?;
    // The later half usually has the bindings, whose memory this thread can use again once they are resolved.
    let (later, earlier) =
        Threads::available().join(|| Half::read(later, source, manner), || Half::read(earlier, source, manner));
    let (mut earlier, later) = (earlier?, later?);
    let intake = earlier.intake.followed_by(later.intake)?;
    earlier.members.extend(later.members);
    earlier.outline.extend(later.outline);
    source.outline.get_or_init(|| earlier.outline);
    Some((Json::Object(earlier.members), intake))
}

/// Where the first large section starts that comes after the queues or after the bindings.
fn likely_border(members: &str) -> Option<usize> {
    let first = list_key(members, Section::Queues)?;
    let first = list_key(&members[..first], Section::Bindings).unwrap_or(first);
    let mut border = None;
    for section in [Section::Exchanges, Section::Queues, Section::Bindings] {
        let between = &members[first + 1..border.unwrap_or(members.len())];
        border = list_key(between, section).map(|start| first + 1 + start).or(border);
    }
    border
}

/// Where the section's key first stands before a list.
fn list_key(text: &str, section: Section) -> Option<usize> {
    let key = format!("\"{}\"", section.key());
    memmem::find_iter(text.as_bytes(), &key)
        .find(|start| after(&text[start + key.len()..], ':').and_then(|value| after(value, '[')).is_some())
}

/// What follows a mark, if that comes next.
fn after(text: &str, mark: char) -> Option<&str> {
    text.trim_start_matches(WHITE_SPACE).strip_prefix(mark)
}

struct Half<'a, 'i> {
    members: Vec<Member<'a>>,
    outline: Vec<MemberBytes>,
    intake: Intake<'i>,
}

impl<'a, 'i> Half<'a, 'i> {
    /// `None` unless the text is one or more members of an object, with commas between them.
    fn read(mut text: &'a str, source: &Source, manner: Manner<'i>) -> Option<Self> {
        let mut members = Vec::new();
        let mut outline = Vec::new();
        let mut intake = Intake::new(manner);
        let offset_of = |rest: &str| rest.as_ptr().addr() - source.text.as_ptr().addr();
        let between = |from: &str, to: &str| offset_of(from.trim_start_matches(WHITE_SPACE))..offset_of(to);
        loop {
            let (Json::Text(key), after_key) = value_at(text, Reader::Whole)? else { return None };
            let from_value = after(after_key, ':')?;
            if let Some(section) = Section::named(&key) {
                intake.entries.make_room_for(section, from_value.len() / SHORT_ENTRY_BYTES);
            }
            let mut take = |section, entry: &Json<'a>| intake.take(section, entry);
            let (value, rest) = value_at(from_value, Reader::Document(&mut take).below(&key))?;
            members.push((key, value));
            outline.push(MemberBytes { key: between(text, after_key), value: between(from_value, rest) });
            if rest.trim_start_matches(WHITE_SPACE).is_empty() {
                break;
            }
            text = after(rest, ',')?;
        }
        // They will have to be sorted, and the half with the bindings is usually still being read. But a remark on
        // those that name no vhost points at the first, so then they stay in the file's order.
        let queues = &mut intake.entries.reading.definitions.queues;
        if queues.iter().all(|queue| queue.vhost.is_some()) {
            duplicates::sort_queues(queues);
        }
        Some(Self { members, outline, intake })
    }
}

/// The value that a text starts with, and the text after it.
fn value_at<'a>(text: &'a str, reader: Reader<'_, 'a>) -> Option<(Json<'a>, &'a str)> {
    let mut json = serde_json::Deserializer::from_str(text);
    let value = reader.deserialize(&mut json).ok()?;
    Some((value, text.get(json.into_iter::<IgnoredAny>().byte_offset()..)?))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::packed::Packing;

    #[rstest]
    #[case::as_the_api_exports(r#"{"users":[],"queues":[],"exchanges":[],"bindings":[]}"#, true)]
    #[case::in_name_order(r#"{"bindings":[],"exchanges":[],"queues":[],"vhosts":[]}"#, true)]
    #[case::spaced("\r\n{ \"queues\" : [ ] ,\r\n\t\"bindings\" : [ ] }", true)]
    #[case::key_as_a_value(r#"{"policies":[{"apply-to":"queues"}],"queues":[],"bindings":[]}"#, true)]
    #[case::nested(r#"{"definitions":{"queues":[],"bindings":[]}}"#, false)]
    #[case::key_in_an_entry(r#"{"queues":[{"name":"a","bindings":[]}],"bindings":[]}"#, false)]
    #[case::section_in_both(r#"{"queues":[{}],"bindings":[],"queues":[{}]}"#, false)]
    #[case::no_comma(r#"{"queues":[] "bindings":[]}"#, false)]
    #[case::last_comma(r#"{"queues":[],"bindings":[],}"#, false)]
    #[case::two_objects(r#"{"queues":[],"bindings":[]}{}"#, false)]
    fn a_file_is_read_in_halves_only_if_the_guess_is_right(#[case] text: &str, #[case] is_read: bool) {
        let source = Source::text("large.json", text.to_owned() + &" ".repeat(FEWEST_BYTES));
        let manner = Manner { source: 0, inspect: &|_, _| None, packing: Packing::On };
        assert_eq!(read(&source, manner).is_some(), is_read);
    }
}
