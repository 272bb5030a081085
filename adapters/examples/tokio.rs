//! Counts the queues of every vhost, with a tokio task for each.

use lagomorph::{Config, Credentials};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let url = std::env::var("RABBITMQ_API_URL").unwrap_or_else(|_| "http://localhost:15672".into());
    let client = lagomorph::tokio::client(Config::new(&url, Credentials::password("guest", "guest"))?)?;

    let mut tasks = Vec::new();
    for vhost in client.vhosts().list().await? {
        let listing = client.vhost(&vhost.name).queues().list();
        tasks.push((vhost.name, tokio::spawn(listing)));
    }
    for (vhost, task) in tasks {
        println!("{vhost}: {} queues", task.await??.len());
    }
    Ok(())
}
