//! Finds the bytes of an embedded text in the file that holds it.
//!
//! The file may have indented, folded or escaped the text. None of that removes a letter or a digit, so those are followed.

use std::ops::Range;

use super::spans::{JsonTree, Paths, Tree, YamlTree};
use crate::source::Host;
use crate::text::Map;

/// Escapes such as `\u003c` add letters and digits. Beyond so many in a row, the text is not there, as with an alias.
const MOST_ADDED: usize = 200;

/// The YAML files that hold embedded texts, each parsed once, by the address of its text.
#[derive(Default)]
pub(super) struct Hosts(Map<usize, Vec<YamlTree>>);

impl Hosts {
    /// The offset in the host of each of these offsets in the text, which are in order. Failing that, it is the text's key.
    pub fn offsets(&mut self, host: &Host, text: &str, offsets: &[usize]) -> Vec<usize> {
        let file = &host.source;
        let key = if file.is_yaml() {
            let documents = self.0.entry(file.text.as_ptr().addr()).or_insert_with(|| YamlTree::parse_all(file));
            key_of(host, &Vec::from_iter(documents.iter()))
        } else {
            key_of(host, &[JsonTree::of(file)])
        };
        let aligned = if host.is_encoded {
            None
        } else {
            align(file.text.as_ref(), key.end, text.as_bytes(), host.added, offsets)
        };
        aligned.unwrap_or_else(|| vec![key.start; offsets.len()])
    }
}

fn key_of<T: Tree>(host: &Host, documents: &[T]) -> Range<usize> {
    Paths::new(documents).last_step(host.document, &host.path).map_or(0..0, |step| step.key_span)
}

fn align(file: &[u8], file_start: usize, text: &[u8], text_start: usize, offsets: &[usize]) -> Option<Vec<usize>> {
    let mut in_file = (file_start..file.len()).filter(|&at| file[at].is_ascii_alphanumeric());
    let mut in_text = (text_start..text.len()).filter(|&at| text[at].is_ascii_alphanumeric());
    let mut last = None;
    let mut aligned = Vec::new();
    for &offset in offsets {
        while last.is_none_or(|(own, _)| own < offset) {
            let Some(own) = in_text.next() else { break };
            last = Some((own, in_file.by_ref().take(MOST_ADDED).find(|&at| file[at] == text[own])?));
        }
        let (own, mut at) = last?;
        // A mark starts at the quote before a key, and a fault may be at any punctuation.
        let mut before =
            text.get(offset..own).unwrap_or_default().iter().rev().filter(|byte| !byte.is_ascii_whitespace());
        before.try_for_each(|wanted| {
            at = file[..at].iter().rposition(|byte| byte == wanted).filter(|found| *found >= file_start)?;
            Some(())
        })?;
        aligned.push(at);
    }
    Some(aligned)
}
