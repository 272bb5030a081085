//! The transport for `redis://`, which stores messages as Python's kombu does.
//!
//! A link is one connection and one thread, the [`driver`]. Channels hand it their publishes and settlements, and it
//! sends all that have gathered in one call of the Lua [`script`]. Declarations go to the script directly.

mod channel;
mod channel_state;
mod consumers;
mod driver;
mod envelope;
mod errors;
mod fanout;
mod headers;
mod layout;
mod link;
mod link_state;
mod node;
mod order;
mod pattern;
mod publisher;
mod restore;
mod routes;
mod script;
mod server;
mod settings;
mod socket;
mod support;
mod topology;

pub use node::RedisNode;
