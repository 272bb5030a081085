//! Reaching one of a cluster's nodes.

use std::sync::atomic::Ordering;

use lagomorph_core::Result;
use lagomorph_core::error::{AmqpErrorKind, Error};

use super::call::within;
use super::config::Config;
use super::errors::explained;
use crate::channel::{Link, Options};

/// Tries each node once, from the one that answered last. A refusal ends that, since every node would give it.
pub(super) async fn reach_a_node(config: &Config) -> Result<Box<dyn Link>> {
    let options = options_now(config).await?;
    let count = config.nodes.len();
    // A node that is silent must leave time for the others.
    let share = config.timeout / u32::try_from(count).unwrap_or(u32::MAX);
    let first = config.preferred.load(Ordering::Relaxed);
    let mut reasons = Vec::new();
    let mut kind = AmqpErrorKind::Timeout;
    for (place, node) in config.nodes.iter().enumerate().cycle().skip(first).take(count) {
        // This is stored before the attempt, so that a caller who gives up half way does not undo the progress.
        config.preferred.store(place, Ordering::Relaxed);
        tracing::debug!(address = node.address(), vhost = options.vhost, "connecting");
        let patience = node.connection_timeout().map_or(share, |own| own.min(share));
        let outcome = within(patience, node.open(&options)).await;
        match outcome.map_err(|error| explained(error, node.address())) {
            Err(Error::Amqp(error)) if matches!(error.kind, AmqpErrorKind::Connection | AmqpErrorKind::Timeout) => {
                if error.kind == AmqpErrorKind::Connection {
                    kind = error.kind;
                }
                reasons.push(error.reason);
            }
            outcome => return outcome,
        }
    }
    Err(kind.because(reasons.join("; ")))
}

async fn options_now(config: &Config) -> Result<Options> {
    let mut options = config.options.clone();
    if let Some(source) = config.password_source.clone() {
        options.login.password = within(config.timeout, smol::unblock(move || source())).await?;
    }
    Ok(options)
}
