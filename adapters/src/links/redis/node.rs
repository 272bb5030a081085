//! The node that a `redis://` or `rediss://` URL names.

use async_trait::async_trait;
use lagomorph_core::{Error, Result};
use percent_encoding::percent_decode_str;
use url::Url;

use super::link::RedisLink;
use super::settings::Settings;
use super::socket::Endpoint;
use crate::channel::{Link, Login, Node, Options};
use crate::links::tls;

const USUAL_PORT: u16 = 6379;

pub struct RedisNode {
    host: String,
    port: u16,
    /// The number of the database, which stands for the vhost.
    database: String,
    login: Login,
    uses_tls: bool,
    settings: Settings,
}

impl RedisNode {
    pub fn new(text: &str) -> Result<Self> {
        // An unescaped `/`, `?` or `#` in a password ends the host early, and the rest would be shown in errors.
        let is_whole = |url: &Url| url.fragment().is_none() && !url[url::Position::BeforePath..].contains('@');
        let url = Url::parse(text).ok().filter(is_whole).ok_or_else(malformed)?;
        let decoded = |part| percent_decode_str(part).decode_utf8().map_err(|_| malformed());
        let password = decoded(url.password().unwrap_or_default())?;
        Ok(Self {
            host: url.host_str().filter(|host| !host.is_empty()).ok_or_else(malformed)?.to_owned(),
            port: url.port().unwrap_or(USUAL_PORT),
            database: database_named(url.path())?.to_string(),
            login: Login { user: decoded(url.username())?.into_owned(), password: password.as_ref().into() },
            uses_tls: url.scheme() == "rediss",
            settings: Settings::from_query(&url)?,
        })
    }
}

#[async_trait]
impl Node for RedisNode {
    fn address(&self) -> String {
        format!("{}:{}", self.host, self.port)
    }

    fn vhost(&self) -> &str {
        &self.database
    }

    fn login(&self) -> Login {
        self.login.clone()
    }

    fn uses_tls(&self) -> bool {
        self.uses_tls
    }

    async fn open(&self, options: &Options) -> Result<Box<dyn Link>> {
        let endpoint = Endpoint {
            host: self.host.trim_start_matches('[').trim_end_matches(']'),
            port: self.port,
            tls: tls::settings(options, self.uses_tls, "rediss")?,
            login: &options.login,
            database: database_named(&options.vhost)?,
            name: &options.name,
        };
        Ok(Box::new(RedisLink::open(&endpoint, self.settings).await?))
    }
}

fn database_named(vhost: &str) -> Result<u32> {
    match vhost.trim_matches('/') {
        "" => Ok(0),
        number => number.parse().map_err(|_| {
            Error::InvalidInput("on Redis, the vhost is the number of a database, as in redis://host:6379/0".into())
        }),
    }
}

fn malformed() -> Error {
    let problem = "the Redis URL is not like redis://user:password@host:6379/0, \
                   with any `/`, `?`, `#` or `@` in a part percent-encoded";
    Error::InvalidInput(problem.into())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    fn refusal(url: &str) -> String {
        RedisNode::new(url).err().map(|error| format!("{error} {error:?}")).unwrap_or_default()
    }

    #[test]
    fn every_part_of_a_url_is_read() {
        let node =
            RedisNode::new("REDISS://a%40b:p%2Fw@[::1]:7000/3?visibility_timeout=1.5&durable_fanout=true").unwrap();
        assert_eq!((node.address().as_str(), node.vhost(), node.uses_tls()), ("[::1]:7000", "3", true));
        assert_eq!((node.login.user.as_str(), node.login.password.expose()), ("a@b", "p/w"));
        assert_eq!(node.settings, Settings { visibility_timeout: Duration::from_millis(1500), durable_fanout: true });

        let node = RedisNode::new("redis://cache").unwrap();
        assert_eq!((node.address().as_str(), node.vhost(), node.uses_tls()), ("cache:6379", "0", false));
        assert_eq!(node.settings, Settings { visibility_timeout: Duration::from_secs(3600), durable_fanout: false });
    }

    #[test]
    fn a_bad_url_is_refused_without_its_password() {
        for (url, cause) in [
            ("redis://:1/hunter2@cache", "percent-encoded"),
            ("redis://u:1?hunter2@cache", "percent-encoded"),
            ("redis://u:1#hunter2@cache", "percent-encoded"),
            ("redis://cache:hunter2", "is not like"),
            ("redis:///0", "is not like"),
            ("redis://cache/hunter2", "number of a database"),
            ("redis://cache?password=hunter2", "`password`"),
            ("redis://cache?hunter2", "unknown key"),
            ("redis://cache?visibility_timeout=hunter2", "`visibility_timeout`"),
            ("redis://cache?visibility_timeout=0", "at least"),
            ("redis://cache?visibility_timeout=-1", "at least"),
            ("redis://cache?visibility_timeout=inf", "at least"),
            ("redis://cache?durable_fanout=hunter2", "`true` or `false`"),
        ] {
            let refusal = refusal(url);
            assert!(refusal.contains(cause) && !refusal.contains("hunter2"), "{url}: {refusal}");
        }
    }
}
