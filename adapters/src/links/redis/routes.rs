//! A link's copies of the tables of bindings, and where they lead a message.

use std::collections::{BTreeMap, HashMap};

use lagomorph_core::Result;
use lagomorph_core::rules::KeyPattern;
use redis::{FromRedisValue, ParsingError, Value};
use serde_json::json;

use super::layout::{self, SEPARATOR};
use super::server::Server;

/// With more copies than this, all are dropped, so that exchanges which come and go do not fill the memory.
const MOST_TABLES: usize = 4096;

/// What Redis shows of an exchange's type.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum StoredType {
    #[default]
    Missing,
    /// Only kombu has declared it, as direct or as fanout. It is taken for direct, as kombu would take it.
    Unstated,
    Direct,
    Fanout,
    Topic,
}

/// One exchange's bindings, as they were when they were last read.
#[derive(Default)]
pub struct BindingTable {
    exchange: String,
    pub kind: StoredType,
    /// By this the script tells whether the copy is still current.
    digest: String,
    bindings: Vec<StoredBinding>,
}

struct StoredBinding {
    pattern: KeyPattern<String>,
    queue: String,
}

#[derive(Default)]
pub struct Routes {
    tables: HashMap<String, BindingTable>,
    unread: BindingTable,
}

impl Routes {
    pub fn table(&self, exchange: &str) -> &BindingTable {
        self.tables.get(exchange).unwrap_or(&self.unread)
    }

    /// The digests of the copies of these exchanges' tables. The default exchange has no table.
    pub fn digests<'a>(&'a self, exchanges: impl Iterator<Item = &'a str>) -> BTreeMap<&'a str, &'a str> {
        let named = exchanges.filter(|exchange| !exchange.is_empty());
        named.map(|exchange| (exchange, self.table(exchange).digest.as_str())).collect()
    }

    pub fn update(&mut self, changed: Vec<BindingTable>) {
        self.tables.extend(changed.into_iter().map(|table| (table.exchange.clone(), table)));
    }

    /// Brings the copies of these exchanges' tables up to date.
    pub async fn refresh(&mut self, server: &Server, exchanges: &[&str]) -> Result<()> {
        let digests = self.digests(exchanges.iter().copied());
        if !digests.is_empty() {
            let changed = server.call("read_tables", &json!({ "digests": digests })).await?;
            self.update(changed);
        }
        Ok(())
    }

    pub fn trim(&mut self) {
        if self.tables.len() > MOST_TABLES {
            self.tables.clear();
        }
    }

    /// Each queue that a message goes to, once.
    pub fn queues_for<'a>(&'a self, exchange: &str, key: &'a str) -> Vec<&'a str> {
        let table = self.table(exchange);
        let mut queues = Vec::new();
        if exchange.is_empty() {
            queues.push(key);
        }
        for binding in &table.bindings {
            if table.kind == StoredType::Fanout || binding.pattern.matches(key) {
                queues.push(&binding.queue);
            }
        }
        queues.retain(|queue| !layout::is_taken(queue));
        queues.sort_unstable();
        queues.dedup();
        queues
    }
}

impl StoredBinding {
    /// A member's regular expression is for kombu. Here its key is read as RabbitMQ reads it.
    fn parse(member: &[u8], kind: StoredType) -> Option<Self> {
        let (key, rest) = str::from_utf8(member).ok()?.split_once(SEPARATOR)?;
        let (_expression, queue) = rest.split_once(SEPARATOR)?;
        let key = key.to_owned();
        let pattern = if kind == StoredType::Topic { KeyPattern::topic(key) } else { KeyPattern::exact(key) };
        Some(Self { pattern, queue: queue.to_owned() })
    }
}

impl FromRedisValue for BindingTable {
    fn from_redis_value(value: Value) -> Result<Self, ParsingError> {
        let (exchange, kind, digest, members): (_, _, _, Vec<Vec<u8>>) = FromRedisValue::from_redis_value(value)?;
        let bindings = members.iter().filter_map(|member| StoredBinding::parse(member, kind)).collect();
        Ok(Self { exchange, kind, digest, bindings })
    }
}

impl FromRedisValue for StoredType {
    fn from_redis_value(value: Value) -> Result<Self, ParsingError> {
        match String::from_redis_value(value)?.as_str() {
            "missing" => Ok(Self::Missing),
            "unstated" => Ok(Self::Unstated),
            "direct" => Ok(Self::Direct),
            "fanout" => Ok(Self::Fanout),
            "topic" => Ok(Self::Topic),
            _ => Err("the record of an exchange has an unknown type".into()),
        }
    }
}
