//! Calling the script, and the few commands that a script cannot run.

use std::sync::Arc;

use lagomorph_core::{Error, Result};
use redis::aio::MultiplexedConnection;
use redis::{Cmd, FromRedisValue, Pipeline, Value};
use serde::Serialize;
use serde_json::json;

use super::errors::from_redis;
use super::socket::Endpoint;
use super::{layout, script};

/// How many keys Redis looks at in one step of a search.
const SCAN_STEP: u32 = 5000;

/// One link's way to Redis. Clones share the connection.
#[derive(Clone)]
pub struct Server {
    connection: MultiplexedConnection,
    /// The digests by which Redis knows the two forms of the script.
    whole_script: Arc<str>,
    publishing_script: Arc<str>,
    /// The name by which all links know this one.
    pub link: Arc<str>,
    pub database: u32,
}

/// What an operation has returned, and how it has left the queues that are watched.
pub struct Watched<T> {
    pub answer: T,
    /// For each queue, in order.
    pub is_empty: Vec<bool>,
}

impl Server {
    /// Makes a connection ready for the script, and enters it among the links.
    pub async fn join(mut connection: MultiplexedConnection, endpoint: &Endpoint<'_>) -> Result<Self> {
        if endpoint.database != 0 {
            redis::cmd("SELECT").arg(endpoint.database).exec_async(&mut connection).await.map_err(from_redis)?;
        }
        let name = endpoint.name.replace(|letter: char| !letter.is_ascii_graphic(), "-");
        let mut setup = redis::pipe();
        setup.cmd("CLIENT").arg("SETNAME").arg(name).ignore();
        setup.cmd("CLIENT").arg("TRACKING").arg("ON").arg("OPTIN").ignore();
        setup.cmd("SCRIPT").arg("LOAD").arg(script::WHOLE);
        setup.cmd("SCRIPT").arg("LOAD").arg(script::FOR_PUBLISHING);
        let (whole, publishing): (String, String) = setup.query_async(&mut connection).await.map_err(from_redis)?;

        let link = layout::unique_name();
        // A full Redis refuses this, and must still be drained. The link is then known to be alive only by its beats.
        let is_subscribed = connection.subscribe(&link).await.is_ok();
        let server = Self {
            connection,
            whole_script: whole.into(),
            publishing_script: publishing.into(),
            link: link.into(),
            database: endpoint.database,
        };
        server.call::<()>("join", &json!({ "is_subscribed": is_subscribed })).await?;
        Ok(server)
    }

    /// Runs one of the script's operations.
    pub async fn call<T: FromRedisValue>(&self, operation: &str, request: &(impl Serialize + Sync)) -> Result<T> {
        self.call_with(operation, request, &[]).await
    }

    /// The same, with messages beside the request.
    pub async fn call_with<T: FromRedisValue>(
        &self,
        operation: &str,
        request: &(impl Serialize + Sync),
        payloads: &[&[u8]],
    ) -> Result<T> {
        let mut command = self.command(operation, request)?;
        for payload in payloads {
            command.arg(*payload);
        }
        command.query_async(&mut self.connection.clone()).await.map_err(from_redis)
    }

    /// Runs an operation, and has Redis send a notice when the lists or the consumers of these queues next change.
    ///
    /// The watch is set by plain commands, since older versions of Redis do not track what a script reads.
    pub async fn call_and_watch<T: FromRedisValue>(
        &self,
        operation: &str,
        request: &(impl Serialize + Sync),
        queues: &[&str],
    ) -> Result<Watched<T>> {
        let mut commands = redis::pipe();
        let consumers: Vec<_> = queues.iter().map(|queue| format!("{}{queue}", layout::CONSUMERS_OF)).collect();
        watch(&mut commands, &consumers).ignore();
        commands.add_command(self.command(operation, request)?);
        for queue in queues {
            watch(&mut commands, &layout::lists_of(queue));
        }
        let answers: Vec<Value> = commands.query_async(&mut self.connection.clone()).await.map_err(from_redis)?;
        let mut answers = answers.into_iter();
        let answer =
            T::from_redis_value(answers.next().unwrap_or_default()).map_err(|error| from_redis(error.into()))?;
        Ok(Watched { answer, is_empty: answers.map(|lists| lists == Value::Int(0)).collect() })
    }

    fn command(&self, operation: &str, request: &impl Serialize) -> Result<Cmd> {
        let request = serde_json::to_vec(request).map_err(|error| Error::InvalidInput(error.to_string()))?;
        let script = if operation == "publish" { &self.publishing_script } else { &self.whole_script };
        let mut command = redis::cmd("EVALSHA");
        command.arg(&**script).arg(0).arg(operation).arg(&*self.link).arg(request);
        Ok(command)
    }

    /// The key of every table of bindings. This reads through the whole database, in steps that do not block it.
    pub async fn find_tables(&self) -> Result<Vec<String>> {
        let mut tables = Vec::new();
        let mut cursor = 0;
        loop {
            let mut step = redis::cmd("SCAN");
            step.arg(cursor).arg("MATCH").arg(layout::EVERY_TABLE).arg("COUNT").arg(SCAN_STEP);
            let (next, keys): (u64, Vec<Vec<u8>>) =
                step.query_async(&mut self.connection.clone()).await.map_err(from_redis)?;
            tables.extend(keys.into_iter().filter_map(|key| String::from_utf8(key).ok()));
            if next == 0 {
                return Ok(tables);
            }
            cursor = next;
        }
    }

    /// Starts to hear the channels that match a pattern.
    pub async fn listen(&self, pattern: &str) -> Result<()> {
        self.connection.clone().psubscribe(pattern).await.map_err(from_redis)
    }

    pub async fn stop_listening(&self, pattern: &str) -> Result<()> {
        self.connection.clone().punsubscribe(pattern).await.map_err(from_redis)
    }
}

/// Adds the commands that watch some keys. Their answer is how many of those exist.
fn watch<'a>(commands: &'a mut Pipeline, keys: &[String]) -> &'a mut Pipeline {
    commands.cmd("CLIENT").arg("CACHING").arg("YES").ignore().cmd("EXISTS").arg(keys)
}
