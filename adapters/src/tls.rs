//! Turns a configuration's PEM into checked TLS material, the same for every adapter.

use std::sync::Arc;

use lagomorph_core::{ClientCertificate, Error, Result};
use rustls::RootCertStore;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

pub(crate) struct Tls {
    /// Passed to each client, since a library must not choose the process-wide provider.
    pub provider: Arc<CryptoProvider>,
    /// `None` means the platform's.
    pub authorities: Option<Vec<CertificateDer<'static>>>,
    pub identity: Option<CertifiedKey>,
}

impl Tls {
    pub fn new(ca_pem: Option<&str>, certificate: Option<&ClientCertificate>) -> Result<Self> {
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is far quicker to build than aws-lc")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let authorities = ca_pem.map(authorities).transpose()?;
        let identity = certificate.map(|client| identity(client, &provider)).transpose()?;
        Ok(Self { provider, authorities, identity })
    }
}

/// The settings for a client that takes rustls's own.
#[cfg(any(feature = "amqp", feature = "redis", feature = "smol", feature = "tokio"))]
pub(crate) fn client_config(tls: Tls, is_used: bool) -> Result<rustls::ClientConfig> {
    use rustls_platform_verifier::BuilderVerifierExt;

    let unusable = |error| Error::InvalidInput(format!("TLS cannot be set up: {error}"));
    let Tls { provider, authorities, identity } = tls;
    let builder = rustls::ClientConfig::builder_with_provider(provider);
    let builder = builder.with_safe_default_protocol_versions().map_err(unusable)?;
    // Plain HTTP must work on a machine that has no certificate store.
    let builder = if authorities.is_none() && is_used {
        builder.with_platform_verifier().map_err(unusable)?
    } else {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(authorities.unwrap_or_default());
        builder.with_root_certificates(roots)
    };
    Ok(match identity {
        Some(key) => builder.with_client_cert_resolver(Arc::new(rustls::sign::SingleCertAndKey::from(key))),
        None => builder.with_no_client_auth(),
    })
}

fn authorities(pem: &str) -> Result<Vec<CertificateDer<'static>>> {
    let bundle = certificates(pem, "the CA bundle")?;
    match RootCertStore::empty().add_parsable_certificates(bundle.iter().cloned()) {
        (0, _) => Err(Error::InvalidInput("the CA bundle holds no usable certificate".into())),
        _ => Ok(bundle),
    }
}

fn identity(client: &ClientCertificate, provider: &CryptoProvider) -> Result<CertifiedKey> {
    let chain = certificates(&client.chain_pem, "the client certificate")?;
    // The parser's own error may quote a line of the key.
    let key = PrivateKeyDer::from_pem_slice(client.key_pem.expose().as_bytes())
        .map_err(|_| Error::InvalidInput("the client key is not an unencrypted private key in PEM".into()))?;
    CertifiedKey::from_der(chain, key, provider)
        .map_err(|error| Error::InvalidInput(format!("the client key does not work with its certificate: {error}")))
}

fn certificates(pem: &str, what: &str) -> Result<Vec<CertificateDer<'static>>> {
    let parsed = CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>();
    let found = parsed.ok().filter(|certificates| !certificates.is_empty());
    found.ok_or_else(|| Error::InvalidInput(format!("{what} is not a certificate in PEM")))
}
