//! Any kind of object as rows and columns, to filter, sort and print.
//!
//! ```no_run
//! # use lagomorph_core as lagomorph;
//! # fn run(client: lagomorph::Client<lagomorph::replay::Replay>) -> lagomorph::Result<()> {
//! use lagomorph::Reach;
//! use lagomorph::table::Kind;
//!
//! let mut queues = client.table(Kind::Queues, Reach::AllVhosts).call()?;
//! queues.sort_by(Kind::Queues.column("messages")?);
//! let name = Kind::Queues.column("name")?;
//! for row in queues.rows.iter().take(5) {
//!     println!("{}", row.get(name));
//! }
//! # Ok(()) }
//! ```

mod columns;
mod fetch;
mod kind;
mod shovels;

use std::cmp::Ordering;

use serde_json::Value;

pub use self::columns::{Column, Unit};
pub use self::kind::Kind;
use crate::client::{Call, Client};
use crate::error::Result;
use crate::listing::Reach;
use crate::name_pattern::NamePattern;
use crate::redact;

/// The objects of one kind.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Table {
    /// What they are.
    pub kind: Kind,
    /// In the order of their vhosts and names, until they are [sorted](Self::sort_by).
    pub rows: Vec<Row>,
}

/// One object. It holds only its kind's [columns](Kind::columns), and so no password or hash.
#[derive(Debug, Clone, PartialEq)]
pub struct Row {
    kind: Kind,
    cells: Vec<Value>,
}

impl Row {
    fn of(kind: Kind, object: &Value) -> Self {
        let mut cells = Vec::from_iter(kind.columns().iter().map(|column| column.read(object)));
        cells.iter_mut().for_each(redact::uris);
        Self { kind, cells }
    }

    /// The value in a column. It is `Null` if it is unknown, or if the object has none.
    pub fn get(&self, column: &Column) -> &Value {
        let position = self.kind.columns().iter().position(|own| own.name == column.name);
        position.and_then(|position| self.cells.get(position)).unwrap_or(&Value::Null)
    }

    /// The first columns of each kind are those that name an object.
    fn compare_from_the_left(&self, other: &Self) -> Ordering {
        let mut orders = self.cells.iter().zip(&other.cells).map(|(own, other)| compare(own, other));
        orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }
}

impl<X> Client<X> {
    /// Every object of a kind. Users, vhosts and nodes are in no vhost, so they are listed whatever the reach.
    pub fn table(&self, kind: Kind, reach: Reach) -> Call<X, Table> {
        self.workflow(move |client| async move {
            let objects = fetch::objects(&client, kind, reach).await?;
            let mut rows = Vec::from_iter(objects.iter().map(|object| Row::of(kind, object)));
            rows.sort_by(Row::compare_from_the_left);
            Ok(Table { kind, rows })
        })
    }
}

impl Table {
    /// Keeps the rows in which the pattern matches [a column that names the object](Column::is_a_name).
    pub fn keep_named(&mut self, pattern: &NamePattern) -> Result<()> {
        self.keep_where_any(&Vec::from_iter(self.kind.columns().iter().filter(|column| column.is_a_name)), pattern)
    }

    /// Keeps the rows in which the pattern matches this column. An unknown value matches nothing.
    pub fn keep_where(&mut self, column: &Column, pattern: &NamePattern) -> Result<()> {
        self.keep_where_any(&[column], pattern)
    }

    fn keep_where_any(&mut self, columns: &[&Column], pattern: &NamePattern) -> Result<()> {
        let mut kept = Vec::new();
        for row in &self.rows {
            for text in columns.iter().filter_map(|column| as_text(row.get(column))) {
                if pattern.accepts(&text)? {
                    kept.push(row.clone());
                    break;
                }
            }
        }
        self.rows = kept;
        Ok(())
    }

    /// Sorts numbers from the largest down, and text from A to Z. Unknown values come last.
    pub fn sort_by(&mut self, column: &Column) {
        self.rows.sort_by(|one, other| compare(one.get(column), other.get(column)));
    }

    /// The other way round. Unknown values still come last.
    pub fn sort_backwards_by(&mut self, column: &Column) {
        self.sort_by(column);
        let known = self.rows.partition_point(|row| !row.get(column).is_null());
        self.rows[..known].reverse();
    }
}

/// A value as plain text, with commas between the items of a list. `None` if it is unknown.
pub fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        Value::Array(items) => Some(Vec::from_iter(items.iter().filter_map(as_text)).join(",")),
        other => Some(other.to_string()),
    }
}

fn compare(one: &Value, other: &Value) -> Ordering {
    let rank = |value: &Value| (value.is_null(), !value.is_number());
    match (one, other) {
        (Value::String(one), Value::String(other)) => one.cmp(other),
        (Value::Number(one), Value::Number(other)) => {
            other.as_f64().unwrap_or_default().total_cmp(&one.as_f64().unwrap_or_default())
        }
        _ => rank(one).cmp(&rank(other)).then_with(|| as_text(one).cmp(&as_text(other))),
    }
}
