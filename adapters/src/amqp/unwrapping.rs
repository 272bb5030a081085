//! Makes a message again from what a framework's envelope says of it.

use lagomorph_core::Result;
use lagomorph_core::dead_letter::{Wrapped, WrappedValue};

use super::message::Message;
use crate::channel::{FieldValue, Properties, ShortBytes, Table};

impl Message {
    /// A header that AMQP cannot carry is an error when the message is sent.
    pub(crate) fn unwrapped(wrapped: Wrapped) -> Self {
        let text = |name| ShortBytes::new(wrapped.properties.text(name)?).ok();
        let octet = |name| u8::try_from(wrapped.properties.get(name)?.as_u64()?).ok();
        let properties = Properties {
            content_type: text("content_type"),
            content_encoding: text("content_encoding"),
            headers: None,
            delivery_mode: octet("delivery_mode"),
            priority: octet("priority"),
            correlation_id: text("correlation_id"),
            reply_to: text("reply_to"),
            expiration: text("expiration"),
            message_id: text("message_id"),
            timestamp: wrapped.properties["timestamp"].as_u64(),
            kind: text("type"),
            user_id: text("user_id"),
            app_id: text("app_id"),
            cluster_id: text("cluster_id"),
        };
        let mut message = Self { body: wrapped.body, properties, fault: None };
        match table_of(&wrapped.headers) {
            Ok(headers) => message.properties.headers = Some(headers),
            Err(fault) => return message.with_fault(fault),
        }
        message
    }

    pub(crate) fn with_body(self, body: Vec<u8>) -> Self {
        Self { body, ..self }
    }
}

fn table_of(entries: &[(String, WrappedValue)]) -> Result<Table> {
    let mut table = Table::default();
    for (name, value) in entries {
        table.insert(name, &value_of(value)?)?;
    }
    Ok(table)
}

fn value_of(value: &WrappedValue) -> Result<FieldValue> {
    Ok(match value {
        WrappedValue::Plain(json) => FieldValue::from_json(json)?,
        WrappedValue::Bytes(bytes) => FieldValue::text(bytes),
        WrappedValue::Timestamp(seconds) => FieldValue::Timestamp(*seconds),
        WrappedValue::List(items) => FieldValue::Array(items.iter().map(value_of).collect::<Result<_>>()?),
        WrappedValue::Table(entries) => FieldValue::Table(table_of(entries)?),
    })
}
