//! Login settings and counts of logins.

use serde::{Deserialize, Serialize};

use crate::client::{Call, Client};
use crate::model::Fields;
use crate::operation::Operation;
use crate::secret::Secret;

/// Calls about [logins](https://www.rabbitmq.com/docs/access-control).
///
/// ```no_run
/// # use lagomorph_core as lagomorph;
/// # fn run(client: lagomorph::Client<lagomorph::replay::Replay>) -> lagomorph::Result<()> {
/// for attempts in client.auth().attempts("rabbit@mq-1").call()? {
///     println!("{}: {:?} failed", attempts.protocol, attempts.failed);
/// }
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Auth<'c, X>(&'c Client<X>);

/// How the management UI logs users in.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AuthSettings {
    /// Whether it uses OAuth 2.
    pub oauth_enabled: bool,
    /// The UI's OAuth 2 client.
    pub oauth_client_id: Option<String>,
    /// That client's secret.
    pub oauth_client_secret: Option<Secret>,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Fields,
}

/// A node's count of logins over one protocol.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AuthAttempts {
    /// Such as `amqp091` or `http`.
    pub protocol: String,
    /// Where they came from, when counted by source.
    pub remote_address: Option<String>,
    /// Who tried, when counted by source.
    pub username: Option<String>,
    /// All attempts.
    #[serde(rename = "auth_attempts")]
    pub total: Option<u64>,
    /// Those that were refused.
    #[serde(rename = "auth_attempts_failed")]
    pub failed: Option<u64>,
    /// Those that were accepted.
    #[serde(rename = "auth_attempts_succeeded")]
    pub succeeded: Option<u64>,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Fields,
}

impl<X> Client<X> {
    /// Calls about logins.
    pub fn auth(&self) -> Auth<'_, X> {
        Auth(self)
    }
}

impl<X> Auth<'_, X> {
    /// The management UI's login settings. RabbitMQ 4.2.6 removed the route, and answers "not found".
    pub fn settings(&self) -> Call<X, AuthSettings> {
        self.0.object(Operation::get(["auth"]))
    }

    /// A node's login counts, by protocol.
    pub fn attempts(&self, node: impl AsRef<str>) -> Call<X, Vec<AuthAttempts>> {
        self.0.list(Operation::get(["auth", "attempts", node.as_ref()]))
    }

    /// A node's login counts, by address and user. Empty unless the node has `track_auth_attempt_source` on.
    pub fn attempts_by_source(&self, node: impl AsRef<str>) -> Call<X, Vec<AuthAttempts>> {
        self.0.list(Operation::get(["auth", "attempts", node.as_ref(), "source"]))
    }

    /// Clears a node's login counts. A repeat would clear newer ones, so it is never retried.
    pub fn reset_attempts(&self, node: impl AsRef<str>) -> Call<X, ()> {
        self.0.command(Operation::delete(["auth", "attempts", node.as_ref()]).safe_to_repeat(false))
    }

    /// Clears a node's counts by source. The broker clears those by protocol with them. Never retried.
    pub fn reset_attempts_by_source(&self, node: impl AsRef<str>) -> Call<X, ()> {
        self.0.command(Operation::delete(["auth", "attempts", node.as_ref(), "source"]).safe_to_repeat(false))
    }
}
