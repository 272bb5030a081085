//! Declared values, the messaging patterns and dead letters.

mod bytes;
mod commands;
mod dead_letters;
mod declarations;
mod killed;
mod logins;
mod long_running;
mod patterns;
mod restarts;
mod stopping;
mod streams;

use std::time::Duration;

use lagomorph::amqp::{self, Call, Config, Connection, Delivery, Server};
use lagomorph::api::Permission;
use lagomorph::declare::Queue;
use lagomorph::error::AmqpErrorKind;
use lagomorph_tests::live::{self, PATIENCE, TestUser, TestVhost, eventually};

/// A new vhost, and a connection to it.
struct Shop {
    amqp: Connection,
    http: TestVhost,
}

impl Shop {
    fn new() -> Self {
        let http = TestVhost::new("messaging");
        Self { amqp: connect(&http), http }
    }

    fn url(&self) -> String {
        format!("{}/{}", live::amqp_url(), self.http.name())
    }

    /// A user with these patterns to configure, write and read, and a connection of theirs.
    fn user(&self, [configure, write, read]: [&str; 3]) -> (TestUser, Connection) {
        let user = self.http.user(&["management"]);
        let rights = Permission::new(&user.name).configure(configure).write(write).read(read);
        self.http.permissions().put(&rights).call().unwrap();
        let config = Config::new(&live::amqp_url()).unwrap().with_vhost(self.http.name());
        let connection = amqp::connect(config.with_login(&user.name, user.password.as_str())).call().unwrap();
        (user, connection)
    }

    /// Sends a message that has the administrator's `user_id`.
    fn send_signed(&self, queue: &str, body: &str) {
        let message = lagomorph::api::NewMessage::new(queue, body).property("user_id", live::login().0);
        assert!(self.http.exchanges().publish("", &message).call().unwrap());
    }

    fn declare(&self, queue: impl Into<Queue>) {
        self.amqp.declare_queue(&queue.into()).call().unwrap();
    }

    fn declared(&self, queue: Queue) -> Queue {
        self.declare(&queue);
        queue
    }

    fn has_queue(&self, name: &str) -> bool {
        self.http.queues().get(name).optional().call().unwrap().is_some()
    }

    /// Waits for a message, and removes it.
    fn take(&self, queue: &str) -> Delivery {
        let queue = Queue::new(queue).no_ack();
        eventually("a message", || Some(self.amqp.fetch(&queue, &[]).call().ok()?.accepted()?.clone()))
    }

    /// Waits until this many are ready, by a count that does not trail.
    fn await_depth(&self, queue: &str, depth: u64) {
        let none = self.amqp.dead_letters(queue, lagomorph::dead_letter::DeliveryLimit::Unlimited).limit(0);
        eventually(&format!("{depth} in {queue}"), || (none.peek().call().unwrap().ready == depth).then_some(()));
    }

    /// Runs a server beside the test, and then closes the connection, which must end the server.
    fn serving(&self, server: Server<'_>, test: impl FnOnce()) {
        serving(&self.amqp, server, test);
    }
}

/// The same on any connection.
fn serving(connection: &Connection, server: Server<'_>, test: impl FnOnce()) {
    std::thread::scope(|scope| {
        let server = scope.spawn(|| server.call());
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(test));
        connection.close().call().unwrap();
        server.join().unwrap().unwrap();
        outcome.unwrap();
    });
}

fn connect(vhost: &TestVhost) -> Connection {
    let config = Config::new(&live::amqp_url()).unwrap().with_vhost(vhost.name());
    amqp::connect(config.with_timeout(PATIENCE)).call().unwrap()
}

fn kind<T: std::fmt::Debug>(call: Call<'_, T>) -> AmqpErrorKind {
    let error = call.call().unwrap_err();
    error.amqp_kind().unwrap_or_else(|| panic!("{error}"))
}

fn text(message: &Delivery) -> String {
    String::from_utf8(message.body().into()).unwrap()
}
