//! What `migrate` and `apply` share to run migrations.

use std::collections::BTreeMap;
use std::sync::Mutex;

use indicatif::ProgressBar;
use lagomorph::migrate::Progress;
use lagomorph::provision::{Outcome, Plan};
use lagomorph::{Secret, amqp, blocking};

use crate::connection::Connection;
use crate::failure::Failure;
use crate::{output, signals};

pub type Migrator = amqp::Migrator<blocking::Transport>;

#[derive(clap::Args)]
pub struct MigratorArgs {
    /// The broker's AMQP URL, to migrate queues [env: RABBITMQ_AMQP_URL] [default: the management URL's host and login]
    #[arg(long, value_name = "URL")]
    amqp_url: Option<Secret>,
    /// The management URL of another node of the cluster, so that a migration can watch its clients instead of
    /// disconnecting them; repeat it for each node
    #[arg(long, value_name = "URL")]
    node_url: Vec<String>,
}

impl MigratorArgs {
    /// The vhost that `--amqp-url` or its variable names, if it names one.
    pub fn vhost(&self, connection: &Connection) -> Result<Option<String>, Failure> {
        Ok(connection.named_amqp_address(self.amqp_url.as_ref())?.and_then(|own| own.vhost().map(String::from)))
    }

    /// Connects once to a vhost, so that a wrong address or login shows before anything is asked or changed.
    pub fn connect(&self, connection: &Connection, vhost: &str) -> Result<Migrator, Failure> {
        let client = connection.client_with_nodes(None, &self.node_url)?;
        let config = connection.amqp(self.amqp_url.as_ref(), None, &client)?.with_vhost(vhost);
        amqp::connect(config.clone()).call()?.close().call()?;
        Ok(Migrator::new(&client, config))
    }
}

pub fn apply(
    migrator: Migrator,
    plan: &Plan,
    bar: ProgressBar,
    progress: impl FnMut(&str) + Send + 'static,
) -> lagomorph::Result<Outcome> {
    explain_an_interruption();
    migrator.on_progress(show_on(bar)).apply(plan, progress).call()
}

/// A run may be stopped at any point, but whoever does it must know that the job is then half done.
pub fn explain_an_interruption() {
    const INTERRUPTED: i32 = 130;
    let Ok(requests) = signals::requests_to_stop() else { return };
    std::thread::spawn(move || {
        if requests.recv().is_ok() {
            output::note(
                "interrupted: a migration that has begun holds its queue's messages until it is run again, or aborted",
            );
            std::process::exit(INTERRUPTED);
        }
    });
}

/// Shows each queue's progress on the bar. A log has no bar, and gets a line for each phase.
pub fn show_on(bar: ProgressBar) -> impl Fn(Progress<'_>) + Send + Sync + 'static {
    let phases = Mutex::new(BTreeMap::new());
    move |Progress { queue, phase, is_going_back, moved, waiting, .. }| {
        let doing = if is_going_back { format!("{queue}: going back, {phase}") } else { format!("{queue}: {phase}") };
        let is_new =
            phases.lock().is_ok_and(|mut known| known.insert(queue.to_owned(), doing.clone()) != Some(doing.clone()));
        if bar.is_hidden() && is_new {
            output::note(&doing);
        }
        let counts = if moved + waiting > 0 { format!(", {moved} moved, {waiting} to go") } else { String::new() };
        bar.set_message(output::printable(&(doing + &counts)));
    }
}
