//! Opens a stream that carries requests for a URL: to its host, to a proxy, or through a proxy's tunnel.

use futures_rustls::TlsConnector;
use http::Uri;
use rustls::pki_types::ServerName;
use smol::io::{self, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use smol::net::TcpStream;

use crate::http::proxy::{Proxy, is_https};

const LONGEST_PROXY_ANSWER: usize = 16 * 1024;

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub(super) async fn dial(url: &Uri, proxy: Option<&Proxy>, tls: &TlsConnector) -> io::Result<Box<dyn Stream>> {
    let Some(proxy) = proxy else { return directly(url, tls).await };
    let mut stream = directly(&proxy.address, tls).await?;
    if is_https(url) {
        open_tunnel(&mut stream, url, proxy).await?;
        stream = secure(stream, url, tls).await?;
    }
    Ok(stream)
}

async fn directly(url: &Uri, tls: &TlsConnector) -> io::Result<Box<dyn Stream>> {
    let stream = TcpStream::connect((bare_host(url), port(url))).await?;
    stream.set_nodelay(true)?;
    if is_https(url) { secure(Box::new(stream), url, tls).await } else { Ok(Box::new(stream)) }
}

async fn secure(stream: Box<dyn Stream>, url: &Uri, tls: &TlsConnector) -> io::Result<Box<dyn Stream>> {
    let name = ServerName::try_from(bare_host(url).to_owned()).map_err(io::Error::other)?;
    Ok(Box::new(tls.connect(name, stream).await?))
}

async fn open_tunnel(stream: &mut Box<dyn Stream>, url: &Uri, proxy: &Proxy) -> io::Result<()> {
    let target = format!("{}:{}", url.host().unwrap_or_default(), port(url));
    let mut request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n").into_bytes();
    if let Some(login) = proxy.authorization() {
        request.extend([b"Proxy-Authorization: ", login.as_bytes(), b"\r\n"].concat());
    }
    request.extend(b"\r\n");
    stream.write_all(&request).await?;
    stream.flush().await?;

    // One byte at a time, because whatever follows the answer belongs to the tunnel.
    let mut answer = Vec::new();
    while !answer.ends_with(b"\r\n\r\n") && !answer.ends_with(b"\n\n") {
        if answer.len() == LONGEST_PROXY_ANSWER {
            return Err(io::Error::other("the headers of the proxy's answer are too long"));
        }
        let mut byte = [0];
        stream.read_exact(&mut byte).await?;
        answer.extend(byte);
    }
    let answer = String::from_utf8_lossy(&answer);
    let status = answer.strip_prefix("HTTP/").and_then(|rest| rest.split_whitespace().nth(1)?.parse::<u16>().ok());
    match status {
        Some(200..300) => Ok(()),
        Some(status) => Err(io::Error::other(format!("the proxy refuses a tunnel, with status {status}"))),
        None => Err(io::Error::other("the proxy does not answer in HTTP")),
    }
}

/// An IPv6 address loses its brackets.
fn bare_host(url: &Uri) -> &str {
    url.host().unwrap_or_default().trim_matches(['[', ']'])
}

fn port(url: &Uri) -> u16 {
    url.port_u16().unwrap_or(if is_https(url) { 443 } else { 80 })
}
