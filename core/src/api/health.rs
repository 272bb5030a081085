//! Health checks and their verdicts.

use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::client::{Call, Client};
use crate::decode::{self, Decoded};
use crate::model::Fields;
use crate::names::Names;
use crate::operation::Operation;
use crate::version::Version;

/// Calls about [health checks](https://www.rabbitmq.com/docs/monitoring#health-checks).
///
/// ```no_run
/// # use lagomorph_core as lagomorph;
/// # fn run(client: lagomorph::Client<lagomorph::replay::Replay>) -> lagomorph::Result<()> {
/// if let Some(failure) = client.health().alarms().call()?.failure() {
///     println!("{:?}", failure.alarms);
/// }
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Health<'c, X>(&'c Client<X>);

/// The verdict of a check. A failure is an answer, so it is neither an error nor retried.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "status")]
#[must_use = "a failed check is not an error: look at the verdict"]
pub enum HealthCheck {
    /// The check passed, with these details.
    #[serde(rename = "ok")]
    Passed(Fields),
    /// The check failed.
    #[serde(rename = "failed")]
    Failed(HealthFailure),
}

impl HealthCheck {
    /// Whether the check passed.
    pub fn passed(&self) -> bool {
        self.failure().is_none()
    }

    /// Why the check failed, if it did.
    pub fn failure(&self) -> Option<&HealthFailure> {
        match self {
            Self::Passed(_) => None,
            Self::Failed(failure) => Some(failure),
        }
    }
}

/// Why a check failed. Each check fills the lists that concern it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HealthFailure {
    /// The broker's explanation.
    #[serde(default, deserialize_with = "reason")]
    pub reason: Option<String>,
    /// The ports or protocols that have no listener.
    #[serde(default, deserialize_with = "one_or_many")]
    pub missing: Vec<String>,
    /// The alarms in effect.
    #[serde(default)]
    pub alarms: Vec<Alarm>,
    /// The queues that are at risk or have no leader.
    #[serde(default)]
    pub queues: Vec<Fields>,
    /// The listeners whose certificates run out.
    #[serde(default)]
    pub expired: Vec<Fields>,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Fields,
}

/// A shortage that makes the cluster block publishers.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Alarm {
    /// The node that is short.
    pub node: Option<String>,
    /// Such as `memory` or `disk space`.
    pub resource: Option<String>,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Fields,
}

impl<X> Client<X> {
    /// Calls about health checks.
    pub fn health(&self) -> Health<'_, X> {
        Health(self)
    }
}

impl<X> Health<'_, X> {
    /// Fails if any node has a memory or disk alarm.
    pub fn alarms(&self) -> Call<X, HealthCheck> {
        self.run(check(["alarms"]))
    }

    /// Fails if the node that answers has an alarm.
    pub fn local_alarms(&self) -> Call<X, HealthCheck> {
        self.run(check(["local-alarms"]))
    }

    /// Fails if a vhost is down on the node.
    pub fn vhosts(&self) -> Call<X, HealthCheck> {
        self.run(check(["virtual-hosts"]))
    }

    /// Fails if stopping the node would cost a quorum queue or stream its majority.
    pub fn node_is_quorum_critical(&self) -> Call<X, HealthCheck> {
        self.run(check(["node-is-quorum-critical"]))
    }

    /// Fails unless the node listens on this port.
    pub fn port_listener(&self, port: u16) -> Call<X, HealthCheck> {
        self.run(check(["port-listener", &port.to_string()]))
    }

    /// Fails unless the node listens for this protocol, such as `amqp` or `stream`.
    pub fn protocol_listener(&self, protocol: impl AsRef<str>) -> Call<X, HealthCheck> {
        self.run(check(["protocol-listener", protocol.as_ref()]))
    }

    /// Fails unless the node listens for all of these protocols. Needs RabbitMQ 4.1.1.
    pub fn protocol_listeners(&self, protocols: impl Names) -> Call<X, HealthCheck> {
        self.run(check_since(Version::new(4, 1, 1), ["protocol-listener", &protocols.into_names().join(",")]))
    }

    /// Fails if a listener's certificate runs out within this time, rounded up to whole days.
    ///
    /// The broker overlooks the certificate of the management API's own HTTPS listener.
    pub fn certificate_expiration(&self, within: Duration) -> Call<X, HealthCheck> {
        self.run(check(["certificate-expiration", &within.as_secs().div_ceil(86_400).to_string(), "days"]))
    }

    /// Fails until the metadata store has started. Needs RabbitMQ 4.0.6.
    pub fn metadata_store_initialized(&self) -> Call<X, HealthCheck> {
        self.run(check_since(Version::new(4, 0, 6), ["metadata-store", "initialized"]))
    }

    /// Fails until the metadata store has started and holds data. Needs RabbitMQ 4.0.6.
    pub fn metadata_store_has_data(&self) -> Call<X, HealthCheck> {
        self.run(check_since(Version::new(4, 0, 6), ["metadata-store", "initialized", "with-data"]))
    }

    /// Fails while the node boots or is in maintenance mode. Needs RabbitMQ 4.1.
    pub fn is_in_service(&self) -> Call<X, HealthCheck> {
        self.run(check(["is-in-service"]).since(4, 1))
    }

    /// Fails if the node has reached its connection limit. Needs RabbitMQ 4.1.1, though 4.1.3 can crash on it.
    pub fn below_connection_limit(&self) -> Call<X, HealthCheck> {
        self.run(check_since(Version::new(4, 1, 1), ["below-node-connection-limit"]))
    }

    /// Fails unless the node would accept a client. It passes during an [alarm](Self::alarms).
    ///
    /// Needs RabbitMQ 4.1.1, though 4.1.3 can crash on it.
    pub fn ready_to_serve_clients(&self) -> Call<X, HealthCheck> {
        self.run(check_since(Version::new(4, 1, 1), ["ready-to-serve-clients"]))
    }

    /// Fails while fewer nodes run than `target_cluster_size_hint` asks for. Needs RabbitMQ 4.2.
    pub fn reached_target_cluster_size(&self) -> Call<X, HealthCheck> {
        self.run(check(["reached-target-cluster-size"]).since(4, 2))
    }

    /// Fails if a quorum queue in the client's vhost has no leader. `pattern` narrows it by name. Needs RabbitMQ 4.1.
    pub fn quorum_leaders(&self, pattern: Option<&str>) -> Call<X, HealthCheck> {
        self.leaders(check([LEADERLESS, "vhost", &self.0.vhost]), pattern)
    }

    /// [`quorum_leaders`](Self::quorum_leaders) in every vhost.
    pub fn quorum_leaders_all_vhosts(&self, pattern: Option<&str>) -> Call<X, HealthCheck> {
        self.leaders(check([LEADERLESS, "all-vhosts"]), pattern)
    }

    /// The old test of the client's vhost. It passes during an alarm, and 3.13 leaves a queue `aliveness-test` behind.
    pub fn aliveness(&self) -> Call<X, HealthCheck> {
        self.run(Operation::get(["aliveness-test", &self.0.vhost]))
    }

    /// The old check of a node, by default the one that answers. RabbitMQ deprecates it for the specific checks.
    pub fn node(&self, node: Option<&str>) -> Call<X, HealthCheck> {
        self.run(Operation::get(["healthchecks", "node"].into_iter().chain(node)))
    }

    fn leaders(&self, scope: Operation, pattern: Option<&str>) -> Call<X, HealthCheck> {
        let operation = match pattern {
            Some(pattern) => scope.segment("pattern").segment(pattern),
            None => scope,
        };
        self.run(operation.since(4, 1))
    }

    fn run(&self, mut operation: Operation) -> Call<X, HealthCheck> {
        operation.answers_with_503 = true;
        self.0.decoded(operation, |response| verdict(response.body()))
    }
}

const LEADERLESS: &str = "quorum-queues-without-elected-leaders";

/// For the checks that came with a patch release.
fn check_since<const N: usize>(version: Version, segments: [&str; N]) -> Operation {
    let mut operation = check(segments);
    operation.since = Some(version);
    operation
}

fn check<const N: usize>(segments: [&str; N]) -> Operation {
    Operation::get(["health", "checks"].into_iter().chain(segments))
}

/// Decodes the failure by itself, since an odd detail inside a tagged enum would lose the verdict.
fn verdict(body: &[u8]) -> Decoded<HealthCheck> {
    if decode::json(body)?["status"] != "failed" {
        return decode::exact(body);
    }
    let mut failure: HealthFailure = decode::object(body)?;
    failure.extra.remove("status");
    Ok(HealthCheck::Failed(failure))
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn reason<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    Ok(Option::deserialize(from)?.as_ref().map(text))
}

/// The broker sends a number for a port, and for protocols a list or, before 4.1, a string.
fn one_or_many<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<String>, D::Error> {
    Ok(match Value::deserialize(from)? {
        Value::Null => Vec::new(),
        Value::Array(many) => many.iter().map(text).collect(),
        one => vec![text(&one)],
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_odd_detail_does_not_lose_the_verdict() {
        let check = verdict(br#"{"status":"failed","reason":["down",1],"queues":"many"}"#).unwrap();
        assert_eq!(check.failure().unwrap().reason.as_deref(), Some(r#"["down",1]"#));
    }

    #[test]
    fn a_failure_names_the_alarm_or_the_listener() {
        let alarm = verdict(br#"{"status":"failed","alarms":[{"node":"a@b","resource":"memory"}]}"#).unwrap();
        assert_eq!(alarm.failure().unwrap().alarms[0].resource.as_deref(), Some("memory"));
        let expiry = verdict(br#"{"status":"failed","expired":[{"protocol":"amqp/ssl","port":5671}]}"#).unwrap();
        assert_eq!(expiry.failure().unwrap().expired[0]["port"], 5671);
    }

    #[test]
    fn only_ok_is_a_pass() {
        assert!(verdict(br#"{"status":"ok"}"#).unwrap().passed());
        assert!(verdict(br#"{"status":"starting"}"#).is_err() && verdict(b"{}").is_err());
    }
}
