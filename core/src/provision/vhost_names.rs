//! Collects the names of the vhosts that some objects are in.

use std::collections::BTreeSet;

#[derive(Default)]
pub(super) struct VhostNames {
    pub all: BTreeSet<String>,
    /// Objects come in long runs of one vhost, so most need no lookup.
    latest: Option<String>,
}

impl VhostNames {
    pub fn insert(&mut self, name: &str) {
        if self.latest.as_deref() != Some(name) {
            self.all.insert(name.into());
            self.latest = Some(name.into());
        }
    }
}
