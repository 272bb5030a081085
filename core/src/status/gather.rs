//! The workflow that takes the readings. It goes from the listings that are always needed to those that explain them.

use std::collections::HashSet;

use super::newcomers::count_consumers;
use super::queue::{self, QueueVitals};
use super::traffic::{Churn, VhostTraffic};
use super::vitals::{Blind, Part, Vitals};
use super::{links, sampling};
use crate::api::{Exchange, HealthCheck};
use crate::capture::exported_exchange;
use crate::client::{Call, Client};
use crate::error::{ApiErrorKind, Result};
use crate::flow::InFlow;
use crate::listing::Listing;
use crate::operation::Operation;
use crate::rules::keys;

/// No live rule matches headers, so the arguments are left out.
const BINDING_COLUMNS: &str = "vhost,source,destination,destination_type,routing_key";

impl<X> Client<X> {
    /// The live statistics of the client's vhost, and of the nodes. A `monitoring` user can read them.
    pub fn vitals(&self) -> Call<X, Vitals> {
        let vhost = self.vhost_name().to_owned();
        self.workflow(|client| gather(client, Some(vhost)))
    }

    /// The same for every vhost that the user may see.
    pub fn vitals_all_vhosts(&self) -> Call<X, Vitals> {
        self.workflow(|client| gather(client, None))
    }
}

async fn gather(client: Client<InFlow>, vhost: Option<String>) -> Result<Vitals> {
    let vitals = Vitals::new(vhost, client.overview().await?);
    let mut reader = Reader { client, vitals };
    reader.read_queues().await?;
    reader.read_new_consumers().await?;
    reader.read_history().await?;
    reader.read_nodes().await?;
    reader.read_vhosts().await?;
    reader.read_routes().await?;
    reader.read_clients().await?;
    reader.read_publishers().await?;
    links::add_to(&reader.client, &mut reader.vitals).await?;
    Ok(reader.vitals)
}

struct Reader {
    client: Client<InFlow>,
    vitals: Vitals,
}

impl Reader {
    /// Chooses between the request for one vhost and that for all.
    fn in_scope<T>(&self, of_one_vhost: T, of_all: T) -> T {
        if self.vitals.vhost.is_some() { of_one_vhost } else { of_all }
    }

    fn exchanges(&self) -> Listing<InFlow, Exchange> {
        self.in_scope(self.client.exchanges().list(), self.client.exchanges().list_all_vhosts())
    }

    async fn read_queues(&mut self) -> Result<()> {
        let queues = self.client.queues();
        let mut listing = self.in_scope(queues.list_with_own_vhost(), queues.list_all_vhosts()).columns(queue::COLUMNS);
        if !self.vitals.has_statistics() {
            listing = listing.totals();
        }
        for now in listing.in_one_response().await? {
            if self.vitals.vhost.is_none() || now.vhost == self.vitals.vhost {
                self.vitals.queues.push(QueueVitals { now, history: None });
            }
        }
        Ok(())
    }

    /// A queue's count of consumers trails by seconds. The listing of consumers, and their total, know sooner.
    async fn read_new_consumers(&mut self) -> Result<()> {
        let queues = &self.vitals.queues;
        let counted: u64 = queues.iter().filter_map(|queue| queue.now.consumers).sum();
        let total = self.vitals.overview.object_totals.as_ref().and_then(|totals| totals.consumers);
        if total == Some(counted) || !queues.iter().any(QueueVitals::seems_unconsumed) {
            return Ok(());
        }
        self.read_consumers().await?;
        let unconsumed = self.vitals.queues.iter_mut().filter(|queue| queue.seems_unconsumed());
        count_consumers(unconsumed, &self.vitals.consumers);
        Ok(())
    }

    async fn read_consumers(&mut self) -> Result<()> {
        if self.vitals.consumers.is_empty() && !self.vitals.lacks(Part::Clients) {
            let listing = self.in_scope(self.client.consumers().list(), self.client.consumers().list_all_vhosts());
            let outcome = listing.await;
            self.vitals.consumers = self.vitals.or_blind(Part::Clients, outcome)?;
        }
        Ok(())
    }

    async fn read_history(&mut self) -> Result<()> {
        if self.vitals.has_statistics() {
            let outcome = sampling::add_histories(&self.client, &mut self.vitals.queues).await;
            let left_without = self.vitals.or_blind(Part::History, outcome)?;
            if left_without > 0 {
                self.vitals.blind.push(Blind::NoHistory(left_without));
            }
        }
        Ok(())
    }

    async fn read_nodes(&mut self) -> Result<()> {
        match self.client.nodes().list().await {
            Err(error) if error.api_kind() == Some(ApiErrorKind::Forbidden) => {
                self.vitals.blind.push(Blind::NotMonitoring);
            }
            outcome => self.vitals.nodes = self.vitals.or_blind(Part::Nodes, outcome)?,
        }
        // The check answers at once, and even without statistics. A node's own figures trail by seconds.
        let alarms = self.client.health().alarms().await.map(|check| match check {
            HealthCheck::Passed(_) => Vec::new(),
            HealthCheck::Failed(failure) => failure.alarms,
        });
        self.vitals.alarms = self.vitals.or_blind(Part::Alarms, alarms)?;
        Ok(())
    }

    async fn read_vhosts(&mut self) -> Result<()> {
        let outcome = VhostTraffic::list(&self.client).await;
        let mut traffic = self.vitals.or_blind(Part::Traffic, outcome)?;
        if let Some(vhost) = &self.vitals.vhost {
            traffic.retain(|own| own.vhost == *vhost);
        }
        self.vitals.traffic = traffic;
        Ok(())
    }

    async fn read_routes(&mut self) -> Result<()> {
        let outcome = self.exchanges().disable_stats().in_one_response().await;
        let exchanges = self.vitals.or_blind(Part::Routes, outcome)?;
        // Every vhost has built-in exchanges, so one that shows none is closed to this user.
        let open: HashSet<_> = exchanges.iter().filter_map(|exchange| exchange.vhost.as_ref()).collect();
        let vhosts = self.vitals.traffic.iter().map(|traffic| &traffic.vhost);
        let closed: Vec<_> = vhosts.filter(|vhost| !open.contains(vhost)).cloned().collect();
        if !closed.is_empty() && !self.vitals.lacks(Part::Routes) {
            self.vitals.blind.push(Blind::ClosedVhosts(closed));
        }
        self.vitals.routes.exchanges = exchanges.into_iter().filter_map(exported_exchange).collect();

        let queues = &self.vitals.queues;
        let has_dead_letter_routes = queues.iter().any(|queue| queue.mentions(keys::DEAD_LETTER_EXCHANGE));
        if has_dead_letter_routes && queues.iter().any(QueueVitals::has_idle_messages) {
            let route =
                self.in_scope(Operation::get(["bindings", self.client.vhost_name()]), Operation::get(["bindings"]));
            let outcome = self.client.list(route.query("columns", BINDING_COLUMNS)).await;
            self.vitals.routes.bindings = self.vitals.or_blind(Part::Routes, outcome)?;
            self.vitals.routes.bindings.retain(|binding| !binding.source.is_empty());
        }
        Ok(())
    }

    async fn read_clients(&mut self) -> Result<()> {
        if self.vitals.queues.iter().any(|queue| queue.history.is_some() && queue.now.consumers > Some(0)) {
            self.read_consumers().await?;
        }
        if !self.vitals.alarms.is_empty() && self.vitals.has_statistics() {
            let listing = self.in_scope(self.client.connections().list(), self.client.connections().list_all_vhosts());
            let outcome = listing.columns(["state", "user", "peer_host"]).in_one_response().await;
            self.vitals.connections = self.vitals.or_blind(Part::Clients, outcome)?;
        }
        Ok(())
    }

    async fn read_publishers(&mut self) -> Result<()> {
        let is_dropping = self.vitals.traffic.iter().any(|traffic| traffic.dropped.growth() > 0);
        if is_dropping || self.vitals.churn.is_some_and(Churn::is_notable) {
            let listing = self.in_scope(self.client.channels().list(), self.client.channels().list_all_vhosts());
            let outcome = listing.columns(["user", "message_stats"]).in_one_response().await;
            self.vitals.channels = self.vitals.or_blind(Part::Traffic, outcome)?;
        }
        if is_dropping {
            let outcome = self.exchanges().columns(["message_stats"]).in_one_response().await;
            self.vitals.exchanges = self.vitals.or_blind(Part::Traffic, outcome)?;
        }
        Ok(())
    }
}
