use lagomorph::Capture;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::process::ExitCode;

use crate::connection::Connection;
use crate::failure::Failure;
use crate::output::{self, count};

const EXAMPLES: &str = "Examples:
  lagomorph capture https://mq.example:15671 --output production.json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The broker's management URL [default: the configured broker]
    #[arg(value_name = "URL")]
    source: Option<String>,
    /// The file to write, or `-` for standard output
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
}

pub fn run(args: &Args, connection: &Connection) -> Result<ExitCode, Failure> {
    let capture = connection.client(args.source.as_deref())?.capture().call()?;
    output::write_file(&args.output, capture.to_json().as_bytes())?;
    warn_of_missing(&capture);
    let definitions = &capture.definitions;
    output::note(format_args!(
        "Captured {}, {}, {} and {} from RabbitMQ {}.",
        count(definitions.vhosts.len(), "vhost"),
        count(definitions.exchanges.len(), "exchange"),
        count(definitions.queues.len(), "queue"),
        count(definitions.bindings.len(), "binding"),
        capture.broker.version,
    ));
    Ok(ExitCode::SUCCESS)
}

/// One line for each reason, however many vhosts it affects.
fn warn_of_missing(capture: &Capture) {
    let mut by_reason = BTreeMap::<_, (BTreeSet<_>, BTreeSet<_>)>::new();
    for missing in &capture.missing {
        let (sections, vhosts) = by_reason.entry(&missing.reason).or_default();
        sections.insert(missing.section.as_str());
        vhosts.extend(missing.vhost.as_deref());
    }
    for (reason, (sections, vhosts)) in by_reason {
        let place = match vhosts.first() {
            None => String::new(),
            Some(vhost) if vhosts.len() == 1 => format!(" of vhost `{vhost}`"),
            Some(vhost) => format!(" of vhost `{vhost}` and {} more", vhosts.len() - 1),
        };
        output::note(format_args!("warning: missing {}{place}: {reason}", Vec::from_iter(sections).join(", ")));
    }
}
