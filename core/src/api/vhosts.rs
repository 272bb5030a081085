//! Calls about virtual hosts.

use serde_json::json;

use crate::client::{Call, Client};
use crate::model::Vhost;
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
    pub fn get(&self, name: impl AsRef<str>) -> Call<X, Vhost> {
        self.0.object(Operation::get(["vhosts", name.as_ref()]))
    }

    /// Creates a vhost and gives the caller every permission in it, or replaces the metadata of one that exists.
    pub fn put(&self, vhost: &Vhost) -> Call<X, ()> {
        self.put_with_tracing(vhost, None)
    }

    /// Also turns the tracing of its messages on or off. That holds only on the node that is asked, until it restarts.
    pub(crate) fn put_with_tracing(&self, vhost: &Vhost, tracing: Option<bool>) -> Call<X, ()> {
        let body = json!({
            "description": vhost.description,
            "tags": vhost.tags,
            "default_queue_type": vhost.stated_queue_type(),
            "tracing": tracing,
        });
        self.0.declare(Operation::put(["vhosts", &vhost.name]), body, json!({ "tags": [] }))
    }

    /// Deletes a vhost and everything in it.
    pub fn delete(&self, name: impl AsRef<str>) -> Call<X, ()> {
        self.0.command(Operation::delete(["vhosts", name.as_ref()]))
    }

    /// Makes the broker refuse to delete a vhost, until it is [unprotected](Self::unprotect).
    pub fn protect(&self, name: impl AsRef<str>) -> Call<X, ()> {
        self.0.command(
            Operation::post(["vhosts", name.as_ref(), "deletion", "protection"]).safe_to_repeat(true).since(4, 1),
        )
    }

    /// Allows a vhost's deletion again.
    pub fn unprotect(&self, name: impl AsRef<str>) -> Call<X, ()> {
        self.0.command(Operation::delete(["vhosts", name.as_ref(), "deletion", "protection"]).since(4, 1))
    }

    /// Starts a vhost on a node where it has stopped.
    pub fn start(&self, name: impl AsRef<str>, node: impl AsRef<str>) -> Call<X, ()> {
        self.0.command(Operation::post(["vhosts", name.as_ref(), "start", node.as_ref()]).safe_to_repeat(true))
    }
}
