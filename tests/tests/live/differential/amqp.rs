//! The few AMQP calls that the differential test makes, as blocking ones.

use futures_lite::StreamExt;
use futures_lite::future::{block_on, poll_once};
use lagomorph_analysis::Publish;
use lagomorph_tests::live;
use lapin::message::Delivery;
use lapin::options::{BasicConsumeOptions, BasicGetOptions, BasicRejectOptions, QueueDeclareOptions};
use lapin::types::{AMQPValue, FieldTable};
use lapin::{BasicProperties, Channel, Connection, ConnectionProperties, Consumer, PublisherConfirm};
use serde_json::{Map, Value};

pub struct Amqp {
    connection: Connection,
    channel: Channel,
    /// Reading a stream takes a prefetch limit, which the other consumers must not have.
    streams: Channel,
}

impl Amqp {
    pub fn connect(vhost: &str) -> Self {
        Self::connect_to(&live::amqp_url(), vhost)
    }

    pub fn connect_to(broker: &str, vhost: &str) -> Self {
        let url = format!("{broker}/{vhost}");
        let connection = block_on(Connection::connect(&url, ConnectionProperties::default())).unwrap();
        let channel = block_on(connection.create_channel()).unwrap();
        block_on(channel.confirm_select(Default::default())).unwrap();
        let streams = block_on(connection.create_channel()).unwrap();
        block_on(streams.basic_qos(1000, Default::default())).unwrap();
        Self { connection, channel, streams }
    }

    /// The body is the message's number, by which every copy is known.
    pub fn publish(&self, number: usize, publish: &Publish) -> PublisherConfirm {
        let exchange = publish.exchange.as_str().into();
        let key = publish.routing_key.as_str().into();
        let body = number.to_string();
        let properties = BasicProperties::default().with_headers(table(&publish.headers));
        block_on(self.channel.basic_publish(exchange, key, Default::default(), body.as_bytes(), properties)).unwrap()
    }

    pub fn consume(&self, queue: &str, no_ack: bool) -> Consumer {
        let options = BasicConsumeOptions { no_ack, ..Default::default() };
        block_on(self.channel.basic_consume(queue.into(), "".into(), options, Default::default())).unwrap()
    }

    /// Reads a stream from its start.
    pub fn read_stream(&self, stream: &str) -> Consumer {
        let mut arguments = FieldTable::default();
        arguments.insert("x-stream-offset".into(), AMQPValue::LongString("first".into()));
        block_on(self.streams.basic_consume(stream.into(), "".into(), Default::default(), arguments)).unwrap()
    }

    pub fn depth(&self, queue: &str) -> u32 {
        let options = QueueDeclareOptions { passive: true, ..Default::default() };
        block_on(self.channel.queue_declare(queue.into(), options, Default::default())).unwrap().message_count()
    }

    /// Takes a message out of a queue, and gives its number.
    pub fn take(&self, queue: &str) -> Option<usize> {
        let message = block_on(self.channel.basic_get(queue.into(), BasicGetOptions { no_ack: true })).unwrap();
        message.map(|message| number(&message.delivery))
    }
}

impl Drop for Amqp {
    fn drop(&mut self) {
        // A second panic would hide the test's own.
        let _ = block_on(self.connection.close(200, "done".into()));
    }
}

/// A delivery that has arrived already.
pub fn arrived(consumer: &mut Consumer) -> Option<Delivery> {
    block_on(poll_once(consumer.next())).flatten().map(Result::unwrap)
}

pub fn acknowledge(delivery: &Delivery) {
    block_on(delivery.acker.ack(Default::default())).unwrap();
}

pub fn reject(delivery: &Delivery, requeue: bool) {
    block_on(delivery.acker.reject(BasicRejectOptions { requeue })).unwrap();
}

pub fn number(delivery: &Delivery) -> usize {
    str::from_utf8(&delivery.data).unwrap().parse().unwrap()
}

pub fn header<'a>(delivery: &'a Delivery, name: &str) -> Option<&'a AMQPValue> {
    delivery.properties.headers().as_ref()?.inner().get(name)
}

pub fn text(value: &AMQPValue) -> String {
    value.as_long_string().unwrap().to_string()
}

pub fn table(fields: &Map<String, Value>) -> FieldTable {
    let mut table = FieldTable::default();
    for (name, value) in fields {
        table.insert(name.as_str().into(), field(value));
    }
    table
}

fn field(value: &Value) -> AMQPValue {
    match value {
        Value::Null => AMQPValue::Void,
        Value::Bool(flag) => AMQPValue::Boolean(*flag),
        Value::Number(n) => n.as_i64().map_or_else(|| AMQPValue::Double(n.as_f64().unwrap()), AMQPValue::LongLongInt),
        Value::String(text) => AMQPValue::LongString(text.as_str().into()),
        Value::Array(items) => AMQPValue::FieldArray(items.iter().map(field).collect::<Vec<_>>().into()),
        Value::Object(fields) => AMQPValue::FieldTable(table(fields)),
    }
}
