//! Tests that need a real broker. `tests/live.sh` runs them, one at a time, since a capture sees the whole cluster.

mod access;
#[path = "../support/adapters.rs"]
mod adapters;
mod audit;
mod cable;
mod capture;
mod cluster_members;
mod differential;
mod errors;
mod failover;
mod first_lines;
mod frameworks;
mod imports;
mod link_rights;
mod links;
mod memory;
mod messages;
mod messaging;
mod migrate;
mod monitoring;
mod names;
mod on_call;
mod provision;
mod redis;
mod resources;
mod rights;
mod scaling;
mod sources;
mod status;
mod time;
mod tls;
mod transports;
