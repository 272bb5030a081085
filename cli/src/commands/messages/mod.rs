//! `lagomorph messages` looks at dead letters, or puts them back. Each action has a file of its own.

mod filters;
mod peek;
mod publish;
mod queue;
mod replay;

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
}

pub fn run(action: &Action, connection: &Connection) -> Result<ExitCode, Failure> {
    match action {
        Action::Peek(args) => peek::run(args, connection),
        Action::Publish(args) => publish::run(args, connection),
        Action::Replay(args) => replay::run(args, connection),
    }
}
