//! Connecting to Redis and logging in.

use std::sync::Arc;

use futures_rustls::TlsConnector;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use lagomorph_core::error::AmqpErrorKind;
use lagomorph_core::{Error, Result};
use redis::aio::{AsyncPushSender, MultiplexedConnection};
use redis::{AsyncConnectionConfig, ProtocolVersion, RedisConnectionInfo};
use rustls::pki_types::ServerName;
use smol::io::{AsyncRead, AsyncWrite};
use smol::net::TcpStream;
use tokio_util::compat::FuturesAsyncReadCompatExt;

use super::errors::from_login;
use crate::channel::Login;

/// Where to connect, and as whom.
pub struct Endpoint<'a> {
    pub host: &'a str,
    pub port: u16,
    pub tls: Option<Arc<rustls::ClientConfig>>,
    pub login: &'a Login,
    pub database: u32,
    /// The name that Redis lists the connection under.
    pub name: &'a str,
}

/// A connection that is logged in.
pub struct Socket {
    pub connection: MultiplexedConnection,
    /// Reads and writes for as long as it is polled, and ends when the connection breaks.
    pub traffic: BoxFuture<'static, ()>,
}

impl Socket {
    /// `notices` gets what Redis sends unasked.
    pub async fn open(endpoint: &Endpoint<'_>, notices: impl AsyncPushSender) -> Result<Self> {
        let broken = |error| AmqpErrorKind::Connection.because(error);
        let tcp = TcpStream::connect((endpoint.host, endpoint.port)).await.map_err(broken)?;
        tcp.set_nodelay(true).map_err(broken)?;
        let Some(tls) = &endpoint.tls else {
            return Self::log_in(tcp, endpoint.login, notices).await;
        };
        let name = ServerName::try_from(endpoint.host.to_owned()).map_err(|_| {
            Error::InvalidInput("the host is neither a DNS name nor an IP address, so TLS cannot verify it".into())
        })?;
        let secured = TlsConnector::from(tls.clone()).connect(name, tcp).await.map_err(broken)?;
        Self::log_in(secured, endpoint.login, notices).await
    }

    async fn log_in(
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        login: &Login,
        notices: impl AsyncPushSender,
    ) -> Result<Self> {
        // Only this version of the protocol carries commands and notices on one connection.
        let mut greeting = RedisConnectionInfo::default().set_protocol(ProtocolVersion::RESP3).set_skip_set_lib_name();
        if !login.user.is_empty() {
            greeting = greeting.set_username(&login.user);
        }
        if !login.user.is_empty() || !login.password.expose().is_empty() {
            greeting = greeting.set_password(login.password.expose());
        }
        // With no timeout to keep, the library asks for no runtime.
        let config = AsyncConnectionConfig::new().set_response_timeout(None).set_push_sender(notices);
        let opening = MultiplexedConnection::new_with_config(&greeting, stream.compat(), config);
        let (connection, traffic) = opening.await.map_err(from_login)?;
        Ok(Self { connection, traffic: traffic.boxed() })
    }
}
