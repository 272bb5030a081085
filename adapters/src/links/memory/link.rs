//! A connection to a broker in memory.

use std::convert::Infallible;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use lagomorph_core::Result;
use smol::channel::Receiver;

use super::channel::MemoryChannel;
use super::host::Host;
use super::machine::ConnectionId;
use crate::channel::{Channel, Link};

pub struct MemoryLink {
    host: Arc<Host>,
    vhost: Arc<str>,
    id: ConnectionId,
    /// The broker holds the other end for as long as the connection is open.
    lifeline: Receiver<Infallible>,
}

impl MemoryLink {
    pub fn open(host: Arc<Host>, vhost: &str, user: &str) -> Result<Self> {
        let (brokers_end, lifeline) = smol::channel::bounded(1);
        let id = host.connect(vhost, user, brokers_end)?;
        Ok(Self { host, vhost: vhost.into(), id, lifeline })
    }

    fn disconnect(&self) -> Result<()> {
        self.host.change(&self.vhost, |vhost| {
            vhost.disconnect(self.id, "the connection was closed");
            Ok(())
        })
    }
}

#[async_trait]
impl Link for MemoryLink {
    async fn channel(&self) -> Result<Channel> {
        let id = self.host.change(&self.vhost, |vhost| vhost.open_channel(self.id))?;
        Ok(Channel::new(MemoryChannel::new(self.host.clone(), self.vhost.clone(), id)))
    }

    fn is_open(&self) -> bool {
        !self.lifeline.is_closed()
    }

    async fn ended(&self) {
        let Err(_closed) = self.lifeline.recv().await;
    }

    fn close(&self) -> BoxFuture<'_, Result<()>> {
        std::future::ready(self.disconnect()).boxed()
    }
}

impl Drop for MemoryLink {
    fn drop(&mut self) {
        drop(self.disconnect());
    }
}
