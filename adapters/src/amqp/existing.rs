//! What an existing queue is like. AMQP cannot ask, but the broker's refusals tell.

use lagomorph_core::Result;
use lagomorph_core::api::QueueDefinition;
use lagomorph_core::declare::Queue;
use lagomorph_core::error::{AmqpErrorKind, Mismatch};
use lagomorph_core::rules::QueueKind;

use super::delivery::STREAM_OFFSET;
use super::errors::is_cut_off;
use super::session::Session;
use crate::channel::{FieldValue, Table};

/// The broker compares fewer properties than this.
const MOST_DIFFERENCES: usize = 24;

impl Session {
    /// The kind of a queue that exists, whatever its value says. A quorum queue may pass for [`QueueKind::Other`].
    pub(crate) async fn kind_of(&self, queue: &Queue) -> Result<QueueKind> {
        if queue.name.is_empty() {
            return Ok(QueueKind::Classic);
        }
        // The broker logs each refusal as an error, so the guess that needs none comes first.
        let declared = QueueDefinition::from(queue);
        if !queue.no_declare && self.create_queue(&declared, queue.exclusive).await.is_ok() {
            return Ok(declared.arguments.text("x-queue-type").map_or(QueueKind::Other, QueueKind::named));
        }
        self.probe_kind(&queue.name).await
    }

    /// Only a stream takes a consumer with an offset. Any other queue refuses it, and names its type.
    async fn probe_kind(&self, queue: &str) -> Result<QueueKind> {
        let mut arguments = Table::default();
        arguments.insert(STREAM_OFFSET, &FieldValue::text("next"))?;
        let channel = self.channel().await?;
        self.in_time(channel.set_prefetch(1)).await?;
        match self.in_time(channel.consume(queue, false, &arguments)).await {
            Ok(_consumer) => Ok(QueueKind::Stream),
            Err(refusal) if refusal.mismatch() == Some(&Mismatch::ClassicQueue) => Ok(QueueKind::Classic),
            Err(refusal) if refusal.amqp_kind() == Some(AmqpErrorKind::PreconditionFailed) => Ok(QueueKind::Other),
            Err(error) => Err(error),
        }
    }

    /// The declaration that an existing queue really has. `None` if the broker will not tell.
    ///
    /// A refused declaration names one argument that differs, with its value. So the guess is corrected until the
    /// broker accepts it, and a refusal that was misread does no harm.
    pub(crate) async fn existing_queue(&self, queue: &Queue) -> Result<Option<QueueDefinition>> {
        // This fails if the queue is missing, which the first guess would otherwise create.
        self.counts(&queue.name).await?;
        let mut guess = QueueDefinition::from(queue);
        for _ in 0..MOST_DIFFERENCES {
            let refusal = match self.create_queue(&guess, queue.exclusive).await {
                Ok(_) => return Ok(Some(guess)),
                Err(error) if is_cut_off(&error) => return Err(error),
                Err(refusal) => refusal,
            };
            let Some(Mismatch::Property { name, current }) = refusal.mismatch() else { break };
            match name.as_str() {
                "durable" => guess.durable = !guess.durable,
                "auto_delete" => guess.auto_delete = !guess.auto_delete,
                argument if current.is_null() => drop(guess.arguments.remove(argument)),
                argument => guess.arguments.set(argument, current.clone()),
            }
        }
        Ok(None)
    }
}
