//! Bindings of a headers exchange.

use serde_json::Value;

use crate::model::Fields;

/// The name of a header, and the value that a binding wants it to have.
pub type Pair<'a> = (&'a str, &'a Value);

/// What a binding asks of a message's headers.
///
/// ```
/// use lagomorph_core::api::{Binding, Fields};
/// use lagomorph_core::rules::routing::HeaderTest;
///
/// let binding = Binding::to_queue("events", "audit").argument("x-match", "any").argument("tenant", 7);
/// let test = HeaderTest::new(&binding.arguments, false);
/// assert!(test.passes(&Fields::from_iter([("tenant", 7.into())])));
/// assert!(!test.passes(&Fields::from_iter([("tenant", "7".into())])));
/// ```
#[derive(Debug, Clone)]
pub struct HeaderTest<'a> {
    /// Whether every pair must hold. Otherwise one is enough.
    pub needs_all: bool,
    /// What it compares.
    pub pairs: Vec<Pair<'a>>,
    from_export: bool,
}

impl<'a> HeaderTest<'a> {
    /// Reads a binding's arguments. They are `from_export` if a broker wrote them, with `"undefined"` for a void value.
    pub fn new(arguments: &'a Fields, from_export: bool) -> Self {
        let mode = arguments.text("x-match").unwrap_or("all");
        let is_compared = |name: &str| name != "x-match" && (mode.ends_with("-with-x") || !name.starts_with("x-"));
        let all = arguments.iter().map(|(name, value)| (name.as_str(), value));
        let pairs = all.filter(|(name, _)| is_compared(name)).collect();
        Self { needs_all: !mode.starts_with("any"), pairs, from_export }
    }

    /// Whether the headers have one of its pairs.
    #[inline]
    pub fn holds(&self, (name, wanted): Pair<'_>, headers: &Fields) -> bool {
        headers.get(name).is_some_and(|value| value == wanted || self.takes_any_value(wanted))
    }

    /// Whether this is a void value, which asks only that the header is there.
    #[inline]
    pub fn takes_any_value(&self, wanted: &Value) -> bool {
        wanted.is_null() || (self.from_export && wanted == "undefined")
    }

    /// The groups of pairs of which a message must have one whole.
    pub fn alternatives(&self) -> Vec<&[Pair<'a>]> {
        if self.needs_all { vec![&self.pairs] } else { self.pairs.chunks(1).collect() }
    }

    /// Whether a message with these headers passes.
    pub fn passes(&self, headers: &Fields) -> bool {
        let mut results = self.pairs.iter().map(|pair| self.holds(*pair, headers));
        if self.needs_all { results.all(|held| held) } else { results.any(|held| held) }
    }
}
