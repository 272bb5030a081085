//! What a purge would hit.

use std::io::{self, Write};

use lagomorph::intervene::{PassedOver, Purge};

use super::table::{self, Content};
use super::{PLAIN, paint};
use crate::output::{messages, printable};

pub fn write(out: &mut dyn Write, purge: &Purge) -> io::Result<()> {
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
    if purge.queues.iter().any(|queue| !queue.is_current) {
        writeln!(out, "A quorum queue's count is some seconds old, since it could not be asked over AMQP.")?;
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
