//! One HTTP/1.1 connection, driven by whichever request is using it.

use futures_rustls::TlsConnector;
use http::uri::Scheme;
use http::{HeaderValue, Uri, header};
use http_body_util::Full;
use hyper::body::Bytes;
use hyper::client::conn::http1;
use lagomorph_core::error::TransportError;
use lagomorph_core::transport::{Request, Response};
use rustls::pki_types::ServerName;
use smol::future::{self, Boxed};
use smol::io::{self, AsyncRead, AsyncWrite};
use smol::net::TcpStream;
use smol_hyper::rt::FuturesIo;

use crate::{body, shared};

pub(super) struct Connection {
    sender: http1::SendRequest<Full<Bytes>>,
    /// Moves the bytes while it is polled. It never ends: a failure reaches the sender instead.
    driver: Boxed<Result<Response, TransportError>>,
}

impl Connection {
    pub async fn open(uri: &Uri, tls: &TlsConnector) -> io::Result<Self> {
        let secure = uri.scheme() == Some(&Scheme::HTTPS);
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let stream = TcpStream::connect((host, uri.port_u16().unwrap_or(if secure { 443 } else { 80 }))).await?;
        stream.set_nodelay(true)?;
        if secure {
            let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
            Self::over(tls.connect(name, stream).await?).await
        } else {
            Self::over(stream).await
        }
    }

    async fn over(stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> io::Result<Self> {
        let (sender, connection) = http1::handshake(FuturesIo::new(stream)).await.map_err(io::Error::other)?;
        let driver = Box::pin(async move {
            drop(connection.await);
            future::pending().await
        });
        Ok(Self { sender, driver })
    }

    /// Nothing reads an idle connection, so this is where a close by the server is noticed.
    pub async fn is_ready(&mut self) -> bool {
        future::poll_once(&mut self.driver).await;
        self.sender.is_ready()
    }

    pub async fn exchange(&mut self, request: Request) -> Result<Response, TransportError> {
        let outgoing = origin_form(request.http).map_err(|error| shared::classify(&error).before_sending())?;
        let exchange = async {
            let response = self.sender.send_request(outgoing).await.map_err(|error| shared::classify(&error))?;
            body::read(response, request.max_response_bytes).await
        };
        future::or(exchange, &mut self.driver).await
    }
}

/// Moves the host from the URI into its header, since hyper writes the URI as it is.
fn origin_form(mut request: http::Request<Bytes>) -> http::Result<http::Request<Full<Bytes>>> {
    let uri = std::mem::take(request.uri_mut()).into_parts();
    if let Some(authority) = uri.authority {
        request.headers_mut().insert(header::HOST, HeaderValue::from_str(authority.as_str())?);
    }
    *request.uri_mut() = uri.path_and_query.map(Uri::from).unwrap_or_default();
    Ok(request.map(Full::new))
}
