//! The node that an `amqp://` or `amqps://` URL names.

use std::time::Duration;

use amq_protocol_uri::{AMQPScheme, AMQPUri};
use async_trait::async_trait;
use lagomorph_core::{Error, Result};

use super::handshake::Endpoint;
use super::link::TcpLink;
use crate::channel::{Link, Login, Node, Options};
use crate::links::tls;

pub struct RabbitMqNode {
    uri: AMQPUri,
}

impl RabbitMqNode {
    pub fn new(url: &str) -> Result<Self> {
        // The parser's own error may quote a password.
        let Some(uri) = url.parse::<AMQPUri>().ok().filter(|_| !has_at_after_host(url)) else {
            let problem = "the AMQP URL is not like amqp://user:password@host:5672/vhost, \
                           with any `/`, `?`, `#` or `@` in a part percent-encoded";
            return Err(Error::InvalidInput(problem.into()));
        };
        Ok(Self { uri })
    }
}

#[async_trait]
impl Node for RabbitMqNode {
    fn address(&self) -> String {
        format!("{}:{}", self.uri.authority.host, self.uri.authority.port)
    }

    fn vhost(&self) -> &str {
        if self.uri.vhost.is_empty() { "/" } else { &self.uri.vhost }
    }

    fn login(&self) -> Login {
        let login = &self.uri.authority.userinfo;
        Login { user: login.username.clone(), password: login.password.as_str().into() }
    }

    fn uses_tls(&self) -> bool {
        self.uri.scheme == AMQPScheme::AMQPS
    }

    fn connection_timeout(&self) -> Option<Duration> {
        self.uri.query.connection_timeout()
    }

    async fn open(&self, options: &Options) -> Result<Box<dyn Link>> {
        let endpoint = Endpoint { uri: &self.uri, options, tls: tls::settings(options, self.uses_tls(), "amqps")? };
        Ok(Box::new(TcpLink::open(&endpoint).await?))
    }
}

/// An unescaped `/` or `?` in a password ends the host early. The rest would pass for the vhost, and be shown in errors.
fn has_at_after_host(url: &str) -> bool {
    let Some((_scheme, rest)) = url.split_once("://") else { return false };
    rest.split_once(['/', '?']).is_some_and(|(_host, tail)| tail.contains('@'))
}
