//! Putting unacknowledged messages back in their queues, whether kombu or this transport took them.

use std::time::Duration;

use lagomorph_core::Result;
use serde::Serialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::envelope::{self, Returned};
use super::layout;
use super::routes::{Routes, StoredType};
use super::server::Server;

/// A message that is overdue.
struct Overdue {
    tag: String,
    /// `None` if its entry cannot be read.
    entry: Option<Entry>,
}

/// A message, and the address by which it is published again.
struct Entry {
    message: Returned,
    exchange: String,
    key: String,
}

/// Where the script puts one message. With no queue, it is set aside.
#[derive(Default, Serialize)]
struct Move<'a> {
    tag: &'a str,
    queues: Vec<&'a str>,
    step: u8,
    is_broadcast: bool,
}

/// Puts back the messages with these tags, those of dead links, and with a `timeout` all that were held for longer.
pub async fn restore(
    server: &Server,
    routes: &mut Routes,
    mut released: Vec<u64>,
    timeout: Option<Duration>,
) -> Result<()> {
    loop {
        let mut request = json!({ "released": std::mem::take(&mut released) });
        if let Some(timeout) = timeout {
            request["timeout"] = timeout.as_secs_f64().into();
        }
        let (cutoff, entries): (String, Vec<(String, Vec<u8>)>) = server.call("overdue", &request).await?;
        if entries.is_empty() {
            return Ok(());
        }
        let overdue: Vec<_> =
            entries.into_iter().map(|(tag, json)| Overdue { tag, entry: Entry::parse(&json) }).collect();
        put_back(server, routes, &overdue, &cutoff).await?;
    }
}

async fn put_back(server: &Server, routes: &mut Routes, overdue: &[Overdue], cutoff: &str) -> Result<()> {
    let entries = overdue.iter().filter_map(|message| message.entry.as_ref());
    let exchanges: Vec<_> = entries.map(|entry| entry.exchange.as_str()).collect();
    routes.refresh(server, &exchanges).await?;

    let mut moves = Vec::new();
    let mut envelopes: Vec<&[u8]> = Vec::new();
    for Overdue { tag, entry } in overdue {
        let Some(Entry { message, exchange, key }) = entry else {
            moves.push(Move { tag, ..Move::default() });
            envelopes.push(&[]);
            continue;
        };
        let is_broadcast = routes.table(exchange).kind == StoredType::Fanout;
        moves.push(Move { tag, queues: routes.queues_for(exchange, key), step: message.step, is_broadcast });
        envelopes.push(message.envelope.as_bytes());
    }
    let homeless: u32 = server.call_with("restore", &json!({ "cutoff": cutoff, "moves": moves }), &envelopes).await?;
    if homeless > 0 {
        tracing::warn!(
            messages = homeless,
            list = layout::UNREADABLE,
            "some unacknowledged messages cannot be read or lead to no queue, so they are set aside in a list"
        );
    }
    Ok(())
}

impl Entry {
    fn parse(json: &[u8]) -> Option<Self> {
        let (stored, exchange, key): (&RawValue, Option<String>, Option<String>) = serde_json::from_slice(json).ok()?;
        let message = envelope::redelivered(stored)?;
        Some(Self { message, exchange: exchange.unwrap_or_default(), key: key.unwrap_or_default() })
    }
}
