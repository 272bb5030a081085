//! A message as the broker keeps it, and what a death does to it.

use std::sync::Arc;
use std::time::Duration;

use lagomorph_core::Result;
use lagomorph_core::error::AmqpErrorKind as Kind;
use lagomorph_core::model::Fields;
use lagomorph_core::rules::routing::{self, BCC, CC, DeathNote};
use lagomorph_core::rules::{DeadLetterRoute, Death, NEWEST_TESTED, keys};

use super::ids::Moment;
use crate::channel::{FieldValue, Properties, Publish, ShortBytes, Table, escaped};

/// RabbitMQ 4 takes no larger body, unless it is configured to.
const LARGEST_BODY: usize = 16 << 20;

/// A message. The queues that get it share it.
#[derive(Clone)]
pub struct Letter {
    /// The exchange that it was last published or dead-lettered to.
    pub exchange: ShortBytes,
    pub routing_key: ShortBytes,
    /// The keys of `CC` and then those of `BCC`, for as long as they route it.
    copy_keys: Vec<Vec<u8>>,
    /// The keys of `BCC`, which no record of a death shows.
    blind_keys: Vec<Vec<u8>>,
    pub properties: Properties,
    pub body: Arc<[u8]>,
    /// Its own TTL.
    pub ttl: Option<Duration>,
    /// How many of its deliveries had failed in quorum queues when it last died.
    pub failures: u64,
    /// The latest comes first. What a publisher has written in `x-death` is no part of this.
    deaths: Vec<DeathRecord>,
    first_death: Option<DeathRecord>,
}

/// A message's deaths in one queue for one reason. All but the count is as it was at the first of them.
#[derive(Clone)]
struct DeathRecord {
    queue: String,
    death: Death,
    count: i64,
    time: Moment,
    exchange: String,
    routing_keys: Vec<Vec<u8>>,
    expiration: Option<ShortBytes>,
}

impl Letter {
    /// Takes in what a client publishes, or refuses it.
    pub fn new(message: &Publish<'_>) -> Result<Self> {
        let size = message.body.len();
        if size > LARGEST_BODY {
            let problem = format!("the body has {size} bytes, and the broker takes at most {LARGEST_BODY}");
            return Err(Kind::PreconditionFailed.because(problem));
        }
        let mut properties = message.properties.clone();
        let blind_keys = keys_in(&properties, BCC)?;
        let mut copy_keys = keys_in(&properties, CC)?;
        copy_keys.extend_from_slice(&blind_keys);
        if let Some(headers) = &mut properties.headers {
            headers.retain(|name| name != BCC.as_bytes());
        }
        Ok(Self {
            exchange: message.exchange.clone(),
            routing_key: message.routing_key.clone(),
            copy_keys,
            blind_keys,
            ttl: properties.expiration.as_ref().map(ttl_of).transpose()?,
            properties,
            body: message.body.into(),
            failures: 0,
            deaths: Vec::new(),
            first_death: None,
        })
    }

    /// All the keys that route it.
    pub fn keys(&self) -> impl Iterator<Item = &[u8]> {
        std::iter::once(self.routing_key.as_bytes()).chain(self.copy_keys.iter().map(Vec::as_slice))
    }

    pub fn headers(&self) -> Fields {
        self.properties.headers.as_ref().map(Table::to_json).unwrap_or_default().into()
    }

    /// Whether it may not enter this queue as a dead letter.
    pub fn would_cycle_in(&self, queue: &str) -> bool {
        routing::closes_cycle(self.deaths.iter().map(DeathRecord::note), queue)
    }

    /// The message as it leaves a queue in which it has died. It fails if AMQP cannot carry the route's names.
    pub fn dead_lettered(mut self, queue: &str, death: Death, route: &DeadLetterRoute, now: Moment) -> Result<Self> {
        let latest = DeathRecord {
            queue: queue.into(),
            death,
            count: 1,
            time: now,
            exchange: escaped(self.exchange.as_bytes()).into_owned(),
            routing_keys: self.visible_keys(),
            expiration: self.properties.expiration.take(),
        };
        self.ttl = None;
        self.record(latest)?;
        self.exchange = ShortBytes::new(&route.exchange)?;
        if let Some(key) = &route.routing_key {
            self.routing_key = ShortBytes::new(key)?;
            self.copy_keys.clear();
        }
        Ok(self)
    }

    /// Each blind key hides one key that is like it, so a key that is given openly as well still shows.
    fn visible_keys(&self) -> Vec<Vec<u8>> {
        let mut keys: Vec<_> = self.keys().map(<[u8]>::to_vec).collect();
        for blind in &self.blind_keys {
            if let Some(position) = keys.iter().position(|key| key == blind) {
                keys.remove(position);
            }
        }
        keys
    }

    fn record(&mut self, latest: DeathRecord) -> Result<()> {
        let headers = self.properties.headers.get_or_insert_default();
        let first = self.first_death.get_or_insert_with(|| latest.clone());
        for (name, text) in routing::death_headers(first.note(), latest.note()) {
            headers.insert(name, &FieldValue::text(text))?;
        }
        let is_alike = |earlier: &DeathRecord| earlier.queue == latest.queue && earlier.death == latest.death;
        let record = match self.deaths.iter().position(is_alike) {
            Some(position) => {
                let earlier = self.deaths.remove(position);
                DeathRecord { count: earlier.count + 1, ..earlier }
            }
            None => latest,
        };
        self.deaths.insert(0, record);
        let entries = self.deaths.iter().map(DeathRecord::to_entry).collect::<Result<_>>()?;
        headers.insert("x-death", &FieldValue::Array(entries))
    }
}

impl DeathRecord {
    fn note(&self) -> DeathNote<'_> {
        DeathNote { queue: &self.queue, death: self.death, exchange: &self.exchange }
    }

    /// Its entry in `x-death`.
    fn to_entry(&self) -> Result<FieldValue> {
        let mut entry = Table::default();
        if let Some(expiration) = &self.expiration {
            entry.insert("original-expiration", &FieldValue::text(expiration.as_bytes()))?;
        }
        entry.insert("count", &FieldValue::Integer(self.count))?;
        entry.insert("reason", &FieldValue::text(self.death.reason()))?;
        entry.insert("queue", &FieldValue::text(&self.queue))?;
        entry.insert("time", &FieldValue::Timestamp(self.time.as_secs()))?;
        entry.insert("exchange", &FieldValue::text(&self.exchange))?;
        entry.insert("routing-keys", &FieldValue::Array(self.routing_keys.iter().map(FieldValue::text).collect()))?;
        Ok(FieldValue::Table(entry))
    }
}

/// The keys in the header `CC` or `BCC`. An item that is not text is passed over.
fn keys_in(properties: &Properties, header: &str) -> Result<Vec<Vec<u8>>> {
    let items = match properties.headers.as_ref().and_then(|headers| headers.get(header)) {
        None => return Ok(Vec::new()),
        Some(FieldValue::Array(items)) => items,
        Some(_) => return Err(Kind::PreconditionFailed.because(format_args!("the header `{header}` is not a list"))),
    };
    Ok(items.iter().filter_map(|item| if let FieldValue::Text(key) = item { Some(key) } else { None }).collect())
}

/// A message's own TTL has the same range as a queue's.
fn ttl_of(expiration: &ShortBytes) -> Result<Duration> {
    let allowed = keys::MESSAGE_TTL.argument_values(NEWEST_TESTED);
    match expiration.as_str().and_then(|text| text.parse::<u64>().ok()) {
        Some(milliseconds) if allowed.allow(&milliseconds.into()) => Ok(Duration::from_millis(milliseconds)),
        _ => Err(Kind::PreconditionFailed
            .because(format_args!("the expiration {expiration:?} is not a number of milliseconds up to ten years"))),
    }
}
