//! A set of keys in words. A formula that is too deep to read is described by what all its keys have in common.

use std::fmt;

use super::formula::Keys;

const MOST_PARTS: usize = 6;
const MOST_CONDITIONS: usize = 4;

impl fmt::Display for Keys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = self.parts();
        let (most_parts, most_excluded) =
            if f.alternate() { (usize::MAX, usize::MAX) } else { (MOST_PARTS, MOST_CONDITIONS) };
        let mut shown: Vec<_> = parts.iter().take(most_parts).map(|part| describe_part(part, most_excluded)).collect();
        shown.dedup();
        match parts.len() {
            0 => f.write_str("no key"),
            count if count <= most_parts => f.write_str(&shown.join(" or ")),
            count => write!(f, "{} or {} more", shown.join(" or "), count - most_parts),
        }
    }
}

impl fmt::Debug for Keys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn describe_part(part: &Keys, most_excluded: usize) -> String {
    let mut required = Vec::new();
    let mut excluded = Vec::new();
    let mut is_whole = true;
    for condition in part.conditions() {
        match (condition.excluded(), patterns_of(condition.excluded().unwrap_or(condition), most_excluded)) {
            (Some(_), Some(patterns)) => excluded.extend(patterns),
            (None, Some(mut patterns)) if patterns.len() == 1 => required.append(&mut patterns),
            (None, Some(patterns)) if patterns.len() <= MOST_CONDITIONS => {
                required.push(format!("({})", patterns.join(" or ")));
            }
            _ => is_whole = false,
        }
    }
    if required.len() > MOST_CONDITIONS {
        // The pattern with the most plain text tells a reader the most.
        let plain_text = |pattern: &String| pattern.chars().filter(|c| !matches!(c, '*' | '#' | '.')).count();
        required = Vec::from_iter(required.into_iter().max_by_key(plain_text));
        is_whole = false;
    }
    let required = required.join(" that is also ");
    let keys = match (is_whole, required.is_empty()) {
        (true, true) => "any key".into(),
        (true, false) => required,
        (false, true) => "some keys".into(),
        (false, false) => format!("some keys of {required}"),
    };
    match excluded.len() {
        0 => keys,
        count if count <= most_excluded => format!("{keys} except {}", excluded.join(", ")),
        count => {
            format!("{keys} except {} and {} more", excluded[..most_excluded].join(", "), count - most_excluded)
        }
    }
}

/// The patterns that a set is the union of, if it is that simple. Those past what can be shown are left empty.
fn patterns_of(keys: &Keys, most_shown: usize) -> Option<Vec<String>> {
    let mut patterns = Vec::with_capacity(keys.parts().len());
    for part in keys.parts() {
        let pattern = part.as_pattern()?;
        patterns.push(if patterns.len() < most_shown { pattern.to_string() } else { String::new() });
    }
    Some(patterns)
}
