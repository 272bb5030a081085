//! Connecting, logging in and agreeing on limits.

use std::sync::Arc;

use amq_protocol_uri::{AMQPUri, SASLMechanism};
use futures_rustls::TlsConnector;
use lagomorph_core::{Error, Result};
use rustls::pki_types::ServerName;
use serde_json::{Map, json};
use smol::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use smol::net::TcpStream;

use super::frame::{Frame, FrameBuffer, FrameKind, broken};
use super::method::{Method, MethodId, Tuning};
use crate::channel::{Encoder, FieldValue, Login, Options, ShortBytes, Table, malformed};

const PROTOCOL_HEADER: &[u8] = b"AMQP\x00\x00\x09\x01";
/// RabbitMQ's own default, for when neither side sets a limit.
const USUAL_FRAME_MAX: u32 = 128 << 10;
/// RabbitMQ 4.1 and later hang up on a client that asks for less.
const LEAST_FRAME_MAX: u32 = 8 << 10;

/// Where to connect, and as whom.
pub struct Endpoint<'a> {
    pub uri: &'a AMQPUri,
    pub options: &'a Options,
    pub tls: Option<Arc<rustls::ClientConfig>>,
}

impl Endpoint<'_> {
    fn mechanism(&self) -> SASLMechanism {
        if self.options.by_password { SASLMechanism::Plain } else { self.uri.query.auth_mechanism.unwrap_or_default() }
    }
}

/// A TCP stream, with or without TLS.
pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// A stream, with what has been read from it and not yet used.
pub struct Socket {
    pub stream: Box<dyn Stream>,
    pub incoming: FrameBuffer,
}

impl Socket {
    pub async fn connect(endpoint: &Endpoint<'_>) -> Result<Self> {
        let authority = &endpoint.uri.authority;
        let host = authority.host.trim_start_matches('[').trim_end_matches(']');
        let tcp = TcpStream::connect((host, authority.port)).await.map_err(broken)?;
        tcp.set_nodelay(true).map_err(broken)?;
        let stream: Box<dyn Stream> = match &endpoint.tls {
            Some(tls) => {
                let name = ServerName::try_from(host.to_owned()).map_err(|_| {
                    Error::InvalidInput(format!(
                        "the host {host:?} is neither a DNS name nor an IP address, so TLS cannot verify it"
                    ))
                })?;
                Box::new(TlsConnector::from(tls.clone()).connect(name, tcp).await.map_err(broken)?)
            }
            None => Box::new(tcp),
        };
        Ok(Self { stream, incoming: FrameBuffer::default() })
    }

    /// Logs in and opens the vhost. It returns the limits that were agreed.
    pub async fn shake_hands(&mut self, endpoint: &Endpoint<'_>) -> Result<Tuning> {
        let vhost = ShortBytes::new(&endpoint.options.vhost)?;
        let login = login(endpoint)?;

        self.write(PROTOCOL_HEADER).await?;
        let Method::Start = self.receive().await? else { return Err(malformed()) };
        self.send(login).await?;
        let mut answer = self.receive().await?;
        if matches!(answer, Method::Secure) && endpoint.mechanism() == SASLMechanism::RabbitCrDemo {
            let response = format!("My password is {}", endpoint.options.login.password.expose());
            self.send(MethodId::CONNECTION_SECURE_OK.begin().long(response.as_bytes())).await?;
            answer = self.receive().await?;
        }
        let Method::Tune(offer) = answer else { return Err(malformed()) };

        let tuning = agree(offer, endpoint.uri);
        let tune_ok = MethodId::CONNECTION_TUNE_OK.begin();
        self.send(tune_ok.u16(tuning.channel_max).u32(tuning.frame_max).u16(tuning.heartbeat_seconds)).await?;
        self.send(MethodId::CONNECTION_OPEN.begin().short(&vhost).short(&ShortBytes::default()).u8(0)).await?;
        let Method::Done = self.receive().await? else { return Err(malformed()) };
        Ok(tuning)
    }

    async fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.stream.write_all(bytes).await.map_err(broken)?;
        self.stream.flush().await.map_err(broken)
    }

    async fn send(&mut self, method: Encoder) -> Result<()> {
        let mut bytes = Vec::new();
        Frame { kind: FrameKind::Method, channel: 0, payload: method.bytes() }.write_to(&mut bytes);
        self.write(&bytes).await
    }

    /// The next method, or the error that the broker closes the connection with.
    async fn receive(&mut self) -> Result<Method> {
        let method = loop {
            match self.incoming.take()? {
                Some(frame) if frame.kind == FrameKind::Method => break Method::decode(frame.payload)?,
                Some(_heartbeat) => {}
                None => self.incoming.fill(&mut self.stream).await?,
            }
        };
        if let Method::Close(refusal) = method {
            // The refusal says more than a failure to answer it would.
            drop(self.send(MethodId::CONNECTION_CLOSE_OK.begin()).await);
            return Err(refusal.to_error());
        }
        Ok(method)
    }
}

/// The method that says who this client is, and what it understands.
fn login(endpoint: &Endpoint<'_>) -> Result<Encoder> {
    let capabilities = json!({
        "authentication_failure_close": true,
        "basic.nack": true,
        "connection.blocked": true,
        "consumer_cancel_notify": true,
        "exchange_exchange_bindings": true,
        "publisher_confirms": true,
    });
    let client = Map::from_iter([
        ("product".into(), "lagomorph".into()),
        ("version".into(), env!("CARGO_PKG_VERSION").into()),
        ("platform".into(), "Rust".into()),
        ("connection_name".into(), endpoint.options.name.as_str().into()),
        ("capabilities".into(), capabilities),
    ]);
    let mechanism = endpoint.mechanism();
    let method = MethodId::CONNECTION_START_OK
        .begin()
        .long(Table::from_json(&client)?.as_wire())
        .short(&ShortBytes::new(mechanism.name())?)
        .long(&credentials(&endpoint.options.login, mechanism)?)
        .short(&ShortBytes::new("en_US")?);
    Ok(method)
}

fn credentials(login: &Login, mechanism: SASLMechanism) -> Result<Vec<u8>> {
    let user = &login.user;
    let password = login.password.expose();
    Ok(match mechanism {
        SASLMechanism::Plain if user.contains('\0') || password.contains('\0') => {
            return Err(Error::InvalidInput("a user name or a password cannot hold a NUL".into()));
        }
        SASLMechanism::Plain => format!("\0{user}\0{password}").into_bytes(),
        SASLMechanism::AMQPlain => {
            let mut table = Table::default();
            table.insert("LOGIN", &FieldValue::text(user))?;
            table.insert("PASSWORD", &FieldValue::text(password))?;
            table.as_wire().to_vec()
        }
        SASLMechanism::RabbitCrDemo => user.as_bytes().to_vec(),
        SASLMechanism::Anonymous | SASLMechanism::External => Vec::new(),
    })
}

/// Takes the lower of each limit that the broker offers and that the URL asks for.
fn agree(offer: Tuning, uri: &AMQPUri) -> Tuning {
    let asked_frame_max = uri.query.frame_max.filter(|size| *size != 0).map(|size| size.max(LEAST_FRAME_MAX));
    Tuning {
        channel_max: lower_limit(offer.channel_max, uri.query.channel_max).unwrap_or(u16::MAX),
        frame_max: lower_limit(offer.frame_max, asked_frame_max).unwrap_or(USUAL_FRAME_MAX),
        heartbeat_seconds: lower_limit(offer.heartbeat_seconds, uri.query.heartbeat).unwrap_or(0),
    }
}

/// Zero sets no limit.
fn lower_limit<T: Ord + Default>(offered: T, asked: Option<T>) -> Option<T> {
    asked.into_iter().chain([offered]).filter(|limit| *limit != T::default()).min()
}
