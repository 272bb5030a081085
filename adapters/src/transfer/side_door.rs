//! Exchanges that lead to one queue whatever a message's key, so that a copy can keep that.

use std::collections::HashMap;
use std::sync::Arc;

use lagomorph_core::Result;
use lagomorph_core::api::{Binding, ExchangeDefinition};
use lagomorph_core::dead_letter::PRIVATE_TO;
use lagomorph_core::declare::Exchange;
use lagomorph_core::error::AmqpErrorKind;

use super::mover::survivable;
use crate::amqp::delivery::stand_in_for;
use crate::amqp::{Message, Route, Session};
use crate::channel::hash_of;

/// The fanout exchanges of one queue: one for each exchange that its messages came through, which its name records.
///
/// The names are the same in every run, so the next run takes over and removes what a killed one has left.
pub(crate) struct SideDoors {
    session: Arc<Session>,
    /// The queue that the messages are taken from. Runs on different ones share no door.
    source: String,
    queue: String,
    tried: HashMap<String, Door>,
    /// Whether the user may make each door that was only asked about.
    foreseen: HashMap<String, bool>,
}

#[derive(Clone, Copy, PartialEq)]
enum Door {
    Open,
    /// It was made, and another run may have removed it since.
    InDoubt,
    Refused,
}

impl SideDoors {
    /// The doors by which a queue's own messages return to it.
    pub fn new(session: Arc<Session>, queue: &str) -> Self {
        Self::between(session, queue, queue)
    }

    /// The doors by which the messages of `source` enter `queue`.
    pub fn between(session: Arc<Session>, source: &str, queue: &str) -> Self {
        Self {
            session,
            source: source.to_owned(),
            queue: queue.to_owned(),
            tried: HashMap::new(),
            foreseen: HashMap::new(),
        }
    }

    /// The door for messages that came through this exchange, or `None` if the user may not make it.
    pub async fn open(&mut self, came_through: &[u8]) -> Result<Option<String>> {
        let name = self.name_for(came_through);
        let door = match self.tried.get(&name) {
            None | Some(Door::InDoubt) => match survivable(self.declare(&name).await)? {
                Ok(()) => Door::Open,
                Err(_) => Door::Refused,
            },
            Some(known) => *known,
        };
        self.tried.insert(name.clone(), door);
        Ok((door == Door::Open).then_some(name))
    }

    /// What [`open`](Self::open) would answer, with nothing made.
    pub async fn foresee(&mut self, came_through: &[u8]) -> Result<Option<String>> {
        let name = self.name_for(came_through);
        let is_allowed = match self.foreseen.get(&name) {
            Some(known) => *known,
            None => self.has_rights_to(&stand_in_for(came_through, fastrand::u64(..))).await?,
        };
        self.foreseen.insert(name.clone(), is_allowed);
        Ok(is_allowed.then_some(name))
    }

    /// The broker checks a right before it looks for the exchange, so one that does not exist serves to try each.
    async fn has_rights_to(&self, absent: &str) -> Result<bool> {
        let binding = Binding::to_queue(absent, &self.queue);
        let answers = [
            delete(&self.session, absent).await?,
            survivable(self.session.ask(|channel| async move { channel.bind(&binding).await }).await)?,
            survivable(self.session.publish(Route::mandatory(absent, ""), &[Message::default()]).await)?,
        ];
        let mut refusals = answers.into_iter().filter_map(Result::err);
        Ok(refusals.all(|refusal| refusal.amqp_kind() != Some(AmqpErrorKind::AccessRefused)))
    }

    fn name_for(&self, came_through: &[u8]) -> String {
        stand_in_for(came_through, hash_of((&self.source, &self.queue)))
    }

    async fn declare(&self, name: &str) -> Result<()> {
        // It is its own alternate, or else a policy could give it one that takes a copy elsewhere and confirms it.
        let exchange = Exchange::fanout(name).auto_delete().argument("alternate-exchange", name);
        let exchange = exchange.argument(PRIVATE_TO, self.source.as_str());
        let binding = Binding::to_queue(name, &self.queue);
        let declaring = self.session.ask(|channel| async move {
            channel.declare_exchange(&ExchangeDefinition::from(&exchange)).await?;
            channel.bind(&binding).await
        });
        declaring.await
    }

    /// Has the doors that were open declared again when they are next used.
    pub fn doubt(&mut self) {
        for door in self.tried.values_mut().filter(|door| **door == Door::Open) {
            *door = Door::InDoubt;
        }
    }

    pub async fn remove(&self) -> Result<()> {
        Self::remove_named(&self.session, self.tried.keys()).await
    }

    /// Removes these doors, whichever run has made them.
    pub async fn remove_named(session: &Session, names: impl Iterator<Item = &String>) -> Result<()> {
        for name in names {
            // A user who could not make it cannot remove it either.
            drop(delete(session, name).await?);
        }
        Ok(())
    }
}

/// The outer error is a lost connection.
async fn delete(session: &Session, name: &str) -> Result<Result<()>> {
    let if_unused = false;
    survivable(session.ask(|channel| async move { channel.delete_exchange(name, if_unused).await }).await)
}
