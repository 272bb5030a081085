//! Moving messages: publish a copy, wait for its confirm, and only then acknowledge the original.
//!
//! A transaction would not do, since its acknowledgement stands even if a queue refuses its publish.

use std::collections::HashMap;
use std::sync::Arc;

use lagomorph_core::error::AmqpErrorKind;
use lagomorph_core::{Error, Result};

use super::source::InHand;
use crate::amqp::errors::is_cut_off;
use crate::amqp::{Message, Route, Session};
use crate::channel::{Channel, Confirm, Settlement, ShortBytes};

/// A copy, and where it goes.
pub(crate) struct Parcel {
    pub copy: Message,
    pub exchange: String,
    pub key: Vec<u8>,
}

impl Parcel {
    fn route(&self) -> Route<'_> {
        Route::mandatory(&self.exchange, &self.key)
    }

    /// Returns once the copy is routed and confirmed. It may be dropped, and called again, until then.
    pub async fn arrival(&self, confirm: &mut Confirm) -> Result<()> {
        self.route().verdict(confirm.await?)
    }
}

/// A message, and the copy that is to replace it.
pub(crate) struct Move<'a> {
    pub original: &'a InHand,
    pub parcel: Parcel,
}

impl<'a> Move<'a> {
    /// A move through the default exchange. The copy must have no `CC`.
    pub fn by_name(original: &'a InHand, copy: Message, queue: &str) -> Self {
        Self { original, parcel: Parcel { copy, exchange: String::new(), key: queue.into() } }
    }
}

pub(crate) struct Mover {
    session: Arc<Session>,
    channel: Option<Channel>,
    /// What the broker said to a publish with each `user_id`, and with none.
    permissions: HashMap<Option<ShortBytes>, Result<()>>,
}

impl Mover {
    pub fn new(session: Arc<Session>) -> Self {
        Self { session, channel: None, permissions: HashMap::new() }
    }

    /// Whether this user may publish by a queue's name, with this `user_id`. The outer error is a lost connection.
    ///
    /// A refusal closes the channel, and leaves open whether the copies before it arrived. So it is tried beforehand,
    /// with an empty message for a queue that does not exist.
    pub async fn may_publish(&mut self, user_id: Option<&ShortBytes>) -> Result<Result<()>> {
        let user_id = user_id.cloned();
        if let Some(known) = self.permissions.get(&user_id) {
            return Ok(known.clone());
        }
        let mut probe = Message::default();
        probe.properties.user_id = user_id.clone();
        let nowhere = format!("lagomorph-probe-{:032x}", fastrand::u128(..));
        let published = self.session.publish(Route::mandatory("", &nowhere), &[probe]).await;
        let verdict = match survivable(published)? {
            Err(error) if error.amqp_kind() == Some(AmqpErrorKind::Unroutable) => Ok(()),
            verdict => verdict,
        };
        self.permissions.insert(user_id, verdict.clone());
        Ok(verdict)
    }

    /// Makes the moves in order, and gives each one's verdict. The original of one that fails stays in hand.
    pub async fn carry(&mut self, moves: &[Move<'_>]) -> Result<Vec<Result<()>>> {
        let parcels: Vec<_> = moves.iter().map(|own| &own.parcel).collect();
        self.deliver_and(&parcels, |arrived| moves[arrived].original.acker.settle(Settlement::Ack)).await
    }

    /// Publishes copies that have no original in a queue, in order, and gives each one's verdict.
    pub async fn deliver(&mut self, parcels: &[&Parcel]) -> Result<Vec<Result<()>>> {
        self.deliver_and(parcels, |_| Ok(())).await
    }

    /// Tells `on_arrival` the position of each copy, as soon as that is routed and confirmed.
    async fn deliver_and(
        &mut self,
        parcels: &[&Parcel],
        on_arrival: impl Fn(usize) -> Result<()>,
    ) -> Result<Vec<Result<()>>> {
        let mut confirms = Vec::with_capacity(parcels.len());
        for parcel in parcels {
            confirms.push(survivable(self.send(parcel).await)?);
        }
        let mut verdicts = Vec::with_capacity(parcels.len());
        for (position, confirm) in confirms.into_iter().enumerate() {
            let arrival = match confirm {
                Ok(mut confirm) => self.session.in_time(parcels[position].arrival(&mut confirm)).await,
                Err(refusal) => Err(refusal),
            };
            verdicts.push(survivable(arrival.and_then(|()| on_arrival(position)))?);
        }
        if verdicts.iter().any(Result::is_err) {
            self.change_channel();
        }
        Ok(verdicts)
    }

    /// Publishes a copy behind those that were sent before it.
    pub async fn send(&mut self, parcel: &Parcel) -> Result<Confirm> {
        let channel = match &mut self.channel {
            Some(channel) => channel,
            none => none.insert(self.session.channel().await?),
        };
        self.session.in_time(parcel.route().start(channel, &parcel.copy)).await
    }

    /// A quorum queue that has been full goes on refusing the same channel until it is a fifth emptier.
    pub fn change_channel(&mut self) {
        self.channel = None;
    }
}

/// Tells a lost connection, which ends the run, from the refusal of one message.
pub(crate) fn survivable<T>(outcome: Result<T>) -> Result<Result<T>> {
    match outcome {
        Err(error) if is_cut_off(&error) => Err(error),
        outcome => Ok(outcome),
    }
}

/// Whether a copy was refused for want of its exchange or its queue.
pub(crate) fn is_astray(verdict: &Result<()>) -> bool {
    let kind = verdict.as_ref().err().and_then(Error::amqp_kind);
    matches!(kind, Some(AmqpErrorKind::NotFound | AmqpErrorKind::Unroutable))
}
