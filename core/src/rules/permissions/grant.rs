//! One pattern of a permission: what it covers, and how to write one that covers more.

use super::need::Resource;
use crate::rules::{Pattern, built_in};

/// The pattern for every queue whose name the broker makes up.
pub const SERVER_NAMED_QUEUES: &str = r"^amq\.gen-";

/// What the broker puts in place of an empty pattern. No queue or exchange has that name, but a key can be empty.
const IN_PLACE_OF_EMPTY: &str = "^$";

/// A name that the broker makes up ends in so many of these characters.
const RANDOM_LENGTH: usize = 22;
const RANDOM_CHARACTERS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

/// One pattern of a permission, ready to be held against many names. It may match anywhere in a name.
#[derive(Debug)]
pub struct Grant {
    text: String,
    pattern: Pattern,
}

impl Grant {
    /// Reads a pattern.
    pub fn new(text: &str) -> Self {
        Self { text: text.into(), pattern: Pattern::new(if text.is_empty() { IN_PLACE_OF_EMPTY } else { text }) }
    }

    /// The pattern as it was given.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The pattern as the broker evaluates it.
    pub fn expression(&self) -> &str {
        if self.text.is_empty() { IN_PLACE_OF_EMPTY } else { &self.text }
    }

    /// Whether it covers a name or a key. `None` if it cannot be evaluated.
    pub fn covers(&self, name: &str) -> Option<bool> {
        // The broker's `$` also matches before a last line break, and that of the engines here does not.
        if name.ends_with('\n') && self.expression().contains('$') {
            return None;
        }
        self.pattern.matches(name)
    }

    /// The same for a resource. For a queue that has no name yet, it is also `None` if that depends on the name it gets.
    pub fn covers_resource(&self, resource: &Resource) -> Option<bool> {
        if !matches!(resource, Resource::Queue(name) if name.is_empty()) {
            return self.covers(resource.name());
        }
        let sample = |character: char| {
            format!("{}{}", built_in::SERVER_NAME_PREFIX, character.to_string().repeat(RANDOM_LENGTH))
        };
        let mut verdicts = RANDOM_CHARACTERS.chars().map(|character| self.covers(&sample(character)));
        let first = verdicts.next()?;
        if verdicts.all(|verdict| verdict == first) { first } else { None }
    }
}

/// The narrowest pattern that covers these resources, and any other server-named queue if one is among them.
pub fn pattern_for<'a>(resources: impl IntoIterator<Item = &'a Resource>) -> String {
    let (made_up, named): (Vec<_>, Vec<_>) = resources.into_iter().partition(|resource| resource.is_server_named());
    let mut names: Vec<_> = named.into_iter().map(|resource| escape(resource.name())).collect();
    names.sort();
    names.dedup();
    let mut branches = match names.as_slice() {
        [] => Vec::new(),
        [name] => vec![format!("^{name}$")],
        _ => vec![format!("^({})$", names.join("|"))],
    };
    if !made_up.is_empty() {
        branches.push(SERVER_NAMED_QUEUES.into());
    }
    branches.join("|")
}

/// A pattern that covers what this one does, and one resource more.
pub fn widened(pattern: &str, resource: &Resource) -> String {
    let added = pattern_for([resource]);
    // A flag such as `(?i)`, or a quotation that is never closed, would reach into a branch that follows it.
    let reaches_on = pattern.contains("(?") || pattern.contains(r"\Q");
    match pattern {
        "" => added,
        IN_PLACE_OF_EMPTY if !matches!(resource, Resource::Topic { .. }) => added,
        _ if reaches_on && !pattern.starts_with("(*") => format!("{added}|{pattern}"),
        _ => format!("{pattern}|{added}"),
    }
}

/// A pattern in which this text stands for itself.
pub(super) fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        match character {
            _ if character.is_ascii_control() => escaped.push_str(&format!(r"\x{:02x}", u32::from(character))),
            _ if r"\^$.|?*+()[]{}".contains(character) => escaped.extend(['\\', character]),
            _ => escaped.push(character),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(".*", Some(true))]
    #[case(r"^amq\.gen", Some(true))]
    #[case("^orders", Some(false))]
    #[case("", Some(false))]
    #[case("x", None)]
    fn a_made_up_name_is_covered_only_if_every_such_name_is(#[case] pattern: &str, #[case] expected: Option<bool>) {
        assert_eq!(Grant::new(pattern).covers_resource(&Resource::Queue(String::new())), expected);
    }

    #[rstest]
    fn widening_adds_one_name_and_no_other(
        #[values("", "^$", "^a", "(?i)^A", "^(?!a|b|B)", "a$|^z")] pattern: &str,
        #[values("b.c", "b(é)+", "b|{username}")] name: &str,
    ) {
        let (old, new) = (Grant::new(pattern), Grant::new(&widened(pattern, &Resource::Queue(name.into()))));
        assert_eq!(new.covers(name), Some(true));
        for other in ["a", "b", "bxc", "B.C", "b.c.d", "z"] {
            assert_eq!(new.covers(other), old.covers(other), "{other}");
        }
    }
}
