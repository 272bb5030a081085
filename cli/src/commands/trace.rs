//! `lagomorph trace` follows one message.

use std::collections::BTreeSet;
use std::process::ExitCode;

use lagomorph::blocking::Client;
use lagomorph_analysis::{Expectation, SubjectKind, Trace};

use crate::connection::Connection;
use crate::failure::Failure;
use crate::message::MessageArgs;
use crate::output::Format;
use crate::render;
use crate::render::trace::{Answer, QueueNow};
use crate::source::{Loaded, SourceArgs, is_url};

/// Each count is a request.
const MOST_COUNTED: usize = 50;

const EXAMPLES: &str = r"Examples:
  lagomorph trace definitions.json --exchange events \
    --routing-key order.eu.created
  lagomorph trace definitions.json --exchange events \
    --routing-key order.eu.created --reject orders
  lagomorph trace --exchange events --routing-key order.paid --expect billing
  lagomorph trace --cluster eu=eu.json --cluster us=us.json --in eu \
    --exchange events --routing-key order.paid";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    source: SourceArgs,
    #[command(flatten)]
    message: MessageArgs,
    /// Exit with 1 unless the message arrives in this queue, and say why it does not
    #[arg(long, value_name = "QUEUE")]
    expect: Vec<String>,
    /// Suppose that this queue's consumer rejects every message; write NAME@VHOST or NAME@VHOST@CLUSTER if several have that name
    #[arg(long, value_name = "QUEUE")]
    reject: Vec<String>,
    /// Suppose that this queue's consumer requeues every message, which only a delivery limit or a TTL ends
    #[arg(long, value_name = "QUEUE")]
    requeue: Vec<String>,
    /// Suppose that this queue is at its length limit
    #[arg(long, value_name = "QUEUE")]
    full: Vec<String>,
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(args: &Args, connection: &Connection) -> Result<ExitCode, Failure> {
    let Loaded { topology, vhost, members } = args.source.load(connection)?;
    let mut publish = args.message.publish(&vhost);
    publish.reject = args.reject.clone();
    publish.requeue = args.requeue.clone();
    publish.full = args.full.clone();
    let trace = topology.trace(&publish)?;
    let expected = args.expect.iter().map(|queue| topology.expect(&publish, queue)).collect::<Result<Vec<_>, _>>()?;
    let source = args.source.source.as_deref();
    let mut now = Vec::new();
    for cluster in topology.joined_clusters() {
        if let Some(client) = members.client(cluster, connection)? {
            now.extend(counts(&client, Some(cluster), &trace, &expected));
        }
    }
    if members.is_empty() && source.is_none_or(is_url) {
        now = counts(&connection.client(source)?, None, &trace, &expected);
    }
    let answer = Answer { trace, expected, now };
    let gaps = topology.routing_gaps(Some(&publish.vhost));
    render::gaps::print_answer(args.format, &answer, &gaps, render::trace::write)?;
    let all_arrive = answer.expected.iter().all(|own| own.arrives == Some(true));
    // The process is about to end, and freeing a large topology piece by piece takes long.
    std::mem::forget(topology);
    Ok(if all_arrive { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// What the queues on the way hold now. A count that cannot be had is unknown, and does not spoil the trace.
fn counts(client: &Client, cluster: Option<&str>, trace: &Trace, expected: &[Expectation]) -> Vec<QueueNow> {
    let on_way = trace.hops.iter().filter_map(|hop| hop.to.as_ref()).filter(|to| to.kind == SubjectKind::Queue);
    let on_way = on_way.filter(|queue| queue.cluster.as_deref() == cluster);
    let expected = expected.iter().filter(|own| own.queue.cluster.as_deref() == cluster);
    let expected = expected.map(|own| (own.queue.vhost.as_str(), own.queue.name.as_str()));
    let mut seen = BTreeSet::new();
    let queues = expected.chain(on_way.map(|own| (own.vhost.as_deref().unwrap_or_default(), own.name.as_str())));
    let count = |(vhost, name): (&str, &str)| {
        let count = client.vhost(vhost).queues().count(name).call().ok();
        let messages = count.as_ref().and_then(|own| Some(own.depth?.total()));
        QueueNow {
            cluster: cluster.map(Into::into),
            vhost: vhost.into(),
            name: name.into(),
            messages,
            consumers: count.and_then(|own| own.consumers),
        }
    };
    queues.filter(|queue| seen.insert(*queue)).take(MOST_COUNTED).map(count).collect()
}
