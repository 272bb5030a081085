//! The flags that describe one message, to trace it or to send it.

use lagomorph_analysis::Publish;
use serde_json::{Map, Value};

#[derive(clap::Args)]
pub struct MessageArgs {
    /// The exchange to publish to; '' is the default exchange
    #[arg(long)]
    exchange: String,
    /// The message's routing key
    #[arg(long, value_name = "KEY", default_value = "", hide_default_value = true)]
    routing_key: String,
    /// A header with a string value; repeat it for several. Each CC or BCC header adds a routing key
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_header)]
    header: Vec<Header>,
    /// Headers of any type, as a JSON object
    #[arg(long, value_name = "JSON", value_parser = parse_object)]
    headers: Option<Map<String, Value>>,
    /// The message's own TTL, in milliseconds
    #[arg(long, visible_alias = "ttl", value_name = "MS")]
    expiration: Option<u64>,
}

#[derive(Clone)]
struct Header {
    name: String,
    value: String,
}

impl MessageArgs {
    pub fn publish(&self, vhost: &str) -> Publish {
        let mut publish = Publish::new(&self.exchange, &self.routing_key).vhost(vhost);
        publish.headers = self.headers.clone().unwrap_or_default();
        publish.expiration = self.expiration;
        for Header { name, value } in &self.header {
            publish = publish.text_header(name, value);
        }
        publish
    }
}

fn parse_header(text: &str) -> Result<Header, &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok(Header { name: name.into(), value: value.into() })
}

fn parse_object(text: &str) -> Result<Map<String, Value>, serde_json::Error> {
    serde_json::from_str(text)
}
