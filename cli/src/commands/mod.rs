//! One file for each command.

mod capture;

use std::process::ExitCode;

use crate::connection::Connection;
use crate::failure::Failure;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Save a broker's topology to a file that holds no secrets
    Capture(capture::Args),
}

impl Command {
    pub fn run(self, connection: &Connection) -> Result<ExitCode, Failure> {
        match self {
            Self::Capture(args) => capture::run(&args, connection),
        }
    }
}
