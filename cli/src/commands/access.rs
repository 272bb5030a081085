//! `lagomorph access` says who can reach a queue, what a user can do, and why the broker refuses something.

use std::process::ExitCode;

use lagomorph::error::TopologyError;
use lagomorph::rules::built_in;
use lagomorph::rules::permissions::{Activity, Resource};
use lagomorph_analysis::Topology;

use crate::connection::Connection;
use crate::failure::Failure;
use crate::joining::Members;
use crate::output::{self, Format};
use crate::render::access::{self as render, Answer, UserAnswer};
use crate::render::gaps::print_answer;
use crate::source::{Loaded, SourceArgs, is_url};

const EXAMPLES: &str = r"Examples:
  lagomorph access definitions.json --vhost shop --queue orders
  lagomorph access --user billing
  lagomorph access --user shop --publish events --routing-key order.paid
  lagomorph access --user billing --declare-queue invoices \
    --dead-letter-exchange dead

A question about one thing exits with 0 if it is allowed, and with 1 if it is refused or not known.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(group = clap::ArgGroup::new("about").required(true))]
#[command(group = clap::ArgGroup::new("question").conflicts_with("queue"))]
#[command(group = clap::ArgGroup::new("keyed").args(["publish", "bind"]))]
#[command(group = clap::ArgGroup::new("destination").args(["to", "to_exchange"]))]
pub struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// Who can get a message into this queue, read it, or get copies of its messages
    #[arg(long, group = "about")]
    queue: Option<String>,
    /// All that this user can do; or with one of the flags below, whether they may do that
    #[arg(long, group = "about")]
    user: Option<String>,
    /// May the user publish to this exchange? '' is the default exchange
    #[arg(long, group = "question", value_name = "EXCHANGE")]
    publish: Option<String>,
    /// May the user consume from this queue?
    #[arg(long, group = "question", value_name = "QUEUE")]
    consume: Option<String>,
    /// May the user create this queue, with the arguments that it has in the source? '' is a server-named queue
    #[arg(long, group = "question", value_name = "QUEUE")]
    declare_queue: Option<String>,
    /// May the user create this exchange, with the arguments that it has in the source?
    #[arg(long, group = "question", value_name = "EXCHANGE")]
    declare_exchange: Option<String>,
    /// May the user add a binding from this exchange?
    #[arg(long, group = "question", value_name = "EXCHANGE", requires = "destination")]
    bind: Option<String>,
    /// The queue that the binding leads to
    #[arg(long, value_name = "QUEUE")]
    to: Option<String>,
    /// The exchange that the binding leads to
    #[arg(long, value_name = "EXCHANGE")]
    to_exchange: Option<String>,
    /// The key of the message or of the binding [default: the empty key]
    #[arg(long, value_name = "KEY", requires = "keyed")]
    routing_key: Option<String>,
    /// A further key in the message's CC or BCC header; repeat it for several
    #[arg(long, value_name = "KEY")]
    cc: Vec<String>,
    /// The queue's x-dead-letter-exchange, which is its only argument that takes rights
    #[arg(long, value_name = "EXCHANGE")]
    dead_letter_exchange: Option<String>,
    /// The exchange's alternate-exchange, which is its only argument that takes rights
    #[arg(long, value_name = "EXCHANGE")]
    alternate_exchange: Option<String>,
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: &Args, connection: &Connection) -> Result<ExitCode, Failure> {
    args.require_no_stray_detail()?;
    let Loaded { topology, vhost, members } = args.source.load(connection)?;
    let Some(user) = &args.user else {
        let queue = args.queue.as_deref().unwrap_or_default();
        let access = topology.access_to(&vhost, queue).map_err(|error| no_queue(error, queue, &topology))?;
        print_answer(args.format, &Answer::new(access), &topology.routing_gaps(Some(&vhost)), render::write_queue)?;
        return Ok(ExitCode::SUCCESS);
    };
    let Some(activity) = args.activity() else { return describe_user(args, &topology, &members, user, connection) };
    let decision = topology.permits(&vhost, user, &activity).map_err(|error| no_user(error, user, &topology))?;
    let is_allowed = decision.allowed == Some(true);
    print_answer(args.format, &Answer::new(decision), &[], render::write_decision)?;
    Ok(if is_allowed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn describe_user(
    args: &Args,
    topology: &Topology,
    members: &Members,
    user: &str,
    connection: &Connection,
) -> Result<ExitCode, Failure> {
    let vhost = args.source.reading.vhost.as_deref();
    let access = topology.access_of(user, vhost).map_err(|error| no_user(error, user, topology))?;
    let mut answer = UserAnswer { access, seen: None };
    let source = args.source.source.as_deref();
    let broker = match &answer.access.who.cluster {
        Some(cluster) => members.client(cluster, connection)?,
        None => source.is_none_or(is_url).then(|| connection.client(source)).transpose()?,
    };
    if let Some(broker) = broker {
        let usage = broker.usage().call()?;
        if usage.hides_other_users {
            output::note("warning: it takes the tag `monitoring` to see what a user's clients do");
        } else {
            answer.seen = Some(topology.narrowest(user, vhost, &usage)?);
        }
    }
    print_answer(args.format, &Answer::new(answer), &topology.routing_gaps(vhost), render::write_user)?;
    Ok(ExitCode::SUCCESS)
}

/// Answers show a user as `user@cluster`, and people copy that.
fn no_user(error: TopologyError, name: &str, topology: &Topology) -> Failure {
    let help = "give --user the name alone, and choose its cluster with --in NAME";
    Failure::from(error).or_help(ends_in_a_cluster(name, topology).then_some(help))
}

/// Likewise they show a queue as `queue@vhost` or `queue@vhost@cluster`.
fn no_queue(error: TopologyError, name: &str, topology: &Topology) -> Failure {
    let help = if ends_in_a_cluster(name, topology) {
        Some("give --queue the name alone, and choose its vhost with --vhost and its cluster with --in NAME")
    } else {
        let ends_in_a_vhost = name.rsplit_once('@').is_some_and(|(_, vhost)| topology.require_vhost(vhost).is_ok());
        ends_in_a_vhost.then_some("give --queue the name alone, and choose its vhost with --vhost")
    };
    Failure::from(error).or_help(help)
}

fn ends_in_a_cluster(name: &str, topology: &Topology) -> bool {
    name.rsplit_once('@').is_some_and(|(_, last)| topology.joined_clusters().any(|cluster| cluster == last))
}

impl Args {
    /// Clap waives a flag's requirement when another of the same group is given, so these are checked here.
    fn require_no_stray_detail(&self) -> Result<(), Failure> {
        let message = if (self.to.is_some() || self.to_exchange.is_some()) && self.bind.is_none() {
            "--to and --to-exchange go with --bind"
        } else if !self.cc.is_empty() && self.publish.is_none() {
            "--cc goes with --publish"
        } else if self.dead_letter_exchange.is_some() && self.declare_queue.is_none() {
            "--dead-letter-exchange goes with --declare-queue"
        } else if self.alternate_exchange.is_some() && self.declare_exchange.is_none() {
            "--alternate-exchange goes with --declare-exchange"
        } else {
            return Ok(());
        };
        Err(Failure::input(message))
    }

    fn activity(&self) -> Option<Activity> {
        let key = self.routing_key.clone().unwrap_or_default();
        if let Some(exchange) = &self.publish {
            let keys = [key].into_iter().chain(self.cc.clone()).collect();
            return Some(Activity::Publish { exchange: exchange_named(exchange), keys });
        }
        if let Some(source) = &self.bind {
            let destination = match &self.to_exchange {
                Some(exchange) => Resource::Exchange(exchange_named(exchange)),
                None => Resource::Queue(self.to.clone()?),
            };
            return Some(Activity::Bind { source: exchange_named(source), destination, key });
        }
        if let Some(queue) = self.declare_queue.clone() {
            return Some(Activity::DeclareQueue { queue, dead_letter_exchange: self.dead_letter_exchange.clone() });
        }
        if let Some(exchange) = self.declare_exchange.clone() {
            return Some(Activity::DeclareExchange { exchange, alternate_exchange: self.alternate_exchange.clone() });
        }
        Some(Activity::Consume { queue: self.consume.clone()? })
    }
}

/// The broker's refusals call the default exchange `amq.default`, and people copy that.
fn exchange_named(name: &str) -> String {
    if name == built_in::spelt_out("") { String::new() } else { name.into() }
}
