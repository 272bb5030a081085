//! The parts of definitions that a broker in memory does not run.

use std::fmt;

/// Something in definitions that would act on messages or clients in RabbitMQ, and does not in memory.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum LeftOut {
    /// A shovel, a federation upstream, a vhost's limits or a plugin's parameter. It does nothing.
    #[non_exhaustive]
    Parameter {
        /// Its vhost.
        vhost: String,
        /// Such as `shovel`.
        component: String,
        /// Its name.
        name: String,
    },
    /// An exchange of a plugin's type. Publishing a message that reaches it fails.
    #[non_exhaustive]
    Exchange {
        /// Its vhost.
        vhost: String,
        /// Its name.
        name: String,
    },
    /// A stream, or a queue of a plugin's type. It collects messages for a test to look at, and consuming it fails.
    #[non_exhaustive]
    Queue {
        /// Its vhost.
        vhost: String,
        /// Its name.
        name: String,
    },
    /// Users and their permissions. Any login is taken, and may do anything.
    Permissions,
}

impl fmt::Display for LeftOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Parameter { vhost, component, name } => {
                write!(f, "the {} {name:?} in vhost {vhost:?} does nothing", component.escape_debug())
            }
            Self::Exchange { vhost, name } => {
                write!(f, "the exchange {name:?} in vhost {vhost:?} has a plugin's type, and refuses messages")
            }
            Self::Queue { vhost, name } => {
                write!(f, "the queue {name:?} in vhost {vhost:?} is neither classic nor quorum, and cannot be consumed")
            }
            Self::Permissions => f.write_str("logins and permissions are not checked"),
        }
    }
}
