//! Asks the broker whether a plan would lose messages.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::change::Action;
use super::object::{ObjectId, ObjectKind as Kind};
use super::plan::Plan;
use crate::api::{DeleteIf, Depth, Queue, QueueType};
use crate::client::Client;
use crate::error::{ApiErrorKind, Result};
use crate::flow::InFlow;

/// A new queue has no statistics for up to ten seconds.
const PATIENCE: u32 = 15;
/// A quorum queue's counts and any queue's consumers are reported every five seconds.
const STALENESS: u32 = 6;

#[derive(Default)]
struct Contents {
    kind: Option<QueueType>,
    depth: Option<Depth>,
    consumers: Option<u64>,
}

impl Contents {
    /// What makes it unsafe to drop the queue's messages and, if it `goes`, its consumers.
    fn danger(&self, goes: bool) -> Option<String> {
        match (self.depth.map(Depth::total), self.consumers) {
            (Some(messages @ 1..), _) => {
                Some(format!("holds {messages} message{}", if messages == 1 { "" } else { "s" }))
            }
            (_, Some(1..)) if goes => Some("has consumers".into()),
            (None, _) => Some("holds an unknown number of messages".into()),
            (_, None) if goes => Some("has an unknown number of consumers".into()),
            _ => None,
        }
    }

    /// Whether waiting could still change the verdict.
    fn is_unsettled(&self, goes: bool, waited: u32) -> bool {
        let is_known_full = self.depth.is_some_and(|depth| depth.total() > 0) || (goes && self.consumers > Some(0));
        let may_be_stale = self.kind != Some(QueueType::Classic) && waited < STALENESS;
        !is_known_full && self.kind != Some(QueueType::Stream) && (self.danger(goes).is_some() || may_be_stale)
    }
}

/// Why the plan must not go ahead without leave to lose data.
pub(super) async fn data_losses(client: &Client<InFlow>, plan: &Plan) -> Result<Vec<String>> {
    let removed = plan.changes.iter().filter(|change| {
        change.object.kind == Kind::Queue && matches!(change.action, Action::Delete | Action::Replace)
    });
    let mut at_risk: BTreeMap<_, _> = plan.tightened.iter().map(|(id, limit)| (id, Some(limit))).collect();
    at_risk.extend(removed.map(|change| (&change.object, None)));
    let mut waited = 0;
    loop {
        let contents = read(client, at_risk.keys().map(|id| id.vhost()).collect()).await?;
        let present = at_risk.iter().filter_map(|(id, limit)| Some((id, limit, contents.get(*id)?)));
        if waited >= PATIENCE
            || !present.clone().any(|(_, limit, contents)| contents.is_unsettled(limit.is_none(), waited))
        {
            let losses = present.filter_map(|(id, limit, contents)| {
                let fate = limit.map_or("would be deleted".into(), |limit| format!("would get {limit}"));
                Some(format!("{id} {}, and {fate} (--allow-data-loss)", contents.danger(limit.is_none())?))
            });
            return Ok(losses.collect());
        }
        client.sleep(Duration::from_secs(1)).await?;
        waited += 1;
    }
}

/// The totals view is the freshest, and only the view with statistics has consumers.
async fn read(client: &Client<InFlow>, vhosts: BTreeSet<&str>) -> Result<BTreeMap<ObjectId, Contents>> {
    let mut contents = BTreeMap::<_, Contents>::new();
    for vhost in vhosts {
        let client = client.vhost(vhost);
        let id = |queue: &Queue| ObjectId::new(Kind::Queue, Some(vhost), &queue.name);
        for queue in client.queues().list().totals().await? {
            contents.insert(id(&queue), Contents { depth: queue.depth(), kind: queue.kind, consumers: None });
        }
        for queue in client.queues().list().columns(["consumers"]).await? {
            contents.entry(id(&queue)).or_default().consumers = queue.consumers;
        }
    }
    Ok(contents)
}

/// Looks once more, and deletes under the broker's own guards where it has them. The answer is why it did not.
pub(super) async fn delete_if_idle(client: &Client<InFlow>, id: &ObjectId) -> Result<Option<String>> {
    let client = client.vhost(id.vhost());
    let Some(queue) = client.queues().get(&id.name).optional().await? else { return Ok(None) };
    let contents =
        Contents { depth: client.queues().depth(&id.name).await?, consumers: queue.consumers, kind: queue.kind };
    if let Some(danger) = contents.danger(true) {
        return Ok(Some(format!("{id} now {danger} (--allow-data-loss)")));
    }
    let deletion = match contents.kind {
        Some(QueueType::Classic) => client.queues().delete_if(&id.name, DeleteIf::EmptyAndUnused),
        _ => client.queues().delete(&id.name),
    };
    match deletion.optional().await {
        Err(error) if error.api_kind() == Some(ApiErrorKind::PreconditionFailed) => {
            Ok(Some(format!("{id} is now in use (--allow-data-loss)")))
        }
        outcome => outcome.map(|_| None),
    }
}
