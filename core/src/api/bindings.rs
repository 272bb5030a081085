//! Calls about bindings.

use http::Method;
use serde_json::json;

use super::non_ascii;
use crate::client::{Call, Client};
use crate::error::{ApiError, ApiErrorKind};
use crate::model::{Binding, DestinationType};
use crate::operation::Operation;
use crate::rules::built_in::spelt_out;

/// Calls about bindings, from an exchange to a queue or to another exchange.
///
/// ```no_run
/// # use lagomorph_core as lagomorph;
/// # fn run(client: lagomorph::Client<lagomorph::replay::Replay>) -> lagomorph::Result<()> {
/// use lagomorph::api::Binding;
///
/// client.bindings().declare(&Binding::to_queue("events", "invoices").routing_key("order.*.paid")).call()?;
/// for binding in client.bindings().list_from_exchange("events").call()? {
///     println!("{} takes {}", binding.destination, binding.routing_key);
/// }
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct Bindings<'c, X>(&'c Client<X>);

impl<X> Client<X> {
    /// Calls about bindings.
    pub fn bindings(&self) -> Bindings<'_, X> {
        Bindings(self)
    }
}

impl<X> Bindings<'_, X> {
    /// The bindings in the client's vhost, with each queue's binding to the default exchange.
    pub fn list(&self) -> Call<X, Vec<Binding>> {
        self.0.list(Operation::get(["bindings", &self.0.vhost]))
    }

    /// The bindings in every vhost that the user may see.
    pub fn list_all_vhosts(&self) -> Call<X, Vec<Binding>> {
        self.0.list(Operation::get(["bindings"]))
    }

    /// The bindings that leave an exchange. A missing exchange has none.
    pub fn list_from_exchange(&self, exchange: impl AsRef<str>) -> Call<X, Vec<Binding>> {
        self.0.list(Operation::get(["exchanges", &self.0.vhost, spelt_out(exchange.as_ref()), "bindings", "source"]))
    }

    /// The bindings that lead to an exchange. A missing exchange has none.
    pub fn list_to_exchange(&self, exchange: impl AsRef<str>) -> Call<X, Vec<Binding>> {
        self.0.list(Operation::get([
            "exchanges",
            &self.0.vhost,
            spelt_out(exchange.as_ref()),
            "bindings",
            "destination",
        ]))
    }

    /// The bindings that lead to a queue, but for that of the default exchange, which even a missing queue is said to have.
    pub fn list_to_queue(&self, queue: impl AsRef<str>) -> Call<X, Vec<Binding>> {
        let listed = self.0.list::<Binding>(Operation::get(["queues", &self.0.vhost, queue.as_ref(), "bindings"]));
        listed.map(|bindings| bindings.into_iter().filter(|binding| !binding.source.is_empty()).collect())
    }

    /// Every binding between the two ends of this one, whatever its key and arguments.
    pub fn list_between(&self, ends: &Binding) -> Call<X, Vec<Binding>> {
        self.0.list(self.about(Method::GET, ends))
    }

    /// Fetches again a binding that came from a listing.
    pub fn get(&self, binding: &Binding) -> Call<X, Binding> {
        self.0.object(self.listed(Method::GET, binding))
    }

    /// Creates a binding, unless it exists.
    pub fn declare(&self, binding: &Binding) -> Call<X, ()> {
        let body = json!({ "routing_key": binding.routing_key, "arguments": binding.arguments });
        let (operation, binding) = (self.about(Method::POST, binding).safe_to_repeat(true), binding.clone());
        self.0.workflow(|client| async move {
            let mut outcome = client.declare(operation, body, json!({ "arguments": {} })).await;
            let Some(error) = non_ascii::crash(&mut outcome) else { return outcome };
            let kind = if binding.destination_type == DestinationType::Queue { "queue" } else { "exchange" };
            for (kind, name) in [("exchange", &binding.source), (kind, &binding.destination)] {
                let look = client.in_vhost_of(binding.vhost.as_deref(), |vhost| {
                    Operation::get([&format!("{kind}s"), vhost, spelt_out(name)])
                });
                if client.raw(look).await.is_err_and(|error| error.is_not_found()) {
                    (error.kind, error.reason) = (ApiErrorKind::NotFound, format!("no {kind} {name:?}"));
                    break;
                }
            }
            outcome
        })
    }

    /// Sees to it that no binding has these ends, this key and these arguments.
    pub(crate) fn remove(&self, binding: &Binding) -> Call<X, ()> {
        let binding = binding.clone();
        self.0.workflow(|client| async move {
            let copies = async || {
                let mut listed = client.bindings().list_between(&binding).optional().await?.unwrap_or_default();
                listed.retain(|own| own.routing_key == binding.routing_key && own.arguments == binding.arguments);
                Ok::<_, crate::Error>(listed)
            };
            // A binding with a number among its arguments can exist twice, under two keys.
            for copy in copies().await? {
                // The broker also says "not found" for a key that it cannot read, so only a listing tells that it is gone.
                if let Err(error) = client.bindings().delete(&copy).await
                    && (!error.is_not_found() || copies().await?.contains(&copy))
                {
                    return Err(error);
                }
            }
            Ok(())
        })
    }

    /// Deletes a binding. One that did not come from a listing is looked up by its key and arguments.
    pub fn delete(&self, binding: &Binding) -> Call<X, ()> {
        let mut binding = binding.clone();
        self.0.workflow(|client| async move {
            let bindings = client.bindings();
            if binding.properties_key.is_none() {
                let is_it = |other: &Binding| {
                    (&other.routing_key, &other.arguments) == (&binding.routing_key, &binding.arguments)
                };
                let found = bindings.list_between(&binding).await?.into_iter().find(is_it);
                let absent = || {
                    ApiError::absent(Method::DELETE, bindings.about(Method::DELETE, &binding).path(), "no such binding")
                };
                binding = found.ok_or_else(absent)?;
            }
            client.command(bindings.listed(Method::DELETE, &binding)).await
        })
    }

    fn listed(&self, method: Method, binding: &Binding) -> Operation {
        let operation = self.about(method, binding).refuse_if(binding.properties_key.is_none(), || {
            "the binding has no `properties_key`; take it from a listing".into()
        });
        // The broker lists these four keys in a spelling that it does not take back. Arguments add `~` and a hash.
        let listed = binding.properties_key.as_deref().unwrap_or_default();
        let (key, hash) = listed.split_at(listed.find('~').unwrap_or(listed.len()));
        let key = match key {
            "." => "%2E",
            ".." => "%2E%2E",
            "null" => "%6Eull",
            "undefined" => "%75ndefined",
            key => key,
        };
        operation.segment(&format!("{key}{hash}"))
    }

    fn about(&self, method: Method, binding: &Binding) -> Operation {
        let Binding { source, vhost, destination, destination_type, .. } = binding;
        let kind = if *destination_type == DestinationType::Queue { "q" } else { "e" };
        let unknown = matches!(destination_type, DestinationType::Other(_));
        self.0
            .in_vhost_of(vhost.as_deref(), |vhost| {
                Operation::new(method, ["bindings", vhost, "e", spelt_out(source), kind, destination])
            })
            .changing(source)
            .changing(destination)
            .refuse_if(unknown, || "a binding must lead to a queue or an exchange".into())
    }
}
