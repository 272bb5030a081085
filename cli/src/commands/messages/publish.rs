//! `lagomorph messages publish` sends one message, and says where it went.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use lagomorph::Error;
use lagomorph::blocking::Client;
use lagomorph_analysis::{Loader, Publish, Source, Topology};
use serde::Serialize;

use crate::connection::Connection;
use crate::failure::Failure;
use crate::message::MessageArgs;
use crate::output::{self, Format};
use crate::project::ProjectArgs;
use crate::render::trace::Answer;
use crate::render::{self, GREEN, RED, paint};

/// In base64, this still fits the 10 MB that RabbitMQ 3.13 takes in one request.
const LARGEST_BODY_MIB: u64 = 7;

pub const EXAMPLES: &str = r#"Examples:
  lagomorph messages publish --vhost shop --exchange events \
    --routing-key order.paid --header tenant=eu --body '{"id": 7}'
  lagomorph messages publish --exchange '' --routing-key orders --file one.json

It exits with 1 if no queue takes the message, or if one refuses it."#;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    message: MessageArgs,
    #[command(flatten)]
    body: Body,
    /// The exchange's vhost [default: /]
    #[arg(long)]
    vhost: Option<String>,
    /// The type of the body, such as application/json
    #[arg(long, value_name = "TYPE")]
    content_type: Option<String>,
    /// The message's id
    #[arg(long, value_name = "ID")]
    message_id: Option<String>,
    /// The id of the request or the conversation that it belongs to
    #[arg(long, value_name = "ID")]
    correlation_id: Option<String>,
    /// The queue that an answer should go to
    #[arg(long, value_name = "QUEUE")]
    reply_to: Option<String>,
    #[command(flatten)]
    project: ProjectArgs,
    /// The form of the output
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

#[derive(clap::Args)]
#[group(id = "content", required = true, multiple = false)]
struct Body {
    /// The body, as text
    #[arg(long = "body", value_name = "TEXT", allow_hyphen_values = true)]
    text: Option<String>,
    /// A file of up to 7 MiB whose bytes are the body, or `-` for standard input
    #[arg(long)]
    file: Option<PathBuf>,
}

#[derive(Serialize)]
struct Published {
    /// Whether the broker says that a queue took it.
    routed: bool,
    /// Whether it says that a queue turned it down.
    refused: bool,
    /// Where the topology says that it goes, if this user may read that.
    #[serde(flatten)]
    way: Option<Answer>,
}

pub fn run(args: &Args, connection: &Connection) -> Result<ExitCode, Failure> {
    let body = args.body.read()?;
    let loader = args.project.read(Source::DEFAULT_LIMIT)?.loader();
    let (client, _) = connection.client_in(args.vhost.as_deref())?;
    let publish = args.message.publish(client.vhost_name());
    let topology = topology(&client, loader);
    let mut trace = topology.as_ref().map(|topology| topology.trace(&publish)).transpose()?;
    let outcome = client.exchanges().publish(&publish.exchange, &args.with_properties(&publish, body)).call();
    let refused = matches!(&outcome, Err(Error::Api(error)) if error.is_nack());
    let routed = !refused && outcome?;
    if refused {
        trace = topology.as_ref().and_then(|topology| topology.trace_refused(&publish).ok());
    }

    let way = trace.map(|trace| Answer { trace, expected: Vec::new(), now: Vec::new() });
    let gaps = topology.as_ref().map(|topology| topology.routing_gaps(Some(&publish.vhost))).unwrap_or_default();
    render::gaps::print_answer(args.format, &Published { routed, refused, way }, &gaps, write)?;
    Ok(if routed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

/// A user may have the right to publish, and not to look around.
fn topology(client: &Client, loader: Loader) -> Option<Topology> {
    let loaded = client.capture().call().and_then(|capture| Ok(loader.load_capture(&capture)?));
    loaded.inspect_err(|error| output::note(format_args!("warning: the message's way cannot be shown: {error}"))).ok()
}

fn write(out: &mut dyn io::Write, published: &Published) -> io::Result<()> {
    if let Some(way) = &published.way {
        render::trace::write(out, way)?;
    }
    if published.routed {
        writeln!(out, "{}", paint(GREEN, "Sent. The broker confirms that a queue took it."))
    } else if published.refused {
        let verdict = "Sent, and refused by a queue that is full or down. Any other queue on its way has a copy.";
        writeln!(out, "{}", paint(RED, verdict))
    } else {
        writeln!(out, "{}", paint(RED, "Sent, and dropped: the broker says that no queue took it."))
    }
}

impl Args {
    fn with_properties(&self, publish: &Publish, body: Vec<u8>) -> lagomorph::api::NewMessage {
        let mut message = publish.message(body).persistent();
        let properties = [
            ("content_type", &self.content_type),
            ("message_id", &self.message_id),
            ("correlation_id", &self.correlation_id),
            ("reply_to", &self.reply_to),
        ];
        for (name, value) in properties {
            if let Some(value) = value {
                message = message.property(name, value.as_str());
            }
        }
        message
    }
}

impl Body {
    fn read(&self) -> Result<Vec<u8>, Failure> {
        let Some(path) = &self.file else { return Ok(self.text.clone().unwrap_or_default().into_bytes()) };
        let failure = |why: String| Failure::input(format_args!("cannot read {}: {why}", path.display()));
        let largest = LARGEST_BODY_MIB << 20;
        // One byte more than the limit tells a file that is too large from one that just fits.
        let bytes = first_bytes(path, largest + 1).map_err(|error| failure(error.to_string()))?;
        if bytes.len() as u64 > largest {
            return Err(failure(format!("it is larger than {LARGEST_BODY_MIB} MiB")));
        }
        Ok(bytes)
    }
}

fn first_bytes(path: &Path, most: u64) -> io::Result<Vec<u8>> {
    let source: Box<dyn Read> =
        if path == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    source.take(most).read_to_end(&mut bytes)?;
    Ok(bytes)
}
