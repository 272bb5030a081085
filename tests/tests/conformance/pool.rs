//! Connections that are kept, closed by the server, or abandoned half way.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::mpsc;
use std::time::Duration;

use futures_lite::future;
use lagomorph::RetryPolicy;
use lagomorph_tests::server::Server;
use rstest::rstest;
use smol::channel;

use crate::adapters::{Adapter, AnyClient, TOKIO, on_each_adapter};
use crate::{NAME, config};

const PATIENCE: Duration = Duration::from_secs(20);

fn respond_and_keep(stream: &mut TcpStream) -> io::Result<()> {
    stream.write_all(format!("HTTP/1.1 200 X\r\ncontent-length: {}\r\n\r\n{NAME}", NAME.len()).as_bytes())
}

/// A retry would hide a pool's mistake.
fn without_retries(adapter: Adapter, server: &Server) -> AnyClient {
    adapter.client(config(server).with_retry(RetryPolicy::attempts(1))).unwrap()
}

on_each_adapter! {
    fn a_connection_is_reused(adapter: Adapter) {
        let server = Server::listen("127.0.0.1:0", usize::MAX, |_, stream| respond_and_keep(stream));
        let client = without_retries(adapter, &server);
        for _ in 0..10 {
            client.cluster_name().unwrap();
        }
        // A pool may open a spare while the last connection is on its way back.
        assert!(server.received().iter().all(|request| request.connection < 5), "{:?}", server.received());
    }

    fn a_connection_that_the_server_closed_is_not_used(adapter: Adapter) {
        let (sender, streams) = mpsc::channel();
        let server = Server::start(move |_, stream| {
            sender.send(stream.try_clone()?).map_err(io::Error::other)?;
            respond_and_keep(stream)
        });
        let client = without_retries(adapter, &server);
        client.cluster_name().unwrap();
        streams.recv_timeout(PATIENCE).unwrap().shutdown(Shutdown::Both).unwrap();
        // Well inside the pool's idle age, so that age is not what saves the call.
        std::thread::sleep(Duration::from_millis(500));
        assert_eq!(client.cluster_name().unwrap(), "mq");
        assert_eq!(server.received().len(), 2);
    }
}

#[rstest]
fn a_dropped_future_closes_its_connection(
    #[values(Adapter::Tokio, Adapter::Smol, Adapter::AsyncStd)] adapter: Adapter,
) {
    let (sender, streams) = channel::unbounded();
    let server = Server::start(move |request, stream| match request.index {
        0 => {
            write!(stream, "HTTP/1.1 200 X\r\ncontent-length: 99\r\n\r\n{{")?;
            sender.send_blocking(stream.try_clone()?).map_err(io::Error::other)
        }
        _ => respond_and_keep(stream),
    });
    let client = without_retries(adapter, &server);
    let abandon = |call: future::Boxed<_>| {
        future::or(async { streams.recv().await.unwrap() }, async { panic!("the call ended: {:?}", call.await) })
    };
    let mut stream = match &client {
        AnyClient::Tokio(client) => TOKIO.block_on(abandon(Box::pin(client.cluster_name()))),
        AnyClient::Smol(client) => smol::block_on(abandon(Box::pin(client.cluster_name()))),
        AnyClient::AsyncStd(client) => async_std::task::block_on(abandon(Box::pin(client.cluster_name()))),
        AnyClient::Blocking(_) => unreachable!("it has no futures"),
    };
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    let end = stream.read(&mut [0]).map_err(|error| error.kind());
    assert!(matches!(end, Ok(0) | Err(io::ErrorKind::ConnectionReset)), "{end:?}");
    assert_eq!(client.cluster_name().unwrap(), "mq");
}
