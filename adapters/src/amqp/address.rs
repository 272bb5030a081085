//! An AMQP URL that may leave its login and its vhost to other settings.

use lagomorph_core::api::Overview;
use lagomorph_core::{Result, Secret};

use super::config::Config;

/// Where AMQP listens, with as much of a login and a vhost as its URL gives.
///
/// ```
/// # use lagomorph::amqp::Address;
/// let address = Address::new("amqp://mq.example")?;
/// assert_eq!(address.vhost(), None);
/// assert_eq!(address.into_config("ops", "secret".into(), "shop").vhost(), "shop");
/// # Ok::<(), lagomorph::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Address {
    config: Config,
    has_user: bool,
    has_password: bool,
    has_vhost: bool,
}

impl Address {
    /// Reads a URL as [`Config::new`] does, but notes what it leaves out.
    pub fn new(url: &str) -> Result<Self> {
        let config = Config::new(url)?;
        let (_scheme, rest) = url.split_once("://").unwrap_or_default();
        let (rest, _query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        let login = authority.rsplit_once('@').map(|(login, _host)| login);
        Ok(Self {
            config,
            has_user: login.is_some(),
            has_password: login.is_some_and(|login| login.contains(':')),
            has_vhost: !path.is_empty(),
        })
    }

    /// The listener on a management URL's host, of the node that gave the overview.
    ///
    /// For an `https://` URL only a TLS listener will do, so that the login is never sent in the clear. It is `None`
    /// if the overview shows no such listener, as it does not to a user without the `monitoring` tag.
    pub fn beside(management_url: &str, overview: &Overview) -> Option<Self> {
        let management: http::Uri = management_url.trim().parse().ok()?;
        let uses_tls = management.scheme_str() == Some("https");
        let protocol = if uses_tls { "amqp/ssl" } else { "amqp" };
        let scheme = if uses_tls { "amqps" } else { "amqp" };
        let mut listeners = overview.listeners.iter().flatten();
        let listener = listeners.find(|listener| listener.protocol == protocol && listener.node == overview.node)?;
        Self::new(&format!("{scheme}://{}:{}", management.host()?, listener.port?)).ok()
    }

    /// The vhost, if the URL names one.
    pub fn vhost(&self) -> Option<&str> {
        self.has_vhost.then(|| self.config.vhost())
    }

    /// The configuration, with these in place of whatever the URL leaves out.
    pub fn into_config(self, user: &str, password: Secret, vhost: &str) -> Config {
        let mut config = self.config;
        if !self.has_vhost {
            config = config.with_vhost(vhost);
        }
        if !self.has_password {
            let user = if self.has_user { config.user().to_owned() } else { user.to_owned() };
            config = config.with_login(user, password);
        }
        config
    }
}

#[cfg(test)]
mod tests {
    use super::Address;

    #[test]
    fn only_what_the_url_leaves_out_is_filled_in() {
        for (url, expected) in [
            ("amqp://mq/?heartbeat=5", ["ops", "given", "shop"]),
            ("amqp://a%40b@mq:5672", ["a@b", "given", "shop"]),
            ("amqp://u:own@mq/%2f", ["u", "own", "/"]),
        ] {
            let config = Address::new(url).unwrap().into_config("ops", "given".into(), "shop");
            let login = &config.options.login;
            assert_eq!([login.user.as_str(), login.password.expose(), config.vhost()], expected, "{url}");
        }
    }
}
