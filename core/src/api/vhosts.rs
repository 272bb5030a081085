use serde::{Deserialize, Deserializer, Serialize};
use serde_json::json;

use super::fields::Fields;
use super::queue_type::QueueType;
use crate::client::{Call, Client};
use crate::decode;
use crate::operation::Operation;

/// Calls about [virtual hosts](https://www.rabbitmq.com/docs/vhosts).
///
/// ```no_run
/// # use lagomorph_core as lagomorph;
/// # fn run(client: lagomorph::Client<lagomorph::replay::Replay>) -> lagomorph::Result<()> {
/// use lagomorph::api::{QueueType, Vhost};
///
/// client.vhosts().put(&Vhost::new("billing").description("Invoices").default_queue_type(QueueType::Quorum)).call()?;
/// let billing = client.vhost("billing");
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Vhosts<'c, X>(&'c Client<X>);

/// A virtual host.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Vhost {
    /// The name.
    pub name: String,
    /// Free text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Free labels.
    #[serde(default, deserialize_with = "decode::tags")]
    pub tags: Vec<String>,
    /// The type of a queue that is declared without one. A 4.x export has it only in `metadata`.
    #[serde(default, deserialize_with = "defined_type", skip_serializing_if = "Option::is_none")]
    pub default_queue_type: Option<QueueType>,
    /// The description, the tags and the default queue type, as the broker stores them.
    #[serde(default, skip_serializing_if = "Fields::is_empty")]
    pub metadata: Fields,
    /// Every other field.
    #[serde(flatten)]
    pub extra: Fields,
}

/// 3.13 writes `"undefined"` for no type, and would put that on new queues if it were sent back.
fn defined_type<'de, D: Deserializer<'de>>(from: D) -> Result<Option<QueueType>, D::Error> {
    Ok(Option::<QueueType>::deserialize(from)?.filter(|kind| kind.as_str() != "undefined"))
}

impl Vhost {
    /// A vhost with no metadata.
    pub fn new(name: impl Into<String>) -> Self {
        let (metadata, extra) = Default::default();
        Self { name: name.into(), description: None, tags: Vec::new(), default_queue_type: None, metadata, extra }
    }

    /// Whether the broker refuses to delete it.
    pub fn is_protected(&self) -> bool {
        [&self.extra, &self.metadata]
            .iter()
            .any(|fields| fields.get("protected_from_deletion").is_some_and(|flag| flag == true))
    }

    /// Sets the description.
    #[must_use]
    pub fn description(self, text: impl Into<String>) -> Self {
        Self { description: Some(text.into()), ..self }
    }

    /// Adds a tag.
    #[must_use]
    pub fn tag(mut self, tag: impl Into<String>) -> Self {
        self.tags.push(tag.into());
        self
    }

    /// Sets the default queue type.
    #[must_use]
    pub fn default_queue_type(self, kind: QueueType) -> Self {
        Self { default_queue_type: Some(kind), ..self }
    }
}

impl<X> Client<X> {
    /// Calls about virtual hosts.
    pub fn vhosts(&self) -> Vhosts<'_, X> {
        Vhosts(self)
    }
}

impl<X> Vhosts<'_, X> {
    /// Every vhost that the user may see. It is not paged, because 4.2 answers a page of vhosts with status 500.
    pub fn list(&self) -> Call<X, Vec<Vhost>> {
        self.0.list(Operation::get(["vhosts"]))
    }

    /// One vhost.
    pub fn get(&self, name: &str) -> Call<X, Vhost> {
        self.0.object(Operation::get(["vhosts", name]))
    }

    /// Creates a vhost and gives the caller every permission in it, or replaces the metadata of one that exists.
    pub fn put(&self, vhost: &Vhost) -> Call<X, ()> {
        let stored_type = vhost.metadata.get("default_queue_type").and_then(|kind| defined_type(kind).ok()?);
        let body = json!({
            "description": vhost.description,
            "tags": vhost.tags,
            "default_queue_type": vhost.default_queue_type.clone().or(stored_type),
        });
        self.0.declare(Operation::put(["vhosts", &vhost.name]), body, json!({ "tags": [] }))
    }

    /// Deletes a vhost and everything in it.
    pub fn delete(&self, name: &str) -> Call<X, ()> {
        self.0.command(Operation::delete(["vhosts", name]))
    }

    /// Makes the broker refuse to delete a vhost, until it is [unprotected](Self::unprotect).
    pub fn protect(&self, name: &str) -> Call<X, ()> {
        self.0.command(Operation::post(["vhosts", name, "deletion", "protection"]).safe_to_repeat(true).since(4, 1))
    }

    /// Allows a vhost's deletion again.
    pub fn unprotect(&self, name: &str) -> Call<X, ()> {
        self.0.command(Operation::delete(["vhosts", name, "deletion", "protection"]).since(4, 1))
    }

    /// Starts a vhost on a node where it has stopped.
    pub fn start(&self, name: &str, node: &str) -> Call<X, ()> {
        self.0.command(Operation::post(["vhosts", name, "start", node]).safe_to_repeat(true))
    }
}
