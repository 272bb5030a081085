//! Reaching a broker. Flags beat the environment, which beats `--env-file`, which beats rabbitmqadmin's file.

#[cfg(feature = "amqp")]
mod amqp;
mod clusters;
mod environment;
mod rabbitmqadmin;
mod secrets;
mod settings;

use std::path::PathBuf;
use std::time::Duration;

pub use clusters::ClusterUrl;
pub use environment::Variables;
use lagomorph::{Reach, Secret, blocking, redact};
use settings::{Address, Settings};

use crate::failure::Failure;

/// The flags that every command takes. clap reads no variables, since it would show their values in `--help`.
#[derive(clap::Args)]
#[command(next_help_heading = "Reaching a broker")]
pub struct Connection {
    /// The management URL, with any path prefix [env: RABBITMQ_API_URL] [default: http://localhost:15672]
    #[arg(long, global = true)]
    #[allow(rustdoc::bare_urls, reason = "this is the text of --help")]
    url: Option<String>,
    /// The user [env: RABBITMQ_USER] [default: guest]
    #[arg(long, global = true)]
    username: Option<String>,
    /// The password. Prefer the variable, since other users of this machine can see a flag [env: RABBITMQ_PASS]
    #[arg(long, global = true, allow_hyphen_values = true)]
    password: Option<Secret>,
    /// An OAuth 2 access token, instead of a user and password [env: RABBITMQ_API_TOKEN]
    #[arg(long, global = true, allow_hyphen_values = true)]
    token: Option<Secret>,
    /// Trust these certificate authorities (PEM) instead of the system's
    #[arg(long, global = true, value_name = "FILE")]
    tls_ca_cert_file: Option<PathBuf>,
    /// A client certificate (PEM)
    #[arg(long, global = true, value_name = "FILE")]
    tls_cert_file: Option<PathBuf>,
    /// The client certificate's unencrypted key (PEM)
    #[arg(long, global = true, value_name = "FILE")]
    tls_key_file: Option<PathBuf>,
    /// The deadline for a whole request [default: 30]
    #[arg(long, global = true, value_name = "SECONDS", value_parser = crate::units::period)]
    timeout: Option<Duration>,
    /// The largest response to accept [default: 536870912, which is 512 MiB]
    #[arg(long, global = true, value_name = "BYTES")]
    max_response_bytes: Option<usize>,
    /// A .env file with values for the RABBITMQ_ variables, and for each ${NAME} in a desired state
    #[arg(long, global = true, value_name = "FILE")]
    env_file: Option<PathBuf>,
    /// Connect with a section of ~/.rabbitmqadmin.conf, or of the file in RABBITMQADMIN_CONFIG_FILE_PATH
    #[arg(long, global = true, value_name = "NAME")]
    node: Option<String>,
}

/// A flag's name, without its dashes, and its value.
pub struct Flag {
    pub name: &'static str,
    pub value: String,
}

impl Connection {
    /// The flags by which another command reaches the same broker. They hold no secret, so they can be printed.
    pub fn public_flags(&self, source_url: Option<&str>) -> Vec<Flag> {
        let path = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
        let flags = [
            ("url", source_url.or(self.url.as_deref()).map(redact::uri)),
            ("username", self.username.clone()),
            ("node", self.node.clone()),
            ("env-file", path(&self.env_file)),
            ("tls-ca-cert-file", path(&self.tls_ca_cert_file)),
            ("tls-cert-file", path(&self.tls_cert_file)),
            ("tls-key-file", path(&self.tls_key_file)),
        ];
        flags.into_iter().filter_map(|(name, value)| Some(Flag { name, value: value? })).collect()
    }

    /// A client for the URL that was given as a command's source, or else for the configured broker.
    pub fn client(&self, source_url: Option<&str>) -> Result<blocking::Client, Failure> {
        self.client_with_nodes(source_url, &[])
    }

    /// A client for the vhost that a flag or the settings name, and whether a question is about that vhost or about all.
    pub fn client_in(&self, vhost: Option<&str>) -> Result<(blocking::Client, Reach), Failure> {
        let client = self.client(None)?;
        Ok(match vhost {
            Some(vhost) => (client.vhost(vhost), Reach::Vhost),
            None if client.vhost_name() != "/" => (client, Reach::Vhost),
            None => (client, Reach::AllVhosts),
        })
    }

    /// A client with the management URLs of other nodes of its cluster.
    pub fn client_with_nodes(&self, source_url: Option<&str>, nodes: &[String]) -> Result<blocking::Client, Failure> {
        self.client_of(&self.settings(source_url)?, nodes)
    }

    fn client_of(&self, settings: &Settings, nodes: &[String]) -> Result<blocking::Client, Failure> {
        let mut config = settings.config()?;
        for url in nodes {
            config = config.with_node(url).map_err(|error| Failure::input(format_args!("--node-url: {error}")))?;
        }
        if let Some(timeout) = self.timeout {
            config = config.with_timeout(timeout);
        }
        if let Some(limit) = self.max_response_bytes {
            config = config.with_max_response_bytes(limit);
        }
        Ok(blocking::client(config)?.vhost(settings.vhost.as_deref().unwrap_or("/")))
    }

    /// Whether a flag says which broker is meant.
    pub fn names_a_broker(&self) -> bool {
        self.url.is_some() || self.node.is_some()
    }

    /// The configured broker's management URL, without a login.
    pub fn broker_url(&self) -> Result<String, Failure> {
        Ok(self.settings(None)?.url().trim_end_matches('/').to_owned())
    }

    /// A variable of the process, or else of `--env-file`.
    pub fn variable(&self, name: &str) -> Result<Option<String>, Failure> {
        self.variables()?.get(name)
    }

    pub fn variables(&self) -> Result<Variables, Failure> {
        Variables::load(self.env_file.as_deref())
    }

    fn settings(&self, source_url: Option<&str>) -> Result<Settings, Failure> {
        let variables = self.variables()?;
        let named = self.flags(source_url)?.or(Variables::of_process()?).or(variables.of_file()?);
        let path = variables.get(rabbitmqadmin::PATH_VARIABLE)?.map(PathBuf::from);
        // The default node's login must not go to a broker that was named somewhere else.
        let node = match &self.node {
            Some(name) => rabbitmqadmin::node(path, name)?,
            None if named.address.is_none() => rabbitmqadmin::default_node(path)?,
            None => Settings::default(),
        };
        Ok(named.or(node))
    }

    fn flags(&self, source_url: Option<&str>) -> Result<Settings, Failure> {
        let address = match (source_url, &self.url) {
            (Some(_), Some(_)) => {
                return Err(Failure::input("give the broker's URL as an argument or with --url, not both"));
            }
            (Some(url), None) => Some(Address::new(url, "the URL argument")),
            (None, url) => url.as_deref().map(|url| Address::new(url, "--url")),
        };
        let settings = Settings {
            address,
            username: self.username.clone(),
            password: self.password.clone(),
            token: self.token.clone(),
            login_origin: if self.token.is_some() { "--token" } else { "--username" }.into(),
            ca_file: self.tls_ca_cert_file.clone(),
            certificate_file: self.tls_cert_file.clone(),
            key_file: self.tls_key_file.clone(),
            vhost: None,
        };
        settings.with_one_login("--token cannot go with --username or --password")
    }
}
