//! The `lagomorph` command.

mod commands;
mod connection;
mod failure;
mod gate;
mod interact;
mod output;
mod planning;
mod queues;
mod render;
mod source;
mod state_file;
mod targets;
mod text_file;
mod units;

use clap::Parser;
use std::process::ExitCode;

use crate::commands::Command;
use crate::connection::Connection;
use crate::failure::Failure;

/// Knows where the messages go in RabbitMQ.
#[derive(Parser)]
#[command(name = "lagomorph", version, after_help = failure::EXIT_CODES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    connection: Connection,
}

fn main() -> ExitCode {
    match Cli::try_parse() {
        Ok(cli) => cli.command.run(&cli.connection).unwrap_or_else(Failure::report),
        Err(usage) => failure::report_usage(&usage),
    }
}
