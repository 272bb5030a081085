//! The real broker that `tests/live.sh` names in the environment.

use std::ops::Deref;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use lagomorph::api::{Permission, Vhost};
use lagomorph::blocking::{self, Client};
use lagomorph::{Config, Credentials, Operation, Version};
use serde_json::Value;

/// How long a test waits for what must happen, however busy the machine is.
pub const PATIENCE: std::time::Duration = std::time::Duration::from_secs(60);

/// A variable that `tests/live.sh` sets. A test that runs without it fails.
pub fn variable(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set; run the live tests with tests/live.sh"))
}

/// The management URL, without a login.
pub fn url() -> String {
    variable("LAGOMORPH_TEST_URL")
}

/// The administrator's name and password.
pub fn login() -> (String, String) {
    let or_guest = |name| std::env::var(name).unwrap_or_else(|_| "guest".into());
    (or_guest("LAGOMORPH_TEST_USER"), or_guest("LAGOMORPH_TEST_PASSWORD"))
}

/// The AMQP URL with the administrator's login and no vhost, such as `amqp://guest:guest@127.0.0.1:5801`.
pub fn amqp_url() -> String {
    variable("LAGOMORPH_TEST_AMQP_URL")
}

/// The administrator's configuration.
pub fn config() -> Config {
    let (user, password) = login();
    Config::new(&url(), Credentials::password(user, password)).unwrap()
}

/// The administrator's client.
pub fn client() -> Client {
    blocking::client(config()).unwrap()
}

/// Anybody's client.
pub fn client_as(user: &str, password: &str) -> Client {
    blocking::client(Config::new(&url(), Credentials::password(user, password)).unwrap()).unwrap()
}

/// The `lagomorph` binary, configured through its environment for this broker and its administrator.
pub fn cli() -> Command {
    configured(Command::new(variable("LAGOMORPH_TEST_BIN")))
}

/// A command line for `sh`, with that `lagomorph` on its path.
pub fn shell(line: &str) -> Command {
    let binary = std::path::PathBuf::from(variable("LAGOMORPH_TEST_BIN"));
    let mut command = configured(Command::new("sh"));
    command.args(["-c", line]).env("PATH", format!("{}:{}", binary.parent().unwrap().display(), variable("PATH")));
    command
}

/// The seed of the random tests.
pub fn seed() -> u64 {
    std::env::var("LAGOMORPH_TEST_SEED").map_or(1, |seed| seed.parse().unwrap())
}

fn configured(mut command: Command) -> Command {
    let (user, password) = login();
    command.env_clear().env("RABBITMQ_API_URL", url()).env("RABBITMQ_USER", user).env("RABBITMQ_PASS", password);
    command
}

/// Polls for something that the broker does in the background.
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// Stops the throwaway broker as an operator would, runs `meanwhile`, and starts it again.
pub fn restart_broker(meanwhile: impl FnOnce()) {
    let node = std::path::PathBuf::from(variable("LAGOMORPH_TEST_NODE_DIR"));
    let pid = std::fs::read_to_string(node.join("pid")).unwrap();
    assert!(signal("TERM", pid.trim()));
    // An orphan that nobody reaps still takes signals.
    let has_ended =
        || std::fs::read_to_string(format!("/proc/{}/stat", pid.trim())).is_ok_and(|stat| stat.contains(") Z "));
    eventually("the broker to stop", || (!signal("0", pid.trim()) || has_ended()).then_some(()));
    // The other tests need the broker back, whatever becomes of this one.
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(meanwhile));
    assert!(Command::new("bash").arg(node.join("run")).status().unwrap().success());
    eventually("the broker to start", || {
        client().raw(Operation::get(["health", "checks", "virtual-hosts"])).call().ok()
    });
    // For a moment after that, the overview can still fail with a 500.
    eventually("the broker's overview", || client().overview().call().ok());
    outcome.unwrap();
}

/// Runs `rabbitmqctl` on the throwaway node that has this folder.
pub fn ctl(node: &Path, arguments: &[&str]) {
    let mut command = Command::new("bash");
    command.env("RABBITMQ_CTL_ERL_ARGS", "-kernel inet_dist_use_interface {127,0,0,1}");
    command.args(["-c", r#"source "$0/env" && rabbitmqctl -q "$@""#]).arg(node).args(arguments);
    assert!(command.status().unwrap().success());
}

/// Sends a signal, by its name, to a process that the tests have started.
pub fn signal(name: &str, pid: impl std::fmt::Display) -> bool {
    Command::new("sh").args(["-c", &format!("kill -{name} {pid}")]).output().unwrap().status.success()
}

fn unique(label: &str) -> String {
    format!("lagomorph-{label}-{:08x}", fastrand::u32(..))
}

/// A new vhost, deleted on drop. It derefs to the administrator's client in that vhost.
pub struct TestVhost(Client);

impl TestVhost {
    pub fn new(label: &str) -> Self {
        let client = client().vhost(unique(label));
        client.vhosts().put(&Vhost::new(client.vhost_name())).call().unwrap();
        Self(client)
    }

    pub fn name(&self) -> &str {
        self.0.vhost_name()
    }

    /// A new user who may enter this vhost, with no right to any object in it.
    pub fn user(&self, tags: &[&str]) -> TestUser {
        let user = TestUser { name: unique("user"), password: unique("password"), vhost: self.name().into() };
        self.users().put(&user.name, user.password.as_str(), tags).call().unwrap();
        self.permissions().put(&Permission::new(&user.name)).call().unwrap();
        user
    }
}

impl Deref for TestVhost {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.0
    }
}

impl Drop for TestVhost {
    fn drop(&mut self) {
        // A second panic would hide the test's own.
        let _ = self.vhosts().delete(self.name()).call();
    }
}

/// A new user, deleted on drop.
pub struct TestUser {
    pub name: String,
    pub password: String,
    vhost: String,
}

impl TestUser {
    /// This user's client, in their vhost.
    pub fn client(&self) -> Client {
        client_as(&self.name, &self.password).vhost(&self.vhost)
    }
}

impl Drop for TestUser {
    fn drop(&mut self) {
        let _ = client().users().delete(&self.name).call();
    }
}

/// The broker's major and minor version.
pub fn version() -> (u32, u32) {
    let overview: Value = client().raw_json(Operation::get(["overview"])).call().unwrap();
    let version: Version = overview["rabbitmq_version"].as_str().unwrap().parse().unwrap();
    (version.major, version.minor)
}

/// Imports a document exactly as it is written.
pub fn import(definitions: &Value) -> lagomorph::Result<()> {
    client().raw(Operation::post(["definitions"]).json(definitions)).call().map(drop)
}

/// The entries of a listing, exactly as the broker sends them.
pub fn list(path: &[&str]) -> Vec<Value> {
    client().raw_json(Operation::get(path)).call().unwrap()
}
