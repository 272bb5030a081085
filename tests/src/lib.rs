//! What the test suites share.

pub mod bench;
pub mod estate;
pub mod live;
pub mod manual;
pub mod mutate;
pub mod process;
pub mod relay;
pub mod scenarios;
pub mod server;

/// Compiles the Rust in the READMEs and the manual.
#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
#[doc = include_str!("../../core/README.md")]
#[doc = include_str!("../../analysis/README.md")]
#[doc = include_str!("../../adapters/README.md")]
#[doc = include_str!("../../docs/client.md")]
#[doc = include_str!("../../docs/runtimes.md")]
#[doc = include_str!("../../docs/provisioning.md")]
#[doc = include_str!("../../docs/sources.md")]
#[doc = include_str!("../../docs/clusters.md")]
#[doc = include_str!("../../docs/migrating.md")]
#[doc = include_str!("../../docs/scaling.md")]
#[doc = include_str!("../../docs/messaging.md")]
#[doc = include_str!("../../docs/services.md")]
#[doc = include_str!("../../docs/memory.md")]
#[doc = include_str!("../../docs/redis.md")]
#[doc = include_str!("../../docs/dead-letters.md")]
#[doc = include_str!("../../docs/saving-messages.md")]
#[doc = include_str!("../../docs/secrets.md")]
#[doc = include_str!("../../docs/contributing.md")]
struct Manual;
