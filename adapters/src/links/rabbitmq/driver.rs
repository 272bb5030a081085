//! The work of a link's thread: reading, writing and heartbeats.

use std::cell::Cell;
use std::time::Duration;

use futures_channel::oneshot;
use lagomorph_core::Result;
use lagomorph_core::error::AmqpErrorKind;
use smol::Timer;
use smol::future::{FutureExt, yield_now};
use smol::io::{AsyncRead, AsyncWrite, AsyncWriteExt};

use super::frame::{FrameBuffer, broken};
use super::handshake::Socket;
use super::outbox::Outbox;
use super::switchboard::{Conversation, Switchboard};

/// How long a peer has to take the last frames, once nobody waits for it.
const LINGER: Duration = Duration::from_secs(5);
/// A peer that is silent for two heartbeat timeouts is taken for dead. There are two beats in each.
const MOST_SILENT_BEATS: u32 = 4;

/// Runs until the connection ends, or until shortly after the sender of `abandoned` is dropped.
pub async fn drive(
    socket: Socket,
    switchboard: &Switchboard,
    heartbeat_seconds: u16,
    abandoned: oneshot::Receiver<()>,
) -> Result<()> {
    let (mut reader, mut writer) = smol::io::split(socket.stream);
    let silent_beats = Cell::new(0);
    let give_up = async {
        let _ = abandoned.await;
        Timer::after(LINGER).await;
        Err(AmqpErrorKind::Connection.because("the broker did not answer the request to close the connection"))
    };
    let outcome = read(&mut reader, socket.incoming, switchboard, &silent_beats)
        .or(write(&mut writer, &switchboard.outbox))
        .or(beat(&switchboard.outbox, heartbeat_seconds, &silent_beats))
        .or(give_up)
        .await;

    match &outcome {
        Ok(()) => switchboard.end(&AmqpErrorKind::Connection.because("the connection was closed")),
        Err(error) => switchboard.end(error),
    }
    // Taking these also wakes the publishers that wait for room.
    let last_frames = switchboard.outbox.take();
    if outcome.is_ok() {
        let hang_up = async {
            // The connection is over, whether or not the peer hears this.
            drop(writer.write_all(&last_frames).await);
            drop(writer.close().await);
        };
        let linger = async {
            Timer::after(LINGER).await;
        };
        hang_up.or(linger).await;
    }
    outcome
}

async fn read(
    reader: &mut (impl AsyncRead + Unpin),
    mut incoming: FrameBuffer,
    switchboard: &Switchboard,
    silent_beats: &Cell<u32>,
) -> Result<()> {
    loop {
        while let Some(frame) = incoming.take()? {
            if switchboard.receive(&frame)? == Conversation::IsOver {
                return Ok(());
            }
        }
        // A peer that never pauses must not keep the writer from its turn.
        yield_now().await;
        incoming.fill(reader).await?;
        silent_beats.set(0);
    }
}

async fn write(writer: &mut (impl AsyncWrite + Unpin), outbox: &Outbox) -> Result<()> {
    loop {
        outbox.filled().await;
        writer.write_all(&outbox.take()).await.map_err(broken)?;
        writer.flush().await.map_err(broken)?;
        // Nor must publishers that never pause keep the reader from its turn.
        yield_now().await;
    }
}

async fn beat(outbox: &Outbox, heartbeat_seconds: u16, silent_beats: &Cell<u32>) -> Result<()> {
    if heartbeat_seconds == 0 {
        return std::future::pending().await;
    }
    while silent_beats.get() <= MOST_SILENT_BEATS {
        outbox.send_heartbeat();
        Timer::after(Duration::from_secs(heartbeat_seconds.into()) / 2).await;
        silent_beats.set(silent_beats.get() + 1);
    }
    Err(AmqpErrorKind::Connection.because("the broker's heartbeats have stopped"))
}
