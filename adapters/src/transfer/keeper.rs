//! Leaving messages in a queue that has a delivery limit.
//!
//! Every message that goes back counts a return, and the one past the limit removes it. So a message that is getting
//! near is renewed: it is moved to the back of its own queue, where its copy starts from no returns. All that are read
//! after it are renewed too, which keeps the order of a queue that is read whole.

use std::collections::HashMap;
use std::sync::Arc;

use lagomorph_core::api::NewQueue;
use lagomorph_core::error::AmqpErrorKind;
use lagomorph_core::{Error, Result};

use super::mover::{Move, Mover, Parcel, survivable};
use super::side_door::SideDoors;
use super::source::InHand;
use crate::amqp::delivery::{Delivery, RETURNS};
use crate::amqp::errors::explained;
use crate::amqp::{Message, Session};
use crate::channel::hash_of;

/// A first refusal can come from a channel that a full queue has shut out, or from a door that another run removed.
const EXACT_ATTEMPTS: usize = 2;

pub(crate) struct Keeper {
    session: Arc<Session>,
    queue: String,
    mover: Mover,
    side_doors: SideDoors,
    is_renewing: bool,
    /// How many copies with a priority were made, by their fingerprint. Those can overtake what is still to be read.
    may_overtake: HashMap<u64, u64>,
    altered: u64,
}

impl Keeper {
    pub fn new(session: Arc<Session>, queue: &str) -> Self {
        Self {
            mover: Mover::new(session.clone()),
            side_doors: SideDoors::new(session.clone(), queue),
            session,
            queue: queue.to_owned(),
            is_renewing: false,
            may_overtake: HashMap::new(),
            altered: 0,
        }
    }

    /// Whether this user may publish the copies. The outer error is a lost connection.
    pub async fn may_renew(&mut self) -> Result<Result<()>> {
        self.mover.may_publish(None).await
    }

    /// Whether the queue's order now depends on reading it to its end.
    pub fn is_renewing(&self) -> bool {
        self.is_renewing
    }

    /// How many messages could be saved only by a copy that differs from them.
    pub fn altered(&self) -> u64 {
        self.altered
    }

    /// Whether this is a copy that was made in this run. Each is recognised once, and then is only to be held.
    pub fn recognises(&mut self, taken: &InHand) -> bool {
        if self.may_overtake.is_empty() || taken.delivery.redelivered() || taken.returns_left.are_none() {
            return false;
        }
        let Some(copies @ 1..) = self.may_overtake.get_mut(&fingerprint(&taken.delivery)) else { return false };
        *copies -= 1;
        true
    }

    /// Sees to it that these messages stay in the queue. After an error the run must end, to spare other messages.
    pub async fn keep(&mut self, messages: &[&InHand]) -> Result<()> {
        let first_to_renew = messages.iter().position(|taken| self.is_renewing || !taken.returns_left.are_plenty());
        let Some(first_to_renew) = first_to_renew else { return Ok(()) };
        self.is_renewing = true;
        let to_renew = &messages[first_to_renew..];
        self.renew_exactly(to_renew).await?;

        // A message that has no exact copy is better off going back as it is, for as long as it can.
        let mut urgent = to_renew.to_vec();
        urgent.retain(|taken| taken.acker.is_held() && !taken.returns_left.include_a_spare());
        let Some(refusal) = self.renew_by_name(&urgent).await? else { return Ok(()) };

        urgent.retain(|taken| taken.acker.is_held() && taken.returns_left.are_none());
        let queue = self.queue.clone();
        if urgent.is_empty() {
            return Err(explained(
                refusal,
                format_args!("a message near the delivery limit of {queue:?} cannot be replaced with a fresh copy"),
            ));
        }
        let outcome = match self.rescue(&urgent).await? {
            Ok(refuge) => format!("was moved to {refuge:?}"),
            Err(error) => format!("is lost, since no other queue takes it either ({error})"),
        };
        Err(explained(
            refusal,
            format_args!(
                "a message at the delivery limit of {queue:?} cannot be replaced with a fresh copy, and {outcome}"
            ),
        ))
    }

    async fn renew_exactly(&mut self, messages: &[&InHand]) -> Result<()> {
        for _ in 0..EXACT_ATTEMPTS {
            let mut moves = Vec::new();
            for taken in messages.iter().filter(|taken| taken.acker.is_held()) {
                if let Some(exact) = self.exact_move(taken).await? {
                    moves.push(exact);
                }
            }
            if self.carry(&moves).await?.is_none() {
                break;
            }
            self.side_doors.doubt();
        }
        Ok(())
    }

    /// The move that keeps all of a message, if this user may make it.
    async fn exact_move<'a>(&mut self, original: &'a InHand) -> Result<Option<Move<'a>>> {
        let delivery = &original.delivery;
        if !self.may_sign(delivery).await? {
            return Ok(None);
        }
        let came_by_name = delivery.current_exchange().is_empty()
            && delivery.current_key() == self.queue.as_bytes()
            && delivery.raw_header("CC").is_none();
        let exchange =
            if came_by_name { Some(String::new()) } else { self.side_doors.open(delivery.current_exchange()).await? };
        let Some(exchange) = exchange else { return Ok(None) };
        let parcel = Parcel { copy: delivery.renewed(), exchange, key: delivery.current_key().into() };
        Ok(Some(Move { original, parcel }))
    }

    async fn may_sign(&mut self, delivery: &Delivery) -> Result<bool> {
        match &delivery.properties.user_id {
            Some(user) => Ok(self.mover.may_publish(Some(user)).await?.is_ok()),
            None => Ok(true),
        }
    }

    /// Renews by copies that take no right but that to publish. The answer is the first refusal.
    async fn renew_by_name(&mut self, messages: &[&InHand]) -> Result<Option<Error>> {
        let moves = self.moves_by_name(messages, &self.queue.clone()).await?;
        let refusal = self.carry(&moves).await?;
        self.altered += messages.iter().filter(|taken| !taken.acker.is_held()).count() as u64;
        Ok(refusal)
    }

    async fn moves_by_name<'a>(&mut self, messages: &[&'a InHand], queue: &str) -> Result<Vec<Move<'a>>> {
        let mut moves = Vec::new();
        for taken in messages {
            let mut copy = taken.delivery.readdressed(queue);
            if !self.may_sign(&taken.delivery).await? {
                copy = copy.unsigned();
            }
            moves.push(Move::by_name(taken, copy, queue));
        }
        Ok(moves)
    }

    /// Moves messages that their queue would destroy, and will not take copies of, to a queue beside it.
    async fn rescue(&mut self, messages: &[&InHand]) -> Result<Result<String>> {
        let refuge = format!("{}.rescued", self.queue);
        let exclusive = false;
        let declared = self.session.create_queue(&NewQueue::classic(&refuge).into(), exclusive).await;
        // One that exists with other arguments serves as well.
        if let Err(error) = survivable(declared)?
            && error.amqp_kind() != Some(AmqpErrorKind::Conflict)
        {
            return Ok(Err(error));
        }
        let moves = self.moves_by_name(messages, &refuge).await?;
        let verdicts = self.mover.carry(&moves).await?;
        Ok(verdicts.into_iter().collect::<Result<()>>().map(|()| refuge))
    }

    /// Moves messages to the back of the queue. The answer is the first refusal.
    async fn carry(&mut self, moves: &[Move<'_>]) -> Result<Option<Error>> {
        let verdicts = self.mover.carry(moves).await?;
        for (own, verdict) in moves.iter().zip(&verdicts) {
            if verdict.is_ok() && own.parcel.copy.properties.priority > Some(0) {
                *self.may_overtake.entry(fingerprint(&own.parcel.copy)).or_default() += 1;
            }
        }
        Ok(verdicts.into_iter().find_map(Result::err))
    }

    pub async fn close(self) -> Result<()> {
        self.side_doors.remove().await
    }
}

/// A hash that a copy still has when it is delivered, although the broker may add a count of returns.
fn fingerprint(message: &Message) -> u64 {
    let properties = &message.properties;
    let headers = properties.headers.as_ref().map_or(0, |headers| headers.hash_without(RETURNS));
    hash_of((message.body(), &properties.message_id, properties.priority, headers))
}
