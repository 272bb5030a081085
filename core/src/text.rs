//! Names as people type them, with slips and placeholders, and names in a sentence.
//!
//! ```
//! use lagomorph_core::text;
//!
//! assert_eq!(text::nearest("order.dlx", ["events", "orders.dlx"]), Some("orders.dlx"));
//! assert!(text::is_placeholder("${PASSWORD}"));
//! assert_eq!(text::list(["a", "b", "c"]), "`a`, `b` and `c`");
//! ```

use std::fmt::Display;

/// The most candidates that one suggestion compares, so that many typos in a large estate stay cheap.
pub const MOST_CANDIDATES: usize = 2_000;

/// The candidate that `wanted` is most likely a slip for.
pub fn nearest<'a>(wanted: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let allowed = (wanted.len() / 4).clamp(1, 3);
    let folded = wanted.to_lowercase();
    let mut best = None;
    for candidate in candidates.into_iter().take(MOST_CANDIDATES) {
        // No name of the broker's is longer, and comparing two texts costs the product of their lengths.
        if candidate == wanted || candidate.len() > 255 || candidate.len().abs_diff(wanted.len()) > allowed {
            continue;
        }
        let distance = strsim::osa_distance(&folded, &candidate.to_lowercase());
        if distance <= allowed && distance < wanted.len() && best.is_none_or(|best| (distance, candidate) < best) {
            best = Some((distance, candidate));
        }
    }
    best.map(|(_, candidate)| candidate)
}

/// A sentence that suggests the nearest candidate, with a space after it, or nothing.
pub fn did_you_mean<'a>(wanted: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    nearest(wanted, candidates).map(|name| format!("Did you mean `{name}`? ")).unwrap_or_default()
}

/// The most names that a [`list`] shows without counting any.
pub const MOST_IN_A_LIST: usize = 4;

/// Names in prose: "`a`, `b`, `c` and 4 more".
pub fn list<T: Display>(names: impl IntoIterator<Item = T>) -> String {
    let mut names = names.into_iter();
    let mut shown: Vec<_> = names.by_ref().take(MOST_IN_A_LIST).map(|name| format!("`{name}`")).collect();
    let rest = names.count();
    if rest > 0 {
        shown[MOST_IN_A_LIST - 1] = format!("{} more", rest + 1);
    }
    match shown.split_last() {
        Some((last, before @ [_, ..])) => format!("{} and {last}", before.join(", ")),
        _ => shown.concat(),
    }
}

/// A size, rounded up to whole mebibytes.
pub fn bytes(size: u64) -> String {
    format!("{} MiB", size.div_ceil(1 << 20))
}

/// Stands for the value of a setting that is known only later. What depends on it is unknown.
pub const UNKNOWN: &str = "<unknown>";

/// Whether a template fills this text in later.
pub fn is_placeholder(text: &str) -> bool {
    let wrapped = |open, close| text.len() > 2 && text.starts_with(open) && text.ends_with(close);
    let is_variable = text.strip_prefix('$').is_some_and(|name| {
        name.starts_with(|c: char| c.is_ascii_uppercase())
            && name.chars().all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_'))
    });
    ["${", "{{", "$(", "<%", "#{"].iter().any(|mark| text.contains(mark))
        || is_variable
        || wrapped("<", ">")
        || wrapped("%", "%")
        || wrapped("__", "__")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_stay_short() {
        assert_eq!(list(["a"]), "`a`");
        assert_eq!(list(["a", "b", "c", "d"]), "`a`, `b`, `c` and `d`");
        assert_eq!(list(["a", "b", "c", "d", "e"]), "`a`, `b`, `c` and 2 more");
    }

    #[test]
    fn only_slips_are_suggested() {
        assert_eq!(nearest("order.dlx", ["events", "orders.dlx"]), Some("orders.dlx"));
        assert_eq!(nearest("DLX", ["dlx"]), Some("dlx"));
        assert_eq!(nearest("a", ["b"]), None);
        assert_eq!(nearest("billing", ["shipping"]), None);
    }
}
