//! Rebuilds an export from listings, for a user who may not ask for one.

use std::collections::BTreeSet;

use super::missing::Gaps;
use crate::api::{
    Binding, Definitions, DestinationType, Exchange, ExchangeDefinition, Fields, Overview, Parameter, Queue,
    QueueDefinition,
};
use crate::client::Client;
use crate::error::Result;
use crate::flow::InFlow;
use crate::model::Gap;
use crate::rules::built_in;

/// What a user could read, and what they could not.
pub(crate) struct Readable {
    pub definitions: Definitions,
    pub missing: Vec<Gap>,
}

impl Readable {
    pub async fn from_listings(
        client: &Client<InFlow>,
        overview: &Overview,
        queues: Vec<Queue>,
        exchanges: Vec<Exchange>,
    ) -> Result<Self> {
        let mut gaps = Gaps::default();
        let mut definitions = Definitions {
            rabbit_version: Some(overview.rabbitmq_version.clone()),
            vhosts: gaps.read("vhosts", client.vhosts().list().await)?,
            users: gaps.read("users", client.users().list().await)?,
            permissions: gaps.read("permissions", client.permissions().list_all_vhosts().await)?,
            topic_permissions: gaps.read("topic_permissions", client.topic_permissions().list_all_vhosts().await)?,
            parameters: gaps.read("parameters", client.parameters().list_all_vhosts().await)?,
            global_parameters: gaps.read("global_parameters", client.global_parameters().list().await)?,
            policies: gaps.read("policies", client.policies().list_all_vhosts().await)?,
            bindings: gaps.read("bindings", client.bindings().list_all_vhosts().await)?,
            ..Definitions::default()
        };
        if gaps.lacks("parameters") {
            definitions.parameters = parameters_with_own_routes(client, &mut gaps).await?;
        }
        let tags = client.users().current().await?.tags;
        if !tags.iter().any(|tag| tag == "monitoring" || tag == "administrator") {
            gaps.note("vhosts", "without the `monitoring` tag, a user sees only the vhosts that they may enter");
        }
        gaps.note_closed_vhosts(&definitions.vhosts, &exchanges);

        for vhost in &mut definitions.vhosts {
            // Statistics and the state of each node.
            vhost.extra = Fields::default();
        }
        definitions.exchanges = exchanges.into_iter().filter_map(exported_exchange).collect();
        definitions.queues = queues.into_iter().filter_map(exported_queue).collect();
        keep_exported_bindings(&mut definitions.bindings, &definitions.queues);
        Ok(Self { definitions, missing: gaps.0 })
    }
}

/// Operator policies and vhost limits, which an export holds as parameters.
async fn parameters_with_own_routes(client: &Client<InFlow>, gaps: &mut Gaps) -> Result<Vec<Parameter>> {
    let policies = gaps.read("operator_policies", client.operator_policies().list_all_vhosts().await)?;
    let limits = gaps.read("parameters", client.vhost_limits().list_all_vhosts().await)?;
    let policies = policies.iter().map(Parameter::of_operator_policy);
    let limits = limits.into_iter().map(|set| Parameter {
        vhost: Some(set.vhost),
        ..Parameter::new(Parameter::VHOST_LIMITS, "limits", set.value)
    });
    Ok(policies.chain(limits).collect())
}

pub(crate) fn exported_exchange(exchange: Exchange) -> Option<ExchangeDefinition> {
    let Exchange { name, vhost, kind, durable, auto_delete, internal, arguments, .. } = exchange;
    if name.is_empty() || built_in::is_reserved(&name) {
        return None;
    }
    Some(ExchangeDefinition {
        vhost,
        durable: durable != Some(false),
        auto_delete: auto_delete == Some(true),
        internal: internal == Some(true),
        arguments,
        ..ExchangeDefinition::new(name, kind?)
    })
}

fn exported_queue(queue: Queue) -> Option<QueueDefinition> {
    let Queue { name, vhost, kind, durable, auto_delete, exclusive, mut arguments, .. } = queue;
    if let Some(kind) = kind {
        arguments.set("x-queue-type", kind.as_str());
    }
    if exclusive == Some(true) {
        return None;
    }
    Some(QueueDefinition {
        vhost,
        durable: durable != Some(false),
        auto_delete: auto_delete == Some(true),
        arguments,
        ..QueueDefinition::new(name)
    })
}

fn keep_exported_bindings(bindings: &mut Vec<Binding>, queues: &[QueueDefinition]) {
    let queues: BTreeSet<_> = queues.iter().map(|queue| (&queue.vhost, &queue.name)).collect();
    bindings.retain_mut(|binding| {
        binding.properties_key = None;
        let to_queue = binding.destination_type == DestinationType::Queue;
        !binding.source.is_empty() && (!to_queue || queues.contains(&(&binding.vhost, &binding.destination)))
    });
}
