//! Runs calls on tokio, over `reqwest`.
//!
//! It needs the `tokio` feature.
//!
//! ```no_run
//! use lagomorph::{Config, Credentials};
//!
//! # async fn run() -> lagomorph::Result<()> {
//! let config = Config::new("http://localhost:15672", Credentials::password("guest", "guest"))?;
//! let queues = lagomorph::tokio::client(config)?.queues().list().await?;
//! # Ok(()) }
//! ```

use lagomorph_core::error::TransportError;
use lagomorph_core::transport::{AsyncTransport, Request, Response};
use lagomorph_core::{Config, Error, Result};
use std::time::Duration;

use crate::shared::{self, MAX_IDLE};
use crate::{body, tls};

/// A client whose calls are awaited inside a tokio runtime that has I/O and time enabled.
pub type Client = lagomorph_core::Client<Transport>;

/// Builds a client. It checks the certificates and the key, and connects only when a call runs.
pub fn client(config: Config) -> Result<Client> {
    let transport = Transport::new(&config)?;
    Ok(Client::new(config, transport, shared::seed()))
}

/// A pool of connections. It honours the usual proxy variables, such as `HTTPS_PROXY` and `NO_PROXY`.
#[derive(Clone)]
pub struct Transport(reqwest::Client);

impl Transport {
    /// A transport with the configuration's TLS settings, to wrap in another such as a [recorder](crate::replay::Recorder).
    pub fn new(config: &Config) -> Result<Self> {
        let builder = reqwest::Client::builder()
            .tls_backend_preconfigured(tls::client_config(
                tls::Tls::new(config.ca_pem(), config.client_certificate())?,
                config.uses_tls(),
            )?)
            .pool_idle_timeout(MAX_IDLE)
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            // Another crate in the program may turn on reqwest's feature for it.
            .no_gzip();
        builder.build().map(Self).map_err(|error| Error::Transport(classify(error).before_sending()))
    }

    async fn exchange(&self, request: Request) -> Result<Response, TransportError> {
        let outgoing = request.http.try_into().map_err(classify)?;
        let response = self.0.execute(outgoing).await.map_err(classify)?;
        body::read(http::Response::from(response), request.max_response_bytes).await
    }
}

impl AsyncTransport for Transport {
    async fn send(&self, request: Request) -> Result<Response, TransportError> {
        tokio::time::timeout(request.timeout, self.exchange(request)).await.map_err(|_| shared::timed_out())?
    }

    async fn sleep(&self, duration: Duration) {
        tokio::time::sleep(duration).await;
    }
}

impl std::fmt::Debug for Transport {
    /// Leaves out the client, whose settings hold any proxy's login.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Transport").finish_non_exhaustive()
    }
}

fn classify(error: reqwest::Error) -> TransportError {
    let failure = shared::classify(&error);
    if error.is_connect() || error.is_builder() { failure.before_sending() } else { failure }
}
