//! Failing over to another node, and logins that change while a connection lives.

use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use lagomorph::amqp::Message;

use super::*;
use crate::cable::Cable;

#[test]
#[ignore = "needs a broker"]
fn a_server_moves_to_the_next_node_past_one_that_is_silent() {
    let shop = Shop::new();
    let [first, last] = [(); 2].map(|()| Cable::to(&shop.url()));
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let silent_url = format!("amqp://{}?connection_timeout=200", silent.local_addr().unwrap());
    let config = first.config("").with_node(&silent_url).unwrap().with_node(last.url()).unwrap();
    let connection = amqp::connect(config).call().unwrap();
    assert_eq!((first.connections(), last.connections()), (1, 0));

    let (sender, handled) = std::sync::mpsc::channel();
    let server = connection.commands("jobs").serve(amqp::blocking(move |job| sender.send(text(&job))));
    serving(&connection, server, || {
        first.outage(|| {
            shop.amqp.commands("jobs").send(Message::new("wash")).call().unwrap();
            assert_eq!(handled.recv_timeout(PATIENCE).unwrap(), "wash");
        });
    });
    assert_eq!(last.connections(), 1);
}

#[test]
#[ignore = "needs a broker"]
fn a_rotated_password_is_used_to_reconnect() {
    let shop = Shop::new();
    let (user, _connection) = shop.user([".*"; 3]);
    let cable = Cable::to(&shop.url());
    let config = || cable.config("").with_login(&user.name, user.password.as_str());
    let vault = Arc::new(Mutex::new(user.password.clone()));
    let own_vault = vault.clone();
    let read_vault = move || Ok::<_, String>(own_vault.lock().unwrap().clone());
    let [asking, told, stale] = [config().with_password_from(read_vault), config(), config()]
        .map(|config| amqp::connect(config).call().unwrap());

    shop.http.users().put(&user.name, "rotated-0123456789", ["management"]).call().unwrap();
    *vault.lock().unwrap() = "rotated-0123456789".into();
    told.set_login(&user.name, "rotated-0123456789").call().unwrap();
    assert!(told.is_ready() && cable.connections() == 3);

    let are_all_down = || [&asking, &told, &stale].iter().all(|connection| !connection.is_ready());
    cable.outage(|| eventually("the break to show", || are_all_down().then_some(())));
    asking.commands("jobs").send(Message::new("")).call().unwrap();
    told.commands("jobs").send(Message::new("")).call().unwrap();
    assert_eq!(kind(stale.commands("jobs").send(Message::new(""))), AmqpErrorKind::AccessRefused);
}

mod restart {
    mod slow {
        use std::path::PathBuf;
        use std::process::Command;

        use super::super::*;

        const KEY: &str = "a-signing-key-for-this-test-alone";
        const SIGN: &str = "import base64, hmac, json, sys, time
text = lambda raw: base64.urlsafe_b64encode(raw).decode().rstrip('=')
claims = {'sub': 'svc', 'aud': 'rabbitmq', 'exp': int(time.time()) + int(sys.argv[2]),
          'scope': ['rabbitmq.' + right + ':*/*' for right in ('configure', 'write', 'read')]}
signed = '.'.join(text(json.dumps(part).encode()) for part in ({'alg': 'HS256', 'kid': 'k'}, claims))
print(signed + '.' + text(hmac.digest(sys.argv[1].encode(), signed.encode(), 'sha256')), end='')";

        fn token(seconds: u32) -> String {
            let mut python = Command::new(live::variable("LAGOMORPH_TEST_PYTHON"));
            String::from_utf8(python.args(["-c", SIGN, KEY, &seconds.to_string()]).output().unwrap().stdout).unwrap()
        }

        /// Has the broker take tokens too, until it is dropped.
        struct OAuth(PathBuf);

        impl OAuth {
            fn turn_on() -> Self {
                let node = PathBuf::from(live::variable("LAGOMORPH_TEST_NODE_DIR"));
                let setup = format!(
                    r#"Plugin = rabbitmq_auth_backend_oauth2,
                    rabbit_plugins:ensure([Plugin | rabbit_plugins:active()]),
                    Key = #{{<<"kty">> => <<"oct">>, <<"alg">> => <<"HS256">>, <<"k">> => base64:encode(<<"{KEY}">>)}},
                    application:set_env(Plugin, resource_server_id, <<"rabbitmq">>),
                    application:set_env(Plugin, key_config, [{{signing_keys, #{{<<"k">> => {{map, Key}}}}}}]),
                    application:set_env(rabbit, auth_backends, [rabbit_auth_backend_internal, rabbit_auth_backend_oauth2])."#
                );
                live::ctl(&node, &["eval", &setup]);
                Self(node)
            }
        }

        impl Drop for OAuth {
            fn drop(&mut self) {
                live::ctl(
                    &self.0,
                    &["eval", "application:set_env(rabbit, auth_backends, [rabbit_auth_backend_internal])."],
                );
            }
        }

        #[test]
        #[ignore = "needs a throwaway broker"]
        fn a_connection_outlives_its_first_oauth_token() {
            let shop = Shop::new();
            let _oauth = OAuth::turn_on();
            let cable = Cable::to(&shop.url());
            let short = token(6);
            let [renewed, stale] =
                [(); 2].map(|()| amqp::connect(cable.config("").with_login("", short.as_str())).call().unwrap());
            let own_queue = Queue::new(renewed.declare_queue(&Queue::server_named()).call().unwrap());
            renewed.set_login("", token(600)).call().unwrap();

            let mut names = (0..).map(|number| Queue::new(format!("q{number}")));
            eventually("the first token to expire", || stale.declare_queue(&names.next()?).call().err());
            renewed.declare_queue(&Queue::new("later")).call().unwrap();
            assert_eq!(renewed.purge(&own_queue).call().unwrap(), 0, "its exclusive queue shows that it never broke");
        }
    }
}
