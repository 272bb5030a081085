//! Tests that need a real broker. `tests/live.sh` runs them, one at a time, since a capture sees the whole cluster.

#[path = "../support/adapters.rs"]
mod adapters;
mod audit;
mod capture;
mod cluster_members;
mod differential;
mod errors;
mod failover;
mod imports;
mod monitoring;
mod links;
mod messages;
mod names;
mod access;
mod resources;
mod tls;
