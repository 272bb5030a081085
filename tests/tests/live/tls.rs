//! The broker's HTTPS listener, which demands a client certificate.

use lagomorph::error::{ApiErrorKind, TransportErrorKind};
use lagomorph::{ClientCertificate, Config, Credentials, Error, Result, blocking};
use lagomorph_tests::live;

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

fn connect(credentials: Credentials) -> Result<String> {
    blocking::client(config(credentials).with_ca_pem(pem("ca.pem")))?.cluster_name().call()
}

#[test]
#[ignore = "needs a broker"]
fn mutual_tls_takes_a_certificate_and_a_password() {
    assert_eq!(connect(guest().with_certificate(certificate("guest.key"))).unwrap(), "lagomorph-test");
    assert!(matches!(connect(guest()), Err(Error::Transport(_))));
    let alone = connect(Credentials::certificate(certificate("guest.key")));
    assert_eq!(alone.unwrap_err().api_kind(), Some(ApiErrorKind::Unauthorized));
}

#[test]
#[ignore = "needs a broker"]
fn an_unknown_authority_is_refused() {
    let client = blocking::client(config(guest().with_certificate(certificate("guest.key")))).unwrap();
    let outcome = client.cluster_name().call();
    assert!(matches!(&outcome, Err(Error::Transport(error)) if error.kind == TransportErrorKind::Tls), "{outcome:?}");
}

#[test]
#[ignore = "needs a broker"]
fn a_wrong_key_is_an_error_and_not_a_panic() {
    for key in ["server.key", "guest.pem"] {
        assert!(matches!(connect(guest().with_certificate(certificate(key))), Err(Error::InvalidInput(_))));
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
