//! `lagomorph trace` follows one message.

use std::collections::BTreeSet;
use std::process::ExitCode;

use lagomorph::blocking::Client;
use lagomorph_analysis::{Expectation, Publish, SubjectKind, Trace};
use serde_json::{Map, Value};

use crate::connection::Connection;
use crate::failure::Failure;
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
  lagomorph trace --exchange events --routing-key order.paid --expect billing";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(flatten)]
    source: SourceArgs,
    /// The exchange to publish to; '' is the default exchange
    #[arg(long)]
    exchange: String,
    /// The message's routing key
    #[arg(long, value_name = "KEY", default_value = "", hide_default_value = true)]
    routing_key: String,
    /// A header with a string value; repeat it for several. Each CC or BCC header adds a routing key
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_header)]
    header: Vec<Header>,
    /// Headers of any type, as a JSON object
    #[arg(long, value_name = "JSON", value_parser = parse_object)]
    headers: Option<Map<String, Value>>,
    /// The message's own TTL, in milliseconds
    #[arg(long, visible_alias = "ttl", value_name = "MS")]
    expiration: Option<u64>,
    /// Exit with 1 unless the message arrives in this queue, and say why it does not
    #[arg(long, value_name = "QUEUE")]
    expect: Vec<String>,
    /// Suppose that this queue's consumer rejects every message; write NAME@VHOST if several vhosts have that name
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

#[derive(Clone)]
struct Header {
    name: String,
    value: String,
}

pub fn run(args: &Args, connection: &Connection) -> Result<ExitCode, Failure> {
    let Loaded { topology, vhost } = args.source.load(connection)?;
    let mut publish = Publish::new(&args.exchange, &args.routing_key).vhost(vhost);
    publish.headers = args.headers.clone().unwrap_or_default();
    publish.reject = args.reject.clone();
    publish.requeue = args.requeue.clone();
    publish.expiration = args.expiration;
    publish.full = args.full.clone();
    for Header { name, value } in &args.header {
        publish = publish.text_header(name, value);
    }
    let trace = topology.trace(&publish)?;
    let expected = args.expect.iter().map(|queue| topology.expect(&publish, queue)).collect::<Result<Vec<_>, _>>()?;
    let source = args.source.source.as_deref();
    let now =
        if source.is_none_or(is_url) { counts(&connection.client(source)?, &trace, &expected) } else { Vec::new() };
    let answer = Answer { trace, expected, now };
    let gaps = topology.routing_gaps(Some(&publish.vhost));
    render::gaps::print_answer(args.format, &answer, &gaps, render::trace::write)?;
    let all_arrive = answer.expected.iter().all(|own| own.arrives == Some(true));
    Ok(if all_arrive { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// What the queues on the way hold now. A count that cannot be had is unknown, and does not spoil the trace.
fn counts(client: &Client, trace: &Trace, expected: &[Expectation]) -> Vec<QueueNow> {
    let on_way = trace.hops.iter().filter_map(|hop| hop.to.as_ref()).filter(|to| to.kind == SubjectKind::Queue);
    let expected = expected.iter().map(|own| (own.queue.vhost.as_str(), own.queue.name.as_str()));
    let mut seen = BTreeSet::new();
    let queues = expected.chain(on_way.map(|own| (own.vhost.as_deref().unwrap_or_default(), own.name.as_str())));
    let count = |(vhost, name): (&str, &str)| {
        let count = client.vhost(vhost).queues().count(name).call().ok();
        let messages = count.as_ref().and_then(|own| Some(own.depth?.total()));
        QueueNow { vhost: vhost.into(), name: name.into(), messages, consumers: count.and_then(|own| own.consumers) }
    };
    queues.filter(|queue| seen.insert(*queue)).take(MOST_COUNTED).map(count).collect()
}

fn parse_header(text: &str) -> Result<Header, &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok(Header { name: name.into(), value: value.into() })
}

fn parse_object(text: &str) -> Result<Map<String, Value>, serde_json::Error> {
    serde_json::from_str(text)
}
