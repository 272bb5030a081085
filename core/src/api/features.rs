//! Feature flags and deprecated features.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::client::{Call, Client};
use crate::model::Fields;
use crate::operation::Operation;

/// Calls about [feature flags and deprecated features](https://www.rabbitmq.com/docs/feature-flags).
///
/// ```no_run
/// # use lagomorph_core as lagomorph;
/// # fn run(client: lagomorph::Client<lagomorph::replay::Replay>) -> lagomorph::Result<()> {
/// for flag in client.features().flags().call()?.iter().filter(|flag| !flag.is_enabled()) {
///     println!("{} is off", flag.name);
/// }
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Features<'c, X>(&'c Client<X>);

/// A change of behaviour that all nodes adopt together.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FeatureFlag {
    /// The name.
    pub name: String,
    /// What it changes.
    #[serde(rename = "desc")]
    pub description: Option<String>,
    /// `enabled`, `disabled`, `state_changing` or `unavailable`.
    pub state: Option<String>,
    /// `required`, `stable` or `experimental`.
    pub stability: Option<String>,
    /// The server component or plugin that has it.
    pub provided_by: Option<String>,
    /// Where it is documented. May be empty.
    pub doc_url: Option<String>,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Fields,
}

impl FeatureFlag {
    /// Whether the broker says that it is on.
    pub fn is_enabled(&self) -> bool {
        self.state.as_deref() == Some("enabled")
    }
}

/// A feature on its way out of RabbitMQ.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DeprecatedFeature {
    /// The name.
    pub name: String,
    /// What it is.
    #[serde(rename = "desc")]
    pub description: Option<String>,
    /// `permitted_by_default`, `denied_by_default`, `disconnected` or `removed`.
    pub deprecation_phase: Option<String>,
    /// `permitted` or `denied` on this broker.
    pub state: Option<String>,
    /// The server component or plugin that has it.
    pub provided_by: Option<String>,
    /// Where it is documented. May be empty.
    pub doc_url: Option<String>,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Fields,
}

impl<X> Client<X> {
    /// Calls about feature flags and deprecated features.
    pub fn features(&self) -> Features<'_, X> {
        Features(self)
    }
}

impl<X> Features<'_, X> {
    /// Every feature flag.
    pub fn flags(&self) -> Call<X, Vec<FeatureFlag>> {
        self.0.list(Operation::get(["feature-flags"]))
    }

    /// Turns a flag on and waits for its migration. That cannot be undone.
    pub fn enable(&self, flag: impl AsRef<str>) -> Call<X, ()> {
        self.0.command(Operation::put(["feature-flags", flag.as_ref(), "enable"]).json(json!({})).slow())
    }

    /// Every deprecated feature.
    pub fn deprecated(&self) -> Call<X, Vec<DeprecatedFeature>> {
        self.0.list(Operation::get(["deprecated-features"]).since(3, 13))
    }

    /// The deprecated features that the broker sees in use. It cannot detect them all.
    pub fn deprecated_in_use(&self) -> Call<X, Vec<DeprecatedFeature>> {
        self.0.list(Operation::get(["deprecated-features", "used"]).since(3, 13))
    }
}
