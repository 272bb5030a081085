//! A way to the broker that a test can cut, as a network fault or a killed process would.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use lagomorph::amqp::{self, Config, Connection};
use lagomorph_tests::live::PATIENCE;

pub struct Cable {
    url: String,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    sockets: Mutex<Vec<TcpStream>>,
    is_unplugged: AtomicBool,
    /// Connections up to this number pass nothing on, and stay open.
    silenced: AtomicUsize,
    connections: AtomicUsize,
}

impl Cable {
    /// Leads to the broker of a URL, of any scheme.
    pub fn to(direct: &str) -> Self {
        let uri: http::Uri = direct.parse().unwrap();
        let broker = format!("{}:{}", uri.host().unwrap(), uri.port().unwrap());
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = direct.replace(&broker, &listener.local_addr().unwrap().to_string());
        let cable = Self { url, state: Arc::default() };
        let state = cable.state.clone();
        std::thread::spawn(move || listener.incoming().flatten().for_each(|client| join(client, &broker, &state)));
        cable
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// The query is such as `?heartbeat=1`, or empty.
    pub fn config(&self, query: &str) -> Config {
        Config::new(&format!("{}{query}", self.url)).unwrap().with_timeout(PATIENCE)
    }

    pub fn connect(&self, query: &str) -> Connection {
        amqp::connect(self.config(query)).call().unwrap()
    }

    /// How many connections have been made through it.
    pub fn connections(&self) -> usize {
        self.state.connections.load(Ordering::SeqCst)
    }

    /// Breaks every connection. New ones can be made at once.
    pub fn cut(&self) {
        for socket in self.state.sockets.lock().unwrap().drain(..) {
            drop(socket.shutdown(Shutdown::Both));
        }
    }

    /// Breaks every connection, and lets none be made until `meanwhile` has run.
    pub fn outage(&self, meanwhile: impl FnOnce()) {
        self.state.is_unplugged.store(true, Ordering::SeqCst);
        self.cut();
        meanwhile();
        self.state.is_unplugged.store(false, Ordering::SeqCst);
    }

    /// Makes every connection lose what is sent, with no sign of it.
    pub fn silence(&self) {
        self.state.silenced.store(self.connections(), Ordering::SeqCst);
    }
}

fn join(client: TcpStream, broker: &str, state: &Arc<State>) {
    if state.is_unplugged.load(Ordering::SeqCst) {
        return;
    }
    let broker = TcpStream::connect(broker).unwrap();
    let number = state.connections.fetch_add(1, Ordering::SeqCst) + 1;
    for (from, to) in [(&client, &broker), (&broker, &client)] {
        to.set_nodelay(true).unwrap();
        state.sockets.lock().unwrap().push(to.try_clone().unwrap());
        let mut from = from.try_clone().unwrap();
        let mut to = to.try_clone().unwrap();
        let state = state.clone();
        std::thread::spawn(move || {
            let is_silenced = || number <= state.silenced.load(Ordering::SeqCst);
            let mut bytes = [0; 8192];
            while let Ok(count @ 1..) = from.read(&mut bytes) {
                if !is_silenced() && to.write_all(&bytes[..count]).is_err() {
                    break;
                }
            }
            if !is_silenced() {
                drop(to.shutdown(Shutdown::Both));
            }
        });
    }
}
