//! The brokers of this process, by the names in their URLs.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

use lagomorph_core::{Error, Result};

use super::host::Host;
use crate::lock::lock;

/// Starts the name of a broker that a test has made for itself.
const PRIVATE: &str = "private-";

/// A broker that a URL has brought about stays, so that a later connection finds what an earlier one has left.
static SHARED: Mutex<BTreeMap<String, Arc<Host>>> = Mutex::new(BTreeMap::new());
/// A private broker lasts only as long as somebody has it.
static PRIVATE_HOSTS: Mutex<BTreeMap<String, Weak<Host>>> = Mutex::new(BTreeMap::new());

/// Gives a broker a name that no other has had.
pub fn register_private(host: &Arc<Host>) -> String {
    static MADE: AtomicU64 = AtomicU64::new(1);
    let name = format!("{PRIVATE}{}", MADE.fetch_add(1, Ordering::Relaxed));
    let mut hosts = lock(&PRIVATE_HOSTS);
    hosts.retain(|_, host| host.strong_count() > 0);
    hosts.insert(name.clone(), Arc::downgrade(host));
    name
}

/// The broker of this name. A shared one is started when it is first named.
pub fn host_named(name: &str) -> Result<Arc<Host>> {
    if !name.starts_with(PRIVATE) {
        return Ok(lock(&SHARED).entry(name.into()).or_insert_with(Host::new).clone());
    }
    lock(&PRIVATE_HOSTS).get(name).and_then(Weak::upgrade).ok_or_else(|| {
        Error::InvalidInput(format!(
            "there is no broker at memory://{name}; such a name is a `memory::Broker`'s, and ends when that is dropped"
        ))
    })
}
