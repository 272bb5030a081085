//! `lagomorph list` shows the objects of one kind.

use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use lagomorph::table::{Column, Kind};
use lagomorph::{NamePattern, Reach};

use crate::connection::Connection;
use crate::failure::Failure;
use crate::output;
use crate::render::list::{self, Shown};

const EXAMPLES: &str = "Examples:
  lagomorph list queues --sort messages --top 10
  lagomorph list consumers --vhost shop --match '^orders$'
  lagomorph list connections --where state=blocked --columns name,user
  lagomorph list queues --columns all --format csv > queues.csv";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// What to list
    #[arg(value_parser = kinds())]
    kind: Kind,
    /// Only this vhost [default: all that the user may see]
    #[arg(long)]
    vhost: Option<String>,
    /// Only objects whose name matches. A consumer goes by its queue, a binding by either end, a permission by its user
    #[arg(long = "match", value_name = "REGEX")]
    pattern: Option<NamePattern>,
    /// Only rows in which this column matches; repeat it for several
    #[arg(long = "where", value_name = "COLUMN=REGEX", value_parser = parse_condition)]
    conditions: Vec<Condition>,
    /// Sort by this column: numbers from the largest down, and text from A to Z
    #[arg(long, value_name = "COLUMN")]
    sort: Option<String>,
    /// Sort the other way round
    #[arg(long, requires = "sort")]
    reverse: bool,
    /// Show only the first rows
    #[arg(long, visible_alias = "limit", value_name = "N")]
    top: Option<usize>,
    /// The columns to show, or `all` [default: as text, the most telling; otherwise all]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    columns: Vec<String>,
    /// The form of the output. What is unknown is `?` in text, null in JSON and empty in CSV
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Csv,
}

#[derive(Clone)]
struct Condition {
    column: String,
    pattern: NamePattern,
}

pub fn run(args: &Args, connection: &Connection) -> Result<ExitCode, Failure> {
    // A misspelt column is reported before the broker is asked anything.
    let sorted_by = args.sort.as_deref().map(|name| args.kind.column(name)).transpose()?;
    let conditions = args.conditions.iter().map(|own| args.kind.column(&own.column)).collect::<Result<Vec<_>, _>>()?;
    let (client, reach) = connection.client_in(args.vhost.as_deref())?;
    let mut columns = args.columns(reach)?;

    let mut table = client.table(args.kind, reach).call()?;
    if let Some(pattern) = &args.pattern {
        table.keep_named(pattern)?;
    }
    for (column, condition) in conditions.into_iter().zip(&args.conditions) {
        table.keep_where(column, &condition.pattern)?;
    }
    match sorted_by {
        Some(column) if args.reverse => table.sort_backwards_by(column),
        Some(column) => table.sort_by(column),
        None => {}
    }
    table.rows.truncate(args.top.unwrap_or(usize::MAX));
    if let Some(column) = sorted_by
        && args.format == Format::Text
        && args.columns.is_empty()
        && !list::has_room_for(column, &table, &columns)
    {
        put_beside_the_name(column, &mut columns);
    }

    output::print(|out| match args.format {
        Format::Text => list::write_text(out, &table, &columns, args.columns.is_empty()),
        Format::Json => list::write_json(out, &table, &columns),
        Format::Csv => list::write_csv(out, &table, &columns),
    })?;
    if table.rows.is_empty() && args.format == Format::Text {
        let is_filtered = args.pattern.is_some() || !args.conditions.is_empty();
        output::note(format_args!("This user sees no {}{}.", args.kind, if is_filtered { " that match" } else { "" }));
    }
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn columns(&self, reach: Reach) -> Result<Vec<Shown<'_>>, Failure> {
        let by_name = |column: &'static Column| Shown { key: column.name, column };
        let all = self.kind.columns().iter();
        if self.columns == ["all"] || (self.columns.is_empty() && self.format != Format::Text) {
            return Ok(all.map(by_name).collect());
        }
        if self.columns.is_empty() {
            let tells_nothing = |column: &Column| column.name == "vhost" && reach == Reach::Vhost;
            return Ok(all.filter(|column| column.is_usual && !tells_nothing(column)).map(by_name).collect());
        }
        let mut chosen = Vec::new();
        for key in self.columns.iter().map(|key| key.trim()) {
            chosen.push(Shown { key, column: self.kind.column(key)? });
        }
        Ok(chosen)
    }
}

/// The column that the order comes from must be seen, and there it finds room.
fn put_beside_the_name(column: &'static Column, columns: &mut Vec<Shown<'_>>) {
    columns.retain(|shown| shown.column.name != column.name);
    let place = columns.iter().position(|shown| shown.column.is_a_name).map_or(0, |name| name + 1);
    columns.insert(place, Shown { key: column.name, column });
}

fn kinds() -> impl TypedValueParser<Value = Kind> {
    let names = PossibleValuesParser::new(Kind::ALL.iter().map(|kind| kind.name()));
    names.try_map(|name| Kind::ALL.iter().copied().find(|kind| kind.name() == name).ok_or("no such kind"))
}

fn parse_condition(text: &str) -> Result<Condition, String> {
    let (column, pattern) = text.split_once('=').ok_or("expected COLUMN=REGEX")?;
    Ok(Condition { column: column.into(), pattern: pattern.parse::<NamePattern>().map_err(|error| error.to_string())? })
}
