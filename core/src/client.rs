//! The client.

use std::fmt;
use std::sync::{Arc, MutexGuard};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;

pub use crate::call::Call;
use crate::config::{Config, DeclareMode};
use crate::decode::{self, Decoded, Undecodable};
use crate::error::{MalformedResponse, Result};
use crate::flow::{BoxFuture, InFlow};
use crate::lock::lock;
use crate::operation::Operation;
use crate::send::{Shared, send};
use crate::transport::{AsyncTransport, Response};

/// A management client over the transport `X`. Clones and vhost views are cheap, and share one pool.
///
/// Calls about one object act in the client's vhost, which is `/` until [`vhost`](Self::vhost) picks another.
pub struct Client<X = ()> {
    transport: Arc<X>,
    pub(crate) shared: Arc<Shared>,
    pub(crate) vhost: Arc<str>,
    /// Whether the vhost was asked for, and is not just the default.
    is_view: bool,
}

impl<X> Client<X> {
    /// A client over any transport. With `()` it has none, and its calls run only [as flows](Call::into_flow).
    ///
    /// `seed` feeds retry jitter and password salts. Pass a random number, or a fixed one in tests.
    pub fn new(config: Config, transport: X, seed: u64) -> Self {
        let shared = Arc::new(Shared::new(config, seed));
        Self { transport: Arc::new(transport), shared, vhost: "/".into(), is_view: false }
    }

    /// A view of the same broker whose calls act in another vhost.
    ///
    /// It refuses an object that names any other vhost. A client that is no view sends that where it says.
    #[must_use]
    pub fn vhost(&self, name: impl AsRef<str>) -> Self {
        Self { vhost: name.as_ref().into(), is_view: true, ..self.clone() }
    }

    /// The vhost that this client's calls act in.
    pub fn vhost_name(&self) -> &str {
        &self.vhost
    }

    /// The transport.
    pub fn transport(&self) -> &X {
        &self.transport
    }

    /// The same client over another transport.
    pub fn over<Y>(&self, transport: Y) -> Client<Y> {
        let Self { shared, vhost, is_view, .. } = self.clone();
        Client { transport: Arc::new(transport), shared, vhost, is_view }
    }

    /// The same client with another configuration. The transport keeps the TLS settings that it was made with.
    pub(crate) fn reconfigured(&self, config: Config) -> Self {
        let seed = self.entropy().u64(..);
        Self { shared: Arc::new(Shared::new(config, seed)), ..self.clone() }
    }

    /// Makes one call out of several, written once for every runtime.
    ///
    /// The body may await only calls of the client that it is given, one at a time.
    ///
    /// ```
    /// # use lagomorph_core::{Call, Client};
    /// fn count_queues<X>(client: &Client<X>) -> Call<X, usize> {
    ///     client.workflow(|client| async move { Ok(client.queues().list().await?.len()) })
    /// }
    /// ```
    pub fn workflow<T, F>(&self, body: impl FnOnce(Client<InFlow>) -> F + Send + 'static) -> Call<X, T>
    where
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let Self { shared, vhost, is_view, .. } = self.clone();
        let start = move |io| -> BoxFuture<_> {
            let in_flow = Client { transport: Arc::new(io), shared, vhost, is_view };
            Box::pin(body(in_flow))
        };
        Call::new(self.transport.clone(), Box::new(start))
    }

    /// Runs any operation, with the client's login, retries and errors, and returns the successful response.
    pub fn raw(&self, operation: Operation) -> Call<X, Response> {
        self.decoded(operation, Ok)
    }

    /// Runs any operation and decodes its JSON.
    pub fn raw_json<T: DeserializeOwned + 'static>(&self, operation: Operation) -> Call<X, T> {
        self.decoded(operation, |response| decode::exact(response.body()))
    }

    pub(crate) fn object<T: DeserializeOwned + 'static>(&self, operation: Operation) -> Call<X, T> {
        self.decoded(operation, |response| decode::object(response.body()))
    }

    pub(crate) fn list<T: DeserializeOwned + 'static>(&self, operation: Operation) -> Call<X, Vec<T>> {
        self.decoded(operation, |response| decode::list(response.body()))
    }

    /// For calls that answer with no content. A proxy's login page with status 200 is not a success.
    pub(crate) fn command(&self, operation: Operation) -> Call<X, ()> {
        self.decoded(operation, |response| match response.body().trim_ascii() {
            [] => Ok(()),
            body => decode::json(body).map(drop),
        })
    }

    /// A command with `body`, less its nulls, which can crash the broker. Compatibility mode also omits `defaults`.
    pub(crate) fn declare(&self, operation: Operation, mut body: Value, defaults: Value) -> Call<X, ()> {
        let strict = self.shared.config.mode == DeclareMode::Strict;
        if let Value::Object(fields) = &mut body {
            fields.retain(|key, value| !value.is_null() && (strict || defaults[key] != *value));
        }
        self.command(operation.json(body))
    }

    /// The operation that `build` makes for the vhost of an object: the one that it names, or else the client's.
    pub(crate) fn in_vhost_of(&self, named: Option<&str>, build: impl FnOnce(&str) -> Operation) -> Operation {
        let vhost = named.unwrap_or(&self.vhost);
        build(vhost).refuse_if(self.is_view && vhost != &*self.vhost, || {
            format!("the object names the vhost {vhost:?}, and this client is a view of {:?}", self.vhost)
        })
    }

    pub(crate) fn decoded<T>(
        &self,
        operation: Operation,
        decode: impl FnOnce(Response) -> Decoded<T> + Send + 'static,
    ) -> Call<X, T> {
        self.workflow(|client| async move {
            let response = send(&client.shared, client.transport(), &operation).await?;
            decode(response).map_err(|Undecodable { json_path, cause }| {
                MalformedResponse { path: operation.path(), method: operation.method, json_path, cause }.into()
            })
        })
    }

    pub(crate) fn entropy(&self) -> MutexGuard<'_, fastrand::Rng> {
        lock(&self.shared.entropy)
    }

    /// Waits, on the transport's clock.
    pub fn sleep(&self, duration: Duration) -> Call<X, ()> {
        self.workflow(move |client| async move {
            client.transport().sleep(duration).await;
            Ok(())
        })
    }
}

impl<X> Clone for Client<X> {
    fn clone(&self) -> Self {
        Self {
            transport: self.transport.clone(),
            shared: self.shared.clone(),
            vhost: self.vhost.clone(),
            is_view: self.is_view,
        }
    }
}

impl<X> fmt::Debug for Client<X> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("nodes", &self.shared.config.nodes).field("vhost", &self.vhost).finish()
    }
}
