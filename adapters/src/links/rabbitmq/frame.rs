//! Frames, which carry everything.

use std::io;

use lagomorph_core::error::AmqpErrorKind;
use lagomorph_core::{Error, Result};
use smol::io::{AsyncRead, AsyncReadExt};

use crate::channel::{Decoder, malformed};

/// The bytes before a frame's payload: its kind, channel and size.
const HEAD: usize = 7;
const END: u8 = 0xCE;
/// The bytes of a frame that are not its payload.
pub const OVERHEAD: usize = HEAD + 1;
const READ_SIZE: usize = 64 << 10;
/// The broker does not split a message's properties, so they can exceed the agreed frame size. Nothing comes near this.
const LARGEST_PAYLOAD: usize = 512 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FrameKind {
    Method = 1,
    Header = 2,
    Body = 3,
    Heartbeat = 8,
}

pub struct Frame<'a> {
    pub kind: FrameKind,
    pub channel: u16,
    pub payload: &'a [u8],
}

impl Frame<'_> {
    pub fn write_to(&self, bytes: &mut Vec<u8>) {
        bytes.push(self.kind as u8);
        bytes.extend_from_slice(&self.channel.to_be_bytes());
        bytes.extend_from_slice(&(self.payload.len() as u32).to_be_bytes());
        bytes.extend_from_slice(self.payload);
        bytes.push(END);
    }
}

/// Bytes that have been read, and are taken out frame by frame.
#[derive(Default)]
pub struct FrameBuffer {
    bytes: Vec<u8>,
    /// The bytes from `start` to `end` are read and not yet taken.
    start: usize,
    end: usize,
}

impl FrameBuffer {
    /// Reads whatever has come, and waits if nothing has.
    pub async fn fill(&mut self, from: &mut (impl AsyncRead + Unpin)) -> Result<()> {
        if self.start > 0 {
            self.bytes.copy_within(self.start..self.end, 0);
            self.end -= self.start;
            self.start = 0;
        }
        if self.bytes.len() < self.end + READ_SIZE {
            self.bytes.resize(self.end + READ_SIZE, 0);
        }
        match from.read(&mut self.bytes[self.end..]).await.map_err(broken)? {
            0 => Err(AmqpErrorKind::Connection
                .because("the broker, or a proxy before it, closed the connection without giving a reason")),
            count => {
                self.end += count;
                Ok(())
            }
        }
    }

    /// The next frame, if all of it is here.
    pub fn take(&mut self) -> Result<Option<Frame<'_>>> {
        let unread = &self.bytes[self.start..self.end];
        if unread.len() < HEAD {
            return Ok(None);
        }
        let mut decoder = Decoder::new(unread);
        let kind = match decoder.u8()? {
            1 => FrameKind::Method,
            2 => FrameKind::Header,
            3 => FrameKind::Body,
            8 => FrameKind::Heartbeat,
            _ => return Err(malformed()),
        };
        let channel = decoder.u16()?;
        let size = decoder.u32()? as usize;
        if size > LARGEST_PAYLOAD {
            return Err(malformed());
        }
        match decoder.rest().get(size) {
            None => Ok(None),
            Some(&END) => {
                self.start += size + OVERHEAD;
                Ok(Some(Frame { kind, channel, payload: &decoder.rest()[..size] }))
            }
            Some(_) => Err(malformed()),
        }
    }
}

/// The error for a socket that has failed.
pub fn broken(cause: io::Error) -> Error {
    AmqpErrorKind::Connection.because(cause)
}
