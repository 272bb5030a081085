//! A Redis of one test's own.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, MutexGuard, PoisonError};

use lagomorph::amqp::{self, Config, Connection};
use lagomorph_tests::live::{eventually, variable};
use redis::FromRedisValue;
use tempfile::TempDir;

/// These servers take turns on the port after that of the shared one. Each test has a database of another number, so
/// that a consumer which an earlier test has left behind finds nothing of the next one's when it reconnects.
static LAST_DATABASE: Mutex<u32> = Mutex::new(0);

/// Killed on drop.
pub struct Redis {
    process: Child,
    pub port: u16,
    options: Vec<String>,
    data: TempDir,
    pub database: MutexGuard<'static, u32>,
}

impl Redis {
    pub fn start() -> Self {
        Self::start_with(|_| Vec::new())
    }

    /// `options` is given the port.
    pub fn start_with(options: impl FnOnce(u16) -> Vec<String>) -> Self {
        let mut database = LAST_DATABASE.lock().unwrap_or_else(PoisonError::into_inner);
        *database += 1;
        let shared: http::Uri = variable("LAGOMORPH_TEST_REDIS_URL").parse().unwrap();
        let port = shared.port_u16().unwrap() + 1;
        let (options, data) = (options(port), TempDir::new().unwrap());
        Self { process: launch(port, &options, &data), port, options, data, database }
    }

    /// Kills it and starts it again, with the data of its latest `SAVE`.
    pub fn restart(&mut self) {
        self.kill();
        self.process = launch(self.port, &self.options, &self.data);
    }

    fn kill(&mut self) {
        drop(self.process.kill());
        drop(self.process.wait());
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}/{}", self.port, self.database)
    }

    pub fn connect(&self) -> Connection {
        self.connect_with("")
    }

    pub fn connect_with(&self, query: &str) -> Connection {
        amqp::connect(Config::new(&format!("{}?{query}", self.url())).unwrap()).call().unwrap()
    }

    pub fn ask<T: FromRedisValue>(&self, words: &[&str]) -> T {
        let mut connection = redis::Client::open(self.url()).unwrap().get_connection().unwrap();
        redis::cmd(words[0]).arg(&words[1..]).query(&mut connection).unwrap()
    }

    pub fn run(&self, words: &[&str]) {
        self.ask::<()>(words);
    }

    /// Waits until a command answers with this number.
    pub fn await_count(&self, words: &[&str], count: usize) {
        eventually(&format!("{words:?} to be {count}"), || (self.ask::<usize>(words) == count).then_some(()));
    }
}

fn launch(port: u16, options: &[String], data: &TempDir) -> Child {
    // A server that is already there would pass for ours.
    drop(TcpListener::bind(("127.0.0.1", port)).unwrap());
    let mut command = Command::new(variable("LAGOMORPH_TEST_REDIS_SERVER"));
    command.args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--save", "", "--dir"]).arg(data.path());
    let process = command.args(["--databases", "100"]).args(options).stdout(Stdio::null()).spawn().unwrap();
    let client = redis::Client::open(format!("redis://127.0.0.1:{port}")).unwrap();
    eventually("Redis to start", || redis::cmd("DBSIZE").exec(&mut client.get_connection().ok()?).ok());
    process
}

impl Drop for Redis {
    fn drop(&mut self) {
        self.kill();
    }
}
