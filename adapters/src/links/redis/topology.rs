//! Declaring, inspecting and deleting. Each is one call of the script.

use lagomorph_core::api::{Binding, DeleteIf, ExchangeDefinition, ExchangeType, QueueDefinition};
use lagomorph_core::error::{AmqpError, AmqpErrorKind, Mismatch};
use lagomorph_core::rules::redeclaration::{self, Typed};
use lagomorph_core::rules::{NEWEST_TESTED, QueueKind, built_in};
use lagomorph_core::{Error, Result};
use redis::FromRedisValue;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::routes::StoredType;
use super::server::Server;
use super::settings::Settings;
use super::{layout, pattern, support};
use crate::channel::{QueueCounts, ShortBytes, Table, object_name};

/// What Redis keeps of a queue's declaration.
#[derive(Serialize, Deserialize)]
struct QueueRecord {
    durable: bool,
    auto_delete: bool,
    /// The link that it is exclusive to.
    #[serde(skip_serializing_if = "Option::is_none")]
    owner: Option<String>,
}

/// What Redis keeps of an exchange's declaration.
#[derive(Serialize, Deserialize)]
struct ExchangeRecord {
    #[serde(rename = "type")]
    kind: ExchangeType,
    durable: bool,
    auto_delete: bool,
}

impl Server {
    pub async fn declare_queue(&self, queue: &QueueDefinition, exclusive: bool) -> Result<QueueCounts> {
        support::check_queue(queue)?;
        if queue.name.is_empty() {
            return self.create_queue(layout::server_named_queue(), queue, exclusive).await;
        }
        support::check_queue_name(&queue.name)?;
        check_not_reserved("queue", &queue.name)?;
        self.create_queue(queue.name.clone(), queue, exclusive).await
    }

    /// Makes a queue for one consumer's replies, and returns its name.
    pub async fn declare_reply_queue(&self) -> Result<String> {
        let mut queue = QueueDefinition::new("");
        queue.auto_delete = true;
        Ok(self.create_queue(layout::reply_queue(), &queue, true).await?.name)
    }

    async fn create_queue(&self, name: String, queue: &QueueDefinition, exclusive: bool) -> Result<QueueCounts> {
        let owner = exclusive.then(|| self.link.to_string());
        let wanted = QueueRecord { durable: queue.durable, auto_delete: queue.auto_delete, owner };
        let request = json!({ "queue": name, "record": wanted });
        let (record, ready, consumers): (String, _, _) = self.call("declare_queue", &request).await?;

        let stored: QueueRecord = parse(&record)?;
        let mut existing = queue.clone();
        existing.durable = stored.durable;
        existing.auto_delete = stored.auto_delete;
        let typed = |queue| Typed { queue, kind: QueueKind::Classic };
        match redeclaration::of_queue(typed(queue), typed(&existing), NEWEST_TESTED).first() {
            Some(property) => Err(conflict("queue", &name, property, &record)),
            None => Ok(QueueCounts { name, ready, consumers }),
        }
    }

    pub async fn inspect_queue(&self, name: &str) -> Result<QueueCounts> {
        let (ready, consumers) = self.call_on_queue("inspect_queue", name, json!({})).await?;
        Ok(QueueCounts { name: name.to_owned(), ready, consumers })
    }

    pub async fn purge_queue(&self, name: &str) -> Result<u32> {
        self.call_on_queue("purge_queue", name, json!({})).await
    }

    pub async fn delete_queue(&self, name: &str, guard: Option<DeleteIf>) -> Result<u32> {
        support::check_queue_name(name)?;
        let request = json!({
            "queue": name,
            "if_empty": guard.is_some_and(|guard| guard != DeleteIf::Unused),
            "if_unused": guard.is_some_and(|guard| guard != DeleteIf::Empty),
            // A binding that was left would bring the queue back.
            "tables": self.find_tables().await?,
        });
        self.call("delete_queue", &request).await
    }

    /// Runs an operation on a queue that must exist. An empty one of kombu's shows only in the tables of bindings, so
    /// all of those are searched before it is reported missing.
    pub async fn call_on_queue<T: FromRedisValue>(
        &self,
        operation: &str,
        queue: &str,
        mut request: Value,
    ) -> Result<T> {
        support::check_queue_name(queue)?;
        request["queue"] = queue.into();
        match self.call(operation, &request).await {
            Err(error) if error.is_not_found() => {}
            outcome => return outcome,
        }
        request["tables"] = self.find_tables().await?.into();
        self.call(operation, &request).await
    }

    pub async fn declare_exchange(&self, exchange: &ExchangeDefinition) -> Result<()> {
        object_name(&exchange.name)?;
        check_not_reserved("exchange", &exchange.name)?;
        support::check_exchange(exchange)?;
        let wanted = ExchangeRecord {
            kind: exchange.kind.clone(),
            durable: exchange.durable,
            auto_delete: exchange.auto_delete,
        };
        let record: String = self.call("declare_exchange", &json!({ "name": exchange.name, "record": wanted })).await?;

        let stored: ExchangeRecord = parse(&record)?;
        let mut existing = ExchangeDefinition::new(&exchange.name, stored.kind);
        existing.durable = stored.durable;
        existing.auto_delete = stored.auto_delete;
        match redeclaration::of_exchange(exchange, &existing).first() {
            Some(property) => Err(conflict("exchange", &exchange.name, property, &record)),
            None => Ok(()),
        }
    }

    /// An exchange of kombu's that may be direct or fanout counts as missing, so that it is declared with its type.
    pub async fn inspect_exchange(&self, name: &str) -> Result<()> {
        object_name(name)?;
        match self.call("type_of_exchange", &json!({ "name": name })).await? {
            StoredType::Missing | StoredType::Unstated if !name.is_empty() => Err(no_exchange(name)),
            _ => Ok(()),
        }
    }

    pub async fn delete_exchange(&self, name: &str, if_unused: bool) -> Result<()> {
        object_name(name)?;
        check_not_reserved("exchange", name)?;
        self.call("delete_exchange", &json!({ "name": name, "if_unused": if_unused })).await
    }

    /// Binds, and returns the type of the exchange.
    pub async fn bind(&self, binding: &Binding, arguments: &Table, settings: Settings) -> Result<StoredType> {
        check_source(binding)?;
        support::check_binding(binding, arguments)?;
        let key = &binding.routing_key;
        let mut request = json!({ "exchange": binding.source, "key": key, "patterns": pattern::expressions_for(key) });
        if !settings.durable_fanout {
            request["fanout_refusal"] = support::fanout_refusal(binding).into();
        }
        self.call_on_queue("bind", &binding.destination, request).await
    }

    pub async fn unbind(&self, binding: &Binding) -> Result<()> {
        check_source(binding)?;
        if support::check_binding(binding, &Table::from_json(&binding.arguments)?).is_err() {
            // No such binding can exist, and one that only resembles it must stay.
            return Ok(());
        }
        let request = json!({ "exchange": binding.source, "key": binding.routing_key, "queue": binding.destination });
        self.call("unbind", &request).await
    }
}

pub fn no_exchange(name: &str) -> Error {
    AmqpErrorKind::NotFound.because(format_args!("no exchange {name:?}"))
}

fn check_source(binding: &Binding) -> Result<()> {
    object_name(&binding.source)?;
    ShortBytes::new(&binding.routing_key)?;
    if binding.source.is_empty() {
        return Err(AmqpErrorKind::AccessRefused.because("the default exchange takes no binding"));
    }
    Ok(())
}

fn check_not_reserved(object: &str, name: &str) -> Result<()> {
    if name.is_empty() || built_in::is_reserved(name) {
        return Err(AmqpErrorKind::AccessRefused.because(format_args!("the {object} name {name:?} is reserved")));
    }
    Ok(())
}

fn parse<T: DeserializeOwned>(record: &str) -> Result<T> {
    let damaged = |error| AmqpErrorKind::Protocol.because(format_args!("a record in Redis is damaged: {error}"));
    serde_json::from_str(record).map_err(damaged)
}

fn conflict(object: &str, name: &str, property: &str, record: &str) -> Error {
    let current = parse::<Value>(record).ok().and_then(|record| record.get(property).cloned()).unwrap_or_default();
    let reason = format!("inequivalent arg '{property}' for the {object} {name:?}, which has {current}");
    let mut error = AmqpError::new(AmqpErrorKind::Conflict, reason);
    error.mismatch = Some(Box::new(Mismatch::Property { name: property.to_owned(), current }));
    error.into()
}
