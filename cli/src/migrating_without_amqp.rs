//! What `apply` knows of migrations in a build that has no AMQP: that there is no migrator.

use indicatif::ProgressBar;
use lagomorph::provision::{Outcome, Plan};

use crate::connection::Connection;
use crate::failure::Failure;

pub enum Migrator {}

#[derive(clap::Args)]
pub struct MigratorArgs {}

impl MigratorArgs {
    pub fn connect(&self, _: &Connection, _: &str) -> Result<Migrator, Failure> {
        Err(Failure::input("this build lacks the `amqp` feature; install one with the default features"))
    }
}

pub fn apply(migrator: Migrator, _: &Plan, _: ProgressBar, _: impl FnMut(&str)) -> lagomorph::Result<Outcome> {
    match migrator {}
}
