//! One TCP connection to a broker.

use std::sync::Arc;

use async_trait::async_trait;
use futures_channel::oneshot;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use lagomorph_core::Result;
use smol::lock::OnceCell;

use super::channel::WireChannel;
use super::driver::drive;
use super::frame::broken;
use super::handshake::{Endpoint, Socket};
use super::method::content_header;
use super::switchboard::Switchboard;
use crate::channel::{Channel, Link, Login, Properties};

/// A connection that is logged in, with the thread that runs it.
pub struct TcpLink {
    switchboard: Arc<Switchboard>,
    /// How the thread's work ended.
    outcome: Arc<OnceCell<Result<()>>>,
    /// Dropping this tells the thread that nobody waits for it any more.
    _owner: oneshot::Sender<()>,
}

impl TcpLink {
    pub async fn open(endpoint: &Endpoint<'_>) -> Result<Self> {
        let mut socket = Socket::connect(endpoint).await?;
        let tuning = socket.shake_hands(endpoint).await?;
        let (owner, abandoned) = oneshot::channel();
        let link = Self { switchboard: Arc::new(Switchboard::new(tuning)), outcome: Arc::default(), _owner: owner };

        let switchboard = link.switchboard.clone();
        let outcome = link.outcome.clone();
        let work = move || {
            let ended = smol::block_on(drive(socket, &switchboard, tuning.heartbeat_seconds, abandoned));
            outcome.get_or_init_blocking(|| ended);
        };
        // On a thread of its own, heartbeats go on however busy or blocked the caller's runtime is.
        std::thread::Builder::new().name("lagomorph-amqp".into()).spawn(work).map_err(broken)?;
        Ok(link)
    }
}

#[async_trait]
impl Link for TcpLink {
    async fn channel(&self) -> Result<Channel> {
        let state = self.switchboard.add_channel().await?;
        Ok(Channel::new(WireChannel::open(state, self.switchboard.outbox.clone()).await?))
    }

    fn is_open(&self) -> bool {
        self.switchboard.is_open()
    }

    async fn ended(&self) {
        self.switchboard.ended().await;
    }

    fn close(&self) -> BoxFuture<'_, Result<()>> {
        self.switchboard.close();
        async { self.outcome.wait().await.clone() }.boxed()
    }

    async fn renew_login(&self, login: &Login) -> Result<()> {
        self.switchboard.update_secret(&login.password).await
    }

    fn is_blocked(&self) -> bool {
        self.switchboard.is_blocked()
    }

    fn channel_max(&self) -> u16 {
        self.switchboard.channel_max
    }

    fn has_free_channel_id(&self) -> bool {
        self.switchboard.has_free_id()
    }

    fn check_size(&self, properties: &Properties) -> Result<()> {
        self.switchboard.outbox.check_size(&content_header(properties, &[]))
    }

    fn burst(&self) -> Box<dyn Send + '_> {
        Box::new(self.switchboard.outbox.burst())
    }
}

impl Drop for TcpLink {
    fn drop(&mut self) {
        self.switchboard.close();
    }
}
