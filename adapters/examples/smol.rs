//! Asks two questions at once, on smol.

use lagomorph::{Config, Credentials};
use smol::future::try_zip;

fn main() -> lagomorph::Result<()> {
    let url = std::env::var("RABBITMQ_API_URL").unwrap_or_else(|_| "http://localhost:15672".into());
    let client = lagomorph::smol::client(Config::new(&url, Credentials::password("guest", "guest"))?)?;

    smol::block_on(async {
        let (name, version) = try_zip(client.cluster_name(), client.version()).await?;
        println!("{name} runs RabbitMQ {version}");
        Ok(())
    })
}
