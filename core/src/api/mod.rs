//! The management API's resources: a handle with the calls, and the models that they send and return.
//!
//! A handle's `list` covers the client's vhost, and `list_all_vhosts` every vhost that the user may see.
//! A model that names no vhost goes to the client's vhost. One that names a vhost is sent there, unless the client is
//! a [view](crate::Client::vhost) of another, which is an error.
//!
//! `declare` creates what is absent and fails on a difference, whereas `put` creates or replaces.
//!
//! Models keep what they do not know in `extra`. A statistic that the broker did not send is `None`, never 0.

mod absence;
mod auth;
mod bindings;
mod channels;
mod cluster;
mod connections;
mod consumers;
mod definitions;
mod exchanges;
mod features;
mod federation;
mod health;
mod limits;
mod messages;
mod new_queue;
mod nodes;
mod non_ascii;
mod parameters;
mod permissions;
mod policies;
mod policy_settings;
mod queue_counts;
mod queue_page;
mod queues;
mod quorum;
mod shovels;
mod statistics;
mod streams;
mod user_limits;
mod users;
mod vhosts;

pub use auth::{Auth, AuthAttempts, AuthSettings};
pub use bindings::Bindings;
pub use channels::{Channel, Channels, ConnectionDetails};
pub use cluster::{Extension, Listener, ObjectTotals, Overview, QueueTotals};
pub use connections::{Connection, Connections, Session};
pub use consumers::{ChannelDetails, Consumer, Consumers, QueueName};
pub use exchanges::{Exchange, Exchanges};
pub use features::{DeprecatedFeature, FeatureFlag, Features};
pub use federation::{Federation, FederationLink, Upstream};
pub use health::{Alarm, Health, HealthCheck, HealthFailure};
pub use limits::{VhostLimit, VhostLimitSet, VhostLimits};
pub use messages::{AfterFetch, Message, NewMessage};
pub(crate) use new_queue::whole;
pub use new_queue::{Classic, HoldsMessages, NewQueue, Overflow, Quorum, Stream};
pub use nodes::{MemoryUse, Node, Nodes};
pub use parameters::{GlobalParameters, Parameters};
pub use permissions::{Permissions, TopicPermissions};
pub use policies::Policies;
pub use policy_settings::PolicySettings;
pub use queue_counts::QueueCount;
pub(crate) use queue_counts::{Counted, QueueId, count_all};
pub use queues::{DeleteIf, Queue, Queues};
pub use quorum::{GrowStrategy, QuorumMember, QuorumQueues};
pub use shovels::{Shovel, ShovelAck, ShovelDestination, ShovelProtocol, ShovelSource, ShovelStatus, Shovels};
pub use statistics::{Depth, MessageStats, Rate};
pub use streams::{NewSuperStream, StreamConsumer, StreamPublisher, StreamTracking, Streams};
pub use user_limits::{UserLimit, UserLimitSet, UserLimits};
pub use users::Users;
pub use vhosts::Vhosts;

pub use crate::model::{
    AppliedPolicy, ApplyTo, Binding, Definitions, DestinationType, ExchangeDefinition, ExchangeType, Fields,
    GlobalParameter, Parameter, Permission, Policy, QueueDefinition, QueueType, TopicPermission, User, Vhost,
};
