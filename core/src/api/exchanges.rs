//! Calls about exchanges, and what the broker reports of one.

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::client::{Call, Client};
use crate::listing::{Identity, Listed, Listing};
use crate::model::{AppliedPolicy, ExchangeDefinition, ExchangeType, Fields};
use crate::operation::Operation;
use crate::rules::built_in::spelt_out;

/// Calls about [exchanges](https://www.rabbitmq.com/docs/exchanges). The default exchange is `""`.
///
/// ```no_run
/// # use lagomorph_core as lagomorph;
/// # fn run(client: lagomorph::Client<lagomorph::replay::Replay>) -> lagomorph::Result<()> {
/// use lagomorph::api::{ExchangeDefinition, ExchangeType, NewMessage};
///
/// client.exchanges().declare(ExchangeDefinition::new("events", ExchangeType::Topic)).call()?;
/// let is_routed = client.exchanges().publish("events", &NewMessage::new("order.eu.paid", "{}")).call()?;
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Exchanges<'c, X>(pub(super) &'c Client<X>);

/// An exchange as the broker reports it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Exchange {
    /// The name.
    pub name: String,
    /// The vhost.
    pub vhost: Option<String>,
    /// The type.
    #[serde(rename = "type")]
    pub kind: Option<ExchangeType>,
    /// Whether it survives a restart.
    pub durable: Option<bool>,
    /// Whether it goes when its last binding does.
    pub auto_delete: Option<bool>,
    /// Whether it refuses messages from clients.
    pub internal: Option<bool>,
    /// The arguments that it was declared with.
    #[serde(default)]
    pub arguments: Fields,
    /// The policy that applies.
    #[serde(default, skip_serializing_if = "AppliedPolicy::is_unknown")]
    pub policy: AppliedPolicy,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Fields,
}

impl Listed for Exchange {
    fn identity(&self) -> Identity {
        Identity { vhost: self.vhost.clone(), name: self.name.clone() }
    }
}

impl<X> Client<X> {
    /// Calls about exchanges.
    pub fn exchanges(&self) -> Exchanges<'_, X> {
        Exchanges(self)
    }
}

impl<X> Exchanges<'_, X> {
    /// The exchanges in the client's vhost, with the built-in ones.
    pub fn list(&self) -> Listing<X, Exchange> {
        Listing::new(self.0, Operation::get(["exchanges", &self.0.vhost]))
    }

    /// The exchanges in every vhost that the user may see.
    pub fn list_all_vhosts(&self) -> Listing<X, Exchange> {
        Listing::new(self.0, Operation::get(["exchanges"]))
    }

    /// One exchange.
    pub fn get(&self, name: impl AsRef<str>) -> Call<X, Exchange> {
        self.0.object(Operation::get(["exchanges", &self.0.vhost, spelt_out(name.as_ref())]))
    }

    /// Creates an exchange. One that exists with other properties is a [conflict](crate::error::ApiErrorKind::Conflict).
    pub fn declare(&self, exchange: impl Into<ExchangeDefinition>) -> Call<X, ()> {
        let ExchangeDefinition { name, vhost, kind, durable, auto_delete, internal, arguments, .. } = exchange.into();
        let operation =
            self.0.in_vhost_of(vhost.as_deref(), |vhost| Operation::put(["exchanges", vhost, &name])).declaring(&name);
        let body = json!({
            "type": kind,
            "durable": durable,
            "auto_delete": auto_delete,
            "internal": internal,
            "arguments": arguments,
        });
        self.0.declare_or_conflict(operation, body, json!({ "auto_delete": false, "internal": false, "arguments": {} }))
    }

    /// Deletes an exchange unless it is the source of a binding.
    pub fn delete_if_unused(&self, name: impl AsRef<str>) -> Call<X, ()> {
        let name = name.as_ref();
        self.0.command(Operation::delete(["exchanges", &self.0.vhost, name]).changing(name).query("if-unused", true))
    }

    /// Deletes an exchange with its bindings.
    pub fn delete(&self, name: impl AsRef<str>) -> Call<X, ()> {
        let name = name.as_ref();
        self.0.command(Operation::delete(["exchanges", &self.0.vhost, name]).changing(name))
    }
}
