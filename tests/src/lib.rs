//! What the test suites share.

pub mod live;
pub mod scenarios;
pub mod server;
