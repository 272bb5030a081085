//! `lagomorph messages` looks at dead letters, or puts them back. Each action has a file of its own.

mod discard;
mod filters;
mod peek;
mod publish;
pub(super) mod queue;
mod replay;
mod restore;
pub(super) mod save;

use std::process::ExitCode;

use crate::connection::Connection;
use crate::failure::Failure;

const EXAMPLES: &str = "Examples:
  lagomorph messages peek --vhost shop --queue dead
  lagomorph messages replay --vhost shop --queue dead";

#[derive(clap::Subcommand)]
#[command(after_help = EXAMPLES)]
pub enum Action {
    /// Count a queue's messages by origin, reason and error, show the first, and leave them all there
    #[command(after_help = peek::EXAMPLES)]
    Peek(peek::Args),
    /// Return each dead letter to the queue that it came from
    #[command(after_help = replay::EXAMPLES)]
    Replay(replay::Args),
    /// Send one message, and show where it goes or why nowhere
    #[command(after_help = publish::EXAMPLES)]
    Publish(publish::Args),
    /// Write a queue's messages to a file, with every type and byte
    #[command(after_help = save::EXAMPLES)]
    Save(save::Args),
    /// Send the messages of a saved file back to their queue
    #[command(after_help = restore::EXAMPLES)]
    Restore(restore::Args),
    /// Show the messages that pass the filters, ask, and remove them for good
    #[command(after_help = discard::EXAMPLES)]
    Discard(discard::Args),
}

pub fn run(action: &Action, connection: &Connection) -> Result<ExitCode, Failure> {
    match action {
        Action::Peek(args) => peek::run(args, connection),
        Action::Publish(args) => publish::run(args, connection),
        Action::Replay(args) => replay::run(args, connection),
        Action::Save(args) => save::run(args, connection),
        Action::Restore(args) => restore::run(args, connection),
        Action::Discard(args) => discard::run(args, connection),
    }
}
