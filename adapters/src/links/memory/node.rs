//! The broker and the vhost that a `memory://` URL names.

use std::sync::Arc;

use async_trait::async_trait;
use lagomorph_core::model::DEFAULT_VHOST;
use lagomorph_core::{Error, Result};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::host::Host;
use super::link::MemoryLink;
use super::registry;
use crate::channel::{Link, Login, Node, Options};

#[derive(Clone)]
pub struct MemoryNode {
    pub host: Arc<Host>,
    name: String,
    pub vhost: String,
}

impl MemoryNode {
    /// Reads `memory://name/vhost`, where both parts may be left out.
    pub fn new(url: &str) -> Result<Self> {
        let (scheme, rest) = url.split_once("://").ok_or_else(malformed)?;
        let (name, path) = rest.split_once('/').unwrap_or((rest, ""));
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
        if !scheme.eq_ignore_ascii_case("memory") || !name.chars().all(is_plain) || path.contains(['/', '?', '#', '@'])
        {
            return Err(malformed());
        }
        let vhost = percent_decode_str(path).decode_utf8().map_err(|_| malformed())?;
        let vhost = if vhost.is_empty() { DEFAULT_VHOST.into() } else { vhost.into_owned() };
        let name = name.to_ascii_lowercase();
        Ok(Self { host: registry::host_named(&name)?, name, vhost })
    }

    /// A new broker, which only its own URL leads to.
    pub fn private() -> Self {
        let host = Host::new();
        Self { name: registry::register_private(&host), host, vhost: DEFAULT_VHOST.into() }
    }

    pub fn url(&self) -> String {
        if self.vhost == DEFAULT_VHOST {
            return self.address();
        }
        format!("{}/{}", self.address(), utf8_percent_encode(&self.vhost, NON_ALPHANUMERIC))
    }
}

/// It does not quote the URL, in which somebody may have left a password.
fn malformed() -> Error {
    let problem = "the URL is not like memory:// or memory://name/vhost, with a name of letters, digits, `-`, `_` and \
                   `.`, and a percent-encoded vhost; it takes no login, port or query";
    Error::InvalidInput(problem.into())
}

#[async_trait]
impl Node for MemoryNode {
    fn address(&self) -> String {
        format!("memory://{}", self.name)
    }

    fn vhost(&self) -> &str {
        &self.vhost
    }

    fn login(&self) -> Login {
        Login { user: "guest".into(), password: "guest".into() }
    }

    fn uses_tls(&self) -> bool {
        false
    }

    async fn open(&self, options: &Options) -> Result<Box<dyn Link>> {
        if options.ca_pem.is_some() || options.certificate.is_some() {
            return Err(Error::InvalidInput("a certificate is set, but memory:// has no TLS".into()));
        }
        Ok(Box::new(MemoryLink::open(self.host.clone(), &options.vhost, &options.login.user)?))
    }
}
