//! A message's properties.

use lagomorph_core::Result;

use super::codec::{Decoder, Encoder, ShortBytes};
use super::table::Table;

/// The properties, in their order on the wire.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Properties {
    pub content_type: Option<ShortBytes>,
    pub content_encoding: Option<ShortBytes>,
    pub headers: Option<Table>,
    pub delivery_mode: Option<u8>,
    pub priority: Option<u8>,
    pub correlation_id: Option<ShortBytes>,
    pub reply_to: Option<ShortBytes>,
    pub expiration: Option<ShortBytes>,
    pub message_id: Option<ShortBytes>,
    pub timestamp: Option<u64>,
    /// What AMQP calls `type`.
    pub kind: Option<ShortBytes>,
    pub user_id: Option<ShortBytes>,
    pub app_id: Option<ShortBytes>,
    pub cluster_id: Option<ShortBytes>,
}

/// Sixteen flags say which properties follow. This one is for the first.
const FIRST_FLAG: u16 = 1 << 15;

impl Properties {
    pub fn decode(from: &mut Decoder<'_>) -> Result<Self> {
        let mut flags = from.u16()?;
        let mut is_next_set = || {
            let is_set = flags & FIRST_FLAG != 0;
            flags <<= 1;
            is_set
        };
        Ok(Self {
            content_type: is_next_set().then(|| from.short()).transpose()?,
            content_encoding: is_next_set().then(|| from.short()).transpose()?,
            headers: is_next_set().then(|| from.long().map(Table::from_wire)).transpose()?,
            delivery_mode: is_next_set().then(|| from.u8()).transpose()?,
            priority: is_next_set().then(|| from.u8()).transpose()?,
            correlation_id: is_next_set().then(|| from.short()).transpose()?,
            reply_to: is_next_set().then(|| from.short()).transpose()?,
            expiration: is_next_set().then(|| from.short()).transpose()?,
            message_id: is_next_set().then(|| from.short()).transpose()?,
            timestamp: is_next_set().then(|| from.u64()).transpose()?,
            kind: is_next_set().then(|| from.short()).transpose()?,
            user_id: is_next_set().then(|| from.short()).transpose()?,
            app_id: is_next_set().then(|| from.short()).transpose()?,
            cluster_id: is_next_set().then(|| from.short()).transpose()?,
        })
    }

    pub fn encode(&self, to: Encoder) -> Encoder {
        let list = PropertyList { flags: 0, next_flag: FIRST_FLAG, values: Encoder::default() }
            .add(self.content_type.as_ref(), Encoder::short)
            .add(self.content_encoding.as_ref(), Encoder::short)
            .add(self.headers.as_ref().map(Table::as_wire), Encoder::long)
            .add(self.delivery_mode, Encoder::u8)
            .add(self.priority, Encoder::u8)
            .add(self.correlation_id.as_ref(), Encoder::short)
            .add(self.reply_to.as_ref(), Encoder::short)
            .add(self.expiration.as_ref(), Encoder::short)
            .add(self.message_id.as_ref(), Encoder::short)
            .add(self.timestamp, Encoder::u64)
            .add(self.kind.as_ref(), Encoder::short)
            .add(self.user_id.as_ref(), Encoder::short)
            .add(self.app_id.as_ref(), Encoder::short)
            .add(self.cluster_id.as_ref(), Encoder::short);
        to.u16(list.flags).raw(list.values.bytes())
    }
}

/// Properties that are being written.
struct PropertyList {
    flags: u16,
    next_flag: u16,
    values: Encoder,
}

impl PropertyList {
    fn add<T>(mut self, property: Option<T>, write: impl FnOnce(Encoder, T) -> Encoder) -> Self {
        if let Some(value) = property {
            self.flags |= self.next_flag;
            self.values = write(self.values, value);
        }
        self.next_flag >>= 1;
        self
    }
}
