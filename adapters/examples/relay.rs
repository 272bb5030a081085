//! Serves the queue `jobs`, and publishes each job's body to the exchange `results`. The URL chooses the transport.
//!
//! ```sh
//! cargo run -p lagomorph --features amqp,memory,redis --example relay -- redis://localhost:6379/0
//! ```

use std::process::ExitCode;

use lagomorph::amqp::{self, Config, Connection, Delivery, Message};
use lagomorph::declare::{DeliveryMode, Exchange, Queue};

/// Relays jobs until the connection is closed.
///
/// A job is acknowledged once a queue has its result. If no queue is bound for that, the job waits and is tried again.
pub async fn relay(connection: &Connection) -> lagomorph::Result<()> {
    let jobs = Queue::new("jobs").exchange(Exchange::topic("work")).routing_key("job.*");
    let results = Exchange::topic("results");
    connection.declare_exchange(&results).await?;

    connection.commands(jobs).serve(async |job| connection.publish(&results, "done.ok", result_of(&job)).await).await
}

/// The same body, with what a reader needs to decode it.
fn result_of(job: &Delivery) -> Message {
    let mut result = Message::new(job.body()).with_delivery_mode(DeliveryMode::Persistent);
    if let Some(content_type) = job.content_type() {
        result = result.with_content_type(content_type);
    }
    if let Some(encoding) = job.content_encoding() {
        result = result.with_content_encoding(encoding);
    }
    if let Some(compression) = job.header("compression") {
        result = result.with_header("compression", compression);
    }
    result
}

fn main() -> ExitCode {
    let Some(url) = std::env::args().nth(1) else {
        eprintln!("Usage: relay URL, such as amqp://guest:guest@localhost, redis://localhost or memory://");
        return ExitCode::from(2);
    };
    let outcome = smol::block_on(async { relay(&amqp::connect(Config::new(&url)?).await?).await });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
