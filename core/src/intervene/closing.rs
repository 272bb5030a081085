//! The connections that would be closed, and what goes with them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::Serialize;

use crate::api::{Connection, Consumer, Counted, Depth, count_all};
use crate::client::{Call, Client};
use crate::error::{Error, Result};
use crate::flow::InFlow;
use crate::listing::Reach;
use crate::model::User;
use crate::text;

/// Statistics come every five seconds. Until then, a new consumer is not listed, and a new connection has no details.
const MOST_LOOKS: usize = 12;
const PAUSE: Duration = Duration::from_secs(1);

/// Whose connections to close.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Clients {
    /// Those of a user.
    OfUser(String, Reach),
    /// The one that the broker calls so, or else those to which their clients gave this name.
    Named(String, Reach),
    /// Those that consume from this queue in the client's vhost.
    ConsumersOf(String),
}

/// What closing some connections would do.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Closing {
    /// The connections, by name.
    pub connections: Vec<Closed>,
    /// The exclusive and auto-delete queues that the broker deletes with them, unless they are empty.
    pub deleted_queues: Vec<DeletedQueue>,
}

/// A connection to close. `None` is unknown.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Closed {
    /// The broker's name for it.
    pub name: String,
    /// Its vhost.
    pub vhost: Option<String>,
    /// Who logged in.
    pub user: Option<String>,
    /// The name that its client gave it.
    pub client: Option<String>,
    /// The queues that it consumes from. The messages that it holds go back to them.
    pub consumes: Option<BTreeSet<String>>,
    /// Whether the user who asks may close it. Only an administrator may close another user's.
    pub is_allowed: Option<bool>,
}

/// A queue that goes with a connection.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct DeletedQueue {
    /// Its vhost.
    pub vhost: String,
    /// Its name.
    pub name: String,
    /// The messages that are lost with it, if that is known.
    pub messages: Option<u64>,
}

impl<X> Client<X> {
    /// Finds the connections to [close](crate::api::Connections::close), and changes nothing.
    ///
    /// Where the answer rests on clients that are too new to have statistics, it waits a few seconds for those.
    pub fn plan_closing(&self, clients: Clients) -> Call<X, Closing> {
        self.workflow(|client| async move {
            let mut scene = Scene::read(&client, &clients).await?;
            let newest = BTreeSet::from_iter(scene.unreported().cloned());
            for _ in 1..MOST_LOOKS {
                if scene.settles(&clients, &newest) {
                    break;
                }
                client.sleep(PAUSE).await?;
                scene = Scene::read(&client, &clients).await?;
            }
            let listing = count_all(&client, clients.reach(), &["auto_delete", "exclusive"]).await;
            let queues = client.naming_a_missing_vhost(clients.reach(), listing).await?;
            let chosen = scene.choose(&clients);
            let caller = client.users().current().await.ok();
            match &clients {
                Clients::ConsumersOf(name) if queues.iter().all(|queue| queue.count.name != *name) => {
                    Err(client.no_such_queue(name).await)
                }
                Clients::Named(name, _) if chosen.is_empty() => Err(scene.no_such_connection(name)),
                _ => Ok(scene.closing(&chosen, &temporary_queues(&client, queues).await?, caller.as_ref())),
            }
        })
    }
}

impl Clients {
    fn reach(&self) -> Reach {
        match self {
            Self::OfUser(_, reach) | Self::Named(_, reach) => *reach,
            Self::ConsumersOf(_) => Reach::Vhost,
        }
    }
}

/// The broker's clients at one moment.
struct Scene {
    connections: Vec<Connection>,
    /// A broker that keeps no statistics lists none, and can still close a connection.
    consumers: Option<Vec<Consumer>>,
}

impl Scene {
    async fn read(client: &Client<InFlow>, clients: &Clients) -> Result<Self> {
        let listing = client.connections().list_with_newest(clients.reach()).await;
        let mut connections = client.naming_a_missing_vhost(clients.reach(), listing).await?;
        connections.sort_by(|one, other| one.name.cmp(&other.name));
        let consumers = match clients {
            Clients::ConsumersOf(_) => Some(client.consumers().list().await?),
            _ => client.consumers().list_all_vhosts().await.ok(),
        };
        Ok(Self { connections, consumers })
    }

    fn consumers(&self) -> impl Iterator<Item = &Consumer> {
        self.consumers.iter().flatten()
    }

    /// The names of the connections that have no statistics yet.
    fn unreported(&self) -> impl Iterator<Item = &String> {
        self.connections.iter().filter(|own| own.client_properties.is_none()).map(|own| &own.name)
    }

    /// Whether a later look would find no more of these clients. Only the `newest` of the first look are waited for.
    fn settles(&self, clients: &Clients, newest: &BTreeSet<String>) -> bool {
        let is_known = |own: &Connection| own.client_properties.is_some() || !newest.contains(&own.name);
        let knows_the_newest = self.consumers.is_none() || self.connections.iter().all(is_known);
        match clients {
            Clients::OfUser(..) => self.consumers.is_none() || self.choose(clients).iter().all(|own| is_known(own)),
            Clients::Named(..) => knows_the_newest,
            Clients::ConsumersOf(queue) => {
                let mut of_queue = self.consumers().filter(|consumer| consumer.queue.name == *queue);
                knows_the_newest && of_queue.all(|consumer| connection_of(consumer).is_some())
            }
        }
    }

    fn choose(&self, clients: &Clients) -> Vec<&Connection> {
        let all = self.connections.iter();
        match clients {
            Clients::OfUser(user, _) => all.filter(|connection| connection.user.as_ref() == Some(user)).collect(),
            Clients::Named(name, _) => match all.clone().find(|connection| connection.name == *name) {
                Some(connection) => vec![connection],
                None => all.filter(|connection| client_name(connection) == Some(name)).collect(),
            },
            Clients::ConsumersOf(queue) => {
                let of_queue = self.consumers().filter(|consumer| consumer.queue.name == *queue);
                let names = BTreeSet::from_iter(of_queue.filter_map(connection_of));
                all.filter(|connection| names.contains(connection.name.as_str())).collect()
            }
        }
    }

    fn no_such_connection(&self, name: &str) -> Error {
        let hint = text::did_you_mean(name, self.connections.iter().filter_map(client_name));
        Error::InvalidInput(format!("no connection is named `{name}`. {hint}It may have closed"))
    }

    fn closing(&self, chosen: &[&Connection], queues: &[Temporary], caller: Option<&User>) -> Closing {
        let names = BTreeSet::from_iter(chosen.iter().map(|connection| connection.name.as_str()));
        let mut queues_of = BTreeMap::<&str, BTreeSet<String>>::new();
        let mut loses_every_consumer = BTreeMap::<[&str; 2], bool>::new();
        for consumer in self.consumers() {
            let connection = connection_of(consumer).unwrap_or_default();
            queues_of.entry(connection).or_default().insert(consumer.queue.name.clone());
            let queue = [consumer.queue.vhost.as_deref().unwrap_or_default(), &consumer.queue.name];
            *loses_every_consumer.entry(queue).or_insert(true) &= names.contains(connection);
        }

        let mut closing = Closing::default();
        for Temporary { queue, lifetime } in queues {
            let is_deleted = match lifetime {
                Lifetime::OfConnection(owner) => names.contains(owner.as_str()),
                Lifetime::OfConsumers => loses_every_consumer.get(&[queue.vhost.as_str(), &queue.name]) == Some(&true),
            };
            if is_deleted {
                closing.deleted_queues.push(queue.clone());
            }
        }
        for connection in chosen {
            let consumes = queues_of.remove(connection.name.as_str()).unwrap_or_default();
            closing.connections.push(Closed {
                name: connection.name.clone(),
                vhost: connection.vhost.clone(),
                user: connection.user.clone(),
                client: client_name(connection).map(String::from),
                consumes: (self.consumers.is_some() && connection.client_properties.is_some()).then_some(consumes),
                is_allowed: caller.and_then(|caller| may_close(caller, connection)),
            });
        }
        closing
    }
}

/// A queue that may hold messages, and does not outlast its clients.
struct Temporary {
    queue: DeletedQueue,
    lifetime: Lifetime,
}

enum Lifetime {
    OfConnection(String),
    OfConsumers,
}

async fn temporary_queues(client: &Client<InFlow>, queues: Vec<Counted>) -> Result<Vec<Temporary>> {
    let mut temporary = Vec::new();
    for Counted { count, totals, .. } in queues {
        let queue = DeletedQueue { messages: count.depth.map(Depth::total), vhost: count.vhost, name: count.name };
        let Some(flags) = totals.filter(|_| queue.messages != Some(0)) else { continue };
        if flags.exclusive == Some(true) {
            // The listing does not name an owner. Few exclusive queues hold messages, so few are asked for.
            let whole = client.vhost(&queue.vhost).queues().get(&queue.name).optional().await?;
            if let Some(owner) = whole.as_ref().and_then(|whole| whole.extra["owner_pid_details"]["name"].as_str()) {
                temporary.push(Temporary { queue, lifetime: Lifetime::OfConnection(owner.into()) });
            }
        } else if flags.auto_delete == Some(true) {
            temporary.push(Temporary { queue, lifetime: Lifetime::OfConsumers });
        }
    }
    Ok(temporary)
}

fn may_close(caller: &User, connection: &Connection) -> Option<bool> {
    Some(caller.is_administrator() || *connection.user.as_ref()? == caller.name)
}

fn connection_of(consumer: &Consumer) -> Option<&str> {
    consumer.channel.as_ref()?.connection_name.as_deref()
}

fn client_name(connection: &Connection) -> Option<&str> {
    connection.client_properties.as_ref()?.get("connection_name")?.as_str()
}
