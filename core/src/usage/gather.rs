//! The workflow that looks at the clients. It asks for a listing only if an earlier one gives reason to.

use std::collections::{BTreeMap, HashMap};

use serde_json::Value;

use super::seen::{Presence, Usage};
use crate::api::{Channel, Consumer};
use crate::client::{Call, Client};
use crate::error::{ApiErrorKind, Result};
use crate::flow::InFlow;
use crate::model::DestinationType;
use crate::rules::permissions::Activity;

/// Where a channel publishes takes a request of its own, so that is asked of only so many.
const MOST_CHANNELS_IN_DETAIL: usize = 100;

/// The counters of `basic.get`, which channels and queues both have.
const POLLS: [&str; 3] = ["get", "get_no_ack", "get_empty"];

impl<X> Client<X> {
    /// What the clients of every vhost are seen doing. It takes the tag `monitoring` to see those of other users.
    ///
    /// It makes at most nine requests, and up to a hundred more on a broker whose `rates_mode` is `detailed`.
    pub fn usage(&self) -> Call<X, Usage> {
        self.workflow(gather)
    }
}

async fn gather(client: Client<InFlow>) -> Result<Usage> {
    let tags = client.users().current().await?.tags;
    let hides_other_users = !tags.iter().any(|tag| tag == "monitoring" || tag == "administrator");
    let overview = client.overview().await?;
    let mut watcher = Watcher { client, presences: BTreeMap::new() };
    watcher.read_connections().await?;
    if overview.extra["disable_stats"] != true && !watcher.presences.is_empty() {
        watcher.read_consumers().await?;
        if overview.extra["rates_mode"] != "none" {
            watcher.read_channels(overview.extra["rates_mode"] == "detailed").await?;
        }
    }
    Ok(Usage { presences: watcher.presences.into_values().collect(), hides_other_users })
}

/// One connection, with its user and its vhost.
struct Actor {
    user: String,
    vhost: String,
    connection: String,
}

impl Actor {
    fn of_channel(channel: &Channel) -> Option<Self> {
        let connection = channel.connection.as_ref()?.name.clone()?;
        Some(Self { user: channel.user.clone()?, vhost: channel.vhost.clone()?, connection })
    }

    fn of_consumer(consumer: &Consumer) -> Option<Self> {
        let channel = consumer.channel.as_ref()?;
        let connection = channel.connection_name.clone()?;
        Some(Self { user: channel.user.clone()?, vhost: consumer.queue.vhost.clone()?, connection })
    }
}

struct Watcher {
    client: Client<InFlow>,
    /// By user and vhost.
    presences: BTreeMap<(String, String), Presence>,
}

impl Watcher {
    /// Statistics outlast a connection by some seconds, so only one that is still open has a presence.
    fn presence(&mut self, actor: &Actor) -> Option<&mut Presence> {
        let presence = self.presences.get_mut(&(actor.user.clone(), actor.vhost.clone()))?;
        presence.connections.contains(&actor.connection).then_some(presence)
    }

    fn note(&mut self, actor: &Actor, activity: Activity, is_certain: bool) {
        if let Some(presence) = self.presence(actor) {
            presence.note(activity, is_certain, &actor.connection);
        }
    }

    async fn read_connections(&mut self) -> Result<()> {
        for connection in self.client.connections().list_all_vhosts().disable_stats().in_one_response().await? {
            let (Some(user), Some(vhost)) = (connection.user, connection.vhost) else { continue };
            let entry = self.presences.entry((user.clone(), vhost.clone()));
            let presence = entry.or_insert_with(|| Presence { user, vhost, ..Presence::default() });
            presence.opaque_connections.insert(connection.name.clone());
            presence.connections.insert(connection.name);
        }
        Ok(())
    }

    async fn read_consumers(&mut self) -> Result<()> {
        let mut by_queue = HashMap::new();
        for consumer in self.client.consumers().list_all_vhosts().await? {
            let Some(actor) = Actor::of_consumer(&consumer) else { continue };
            self.note(&actor, Activity::Consume { queue: consumer.queue.name.clone() }, true);
            by_queue.insert((actor.vhost.clone(), consumer.queue.name), actor);
        }
        if by_queue.is_empty() { Ok(()) } else { self.read_exclusive_queues(by_queue).await }
    }

    /// Only the connection that declared an exclusive queue can bind it or consume from it.
    async fn read_exclusive_queues(&mut self, mut consumers: HashMap<(String, String), Actor>) -> Result<()> {
        let listing = self.client.queues().list_all_vhosts().disable_stats().columns(["exclusive", "arguments"]);
        let mut owners = HashMap::new();
        for queue in listing.in_one_response().await?.into_iter().filter(|queue| queue.exclusive == Some(true)) {
            let id = (queue.vhost.unwrap_or_default(), queue.name.clone());
            if let Some(owner) = consumers.remove(&id) {
                self.note(&owner, Activity::declare_queue(&queue.name, &queue.arguments), true);
                owners.insert(id, owner);
            }
        }
        if owners.is_empty() {
            return Ok(());
        }
        for binding in self.client.bindings().list_all_vhosts().await? {
            if binding.destination_type == DestinationType::Queue
                && !binding.source.is_empty()
                && let Some(owner) = owners.get(&(binding.vhost_name().to_owned(), binding.destination.clone()))
            {
                self.note(owner, Activity::bind(&binding), true);
            }
        }
        Ok(())
    }

    async fn read_channels(&mut self, has_details: bool) -> Result<()> {
        let listing = self.client.channels().list_all_vhosts().columns(["user", "connection_details", "message_stats"]);
        let mut details_left = if has_details { MOST_CHANNELS_IN_DETAIL } else { 0 };
        let (mut publishers, mut pollers) = (Vec::new(), Vec::new());
        for channel in listing.in_one_response().await? {
            let Some(actor) = Actor::of_channel(&channel) else { continue };
            let Some(presence) = self.presence(&actor) else { continue };
            presence.opaque_connections.remove(&actor.connection);
            if has_counted(&channel.extra["message_stats"], &POLLS) {
                pollers.extend(Actor::of_channel(&channel));
            }
            if !has_counted(&channel.extra["message_stats"], &["publish"]) {
                continue;
            }
            let exchanges = if details_left > 0 { self.exchanges_of(&channel).await? } else { Vec::new() };
            details_left = details_left.saturating_sub(1);
            if exchanges.is_empty() {
                publishers.push(actor);
                continue;
            }
            for exchange in exchanges {
                self.note(&actor, Activity::Publish { exchange, keys: Vec::new() }, true);
            }
        }
        self.guess_exchanges(&publishers).await?;
        self.guess_queues(&pollers).await
    }

    async fn exchanges_of(&self, channel: &Channel) -> Result<Vec<String>> {
        let detailed = match self.client.channels().get(&channel.name).await {
            Err(error) if error.api_kind() == Some(ApiErrorKind::NotFound) => return Ok(Vec::new()),
            outcome => outcome?,
        };
        let publishes = detailed.extra["publishes"].as_array().into_iter().flatten();
        Ok(publishes.filter_map(|entry| entry["exchange"]["name"].as_str().map(String::from)).collect())
    }

    async fn guess_exchanges(&mut self, publishers: &[Actor]) -> Result<()> {
        if publishers.is_empty() {
            return Ok(());
        }
        let mut used = self.client.exchanges().list_all_vhosts().columns(["message_stats"]).in_one_response().await?;
        used.retain(|exchange| has_counted(&exchange.extra["message_stats"], &["publish_in"]));
        for actor in publishers {
            let candidates = used.iter().filter(|exchange| exchange.vhost.as_ref() == Some(&actor.vhost));
            let publish = |name: &String| Activity::Publish { exchange: name.clone(), keys: Vec::new() };
            self.note_one_of(actor, candidates.map(|exchange| publish(&exchange.name)).collect());
        }
        Ok(())
    }

    async fn guess_queues(&mut self, pollers: &[Actor]) -> Result<()> {
        if pollers.is_empty() {
            return Ok(());
        }
        let mut used = self.client.queues().list_all_vhosts().columns(["message_stats"]).in_one_response().await?;
        used.retain(|queue| {
            let counters = queue.message_stats.as_ref().map(|stats| &stats.extra);
            counters.is_some_and(|counters| POLLS.iter().any(|name| counters[*name].as_u64() > Some(0)))
        });
        for actor in pollers {
            let candidates = used.iter().filter(|queue| queue.vhost.as_ref() == Some(&actor.vhost));
            self.note_one_of(actor, candidates.map(|queue| Activity::Consume { queue: queue.name.clone() }).collect());
        }
        Ok(())
    }

    /// Records that a connection does at least one of these things. With none, the counts have not caught up with it.
    fn note_one_of(&mut self, actor: &Actor, candidates: Vec<Activity>) {
        let Some(presence) = self.presence(actor) else { return };
        if candidates.is_empty() {
            presence.opaque_connections.insert(actor.connection.clone());
        }
        let is_certain = candidates.len() == 1;
        for activity in candidates {
            presence.note(activity, is_certain, &actor.connection);
        }
    }
}

fn has_counted(message_stats: &Value, counters: &[&str]) -> bool {
    counters.iter().any(|counter| message_stats[*counter].as_u64() > Some(0))
}
