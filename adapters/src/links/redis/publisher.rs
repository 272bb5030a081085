//! Routing and storing a batch of messages, in one call unless a table of bindings has changed.

use std::collections::BTreeMap;
use std::sync::Arc;

use lagomorph_core::{Error, Result};
use serde::Serialize;

use super::channel_state::{ChannelState, Ending};
use super::errors::is_outage;
use super::layout;
use super::order::Outgoing;
use super::routes::{BindingTable, Routes, StoredType};
use super::server::Server;
use super::topology::no_exchange;
use crate::channel::Verdict;

/// After this many tables that were out of date on arrival, the latest copy is used unchecked, so that a publish ends.
const MOST_CHECKS: u32 = 8;

#[derive(Serialize)]
struct Batch<'a> {
    digests: BTreeMap<&'a str, &'a str>,
    messages: Vec<Routed<'a>>,
}

/// Where the script puts one message.
#[derive(Serialize)]
struct Routed<'a> {
    queues: Vec<&'a str>,
    step: u8,
    #[serde(skip_serializing_if = "Option::is_none")]
    only: Option<Only>,
    /// The channel on which kombu's consumers get it.
    #[serde(skip_serializing_if = "Option::is_none")]
    broadcast: Option<String>,
}

/// Which of its queues take a message.
#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Only {
    /// Those that were declared or read by this transport.
    Recorded,
    /// Those, and any that shows a trace of kombu's.
    Existing,
}

/// Publishes, and gives each message its verdict. It returns the channels that a refusal has ended.
pub async fn publish(server: &Server, routes: &mut Routes, messages: Vec<Outgoing>) -> Result<Vec<Arc<ChannelState>>> {
    routes.trim();
    let mut checks = 0;
    let outcomes = loop {
        checks += 1;
        match attempt(server, routes, &messages, checks <= MOST_CHECKS).await {
            Ok(Some(outcomes)) => break outcomes,
            Ok(None) => {}
            Err(error) if is_outage(&error) => return Err(error),
            Err(error) => break vec![Err(error); messages.len()],
        }
    };
    let mut refused = Vec::new();
    for (message, outcome) in messages.into_iter().zip(outcomes) {
        if let Err(error) = &outcome
            && message.channel.end(Ending::Refused(error.clone()))
        {
            refused.push(message.channel);
        }
        drop(message.verdict.send(outcome));
    }
    Ok(refused)
}

/// Returns `None`, with nothing published, if the routes were out of date.
async fn attempt(
    server: &Server,
    routes: &mut Routes,
    messages: &[Outgoing],
    checks_routes: bool,
) -> Result<Option<Vec<Result<Verdict>>>> {
    let refusals = refusals(routes, messages);
    let mut batch = Batch { digests: BTreeMap::new(), messages: Vec::new() };
    if checks_routes {
        batch.digests = routes.digests(messages.iter().map(|message| message.exchange.as_str()));
    }
    let mut envelopes = Vec::new();
    for (message, refusal) in messages.iter().zip(&refusals) {
        if refusal.is_none() {
            batch.messages.push(route(routes, message, server.database));
            envelopes.push(message.envelope.as_slice());
        }
    }
    let (changed, codes): (Vec<BindingTable>, Vec<i64>) = server.call_with("publish", &batch, &envelopes).await?;
    if !changed.is_empty() {
        routes.update(changed);
        return Ok(None);
    }
    let mut codes = codes.into_iter();
    let outcomes = messages.iter().zip(refusals).map(|(message, refusal)| match refusal {
        Some(error) => Err(error),
        None => Ok(verdict(codes.next(), message.mandatory)),
    });
    Ok(Some(outcomes.collect()))
}

/// Why each message is refused, if it is. A missing exchange ends a channel, and so also stops its later messages.
fn refusals(routes: &Routes, messages: &[Outgoing]) -> Vec<Option<Error>> {
    let mut causes: Vec<&Outgoing> = Vec::new();
    let mut refusals = Vec::with_capacity(messages.len());
    for message in messages {
        let earlier = causes.iter().find(|cause| Arc::ptr_eq(&cause.channel, &message.channel));
        let refusal = if let Some(Ending::Refused(error)) = message.channel.ending() {
            Some(error.clone())
        } else if let Some(cause) = earlier {
            Some(no_exchange(&cause.exchange))
        } else if !message.exchange.is_empty() && routes.table(&message.exchange).kind == StoredType::Missing {
            causes.push(message);
            Some(no_exchange(&message.exchange))
        } else {
            None
        };
        refusals.push(refusal);
    }
    refusals
}

fn route<'a>(routes: &'a Routes, message: &'a Outgoing, database: u32) -> Routed<'a> {
    let Outgoing { exchange, key, .. } = message;
    let mut routed =
        Routed { queues: routes.queues_for(exchange, key), step: message.step, only: None, broadcast: None };
    if routes.table(exchange).kind == StoredType::Fanout {
        routed.only = Some(Only::Recorded);
        routed.broadcast = Some(layout::broadcast_channel(database, exchange, key));
    } else if exchange.is_empty() && layout::is_made_up(key) {
        routed.only = Some(Only::Recorded);
    } else if exchange.is_empty() && message.mandatory {
        // Any other is stored whatever its key, since a queue on which kombu waits for a reply leaves no trace.
        routed.only = Some(Only::Existing);
    }
    routed
}

/// Reads one of the codes in `script/publishing.lua`.
fn verdict(code: Option<i64>, mandatory: bool) -> Verdict {
    match code {
        Some(1) if mandatory => Verdict::Returned,
        Some(0 | 1) => Verdict::Confirmed,
        _ => Verdict::Nacked,
    }
}
