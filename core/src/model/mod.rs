//! What a broker is made of. There is one model: readers make it, and clients, plans and analyses take it as it is.
//!
//! [`Definitions`] holds all that a definitions file can, and serialises as one. Each object has an [`Origin`], which can
//! say which cluster it is in and which entry of a file it was read from. [`api`](crate::api) re-exports these types beside
//! the calls that send them.
//!
//! ```
//! use lagomorph_core::model::{Binding, Definitions, QueueDefinition};
//!
//! let mut definitions = Definitions::default();
//! definitions.queues.push(QueueDefinition::new("invoices"));
//! definitions.bindings.push(Binding::to_queue("amq.topic", "invoices").routing_key("order.*.paid"));
//!
//! let in_europe = definitions.in_cluster("eu");
//! assert_eq!(in_europe.queues[0].origin.cluster.as_deref(), Some("eu"));
//! ```

mod binding;
mod definitions;
mod exchange;
mod fields;
mod gap;
mod id;
mod link_users;
mod origin;
mod parameter;
mod permission;
mod policy;
mod queue;
mod subject;
mod user;
mod vhost;

pub use binding::{Binding, DestinationType};
pub use definitions::{Definitions, Placement};
pub use exchange::{ExchangeDefinition, ExchangeType};
pub use fields::Fields;
pub use gap::Gap;
pub use id::{ObjectId, ObjectKind, Qualifier, Route};
pub use link_users::LinkUsers;
pub use origin::{ClusterName, DEFAULT_VHOST, Origin, Place, Section};
pub use parameter::{GlobalParameter, Parameter};
pub use permission::{Permission, Right, TopicPermission};
pub use policy::{AppliedPolicy, ApplyTo, Policy};
pub use queue::{QueueDefinition, QueueType};
pub use subject::{Subject, SubjectKind};
pub use user::User;
pub use vhost::Vhost;
