//! The management API's resources: a handle with the calls, and the models that they send and return.
//!
//! A handle's `list` covers the client's vhost, and `list_all_vhosts` every vhost that the user may see.
//! A model that names a vhost is sent there, and one that names none goes to the client's vhost.
//!
//! Models keep what they do not know in `extra`. A statistic that the broker did not send is `None`, never 0.

mod bindings;
mod cluster;
mod definitions;
mod exchanges;
mod fields;
mod limits;
mod new_queue;
mod parameters;
mod permissions;
mod policies;
mod queue_type;
mod queues;
mod users;
mod vhosts;

pub use bindings::{Binding, Bindings, DestinationType};
pub use cluster::{ObjectTotals, Overview};
pub use definitions::Definitions;
pub use exchanges::{Exchange, ExchangeDefinition, ExchangeType, Exchanges};
pub use fields::Fields;
pub use limits::{VhostLimit, VhostLimitSet, VhostLimits};
pub use new_queue::{Classic, HoldsMessages, NewQueue, Overflow, Quorum, Stream};
pub use parameters::{GlobalParameter, GlobalParameters, Parameter, Parameters};
pub use permissions::{Permission, Permissions, TopicPermission, TopicPermissions};
pub use policies::{AppliedPolicy, ApplyTo, Policies, Policy};
pub use queue_type::QueueType;
pub use queues::{Queue, QueueDefinition, Queues};
pub use users::{User, Users};
pub use vhosts::{Vhost, Vhosts};
