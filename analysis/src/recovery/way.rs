//! Reads from a trace what expiry and shovels soon do with a replayed copy.

use std::time::Duration;

use lagomorph_core::dead_letter::{LONG_LIFE, Obstacle, Sending, Stop, Way};
use lagomorph_core::model::{Subject, SubjectKind};
use lagomorph_core::rules::Capacity;
use lagomorph_core::rules::shovel::{ShovelEnd, Side};
use serde_json::{Map, Value};

use crate::topology::{Queue, Topology};
use crate::trace::{Branch, Cause, End, Hop, Publish, Trace, Tracer};

pub(super) const MOST_HOPS: usize = 10_000;

pub(super) fn by_name(queue: &Queue, headers: &Map<String, Value>) -> Publish {
    let mut publish = Publish::to_queue(queue);
    publish.headers = headers.clone();
    publish
}

/// The way of a copy that is sent to `destination`.
pub(super) fn find(
    topology: &Topology,
    tracer: &Tracer<'_>,
    destination: &Queue,
    sending: Sending<'_>,
) -> Result<Way, Obstacle> {
    let follow = |publish: &Publish| -> Result<Reader<'_>, Obstacle> {
        let trace = tracer.trace_copy(publish, sending.kept_key, MOST_HOPS).map_err(|_| Obstacle::UnknownLimits)?;
        let mut reader = Reader::new(topology, destination, sending);
        reader.read(&trace);
        reader.barrier.take().map_or(Ok(reader), Err)
    };
    let mut publish = by_name(destination, sending.headers);
    let mut reader = follow(&publish)?;
    if sending.expires_soon {
        // A trace knows no message's own time to live, but a rejection sends it along the same route.
        for queue in &reader.first_waits {
            publish = publish.reject(format!("{}@{}", queue.name(), queue.vhost()));
        }
        reader = follow(&publish)?;
    }
    Ok(reader.finish())
}

/// What a copy has behind it when it makes a hop.
#[derive(Clone, Default)]
struct Past<'a> {
    /// The queue that it is in, or was in last.
    queue: Option<&'a Queue>,
    /// The queues of the destination's vhost that it has entered.
    entered: Vec<String>,
    has_died: bool,
    /// Whether it has been through an exchange since the destination, and so no longer names the one that it came by.
    is_republished: bool,
}

struct Reader<'a> {
    topology: &'a Topology,
    destination: &'a Queue,
    sending: Sending<'a>,
    way: Way,
    /// Why the copy must not be sent like this, whatever becomes of it on other branches.
    barrier: Option<Obstacle>,
    /// The first place at which a copy is dropped, or may be. It matters only if no other copy is safe.
    loss: Option<Obstacle>,
    /// The queues in which a copy waits that has not died yet.
    first_waits: Vec<&'a Queue>,
    /// Whether copies that have parted meet again, so that one message takes several places in a queue.
    has_twins: bool,
}

impl<'a> Reader<'a> {
    fn new(topology: &'a Topology, destination: &'a Queue, sending: Sending<'a>) -> Self {
        let way = Way::default();
        Self {
            topology,
            destination,
            sending,
            way,
            barrier: None,
            loss: None,
            first_waits: Vec::new(),
            has_twins: false,
        }
    }

    fn read(&mut self, trace: &Trace) {
        // By hop, with `None` where the way is not followed further.
        let mut pasts: Vec<Option<Past<'a>>> = Vec::new();
        for hop in &trace.hops {
            let before = match hop.parent {
                Some(parent) => pasts[parent].clone(),
                None => Some(Past::default()),
            };
            pasts.push(before.and_then(|past| self.follow(hop, past)));
        }
        if trace.truncated {
            self.way.hazard = Some(Obstacle::UnknownWay { at: self.destination.name().into() });
        }
    }

    fn follow(&mut self, hop: &Hop, mut past: Past<'a>) -> Option<Past<'a>> {
        if hop.cause == Cause::Federation && hop.to.is_none() {
            // A link that is not certain only adds a way out. The copy's way in this cluster is followed as well.
            return None;
        }
        if matches!(hop.cause, Cause::Expiry | Cause::Rejection | Cause::Overflow) {
            let ttl = past.queue.and_then(|queue| queue.behaviour.ttl).map(Duration::from_millis);
            if hop.cause == Cause::Expiry && ttl >= Some(LONG_LIFE) {
                self.note_safe(hop);
                return None;
            }
            self.way.starts_with_expiry |= past.entered.len() == 1 && !past.has_died;
            past.has_died = true;
        }
        self.watch_exchange(hop, &mut past);
        if hop.end == Some(End::Dropped) {
            self.note_drop(hop, &past);
            return None;
        }
        if let Some(queue) = self.queue_of(hop).filter(|_| hop.end != Some(End::Stuck)) {
            if self.is_local(queue) && queue.name() == self.sending.from {
                self.note_safe(hop);
                return None;
            }
            self.enter(queue, hop, &mut past);
        }
        match (hop.end, &hop.to) {
            (Some(End::Leaves | End::Unknown), Some(place)) if !self.takes_any_key(place, hop) => {
                self.loss.get_or_insert(Obstacle::UnknownWay { at: place.name.clone() });
            }
            (Some(End::Rests | End::Stuck | End::Loops | End::Leaves | End::Unknown), _) => self.note_safe(hop),
            _ => {}
        }
        Some(past)
    }

    /// A shovel that reuses a private exchange would feed the destination while that lasts, and then stop for good.
    fn watch_exchange(&mut self, hop: &Hop, past: &mut Past<'a>) {
        let Some(place) = hop.to.as_ref().filter(|_| past.queue.is_some()) else { return };
        past.is_republished |= place.kind == SubjectKind::Exchange;
        if self.sending.kept_key.is_none() || past.is_republished {
            return;
        }
        if self.outlet_of(place).is_some_and(|end| !names_its_target(end) && end.exchange().is_none()) {
            self.barrier.get_or_insert(Obstacle::NeedsItsExchange { shovel: place.name.clone() });
        }
    }

    fn enter(&mut self, queue: &'a Queue, hop: &Hop, past: &mut Past<'a>) {
        let waits = queue.shovels.is_empty();
        if waits && !past.has_died {
            self.first_waits.push(queue);
        }
        let is_destination = past.queue.replace(queue).is_none();
        if !self.is_local(queue) {
            // AMQP counts no queue of another vhost.
            if queue.behaviour.capacity == Capacity::Limited || queue.behaviour.unknown.is_some() {
                self.way.hazard = Some(Obstacle::UnknownLimits.onward(queue.name()));
            }
            return;
        }
        let name = queue.name().to_owned();
        // A queue that holds nothing only forwards, and a lap of a ring takes no second place.
        if !is_destination && queue.behaviour.capacity != Capacity::Nothing && !past.entered.contains(&name) {
            if self.way.stops.iter().any(|stop| stop.queue == name) {
                self.has_twins |= hop.branch == Branch::Certain;
            } else {
                self.way.stops.push(Stop::new(&name, past.entered.clone(), !past.has_died));
            }
        }
        past.entered.push(name);
    }

    fn note_safe(&mut self, hop: &Hop) {
        self.way.ends_safely |= hop.branch == Branch::Certain;
    }

    fn note_drop(&mut self, hop: &Hop, past: &Past<'a>) {
        let at = match (&hop.to, past.queue) {
            (Some(place), _) => place.name.as_str(),
            // Whether it expires here depends on the consumers, so that is judged when the queue is counted.
            (None, Some(queue)) if self.is_local(queue) && hop.cause != Cause::Overflow => return,
            (None, queue) => queue.unwrap_or(self.destination).name(),
        };
        // That the destination itself has no room is said better when it is counted.
        let is_turned_away = past.queue.is_none() || (hop.to.is_none() && at == self.destination.name());
        if !is_turned_away {
            let key = (hop.routing_key != self.sent_key()).then(|| hop.routing_key.clone());
            self.loss.get_or_insert(Obstacle::DroppedOnward { at: at.into(), key });
        }
    }

    /// Whether a place beyond which nothing is known treats the copy as it does any message, in spite of its key.
    fn takes_any_key(&self, place: &Subject, hop: &Hop) -> bool {
        if place.kind == SubjectKind::Queue || self.sending.is_usual_key || hop.routing_key != self.sent_key() {
            return true;
        }
        self.outlet_of(place).is_some_and(|end| names_its_target(end) || end.exchange_key().is_some())
    }

    fn sent_key(&self) -> &str {
        self.sending.kept_key.unwrap_or(self.destination.name())
    }

    /// The end at which a place publishes, if it is a shovel.
    fn outlet_of(&self, place: &Subject) -> Option<ShovelEnd<'a>> {
        let shovel = self.topology.shovels.iter().find(|shovel| shovel.entry.subject() == *place)?;
        Some(shovel.end(Side::Destination))
    }

    fn queue_of(&self, hop: &Hop) -> Option<&'a Queue> {
        let place = hop.to.as_ref().filter(|place| place.kind == SubjectKind::Queue)?;
        self.topology.queue(place.vhost.as_deref()?, &place.name)
    }

    fn is_local(&self, queue: &Queue) -> bool {
        queue.vhost() == self.destination.vhost()
    }

    fn finish(self) -> Way {
        let mut way = self.way;
        if !way.ends_safely {
            way.hazard = self.loss.or(way.hazard);
        }
        let has_a_limit = |stop: &&Stop| {
            let queue = self.topology.queue(self.destination.vhost(), &stop.queue);
            queue.is_some_and(|queue| queue.behaviour.capacity == Capacity::Limited)
        };
        if self.has_twins
            && let Some(stop) = way.stops.iter().find(has_a_limit)
        {
            way.hazard.get_or_insert(Obstacle::UnknownWay { at: stop.queue.clone() });
        }
        way
    }
}

/// Whether a shovel's end takes neither its exchange nor its key from the message.
fn names_its_target(end: ShovelEnd<'_>) -> bool {
    end.queue().is_some() || end.setting("address").is_string()
}
