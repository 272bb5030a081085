//! The brokers that an estate spans, and its model.

use lagomorph::blocking::{self, Client};
use lagomorph::{Config, Credentials};
use lagomorph_analysis::{Loader, Source, Topology};
use lagomorph_tests::live;
use serde_json::Value;

pub struct Broker {
    /// What the model calls it. A broker by itself needs no name.
    pub name: Option<String>,
    pub client: Client,
    /// With a login and no vhost.
    pub amqp_url: String,
}

impl Broker {
    pub fn only() -> Self {
        Self { name: None, client: live::client(), amqp_url: live::amqp_url() }
    }

    /// Brokers that form no cluster, and each have a name of their own.
    pub fn separate() -> Vec<Self> {
        let urls = live::variable("LAGOMORPH_TEST_SEPARATE_URLS");
        let amqp_urls = live::variable("LAGOMORPH_TEST_SEPARATE_AMQP_URLS");
        let mut brokers = Vec::new();
        for (url, amqp_url) in urls.split(',').zip(amqp_urls.split(',')) {
            let (user, password) = live::login();
            let client = blocking::client(Config::new(url, Credentials::password(user, password)).unwrap()).unwrap();
            let name = Some(format!("broker{}", brokers.len()));
            brokers.push(Self { name, client, amqp_url: amqp_url.into() });
        }
        brokers
    }

    fn address(&self) -> &str {
        self.amqp_url.rsplit(['@', '/']).next().unwrap()
    }
}

/// Reads one document of definitions for each broker.
pub fn topology(brokers: &[Broker], documents: Vec<Value>) -> Topology {
    let source = |document: &Value| [Source::text("estate.json", document.to_string())];
    let mut clusters = Vec::new();
    for (broker, document) in brokers.iter().zip(&documents) {
        let Some(name) = &broker.name else {
            return Loader::new().local_host(broker.address()).load(source(document)).unwrap();
        };
        clusters.push(Loader::new().read_cluster(name, source(document)).unwrap().host(broker.address()));
    }
    Topology::join(clusters).unwrap()
}
