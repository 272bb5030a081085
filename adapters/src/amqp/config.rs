//! The settings of a connection.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use lagomorph_core::{ClientCertificate, Result, Secret};

use crate::channel::{Login, Node, Options};
use crate::links::node_at;

/// How to reach a broker.
#[derive(Clone)]
#[must_use]
pub struct Config {
    pub(super) node: Arc<dyn Node>,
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
        Ok(Self { node, options, timeout: Duration::from_secs(30) })
    }

    /// Logs in as this user, whatever the URL says. For OAuth 2, the password is the token.
    pub fn with_login(mut self, user: impl Into<String>, password: impl Into<Secret>) -> Self {
        self.options.login = Login { user: user.into(), password: password.into() };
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

    /// Whether the URL starts with `amqps://`.
    pub fn uses_tls(&self) -> bool {
        self.node.uses_tls()
    }

    /// Logs in by the password, even if the URL asks for the certificate.
    pub(crate) fn by_password(mut self) -> Self {
        self.options.by_password = true;
        self
    }

    pub(crate) fn user(&self) -> &str {
        &self.options.login.user
    }

    pub(super) fn address(&self) -> String {
        self.node.address()
    }
}

impl fmt::Debug for Config {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Config").field("address", &self.address()).field("vhost", &self.vhost()).finish_non_exhaustive()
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
