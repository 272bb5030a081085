use lagomorph::watch::{Scope, Trends};
use std::io::IsTerminal;
use std::process::ExitCode;
use std::time::Duration;

use crate::connection::Connection;
use crate::failure::Failure;
use crate::output::{self, Format};
use crate::queues::{QueueArgs, Queues};
use crate::{render, units};

const EXAMPLES: &str = "Examples:
  lagomorph watch --vhost shop
  lagomorph watch --vhost shop --queue orders --once --format json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    queues: QueueArgs,
    /// The time between readings
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = units::period)]
    interval: Duration,
    /// Print one reading and exit
    #[arg(long)]
    once: bool,
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: &Args, connection: &Connection) -> Result<ExitCode, Failure> {
    let Queues { client, names, is_vhost_named } = args.queues.resolve(connection)?;
    let scope = match (names.is_empty(), is_vhost_named) {
        (false, _) => Scope::Queues(names.into_iter().collect()),
        (true, true) => Scope::Vhost,
        (true, false) => Scope::AllVhosts,
    };
    // A mistake in the settings shows at once. A later failure is an outage, which passes.
    let first = client.queue_activity(&scope).call();
    if first.as_ref().is_err_and(lagomorph::Error::is_not_found) {
        client.overview().call()?;
        return Err(Failure::remote(format_args!("vhost `{}` does not exist", client.vhost_name())));
    }
    let (mut reading, mut trends) = (Ok(first?), Trends::default());
    loop {
        reading.iter().for_each(|moment| trends.record(moment));
        let is_read = output::stream(|out| match args.format {
            Format::Json => render::watch::write_json(out, &reading),
            Format::Text if std::io::stdout().is_terminal() => {
                render::watch::write_table(out, &reading, &trends, !args.once)
            }
            Format::Text => render::watch::write_lines(out, &reading),
        })?;
        if args.once || !is_read {
            return Ok(ExitCode::SUCCESS);
        }
        std::thread::sleep(args.interval);
        reading = client.queue_activity(&scope).call();
    }
}
