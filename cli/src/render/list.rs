//! A table of objects as text, JSON or CSV.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, SystemTime};

use bytesize::ByteSize;
use lagomorph::table::{Column, Row, Table, Unit, as_text};
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::table::{self, Content};
use crate::output::{self, printable};

/// A column is left out before a text is cut to less than this, which is the length of a connection's name.
const LEGIBLE: usize = 40;
/// The columns that name an object are shown however narrow the terminal is.
const FEWEST_COLUMNS: usize = 2;

/// A column under the name by which it was asked for.
pub struct Shown<'a> {
    pub key: &'a str,
    pub column: &'a Column,
}

struct JsonRow<'a> {
    row: &'a Row,
    columns: &'a [Shown<'a>],
}

impl Serialize for JsonRow<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_map(self.columns.iter().map(|shown| (shown.key, self.row.get(shown.column))))
    }
}

pub fn write_json(out: &mut dyn Write, table: &Table, columns: &[Shown<'_>]) -> io::Result<()> {
    let rows = Vec::from_iter(table.rows.iter().map(|row| JsonRow { row, columns }));
    serde_json::to_writer_pretty(&mut *out, &rows)?;
    writeln!(out)
}

pub fn write_csv(out: &mut dyn Write, table: &Table, columns: &[Shown<'_>]) -> io::Result<()> {
    let is_for_a_terminal = io::stdout().is_terminal();
    let mut csv = csv::Writer::from_writer(Vec::new());
    csv.write_record(columns.iter().map(|shown| shown.key))?;
    for row in &table.rows {
        let fields = columns.iter().map(|shown| spreadsheet_field(row.get(shown.column)));
        csv.write_record(fields.map(|field| if is_for_a_terminal { printable(&field) } else { field }))?;
    }
    out.write_all(&csv.into_inner().map_err(csv::IntoInnerError::into_error)?)
}

/// A spreadsheet would run a name that looks like a formula, and takes one that starts with an apostrophe for text.
fn spreadsheet_field(value: &Value) -> String {
    let text = as_text(value).unwrap_or_default();
    let is_like_a_formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_like_a_formula && !value.is_number() { format!("'{text}") } else { text }
}

/// With `may_leave_out`, the last columns give way before any name is cut.
pub fn write_text(out: &mut dyn Write, table: &Table, columns: &[Shown<'_>], may_leave_out: bool) -> io::Result<()> {
    let rows = cells(table, columns);
    let fit = if may_leave_out { table::how_many_fit(&rows, table::room(), LEGIBLE) } else { columns.len() };
    let (shown, left_out) = columns.split_at(fit.max(FEWEST_COLUMNS).min(columns.len()));
    let content = |shown: &Shown<'_>| if shown.column.unit == Unit::Text { Content::Name } else { Content::Figure };
    table::write(out, &Vec::from_iter(shown.iter().map(content)), &rows)?;
    if !left_out.is_empty() {
        out.flush()?;
        let names = super::join(left_out.iter().map(|shown| shown.column.heading), usize::MAX);
        output::note(format_args!("No room for {names}; --columns chooses."));
    }
    Ok(())
}

/// Whether the terminal is wide enough for this column, in the place that it has.
pub fn has_room_for(wanted: &Column, table: &Table, columns: &[Shown<'_>]) -> bool {
    let fit = table::how_many_fit(&cells(table, columns), table::room(), LEGIBLE);
    columns.iter().take(fit.max(FEWEST_COLUMNS)).any(|shown| shown.column.name == wanted.name)
}

fn cells(table: &Table, columns: &[Shown<'_>]) -> Vec<Vec<String>> {
    let mut rows = vec![Vec::from_iter(columns.iter().map(|shown| shown.column.heading.to_uppercase()))];
    for row in &table.rows {
        rows.push(columns.iter().map(|shown| cell(row.get(shown.column), shown.column)).collect());
    }
    rows
}

fn cell(value: &Value, column: &Column) -> String {
    let whole = value.as_u64();
    let figure = match column.unit {
        Unit::Rate => value.as_f64().map(|rate| format!("{rate:.1}")),
        Unit::Bytes => whole.map(|bytes| ByteSize(bytes).to_string()),
        Unit::Millis => whole.map(|millis| humantime::format_duration(Duration::from_secs(millis / 1000)).to_string()),
        Unit::Moment => whole.and_then(moment),
        Unit::Text => return printable(&word(value)),
        _ => as_text(value),
    };
    printable(&figure.unwrap_or_else(|| "?".into()))
}

/// No cell is blank, so that the columns can be told apart.
fn word(value: &Value) -> String {
    match as_text(value) {
        _ if value == "" => "''".into(),
        Some(text) if !text.is_empty() && !value.as_object().is_some_and(|fields| fields.is_empty()) => text,
        _ => "-".into(),
    }
}

fn moment(millis: u64) -> Option<String> {
    // A later time has no such form.
    const YEAR_10000: u64 = 253_402_300_800_000;
    let time = SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(millis)).filter(|_| millis < YEAR_10000)?;
    Some(humantime::format_rfc3339_seconds(time).to_string())
}
