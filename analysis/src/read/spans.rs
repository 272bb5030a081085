//! JSON and YAML as trees of byte ranges.

use std::marker::PhantomData;
use std::ops::Range;

use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_saphyr::Spanned;

use super::syntax::yaml_options;
use crate::source::{MemberBytes, Source};
use crate::text::{Map, Name};

/// A member of an object, or an item of a list.
#[derive(Clone)]
pub(super) struct Child<T> {
    /// It is empty for an item of a list.
    pub key: Name,
    /// For an item of a list, this is its first byte.
    pub key_span: Range<usize>,
    pub value: T,
}

pub(super) trait Tree: Copy {
    fn span(self) -> Range<usize>;
    fn children(self) -> Vec<Child<Self>>;
}

impl<T: Tree> Child<T> {
    fn item(value: T) -> Self {
        let start = value.span().start;
        Self { key: Name::default(), key_span: start..start + 1, value }
    }
}

/// Follows many paths through some documents, and lists the children of each node on the way only once.
pub(super) struct Paths<'a, T> {
    documents: &'a [T],
    /// By the first byte of their parent, and its depth.
    children: Map<(usize, usize), Vec<Child<T>>>,
}

impl<'a, T: Tree> Paths<'a, T> {
    pub fn new(documents: &'a [T]) -> Self {
        Self { documents, children: Map::default() }
    }

    pub fn follow(&mut self, document: usize, path: &[String]) -> Option<T> {
        if path.is_empty() {
            self.documents.get(document).copied()
        } else {
            Some(self.last_step(document, path)?.value)
        }
    }

    pub fn last_step(&mut self, document: usize, path: &[String]) -> Option<Child<T>> {
        let (key, way) = path.split_last()?;
        let parent = self.follow(document, way)?;
        let children = self.children.entry((parent.span().start, way.len())).or_insert_with(|| parent.children());
        let item =
            key.parse().ok().and_then(|position: usize| children.get(position)).filter(|item| item.key.is_empty());
        item.or_else(|| children.iter().find(|child| child.key == *key)).cloned()
    }
}

/// JSON that is parsed one level at a time, as it is entered.
#[derive(Clone, Copy)]
pub(super) struct JsonTree<'a> {
    text: &'a str,
    raw: &'a str,
    /// Its members, if they are known without reading it.
    outline: Option<&'a [MemberBytes]>,
}

impl<'a> JsonTree<'a> {
    /// The whole of a source. One that is not JSON has no children.
    pub fn of(source: &'a Source) -> Self {
        Self { text: &source.text, raw: source.text.trim_ascii(), outline: source.outline.get().map(Vec::as_slice) }
    }

    fn part(self, raw: &'a str) -> Self {
        Self { text: self.text, raw, outline: None }
    }

    fn member(self, key: &'a str, value: &'a str) -> Child<Self> {
        let key = self.part(key);
        Child { key: key.unquoted(), key_span: key.span(), value: self.part(value) }
    }

    /// The text of a string.
    fn unquoted(self) -> Name {
        match serde_json::from_str::<&str>(self.raw) {
            Ok(plain) => plain.into(),
            Err(_) => serde_json::from_str(self.raw).unwrap_or_default(),
        }
    }
}

impl<'a> Tree for JsonTree<'a> {
    fn span(self) -> Range<usize> {
        let start = self.raw.as_ptr().addr() - self.text.as_ptr().addr();
        start..start + self.raw.len()
    }

    fn children(self) -> Vec<Child<Self>> {
        if let Some(outline) = self.outline {
            let text = |bytes: &Range<usize>| self.text.get(bytes.clone());
            return outline.iter().filter_map(|own| Some(self.member(text(&own.key)?, text(&own.value)?))).collect();
        }
        let Ok(Members::<&RawValue, &RawValue>(members)) = serde_json::from_str(self.raw) else {
            return Vec::new();
        };
        let child = |(key, value): (Option<&'a RawValue>, &'a RawValue)| match key {
            None => Child::item(self.part(value.get())),
            Some(key) => self.member(key.get(), value.get()),
        };
        members.into_iter().map(child).collect()
    }
}

#[derive(serde::Deserialize)]
pub(super) struct YamlTree(Spanned<Members<Spanned<String>, YamlTree>>);

impl YamlTree {
    /// Each document that is not empty.
    pub fn parse_all(source: &Source) -> Vec<Self> {
        serde_saphyr::from_multiple_with_options(&source.text, yaml_options(source)).unwrap_or_default()
    }

    fn members(&self) -> &[(Option<Spanned<String>>, Self)] {
        &self.0.value.0
    }
}

impl Tree for &YamlTree {
    /// The parser's span of a block ends at its first token, so the end is that of its last descendant.
    fn span(self) -> Range<usize> {
        let mut last = self;
        while let Some((_, child)) = last.members().last() {
            last = child;
        }
        let own = bytes(&self.0);
        own.start..own.end.max(bytes(&last.0).end)
    }

    fn children(self) -> Vec<Child<Self>> {
        let mut children = Vec::new();
        for (key, value) in self.members() {
            children.push(match key {
                None => Child::item(value),
                Some(key) => Child { key: key.value.as_str().into(), key_span: bytes(key), value },
            });
        }
        children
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
