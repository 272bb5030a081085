//! Bindings of a headers exchange.

use serde_json::Value;

use crate::table::Table;

pub(crate) const MATCH_MODES: [&str; 4] = ["all", "any", "all-with-x", "any-with-x"];

pub(crate) struct HeaderTest<'a> {
    pub needs_all: bool,
    pub pairs: Vec<(&'a str, &'a Value)>,
    /// An export writes a void value, which asks only that the header is there, as `"undefined"`.
    from_export: bool,
}

impl<'a> HeaderTest<'a> {
    pub fn new(arguments: &'a Table, from_export: bool) -> Self {
        let mode = arguments.text("x-match").unwrap_or("all");
        let is_compared = |name: &str| name != "x-match" && (mode.ends_with("-with-x") || !name.starts_with("x-"));
        Self {
            needs_all: !mode.starts_with("any"),
            pairs: arguments.iter().filter(|(name, _)| is_compared(name)).collect(),
            from_export,
        }
    }

    pub fn holds(&self, (name, wanted): (&str, &Value), headers: &Table) -> bool {
        headers.get(name).is_some_and(|value| value == wanted || (self.from_export && wanted == "undefined"))
    }

    pub fn passes(&self, headers: &Table) -> bool {
        let mut results = self.pairs.iter().map(|pair| self.holds(*pair, headers));
        if self.needs_all { results.all(|held| held) } else { results.any(|held| held) }
    }

    /// Whether it compares a header that dead-lettering adds.
    pub fn reads_deaths(&self) -> bool {
        self.pairs.iter().any(|(name, _)| is_death_header(name))
    }

    /// The smallest additions to `headers` that make it pass, taking headers about deaths to fit.
    pub fn completions(&self, headers: &Table) -> Vec<Table> {
        let groups = self.pairs.chunks(if self.needs_all { self.pairs.len().max(1) } else { 1 });
        let fits = |group: &&[(&str, &Value)]| {
            group.iter().all(|pair| headers.get(pair.0).is_none() || self.holds(*pair, headers))
        };
        let complete = |group: &[(&str, &Value)]| {
            let added = group.iter().copied().filter(|(name, _)| !is_death_header(name));
            added.chain(headers.iter()).map(|(name, value)| (name.into(), value.clone())).collect()
        };
        groups.filter(fits).map(complete).collect()
    }

    pub fn describe(&self) -> String {
        let pairs: Vec<_> = self.pairs.iter().map(|(name, value)| format!("`{name}` = {value}")).collect();
        match (pairs.is_empty(), self.needs_all) {
            (true, true) => "any headers".into(),
            (true, false) => "any of no headers".into(),
            (false, all) => format!("headers {}", pairs.join(if all { " and " } else { " or " })),
        }
    }
}

fn is_death_header(name: &str) -> bool {
    name == "x-death" || name.starts_with("x-first-death-") || name.starts_with("x-last-death-")
}
