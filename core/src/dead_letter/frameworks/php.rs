//! Reads what PHP's `serialize` writes, and takes an entry out of it while all else stays byte for byte.

use std::ops::Range;

use serde_json::Value;

/// Deeper values are refused, so that no input overflows the stack.
const DEEPEST: usize = 256;

/// One serialized value.
pub(super) struct Document<'a> {
    bytes: &'a [u8],
    root: Node<'a>,
    references: Vec<Reference>,
    /// Whether an object has a format of its own, in which values cannot be counted.
    has_opaque_part: bool,
}

pub(super) enum Node<'a> {
    Text(&'a [u8]),
    /// An array or an object.
    Entries {
        /// Where its number of entries is written.
        count_at: Range<usize>,
        entries: Vec<Entry<'a>>,
    },
    Other,
}

pub(super) struct Entry<'a> {
    key: &'a [u8],
    value: Node<'a>,
    bytes: Range<usize>,
    /// The numbers of the values in it. PHP numbers all values from 1, and a reference gives such a number.
    numbers: Range<usize>,
}

struct Reference {
    to: usize,
    /// Where that number is written.
    at: Range<usize>,
}

impl<'a> Document<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let mut parser = Parser { bytes, at: 0, next_number: 1, references: Vec::new(), has_opaque_part: false };
        let root = parser.value(0)?;
        Some(Self { bytes, root, references: parser.references, has_opaque_part: parser.has_opaque_part })
    }

    pub fn root(&self) -> &Node<'a> {
        &self.root
    }

    /// The document without one entry of this array. It is `None` if that could break a reference.
    pub fn without(&self, array: &Node<'_>, key: &str) -> Option<Vec<u8>> {
        let Node::Entries { count_at, entries } = array else { return None };
        let removed = entries.iter().find(|entry| entry.key == key.as_bytes())?;
        let mut edits =
            vec![(count_at.clone(), (entries.len() - 1).to_string()), (removed.bytes.clone(), String::new())];
        for reference in self.references.iter().filter(|reference| !removed.bytes.contains(&reference.at.start)) {
            if self.has_opaque_part || removed.numbers.contains(&reference.to) {
                return None;
            }
            if reference.to >= removed.numbers.end {
                edits.push((reference.at.clone(), (reference.to - removed.numbers.len()).to_string()));
            }
        }
        edits.sort_by_key(|(at, _)| at.start);

        let mut edited = Vec::with_capacity(self.bytes.len());
        let mut copied = 0;
        for (at, replacement) in edits {
            edited.extend(self.bytes.get(copied..at.start)?);
            edited.extend(replacement.bytes());
            copied = at.end;
        }
        edited.extend(self.bytes.get(copied..)?);
        Some(edited)
    }
}

impl Node<'_> {
    fn entries(&self) -> &[Entry<'_>] {
        match self {
            Self::Entries { entries, .. } => entries,
            _ => &[],
        }
    }

    pub fn get(&self, name: &str) -> Option<&Node<'_>> {
        self.entries().iter().find(|entry| entry.name() == name.as_bytes()).map(|entry| &entry.value)
    }

    pub fn last(&self) -> Option<&Node<'_>> {
        self.entries().last().map(|entry| &entry.value)
    }

    /// Its texts, with an object for each array or object. Any other value is `null`.
    pub fn to_json(&self) -> Value {
        match self {
            Self::Text(text) => String::from_utf8_lossy(text).into(),
            Self::Entries { entries, .. } => {
                entries.iter().map(|entry| (String::from_utf8_lossy(entry.name()), entry.value.to_json())).collect()
            }
            Self::Other => Value::Null,
        }
    }
}

impl Entry<'_> {
    /// The key of a private property has its class before its name, between two zero bytes.
    fn name(&self) -> &[u8] {
        self.key.rsplit(|byte| *byte == 0).next().unwrap_or(self.key)
    }
}

struct Parser<'a> {
    bytes: &'a [u8],
    at: usize,
    next_number: usize,
    references: Vec<Reference>,
    has_opaque_part: bool,
}

impl<'a> Parser<'a> {
    fn value(&mut self, depth: usize) -> Option<Node<'a>> {
        let kind = *self.take(2)?.first()?;
        // A reference to a variable is the one value that gets no number.
        self.next_number += usize::from(kind != b'R');
        match kind {
            b'N' => {}
            b'b' | b'i' | b'd' => _ = self.until(b';')?,
            b's' => return self.quoted(b';').map(Node::Text),
            b'E' => _ = self.quoted(b';')?,
            b'r' | b'R' => {
                let start = self.at;
                let to = self.number(b';')?;
                self.references.push(Reference { to, at: start..self.at - 1 });
            }
            b'a' => return self.entries(depth),
            b'O' => {
                self.quoted(b':')?;
                return self.entries(depth);
            }
            b'C' => self.opaque_object()?,
            _ => return None,
        }
        Some(Node::Other)
    }

    /// Reads `COUNT:{KEY VALUE…}`.
    fn entries(&mut self, depth: usize) -> Option<Node<'a>> {
        if depth > DEEPEST {
            return None;
        }
        let count_start = self.at;
        let count = self.number(b':')?;
        let count_at = count_start..self.at - 1;
        self.expect(b'{')?;
        let mut entries = Vec::new();
        for _ in 0..count {
            let (start, first_number) = (self.at, self.next_number);
            let key = match self.take(2)? {
                b"s:" => self.quoted(b';')?,
                b"i:" => self.until(b';')?,
                _ => return None,
            };
            let value = self.value(depth + 1)?;
            entries.push(Entry { key, value, bytes: start..self.at, numbers: first_number..self.next_number });
        }
        self.expect(b'}')?;
        Some(Node::Entries { count_at, entries })
    }

    /// Reads `LENGTH:"CLASS":LENGTH:{ANYTHING}`.
    fn opaque_object(&mut self) -> Option<()> {
        self.quoted(b':')?;
        let length = self.number(b':')?;
        self.expect(b'{')?;
        let start = self.at;
        let content = self.take(length)?;
        self.has_opaque_part = true;
        if content.windows(3).any(|signs| signs.eq_ignore_ascii_case(b";r:")) {
            // What it refers to is not known, and noting that it may is enough to prevent an edit.
            self.references.push(Reference { to: 0, at: start..start });
        }
        self.expect(b'}')
    }

    /// Reads `LENGTH:"TEXT"` and the sign that ends it.
    fn quoted(&mut self, end: u8) -> Option<&'a [u8]> {
        let length = self.number(b':')?;
        self.expect(b'"')?;
        let text = self.take(length)?;
        self.expect(b'"')?;
        self.expect(end)?;
        Some(text)
    }

    fn number(&mut self, end: u8) -> Option<usize> {
        str::from_utf8(self.until(end)?).ok()?.parse().ok()
    }

    fn until(&mut self, end: u8) -> Option<&'a [u8]> {
        let length = self.bytes.get(self.at..)?.iter().position(|byte| *byte == end)?;
        let before = self.take(length)?;
        self.expect(end)?;
        Some(before)
    }

    fn expect(&mut self, sign: u8) -> Option<()> {
        (self.take(1)? == [sign]).then_some(())
    }

    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        let taken = self.bytes.get(self.at..self.at.checked_add(length)?)?;
        self.at += length;
        Some(taken)
    }
}

/// What PHP's `addslashes` does.
pub(super) fn add_slashes(bytes: &[u8]) -> Vec<u8> {
    let mut escaped = Vec::with_capacity(bytes.len());
    for &byte in bytes {
        match byte {
            0 => escaped.extend(br"\0"),
            b'\'' | b'"' | b'\\' => escaped.extend([b'\\', byte]),
            _ => escaped.push(byte),
        }
    }
    escaped
}

/// Undoes [`add_slashes`].
pub(super) fn strip_slashes(escaped: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(escaped.len());
    let mut rest = escaped.iter().copied();
    while let Some(byte) = rest.next() {
        match byte {
            b'\\' => bytes.extend(rest.next().map(|next| if next == b'0' { 0 } else { next })),
            _ => bytes.push(byte),
        }
    }
    bytes
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn without_x(serialized: &str) -> Option<String> {
        let document = Document::parse(serialized.as_bytes())?;
        String::from_utf8(document.without(document.root(), "x")?).ok()
    }

    #[rstest]
    #[case::later_references_move(
        r#"a:4:{i:0;O:1:"A":0:{}s:1:"x";a:1:{i:0;N;}i:1;O:1:"B":0:{}i:2;a:2:{i:0;r:2;i:1;r:5;}}"#,
        Some(r#"a:3:{i:0;O:1:"A":0:{}i:1;O:1:"B":0:{}i:2;a:2:{i:0;r:2;i:1;r:3;}}"#)
    )]
    #[case::a_text_is_no_reference(r#"a:2:{s:1:"x";b:1;i:0;s:5:";r:3;";}"#, Some(r#"a:1:{i:0;s:5:";r:3;";}"#))]
    #[case::it_is_referred_to(r#"a:2:{s:1:"x";O:1:"A":0:{}i:0;r:2;}"#, None)]
    #[case::an_opaque_reference(r#"a:2:{s:1:"x";N;i:0;C:1:"A":8:{i:0;r:3;}}"#, None)]
    #[case::cut_short(r#"a:2:{s:1:"x";N;"#, None)]
    #[case::too_long(r#"a:1:{s:18446744073709551615:"x";N;}"#, None)]
    fn an_entry_is_removed(#[case] serialized: &str, #[case] expected: Option<&str>) {
        assert_eq!(without_x(serialized).as_deref(), expected);
    }

    #[test]
    fn deep_nesting_is_refused() {
        assert!(Document::parse("a:1:{i:0;".repeat(100_000).as_bytes()).is_none());
    }
}
