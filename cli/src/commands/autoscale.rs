//! `lagomorph autoscale` scales consumers to the depth of their queues.

use std::process::ExitCode;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, SystemTime};

use lagomorph::autoscale::{self, Autoscaler, Controller, Schedule, Settings, Strategy, Target};

use crate::connection::Connection;
use crate::failure::Failure;
use crate::output::{self, Format};
use crate::queues::{QueueArgs, Queues};
use crate::render::decision::Line;
use crate::state_file::StateFile;
use crate::targets::{Opened, TargetArgs};
use crate::{signals, units};

const EXAMPLES: &str = r"Examples:
  lagomorph autoscale --queue orders --kubernetes deployment/worker \
    --backlog 600 --max 30
  lagomorph autoscale --queue orders --get-command 'workers count' \
    --set-command 'workers scale $LAGOMORPH_REPLICAS'";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    queues: QueueArgs,
    /// Decide once and exit, as from cron
    #[arg(long)]
    once: bool,
    /// Print the decisions, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// The time between decisions, such as 30s or 5m
    #[arg(long, value_name = "TIME", default_value = "10s", value_parser = units::period)]
    interval: Duration,
    /// Keep the cooldown and the scale-down window here, so that they hold from run to run [default with --once: a
    /// file in ~/.local/state/lagomorph]
    #[arg(long, value_name = "FILE", value_parser = StateFile::parse)]
    state: Option<StateFile>,
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    settings: SettingsArgs,
    #[command(flatten)]
    target: TargetArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "How to scale")]
struct SettingsArgs {
    /// The fewest replicas. Even with 0, one is kept until the queues are empty
    #[arg(long, value_name = "N", default_value_t = 1)]
    min: u32,
    /// The most replicas
    #[arg(long, value_name = "N", default_value_t = 10)]
    max: u32,
    /// The messages for each replica: about as many as one consumes during --lookahead
    #[arg(long, value_name = "N", default_value_t = 100, conflicts_with = "up_above")]
    backlog: u64,
    /// Add the messages that are expected within this time, at the current rate, to those in the queues
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = units::duration, conflicts_with = "up_above")]
    lookahead: Duration,
    /// Scale by steps instead of by --backlog: add replicas while the queues hold more than this many messages
    #[arg(long, value_name = "N", requires = "down_below")]
    up_above: Option<u64>,
    /// Remove replicas while the queues hold fewer than this many messages
    #[arg(long, value_name = "N", requires = "up_above")]
    down_below: Option<u64>,
    /// The replicas to add or remove at a time, with --up-above and --down-below
    #[arg(long, value_name = "N", default_value_t = 1, requires = "up_above")]
    step: u32,
    /// The least time between two changes
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = units::duration)]
    cooldown: Duration,
    /// Remove a replica only if it was not needed for this long
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = units::duration)]
    down_window: Duration,
}

impl SettingsArgs {
    fn autoscaler(&self) -> Result<Autoscaler, Failure> {
        let strategy = match (self.up_above, self.down_below) {
            (Some(up_above), Some(down_below)) => Strategy::watermarks(up_above, down_below, self.step),
            _ => Strategy::backlog_over(self.backlog, self.lookahead),
        };
        let mut settings = Settings::new(strategy);
        settings.min = self.min;
        settings.max = self.max;
        settings.cooldown = self.cooldown;
        settings.down_window = self.down_window;
        settings.check()?;
        Ok(Autoscaler::new(settings)?)
    }
}

pub fn run(args: &Args, connection: &Connection) -> Result<ExitCode, Failure> {
    let mut run = Run::new(args, connection)?;
    // A signal waits for the decision in hand, so that no change goes unrecorded.
    let stop = signals::requests_to_stop().map_err(Failure::input)?;
    loop {
        let Tick { line, saved } = run.tick()?;
        let is_read = output::stream(|out| line.write(out, args.format))?;
        saved?;
        if args.once {
            return match line.problem() {
                Some(problem) => Err(Failure::remote(problem)),
                None => Ok(ExitCode::SUCCESS),
            };
        }
        if !is_read || stop.recv_timeout(args.interval) != Err(RecvTimeoutError::Timeout) {
            return Ok(ExitCode::SUCCESS);
        }
    }
}

struct Run {
    controller: Controller,
    queues: Queues,
    target: Box<dyn Target>,
    state_file: Option<StateFile>,
    is_dry_run: bool,
}

struct Tick {
    line: Line,
    /// It is apart from the line, since a change must be logged even if its state could not be saved.
    saved: Result<(), Failure>,
}

impl Run {
    fn new(args: &Args, connection: &Connection) -> Result<Self, Failure> {
        let schedule = if args.once { Schedule::Once } else { Schedule::Daemon };
        let controller = Controller::new(args.settings.autoscaler()?, schedule).dry_run(args.dry_run);
        let queues = args.queues.resolve(connection)?;
        if queues.names.is_empty() {
            return Err(Failure::input("name a queue with --queue, or in QUEUE_NAME"));
        }
        let vhost = queues.client.vhost_name();
        let Opened { target, identity } =
            args.target.open(vhost, &queues.names, connection.variables_with_secrets()?)?;

        // A daemon remembers, so only single runs need a file when none is named.
        let mut state_file = args.state.clone();
        if state_file.is_none() && args.once {
            let name = autoscale::state_name(&connection.broker_url()?, vhost, &queues.names, &identity);
            let file = StateFile::of_user(&name)?;
            if !args.dry_run {
                file.make_directory()?;
            }
            state_file = Some(file);
        }
        Ok(Self { controller, queues, target, state_file, is_dry_run: args.dry_run })
    }

    fn tick(&mut self) -> Result<Tick, Failure> {
        let Queues { client, names, .. } = &self.queues;
        let line = Line::new(client.vhost_name(), names, self.is_dry_run);
        let mut locked = None;
        if let Some(file) = &self.state_file {
            // A dry run that took the lock would make a real one skip its turn.
            if !self.is_dry_run {
                locked = file.lock()?;
                if locked.is_none() {
                    return Ok(Tick { line: line.skipped("another run holds the state file"), saved: Ok(()) });
                }
            }
            if let Some(stored) = file.read()? {
                self.controller.restore(stored);
            }
        }
        let load = client.queue_load(names).call()?;
        let turn = self.controller.turn(&mut *self.target, &load, SystemTime::now());
        let saved = match (&turn, locked) {
            (Ok(turn), Some(file)) => file.write(&turn.decision.state),
            _ => Ok(()),
        };
        Ok(Tick { line: line.decided(&load, &turn), saved })
    }
}
