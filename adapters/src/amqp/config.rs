//! The settings of a connection.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use lagomorph_core::error::AmqpErrorKind;
use lagomorph_core::{ClientCertificate, Error, Result, Secret};

use crate::channel::{Login, Node, Options};
use crate::links::{node_at, scheme_of};

/// Gives the password of the moment. It may block.
pub(super) type PasswordSource = Arc<dyn Fn() -> Result<Secret> + Send + Sync>;

/// How to reach a broker.
#[derive(Clone)]
#[must_use]
pub struct Config {
    scheme: String,
    pub(super) nodes: Vec<Arc<dyn Node>>,
    /// The place of the node to try first. Clones share it, so that each does not wait for a dead node by itself.
    pub(super) preferred: Arc<AtomicUsize>,
    pub(super) password_source: Option<PasswordSource>,
    pub(super) options: Options,
    pub(super) timeout: Duration,
}

impl Config {
    /// A URL such as `amqps://user:password@host:5671/vhost?heartbeat=30`. With no vhost it means `/`.
    ///
    /// Its scheme chooses the transport: `amqp` or `amqps`, `memory`, or `redis`. Each needs the feature of that name.
    pub fn new(url: &str) -> Result<Self> {
        let node = node_at(url.trim())?;
        let options = Options {
            login: node.login(),
            by_password: false,
            vhost: node.vhost().to_owned(),
            name: "lagomorph".into(),
            ca_pem: None,
            certificate: None,
        };
        Ok(Self {
            scheme: scheme_of(url.trim()),
            nodes: vec![node],
            preferred: Arc::default(),
            password_source: None,
            options,
            timeout: Duration::from_secs(30),
        })
    }

    /// Adds another node of the same cluster, to fail over to. The login and the vhost stay those of the first URL.
    ///
    /// ```
    /// # use lagomorph::amqp::Config;
    /// # #[cfg(feature = "amqp")]
    /// let config = Config::new("amqp://shop:secret@mq1/shop")?.with_node("amqp://mq2")?.with_node("amqp://mq3")?;
    /// # Ok::<(), lagomorph::Error>(())
    /// ```
    pub fn with_node(mut self, url: &str) -> Result<Self> {
        let node = node_at(url.trim())?;
        if scheme_of(url.trim()) != self.scheme {
            return Err(Error::InvalidInput(format!("every node's URL must start with {}://", self.scheme)));
        }
        if node.vhost() != "/" && node.vhost() != self.vhost() {
            let problem = format!("one node's URL names the vhost {:?}, and another {:?}", self.vhost(), node.vhost());
            return Err(Error::InvalidInput(problem));
        }
        self.nodes.push(node);
        Ok(self)
    }

    /// Logs in as this user, whatever the URL says. For OAuth 2, the password is the token.
    pub fn with_login(mut self, user: impl Into<String>, password: impl Into<Secret>) -> Self {
        self.options.login = Login { user: user.into(), password: password.into() };
        self.password_source = None;
        self
    }

    /// Asks for the password, or the token, before each attempt to connect. The function runs where it may block.
    ///
    /// So a secret that is rotated in a file is read again. If the function fails, that counts as an outage. To renew
    /// the login of a connection that stands, use [`Connection::set_login`](super::Connection::set_login).
    pub fn with_password_from<P: Into<Secret>, E: fmt::Display>(
        mut self,
        source: impl Fn() -> Result<P, E> + Send + Sync + 'static,
    ) -> Self {
        let unavailable = |error| AmqpErrorKind::Connection.because(format_args!("cannot get the password: {error}"));
        self.password_source = Some(Arc::new(move || source().map(Into::into).map_err(unavailable)));
        self
    }

    /// Uses this vhost, whatever the URL says.
    pub fn with_vhost(mut self, vhost: impl Into<String>) -> Self {
        self.options.vhost = vhost.into();
        self
    }

    /// Sets how long a call waits for a broker that is away, and then for each answer. The default is 30 seconds.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Sets the name that the broker lists the connection under.
    pub fn with_name(mut self, name: impl Into<String>) -> Self {
        self.options.name = name.into();
        self
    }

    /// Trusts these certificate authorities instead of the platform's.
    pub fn with_ca_pem(mut self, pem: impl Into<String>) -> Self {
        self.options.ca_pem = Some(pem.into());
        self
    }

    /// Presents a certificate, for mutual TLS.
    pub fn with_certificate(mut self, certificate: ClientCertificate) -> Self {
        self.options.certificate = Some(certificate);
        self
    }

    /// The vhost.
    pub fn vhost(&self) -> &str {
        &self.options.vhost
    }

    /// Whether the URL asks for TLS, as `amqps://` and `rediss://` do.
    pub fn uses_tls(&self) -> bool {
        self.nodes.iter().all(|node| node.uses_tls())
    }

    /// Logs in by the password, even if the URL asks for the certificate.
    #[cfg(feature = "amqp")]
    pub(crate) fn by_password(mut self) -> Self {
        self.options.by_password = true;
        self
    }

    pub(crate) fn user(&self) -> &str {
        &self.options.login.user
    }

    fn addresses(&self) -> Vec<String> {
        self.nodes.iter().map(|node| node.address()).collect()
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config").field("nodes", &self.addresses()).field("vhost", &self.vhost()).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_password_is_never_shown() {
        for url in
            ["amqp://u:hunter2@mq", "amqp://u:1/hunter2@mq", "amqp://mq:hunter2", "http://u:hunter2@mq", "u:hunter2@mq"]
        {
            assert!(!format!("{:?}", Config::new(url)).contains("hunter2"), "{url}");
        }
    }

    #[test]
    fn the_vhost_is_the_path() {
        for (url, vhost) in
            [("amqp://mq", "/"), ("amqp://mq/", "/"), ("amqp://mq/%2f", "/"), ("amqps://mq/a%40b", "a@b")]
        {
            assert_eq!(Config::new(url).unwrap().vhost(), vhost);
        }
    }
}
