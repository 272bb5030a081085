//! Whether a consumer is subscribed, for whoever must know or wait.

use std::fmt;
use std::sync::{Arc, Mutex};

use event_listener::Event;
use lagomorph_core::error::AmqpErrorKind;

use crate::amqp::Call;
use crate::channel::Channel;
use crate::lock::lock;

/// Whether a server, a subscription or a consumer is taking messages. It is not during an outage. Clones share it.
#[derive(Clone, Default)]
pub struct Readiness(Arc<Shared>);

#[derive(Default)]
struct Shared {
    phase: Mutex<Phase>,
    changed: Event,
}

#[derive(Default)]
enum Phase {
    #[default]
    Subscribing,
    Subscribed(Channel),
    Ended,
}

/// The consumer's end of a [`Readiness`]. Dropping its last clone says that the consumer will not be ready again.
#[derive(Clone, Default)]
pub(super) struct Reporter(Arc<EndsWhenDropped>);

#[derive(Default)]
struct EndsWhenDropped {
    readiness: Readiness,
}

impl Readiness {
    /// Whether its queue is declared and bound, and is being consumed.
    pub fn is_ready(&self) -> bool {
        matches!(&*lock(&self.0.phase), Phase::Subscribed(channel) if channel.is_open())
    }

    /// Waits until it is ready, and fails if it has ended for good.
    pub fn wait(&self) -> Call<'static, ()> {
        let readiness = self.clone();
        Call::new(async move {
            loop {
                let change = readiness.0.changed.listen();
                if readiness.is_ready() {
                    return Ok(());
                }
                if matches!(*lock(&readiness.0.phase), Phase::Ended) {
                    return Err(AmqpErrorKind::Closed.because("it has stopped consuming, and will not be ready again"));
                }
                change.await;
            }
        })
    }

    fn enter(&self, phase: Phase) {
        *lock(&self.0.phase) = phase;
        self.0.changed.notify(usize::MAX);
    }
}

impl Reporter {
    pub fn readiness(&self) -> Readiness {
        self.0.readiness.clone()
    }

    pub fn subscribing(&self) {
        self.0.readiness.enter(Phase::Subscribing);
    }

    pub fn subscribed(&self, channel: &Channel) {
        self.0.readiness.enter(Phase::Subscribed(channel.clone()));
    }

    pub fn ended(&self) {
        self.0.readiness.enter(Phase::Ended);
    }
}

impl Drop for EndsWhenDropped {
    fn drop(&mut self) {
        self.readiness.enter(Phase::Ended);
    }
}

impl fmt::Debug for Readiness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Readiness").field("is_ready", &self.is_ready()).finish()
    }
}
