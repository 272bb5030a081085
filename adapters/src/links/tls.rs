//! TLS for the transports that connect over a network.

use std::sync::Arc;

use lagomorph_core::{Error, Result};
use rustls::ClientConfig;

use crate::channel::Options;
use crate::tls::{Tls, client_config};

/// `None` for a URL without TLS. A certificate is then refused, since whoever set it expects it to be used.
pub fn settings(options: &Options, uses_tls: bool, secure_scheme: &str) -> Result<Option<Arc<ClientConfig>>> {
    let material = Tls::new(options.ca_pem.as_deref(), options.certificate.as_ref())?;
    if uses_tls {
        return Ok(Some(Arc::new(client_config(material, true)?)));
    }
    if material.authorities.is_some() || material.identity.is_some() {
        let problem = format!("a certificate is set, but the URL does not start with {secure_scheme}://");
        return Err(Error::InvalidInput(problem));
    }
    Ok(None)
}
