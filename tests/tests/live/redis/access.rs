//! Logins, databases and TLS.

use lagomorph::amqp::{self, Config};

use super::*;

fn connect(url: String) -> lagomorph::Result<Connection> {
    amqp::connect(Config::new(&url)?).call()
}

#[test]
#[ignore = "needs Redis"]
fn a_user_logs_in_to_a_database_and_no_error_shows_the_password() {
    let redis = Redis::start();
    let host = format!("127.0.0.1:{}", redis.port);
    redis.run(&["ACL", "SETUSER", "shop", "on", ">hunter/2", "~*", "&*", "+@all", "-@dangerous", "+client"]);
    redis.run(&["ACL", "SETUSER", "cache", "on", ">hunter2", "~cache.*", "&*", "+@all"]);
    let shop = connect(format!("redis://shop:hunter%2F2@{host}/{}", redis.database)).unwrap();
    serve_rpc(&shop, "loud");
    send(&shop, "jobs", &["a"]);
    assert_eq!(redis.ask::<u32>(&["LLEN", "jobs"]), 1);
    shop.close().call().unwrap();

    redis.run(&["CONFIG", "SET", "requirepass", "hunter2"]);
    let elsewhere = connect(format!("redis://:hunter2@{host}/0")).unwrap();
    assert_eq!(kind_of(elsewhere.purge(&Queue::new("jobs")).call()), Some(Kind::NotFound));
    for login in ["", ":hunter3@", "shop:hunter3@", "cache:hunter2@"] {
        let refusal = connect(format!("redis://{login}{host}")).unwrap_err();
        assert_eq!(refusal.amqp_kind(), Some(Kind::AccessRefused), "{login} {refusal}");
        assert!(!format!("{refusal} {refusal:?}").contains("hunter"), "{refusal}");
    }
    let refusal = connect(format!("redis://:hunter2@{host}/100")).unwrap_err();
    assert!(refusal.to_string().contains("out of range"), "{refusal}");
}

#[test]
#[ignore = "needs Redis"]
fn a_server_that_repeats_the_login_is_not_quoted() {
    // Redis answers a command that it does not know with its arguments.
    let redis = Redis::start_with(|_| ["--rename-command", "HELLO", ""].map(String::from).to_vec());
    let refusal = connect(format!("redis://shop:hunter2@127.0.0.1:{}", redis.port)).unwrap_err();
    assert!(refusal.to_string().contains("6.2 or later") && !format!("{refusal:?}").contains("hunter"), "{refusal}");
}

mod tls {
    use lagomorph::ClientCertificate;

    use super::*;

    #[test]
    #[ignore = "needs Redis"]
    fn both_sides_show_their_certificates() {
        let file = |name| format!("{}/{name}", live::variable("LAGOMORPH_TEST_TLS_DIR"));
        let redis = Redis::start_with(|port| {
            let options = [
                ["--tls-port".into(), (port + 1).to_string()],
                ["--tls-cert-file".into(), file("server.pem")],
                ["--tls-key-file".into(), file("server.key")],
                ["--tls-ca-cert-file".into(), file("ca.pem")],
            ];
            options.concat()
        });
        let pem = |name| std::fs::read_to_string(file(name)).unwrap();
        let config = Config::new(&format!("rediss://127.0.0.1:{}/2", redis.port + 1)).unwrap();
        let identified = config.with_certificate(ClientCertificate::from_pem(pem("guest.pem"), pem("guest.key")));
        assert!(amqp::connect(identified.clone()).call().is_err());

        let connection = amqp::connect(identified.with_ca_pem(pem("ca.pem"))).call().unwrap();
        let large = "x".repeat(3 << 20);
        send(&connection, "jobs", &[&large, "small"]);
        assert!(drain(&connection, "jobs") == [&large, "small"]);
    }
}
