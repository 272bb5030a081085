//! One file for each command.

mod apply;
mod audit;
mod autoscale;
mod capture;
mod diff;
mod explain;
mod graph;
#[cfg(feature = "amqp")]
mod messages;
mod plan;
mod report;
mod trace;
mod watch;

use std::process::ExitCode;

use crate::connection::Connection;
use crate::failure::Failure;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Find lost messages, loops and settings that do nothing
    Audit(audit::Args),
    /// Follow one message to where it ends
    Trace(trace::Args),
    /// Show who sets each setting of a queue or an exchange, or print a rule's page
    Explain(explain::Args),
    /// Write the findings and the topology as one HTML page that works offline
    Report(report::Args),
    /// Print the topology as DOT, Mermaid or JSON
    Graph(graph::Args),
    /// Show what it takes to bring a broker to the state in a file, and the effect on messages
    Plan(plan::Args),
    /// Bring a broker to the state in a file
    Apply(apply::Args),
    /// Save a broker's topology to a file that holds no secrets
    Capture(capture::Args),
    /// Show what going from one topology to another does to messages
    Diff(diff::Args),
    /// Follow how deep queues are, busiest first
    Watch(watch::Args),
    /// Scale consumers to the depth of their queues
    Autoscale(autoscale::Args),
    /// Look at dead letters, or put them back
    #[cfg(feature = "amqp")]
    #[command(subcommand)]
    Messages(messages::Action),
}

impl Command {
    pub fn run(self, connection: &Connection) -> Result<ExitCode, Failure> {
        match self {
            Self::Audit(args) => audit::run(&args, connection),
            Self::Trace(args) => trace::run(&args, connection),
            Self::Explain(args) => explain::run(&args, connection),
            Self::Report(args) => report::run(&args, connection),
            Self::Graph(args) => graph::run(&args, connection),
            Self::Plan(args) => plan::run(&args, connection),
            Self::Apply(args) => apply::run(&args, connection),
            Self::Capture(args) => capture::run(&args, connection),
            Self::Diff(args) => diff::run(&args, connection),
            Self::Watch(args) => watch::run(&args, connection),
            Self::Autoscale(args) => autoscale::run(&args, connection),
            #[cfg(feature = "amqp")]
            Self::Messages(action) => messages::run(&action, connection),
        }
    }
}
