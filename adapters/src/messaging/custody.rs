//! An inbox that gives back what it holds, at no cost to the messages, when its owner is dropped.
//!
//! Left to itself, all that a dropped consumer held would go back with its channel, and a quorum queue would count
//! that against each message. A `select!` in a loop would thus destroy them after 20 rounds.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use futures_channel::oneshot;
use futures_util::future::join_all;
use lagomorph_core::Result;
use lagomorph_core::error::AmqpErrorKind;
use smol::lock::RwLockReadGuardArc;

use super::inbox::{Inbox, Source, USUAL_PREFETCH};
use super::readiness::Reporter;
use crate::amqp::Connection;
use crate::amqp::delivery::Taken;

pub(super) struct Custody {
    inbox: Inbox,
    /// What was handed on and is to be given back too. Some of it has been settled since.
    watched: Vec<Taken>,
    /// At this length, the settled ones are cleared out.
    most_watched: usize,
    /// Keeps the connection from closing until all has been given back.
    serving: Option<RwLockReadGuardArc<()>>,
}

impl Custody {
    /// Subscribes. A message may be on its way before that has ended, so it goes on even if the caller is dropped.
    ///
    /// The caller therefore waits for the broker first, since that wait can be given up.
    pub async fn open(connection: &Connection, source: Arc<Source>, reporter: Reporter) -> Result<Self> {
        let connection = connection.clone();
        let serving = connection.begin_serving();
        let (caller, opened) = oneshot::channel();
        let opening = async move {
            let inbox = Inbox::open(&connection, source, reporter).await;
            drop(caller.send(inbox.map(|inbox| Self { inbox, watched: Vec::new(), most_watched: 0, serving })));
        };
        smol::spawn(opening).detach();
        opened.await.unwrap_or_else(|_| Err(AmqpErrorKind::Closed.because("subscribing was cut short")))
    }

    /// Notes a message whose holder will be dropped together with this.
    pub fn watch(&mut self, taken: &Taken) {
        if !self.inbox.may_count_returns() {
            return;
        }
        if self.watched.len() >= self.most_watched {
            self.watched.retain(|earlier| earlier.acker.is_held());
            // With room for as many again, each message is asked about only a few times, however large the prefetch.
            self.most_watched = 2 * self.watched.len() + usize::from(USUAL_PREFETCH);
        }
        self.watched.push(taken.clone());
    }
}

impl Deref for Custody {
    type Target = Inbox;

    fn deref(&self) -> &Inbox {
        &self.inbox
    }
}

impl DerefMut for Custody {
    fn deref_mut(&mut self) -> &mut Inbox {
        &mut self.inbox
    }
}

impl Drop for Custody {
    fn drop(&mut self) {
        let mut in_hand = std::mem::take(&mut self.watched);
        in_hand.retain(|taken| taken.acker.is_held());
        // A server that has stopped in good order has settled all that it could.
        if !self.inbox.may_count_returns() || (self.inbox.has_stopped() && in_hand.is_empty()) {
            return;
        }
        let mut inbox = self.inbox.take_over();
        let serving = self.serving.take();
        let giving_back = async move {
            in_hand.extend(inbox.stop().await);
            give_back(inbox.connection(), &inbox.source().queue.name, &in_hand).await;
            drop(serving);
        };
        smol::spawn(giving_back).detach();
    }
}

async fn give_back(connection: &Connection, queue: &str, in_hand: &[Taken]) {
    let held = in_hand.iter().filter(|taken| taken.acker.is_held());
    let outcomes = join_all(held.map(|taken| renew(connection, queue, taken))).await;
    if let Some(error) = outcomes.into_iter().find_map(Result::err) {
        tracing::warn!(queue, %error, "cannot move messages to the back of their queue, so a delivery limit counts them");
    }
}

/// Swaps a message for a copy at the back of its queue, whose returns are counted afresh.
pub(super) async fn renew(connection: &Connection, queue: &str, taken: &Taken) -> Result<()> {
    let copy = taken.delivery.readdressed(queue);
    connection.live_session().await?.move_to_back(queue, copy, &taken.acker).await
}
