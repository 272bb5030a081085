//! The blocking adapter against a loopback server that misbehaves.

use lagomorph::error::{ApiErrorKind, TransportErrorKind};
use lagomorph::{Config, Credentials, Error, RetryPolicy, blocking};
use lagomorph_tests::server::{Server, respond};
use std::io::Write;
use std::time::{Duration, Instant};

fn config(server: &Server) -> Config {
    let mut retry = RetryPolicy::default();
    retry.first_backoff = Duration::from_millis(1);
    Config::new(&server.url, Credentials::password("u", "p")).unwrap().with_retry(retry)
}

fn cluster_name(config: Config) -> Result<String, Error> {
    blocking::client(config).unwrap().cluster_name().call()
}

fn transport_failure(config: Config) -> TransportErrorKind {
    match cluster_name(config) {
        Err(Error::Transport(error)) => error.kind,
        other => panic!("{other:?}"),
    }
}

#[test]
fn an_outage_is_retried() {
    let server =
        Server::start(|request, stream| respond(stream, if request.index < 2 { 503 } else { 200 }, r#"{"name":"mq"}"#));
    assert_eq!(cluster_name(config(&server)).unwrap(), "mq");
    assert_eq!(server.received().len(), 3);
}

#[test]
fn a_purge_whose_answer_is_lost_is_sent_once() {
    let server = Server::start(|_, _| Ok(()));
    let outcome = blocking::client(config(&server)).unwrap().queues().purge("q").call();
    assert!(matches!(outcome, Err(Error::OutcomeUnknown(_))), "{outcome:?}");
    assert_eq!(server.received().len(), 1);
}

#[test]
fn a_redirect_is_not_followed() {
    let server =
        Server::start(|_, stream| write!(stream, "HTTP/1.1 302 X\r\nlocation: /login\r\ncontent-length: 0\r\n\r\n"));
    assert_eq!(cluster_name(config(&server)).unwrap_err().api_kind(), Some(ApiErrorKind::Redirect));
    assert_eq!(server.received().len(), 1);
}

#[test]
fn a_truncated_body_is_a_broken_connection() {
    let server = Server::start(|_, stream| write!(stream, "HTTP/1.1 200 X\r\ncontent-length: 99\r\n\r\n{{}}"));
    assert_eq!(transport_failure(config(&server)), TransportErrorKind::Connection);
}

#[test]
fn the_deadline_covers_a_dripping_body() {
    let server = Server::start(|_, stream| {
        write!(stream, "HTTP/1.1 200 X\r\n\r\n")?;
        loop {
            stream.write_all(b" ")?;
            std::thread::sleep(Duration::from_millis(10));
        }
    });
    let started = Instant::now();
    assert_eq!(
        transport_failure(config(&server).with_timeout(Duration::from_millis(100))),
        TransportErrorKind::Timeout
    );
    assert!(started.elapsed() < Duration::from_secs(10));
}

#[test]
fn an_endless_body_meets_the_cap() {
    let server = Server::start(|_, stream| {
        write!(stream, "HTTP/1.1 200 X\r\n\r\n")?;
        loop {
            stream.write_all(&[b' '; 4096])?;
        }
    });
    assert_eq!(transport_failure(config(&server).with_max_response_bytes(100_000)), TransportErrorKind::TooLarge);
}

#[test]
fn a_body_may_pass_the_http_clients_own_limit() {
    let server = Server::start(|_, stream| respond(stream, 200, &format!(r#"{{"name":"{}"}}"#, "n".repeat(11 << 20))));
    assert_eq!(cluster_name(config(&server)).unwrap().len(), 11 << 20);
}

#[test]
fn a_login_page_is_not_a_success() {
    let server = Server::always(200, "<html>Sign in</html>");
    let outcome = blocking::client(config(&server)).unwrap().queues().delete("q").call();
    assert!(matches!(outcome, Err(Error::Malformed(_))), "{outcome:?}");
}
