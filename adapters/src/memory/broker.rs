//! The handle through which a test controls a broker in memory.

use std::fmt;
use std::time::Duration;

use lagomorph_core::Result;
use lagomorph_core::error::AmqpErrorKind;
use lagomorph_core::model::Definitions;

use super::queue_state::QueueState;
use super::reading::definitions_in;
use crate::amqp::{self, Call, Config, Connection, within};
use crate::links::memory::{LeftOut, MemoryNode};

/// How long [`Broker::wait_for`] waits, in real time.
const PATIENCE: Duration = Duration::from_secs(10);

/// A broker in this process, seen from one of its vhosts. Clones share it. [The module](super) has an example.
///
/// Its clock, its outages and its definitions are those of the whole broker. Its URL and its queues are the vhost's.
#[derive(Clone)]
pub struct Broker(MemoryNode);

impl Broker {
    /// Starts an empty broker that no other test can meet, in the vhost `/`.
    ///
    /// It is freed with its last handle, [`Config`] and connection.
    pub fn new() -> Self {
        Self(MemoryNode::private())
    }

    /// The same with these definitions [imported](Self::import).
    pub fn from_definitions(definitions: &Definitions) -> Result<Self> {
        let broker = Self::new();
        broker.import(definitions)?;
        Ok(broker)
    }

    /// The same from the text of a definitions file, or of a [capture](lagomorph_core::Capture).
    pub fn from_json(text: &str) -> Result<Self> {
        Self::from_definitions(&definitions_in(text)?)
    }

    /// The broker and the vhost that connections to this URL meet in, such as `memory://`.
    pub fn at(url: &str) -> Result<Self> {
        MemoryNode::new(url.trim()).map(Self)
    }

    /// The same broker, seen from another vhost.
    #[must_use]
    pub fn vhost(&self, name: &str) -> Self {
        let mut node = self.0.clone();
        node.vhost = name.into();
        Self(node)
    }

    /// The URL that leads here, for code that takes one.
    pub fn url(&self) -> String {
        self.0.url()
    }

    /// Connects to that URL. For other settings, give it to [`Config::new`].
    pub fn connect(&self) -> Call<'static, Connection> {
        let config = Config::new(&self.url());
        Call::new(async move { amqp::connect(config?).await })
    }

    /// Adds vhosts, policies, operator policies, exchanges, queues and bindings. What names no vhost goes to this one.
    ///
    /// As in RabbitMQ, a queue or an exchange that exists stays as it is, a policy is replaced, and an error keeps what
    /// came before it. From now on, a connection to a vhost that the broker lacks is refused.
    pub fn import(&self, definitions: &Definitions) -> Result<()> {
        self.0.host.import(definitions, &self.0.vhost)
    }

    /// The same from the text of a definitions file, or of a [capture](lagomorph_core::Capture).
    pub fn import_json(&self, text: &str) -> Result<()> {
        self.import(&definitions_in(text)?)
    }

    /// What its definitions hold that it does not run, such as shovels. Each was also logged as a warning.
    pub fn left_out(&self) -> Vec<LeftOut> {
        self.0.host.change_all(|server, _| server.left_out.clone())
    }

    /// Moves its clock forward. When this returns, all that fell due has happened, in order.
    ///
    /// No client has its turn meanwhile, and a client's own timeouts and backoffs go by real time.
    pub fn advance(&self, by: Duration) {
        self.0.host.change_all(|_, clock| clock.advance(by));
    }

    /// Stops its clock, so that only [`advance`](Self::advance) moves it, however slowly a test runs.
    pub fn stop_clock(&self) {
        self.0.host.change_all(|_, clock| clock.stop());
    }

    /// Lets its clock run by itself again.
    pub fn start_clock(&self) {
        self.0.host.change_all(|_, clock| clock.start());
    }

    /// The names of the vhost's queues, in order.
    pub fn queue_names(&self) -> Vec<String> {
        self.0.host.look(&self.0.vhost, |vhost| vhost.queue_names()).unwrap_or_default()
    }

    /// Looks into a queue. One that is missing is an [error](lagomorph_core::Error::is_not_found).
    pub fn queue(&self, name: &str) -> Result<QueueState> {
        let MemoryNode { host, vhost, .. } = &self.0;
        let missing = || AmqpErrorKind::NotFound.because(format_args!("there is no queue {name:?} in vhost {vhost:?}"));
        host.look(vhost, |vhost| vhost.contents_of(name)).flatten().map(QueueState::new).ok_or_else(missing)
    }

    /// Waits until a queue exists and passes a test, and returns what passed. It gives up after ten real seconds.
    ///
    /// It looks after each change, but may miss a state that the next change ends at once.
    pub fn wait_for<'a>(
        &'a self,
        queue: &'a str,
        mut is_reached: impl FnMut(&QueueState) -> bool + Send + 'a,
    ) -> Call<'a, QueueState> {
        let watch = async move {
            loop {
                let change = self.0.host.next_change();
                match self.queue(queue) {
                    Ok(state) if is_reached(&state) => return Ok(state),
                    _ => change.await,
                }
            }
        };
        Call::new(async move { within(PATIENCE, watch).await.map_err(|_| self.not_reached(queue)) })
    }

    fn not_reached(&self, queue: &str) -> lagomorph_core::Error {
        let found = match self.queue(queue) {
            Ok(QueueState { ready, held, consumers, .. }) => {
                format!("its counts are: ready {}, held {}, consumers {consumers}", ready.len(), held.len())
            }
            Err(_) => "it does not exist".into(),
        };
        AmqpErrorKind::Timeout.because(format_args!("waited {PATIENCE:?} for the queue {queue:?}, and {found}"))
    }

    /// How many connections the vhost has.
    pub fn connections(&self) -> usize {
        self.0.host.look(&self.0.vhost, |vhost| vhost.connection_count()).unwrap_or(0)
    }

    /// Breaks every connection, as a network would. What they held goes back, and their exclusive queues go.
    pub fn cut_connections(&self) {
        self.0.host.change_all(|server, _| server.cut_connections());
    }

    /// Cuts every connection, and takes no new one until it [goes online](Self::go_online). Its clock runs on.
    pub fn go_offline(&self) {
        self.0.host.change_all(|server, _| {
            server.is_offline = true;
            server.cut_connections();
        });
    }

    /// Takes connections again.
    pub fn go_online(&self) {
        self.0.host.change_all(|server, _| server.is_offline = false);
    }
}

impl Default for Broker {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Broker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Broker").field(&self.url()).finish()
    }
}
