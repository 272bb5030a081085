//! The small helpers that the whole crate shares: names, collections, and pieces of sentences.

use std::fmt::Display;
use std::hash::Hash;

use lagomorph_core::model::{DEFAULT_VHOST, Subject};
use lagomorph_core::text::MOST_IN_A_LIST;
pub(crate) use lagomorph_core::text::{MOST_CANDIDATES, did_you_mean, is_placeholder, list, nearest};

pub(crate) type Map<K, V> = std::collections::HashMap<K, V, foldhash::fast::RandomState>;
pub(crate) type Set<T> = std::collections::HashSet<T, foldhash::fast::RandomState>;
/// A map that keeps the order in which its keys first came.
pub(crate) type OrderedMap<K, V> = indexmap::IndexMap<K, V, foldhash::fast::RandomState>;
pub(crate) type Groups<K, V> = OrderedMap<K, Vec<V>>;

/// A name or a key. A short one lies inline, where reading it misses no cache, and copies of a long one share its bytes.
pub(crate) type Name = smol_str::SmolStr;

/// Each of the names, if a [`list`] of them would only count some.
pub(crate) fn beyond_a_list<T: Display>(noun: &str, names: impl IntoIterator<Item = T>) -> Vec<String> {
    let all = Vec::from_iter(names.into_iter().map(|name| format!("{noun} `{name}`")));
    if all.len() > MOST_IN_A_LIST { all } else { Vec::new() }
}

/// Stops joined by arrows, with the middle of a long way left out.
pub(crate) fn way(mut stops: Vec<String>) -> String {
    if stops.len() > 9 {
        let left_out = format!("{} more", stops.len() - 8);
        stops.splice(6..stops.len() - 2, [left_out]);
    }
    stops.join(" → ")
}

/// The start of a sentence about a message, hedged unless the topology shows that such a message exists.
pub(crate) fn a_message(is_shown: bool) -> &'static str {
    if is_shown { "a message" } else { "depending on what is published, a message" }
}

/// A routing key in prose.
pub(crate) fn key(key: &str) -> String {
    if key.is_empty() { "the empty key".into() } else { format!("key `{key}`") }
}

/// Milliseconds in the largest unit that divides them.
pub(crate) fn duration(millis: u64) -> String {
    let units = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "min"), (1_000, "s")];
    let (size, unit) =
        units.into_iter().find(|(size, _)| millis > 0 && millis.is_multiple_of(*size)).unwrap_or((1, "ms"));
    format!("{} {unit}", millis / size)
}

/// Groups values by key, in the order that the keys first appear.
pub(crate) fn grouped<K: Hash + Eq, V>(items: impl IntoIterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
    let mut groups = Groups::default();
    for (key, value) in items {
        groups.entry(key).or_default().push(value);
    }
    groups.into_iter().collect()
}

/// The items without repeats, each where it first appears.
pub(crate) fn distinct<T: Hash + Eq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let set: indexmap::IndexSet<T, foldhash::fast::RandomState> = items.into_iter().collect();
    set.into_iter().collect()
}

/// Where an object is, as the words that follow its name.
pub(crate) fn place(object: &Subject) -> String {
    let vhost = object.vhost.as_deref().unwrap_or(DEFAULT_VHOST);
    match &object.cluster {
        Some(cluster) => format!("in vhost `{vhost}` in cluster `{cluster}`"),
        None => format!("in vhost `{vhost}`"),
    }
}
