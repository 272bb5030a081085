//! The kinds of object that make a table.

use std::fmt;

use super::columns::{self, Column};
use crate::error::{Error, Result};
use crate::text;

/// What a [`Table`](super::Table) lists.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// Queues and streams, with the depths that their leaders report.
    Queues,
    /// Exchanges.
    Exchanges,
    /// Bindings, without those of the default exchange.
    Bindings,
    /// Consumers.
    Consumers,
    /// Client connections.
    Connections,
    /// AMQP 0-9-1 channels.
    Channels,
    /// Policies and operator policies.
    Policies,
    /// Shovels, with their states.
    Shovels,
    /// Users.
    Users,
    /// Each user's permission in each vhost.
    Permissions,
    /// Vhosts.
    Vhosts,
    /// The cluster's nodes.
    Nodes,
}

impl Kind {
    /// Every kind.
    pub const ALL: &[Self] = &[
        Self::Queues,
        Self::Exchanges,
        Self::Bindings,
        Self::Consumers,
        Self::Connections,
        Self::Channels,
        Self::Policies,
        Self::Shovels,
        Self::Users,
        Self::Permissions,
        Self::Vhosts,
        Self::Nodes,
    ];

    /// Its name, such as `queues`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Queues => "queues",
            Self::Exchanges => "exchanges",
            Self::Bindings => "bindings",
            Self::Consumers => "consumers",
            Self::Connections => "connections",
            Self::Channels => "channels",
            Self::Policies => "policies",
            Self::Shovels => "shovels",
            Self::Users => "users",
            Self::Permissions => "permissions",
            Self::Vhosts => "vhosts",
            Self::Nodes => "nodes",
        }
    }

    /// Its columns, the most telling first.
    pub fn columns(self) -> &'static [Column] {
        match self {
            Self::Queues => columns::QUEUES,
            Self::Exchanges => columns::EXCHANGES,
            Self::Bindings => columns::BINDINGS,
            Self::Consumers => columns::CONSUMERS,
            Self::Connections => columns::CONNECTIONS,
            Self::Channels => columns::CHANNELS,
            Self::Policies => columns::POLICIES,
            Self::Shovels => columns::SHOVELS,
            Self::Users => columns::USERS,
            Self::Permissions => columns::PERMISSIONS,
            Self::Vhosts => columns::VHOSTS,
            Self::Nodes => columns::NODES,
        }
    }

    /// The column that has this name or heading, in any case.
    pub fn column(self, wanted: &str) -> Result<&'static Column> {
        let columns = self.columns();
        let is_it = |column: &&Column| [column.name, column.heading].iter().any(|own| own.eq_ignore_ascii_case(wanted));
        columns.iter().find(is_it).ok_or_else(|| {
            let names = Vec::from_iter(columns.iter().map(|column| column.name));
            let hint = text::did_you_mean(wanted, names.iter().copied());
            Error::InvalidInput(format!("{self} have no column `{wanted}`. {hint}They have {}", names.join(", ")))
        })
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
