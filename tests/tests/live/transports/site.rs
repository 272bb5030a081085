//! An empty broker of any transport, and what the cases do with it.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use lagomorph::amqp::{self, Config, Connection, Delivery, Message};
use lagomorph::declare::Queue;
use lagomorph::memory::Broker;
use lagomorph_tests::live::{self, PATIENCE, TestVhost};
use smol::Timer;

use crate::cable::Cable;

/// The database of Redis that is this suite's own.
const DATABASE: u8 = 9;

pub struct Site {
    pub connection: Connection,
    url: String,
    place: Place,
}

enum Place {
    Memory(Broker),
    RabbitMq { cable: Cable, _vhost: TestVhost },
    Redis { cable: Cable, _turn: MutexGuard<'static, ()> },
}

impl Site {
    pub fn memory() -> Self {
        let broker = Broker::new();
        Self::at(broker.url().to_string(), Place::Memory(broker))
    }

    pub fn rabbitmq() -> Self {
        let vhost = TestVhost::new("transports");
        let cable = Cable::to(&format!("{}/{}", live::amqp_url(), vhost.name()));
        Self::at(cable.url().into(), Place::RabbitMq { cable, _vhost: vhost })
    }

    pub fn redis() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let server: http::Uri = live::variable("LAGOMORPH_TEST_REDIS_URL").parse().unwrap();
        let address = server.authority().unwrap().as_str();
        let mut socket = TcpStream::connect(address).unwrap();
        write!(socket, "SELECT {DATABASE}\r\nFLUSHDB\r\n").unwrap();
        let mut answers = [0; 10];
        socket.read_exact(&mut answers).unwrap();
        assert_eq!(&answers, b"+OK\r\n+OK\r\n");
        let cable = Cable::to(&format!("redis://{address}/{DATABASE}"));
        Self::at(
            format!("{}?visibility_timeout=2&durable_fanout=true", cable.url()),
            Place::Redis { cable, _turn: turn },
        )
    }

    fn at(url: String, place: Place) -> Self {
        Self { connection: amqp::connect(Config::new(&url).unwrap()).call().unwrap(), url, place }
    }

    /// Runs a case, and fails one that hangs.
    pub fn run(self, case: impl AsyncFnOnce(&Self) -> lagomorph::Result<()>) {
        let hang = async {
            Timer::after(PATIENCE).await;
            panic!("the case did not end");
        };
        smol::block_on(smol::future::or(case(&self), hang)).unwrap();
        self.connection.close().call().unwrap();
    }

    pub async fn connect_again(&self) -> lagomorph::Result<Connection> {
        amqp::connect(Config::new(&self.url)?).await
    }

    /// Breaks every connection, and lets none be made until `meanwhile` has run.
    pub fn outage(&self, meanwhile: impl FnOnce()) {
        match &self.place {
            Place::Memory(broker) => {
                broker.go_offline();
                meanwhile();
                broker.go_online();
            }
            Place::RabbitMq { cable, .. } | Place::Redis { cable, .. } => cable.outage(meanwhile),
        }
    }

    pub async fn declared(&self, queue: Queue) -> lagomorph::Result<Queue> {
        self.connection.declare_queue(&queue).await?;
        Ok(queue)
    }

    /// Sends a message with each of these bodies to a queue.
    pub async fn send(&self, queue: &str, bodies: &[&str]) -> lagomorph::Result<()> {
        let messages: Vec<_> = bodies.iter().map(|body| Message::new(*body)).collect();
        self.connection.commands(queue).send_all(&messages).await
    }

    /// Waits for a queue to exist and have a message, and removes that.
    pub async fn take(&self, queue: &str) -> lagomorph::Result<Delivery> {
        let queue = Queue::new(queue).no_ack();
        loop {
            match self.connection.fetch(&queue, &[]).await.map(|fetched| fetched.accepted()) {
                Ok(Some(message)) => return Ok(message.clone()),
                Err(error) if !error.is_not_found() => return Err(error),
                _ => Timer::after(Duration::from_millis(10)).await,
            };
        }
    }

    /// Removes all that a queue has ready now, and returns the bodies.
    pub async fn drain(&self, queue: &str) -> lagomorph::Result<Vec<String>> {
        let queue = Queue::new(queue).no_ack();
        let mut bodies = Vec::new();
        while let Some(message) = self.connection.fetch(&queue, &[]).await?.accepted() {
            bodies.push(text(&message));
        }
        Ok(bodies)
    }
}

pub fn text(message: impl AsRef<Message>) -> String {
    String::from_utf8(message.as_ref().body().into()).unwrap()
}

/// Whether some work is still not done after a moment.
pub async fn stays_pending(work: impl Future) -> bool {
    let moment = async {
        Timer::after(Duration::from_millis(150)).await;
        true
    };
    let done = async {
        work.await;
        false
    };
    smol::future::or(done, moment).await
}
