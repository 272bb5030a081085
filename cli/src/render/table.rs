//! A table that fits a terminal's width, so that no row wraps.

use std::io::{self, Write};

use terminal_size::{Width, terminal_size_of};
use unicode_width::UnicodeWidthStr;

use super::{BOLD, PLAIN, paint};

const GAP: &str = "  ";
/// The last columns go before a name is cut to less than this.
const LEGIBLE_NAME: usize = 12;
/// A name by itself says nothing, so it is cut shorter than that rather than lose its last neighbour.
const FEWEST_COLUMNS: usize = 2;

/// What a column holds, which decides how it gives way.
#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    /// It can be cut short.
    Name,
    /// It is aligned to the right, and shown whole or not at all, since half a figure would be misread.
    Figure,
}

struct Column {
    content: Content,
    width: usize,
}

/// A line for each row, no wider than `room`. Long names give way first, and then the last columns.
pub fn lay_out(contents: &[Content], rows: &[Vec<String>], room: usize) -> Vec<String> {
    let columns = fit_columns(contents, rows, room);
    let mut lines = Vec::new();
    for row in rows {
        let cells: Vec<String> = columns.iter().zip(row).map(|(column, text)| column.cell(text)).collect();
        lines.push(cells.join(GAP).trim_end().to_owned());
    }
    lines
}

/// How many of the columns, from the left, fit into `room` if no text is cut to less than `legible`.
pub fn how_many_fit(rows: &[Vec<String>], room: usize, legible: usize) -> usize {
    let count = rows.first().map_or(0, Vec::len);
    let widest = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|text| text.width()).max();
    let widths = Vec::from_iter((0..count).map(|column| widest(column).unwrap_or_default().min(legible)));
    (1..=count).take_while(|&shown| total(widths[..shown].iter().copied()) <= room).count()
}

/// The width of the terminal, or no bound if the output goes elsewhere.
pub fn room() -> usize {
    terminal_size_of(std::io::stdout()).map_or(usize::MAX, |(Width(width), _)| width.into())
}

/// Writes rows under their headings, which are the first of them.
pub fn write(out: &mut dyn Write, contents: &[Content], rows: &[Vec<String>]) -> io::Result<()> {
    for (number, line) in lay_out(contents, rows, room()).iter().enumerate() {
        writeln!(out, "{}", paint(if number == 0 { BOLD } else { PLAIN }, line))?;
    }
    Ok(())
}

fn fit_columns(contents: &[Content], rows: &[Vec<String>], room: usize) -> Vec<Column> {
    let mut columns: Vec<Column> = contents.iter().map(|&content| Column { content, width: 0 }).collect();
    for row in rows {
        for (column, text) in columns.iter_mut().zip(row) {
            column.width = column.width.max(text.width());
        }
    }
    let is_too_wide = |columns: &[Column]| total(columns.iter().map(|column| column.width)) > room;

    while columns.len() > FEWEST_COLUMNS && total(columns.iter().map(Column::legible_width)) > room {
        columns.pop();
    }
    while is_too_wide(&columns) {
        let names = columns.iter_mut().filter(|column| column.content == Content::Name);
        match names.max_by_key(|column| column.width) {
            Some(widest) if widest.width > 1 => widest.width -= 1,
            _ => return Vec::new(),
        }
    }
    columns
}

/// The width of a row with columns of these widths.
fn total(widths: impl Iterator<Item = usize>) -> usize {
    widths.map(|width| width + GAP.len()).sum::<usize>().saturating_sub(GAP.len())
}

impl Column {
    fn legible_width(&self) -> usize {
        if self.content == Content::Name { self.width.min(LEGIBLE_NAME) } else { self.width }
    }

    fn cell(&self, text: &str) -> String {
        let text = cut(text, self.width);
        let padding = " ".repeat(self.width.saturating_sub(text.width()));
        if self.content == Content::Figure { padding + &text } else { text + &padding }
    }
}

/// Ends a text with an ellipsis if it takes more than `width` cells of a terminal.
pub fn cut(text: &str, width: usize) -> String {
    let mut text = text.to_owned();
    if text.width() > width {
        while !text.is_empty() && text.width() >= width {
            text.pop();
        }
        text.push('…');
    }
    text
}

#[cfg(test)]
mod tests {
    use unicode_width::UnicodeWidthStr;

    use super::Content::{Figure, Name};
    use super::lay_out;

    #[test]
    fn no_row_wraps() {
        let contents = [Name, Name, Figure, Figure, Figure, Figure, Figure, Figure, Name];
        let row = ["shop", "orders.europe.priority", "1371", "30", "3", "19.4", "86.4", "21s", "████▇▇▇▆▆▆▅▅"];
        let line = |room| lay_out(&contents, &[row.map(String::from).into()], room).concat();
        assert!((0..100).all(|room| line(room).width() <= room));
        assert!(line(70).ends_with('▅') && line(55).ends_with("21s"));
    }

    #[test]
    fn a_wide_name_is_cut_to_its_column() {
        let rows = [vec!["注文キュー".into(), "7".into()], vec!["a".into(), "100".into()]];
        assert_eq!(lay_out(&[Name, Figure], &rows, 11), ["注文…     7", "a       100"]);
    }
}
