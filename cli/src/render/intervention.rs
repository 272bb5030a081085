//! What a purge or the closing of connections would hit.

use std::io::{self, Write};

use lagomorph::intervene::{Closing, DeletedQueue, PassedOver, Purge};

use super::table::{self, Content};
use super::{PLAIN, YELLOW, join, paint};
use crate::output::{count, printable};

const MOST_QUEUES: usize = 5;

pub fn write_purge(out: &mut dyn Write, purge: &Purge) -> io::Result<()> {
    let figure = |number: Option<u64>| number.map_or("?".into(), |number| number.to_string());
    let mut rows = vec![Vec::from(["QUEUE", "READY", "UNACKED", "CONSUMERS"].map(String::from))];
    for queue in &purge.queues {
        rows.push(vec![
            printable(&queue.name),
            figure(queue.ready),
            figure(queue.unacknowledged),
            figure(queue.consumers),
        ]);
    }
    table::write(out, &[Content::Name, Content::Figure, Content::Figure, Content::Figure], &rows)?;
    for PassedOver { name, reason, .. } in &purge.passed_over {
        writeln!(out, "{}", paint(PLAIN, format_args!("`{name}` is left alone: {reason}.")))?;
    }
    if purge.queues.iter().any(|queue| queue.unacknowledged > Some(0)) {
        writeln!(out, "The unacknowledged messages stay, and go back to the queue if their consumer leaves.")?;
    }
    Ok(())
}

/// Such as "about 7 messages". More may have come since the count.
pub fn ready_in(purge: &Purge) -> String {
    purge.ready().map_or("an unknown number of messages".into(), |ready| format!("about {}", messages(ready)))
}

pub fn write_closing(out: &mut dyn Write, closing: &Closing) -> io::Result<()> {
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

pub fn messages(number: u64) -> String {
    count(usize::try_from(number).unwrap_or(usize::MAX), "message")
}
