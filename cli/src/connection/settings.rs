//! The settings of a connection, and how those of two sources are merged.

use std::path::PathBuf;

use lagomorph::{ClientCertificate, Config, Credentials, Secret};
use percent_encoding::percent_decode_str;

use crate::failure::Failure;
use crate::text_file;

const DEFAULT_URL: &str = "http://localhost:15672";
const DEFAULT_USER: &str = "guest";
const DEFAULT_PASSWORD: &str = "guest";

/// What one source says about the broker.
#[derive(Default)]
pub struct Settings {
    pub address: Option<Address>,
    pub username: Option<String>,
    pub password: Option<Secret>,
    pub token: Option<Secret>,
    /// The flag, variable or file to name in an error about the user name or the token.
    pub login_origin: String,
    pub ca_file: Option<PathBuf>,
    pub certificate_file: Option<PathBuf>,
    pub key_file: Option<PathBuf>,
    pub vhost: Option<String>,
}

/// A URL, apart from the login that was written in it.
pub struct Address {
    url: String,
    username: Option<String>,
    password: Option<Secret>,
    /// The flag, variable or file to name in an error, which never quotes the URL.
    origin: String,
}

impl Address {
    pub fn new(url: &str, origin: impl Into<String>) -> Self {
        let mut address = Self { url: url.to_owned(), username: None, password: None, origin: origin.into() };
        // The last `@` ends the login, because people leave `@` and `/` in a password unescaped.
        if let Some((scheme, rest)) = url.split_once("://")
            && let Some((login, host)) = rest.rsplit_once('@')
        {
            address.url = format!("{scheme}://{host}");
            match login.split_once(':') {
                Some((username, password)) => {
                    address.username = Some(decode(username));
                    address.password = Some(decode(password).into());
                }
                None => address.username = Some(decode(login)),
            }
        }
        address
    }
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

impl Settings {
    /// The management URL, without a login.
    pub fn url(&self) -> &str {
        self.address.as_ref().map_or(DEFAULT_URL, |address| address.url.trim())
    }

    pub fn username(&self) -> &str {
        self.username.as_deref().unwrap_or(DEFAULT_USER)
    }

    pub fn password(&self) -> Secret {
        self.password.clone().unwrap_or_else(|| DEFAULT_PASSWORD.into())
    }

    /// Refuses a source that gives both a token and a user's login.
    pub fn with_one_login(self, complaint: &str) -> Result<Self, Failure> {
        if self.token.is_some() && self.has_user() { Err(Failure::input(complaint)) } else { Ok(self) }
    }

    pub fn has_login(&self) -> bool {
        self.has_user() || self.token.is_some()
    }

    pub fn without_login(self) -> Self {
        Self { address: None, username: None, password: None, token: None, ..self }
    }

    fn has_user(&self) -> bool {
        self.username.is_some() || self.password.is_some()
    }

    /// Fills the gaps from a weaker source. A login inside a URL counts only when that URL is the one in use.
    pub fn or(self, weaker: Self) -> Self {
        let weaker = if self.address.is_none() { weaker.with_url_login() } else { weaker };
        let this = self.with_url_login();
        let names_login = this.username.is_some() || this.token.is_some();
        Self {
            token: if this.has_user() { this.token } else { this.token.or(weaker.token) },
            login_origin: if names_login { this.login_origin } else { weaker.login_origin },
            address: this.address.or(weaker.address),
            username: this.username.or(weaker.username),
            password: this.password.or(weaker.password),
            ca_file: this.ca_file.or(weaker.ca_file),
            certificate_file: this.certificate_file.or(weaker.certificate_file),
            key_file: this.key_file.or(weaker.key_file),
            vhost: this.vhost.or(weaker.vhost),
        }
    }

    fn with_url_login(mut self) -> Self {
        if let Some(address) = &mut self.address {
            if self.username.is_none() && self.token.is_none() {
                self.login_origin.clone_from(&address.origin);
            }
            self.username = self.username.or(address.username.take());
            self.password = self.password.or(address.password.take());
        }
        self
    }

    pub fn config(&self) -> Result<Config, Failure> {
        let origin = self.address.as_ref().map_or("the default URL", |address| &address.origin);
        let config = Config::new(self.url(), self.credentials()?)
            .map_err(|error| Failure::input(format_args!("cannot connect with {origin}: {error}")))?;
        if !config.uses_tls() && (self.ca_file.is_some() || self.certificate_file.is_some()) {
            return Err(Failure::input(format_args!(
                "a certificate file is set, but {origin} does not start with https://"
            )));
        }
        Ok(match &self.ca_file {
            Some(path) => config.with_ca_pem(text_file::read(path)?),
            None => config,
        })
    }

    fn credentials(&self) -> Result<Credentials, Failure> {
        let login = match &self.token {
            Some(token) => Credentials::bearer(token.clone()),
            None => Credentials::password(self.username(), self.password()),
        };
        // Tried with a URL that is known to be good, an error can only be the login's.
        if let Err(error) = Config::new(DEFAULT_URL, login.clone()) {
            return Err(Failure::input(format_args!("cannot log in with {}: {error}", self.login_origin)));
        }
        Ok(match self.certificate()? {
            Some(certificate) => login.with_certificate(certificate),
            None => login,
        })
    }

    pub fn certificate(&self) -> Result<Option<ClientCertificate>, Failure> {
        match (&self.certificate_file, &self.key_file) {
            (Some(chain), Some(key)) => {
                Ok(Some(ClientCertificate::from_pem(text_file::read(chain)?, text_file::read(key)?)))
            }
            (None, None) => Ok(None),
            _ => Err(Failure::input("a client certificate takes both --tls-cert-file and --tls-key-file")),
        }
    }
}
