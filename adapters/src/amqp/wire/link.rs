//! One TCP connection to a broker.

use std::sync::Arc;

use futures_channel::oneshot;
use lagomorph_core::Result;
use smol::lock::OnceCell;

use super::channel::Channel;
use super::driver::drive;
use super::frame::broken;
use super::handshake::{Endpoint, Socket};
use super::outbox::Burst;
use super::properties::Properties;
use super::switchboard::Switchboard;

/// A connection that is logged in. Dropping it closes it, with all its channels.
pub struct Link {
    switchboard: Arc<Switchboard>,
    /// How the thread's work ended.
    outcome: Arc<OnceCell<Result<()>>>,
    /// Dropping this tells the thread that nobody waits for it any more.
    _owner: oneshot::Sender<()>,
}

impl Link {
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

    /// Opens a channel with confirms on. If all ids are taken, this waits for one.
    pub async fn channel(&self) -> Result<Channel> {
        let state = self.switchboard.add_channel().await?;
        Channel::open(state, self.switchboard.outbox.clone()).await
    }

    /// Saves up the publishes that follow. It is for those that are all at hand, with no wait between them.
    pub fn burst(&self) -> Burst<'_> {
        self.switchboard.outbox.burst()
    }

    /// Refuses properties that a publish would refuse for their size.
    pub fn check_size(&self, properties: &Properties) -> Result<()> {
        self.switchboard.outbox.check_size(&properties.header_frame(&[]))
    }

    pub fn is_open(&self) -> bool {
        self.switchboard.is_open()
    }

    /// Whether the broker has stopped reading, as it does to publishers during a memory or disk alarm.
    pub fn is_blocked(&self) -> bool {
        self.switchboard.is_blocked()
    }

    /// The most channels that can be open at once.
    pub fn channel_max(&self) -> u16 {
        self.switchboard.channel_max
    }

    pub fn has_free_channel_id(&self) -> bool {
        self.switchboard.has_free_id()
    }

    /// Starts to close at once. The future waits until the broker has taken in all that was sent.
    pub fn close(&self) -> impl Future<Output = Result<()>> {
        self.switchboard.close();
        async { self.outcome.wait().await.clone() }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.switchboard.close();
    }
}
