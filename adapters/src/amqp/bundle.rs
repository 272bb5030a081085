//! Many small messages as one, which a holding queue stores and delivers at a fraction of their cost.
//!
//! This is a stored format. The body holds, for each message and in AMQP's own encoding, its key as a short string,
//! its properties, and its body as a long string.

use lagomorph_core::{Error, Result};

use super::message::Message;
use crate::channel::{Decoder, Encoder, Properties, ShortBytes};

/// The `type` of a bundle.
const VERSION_1: &str = "lagomorph.bundle.1";
const MOST_BYTES: usize = 256 << 10;
/// Properties of this size fit in any frame. Larger ones must be tried alone, while a migration can still go back.
const LARGEST_HEAD: usize = 4000;

/// A message, and its routing key.
pub(crate) struct Keyed {
    pub message: Message,
    pub key: Vec<u8>,
}

/// A bundle that is being filled.
#[derive(Default)]
pub(crate) struct Bundle(Vec<u8>);

impl Bundle {
    /// A message that is as large as a bundle can be.
    pub fn dummy() -> Message {
        Message::new(vec![0; MOST_BYTES + size_of::<u32>()])
    }

    /// It is false, and adds nothing, if the message does not fit.
    pub fn add(&mut self, message: &Message, key: &[u8]) -> bool {
        let Ok(key) = ShortBytes::new(key) else { return false };
        let head = message.properties.encode(Encoder::default().short(&key));
        let is_sendable = message.fault.is_none() && head.bytes().len() <= LARGEST_HEAD;
        let fits = is_sendable && self.0.len() + head.bytes().len() + message.body.len() < MOST_BYTES;
        if fits {
            self.0.extend_from_slice(head.long(&message.body).bytes());
        }
        fits
    }

    /// Only an impersonator may send another's `user_id`, so no ordinary client can pass a message off as a bundle.
    pub fn sign(self, signer: &str) -> Result<Message> {
        let user_id = Some(ShortBytes::new(signer)?);
        let properties = Properties { user_id, kind: Some(ShortBytes::new(VERSION_1)?), ..Properties::default() };
        Ok(Message { properties, ..Message::new(self.0) })
    }
}

impl Message {
    /// The messages in it, if it is a bundle of this signer.
    pub(crate) fn unbundled(&self, signer: &str) -> Result<Option<Vec<Keyed>>> {
        let Properties { user_id, kind, .. } = &self.properties;
        if user_id.as_ref().and_then(ShortBytes::as_str) != Some(signer) {
            return Ok(None);
        }
        if kind.as_ref().and_then(ShortBytes::as_str) != Some(VERSION_1) {
            return Err(Error::InvalidInput(
                "a later version of Lagomorph began this migration, and must finish it; \
                 upgrade, and run it again"
                    .into(),
            ));
        }
        let mut decoder = Decoder::new(&self.body);
        let mut messages = Vec::new();
        while !decoder.rest().is_empty() {
            let key = decoder.short_slice()?.to_vec();
            let properties = Properties::decode(&mut decoder)?;
            messages.push(Keyed { message: Message { properties, ..Message::new(decoder.long()?) }, key });
        }
        Ok(Some(messages))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &[u8] = include_bytes!("../../../fixtures/formats/bundle-1.bin");

    fn sample() -> Message {
        Bundle(SAMPLE.to_vec()).sign("courier").unwrap()
    }

    #[test]
    fn the_stored_sample_opens_and_is_written_alike() {
        let messages = sample().unbundled("courier").unwrap().unwrap();
        let [first, second] = &messages[..] else { panic!("it holds two messages") };
        assert_eq!((&first.key[..], first.message.body()), (&b"order.new"[..], &b"first"[..]));
        assert_eq!(first.message.header("tier"), Some("gold".into()));
        assert_eq!((&second.key[..], second.message.body()), (&b"\xff"[..], &b""[..]));

        let mut again = Bundle::default();
        assert!(messages.iter().all(|own| again.add(&own.message, &own.key)));
        assert_eq!(again.0, SAMPLE);
    }

    #[test]
    fn what_another_user_has_signed_is_an_ordinary_message() {
        assert!(sample().unbundled("somebody else").unwrap().is_none());
    }

    #[test]
    fn a_bundle_that_cannot_be_read_whole_is_an_error() {
        assert!(Bundle(SAMPLE[..SAMPLE.len() - 1].to_vec()).sign("courier").unwrap().unbundled("courier").is_err());
        let mut later = sample();
        later.properties.kind = ShortBytes::new("lagomorph.bundle.2").ok();
        assert!(later.unbundled("courier").is_err());
    }

    #[test]
    fn a_large_message_is_left_out() {
        assert!(!Bundle::default().add(&Message::new(vec![0; MOST_BYTES]), b""));
        assert!(!Bundle::default().add(&Message::new("").with_header("long", "x".repeat(LARGEST_HEAD)), b""));
    }
}
