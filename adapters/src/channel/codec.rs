//! The numbers and strings that everything else is made of.

use std::borrow::Cow;
use std::fmt;

use lagomorph_core::error::AmqpErrorKind;
use lagomorph_core::{Error, Result};

/// A name, key or property: at most 255 bytes, which need not be UTF-8.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ShortBytes(Vec<u8>);

impl ShortBytes {
    pub fn new(bytes: impl AsRef<[u8]>) -> Result<Self> {
        let bytes = bytes.as_ref();
        if bytes.len() > usize::from(u8::MAX) {
            let problem = format!("a name, key or property has {} bytes, and AMQP allows at most 255", bytes.len());
            return Err(Error::InvalidInput(problem));
        }
        Ok(Self(bytes.to_vec()))
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn as_str(&self) -> Option<&str> {
        str::from_utf8(&self.0).ok()
    }
}

impl fmt::Display for ShortBytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&escaped(&self.0))
    }
}

impl fmt::Debug for ShortBytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&escaped(&self.0), f)
    }
}

/// The bytes as text, with `\xNN` for each that is not UTF-8, so that different names still look different.
pub fn escaped(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return Cow::Borrowed(text);
    }
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().escape_ascii().map(char::from));
    }
    Cow::Owned(text)
}

/// The error for bytes that break the protocol. It quotes none of them, since they may hold anything.
pub fn malformed() -> Error {
    AmqpErrorKind::Protocol
        .because("the server does not speak AMQP 0-9-1; check the port, which is usually 5672, or 5671 with amqps://")
}

/// Reads values off the front of some bytes.
pub struct Decoder<'a>(&'a [u8]);

impl<'a> Decoder<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes)
    }

    /// What has not been read.
    pub fn rest(&self) -> &'a [u8] {
        self.0
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (front, rest) = self.0.split_first_chunk().ok_or_else(malformed)?;
        self.0 = rest;
        Ok(*front)
    }

    pub fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_be_bytes)
    }

    pub fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_be_bytes)
    }

    pub fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_be_bytes)
    }

    pub fn u64(&mut self) -> Result<u64> {
        self.array().map(u64::from_be_bytes)
    }

    /// The first of the flags that share one byte.
    pub fn flag(&mut self) -> Result<bool> {
        Ok(self.u8()? & 1 == 1)
    }

    /// Bytes that follow a length of one byte.
    pub fn short_slice(&mut self) -> Result<&'a [u8]> {
        let length = self.u8()?;
        self.0.split_off(..usize::from(length)).ok_or_else(malformed)
    }

    pub fn short(&mut self) -> Result<ShortBytes> {
        Ok(ShortBytes(self.short_slice()?.to_vec()))
    }

    /// Bytes that follow a length of four bytes.
    pub fn long(&mut self) -> Result<&'a [u8]> {
        let length = self.u32()?;
        self.0.split_off(..length as usize).ok_or_else(malformed)
    }
}

/// Writes values one after another.
#[must_use]
pub struct Encoder(Vec<u8>);

impl Default for Encoder {
    /// It has room for most methods and headers, so that it seldom has to grow.
    fn default() -> Self {
        Self(Vec::with_capacity(128))
    }
}

impl Encoder {
    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn finish(self) -> Vec<u8> {
        self.0
    }

    pub fn raw(mut self, bytes: &[u8]) -> Self {
        self.0.extend_from_slice(bytes);
        self
    }

    pub fn u8(self, number: u8) -> Self {
        self.raw(&[number])
    }

    pub fn u16(self, number: u16) -> Self {
        self.raw(&number.to_be_bytes())
    }

    pub fn u32(self, number: u32) -> Self {
        self.raw(&number.to_be_bytes())
    }

    pub fn u64(self, number: u64) -> Self {
        self.raw(&number.to_be_bytes())
    }

    /// Up to eight flags in one byte, with the first in the lowest bit.
    pub fn flags(self, flags: &[bool]) -> Self {
        let mut byte = 0;
        for (bit, flag) in flags.iter().enumerate() {
            byte |= u8::from(*flag) << bit;
        }
        self.u8(byte)
    }

    pub fn short(self, text: &ShortBytes) -> Self {
        self.u8(text.0.len() as u8).raw(&text.0)
    }

    /// Bytes too many for their length field fit in no frame, so they are refused before they are sent.
    pub fn long(self, bytes: &[u8]) -> Self {
        self.u32(u32::try_from(bytes.len()).unwrap_or(u32::MAX)).raw(bytes)
    }
}
