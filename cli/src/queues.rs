//! The queues that `watch` and `autoscale` look at.

use lagomorph::blocking::Client;
use percent_encoding::percent_decode_str;

use crate::connection::Connection;
use crate::failure::Failure;

#[derive(clap::Args)]
pub struct QueueArgs {
    /// A queue; repeat it for several [env: QUEUE_NAME]
    #[arg(long)]
    queue: Vec<String>,
    /// Their vhost [env: VHOST, in which %2f is /]
    #[arg(long)]
    vhost: Option<String>,
}

pub struct Queues {
    /// In the vhost that was named, or else the configured one.
    pub client: Client,
    pub names: Vec<String>,
    pub is_vhost_named: bool,
}

impl QueueArgs {
    pub fn resolve(&self, connection: &Connection) -> Result<Queues, Failure> {
        let variable = |name| connection.variable(name).map(|value| value.filter(|value| !value.is_empty()));
        let vhost =
            self.vhost.clone().or(variable("VHOST")?.map(|name| percent_decode_str(&name).decode_utf8_lossy().into()));
        let names = if self.queue.is_empty() { Vec::from_iter(variable("QUEUE_NAME")?) } else { self.queue.clone() };
        let client = connection.client(None)?;
        let is_vhost_named = vhost.is_some() || client.vhost_name() != "/";
        Ok(Queues { client: client.vhost(vhost.as_deref().unwrap_or(client.vhost_name())), names, is_vhost_named })
    }
}
