//! One generated topology, with its consumers and its messages.

use lagomorph_analysis::{Loader, Publish, Source, Subject, SubjectKind, Topology};
use lagomorph_tests::live;
use serde_json::Value;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Queue {
    pub vhost: String,
    pub name: String,
}

impl Queue {
    pub fn new(vhost: &str, name: &str) -> Self {
        Self { vhost: vhost.into(), name: name.into() }
    }

    pub fn of(subject: &Subject) -> Option<Self> {
        (subject.kind == SubjectKind::Queue).then(|| Self::new(subject.vhost.as_deref().unwrap(), &subject.name))
    }

    /// The name by which a [`Publish`] picks it.
    pub fn qualified(&self) -> String {
        format!("{}@{}", self.name, self.vhost)
    }
}

/// The two vhosts that a batch of cases shares.
#[derive(Clone, Copy)]
pub struct Vhosts<'a> {
    pub home: &'a str,
    /// Its default queue type is `quorum`.
    pub away: &'a str,
}

impl<'a> Vhosts<'a> {
    pub fn both(self) -> [&'a str; 2] {
        [self.home, self.away]
    }
}

pub struct Case {
    pub definitions: Value,
    pub topology: Topology,
    pub publishes: Vec<Publish>,
    /// The queues whose consumer rejects everything.
    pub rejecting: Vec<Queue>,
    /// The queues whose consumer requeues everything, until their delivery limit is reached.
    pub requeueing: Vec<Queue>,
}

/// Reads definitions in which AMQP 1.0 shovels name the test broker by its address.
pub fn topology(definitions: &Value) -> Topology {
    let url = live::amqp_url();
    let address = url.rsplit(['@', '/']).next().unwrap();
    Loader::new().local_host(address).load([Source::text("case.json", definitions.to_string())]).unwrap()
}
