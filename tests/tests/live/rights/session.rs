//! One user's connection, on which anything may be refused.

use futures_lite::future::block_on;
use lagomorph::rules::permissions::{Activity, Resource};
use lagomorph_analysis::Publish;
use lagomorph_tests::live;
use lapin::options::{BasicGetOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable};
use lapin::{BasicProperties, Channel, Connection, ConnectionProperties, ExchangeKind};

use crate::differential::amqp::table;

pub struct Session {
    url: String,
    connection: Connection,
    pub channel: Channel,
}

impl Session {
    pub fn open(vhost: &str, user: &str, password: &str) -> Self {
        let url = live::amqp_url();
        let url = format!("amqp://{user}:{password}@{}/{vhost}", url.rsplit('@').next().unwrap());
        Self::connect(url)
    }

    fn connect(url: String) -> Self {
        let connection = block_on(Connection::connect(&url, ConnectionProperties::default())).unwrap();
        Self { channel: confirming_channel(&connection), connection, url }
    }

    pub fn of_administrator(vhost: &str) -> Self {
        let (user, password) = live::login();
        Self::open(vhost, &user, &password)
    }

    /// Whether the broker allows it. Any failure but `ACCESS_REFUSED` fails the test.
    pub fn tries(&mut self, activity: &Activity) -> bool {
        let outcome = block_on(self.perform(activity));
        self.was_allowed(outcome, activity)
    }

    /// The same for a message with headers and a body.
    pub fn sends(&mut self, publish: &Publish, body: &str) -> bool {
        let outcome = block_on(self.publish(publish, body));
        self.was_allowed(outcome, publish)
    }

    /// Declares a server-named queue, and gives its name.
    pub fn private_queue(&self) -> String {
        block_on(self.declare("", FieldTable::default())).unwrap()
    }

    fn was_allowed(&mut self, outcome: lapin::Result<()>, what: &impl std::fmt::Debug) -> bool {
        let Err(error) = outcome else { return true };
        // With a name beyond ASCII, some refusals of 3.13 are not UTF-8, and lapin drops the connection over that.
        if error.to_string().starts_with("failed to parse") && !format!("{what:?}").is_ascii() {
            *self = Self::connect(self.url.clone());
            return false;
        }
        assert!(error.to_string().contains("ACCESS_REFUSED"), "{what:?}: {error}");
        self.channel = confirming_channel(&self.connection);
        false
    }

    async fn publish(&self, publish: &Publish, body: &str) -> lapin::Result<()> {
        let properties = BasicProperties::default().with_headers(table(&publish.headers));
        let (exchange, key) = (publish.exchange.as_str().into(), publish.routing_key.as_str().into());
        self.channel
            .basic_publish(exchange, key, Default::default(), body.as_bytes(), properties)
            .await?
            .await
            .map(drop)
    }

    async fn declare(&self, queue: &str, arguments: FieldTable) -> lapin::Result<String> {
        let options = QueueDeclareOptions { exclusive: true, ..Default::default() };
        Ok(self.channel.queue_declare(queue.into(), options, arguments).await?.name().to_string())
    }

    async fn perform(&self, activity: &Activity) -> lapin::Result<()> {
        let channel = &self.channel;
        match activity {
            Activity::Publish { exchange, keys } => {
                let mut publish = Publish::new(exchange, &keys[0]);
                for (key, header) in keys[1..].iter().zip(["CC", "BCC"]) {
                    publish = publish.text_header(header, key);
                }
                self.publish(&publish, "").await
            }
            Activity::Consume { queue } => {
                channel.basic_get(queue.as_str().into(), BasicGetOptions { no_ack: true }).await.map(drop)
            }
            Activity::DeclareQueue { queue, dead_letter_exchange } => {
                self.declare(queue, argument("x-dead-letter-exchange", dead_letter_exchange)).await.map(drop)
            }
            Activity::DeclareExchange { exchange, alternate_exchange } => {
                let arguments = argument("alternate-exchange", alternate_exchange);
                channel
                    .exchange_declare(exchange.as_str().into(), ExchangeKind::Direct, Default::default(), arguments)
                    .await
            }
            Activity::Delete(Resource::Queue(queue)) => {
                channel.queue_delete(queue.as_str().into(), Default::default()).await.map(drop)
            }
            Activity::Delete(Resource::Exchange(exchange)) => {
                channel.exchange_delete(exchange.as_str().into(), Default::default()).await
            }
            Activity::Bind { source, destination, key } => {
                let (source, key, none) = (source.as_str().into(), key.as_str().into(), FieldTable::default());
                match destination {
                    Resource::Exchange(to) => {
                        channel.exchange_bind(to.as_str().into(), source, key, Default::default(), none).await
                    }
                    to => channel.queue_bind(to.name().into(), source, key, Default::default(), none).await,
                }
            }
            _ => unreachable!("{activity:?} is never generated"),
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        // A second panic would hide the test's own.
        let _ = block_on(self.connection.close(200, "done".into()));
    }
}

fn confirming_channel(connection: &Connection) -> Channel {
    let channel = block_on(connection.create_channel()).unwrap();
    block_on(channel.confirm_select(Default::default())).unwrap();
    channel
}

fn argument(name: &str, value: &Option<String>) -> FieldTable {
    let mut arguments = FieldTable::default();
    if let Some(value) = value {
        arguments.insert(name.into(), AMQPValue::LongString(value.as_str().into()));
    }
    arguments
}
