//! A small AMQP 0-9-1 client, with only the methods that this crate uses.
//!
//! A [`Link`] is one TCP connection, and opens [`Channel`]s. Callers on any runtime put frames in its outbox. One
//! thread for each link writes those, and hands what it reads to the channel that it is for.
//!
//! Keys, properties and headers stay the bytes that they were on the wire, since the broker does not ask that they be
//! UTF-8. Nothing here has a timeout or is tried again, and every future may be dropped half way.

mod channel;
mod channel_state;
mod codec;
mod confirms;
mod consumer;
mod driver;
mod frame;
mod handshake;
mod link;
mod method;
mod outbox;
mod properties;
mod refusal;
mod switchboard;
mod table;
mod topology;

pub(crate) use channel::Channel;
pub(crate) use codec::{Decoder, Encoder, ShortBytes, escaped};
pub(crate) use confirms::{Confirm, Publish, Verdict};
pub(crate) use consumer::{Acker, Consumer, Received, Settlement};
pub(crate) use handshake::Endpoint;
pub(crate) use link::Link;
pub(crate) use method::QueueCounts;
pub(crate) use properties::Properties;
pub(crate) use table::{Array, FieldValue, Table, hash_of, text_or_base64};
