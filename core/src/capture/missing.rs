//! Collects what the user who takes a capture may not read.

use std::collections::BTreeSet;

use crate::api::{Exchange, Vhost};
use crate::error::{ApiErrorKind, Error, Result};
use crate::model::Gap;

/// The sections that a listing leaves out, without a word, for a vhost in which the user has no permissions.
const PER_VHOST: [&str; 6] = ["queues", "exchanges", "bindings", "policies", "operator_policies", "parameters"];

/// Sets a missing permission, as the broker's reason, apart from the failures that end a capture.
pub(crate) fn permitted<T>(outcome: Result<T>) -> Result<Result<T, String>> {
    match outcome {
        Err(Error::Api(error)) if error.kind == ApiErrorKind::Forbidden => Ok(Err(error.reason)),
        outcome => outcome.map(Ok),
    }
}

/// What could not be read so far.
#[derive(Default)]
pub(super) struct Gaps(pub Vec<Gap>);

impl Gaps {
    pub fn read<T>(&mut self, section: &str, listing: Result<Vec<T>>) -> Result<Vec<T>> {
        Ok(permitted(listing)?.unwrap_or_else(|reason| {
            self.note(section, &reason);
            Vec::new()
        }))
    }

    pub fn lacks(&self, section: &str) -> bool {
        self.0.iter().any(|missing| missing.section == section && missing.vhost.is_none())
    }

    pub fn note(&mut self, section: &str, reason: &str) {
        if !self.lacks(section) {
            self.0.push(Gap { section: section.into(), reason: reason.into(), vhost: None, cluster: None });
        }
    }

    /// Every vhost has built-in exchanges, so one that shows none is closed to this user.
    pub fn note_closed_vhosts(&mut self, vhosts: &[Vhost], exchanges: &[Exchange]) {
        let open: BTreeSet<_> = exchanges.iter().filter_map(|exchange| exchange.vhost.as_ref()).collect();
        let sections: Vec<_> = PER_VHOST.into_iter().filter(|section| !self.lacks(section)).collect();
        for vhost in vhosts.iter().filter(|vhost| !open.contains(&vhost.name)) {
            for &section in &sections {
                let reason = "the user has no permissions in this vhost".into();
                self.0.push(Gap { section: section.into(), reason, vhost: Some(vhost.name.clone()), cluster: None });
            }
        }
    }
}
