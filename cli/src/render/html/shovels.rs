//! The shovels that the graph leaves out, mostly because one of their ends is on another broker.

use std::collections::HashSet;

use lagomorph::model::Parameter;
use lagomorph::redact;
use lagomorph::rules::amqp10::Target;
use lagomorph::rules::shovel::{ShovelEnd, Side};
use lagomorph::rules::uri::AmqpUri;
use lagomorph_analysis::{Graph, Subject, SubjectKind, Topology};

pub struct Shovel {
    pub subject: Subject,
    pub from: End,
    pub to: End,
    /// Its name, and the key that it publishes with.
    pub label: String,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct End {
    pub subject: Subject,
    /// Where it is, unless it is known to be on this cluster.
    pub host: Option<String>,
}

/// With a vhost, only those that are declared in it or have an end in it.
pub fn undrawn(topology: &Topology, graph: &Graph, vhost: Option<&str>, local_hosts: &[String]) -> Vec<Shovel> {
    let drawn: HashSet<_> = graph.edges.iter().filter_map(|edge| edge.route.shovel.as_ref()).collect();
    let parameters = topology.parameters().iter().filter(|parameter| parameter.component == Parameter::SHOVEL);
    let shovels = parameters.map(|parameter| Shovel::of(topology, parameter, local_hosts));
    shovels.filter(|shovel| !drawn.contains(&shovel.subject) && shovel.touches(topology.looked_at(), vhost)).collect()
}

impl Shovel {
    fn of(topology: &Topology, parameter: &Parameter, local_hosts: &[String]) -> Self {
        let end =
            |side| End::of(ShovelEnd::of(parameter, side), topology.vhost_of_shovel_end(parameter, side), local_hosts);
        let destination = ShovelEnd::of(parameter, Side::Destination);
        let label = match destination.exchange_key() {
            Some(key) if !key.is_empty() => format!("{} {key}", parameter.name),
            _ => parameter.name.clone(),
        };
        Self { subject: parameter.subject(), from: end(Side::Source), to: end(Side::Destination), label }
    }

    fn touches(&self, cluster: Option<&str>, vhost: Option<&str>) -> bool {
        let is_inside = |own: &Subject| {
            (cluster.is_none() || own.cluster.as_deref() == cluster) && (vhost.is_none() || own.home() == vhost)
        };
        is_inside(&self.subject)
            || [&self.from, &self.to].iter().any(|end| end.host.is_none() && is_inside(&end.subject))
    }
}

impl End {
    fn of(end: ShovelEnd<'_>, known_vhost: Option<Subject>, local_hosts: &[String]) -> Self {
        let (kind, name) = object_at(end);
        if let Some(vhost) = known_vhost {
            return Self {
                subject: Subject::new(kind, &vhost.name, &name).in_cluster(vhost.cluster.as_deref()),
                host: None,
            };
        }
        // The login goes first, so that no part of an oddly written password is taken for a host or a vhost.
        let texts: Vec<String> = end.uris().map(redact::uri).collect();
        let uris: Vec<AmqpUri> =
            texts.iter().filter(|text| !text.contains('@')).filter_map(|text| AmqpUri::parse(text)).collect();
        let is_here = |uri: &AmqpUri| {
            end.is_local() || uri.authority().is_empty() || local_hosts.iter().any(|host| uri.is_at(host))
        };
        let elsewhere = uris.iter().find(|uri| !is_here(uri));
        let vhost = elsewhere.or(uris.first()).and_then(|uri| end.vhost(uri).ok());
        let host = match (elsewhere, &vhost) {
            (Some(uri), _) => Some(uri.authority().to_owned()),
            (None, Some(_)) => None,
            (None, None) => Some("an unknown host".to_owned()),
        };
        Self { subject: Subject::new(kind, vhost.as_deref().unwrap_or("?"), &name), host }
    }
}

fn object_at(end: ShovelEnd<'_>) -> (SubjectKind, String) {
    if let Some(queue) = end.queue() {
        return (SubjectKind::Queue, queue);
    }
    if let Some(Target::Exchange { name, .. }) = end.address().map(|address| address.target) {
        return (SubjectKind::Exchange, name);
    }
    match (end.exchange(), end.exchange_key()) {
        // The default exchange hands a message to the queue that its key names.
        (Some(""), Some(key)) => (SubjectKind::Queue, key.into()),
        (Some(exchange), _) => (SubjectKind::Exchange, exchange.into()),
        (None, _) => (SubjectKind::Exchange, end.setting("address").as_str().unwrap_or("(as published)").into()),
    }
}
