//! rabbitmqadmin's configuration file: TOML, with a table for each node.

use lagomorph::Secret;
use serde::Deserialize;
use serde::de::IgnoredAny;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::settings::{Address, Settings};
use crate::failure::Failure;
use crate::text_file;

pub const PATH_VARIABLE: &str = "RABBITMQADMIN_CONFIG_FILE_PATH";

#[derive(Deserialize)]
struct Node {
    base_uri: Option<String>,
    scheme: Option<String>,
    #[serde(default)]
    tls: bool,
    hostname: Option<String>,
    port: Option<u16>,
    path_prefix: Option<String>,
    virtual_host: Option<String>,
    username: Option<String>,
    password: Option<Secret>,
    ca_certificate_bundle_path: Option<PathBuf>,
    client_certificate_file_path: Option<PathBuf>,
    client_private_key_file_path: Option<PathBuf>,
    /// rabbitmqadmin's own settings, such as its table style.
    #[serde(flatten)]
    other: BTreeMap<String, IgnoredAny>,
}

/// The node that `--node` names.
pub fn node(path: Option<PathBuf>, name: &str) -> Result<Settings, Failure> {
    let path = path.or_else(usual_path);
    let path = path.ok_or_else(|| Failure::input(format_args!("--node needs a home directory or {PATH_VARIABLE}")))?;
    let mut nodes = read(&path)?;
    let node = nodes.remove(name).ok_or_else(|| {
        let known = if nodes.is_empty() { "none".into() } else { Vec::from_iter(nodes.into_keys()).join(", ") };
        Failure::input(format_args!("--node: {} has no node `{name}`; it has {known}", path.display()))
    })?;
    node.into_settings(&path, name)
}

/// The node named `default`, if there is one. Only a file that nobody named may be absent.
pub fn default_node(path: Option<PathBuf>) -> Result<Settings, Failure> {
    let Some(path) = path.or_else(|| usual_path().filter(|path| path.exists())) else { return Ok(Settings::default()) };
    read(&path)?.remove("default").map_or(Ok(Settings::default()), |node| node.into_settings(&path, "default"))
}

fn usual_path() -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(".rabbitmqadmin.conf"))
}

fn read(path: &Path) -> Result<BTreeMap<String, Node>, Failure> {
    let text = text_file::read(path)?;
    toml::from_str(&text).map_err(|error| {
        // Serde quotes the value that it refused, and that may be a password.
        let what = match error.message().rsplit_once(", expected ") {
            Some((_, "struct Node")) => "expected a table such as [default]".to_owned(),
            Some((_, "u16")) => "expected a port number, without quotes".to_owned(),
            Some((found, expected)) if found.starts_with("invalid") => format!("expected {expected}"),
            _ => error.message().to_owned(),
        };
        text_file::fault(path, &text, error.span().unwrap_or_default().start, &what)
    })
}

impl Node {
    fn into_settings(self, path: &Path, name: &str) -> Result<Settings, Failure> {
        let origin = format!("node `{name}` in {}", path.display());
        // A mistyped `hostname` would otherwise mean localhost.
        if let (None, None, Some(key)) = (&self.base_uri, &self.hostname, self.other.keys().next()) {
            return Err(Failure::input(format_args!(
                "{origin} has the unknown key `{key}`, and no `hostname` or `base_uri`"
            )));
        }
        Ok(Settings {
            address: Some(Address::new(&self.url(), origin)),
            username: self.username,
            password: self.password,
            token: None,
            ca_file: self.ca_certificate_bundle_path,
            certificate_file: self.client_certificate_file_path,
            key_file: self.client_private_key_file_path,
            vhost: self.virtual_host,
        })
    }

    fn url(&self) -> String {
        let base = self.base_uri.clone().unwrap_or_else(|| {
            let scheme = if self.tls { "https" } else { self.scheme.as_deref().unwrap_or("http") };
            let port = self.port.unwrap_or(if scheme == "https" { 15671 } else { 15672 });
            match self.hostname.as_deref().unwrap_or("localhost") {
                host if host.parse::<std::net::Ipv6Addr>().is_ok() => format!("{scheme}://[{host}]:{port}"),
                host => format!("{scheme}://{host}:{port}"),
            }
        });
        // `tls = true` is a promise that the password does not travel in the clear.
        let base =
            base.strip_prefix("http://").filter(|_| self.tls).map_or(base.clone(), |rest| format!("https://{rest}"));
        let (base, prefix) =
            (base.trim_end_matches('/'), self.path_prefix.as_deref().unwrap_or_default().trim_matches('/'));
        if base.ends_with(&format!("/{prefix}")) { base.to_owned() } else { format!("{base}/{prefix}") }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case("hostname = 'mq'", "http://mq:15672/")]
    #[case("hostname = 'mq'\ntls = true", "https://mq:15671/")]
    #[case("hostname = '::1'\nscheme = 'https'\nport = 1\npath_prefix = '/r/api'", "https://[::1]:1/r/api")]
    #[case("base_uri = 'http://mq/api/'\npath_prefix = '/api'", "http://mq/api")]
    #[case("base_uri = 'http://mq:1'\ntls = true", "https://mq:1/")]
    fn builds_the_url(#[case] table: &str, #[case] url: &str) {
        assert_eq!(toml::from_str::<super::Node>(table).unwrap().url(), url);
    }
}
