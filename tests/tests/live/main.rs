//! Tests that need a real broker. `tests/live.sh` runs them, one at a time, since a capture sees the whole cluster.

mod capture;
mod errors;
mod resources;
mod tls;
