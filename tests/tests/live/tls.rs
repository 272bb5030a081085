//! The broker's HTTPS listener, which demands a client certificate.

use lagomorph::error::{ApiErrorKind, TransportErrorKind};
use lagomorph::{ClientCertificate, Config, Credentials, Error, Result};
use lagomorph_tests::live;

use crate::adapters::{Adapter, on_each_adapter};

fn path(name: &str) -> String {
    format!("{}/{name}", live::variable("LAGOMORPH_TEST_TLS_DIR"))
}

fn pem(name: &str) -> String {
    std::fs::read_to_string(path(name)).unwrap()
}

fn certificate(key: &str) -> ClientCertificate {
    ClientCertificate::from_pem(pem("guest.pem"), pem(key))
}

fn guest() -> Credentials {
    Credentials::password("guest", "guest")
}

fn config(credentials: Credentials) -> Config {
    Config::new(&live::variable("LAGOMORPH_TEST_TLS_URL"), credentials).unwrap()
}

fn connect(adapter: Adapter, credentials: Credentials) -> Result<String> {
    adapter.cluster_name(config(credentials).with_ca_pem(pem("ca.pem")))
}

on_each_adapter! {
    #[ignore = "needs a broker"]
    fn mutual_tls_takes_a_certificate_and_a_password(adapter: Adapter) {
        assert_eq!(connect(adapter, guest().with_certificate(certificate("guest.key"))).unwrap(), "lagomorph-test");
        assert!(matches!(connect(adapter, guest()), Err(Error::Transport(_))));
    }

    #[ignore = "needs a broker"]
    fn a_certificate_alone_is_not_a_login(adapter: Adapter) {
        let alone = connect(adapter, Credentials::certificate(certificate("guest.key")));
        assert_eq!(alone.unwrap_err().api_kind(), Some(ApiErrorKind::Unauthorized));
    }

    #[ignore = "needs a broker"]
    fn an_unknown_authority_is_refused(adapter: Adapter) {
        let outcome = adapter.cluster_name(config(guest().with_certificate(certificate("guest.key"))));
        let Err(Error::Transport(error)) = outcome else { panic!("{outcome:?}") };
        assert_eq!((error.kind, error.may_have_arrived), (TransportErrorKind::Tls, false));
    }

    #[ignore = "needs a broker"]
    fn a_wrong_key_is_an_error_and_not_a_panic(adapter: Adapter) {
        for key in ["server.key", "guest.pem"] {
            let outcome = connect(adapter, guest().with_certificate(certificate(key)));
            assert!(matches!(outcome, Err(Error::InvalidInput(_))), "{outcome:?}");
        }
    }
}

/// The cluster's nodes ask for no client certificate.
mod cluster {
    use super::*;

    on_each_adapter! {
        #[ignore = "needs a cluster"]
        fn one_way_tls_takes_an_authority_and_a_password(adapter: Adapter) {
            assert_eq!(connect(adapter, guest()).unwrap(), "lagomorph-test");
        }
    }
}

#[test]
#[ignore = "needs a broker"]
fn the_command_takes_certificate_files() {
    let mut command = live::cli();
    command.args(["capture", &live::variable("LAGOMORPH_TEST_TLS_URL"), "--output", "-"]);
    command.args(["--tls-ca-cert-file", &path("ca.pem"), "--tls-cert-file", &path("guest.pem")]);
    let output = command.args(["--tls-key-file", &path("guest.key")]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[test]
#[ignore = "needs a broker"]
fn amqp_checks_and_presents_certificates() {
    let port: u16 = live::amqp_url().rsplit(':').next().unwrap().parse().unwrap();
    let config = lagomorph::amqp::Config::new(&format!("amqps://127.0.0.1:{}", port + 15000)).unwrap();
    let connects = |config| lagomorph::amqp::connect(config).call().is_ok();
    assert!(!connects(config.clone().with_certificate(certificate("guest.key"))));
    assert!(!connects(config.clone().with_ca_pem(pem("ca.pem"))));
    assert!(connects(config.with_ca_pem(pem("ca.pem")).with_certificate(certificate("guest.key"))));

    // The command finds the TLS listener by itself, and gets as far as the queue.
    let vhost = live::TestVhost::new("tls");
    vhost.queues().declare(lagomorph::api::NewQueue::classic("dead")).call().unwrap();
    let mut peek = live::cli();
    peek.args(["messages", "peek", "--queue", "dead", "--vhost", vhost.name()]);
    peek.args(["--url", &live::variable("LAGOMORPH_TEST_TLS_URL"), "--tls-ca-cert-file", &path("ca.pem")]);
    let output =
        peek.args(["--tls-cert-file", &path("guest.pem"), "--tls-key-file", &path("guest.key")]).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}
