//! The tap: a queue that gets the broker's trace of each publish through the default exchange.
//!
//! A trace holds the whole message, so it both names a publisher and rescues what was sent while the queue was missing.
//!
//! A trace does not say whether the queue was there, so its route must. The requests straight behind the declaration switch
//! traces from the tap to the tail. A channel handles one publish at a time, so only its first trace in the tail can be of
//! a publish that looked for the queue before the declaration. Where the switch was not made, the tap is compared with
//! what the queue holds.

use std::time::Duration;

use super::state::{Attempt, NodeClient, Run};
use crate::error::Result;
use crate::migrate::amqp::{Amqp, Arrivals, Switch, Traces};
use crate::model::Binding;
use crate::transport::AsyncTransport;

const TRACES: &str = "amq.rabbitmq.trace";
/// A trace's key ends in the name of the exchange, which is empty for the default one.
const BY_NAME: &str = "publish.";
/// The argument of a binding that says on which node migrations have turned tracing on. The last to go turns it off.
const STARTED_ON: &str = "x-lagomorph-started-tracing-on";
/// The key of such a binding. No trace has it, so that the one binding with [`BY_NAME`] decides where traces go.
const NO_TRACE: &str = "none";
/// A client that publishes by name less often than this counts as silent, and is left to the fence and the tap.
pub(super) const LISTENING: Duration = Duration::from_millis(1500);

impl<X: AsyncTransport, A: Amqp> Run<'_, X, A> {
    pub async fn start_tap(&mut self) -> Attempt<()> {
        self.take_turn().await?;
        let work = self.start_tracing().await;
        self.end_turn(work).await
    }

    pub async fn stop_tap(&mut self) -> Attempt<()> {
        let all = self.courier.bindings().list_from_exchange(TRACES).await?;
        if !all.iter().any(|binding| self.is_own_tap(binding)) {
            return Ok(());
        }
        self.take_turn().await?;
        let work = self.stop_tracing().await;
        self.end_turn(work).await
    }

    pub fn switch_to_tail(&self) -> Switch {
        Switch { on: traces_to(&self.scaffold.tail), off: traces_to(&self.scaffold.tap) }
    }

    /// If the tap has outlasted the gap, this puts what the queue has got since behind the backlog, and tells what that was.
    ///
    /// Each of those must have left a trace, or else it would pass for an equal message from the gap.
    pub async fn take_traced_arrivals(&mut self) -> Result<Arrivals> {
        let queue = self.record.from.name.clone();
        if !self.is_tap_on_everywhere().await? || self.look(&queue).await?.is_none() {
            return Ok(Arrivals::default());
        }
        self.amqp.take_arrivals(&queue, &self.scaffold.backlog).await
    }

    async fn is_tap_on_everywhere(&mut self) -> Result<bool> {
        let bindings = self.courier.bindings().list_from_exchange(TRACES).await?;
        let is_bound = bindings.iter().any(|own| own.destination == self.scaffold.tap && own.routing_key == BY_NAME);
        if !is_bound || !self.nodes.are_all_tapped() {
            return Ok(false);
        }
        for NodeClient { client, .. } in &self.nodes.tapped {
            if client.vhosts().get(client.vhost_name()).await?.extra["tracing"] != true {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Puts behind the backlog whatever may have been published while the queue was missing.
    pub async fn rescue_from_tap(&mut self, arrived: Arrivals) -> Result<()> {
        self.rescue(&self.scaffold.tap.clone(), Traces::AllBut(arrived)).await?;
        self.rescue(&self.scaffold.tail.clone(), Traces::FirstOfEachChannel).await
    }

    pub async fn rescue(&mut self, from: &str, traces: Traces) -> Result<()> {
        self.tally.rescued += self.amqp.rescue(from, traces, &self.record.from.name, &self.scaffold.backlog).await?;
        Ok(())
    }

    fn is_own_tap(&self, binding: &Binding) -> bool {
        binding.destination == self.scaffold.tap || binding.destination == self.scaffold.tail
    }

    async fn start_tracing(&mut self) -> Result<()> {
        self.courier.bindings().declare(&traces_to(&self.scaffold.tap)).await?;
        let all = self.courier.bindings().list_from_exchange(TRACES).await?;
        for NodeClient { name, client } in &self.nodes.tapped {
            let vhost = client.vhosts().get(client.vhost_name()).await?;
            let is_tracing = vhost.extra["tracing"] == true;
            if !is_tracing || all.iter().any(|own| started_on(own) == Some(name)) {
                let note = Binding::to_queue(TRACES, &self.scaffold.tap).routing_key(NO_TRACE);
                self.courier.bindings().declare(&note.argument(STARTED_ON, name.as_str())).await?;
            }
            if !is_tracing {
                client.vhosts().put_with_tracing(&vhost, Some(true)).await?;
            }
        }
        Ok(())
    }

    async fn stop_tracing(&mut self) -> Result<()> {
        let all = self.courier.bindings().list_from_exchange(TRACES).await?;
        let (own, others): (Vec<_>, Vec<_>) = all.iter().partition(|binding| self.is_own_tap(binding));
        for NodeClient { name, client } in &self.nodes.tapped {
            let needs_it = |binding: &&Binding| started_on(binding) == Some(name);
            if own.iter().any(needs_it) && !others.iter().any(needs_it) {
                let vhost = client.vhosts().get(client.vhost_name()).await?;
                client.vhosts().put_with_tracing(&vhost, Some(false)).await?;
            }
        }
        for binding in own {
            if let Some(node) = started_on(binding).filter(|node| self.nodes.untapped.iter().any(|own| own == node)) {
                self.still_tracing.insert(node.into());
            }
            self.courier.bindings().remove(binding).await?;
        }
        Ok(())
    }
}

fn traces_to(queue: &str) -> Binding {
    Binding::to_queue(TRACES, queue).routing_key(BY_NAME)
}

fn started_on(binding: &Binding) -> Option<&str> {
    binding.arguments.text(STARTED_ON)
}
