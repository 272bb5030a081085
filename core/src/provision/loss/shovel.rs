//! What a shovel takes from this cluster, and where it puts it.

use crate::model::{ObjectId, ObjectKind as Kind, Parameter, QueueDefinition};
use crate::provision::delta::Delta;
use crate::rules::shovel::{ShovelEnd, Side};
use crate::rules::uri::AmqpUri;
use crate::rules::{Consumer, Fill, NEWEST_TESTED, PolicySet, QueueKind};

/// An end on an unknown host may be this cluster under another name, so it is read as if it were.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Shovel {
    /// A queue, or an exchange to which the shovel binds a private queue.
    pub source: ObjectId,
    pub source_key: Option<String>,
    pub has_unknown_source: bool,
    pub destination: Destination,
    /// Whether a message stays in the source until the destination has confirmed it.
    pub awaits_confirms: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) struct Destination {
    pub vhost: String,
    /// The host, unless it is known to be this cluster.
    pub unknown_host: Option<String>,
    /// With none, a message goes to the exchange that it was published to.
    pub exchange: Option<String>,
    /// With none, a message keeps its key.
    pub key: Option<String>,
    /// The queue that the shovel declares if it is missing.
    pub declared_queue: Option<QueueDefinition>,
}

/// Where the URIs of one end point.
struct Site {
    vhost: String,
    unknown_host: Option<String>,
}

impl Shovel {
    /// `None` for a shovel that cannot run.
    pub fn read(parameter: &Parameter, delta: &Delta) -> Option<Self> {
        let end = ShovelEnd::of(parameter, Side::Source);
        let site = Site::of(end, delta)?;
        let source = match end.queue() {
            Some(queue) => ObjectId::new(Kind::Queue, Some(&site.vhost), &queue),
            None => ObjectId::new(Kind::Exchange, Some(&site.vhost), end.exchange()?),
        };
        Some(Self {
            source,
            source_key: end.exchange_key().map(Into::into),
            has_unknown_source: site.unknown_host.is_some(),
            destination: Destination::read(ShovelEnd::of(parameter, Side::Destination), delta)?,
            awaits_confirms: end.awaits_confirms(),
        })
    }

    pub fn vhosts(&self) -> [&str; 2] {
        [self.source.vhost(), &self.destination.vhost]
    }

    /// Whether it moves a queue to or from the queue of the same name on an unknown host. That host is then another
    /// cluster, or else no message goes anywhere.
    pub fn joins_namesakes(&self) -> bool {
        let has_unknown_end = self.has_unknown_source || self.destination.unknown_host.is_some();
        has_unknown_end && self.destination.queue().as_ref() == Some(&self.source)
    }

    /// The destination's host, if nothing shows that a queue there takes the messages and keeps them.
    pub fn unsure_host(&self) -> Option<&str> {
        let host = self.destination.unknown_host.as_deref()?;
        let is_sure = self.awaits_confirms && self.destination.declared_queue.as_ref().is_some_and(drops_nothing);
        (!is_sure).then_some(host)
    }
}

impl Destination {
    fn read(end: ShovelEnd<'_>, delta: &Delta) -> Option<Self> {
        let Site { vhost, unknown_host } = Site::of(end, delta)?;
        let declared_queue = end.declared_queue().map(|queue| QueueDefinition { vhost: Some(vhost.clone()), ..queue });
        let queue = end.queue();
        let exchange = if queue.is_some() { Some("") } else { end.exchange() };
        let key = queue.or_else(|| end.exchange_key().map(Into::into));
        Some(Self { vhost, unknown_host, exchange: exchange.map(Into::into), key, declared_queue })
    }

    /// The queue that it names, if it names one.
    pub fn queue(&self) -> Option<ObjectId> {
        let name = self.key.as_ref().filter(|_| self.exchange.as_deref() == Some(""))?;
        Some(ObjectId::new(Kind::Queue, Some(&self.vhost), name))
    }
}

impl Site {
    /// The vhost is that of the first URI. Alternatives that name another one leave the site unknown.
    fn of(end: ShovelEnd<'_>, delta: &Delta) -> Option<Self> {
        let uris: Vec<AmqpUri> = end.uris().filter_map(AmqpUri::parse).collect();
        let vhost = end.vhost(uris.first()?).ok()?;
        let is_known = |uri: &AmqpUri| (end.is_local() || is_here(uri, delta)) && end.vhost(uri).as_ref() == Ok(&vhost);
        let unknown_host = uris.iter().find(|uri| !is_known(uri)).map(|uri| uri.authority().to_owned());
        Some(Self { vhost, unknown_host })
    }
}

fn is_here(uri: &AmqpUri, delta: &Delta) -> bool {
    uri.authority().is_empty()
        || delta.options.local_hosts.iter().any(|host| uri.is_at(host))
        || delta.before.addresses.include(uri)
}

/// Goes by the queue's arguments alone, since the policies of another cluster cannot be seen.
fn drops_nothing(queue: &QueueDefinition) -> bool {
    let kind = QueueKind::on_declaring(queue, QueueKind::Classic);
    let settings = PolicySet::new(NEWEST_TESTED, [], []).queue_settings(&queue.name, kind, &queue.arguments);
    let behaviour = settings.behaviour(kind);
    behaviour.death(Consumer::Absent, Fill::Full).is_none() && !behaviour.discards
}
