//! Declares a queue, lists the vhost's queues, and cleans up.

use lagomorph::api::NewQueue;
use lagomorph::{Config, Credentials};

fn main() -> lagomorph::Result<()> {
    let url = std::env::var("RABBITMQ_API_URL").unwrap_or_else(|_| "http://localhost:15672".into());
    let client = lagomorph::blocking::client(Config::new(&url, Credentials::password("guest", "guest"))?)?;

    client.queues().declare(NewQueue::quorum("lagomorph-example").delivery_limit(5)).call()?;
    for queue in client.queues().list().disable_stats().call()? {
        println!("{}: {:?}", queue.name, queue.kind);
    }
    client.queues().delete("lagomorph-example").call()
}
