//! The readings of one moment, and what could not be read.

use super::down_link::DownLink;
use super::queue::QueueVitals;
use super::traffic::{Churn, VhostTraffic};
use crate::api::{Alarm, Channel, Connection, Consumer, Exchange, Node, Overview};
use crate::error::{Error, Result};
use crate::model::Definitions;

/// A broker's live statistics, with as much of its topology as it takes to read them.
///
/// The costly listings are fetched only when the others give a reason. Each field says when.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Vitals {
    /// The one vhost that was read, if not all were.
    pub vhost: Option<String>,
    /// What the node that answered says about the cluster.
    pub overview: Overview,
    /// Every node.
    pub nodes: Vec<Node>,
    /// The alarms in effect.
    pub alarms: Vec<Alarm>,
    /// Every queue and stream.
    pub queues: Vec<QueueVitals>,
    /// The exchanges and the shovels, without logins. It has the bindings too, if dead letters may be waiting.
    pub routes: Definitions,
    /// The shovels and federation links that are not running.
    pub down_links: Vec<DownLink>,
    /// What is published to each vhost.
    pub traffic: Vec<VhostTraffic>,
    /// How fast the whole cluster's connections and channels come and go.
    pub churn: Option<Churn>,
    /// The consumers, if some queue that has any is in doubt, or one that seems to have none may just have got one.
    pub consumers: Vec<Consumer>,
    /// The connections, during an alarm.
    pub connections: Vec<Connection>,
    /// The channels with their rates, if publishes are dropped or channels come and go.
    pub channels: Vec<Channel>,
    /// The exchanges with their rates, if publishes are dropped.
    pub exchanges: Vec<Exchange>,
    /// What is unknown, and must not be taken for nothing.
    pub blind: Vec<Blind>,
}

/// Why some or all of a part of the [`Vitals`] is unknown.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Blind {
    /// The broker's metrics collector is disabled.
    NoStatistics,
    /// The broker's `rates_mode` is `none`.
    NoRates,
    /// The user lacks the `monitoring` tag, and sees neither the nodes nor other users' traffic.
    NotMonitoring,
    /// The user has no permissions in these vhosts.
    ClosedVhosts(Vec<String>),
    /// This many queues are in doubt, and their history was not read.
    NoHistory(usize),
    /// This plugin reports on links that the broker may have, and is not enabled.
    NoPlugin(&'static str),
    /// The broker leaves out a shovel that cannot start, and the user may not read which shovels there should be.
    UnlistedShovels,
    /// The broker refused a request, or failed at it.
    Failed {
        /// What was asked for.
        part: Part,
        /// The broker's answer.
        reason: String,
    },
}

/// The parts of the [`Vitals`] that can be missing by themselves.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Part {
    /// The nodes.
    Nodes,
    /// The alarms.
    Alarms,
    /// The exchanges and bindings.
    Routes,
    /// The samples of the queues that are in doubt.
    History,
    /// The shovels and federation links.
    Links,
    /// The rates of vhosts, channels and exchanges.
    Traffic,
    /// The consumers and connections, which only add names to what is known.
    Clients,
}

impl Vitals {
    pub(super) fn new(vhost: Option<String>, overview: Overview) -> Self {
        let mut blind = Vec::new();
        if overview.extra["disable_stats"] == true {
            blind.push(Blind::NoStatistics);
        } else if overview.extra["rates_mode"] == "none" {
            blind.push(Blind::NoRates);
        }
        Self {
            vhost,
            churn: Churn::of(&overview),
            overview,
            nodes: Vec::new(),
            alarms: Vec::new(),
            queues: Vec::new(),
            routes: Definitions::default(),
            down_links: Vec::new(),
            traffic: Vec::new(),
            consumers: Vec::new(),
            connections: Vec::new(),
            channels: Vec::new(),
            exchanges: Vec::new(),
            blind,
        }
    }

    /// Whether the broker collects statistics.
    pub fn has_statistics(&self) -> bool {
        !self.blind.contains(&Blind::NoStatistics)
    }

    /// Whether it counts what is published, delivered and acknowledged.
    pub fn has_rates(&self) -> bool {
        self.has_statistics() && !self.blind.contains(&Blind::NoRates)
    }

    /// Whether a request for this part was refused or failed.
    pub fn lacks(&self, wanted: Part) -> bool {
        self.blind.iter().any(|blind| matches!(blind, Blind::Failed { part, .. } if *part == wanted))
    }

    /// A broker in trouble fails at some requests, and the rest is still worth having. One that is gone is an error.
    pub(super) fn or_blind<T: Default>(&mut self, part: Part, outcome: Result<T>) -> Result<T> {
        match outcome {
            Err(Error::Api(error)) => {
                self.blind.push(Blind::Failed { part, reason: error.to_string() });
                Ok(T::default())
            }
            outcome => outcome,
        }
    }
}
