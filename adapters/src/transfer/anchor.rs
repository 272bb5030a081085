//! Holding messages for longer than their queue's consumer timeout.
//!
//! The broker times a channel by the oldest message that it holds, with the timeout of that message's queue. So a
//! channel first takes an empty message, its anchor, from a private queue whose timeout is very long.

use std::sync::Arc;
use std::time::Duration;

use lagomorph_core::Result;
use lagomorph_core::api::NewQueue;
use lagomorph_core::dead_letter::Survey;
use lagomorph_core::error::AmqpErrorKind;
use lagomorph_core::rules::keys::CONSUMER_TIMEOUT;

use super::occupancy::pause;
use crate::amqp::delivery::STAND_IN;
use crate::amqp::{Message, Route, Session};
use crate::channel::{Channel, Consumer, Table};

/// About seven weeks.
const LONG_TIMEOUT_MILLISECONDS: u32 = u32::MAX;
/// What a node has unless its configuration says otherwise, which no API shows.
const USUAL_TIMEOUT: Duration = Duration::from_secs(30 * 60);

/// Anchors the channels of one run.
pub(crate) struct Anchors {
    session: Arc<Session>,
    /// During an alarm the broker reads nothing more from a connection that has published, not even acknowledgements.
    publisher: Session,
    /// The private queue. It goes with its last consumer, or with the connection.
    queue: String,
    /// A policy's shorter timeout beats the queue's own. The node's timeout then serves better, and it applies to a
    /// message whose queue is gone.
    is_overruled: bool,
}

impl Anchors {
    pub fn new(session: Arc<Session>, publisher: Session, survey: &dyn Survey) -> Self {
        let queue = private_name();
        let is_overruled = survey.consumer_timeout_by_policy(&queue).is_some_and(|timeout| timeout < USUAL_TIMEOUT);
        Self { session, publisher, queue, is_overruled }
    }

    /// Anchors a channel that holds nothing yet. The consumer must be kept with it. A refusal may close the channel.
    pub(super) async fn anchor(&self, channel: &Channel) -> Result<Option<Consumer>> {
        let queue = if self.is_overruled { private_name() } else { self.queue.clone() };
        let blocked = async {
            while !self.publisher.link.is_blocked() {
                pause().await;
            }
            Err(AmqpErrorKind::Timeout.because("the broker blocks publishers"))
        };
        let consumer = self.session.in_time(smol::future::or(self.take_from(&queue, channel), blocked)).await?;
        Ok(Some(consumer).filter(|_| !self.is_overruled))
    }

    async fn take_from(&self, queue: &str, channel: &Channel) -> Result<Consumer> {
        let definition = NewQueue::classic(queue)
            .transient()
            .auto_delete()
            .argument(CONSUMER_TIMEOUT.argument, LONG_TIMEOUT_MILLISECONDS)
            // A policy could otherwise have an anchor expire into a real dead-letter queue.
            .dead_letter_exchange("")
            .dead_letter_routing_key(format!("{queue}.nowhere"));
        let exclusive = true;
        self.session.create_queue(&definition.into(), exclusive).await?;
        channel.set_prefetch(1).await?;
        let no_ack = false;
        let mut consumer = channel.consume(queue, no_ack, &Table::default()).await?;
        self.publisher.publish(Route::mandatory("", queue), &[Message::default()]).await?;
        consumer.next().await?;
        Ok(consumer)
    }
}

/// The rights that renewing takes cover this name too.
fn private_name() -> String {
    format!("{STAND_IN}anchor.{:016x}", fastrand::u64(..))
}
