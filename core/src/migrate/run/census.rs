//! What the statistics of channels say about publishes that could still come.
//!
//! A channel remembers a permission until it has been idle, so a fence does not stop one that has published by name
//! and stayed busy. Where no tap would rescue its publish, such a channel must be ruled out or closed.

use std::collections::{BTreeMap, BTreeSet};

use super::state::{Run, STATISTICS_LAG};
use crate::api::{Channel, Connection};
use crate::error::Result;
use crate::migrate::amqp::{Amqp, Publisher};
use crate::migrate::fence;
use crate::migrate::refusal::Refusal;
use crate::migrate::scaffold::{CONNECTION_NAME, is_scaffolding};
use crate::model::Right;
use crate::rules::built_in;
use crate::transport::AsyncTransport;

pub(super) fn connection_of(channel: &Channel) -> Option<&str> {
    channel.connection.as_ref()?.name.as_deref()
}

/// One of a channel's counters of messages. The broker leaves out those that have not moved.
pub(super) fn counter(channel: &Channel, name: &str) -> u64 {
    channel.extra["message_stats"][name].as_u64().unwrap_or_default()
}

/// The clients whose publish by name might be neither refused nor rescued.
#[derive(Default)]
pub(super) struct Doubts {
    /// Those that may remember the right to publish by name.
    pub unseen: Vec<Publisher>,
    /// Those whose permissions come from elsewhere.
    pub unfenced: Vec<Publisher>,
}

impl Doubts {
    pub fn is_empty(&self) -> bool {
        self.unseen.is_empty() && self.unfenced.is_empty()
    }

    pub fn require_none(self) -> Result<(), Refusal> {
        match self {
            Self { unfenced, .. } if !unfenced.is_empty() => Err(Refusal::UnfencedUsers(unfenced)),
            Self { unseen, .. } if !unseen.is_empty() => Err(Refusal::UnseenPublishers(unseen)),
            _ => Ok(()),
        }
    }
}

impl<X: AsyncTransport, A: Amqp> Run<'_, X, A> {
    /// The doubts about the clients that are on these nodes now, once the statistics have caught up with this moment.
    pub async fn doubts(&mut self, nodes: &[String]) -> Result<Doubts> {
        let present: BTreeSet<_> = self.clients_on(nodes).await?.into_iter().map(|own| own.name).collect();
        if present.is_empty() {
            return Ok(Doubts::default());
        }
        self.wait(STATISTICS_LAG).await?;
        let mut doubts = self.doubts_so_far(nodes).await?;
        doubts.unseen.retain(|client| present.contains(&client.connection));
        Ok(doubts)
    }

    /// The doubts that the statistics raise already.
    pub async fn doubts_so_far(&mut self, nodes: &[String]) -> Result<Doubts> {
        let clients = self.clients_on(nodes).await?;
        let permissions = self.admin.permissions().list().await?;
        let may_remember = self.connections_that_may_remember().await?;
        let mut doubts = Doubts::default();
        for Connection { name, user, kind, .. } in clients {
            let client = Publisher { connection: name, user: user.unwrap_or_default() };
            let permission = permissions.iter().find(|own| own.user == client.user);
            match permission.filter(|own| self.stand_in.as_ref() != Some(&own.user)) {
                // A shovel or a federation link connects from inside as nobody, and the plan knows where those publish.
                None if kind.as_deref() == Some("direct") => {}
                None => doubts.unfenced.push(client),
                Some(permission) if !fence::may_allow(permission, Right::Write, built_in::spelt_out("")) => {}
                Some(_) if may_remember.as_ref().is_some_and(|names| !names.contains(&client.connection)) => {}
                Some(_) => doubts.unseen.push(client),
            }
        }
        Ok(doubts)
    }

    /// The connections with a channel that has published and is not idle, if anybody has ever published by name. On a
    /// broker that keeps no such counts, it is `None`.
    async fn connections_that_may_remember(&mut self) -> Result<Option<BTreeSet<String>>> {
        match self.publishes_by_name().await? {
            None => return Ok(None),
            Some(0) => return Ok(Some(BTreeSet::new())),
            Some(_) => {}
        }
        let channels = self.admin.channels().list().await?;
        let busy = channels.iter().filter(|own| counter(own, "publish") > 0 && own.extra["idle_since"].is_null());
        Ok(Some(busy.filter_map(connection_of).map(String::from).collect()))
    }

    /// How many the vhost has ever had, if the broker counts them.
    pub async fn publishes_by_name(&mut self) -> Result<Option<u64>> {
        let overview = self.admin.overview().await?;
        if overview.extra["disable_stats"] == true || overview.extra["rates_mode"] == "none" {
            return Ok(None);
        }
        let default_exchange = self.admin.exchanges().get("").await?;
        Ok(Some(default_exchange.extra["message_stats"]["publish_in"].as_u64().unwrap_or_default()))
    }

    /// The vhost's connections at this moment, without statistics, and without those of couriers.
    pub async fn current_connections(&mut self) -> Result<Vec<Connection>> {
        let mut current = self.admin.connections().list_all_vhosts().disable_stats().await?;
        current.retain(|own| own.vhost.as_deref() == Some(self.admin.vhost_name()));
        current.retain(|own| !own.user.as_deref().is_some_and(is_scaffolding) && !self.closed.contains(&own.name));
        Ok(current)
    }

    async fn clients_on(&mut self, nodes: &[String]) -> Result<Vec<Connection>> {
        if nodes.is_empty() {
            return Ok(Vec::new());
        }
        let mut clients = self.clients().await?;
        clients.retain(|own| own.node.as_ref().is_none_or(|node| nodes.contains(node)));
        Ok(clients)
    }

    /// The vhost's connections at this moment, without those that are known to be migrations'.
    pub async fn clients(&mut self) -> Result<Vec<Connection>> {
        let current = self.current_connections().await?;
        // One of them holds the lock, although its name may not show yet.
        if current.len() <= 1 {
            return Ok(Vec::new());
        }
        let detailed = self.admin.connections().list().await.unwrap_or_default();
        let mut detailed: BTreeMap<_, _> = detailed.into_iter().map(|own| (own.name.clone(), own)).collect();
        let clients = current.into_iter().map(|own| detailed.remove(&own.name).unwrap_or(own));
        Ok(clients.filter(|own| own.user_provided_name.as_deref() != Some(CONNECTION_NAME)).collect())
    }
}
