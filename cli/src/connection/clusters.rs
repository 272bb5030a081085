//! Which login goes to the broker of each joined cluster. One that is meant for another broker never does.

use lagomorph::blocking;

use super::Connection;
use super::settings::{Address, Settings};
use crate::failure::Failure;

/// A joined cluster whose source is a broker.
pub struct ClusterUrl<'a> {
    pub name: &'a str,
    pub url: &'a str,
    /// Whether it was typed with the command, and not read from a file.
    pub is_typed: bool,
}

impl Connection {
    /// A client for one of the brokers that are joined.
    pub fn cluster_client(
        &self,
        cluster: &ClusterUrl<'_>,
        all: &[ClusterUrl<'_>],
    ) -> Result<blocking::Client, Failure> {
        let suffix = variable_suffix(cluster.name);
        let of_variables = self.variables()?.login_with_suffix(&suffix)?;
        let namesake = all.iter().find(|other| other.name != cluster.name && variable_suffix(other.name) == suffix);
        if let Some(other) = namesake.filter(|_| of_variables.has_login()) {
            let message =
                format!("the variables that end in {suffix} could be for cluster `{}` too; rename one", other.name);
            return Err(Failure::input(message));
        }
        let address = Some(Address::new(cluster.url, "its URL"));
        let mut settings = Settings { address, ..Settings::default() }.or(of_variables);

        let configured = self.settings(None)?;
        let flags = self.flags(None)?.or(Settings::default());
        let is_tied_to_a_broker = configured.address.is_some();
        let is_the_configured_broker = configured.url().trim_end_matches('/') == settings.url().trim_end_matches('/');
        // A login that names no broker can only be for the one URL that was typed, as when that is the command's source.
        let shared = if is_the_configured_broker || (cluster.is_typed && all.len() == 1 && !is_tied_to_a_broker) {
            configured
        } else if cluster.is_typed && flags.address.is_none() && self.node.is_none() {
            flags
        } else {
            // A certificate gives no secret away to whoever sees it.
            flags.without_login()
        };
        let is_for_another_user =
            settings.username.is_some() && shared.username.is_some() && settings.username != shared.username;
        let has_its_secret = settings.password.is_some() || settings.token.is_some();
        settings = settings.or(if has_its_secret || is_for_another_user { shared.without_login() } else { shared });
        if !settings.url().starts_with("https://") && all.iter().any(|other| other.url.starts_with("https://")) {
            // The files are for the others.
            settings = Settings { ca_file: None, certificate_file: None, key_file: None, ..settings };
        }
        self.client_of(&settings, &[])
    }
}

/// What follows `RABBITMQ_USER` and the like in the variables of one cluster: `_EU_WEST` for `eu-west`.
fn variable_suffix(cluster: &str) -> String {
    format!("_{}", cluster.to_uppercase().replace(['.', '-'], "_"))
}
