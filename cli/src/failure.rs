//! Why a command stopped, and the exit code that says so.

use std::fmt::Display;
use std::process::ExitCode;

use lagomorph::autoscale::Contradiction;
use lagomorph::error::{AmqpErrorKind, ApiErrorKind, Error, TopologyError, TopologyErrorKind, TransportErrorKind};
use lagomorph::redact;

use crate::output;

pub const EXIT_CODES: &str = "Exit codes:
  0  Done
  1  Findings, drift under `plan --check`, or a change that is refused
  2  Bad usage or input
  3  The broker or the scaling target was unreachable, refused, or answered nonsense";

const LOG_IN: &str = "pass --username and --password, or set RABBITMQ_USER and RABBITMQ_PASS";

const REFUSED: u8 = 1;
const BAD_INPUT: u8 = 2;
const BROKER: u8 = 3;

#[derive(Debug)]
pub struct Failure {
    code: u8,
    message: String,
    help: Option<&'static str>,
}

impl Failure {
    /// Bad usage or input. The message names the flag or the file.
    pub fn input(message: impl Display) -> Self {
        Self { code: BAD_INPUT, message: message.to_string(), help: None }
    }

    /// A broker or a scaling target that was unreachable, refused, or answered nonsense.
    pub fn remote(message: impl Display) -> Self {
        Self { code: BROKER, ..Self::input(message) }
    }

    /// Something that is not done, to be safe.
    pub fn refused(message: impl Display) -> Self {
        Self { code: REFUSED, ..Self::input(message) }
    }

    /// Gives it this help line, if there is one and it has none.
    pub fn or_help(self, help: Option<&'static str>) -> Self {
        Self { help: self.help.or(help), ..self }
    }

    /// Says which of the joined clusters it is about.
    pub fn in_cluster(self, name: &str) -> Self {
        let own_login =
            "give a cluster its login in RABBITMQ_USER_NAME and RABBITMQ_PASS_NAME, with its own name for NAME";
        let help = if self.help == Some(LOG_IN) { Some(own_login) } else { self.help };
        Self { message: format!("cluster `{name}`: {}", self.message), help, ..self }
    }

    pub fn report(self) -> ExitCode {
        output::note(format_args!("error: {}", self.message));
        if let Some(help) = self.help {
            output::note(format_args!("help: {help}"));
        }
        self.code.into()
    }
}

impl Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)?;
        self.help.map_or(Ok(()), |help| write!(f, "; {help}"))
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let code = match &error {
            Error::InvalidInput(_) | Error::Topology(_) => BAD_INPUT,
            Error::Amqp(refusal) if refusal.kind == AmqpErrorKind::WouldLoseMessages => {
                return Self { help: Some("--force goes ahead all the same"), ..Self::refused(&refusal.reason) };
            }
            _ => BROKER,
        };
        Self { code, message: error.to_string(), help: help(&error) }
    }
}

impl From<TopologyError> for Failure {
    fn from(error: TopologyError) -> Self {
        let help = match error.kind {
            TopologyErrorKind::TooLarge => Some("--max-input-bytes raises the limit"),
            TopologyErrorKind::SeveralClusters => Some("--in NAME chooses one"),
            _ => None,
        };
        Self { help, ..Self::input(error) }
    }
}

impl From<Contradiction> for Failure {
    fn from(contradiction: Contradiction) -> Self {
        let flags = match contradiction {
            Contradiction::MinAboveMax { .. } => "--min and --max",
            Contradiction::NoReplicas => "--max",
            Contradiction::Flapping { .. } => "--up-above and --down-below",
            Contradiction::NoStep => "--step",
            Contradiction::NoBacklog => "--backlog",
            _ => return Self::input(contradiction),
        };
        Self::input(format_args!("{flags}: {contradiction}"))
    }
}

impl From<output::WriteError> for Failure {
    fn from(error: output::WriteError) -> Self {
        Self::input(error)
    }
}

fn help(error: &Error) -> Option<&'static str> {
    Some(match error {
        Error::Transport(error) => match error.kind {
            TransportErrorKind::Connection => "check the URL: the management API is usually on port 15672",
            TransportErrorKind::Timeout => "--timeout allows more time",
            TransportErrorKind::TooLarge => "--max-response-bytes raises the limit",
            TransportErrorKind::Tls => {
                "check that the port speaks HTTPS; pass --tls-ca-cert-file for a private CA, and \
                 --tls-cert-file for mutual TLS"
            }
            _ => return None,
        },
        Error::Topology(error) if error.kind == TopologyErrorKind::UnsetVariables => {
            "set each in the environment, or in a file that --env-file names"
        }
        Error::Amqp(error) if error.kind == AmqpErrorKind::Connection => {
            "if it never connected, --amqp-url says where AMQP listens; if the connection broke, run the command again"
        }
        Error::Api(api) => match api.kind {
            ApiErrorKind::Unauthorized => LOG_IN,
            ApiErrorKind::NotFound if api.path == "/api/overview" => "check the URL's path prefix",
            _ => api.access_problem?.as_str(),
        },
        _ => return None,
    })
}

/// Prints help, the version or a usage error.
pub fn report_usage(usage: &clap::Error) -> ExitCode {
    if !usage.use_stderr() {
        // A closed pipe is no failure.
        let _ = usage.print();
        return ExitCode::SUCCESS;
    }
    // clap quotes an argument that it refuses, and that may be a URL with a login.
    for line in usage.to_string().lines() {
        output::note(redact::text(line));
    }
    BAD_INPUT.into()
}
