//! Words and draws the answers of the libraries.

pub mod access;
pub mod audit;
pub mod closing;
pub mod decision;
pub mod diff;
pub mod dot;
pub mod explain;
pub mod gaps;
pub mod github;
pub mod html;
pub mod list;
pub mod markdown;
pub mod mermaid;
#[cfg(feature = "amqp")]
pub mod messages;
pub mod migration;
pub mod next_command;
mod outline;
#[cfg(feature = "amqp")]
pub mod peek;
mod picture;
pub mod plan;
#[cfg(feature = "amqp")]
pub mod purge;
pub mod sarif;
#[cfg(feature = "amqp")]
pub mod saving;
pub mod status;
mod table;
pub mod trace;
pub mod trace_command;
pub mod watch;

use std::borrow::Cow;
use std::fmt::Display;
use std::sync::LazyLock;

use anstyle::{AnsiColor, Style};
use serde_json::{Map, Value};

use crate::output::{escaped, printable};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default().bold();
pub const YELLOW: Style = AnsiColor::Yellow.on_default().bold();
pub const GREEN: Style = AnsiColor::Green.on_default().bold();
pub const BLUE: Style = AnsiColor::BrightBlue.on_default().bold();

/// Text that is safe for a terminal, and coloured if standard output is one.
pub fn paint(style: Style, text: impl Display) -> String {
    static IN_COLOUR: LazyLock<bool> =
        LazyLock::new(|| anstream::AutoStream::choice(&std::io::stdout()) != anstream::ColorChoice::Never);
    let mut text = text.to_string();
    if let Cow::Owned(safe) = escaped(&text) {
        text = safe;
    }
    if *IN_COLOUR && style != PLAIN { format!("{style}{text}{style:#}") } else { text }
}

/// Headers or arguments as a JSON object on one line, or `None` if there are none.
fn json_table(fields: &Map<String, Value>) -> Option<String> {
    if fields.is_empty() { None } else { Some(Value::Object(fields.clone()).to_string()) }
}

/// Items with commas between them, and a count in place of the end of a long list.
pub fn join(items: impl IntoIterator<Item = impl Display>, most: usize) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(most).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}

/// The words that follow an object of a joined cluster.
fn in_cluster(cluster: Option<&str>) -> String {
    cluster.map(|name| format!(" in cluster `{name}`")).unwrap_or_default()
}

/// A flag with its value, quoted for a POSIX shell.
fn flag(name: &str, value: &str) -> String {
    // As a word of its own, a value that starts with a dash would be taken for a flag.
    let separator = if value.starts_with('-') { '=' } else { ' ' };
    format!("--{name}{separator}{}", quote(value))
}

fn quote(text: &str) -> String {
    let safe = printable(text);
    // No argument can hold a NUL, and a shell would cut the name there, which could make it another's.
    if safe == text || text.contains('\0') {
        return shlex::try_quote(&safe).unwrap_or_default().into_owned();
    }
    // Only these quotes can spell a character that must not reach the terminal.
    let mut quoted = String::from("$'");
    for character in text.chars().map(String::from) {
        if printable(&character) == character && !character.contains(['\\', '\'', '!']) {
            quoted += &character;
        } else {
            quoted.extend(character.bytes().map(|byte| format!("\\{byte:03o}")));
        }
    }
    quoted + "'"
}
