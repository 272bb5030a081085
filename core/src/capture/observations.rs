//! What a capture records beside the definitions: the types, policies and replicas that the broker reports.

use serde::{Deserialize, Serialize};

use crate::api::{AppliedPolicy, Exchange, Queue, QueueType};
use crate::model::{LinkUsers, Parameter};
use crate::version::Version;

/// What a broker reports about its queues and exchanges. It holds no counts, which would differ each time.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Observations {
    /// Every queue, with the exclusive ones.
    pub queues: Vec<QueueObservation>,
    /// Every exchange, with the built-in ones.
    pub exchanges: Vec<ExchangeObservation>,
    /// Every shovel and upstream whose URIs name a user.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<LinkObservation>,
}

/// Who one shovel or upstream logs in as.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LinkObservation {
    /// The vhost.
    pub vhost: String,
    /// The parameter's component.
    pub component: String,
    /// The parameter's name.
    pub name: String,
    /// The users, without their names.
    pub users: LinkUsers,
}

impl LinkObservation {
    pub(super) fn of(parameter: &Parameter) -> Option<Self> {
        let users = Some(LinkUsers::of(&parameter.value)).filter(|users| !users.is_empty())?;
        let Parameter { component, name, .. } = parameter.clone();
        Some(Self { vhost: parameter.vhost_name().into(), component, name, users })
    }
}

/// What a broker reports about one queue.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct QueueObservation {
    /// The vhost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vhost: Option<String>,
    /// The name.
    pub name: String,
    /// The type.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<QueueType>,
    /// Whether it belongs to one connection, which keeps it out of the definitions.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub exclusive: bool,
    /// The policy that applies.
    #[serde(default, skip_serializing_if = "AppliedPolicy::is_unknown")]
    pub policy: AppliedPolicy,
    /// The operator policy that applies. RabbitMQ 3.13 does not say.
    #[serde(default, skip_serializing_if = "AppliedPolicy::is_unknown")]
    pub operator_policy: AppliedPolicy,
    /// The nodes that hold a replica.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub members: Option<Vec<String>>,
    /// The members that are running.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub online: Option<Vec<String>>,
}

/// What a broker reports about one exchange.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ExchangeObservation {
    /// The vhost.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub vhost: Option<String>,
    /// The name.
    pub name: String,
    /// The policy that applies.
    #[serde(default, skip_serializing_if = "AppliedPolicy::is_unknown")]
    pub policy: AppliedPolicy,
}

impl Observations {
    /// From listings that were fetched with `disable_stats`.
    pub(super) fn of(queues: &[Queue], exchanges: &[Exchange], version: Option<Version>) -> Self {
        // From 3.13 on, that view names a policy whenever there is one. An older broker's silence proves nothing.
        let silence_means_none = version >= Some(Version::new(3, 13, 0));
        let observed = |policy: &AppliedPolicy| match policy {
            AppliedPolicy::Unknown if silence_means_none => AppliedPolicy::None,
            policy => policy.clone(),
        };
        let queues = queues.iter().map(|queue| QueueObservation {
            vhost: queue.vhost.clone(),
            name: queue.name.clone(),
            kind: queue.kind.clone(),
            exclusive: queue.exclusive == Some(true),
            policy: observed(&queue.policy),
            operator_policy: queue.operator_policy.clone(),
            members: queue.members.clone().map(sorted),
            online: queue.online.clone().map(sorted),
        });
        let exchanges = exchanges.iter().map(|exchange| ExchangeObservation {
            vhost: exchange.vhost.clone(),
            name: exchange.name.clone(),
            policy: observed(&exchange.policy),
        });
        Self { queues: queues.collect(), exchanges: exchanges.collect(), links: Vec::new() }
    }
}

fn sorted(mut nodes: Vec<String>) -> Vec<String> {
    nodes.sort();
    nodes
}
