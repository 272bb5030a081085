//! The small interface between messaging and its transports. It is AMQP's model, less what no pattern uses.
//!
//! A [`Node`] is what a URL names, and opens a [`Link`]. A link opens [`Channel`]s, and each transport says what a
//! channel does by implementing [`Operations`]. Errors are those that RabbitMQ would give.
//!
//! Keys, properties and headers stay the bytes that they are in AMQP, since the broker does not ask that they be
//! UTF-8. Nothing here has a timeout or is tried again, and every future may be dropped half way.

mod codec;
mod content;
mod handles;
mod link;
mod names;
mod operations;
mod properties;
mod table;

pub(crate) use codec::{Decoder, Encoder, ShortBytes, escaped, malformed};
pub(crate) use content::{Arrival, Confirm, Publish, Settlement, Verdict};
pub(crate) use handles::{Acker, Channel, Consumer, Received};
pub(crate) use link::{Link, Login, Node, Options};
pub(crate) use names::{object_name, queue_name};
pub(crate) use operations::{ConsumerId, DIRECT_REPLY_TO, Operations, QueueCounts, Subscriber};
pub(crate) use properties::Properties;
pub(crate) use table::{Array, FieldValue, Table, hash_of, text_or_base64};
