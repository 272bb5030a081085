//! The flags and variables that name the queues which `watch` and `autoscale` look at.

use lagomorph::Reach;
use lagomorph::blocking::Client;
use percent_encoding::percent_decode_str;

use crate::connection::Connection;
use crate::failure::Failure;

#[derive(clap::Args)]
pub struct QueueArgs {
    /// A queue; repeat it for several [env: QUEUE_NAME]
    #[arg(long)]
    queue: Vec<String>,
    /// The queues' vhost [env: VHOST, in which %2f is /]
    #[arg(long)]
    vhost: Option<String>,
}

pub struct Queues {
    /// In the vhost that was named, or else the configured one.
    pub client: Client,
    pub names: Vec<String>,
    /// It is that vhost if a flag, a variable or a file of settings names it.
    pub reach: Reach,
}

impl QueueArgs {
    pub fn resolve(&self, connection: &Connection) -> Result<Queues, Failure> {
        let mut names = self.queue.clone();
        if names.is_empty()
            && let Some(name) = non_empty_variable(connection, "QUEUE_NAME")?
        {
            names.push(name);
        }
        let mut vhost = self.vhost.clone();
        if vhost.is_none()
            && let Some(encoded) = non_empty_variable(connection, "VHOST")?
        {
            vhost = Some(percent_decode_str(&encoded).decode_utf8_lossy().into_owned());
        }

        let (client, reach) = connection.client_in(vhost.as_deref())?;
        Ok(Queues { client, names, reach })
    }
}

fn non_empty_variable(connection: &Connection, name: &str) -> Result<Option<String>, Failure> {
    Ok(connection.variable(name)?.filter(|value| !value.is_empty()))
}
