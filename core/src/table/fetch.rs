//! Gets the objects of each kind, in the shape that its columns read.

use serde::Serialize;
use serde_json::{Value, json};

use super::kind::Kind;
use super::{columns, shovels};
use crate::api::{Counted, Depth, Policy, count_all};
use crate::client::Client;
use crate::error::Result;
use crate::flow::InFlow;
use crate::listing::Reach;
use crate::watch::Activity;

pub(super) async fn objects(client: &Client<InFlow>, kind: Kind, reach: Reach) -> Result<Vec<Value>> {
    let listing = if reach == Reach::Vhost { in_vhost(client, kind).await } else { everywhere(client, kind).await };
    client.naming_a_missing_vhost(reach, listing).await
}

async fn in_vhost(client: &Client<InFlow>, kind: Kind) -> Result<Vec<Value>> {
    Ok(match kind {
        Kind::Queues => queues(client, Reach::Vhost).await?,
        Kind::Exchanges => values(client.exchanges().list().await?),
        Kind::Bindings => explicit(values(client.bindings().list().await?)),
        Kind::Consumers => values(client.consumers().list().await?),
        Kind::Connections => values(client.connections().list_with_newest(Reach::Vhost).await?),
        Kind::Channels => values(client.channels().list().await?),
        Kind::Policies => policies(client.policies().list().await?, client.operator_policies().list().await?),
        Kind::Shovels => shovels::rows(client, Reach::Vhost).await?,
        Kind::Permissions => values(client.permissions().list().await?),
        Kind::Users | Kind::Vhosts | Kind::Nodes => everywhere(client, kind).await?,
    })
}

async fn everywhere(client: &Client<InFlow>, kind: Kind) -> Result<Vec<Value>> {
    Ok(match kind {
        Kind::Queues => queues(client, Reach::AllVhosts).await?,
        Kind::Exchanges => values(client.exchanges().list_all_vhosts().await?),
        Kind::Bindings => explicit(values(client.bindings().list_all_vhosts().await?)),
        Kind::Consumers => values(client.consumers().list_all_vhosts().await?),
        Kind::Connections => values(client.connections().list_with_newest(Reach::AllVhosts).await?),
        Kind::Channels => values(client.channels().list_all_vhosts().await?),
        Kind::Policies => {
            policies(client.policies().list_all_vhosts().await?, client.operator_policies().list_all_vhosts().await?)
        }
        Kind::Shovels => shovels::rows(client, Reach::AllVhosts).await?,
        Kind::Permissions => values(client.permissions().list_all_vhosts().await?),
        Kind::Users => values(client.users().list().await?),
        Kind::Vhosts => values(client.vhosts().list().await?),
        Kind::Nodes => values(client.nodes().list().await?),
    })
}

fn values(objects: Vec<impl Serialize>) -> Vec<Value> {
    objects.iter().map(|object| json!(object)).collect()
}

/// The broker lists a binding of every queue to the default exchange, which nobody has made.
fn explicit(mut bindings: Vec<Value>) -> Vec<Value> {
    bindings.retain(|binding| binding["source"] != "");
    bindings
}

fn policies(usual: Vec<Policy>, of_operators: Vec<Policy>) -> Vec<Value> {
    let mut all = Vec::new();
    for (policies, is_operator) in [(usual, false), (of_operators, true)] {
        for mut policy in values(policies) {
            policy["operator"] = is_operator.into();
            all.push(policy);
        }
    }
    all
}

async fn queues(client: &Client<InFlow>, reach: Reach) -> Result<Vec<Value>> {
    let fields = Vec::from_iter(columns::QUEUES.iter().map(|column| column.path));
    Ok(count_all(client, reach, &fields).await?.into_iter().map(queue).collect())
}

fn queue(Counted { count, totals, statistics }: Counted) -> Value {
    let mut queue = serde_json::Map::new();
    // The totals are the newer view, so they have the last word.
    for view in [statistics, totals].into_iter().flatten() {
        if let Value::Object(fields) = json!(view) {
            queue.extend(fields.into_iter().filter(|(_, value)| !value.is_null()));
        }
    }
    let mut queue = Value::Object(queue);
    queue["messages"] = count.depth.map(Depth::total).or(count.retained).into();
    let activity = Activity::of(count);
    queue["messages_ready"] = activity.ready.into();
    queue["messages_unacknowledged"] = activity.unacknowledged.into();
    queue["rate_in"] = activity.rate_in.into();
    queue["rate_out"] = activity.rate_out.into();
    queue["rate_redelivered"] = activity.rate_redelivered.into();
    queue
}
