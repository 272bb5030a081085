//! Reads afresh the vhosts that a plan changes. Its snapshot may be old, and lacks the exclusive queues.

use std::collections::BTreeSet;

use super::routes::spread;
use super::shovel::Shovel;
use crate::api::{Binding, Exchange, Policy, Queue};
use crate::capture::permitted;
use crate::client::Client;
use crate::error::Result;
use crate::flow::InFlow;
use crate::model::ObjectKind as Kind;
use crate::provision::delta::Delta;
use crate::provision::step::{Step, StepKind};

/// What one vhost has.
#[derive(Default)]
pub(super) struct Survey {
    pub vhost: String,
    pub queues: Vec<Queue>,
    pub exchanges: Vec<Exchange>,
    pub bindings: Vec<Binding>,
    pub policies: Vec<Policy>,
    pub operator_policies: Vec<Policy>,
}

/// The vhosts in which the steps can do harm, and all that shovels join to them.
pub(super) fn vhosts_at_stake(delta: &Delta, steps: &[Step]) -> BTreeSet<String> {
    let mut vhosts = BTreeSet::new();
    let mut changed_shovels = BTreeSet::new();
    for step in steps {
        let id = &step.object;
        let is_removal = step.is_deletion() && id.is_queue_or_exchange();
        if is_removal || step.kind == StepKind::Migrate || id.is_policy() || id.kind == Kind::Binding {
            vhosts.insert(id.vhost().to_owned());
        } else if id.is_shovel() {
            changed_shovels.insert(id);
        }
    }
    let mut shovels = Vec::new();
    for object in delta.before.objects.shovels().chain(delta.after.shovels()) {
        let Some(shovel) = object.as_shovel().and_then(|parameter| Shovel::read(parameter, delta)) else { continue };
        if changed_shovels.contains(&object.id()) {
            vhosts.insert(shovel.source.vhost().to_owned());
        }
        shovels.push(shovel);
    }
    spread(vhosts, |vhost| {
        let joining = shovels.iter().map(Shovel::vhosts).filter(|ends| ends.contains(&vhost.as_str()));
        joining.flatten().map(str::to_owned).collect()
    })
}

impl Survey {
    /// A vhost that does not exist yet has nothing. Nor has one that is closed to the user, so no message is safe there.
    pub async fn read(client: &Client<InFlow>, vhost: String) -> Result<Self> {
        let client = client.vhost(&vhost);
        let Ok(Some(exchanges)) = permitted(client.exchanges().list().disable_stats().all().optional().await)? else {
            return Ok(Self { vhost, ..Self::default() });
        };
        let mut queues = client.queues().list().disable_stats().await?;
        let mut bindings = client.bindings().list().await?;
        // Every queue has a binding from the default exchange, so those show a queue that the other listing missed.
        let listed: BTreeSet<String> = queues.iter().map(|queue| queue.name.clone()).collect();
        for binding in bindings.iter().filter(|binding| binding.source.is_empty()) {
            if !listed.contains(&binding.destination) {
                queues.extend(client.queues().get(&binding.destination).optional().await?);
            }
        }
        bindings.retain(|binding| !binding.source.is_empty());
        let policies = client.policies().list().await?;
        let operator_policies = client.operator_policies().list().await?;
        Ok(Self { vhost, queues, exchanges, bindings, policies, operator_policies })
    }
}
