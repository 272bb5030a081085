//! Hearing what kombu publishes to fanout exchanges.
//!
//! kombu only broadcasts such a message, and puts it in no list. So a link that has bound a queue to a fanout exchange,
//! or consumes from one, listens to the broadcasts and puts them in the queues. A publisher of this transport does both
//! itself, and its broadcasts are passed over.

use std::collections::BTreeSet;

use lagomorph_core::Result;
use serde_json::json;

use super::server::Server;
use super::{envelope, layout};

#[derive(Default)]
pub struct Listener {
    exchanges: BTreeSet<String>,
    heard: Vec<Broadcast>,
}

struct Broadcast {
    exchange: String,
    envelope: Vec<u8>,
}

impl Listener {
    pub fn exchanges(&self) -> &BTreeSet<String> {
        &self.exchanges
    }

    pub async fn listen(&mut self, server: &Server, exchange: String) -> Result<()> {
        if !self.exchanges.contains(&exchange) {
            for pattern in patterns(server.database, &exchange) {
                server.listen(&pattern).await?;
            }
            self.exchanges.insert(exchange);
        }
        Ok(())
    }

    pub async fn stop(&mut self, server: &Server, exchange: &str) -> Result<()> {
        self.exchanges.remove(exchange);
        for pattern in patterns(server.database, exchange) {
            server.stop_listening(&pattern).await?;
        }
        Ok(())
    }

    /// Notes a message that has come on a channel.
    pub fn hear(&mut self, channel: &str, envelope: Vec<u8>) {
        let Some((_database, rest)) = channel.split_once('.') else { return };
        let exchange = rest.split_once('/').map_or(rest, |(exchange, _key)| exchange);
        if !envelope::is_own(&envelope) {
            self.heard.push(Broadcast { exchange: exchange.to_owned(), envelope });
        }
    }

    /// Puts what was heard in the queues.
    pub async fn forward(&mut self, server: &Server) -> Result<()> {
        let broadcasts = std::mem::take(&mut self.heard);
        if broadcasts.is_empty() {
            return Ok(());
        }
        let mut heard = Vec::new();
        let mut envelopes = Vec::new();
        for broadcast in &broadcasts {
            let opened = envelope::decode(&broadcast.envelope, 0).ok();
            let step = layout::priority_step(opened.and_then(|opened| opened.arrival.properties.priority));
            heard.push(json!({ "exchange": broadcast.exchange, "step": step }));
            envelopes.push(broadcast.envelope.as_slice());
        }
        server.call_with("forward", &json!({ "heard": heard }), &envelopes).await
    }
}

/// The patterns of an exchange's channels: the one for messages with no routing key, and those for all others.
fn patterns(database: u32, exchange: &str) -> [String; 2] {
    let mut escaped = String::new();
    for letter in exchange.chars() {
        if matches!(letter, '*' | '?' | '[' | ']' | '\\') {
            escaped.push('\\');
        }
        escaped.push(letter);
    }
    ["", "*"].map(|key| layout::broadcast_channel(database, &escaped, key))
}
