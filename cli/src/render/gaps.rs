//! What an answer may lack, because the user was not allowed to read it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use lagomorph::Capture;
use lagomorph_analysis::Gap;
use serde::Serialize;

use super::{PLAIN, YELLOW, in_cluster, join, paint};
use crate::output::{self, Format, WriteError};

pub const LABEL: &str = "Not seen:";
const MOST_VHOSTS: usize = 5;

/// An answer as JSON, with the field `gaps` added.
#[derive(Serialize)]
pub struct WithGaps<'a, T> {
    #[serde(flatten)]
    pub answer: &'a T,
    pub gaps: &'a [&'a Gap],
}

/// Prints an answer, and then its gaps.
pub fn print_answer<T: Serialize>(
    format: Format,
    answer: &T,
    gaps: &[&Gap],
    write_text: fn(&mut dyn Write, &T) -> io::Result<()>,
) -> Result<(), WriteError> {
    match format {
        Format::Json => output::print_json(&WithGaps { answer, gaps }),
        Format::Text => output::print(|out| {
            write_text(out, answer)?;
            for line in lines(gaps) {
                writeln!(out, "{} {}", paint(YELLOW, LABEL), paint(PLAIN, line))?;
            }
            Ok(())
        }),
    }
}

/// Names the sections that a capture lacks, as its file spells them.
pub fn warn_of_missing(capture: &Capture) {
    let mut by_reason: BTreeMap<&str, Hidden> = BTreeMap::new();
    for missing in &capture.missing {
        by_reason.entry(&missing.reason).or_default().add(&missing.section, missing.vhost.as_deref());
    }
    for (reason, hidden) in by_reason {
        output::note(format_args!("warning: missing {}: {reason}", hidden.describe(MOST_VHOSTS)));
    }
}

/// One line for each reason, however many vhosts it closes.
pub fn lines(gaps: &[&Gap]) -> Vec<String> {
    lines_naming(gaps, MOST_VHOSTS)
}

/// The same lines, each of which names at most this many vhosts.
pub fn lines_naming(gaps: &[&Gap], most_vhosts: usize) -> Vec<String> {
    let mut by_reason: BTreeMap<_, Hidden> = BTreeMap::new();
    for gap in gaps {
        let hidden = by_reason.entry((gap.cluster.as_deref(), &gap.reason)).or_default();
        hidden.add(gap.section_in_words(), gap.vhost.as_deref());
    }
    let mut lines = Vec::new();
    for ((cluster, reason), hidden) in by_reason {
        lines.push(format!("{}{} ({reason})", hidden.describe(most_vhosts), in_cluster(cluster)));
    }
    lines
}

#[derive(Default)]
struct Hidden<'a> {
    sections: BTreeSet<&'a str>,
    /// Empty if the sections are hidden in every vhost.
    vhosts: BTreeSet<&'a str>,
}

impl<'a> Hidden<'a> {
    fn add(&mut self, section: &'a str, vhost: Option<&'a str>) {
        self.sections.insert(section);
        self.vhosts.extend(vhost);
    }

    fn describe(&self, most_vhosts: usize) -> String {
        let sections = join(&self.sections, usize::MAX);
        let vhosts = join(self.vhosts.iter().map(|vhost| format!("`{vhost}`")), most_vhosts);
        match self.vhosts.len() {
            0 => sections,
            1 => format!("{sections} in vhost {vhosts}"),
            _ => format!("{sections} in vhosts {vhosts}"),
        }
    }
}
