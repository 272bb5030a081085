//! Each adapter against its bare HTTP client, on one kept-alive connection to a real broker.
//!
//! The call is the broker's cheapest, so that what an adapter adds weighs the most.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{AUTHORIZATION, HOST};
use http_body_util::{BodyExt, Empty};
use lagomorph_tests::bench::{compare, time};
use lagomorph_tests::live;
use smol_hyper::rt::FuturesIo;
use std::time::Duration;

const CALLS: usize = 100;
const ROUNDS: usize = 101;
const TARGET: f64 = 1.1;

fn main() {
    let (url, (user, password)) = (format!("{}/api/whoami", live::url()), live::login());
    let login = format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")));
    on_ureq(&url, &login);
    on_reqwest(&url, &login);
    on_hyper(&url.parse().unwrap(), &login);
}

fn looped<T>(mut call: impl FnMut() -> T) -> impl FnMut() -> Duration {
    move || time(|| (0..CALLS).for_each(|_| drop(call())))
}

fn on_ureq(url: &str, login: &str) {
    let (client, agent) = (live::client(), ureq::agent());
    let ours = || client.users().current().call().unwrap();
    let bare = || agent.get(url).header(AUTHORIZATION, login).call().unwrap().body_mut().read_to_vec().unwrap();
    compare("blocking / ureq", ROUNDS, TARGET, looped(ours), looped(bare));
}

fn on_reqwest(url: &str, login: &str) {
    #[allow(deprecated, reason = "the adapter uses this provider too")]
    rustls::crypto::ring::default_provider().install_default().unwrap();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let (client, http) = (lagomorph::tokio::client(live::config()).unwrap(), reqwest::Client::new());
    let ours = async || client.users().current().await.unwrap();
    let bare = async || http.get(url).header(AUTHORIZATION, login).send().await?.error_for_status()?.bytes().await;
    let (ours, bare) = (|| runtime.block_on(ours()), || runtime.block_on(bare()).unwrap());
    compare("tokio / reqwest", ROUNDS, TARGET, looped(ours), looped(bare));
}

fn on_hyper(uri: &http::Uri, login: &str) {
    let (client, host) = (lagomorph::smol::client(live::config()).unwrap(), uri.authority().unwrap().as_str());
    let stream = smol::block_on(smol::net::TcpStream::connect(host)).unwrap();
    stream.set_nodelay(true).unwrap();
    let (mut sender, connection) =
        smol::block_on(hyper::client::conn::http1::handshake(FuturesIo::new(stream))).unwrap();
    let executor = smol::LocalExecutor::new();
    executor.spawn(connection).detach();
    let ours = async || client.users().current().await.unwrap();
    let mut bare = async || {
        let request = http::Request::get(uri.path()).header(HOST, host).header(AUTHORIZATION, login);
        sender.ready().await.unwrap();
        let response = sender.send_request(request.body(Empty::<&[u8]>::new()).unwrap()).await.unwrap();
        assert!(response.status().is_success());
        response.collect().await.unwrap().to_bytes()
    };
    let (ours, bare) = (|| smol::block_on(ours()), || smol::block_on(executor.run(bare())));
    compare("smol / hyper", ROUNDS, TARGET, looped(ours), looped(bare));
}
