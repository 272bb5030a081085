//! One file for each command.

mod access;
mod apply;
mod audit;
mod autoscale;
mod capture;
mod close;
mod completions;
mod diff;
mod explain;
mod export;
mod graph;
mod list;
#[cfg(feature = "amqp")]
mod messages;
#[cfg(feature = "amqp")]
mod migrate;
mod plan;
#[cfg(feature = "amqp")]
mod purge;
mod report;
mod status;
mod trace;
mod watch;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::connection::Connection;
use crate::failure::{EXIT_CODES, Failure};

const EXAMPLES: &str = r"Examples:
  lagomorph audit definitions.json
  lagomorph trace definitions.json --exchange events \
    --routing-key order.eu.created";

/// Knows where the messages go in RabbitMQ.
#[derive(Parser)]
#[command(name = "lagomorph", version, after_help = format!("{EXAMPLES}\n\n{EXIT_CODES}"))]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub connection: Connection,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Find lost messages, loops and settings that do nothing
    Audit(audit::Args),
    /// Follow one message to where it ends
    Trace(trace::Args),
    /// Show the settings and routes of a queue or an exchange, and where each comes from; or explain a rule
    Explain(explain::Args),
    /// Say who can reach a queue, what a user can do, or why the broker refuses them
    Access(access::Args),
    /// Write the findings and the topology as one HTML page that works offline
    Report(report::Args),
    /// Print the topology as DOT, Mermaid or JSON
    Graph(graph::Args),
    /// Write a broker, or any source, as a desired state to keep in git
    Export(export::Args),
    /// Show what it takes to bring a broker to the state in a file, and the effect on messages
    Plan(plan::Args),
    /// Bring a broker to the state in a file, or carry out a saved plan
    Apply(apply::Args),
    /// Change a queue's type, arguments or name, with traffic running and no message lost
    #[cfg(feature = "amqp")]
    Migrate(migrate::Args),
    /// Save a broker's topology to a file that holds no secrets
    Capture(capture::Args),
    /// Show what going from one topology to another does to messages
    Diff(diff::Args),
    /// Say what is wrong with a running broker now, and what to run next
    Status(status::Args),
    /// Follow how many messages queues hold, busiest first
    Watch(watch::Args),
    /// Show queues, connections or any other kind of object, as a table, JSON or CSV
    List(list::Args),
    /// Drop the messages that wait in queues, after showing how many
    #[cfg(feature = "amqp")]
    Purge(purge::Args),
    /// Close client connections, after showing which
    Close(close::Args),
    /// Scale consumers to the number of messages in their queues
    Autoscale(autoscale::Args),
    /// Look at messages, replay dead letters, save, restore, discard or publish
    #[cfg(feature = "amqp")]
    #[command(subcommand)]
    Messages(messages::Action),
    /// Print a script that completes commands and flags in a shell
    Completions(completions::Args),
}

impl Command {
    pub fn run(self, connection: &Connection) -> Result<ExitCode, Failure> {
        match self {
            Self::Audit(args) => audit::run(&args, connection),
            Self::Trace(args) => trace::run(&args, connection),
            Self::Explain(args) => explain::run(&args, connection),
            Self::Access(args) => access::run(&args, connection),
            Self::Report(args) => report::run(&args, connection),
            Self::Graph(args) => graph::run(&args, connection),
            Self::Export(args) => export::run(&args, connection),
            Self::Plan(args) => plan::run(&args, connection),
            Self::Apply(args) => apply::run(&args, connection),
            #[cfg(feature = "amqp")]
            Self::Migrate(args) => migrate::run(&args, connection),
            Self::Capture(args) => capture::run(&args, connection),
            Self::Diff(args) => diff::run(&args, connection),
            Self::Status(args) => status::run(&args, connection),
            Self::List(args) => list::run(&args, connection),
            #[cfg(feature = "amqp")]
            Self::Purge(args) => purge::run(&args, connection),
            Self::Close(args) => close::run(&args, connection),
            Self::Watch(args) => watch::run(&args, connection),
            Self::Autoscale(args) => autoscale::run(&args, connection),
            #[cfg(feature = "amqp")]
            Self::Messages(action) => messages::run(&action, connection),
            Self::Completions(args) => completions::run(&args, Cli::command()),
        }
    }
}

#[cfg(test)]
mod tests {
    use clap::{CommandFactory, Parser};

    use super::Cli;

    /// Every command at every depth, with the words that call it.
    fn commands() -> Vec<(Vec<String>, clap::Command)> {
        let mut all = Vec::new();
        let mut pending = vec![(Vec::new(), Cli::command())];
        while let Some((mut words, command)) = pending.pop() {
            words.push(command.get_name().to_owned());
            pending.extend(command.get_subcommands().map(|inner| (words.clone(), inner.clone())));
            all.push((words, command));
        }
        all
    }

    #[test]
    fn every_command_has_examples_of_itself_that_parse() {
        for (words, command) in commands() {
            let help = Cli::try_parse_from(words.iter().map(String::as_str).chain(["--help"])).err().unwrap();
            assert!(help.to_string().contains("\nExamples:\n  lagomorph "), "{words:?} shows no example");
            let text = command.get_after_help().unwrap().to_string();
            let examples = text.split("\n\n").next().unwrap();
            // clap wraps at the terminal's width, and a wrapped example cannot be pasted.
            assert!(examples.lines().all(|line| line.len() <= 80), "{examples}");
            for example in examples.replace("\\\n", "").lines().skip(1) {
                let mut typed = shlex::split(example).unwrap();
                typed.truncate(typed.iter().position(|word| word == "|" || word == ">").unwrap_or(typed.len()));
                assert!(typed.starts_with(&words), "`{example}` is no example of {words:?}");
                if let Err(error) = Cli::try_parse_from(typed) {
                    panic!("`{example}`: {error}");
                }
            }
        }
    }

    #[test]
    fn every_argument_has_help() {
        for (words, command) in commands() {
            for argument in command.get_arguments() {
                assert!(argument.get_help().is_some(), "{words:?} does not describe {}", argument.get_id());
            }
        }
    }
}
