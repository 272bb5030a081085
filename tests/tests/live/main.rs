//! Tests that need a real broker. `tests/live.sh` runs them, one at a time, since a capture sees the whole cluster.

mod audit;
mod capture;
mod differential;
mod errors;
mod imports;
mod resources;
mod tls;
