//! One saved message, and the line that holds it.

use lagomorph_core::stored::Format;
use lagomorph_core::{Error, Result};

use super::fields::{headers_to_json, table_from_json};
use super::json::{Damage, Json};
use crate::amqp::{Delivery, Message};
use crate::channel::{Properties, ShortBytes};

pub(super) const FORMAT: Format = Format { marker: "lagomorph_message", version: 1 };

type TextProperty = fn(&mut Properties) -> &mut Option<ShortBytes>;

const TEXT_PROPERTIES: [(&str, TextProperty); 10] = [
    ("content_type", |all| &mut all.content_type),
    ("content_encoding", |all| &mut all.content_encoding),
    ("correlation_id", |all| &mut all.correlation_id),
    ("reply_to", |all| &mut all.reply_to),
    ("expiration", |all| &mut all.expiration),
    ("message_id", |all| &mut all.message_id),
    ("type", |all| &mut all.kind),
    ("user_id", |all| &mut all.user_id),
    ("app_id", |all| &mut all.app_id),
    ("cluster_id", |all| &mut all.cluster_id),
];

/// A message as a file holds it, with every type and byte.
///
/// ```
/// # use lagomorph::amqp::SavedMessage;
/// let line = r#"{"lagomorph_message": 1, "vhost": "/", "queue": "dead", "routing_key": "k", "body": "hello"}"#;
/// assert_eq!(SavedMessage::from_line(line)?.message.body(), b"hello");
/// # Ok::<(), lagomorph::Error>(())
/// ```
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct SavedMessage {
    /// The vhost of its queue.
    pub vhost: String,
    /// The queue that it was saved from.
    pub queue: String,
    /// The message, with the exchange and the key that it had there.
    pub message: Delivery,
}

impl SavedMessage {
    /// Its line, with no line end.
    pub fn to_line(&self) -> Result<String> {
        let message = &self.message;
        let mut parts = vec![
            (FORMAT.marker, Json::whole(FORMAT.version.into())),
            ("vhost", Json::Text(self.vhost.clone())),
            ("queue", Json::Text(self.queue.clone())),
            ("exchange", Json::string(message.current_exchange())),
            ("routing_key", Json::string(message.current_key())),
            ("properties", properties_to_json(&message.properties)),
        ];
        if let Some(headers) = &message.properties.headers {
            parts.push(("headers", headers_to_json(headers)?));
        }
        parts.push(("body", Json::string(message.body())));
        serde_json::to_string(&object(parts)).map_err(|error| Error::InvalidInput(error.to_string()))
    }

    /// Reads a line. The error says what is wrong and where, and quotes no value.
    pub fn from_line(line: &str) -> Result<Self> {
        let line = line.trim_start_matches('\u{feff}');
        let json = serde_json::from_str(line).map_err(|error| not_json(line, &error))?;
        let not_ours = || Error::InvalidInput(format!("it is not a saved message, as it has no `{}`", FORMAT.marker));
        let Json::Object(parts) = json else { return Err(not_ours()) };
        let (_, version) = parts.iter().find(|(name, _)| name == FORMAT.marker).ok_or_else(not_ours)?;
        // The version comes first, since a newer line may have any shape.
        FORMAT.check(if let Json::Number(number) = version { number.as_u64() } else { None })?;
        Self::from_parts(&parts).map_err(|damage| Error::InvalidInput(damage.to_string()))
    }

    fn from_parts(parts: &[(String, Json)]) -> Result<Self, Damage> {
        let mut draft = Draft::default();
        for_each_entry(parts, |name, value| draft.set(name, value))?;
        let missing = |name| Damage::new("is missing").inside(name);
        let mut message = Message::new(draft.body.ok_or_else(|| missing("body"))?);
        message.properties = draft.properties;
        let key = draft.key.ok_or_else(|| missing("routing_key"))?;
        let redelivered = false;
        Ok(Self {
            vhost: draft.vhost.ok_or_else(|| missing("vhost"))?,
            queue: draft.queue.ok_or_else(|| missing("queue"))?,
            message: Delivery::new(message, draft.exchange, key, redelivered),
        })
    }
}

/// The parts of a line that have been read so far.
#[derive(Default)]
struct Draft {
    vhost: Option<String>,
    queue: Option<String>,
    exchange: ShortBytes,
    key: Option<ShortBytes>,
    properties: Properties,
    body: Option<Vec<u8>>,
}

impl Draft {
    fn set(&mut self, name: &str, value: &Json) -> Result<(), Damage> {
        match (name, value) {
            ("vhost", _) => self.vhost = Some(to_name(value)?),
            ("queue", _) => self.queue = Some(to_name(value)?),
            ("exchange", _) => self.exchange = value.to_short_bytes()?,
            ("routing_key", _) => self.key = Some(value.to_short_bytes()?),
            ("body", _) => self.body = Some(value.to_bytes()?),
            ("properties" | "headers", Json::Null) => {}
            ("properties", Json::Object(entries)) => {
                for_each_entry(entries, |name, value| set_property(&mut self.properties, name, value))?;
            }
            ("properties", _) => return Err(Damage::new("must be an object")),
            ("headers", _) => self.properties.headers = Some(table_from_json(value)?),
            _ if name == FORMAT.marker => {}
            // A slip in a name would otherwise drop a part of the message without a word.
            _ => return Err(Damage::new("is no part of a saved message")),
        }
        Ok(())
    }
}

fn for_each_entry(
    entries: &[(String, Json)],
    mut read: impl FnMut(&str, &Json) -> Result<(), Damage>,
) -> Result<(), Damage> {
    for (position, (name, value)) in entries.iter().enumerate() {
        if entries[..position].iter().any(|(earlier, _)| earlier == name) {
            return Err(Damage::new("is there twice").inside(name));
        }
        read(name, value).map_err(|damage| damage.inside(name))?;
    }
    Ok(())
}

fn to_name(json: &Json) -> Result<String, Damage> {
    match json {
        Json::Text(name) if !name.is_empty() => json.to_short_bytes().map(|_| name.clone()),
        _ => Err(Damage::new("must be a name")),
    }
}

fn object(parts: Vec<(&str, Json)>) -> Json {
    Json::Object(parts.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
}

fn properties_to_json(properties: &Properties) -> Json {
    let mut properties = properties.clone();
    let mut parts = Vec::new();
    for (name, property) in TEXT_PROPERTIES {
        parts.extend(property(&mut properties).as_ref().map(|text| (name, Json::string(text.as_bytes()))));
    }
    parts.extend(properties.delivery_mode.map(|mode| ("delivery_mode", Json::whole(mode.into()))));
    parts.extend(properties.priority.map(|priority| ("priority", Json::whole(priority.into()))));
    parts.extend(properties.timestamp.map(|seconds| ("timestamp", Json::whole(seconds.into()))));
    object(parts)
}

fn set_property(properties: &mut Properties, name: &str, value: &Json) -> Result<(), Damage> {
    let small = || value.to_whole(0, u8::MAX.into()).map(|number| Some(number as u8));
    match (name, value) {
        (_, Json::Null) => {}
        ("delivery_mode", _) => properties.delivery_mode = small()?,
        ("priority", _) => properties.priority = small()?,
        ("timestamp", _) => properties.timestamp = Some(value.to_whole(0, u64::MAX.into())? as u64),
        // The broker would close the channel for it, with the messages around it on their way.
        ("expiration", _) if value.to_whole(0, i128::MAX).is_err() => {
            return Err(Damage::new(r#"must be milliseconds as a string, such as "60000""#));
        }
        _ => {
            let known = TEXT_PROPERTIES.iter().find(|(own, _)| *own == name);
            let (_, property) = known.ok_or_else(|| Damage::new("is no property of AMQP"))?;
            *property(properties) = Some(value.to_short_bytes()?);
        }
    }
    Ok(())
}

/// A syntax error quotes nothing of the text, so its words are safe to pass on.
fn not_json(line: &str, error: &serde_json::Error) -> Error {
    let words = error.to_string();
    let cause = words.rsplit_once(" at line ").map_or(&*words, |(cause, _position)| cause);
    let column = line.char_indices().take_while(|(offset, _)| *offset < error.column()).count().max(1);
    Error::InvalidInput(if matches!(line.trim(), "{" | "[") {
        "each message must be on a line of its own, as `jq -c` writes it".into()
    } else if error.is_eof() {
        "it ends too early".into()
    } else if line.trim_end().contains('\r') {
        "it is not JSON, and has a carriage return with no line feed; save the file with LF or CRLF".into()
    } else {
        format!("it is not JSON: {cause}, at column {column}")
    })
}
