//! `lagomorph close` closes client connections.

use std::process::ExitCode;

use lagomorph::Reach;
use lagomorph::intervene::{Clients, Closing};
use serde::Serialize;

use crate::connection::Connection;
use crate::failure::Failure;
use crate::interact::Consent;
use crate::output::{self, Format, count};
use crate::render;

const EXAMPLES: &str = "Examples:
  lagomorph close --vhost shop --consumers-of orders
  lagomorph close --user billing --reason 'the password has changed' --yes
  lagomorph close --connection '10.0.0.7:51234 -> 10.0.0.2:5672'

The messages that a closed consumer holds go back to their queue. Most clients
connect again by themselves.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    whose: Whose,
    /// Only in this vhost [default: all; for --consumers-of, /]
    #[arg(long)]
    vhost: Option<String>,
    /// What the clients and the broker's log are told
    #[arg(long, value_name = "TEXT", default_value = "Closed by an operator")]
    reason: String,
    #[command(flatten)]
    consent: Consent,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Whose {
    /// Every connection of this user
    #[arg(long)]
    user: Option<String>,
    /// One connection, by the name that `list connections` shows, or all to which their client gave this name
    #[arg(long, value_name = "NAME")]
    connection: Option<String>,
    /// Every connection that consumes from this queue
    #[arg(long, value_name = "QUEUE")]
    consumers_of: Option<String>,
}

#[derive(Serialize)]
struct Answer<'a> {
    #[serde(flatten)]
    closing: &'a Closing,
    dry_run: bool,
    closed: usize,
}

pub fn run(args: &Args, connection: &Connection) -> Result<ExitCode, Failure> {
    let (client, reach) = connection.client_in(args.vhost.as_deref())?;
    let closing = client.plan_closing(args.whose.clients(reach)).call()?;
    if args.consent.dry_run {
        require_the_right(&closing)?;
    }
    let these = count(closing.connections.len(), "connection");
    let show = |out: &mut dyn std::io::Write| render::closing::write(out, &closing);
    let is_approved = !closing.connections.is_empty() && args.consent.obtain(show, format_args!("Close {these}?"))?;

    let mut closed = 0;
    let mut first_error = None;
    for connection in closing.connections.iter().filter(|_| is_approved) {
        // One that has gone meanwhile is closed too, and one that resists is no reason to spare the rest.
        match client.connections().close(&connection.name, &args.reason).optional().call() {
            Ok(_) => closed += 1,
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    let dry_run = args.consent.dry_run;
    match args.consent.format {
        Format::Json => output::print_json(&Answer { closing: &closing, dry_run, closed })?,
        Format::Text => output::print(|out| match closing.connections.len() {
            0 => writeln!(out, "Nothing to close: this user sees no such connection."),
            _ if dry_run => writeln!(out, "Would close {these}."),
            _ => writeln!(out, "Closed {closed} of {these}."),
        })?,
    }
    first_error.map_or(Ok(ExitCode::SUCCESS), |error| Err(error.into()))
}

/// Fails where the broker would refuse the real run.
fn require_the_right(closing: &Closing) -> Result<(), Failure> {
    let Some(refused) = closing.connections.iter().find(|own| own.is_allowed == Some(false)) else { return Ok(()) };
    Err(Failure::remote(format_args!(
        "this user may not close `{}`: it is another user's connection, which takes the tag `administrator`",
        refused.name
    )))
}

impl Whose {
    fn clients(&self, reach: Reach) -> Clients {
        match (&self.user, &self.consumers_of) {
            (Some(user), _) => Clients::OfUser(user.clone(), reach),
            (_, Some(queue)) => Clients::ConsumersOf(queue.clone()),
            _ => Clients::Named(self.connection.clone().unwrap_or_default(), reach),
        }
    }
}
