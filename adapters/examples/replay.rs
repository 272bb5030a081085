//! Tests your own code without a broker. Running this prints a recording, and its test replays `replay.json`.

use lagomorph::api::NewQueue;
use lagomorph::blocking::Transport;
use lagomorph::replay::Recorder;
use lagomorph::transport::BlockingTransport;
use lagomorph::{Client, Config, Credentials, Result};

const QUEUE: &str = "lagomorph-example";

/// The code under test, which takes any transport. It tells whether it had to declare the queue.
fn ensure_queue(client: &Client<impl BlockingTransport>) -> Result<bool> {
    let missing = client.queues().get(QUEUE).optional().call()?.is_none();
    if missing {
        client.queues().declare(NewQueue::quorum(QUEUE)).call()?;
    }
    Ok(missing)
}

fn main() -> Result<()> {
    let url = std::env::var("RABBITMQ_API_URL").unwrap_or_else(|_| "http://localhost:15672".into());
    let config = Config::new(&url, Credentials::password("guest", "guest"))?;
    let recorder = Recorder::new(Transport::new(&config)?);
    let client = Client::new(config, recorder, 0);

    ensure_queue(&client)?;
    ensure_queue(&client)?;
    print!("{}", client.transport().recording().to_json());
    client.queues().delete(QUEUE).call()
}

#[test]
fn the_queue_is_declared_once() -> Result<()> {
    let client = lagomorph::replay::Replay::client(include_str!("replay.json"))?;
    assert!(ensure_queue(&client)?);
    assert!(!ensure_queue(&client)?);
    client.transport().finish()
}
