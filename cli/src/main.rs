//! The `lagomorph` command. `commands` parses the arguments and calls the libraries, and `render` words their answers.

mod auditing;
mod commands;
mod connection;
mod export_files;
mod failure;
mod interact;
mod joining;
mod judging;
mod message;
#[cfg_attr(not(feature = "amqp"), path = "migrating_without_amqp.rs")]
mod migrating;
mod output;
mod owning;
mod planning;
mod project;
mod queues;
mod render;
mod signals;
mod source;
mod state_file;
mod targets;
mod text_file;
mod threads;
mod units;

use std::process::ExitCode;

use clap::Parser;

use crate::commands::Cli;
use crate::failure::Failure;

/// A large estate is millions of small values. This allocator makes them sooner than the system's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    match Cli::try_parse() {
        Ok(cli) => cli.command.run(&cli.connection).unwrap_or_else(Failure::report),
        Err(usage) => failure::report_usage(&usage),
    }
}
