//! What AMQP can tell about a purge beforehand, and the management API cannot.

use lagomorph_core::Result;
use lagomorph_core::error::AmqpErrorKind;
use lagomorph_core::intervene::Purge;
use lagomorph_core::model::Fields;

use crate::amqp::{Call, Connection, Session};
use crate::channel::Table;
use crate::transfer::occupancy;

impl Connection {
    /// Counts again the queues of a [purge](lagomorph_core::Client::plan_purge) whose counts are seconds old.
    pub fn recount<'a>(&'a self, purge: &'a mut Purge) -> Call<'a, ()> {
        Call::new(async move {
            let session = self.live_session().await?;
            for queue in purge.queues.iter_mut().filter(|queue| !queue.is_current) {
                match occupancy(&session, &queue.name).await {
                    Ok(now) => (queue.ready, queue.is_current) = (Some(now.ready), true),
                    Err(error) if error.amqp_kind() == Some(AmqpErrorKind::AccessRefused) => {}
                    Err(error) => return Err(error),
                }
            }
            Ok(())
        })
    }

    /// Finds out whether this connection's user may purge each queue for which that is unknown. It touches no message.
    pub fn check_rights<'a>(&'a self, purge: &'a mut Purge) -> Call<'a, ()> {
        Call::new(async move {
            let session = self.live_session().await?;
            for queue in purge.queues.iter_mut().filter(|queue| queue.is_allowed.is_none()) {
                queue.is_allowed = Some(may_read(&session, &queue.name).await?);
            }
            Ok(())
        })
    }
}

/// The broker checks a consumer's right before its arguments. So one that is invalid tells of the right, and never starts.
async fn may_read(session: &Session, queue: &str) -> Result<bool> {
    let mut arguments = Fields::default();
    arguments.set("x-priority", "only a check of the right to read");
    let arguments = &Table::from_json(&arguments)?;
    let no_ack = false;
    let attempt = session.ask(|channel| async move { channel.consume(queue, no_ack, arguments).await.map(drop) });
    let Err(refusal) = attempt.await else { return Ok(true) };
    match refusal.amqp_kind() {
        Some(AmqpErrorKind::PreconditionFailed) => Ok(true),
        Some(AmqpErrorKind::AccessRefused) => Ok(false),
        _ => Err(refusal),
    }
}
