//! Taking messages to their queues: those that clients publish, and dead letters.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use lagomorph_core::Result;
use lagomorph_core::error::{AmqpErrorKind as Kind, Mismatch};
use lagomorph_core::rules::{Death, Sender};

use super::state::Vhost;
use crate::channel::{DIRECT_REPLY_TO, Publish, ShortBytes, Verdict, escaped};
use crate::links::memory::machine::ids::{ChannelId, QueueId};
use crate::links::memory::machine::letter::Letter;
use crate::links::memory::machine::queue::{Departure, Stranded};
use crate::links::memory::machine::refusal::{Object, mismatch};

/// How long RabbitMQ waits before it tries a stranded dead letter again.
const STRANDED_FOR: Duration = Duration::from_secs(180);

impl Vhost {
    pub fn publish(&mut self, channel: ChannelId, message: &Publish<'_>) -> Result<Verdict> {
        let exchange = escaped(message.exchange.as_bytes());
        if !exchange.is_empty() && self.exchange_named(&exchange)?.definition.internal {
            let object = Object::Exchange(&exchange);
            return Err(
                Kind::AccessRefused.because(format_args!("{object} is internal, and takes no client's message"))
            );
        }
        let mut letter = Letter::new(message)?;
        self.check_user_id(channel, &letter)?;
        if letter.properties.reply_to.as_ref().and_then(ShortBytes::as_str) == Some(DIRECT_REPLY_TO) {
            letter.properties.reply_to = Some(self.reply_address(channel)?);
        }

        let queues = self.route(&letter)?;
        // A reply counts as routed even if nobody waits for it any more.
        let is_a_reply = exchange.is_empty() && message.routing_key.as_bytes().starts_with(DIRECT_REPLY_TO.as_bytes());
        if queues.is_empty() && message.mandatory && !is_a_reply {
            return Ok(Verdict::Returned);
        }
        let letter = Arc::new(letter);
        let mut verdict = Verdict::Confirmed;
        for queue in queues {
            if !self.offer(queue, &letter, Sender::Publisher) {
                verdict = Verdict::Nacked;
            }
        }
        Ok(verdict)
    }

    fn check_user_id(&self, channel: ChannelId, letter: &Letter) -> Result<()> {
        let Some(claimed) = &letter.properties.user_id else { return Ok(()) };
        let connection = self.connection_of(channel).and_then(|id| self.connections.get(&id));
        if connection.is_some_and(|connection| connection.user.as_bytes() == claimed.as_bytes()) {
            return Ok(());
        }
        let words = format_args!("the message's `user_id` is {claimed:?}, and the connection is another user's");
        Err(mismatch(Kind::PreconditionFailed, words, Mismatch::UserId))
    }

    fn reply_address(&self, channel: ChannelId) -> Result<ShortBytes> {
        match self.reply_queue_of(channel) {
            Some(queue) => ShortBytes::new(queue.name()),
            None => Err(Kind::PreconditionFailed.because("a direct reply is asked for, and the channel consumes none")),
        }
    }

    fn route(&self, letter: &Letter) -> Result<BTreeSet<QueueId>> {
        let exchange = escaped(letter.exchange.as_bytes());
        if exchange.is_empty() {
            return Ok(letter
                .keys()
                .filter_map(|key| self.queue_ids.get(str::from_utf8(key).ok()?))
                .copied()
                .collect());
        }
        self.exchanges.route(&exchange, letter)
    }

    fn offer(&mut self, queue: QueueId, letter: &Arc<Letter>, sender: Sender) -> bool {
        self.change(queue, |queue, turn| queue.offer(letter.clone(), sender, turn)).unwrap_or(false)
    }

    /// Takes each message that has left a queue to where it goes, and then those that leave because of that.
    pub(super) fn follow_departures(&mut self) {
        while let Some(departure) = self.turn.departures.pop_front() {
            match departure {
                Departure::Sent { from, kind, entry, consumer } => self.deliver(from, kind, entry, consumer),
                Departure::Died { from, letter, death } => self.dead_letter(from, letter, death),
            }
        }
    }

    fn dead_letter(&mut self, from: QueueId, letter: Arc<Letter>, death: Death) {
        let Some(queue) = self.queues.get(&from) else { return };
        let Some(route) = queue.behaviour().dead_letter else { return };
        match Arc::unwrap_or_clone(letter).dead_lettered(queue.name(), death, route, self.turn.now) {
            Ok(letter) => self.forward(from, Stranded { letter: Arc::new(letter), served: BTreeSet::new() }),
            Err(error) => tracing::warn!(queue = queue.name(), %error, "a dead letter is dropped"),
        }
    }

    /// Offers a dead letter to the targets that lack it. Unless all take it, it is lost, or else its queue keeps it.
    pub(super) fn forward(&mut self, from: QueueId, mut dead: Stranded) {
        let Some(source) = self.queues.get(&from) else { return };
        let behaviour = source.behaviour();
        let (sender, is_kept) = (behaviour.as_sender(), behaviour.at_least_once);
        let mut targets = self.route(&dead.letter).unwrap_or_else(|error| {
            tracing::warn!(queue = source.name(), %error, "a dead letter cannot be routed");
            BTreeSet::new()
        });
        targets.retain(|id| self.queues.get(id).is_some_and(|target| !dead.letter.would_cycle_in(target.name())));
        for &target in &targets {
            if !dead.served.contains(&target) && self.offer(target, &dead.letter, sender) {
                dead.served.insert(target);
            }
        }
        if is_kept && (dead.served.is_empty() || !targets.is_subset(&dead.served)) {
            // While the clock jumps, one more try at the end of the jump stands for all those on the way.
            let retry_at = self.turn.now.saturating_add(STRANDED_FOR).max(self.present);
            self.change(from, |queue, _| queue.stranded.add(dead, retry_at));
        }
    }
}
