//! Counts any number of dead letters by their causes, in bounded memory.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::cause::Cause;

/// When there are this many groups, the smaller half is given up.
const MOST_GROUPS: usize = 1000;
/// Only this many bytes of an error tell groups apart.
const LONGEST_ERROR: usize = 300;
/// Stands for a part of an error that differs from one message to the next.
const MASK: char = '*';

/// How many messages came from one queue for one reason, with errors that are alike.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Tally {
    /// Their [origin](Cause::queue), if that is known.
    pub origin: Option<String>,
    /// Their [reason](Cause::reason). It is `None` for those with no history.
    pub reason: Option<String>,
    /// The first line of their errors. If those differ, it has `*` for each id, number and quoted value.
    pub error: Option<String>,
    /// Their number.
    pub count: u64,
    /// The earliest [time](Cause::time) among them.
    pub earliest: Option<u64>,
    /// The latest.
    pub latest: Option<u64>,
}

/// Dead letters, counted by origin, reason and error.
///
/// It keeps at most 1,000 groups. Past that, the rarest are only counted as [ungrouped](Self::ungrouped), so that a
/// common cause is found however late it first shows.
#[derive(Debug, Clone, Default)]
pub struct Groups {
    tallies: BTreeMap<Likeness, Tally>,
    ungrouped: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Likeness {
    origin: Option<String>,
    reason: Option<String>,
    masked_error: Option<String>,
}

impl Groups {
    /// Counts one message.
    pub fn add(&mut self, cause: Option<&Cause>) {
        let full_error = cause.and_then(|cause| cause.error.as_deref());
        let first_line = full_error.map(|error| error.lines().next().unwrap_or_default());
        let error = first_line.map(shortened);
        let time = cause.and_then(|cause| cause.time);
        let likeness = Likeness {
            origin: cause.and_then(|cause| cause.queue.clone()),
            reason: cause.map(|cause| cause.reason.clone()),
            masked_error: first_line.map(masked),
        };
        if let Some(tally) = self.tallies.get_mut(&likeness) {
            tally.count += 1;
            tally.earliest = tally.earliest.into_iter().chain(time).min();
            tally.latest = tally.latest.max(time);
            if tally.error.as_deref() != error {
                tally.error = likeness.masked_error;
            }
            return;
        }
        if self.tallies.len() >= MOST_GROUPS {
            self.give_up_the_rarest();
        }
        let tally = Tally {
            origin: likeness.origin.clone(),
            reason: likeness.reason.clone(),
            error: error.map(str::to_owned),
            count: 1,
            earliest: time,
            latest: time,
        };
        self.tallies.insert(likeness, tally);
    }

    fn give_up_the_rarest(&mut self) {
        let mut kept = Vec::from_iter(std::mem::take(&mut self.tallies));
        kept.sort_by_key(|(_, tally)| Reverse(tally.count));
        for (_, tally) in kept.split_off(MOST_GROUPS / 2) {
            self.ungrouped += tally.count;
        }
        self.tallies = BTreeMap::from_iter(kept);
    }

    /// How many messages are in no group.
    pub fn ungrouped(&self) -> u64 {
        self.ungrouped
    }

    /// The groups, with the largest first.
    pub fn into_tallies(self) -> Vec<Tally> {
        let mut tallies = Vec::from_iter(self.tallies.into_values());
        tallies.sort_by_key(|tally| Reverse(tally.count));
        tallies
    }
}

fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(LONGEST_ERROR)]
}

/// An error with a mask for each part that is likely to vary. A run of such parts, as in a list or a date, gets one.
fn masked(error: &str) -> String {
    let mut masked = String::new();
    let mut rest = error;
    while !rest.is_empty() && masked.len() < LONGEST_ERROR {
        let part = first_part(rest);
        rest = &rest[part.len()..];
        if !varies(part) {
            masked.push_str(shortened(part));
            continue;
        }
        let before_separators = masked.trim_end_matches([' ', ',', ':', '.', '/']);
        if before_separators.ends_with(MASK) {
            masked.truncate(before_separators.len());
        } else {
            masked.push(MASK);
        }
    }
    shortened(&masked).to_owned()
}

const QUOTES: [char; 3] = ['"', '\'', '`'];

/// The quoted value, the word or the single sign that a text starts with.
fn first_part(text: &str) -> &str {
    let Some(first) = text.chars().next() else { return text };
    let is_in_word = |sign: char| sign.is_alphanumeric() || ['-', '_', '@', '+'].contains(&sign);
    let length = if QUOTES.contains(&first) {
        text[1..].find(first).map_or(1, |inside| inside + 2)
    } else if is_in_word(first) {
        // An address is one word with its dots, and an apostrophe within a word opens no quotation.
        let long = text.find(|sign| !is_in_word(sign) && sign != '.').unwrap_or(text.len());
        let short = text.find(|sign| !is_in_word(sign) && sign != '\'').unwrap_or(text.len());
        if text[..long].contains('@') { long } else { short }
    } else {
        first.len_utf8()
    };
    &text[..length]
}

fn varies(part: &str) -> bool {
    /// A shorter run of the letters `a` to `f` is more likely a word than an id.
    const SHORTEST_HEX_ID: usize = 7;
    if part.starts_with(QUOTES) {
        return part.len() > 1;
    }
    let is_type_name = part.ends_with("Exception") || part.ends_with("Error");
    let is_hex = part.len() >= SHORTEST_HEX_ID && part.chars().all(|sign| sign.is_ascii_hexdigit());
    !is_type_name && (is_hex || part.contains(|sign: char| sign.is_numeric() || sign == '@'))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn failure(error: &str) -> Cause {
        Cause { error: Some(error.into()), ..Cause::default() }
    }

    #[rstest]
    #[case("Order 17 not found", "Order * not found")]
    #[case("No user 3f2b8c1e-aaaa-4bbb-8ccc-dddddddddddd.", "No user *.")]
    #[case("Can't bill 'Zoë' or \"x y\"", "Can't bill * or *")]
    #[case("Bad ids [1, -2, 3.5] at 2026-12-26T07:41:09Z", "Bad ids [*] at *")]
    #[case("Mail to first.last@mail.example bounced", "Mail to * bounced")]
    #[case("Base64Exception: deadbeef, ORD-7x", "Base64Exception: *")]
    #[case("An open ' quote", "An open ' quote")]
    fn what_varies_is_masked(#[case] error: &str, #[case] expected: &str) {
        assert_eq!(masked(error), expected);
    }

    #[test]
    fn an_error_is_masked_only_if_it_differs() {
        let mut groups = Groups::default();
        for error in ["HTTP 503", "No order 1\nat a", "No order 22\nat b", "HTTP 503", "No order 1"] {
            groups.add(Some(&failure(error)));
        }
        let tallies = groups.into_tallies();
        let seen: Vec<_> = tallies.iter().map(|tally| (tally.error.as_deref().unwrap(), tally.count)).collect();
        assert_eq!(seen, [("No order *", 3), ("HTTP 503", 2)]);
    }

    #[test]
    fn a_common_cause_is_found_behind_any_number_of_rare_ones() {
        let mut groups = Groups::default();
        for number in 0..5000 {
            groups.add(Some(&Cause { queue: Some(number.to_string()), ..Cause::default() }));
        }
        for _ in 0..7 {
            groups.add(Some(&failure("late")));
        }
        let ungrouped = groups.ungrouped();
        let tallies = groups.into_tallies();
        assert!(tallies.len() <= MOST_GROUPS);
        assert_eq!(tallies[0].count, 7);
        assert_eq!(tallies.iter().map(|tally| tally.count).sum::<u64>() + ungrouped, 5007);
    }
}
