//! What only a broker in memory has: its URLs, its clock, its outages and its definitions.
//!
//! That it behaves as RabbitMQ does is tested beside a real one, in `live/memory`.

mod clock;
mod definitions;
mod first_lines;
mod outages;
mod urls;

use lagomorph::amqp::{Connection, Delivery, Message, Server};
use lagomorph::declare::Queue;
use lagomorph::memory::Broker;

fn send(connection: &Connection, queue: impl Into<Queue>, body: &str) {
    connection.commands(queue).send(Message::new(body)).call().unwrap();
}

fn bodies(messages: &[Delivery]) -> Vec<&str> {
    messages.iter().map(|message| str::from_utf8(message.body()).unwrap()).collect()
}

/// The bodies of a queue's ready messages, with a space between them.
fn ready(broker: &Broker, queue: &str) -> String {
    bodies(&broker.queue(queue).unwrap().ready).join(" ")
}

/// Runs a server beside the test, and then closes its connection, which must end it.
fn serving(connection: &Connection, server: Server<'_>, test: impl FnOnce()) {
    std::thread::scope(|scope| {
        let server = scope.spawn(|| server.call());
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(test));
        connection.close().call().unwrap();
        server.join().unwrap().unwrap();
        outcome.unwrap();
    });
}
