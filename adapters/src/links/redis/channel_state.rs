//! What a channel and its link's driver both know.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock};

use lagomorph_core::{Error, Result};

use crate::channel::ConsumerId;
use crate::lock::lock;

#[derive(Default)]
pub struct ChannelState {
    ending: OnceLock<Ending>,
    /// The messages that are not settled, by their tags.
    held: Mutex<BTreeMap<u64, Holder>>,
}

/// Why a channel has ended.
pub enum Ending {
    /// What it was asked before is still carried out.
    Closed(Error),
    /// Nothing more is carried out.
    Refused(Error),
}

/// Whose room a message takes up.
#[derive(Clone, Copy)]
pub enum Holder {
    Channel,
    Consumer(ConsumerId),
}

impl ChannelState {
    /// Returns whether the channel was open until now.
    pub fn end(&self, ending: Ending) -> bool {
        self.ending.set(ending).is_ok()
    }

    pub fn ending(&self) -> Option<&Ending> {
        self.ending.get()
    }

    pub fn check_open(&self) -> Result<()> {
        match self.ending() {
            Some(Ending::Closed(error) | Ending::Refused(error)) => Err(error.clone()),
            None => Ok(()),
        }
    }

    pub fn hold(&self, tag: u64, holder: Holder) {
        lock(&self.held).insert(tag, holder);
    }

    pub fn holds(&self, tag: u64) -> bool {
        lock(&self.held).contains_key(&tag)
    }

    /// Returns who held the message, unless it was settled before.
    pub fn let_go(&self, tag: u64) -> Option<Holder> {
        lock(&self.held).remove(&tag)
    }

    pub fn let_go_of_all(&self) -> Vec<u64> {
        std::mem::take(&mut *lock(&self.held)).into_keys().collect()
    }
}
