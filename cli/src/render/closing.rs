//! What the closing of connections would hit.

use std::io::{self, Write};

use lagomorph::intervene::{Closing, DeletedQueue};

use super::table::{self, Content};
use super::{YELLOW, join, paint};
use crate::output::{messages, printable};

const MOST_QUEUES: usize = 5;

pub fn write(out: &mut dyn Write, closing: &Closing) -> io::Result<()> {
    let text = |text: Option<&str>| printable(text.filter(|text| !text.is_empty()).unwrap_or("-"));
    let mut rows = vec![Vec::from(["CONNECTION", "VHOST", "USER", "CLIENT", "CONSUMES"].map(String::from))];
    for connection in &closing.connections {
        let consumes = connection.consumes.as_ref().map_or("?".into(), |queues| join(queues, MOST_QUEUES));
        let cells = [
            Some(connection.name.as_str()),
            connection.vhost.as_deref(),
            connection.user.as_deref(),
            connection.client.as_deref(),
            Some(&consumes),
        ];
        rows.push(cells.map(text).into());
    }
    table::write(out, &[Content::Name; 5], &rows)?;
    for DeletedQueue { name, messages: held, .. } in &closing.deleted_queues {
        let lost = match held {
            Some(held) => format!("that loses its {}", messages(*held)),
            None => "that loses any message in it".into(),
        };
        writeln!(out, "{}", paint(YELLOW, format_args!("The broker deletes queue `{name}` with its client; {lost}.")))?;
    }
    Ok(())
}
