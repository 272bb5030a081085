//! `lagomorph status` says what is wrong with a running broker now.

use std::process::ExitCode;

use lagomorph::Reach;
use lagomorph_analysis::{AuditOptions, Source, Status};

use crate::connection::Connection;
use crate::failure::Failure;
use crate::judging::FailOn;
use crate::output::{self, Format};
use crate::project::ConfigArgs;
use crate::render::next_command::NextCommand;
use crate::render::status::StatusView;

const EXAMPLES: &str = "Examples:
  lagomorph status
  lagomorph status https://mq.example:15671 --vhost shop
  lagomorph status --fail-on warning --format json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The broker's management URL [default: the configured broker]
    #[arg(value_name = "URL")]
    source: Option<String>,
    /// Look only at this vhost, and at the nodes [default: every vhost]
    #[arg(long)]
    vhost: Option<String>,
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Exit with 1 if a finding is at least this severe
    #[arg(long, value_enum, default_value_t = FailOn::Error)]
    fail_on: FailOn,
    /// List every finding, and not only the first 10 of each rule. JSON always has them all
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    config: ConfigArgs,
}

pub fn run(args: &Args, connection: &Connection) -> Result<ExitCode, Failure> {
    let mut options = AuditOptions::default();
    options.gate = args.config.read(Source::DEFAULT_LIMIT)?;
    let client = connection.client(args.source.as_deref())?;
    let status = match &args.vhost {
        Some(vhost) => Status::read(&client.vhost(vhost), Reach::Vhost, &options).call()?,
        None => Status::read(&client, Reach::AllVhosts, &options).call()?,
    };

    let next_command = NextCommand {
        connection: connection.public_flags(args.source.as_deref()),
        configured_vhost: client.vhost_name(),
    };
    let view = StatusView { status: &status, next_command, lists_all: args.all };
    match args.format {
        Format::Text => output::print(|out| view.write(out))?,
        Format::Json => output::print_json(&view.json())?,
    }
    let fails = status.audit.worst().is_some_and(|worst| args.fail_on.is_met_by(worst));
    Ok(if fails { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
