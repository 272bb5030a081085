//! What `access` says, held against what the broker lets users do.

mod decisions;
mod scene;
mod seen;
mod session;
mod writers;
