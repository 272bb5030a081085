//! The methods that this client sends, by their numbers, and those that it receives.

use lagomorph_core::Result;

use crate::channel::{Decoder, Encoder, Properties, QueueCounts, ShortBytes, escaped};

/// A method's class, and its number in that class.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct MethodId {
    class: u16,
    number: u16,
}

const BASIC_CLASS: u16 = 60;

impl MethodId {
    pub const CONNECTION_START: Self = Self::new(10, 10);
    pub const CONNECTION_START_OK: Self = Self::new(10, 11);
    pub const CONNECTION_SECURE: Self = Self::new(10, 20);
    pub const CONNECTION_SECURE_OK: Self = Self::new(10, 21);
    pub const CONNECTION_TUNE: Self = Self::new(10, 30);
    pub const CONNECTION_TUNE_OK: Self = Self::new(10, 31);
    pub const CONNECTION_OPEN: Self = Self::new(10, 40);
    pub const CONNECTION_CLOSE: Self = Self::new(10, 50);
    pub const CONNECTION_CLOSE_OK: Self = Self::new(10, 51);
    pub const CONNECTION_BLOCKED: Self = Self::new(10, 60);
    pub const CONNECTION_UNBLOCKED: Self = Self::new(10, 61);
    pub const CONNECTION_UPDATE_SECRET: Self = Self::new(10, 70);
    pub const CHANNEL_OPEN: Self = Self::new(20, 10);
    pub const CHANNEL_CLOSE: Self = Self::new(20, 40);
    pub const CHANNEL_CLOSE_OK: Self = Self::new(20, 41);
    pub const EXCHANGE_DECLARE: Self = Self::new(40, 10);
    pub const EXCHANGE_DELETE: Self = Self::new(40, 20);
    pub const EXCHANGE_BIND: Self = Self::new(40, 30);
    pub const EXCHANGE_UNBIND: Self = Self::new(40, 40);
    pub const QUEUE_DECLARE: Self = Self::new(50, 10);
    pub const QUEUE_DECLARE_OK: Self = Self::new(50, 11);
    pub const QUEUE_BIND: Self = Self::new(50, 20);
    pub const QUEUE_PURGE: Self = Self::new(50, 30);
    pub const QUEUE_PURGE_OK: Self = Self::new(50, 31);
    pub const QUEUE_DELETE: Self = Self::new(50, 40);
    pub const QUEUE_DELETE_OK: Self = Self::new(50, 41);
    pub const QUEUE_UNBIND: Self = Self::new(50, 50);
    pub const BASIC_QOS: Self = Self::new(BASIC_CLASS, 10);
    pub const BASIC_CONSUME: Self = Self::new(BASIC_CLASS, 20);
    pub const BASIC_CANCEL: Self = Self::new(BASIC_CLASS, 30);
    pub const BASIC_CANCEL_OK: Self = Self::new(BASIC_CLASS, 31);
    pub const BASIC_PUBLISH: Self = Self::new(BASIC_CLASS, 40);
    pub const BASIC_RETURN: Self = Self::new(BASIC_CLASS, 50);
    pub const BASIC_DELIVER: Self = Self::new(BASIC_CLASS, 60);
    pub const BASIC_GET: Self = Self::new(BASIC_CLASS, 70);
    pub const BASIC_GET_OK: Self = Self::new(BASIC_CLASS, 71);
    pub const BASIC_ACK: Self = Self::new(BASIC_CLASS, 80);
    pub const BASIC_NACK: Self = Self::new(BASIC_CLASS, 120);
    pub const CONFIRM_SELECT: Self = Self::new(85, 10);

    const fn new(class: u16, number: u16) -> Self {
        Self { class, number }
    }

    fn decode(from: &mut Decoder<'_>) -> Result<Self> {
        Ok(Self::new(from.u16()?, from.u16()?))
    }

    /// The start of a method, to which its arguments are added.
    pub fn begin(self) -> Encoder {
        Encoder::default().u16(self.class).u16(self.number)
    }

    /// The whole of a method that closes a channel or a connection in good order.
    pub fn with_no_complaint(self) -> Encoder {
        const SUCCESS: u16 = 200;
        self.begin().u16(SUCCESS).short(&ShortBytes::default()).u16(0).u16(0)
    }
}

/// The payload of the frame that comes between a message's method and its body.
pub fn content_header(properties: &Properties, body: &[u8]) -> Encoder {
    let weight = 0;
    properties.encode(Encoder::default().u16(BASIC_CLASS).u16(weight).u64(body.len() as u64))
}

/// A method from the broker.
pub enum Method {
    Start,
    Secure,
    Tune(Tuning),
    Blocked(bool),
    /// It closes the connection on channel 0, and on any other that channel.
    Close(Refusal),
    CloseOk,
    QueueDeclared(QueueCounts),
    /// How many messages a purge or a delete has removed.
    Removed(u32),
    /// The broker has ended a consumer, as it does when the queue is deleted.
    Cancel {
        consumer: ShortBytes,
    },
    CancelOk {
        consumer: ShortBytes,
    },
    /// A message's properties and body follow.
    Content(Envelope),
    Confirmed {
        number: u64,
        and_earlier: bool,
        is_ack: bool,
    },
    /// An answer that says no more than that the request was carried out.
    Done,
}

/// The limits of a connection. Zero means none.
#[derive(Clone, Copy)]
pub struct Tuning {
    pub channel_max: u16,
    pub frame_max: u32,
    pub heartbeat_seconds: u16,
}

/// Why the broker closes a channel or a connection.
pub struct Refusal {
    pub code: u16,
    pub text: String,
    /// The request that it refuses, if it refuses one.
    pub request: MethodId,
}

/// What precedes a message.
pub struct Envelope {
    pub occasion: Occasion,
    pub exchange: ShortBytes,
    pub routing_key: ShortBytes,
}

/// Why a message comes.
pub enum Occasion {
    Delivered { consumer: ShortBytes, tag: u64, redelivered: bool },
    Got { tag: u64, redelivered: bool },
    Returned,
}

impl Method {
    pub fn decode(payload: &[u8]) -> Result<Self> {
        let from = &mut Decoder::new(payload);
        let id = MethodId::decode(from)?;
        Ok(match id {
            MethodId::CONNECTION_START => Self::Start,
            MethodId::CONNECTION_SECURE => Self::Secure,
            MethodId::CONNECTION_TUNE => {
                Self::Tune(Tuning { channel_max: from.u16()?, frame_max: from.u32()?, heartbeat_seconds: from.u16()? })
            }
            MethodId::CONNECTION_BLOCKED => Self::Blocked(true),
            MethodId::CONNECTION_UNBLOCKED => Self::Blocked(false),
            MethodId::CONNECTION_CLOSE | MethodId::CHANNEL_CLOSE => Self::Close(Refusal {
                code: from.u16()?,
                text: escaped(from.short_slice()?).into_owned(),
                request: MethodId::decode(from)?,
            }),
            MethodId::CONNECTION_CLOSE_OK | MethodId::CHANNEL_CLOSE_OK => Self::CloseOk,
            MethodId::QUEUE_DECLARE_OK => Self::QueueDeclared(QueueCounts {
                name: from.short()?.to_string(),
                ready: from.u32()?,
                consumers: from.u32()?,
            }),
            MethodId::QUEUE_PURGE_OK | MethodId::QUEUE_DELETE_OK => Self::Removed(from.u32()?),
            MethodId::BASIC_CANCEL => Self::Cancel { consumer: from.short()? },
            MethodId::BASIC_CANCEL_OK => Self::CancelOk { consumer: from.short()? },
            MethodId::BASIC_DELIVER => {
                let occasion =
                    Occasion::Delivered { consumer: from.short()?, tag: from.u64()?, redelivered: from.flag()? };
                Self::content(occasion, from)?
            }
            MethodId::BASIC_GET_OK => {
                let occasion = Occasion::Got { tag: from.u64()?, redelivered: from.flag()? };
                Self::content(occasion, from)?
            }
            MethodId::BASIC_RETURN => {
                let _code = from.u16()?;
                let _text = from.short_slice()?;
                Self::content(Occasion::Returned, from)?
            }
            MethodId::BASIC_ACK | MethodId::BASIC_NACK => {
                Self::Confirmed { number: from.u64()?, and_earlier: from.flag()?, is_ack: id == MethodId::BASIC_ACK }
            }
            _ => Self::Done,
        })
    }

    fn content(occasion: Occasion, from: &mut Decoder<'_>) -> Result<Self> {
        Ok(Self::Content(Envelope { occasion, exchange: from.short()?, routing_key: from.short()? }))
    }
}
