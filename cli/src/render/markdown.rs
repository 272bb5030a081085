//! A plan or a diff as a comment on a pull request. Names stay text: they make no link, tag or mention.

use std::io::{self, Write};

use lagomorph_analysis::Gap;

use super::diff::{DiffView, NO_EFFECT};
use super::gaps;
use super::outline::{Block, Item, Sign};
use super::plan::Reviewed;
use crate::output::printable;

/// GitHub refuses a comment of more than 65,536 characters. The rest is for whatever a pipeline adds.
const MOST_BYTES: usize = 60_000;
/// No one part may crowd out those after it.
const MOST_BYTES_OF_A_PART: usize = 15_000;
/// Longer lists of changes are folded away, so that the comment does not bury the conversation.
const MOST_OPEN_CHANGES: usize = 20;
const ZERO_WIDTH_SPACE: &str = "&#8203;";

pub fn write_plan(out: &mut dyn Write, reviewed: &Reviewed) -> io::Result<()> {
    let summary = match (reviewed.tally(), reviewed.is_refused()) {
        (Some(tally), true) => format!("refused: {tally}"),
        (Some(tally), false) => tally,
        (None, true) => "refused".into(),
        (None, false) => reviewed.verdict_without_changes().into(),
    };
    let plain = |lines: Vec<String>| lines.into_iter().map(|line| Item::new(Sign::None, line));
    let mut comment = Comment(format!("### RabbitMQ plan: {summary}\n"));
    comment.add_blocks(Block::new("Refused", plain(reviewed.refusals())));
    comment.add_blocks(Block::new("Warnings", plain(reviewed.warnings())));
    comment.add_blocks(reviewed.consequences());
    comment.add_changes(&Vec::from_iter(reviewed.changes()));
    let not_compared = reviewed.plan.not_compared().iter().map(|what| Item::new(Sign::None, what));
    comment.add_blocks(Block::new("Not compared", not_compared));
    comment.add_blocks(reviewed.surroundings());
    out.write_all(comment.0.as_bytes())
}

pub fn write_diff(out: &mut dyn Write, view: DiffView<'_>, gaps: &[&Gap]) -> io::Result<()> {
    let summary = if view.diff.is_empty() { format!(": {NO_EFFECT}") } else { String::new() };
    let mut comment = Comment(format!("### RabbitMQ topology{summary}\n"));
    comment.add_blocks(view.blocks());
    comment.add_blocks(Block::new("Not seen", gaps::lines(gaps).into_iter().map(|line| Item::new(Sign::None, line))));
    out.write_all(comment.0.as_bytes())
}

struct Comment(String);

impl Comment {
    fn add_blocks(&mut self, blocks: impl IntoIterator<Item = Block>) {
        for Block { title, items } in blocks {
            let entries = items.iter().map(|Item { sign, text, details }| {
                let details: String = details.iter().map(|detail| format!("  - {}\n", sentence(detail))).collect();
                format!("- {}{}\n{details}", sentence(sign.symbol()), sentence(text.trim_start()))
            });
            let (list, rest) = self.as_many_as_fit(entries);
            if self.0.len() < MOST_BYTES {
                self.0 += &format!("\n**{}**\n\n{list}{}", sentence(&title), note_of_rest(rest));
            }
        }
    }

    /// In a `diff` block, GitHub colours each line by its sign.
    fn add_changes(&mut self, changes: &[Item]) {
        if changes.is_empty() {
            return;
        }
        let entries = changes.iter().map(|Item { sign, text, details }| {
            let details: String = details.iter().map(|detail| format!("    {}\n", printable(detail))).collect();
            format!("{}{}\n{details}", sign.symbol(), printable(text))
        });
        let (lines, rest) = self.as_many_as_fit(entries);
        let open = if changes.len() <= MOST_OPEN_CHANGES { " open" } else { "" };
        // No line can end the block, since each starts with a sign or is indented by four spaces.
        self.0 += &format!(
            "\n<details{open}><summary>Changes</summary>\n\n```diff\n{lines}```\n{}\n</details>\n",
            note_of_rest(rest)
        );
    }

    /// The first entries, and the number of the others.
    fn as_many_as_fit(&self, mut entries: impl Iterator<Item = String>) -> (String, usize) {
        let room = MOST_BYTES.saturating_sub(self.0.len()).min(MOST_BYTES_OF_A_PART);
        let mut text = String::new();
        while let Some(entry) = entries.next() {
            if text.len() + entry.len() > room {
                return (text, 1 + entries.count());
            }
            text += &entry;
        }
        (text, 0)
    }
}

fn note_of_rest(rest: usize) -> String {
    if rest == 0 {
        String::new()
    } else {
        format!("\n{rest} more do not fit in a comment. `--format text` shows all.\n")
    }
}

/// Keeps what stands between backticks as code, and escapes all else.
///
/// A name may have backticks of its own, so the text outside them is not trusted either.
fn sentence(text: &str) -> String {
    let text = printable(text);
    let mut pieces = text.split('`').peekable();
    let mut safe = String::new();
    while let Some(outside) = pieces.next() {
        safe += &escaped(outside);
        match pieces.next() {
            // Two spans with nothing between them would run into one.
            Some(code) if !code.is_empty() && pieces.peek().is_some() => {
                let separator = if safe.ends_with('`') { ZERO_WIDTH_SPACE } else { "" };
                safe += &format!("{separator}`{code}`");
            }
            Some(rest) => safe += &format!("\\`{}{}", escaped(rest), if pieces.peek().is_some() { "\\`" } else { "" }),
            None => {}
        }
    }
    safe
}

fn escaped(text: &str) -> String {
    let mut safe = String::new();
    let mut characters = text.chars().peekable();
    let mut is_at_start = true;
    while let Some(character) = characters.next() {
        let is_before_a_word = characters.peek().is_some_and(|next| !next.is_whitespace());
        let is_markup = "\\*_[]<>&~|$#".contains(character) || (is_at_start && "+-.)".contains(character));
        if is_markup {
            safe.push('\\');
        }
        safe.push(character);
        // GitHub finds mentions, references, emoji and addresses after it has read the escapes.
        if is_before_a_word && (matches!(character, '@' | '#' | ':') || safe.ends_with("www.")) {
            safe += ZERO_WIDTH_SPACE;
        }
        is_at_start &= character.is_ascii_digit();
    }
    safe
}
