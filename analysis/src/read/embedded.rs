//! Definitions that another file holds as text: a ConfigMap, a Secret or a chart's values.

use lagomorph_core::model::Section;

use crate::source::{Host, Source};

/// A text in a file that is likely to be definitions. Only parsing it will show.
#[derive(Clone)]
pub(super) struct Embedded {
    pub source: Source,
    /// Whether it is an error if it is not even JSON.
    pub is_plainly_meant: bool,
}

impl Embedded {
    /// `names` are those that the text stands under.
    pub fn new(text: &str, names: &[&str], host: impl FnOnce() -> Host) -> Option<Self> {
        if !may_be_definitions(text) {
            return None;
        }
        // Other software's settings have lists called `users` or `queues` too.
        let mut names = names.iter().map(|name| name.to_lowercase());
        let is_named_so =
            names.any(|name| ["definition", "rabbit", "defs", "def."].iter().any(|word| name.contains(word)));
        let has_own_key = ["\"rabbit_version\"", "\"rabbitmq_version\"", "\"vhosts\"", "\"vhost\""]
            .iter()
            .any(|key| text.contains(key));
        let is_plainly_meant = is_named_so || sections_in(text) > 1;
        (is_named_so || has_own_key).then(|| Self { source: Source::embedded(host(), text), is_plainly_meant })
    }
}

/// A quick test that nearly every other text fails.
pub(super) fn may_be_definitions(text: &str) -> bool {
    text.trim_start_matches(['\u{feff}', ' ', '\t', '\r', '\n']).starts_with('{') && sections_in(text) > 0
}

fn sections_in(text: &str) -> usize {
    Section::ALL.iter().filter(|section| text.contains(&format!("\"{}\"", section.key()))).count()
}
