//! A whole broker: its vhosts, and whether it can be reached.

use std::collections::BTreeMap;

use lagomorph_core::Result;
use lagomorph_core::error::AmqpErrorKind as Kind;
use lagomorph_core::text::list;

use super::ids::Moment;
use super::left_out::LeftOut;
use super::vhost::Vhost;

#[derive(Default)]
pub struct Server {
    pub vhosts: BTreeMap<String, Vhost>,
    /// Whether it has only the vhosts that definitions have given it. Until then, connecting to one makes it.
    pub(super) has_definitions: bool,
    pub is_offline: bool,
    /// What its definitions hold that it does not run.
    pub left_out: Vec<LeftOut>,
}

impl Server {
    /// The vhost that a client asks for, if it can connect to that.
    pub fn admit_to(&mut self, vhost: &str, now: Moment) -> Result<&mut Vhost> {
        if self.is_offline {
            return Err(Kind::Connection.because("the broker is offline"));
        }
        // An empty vhost in place of the intended one would let a test pass that tests nothing.
        if self.has_definitions && !self.vhosts.contains_key(vhost) {
            let known = list(self.vhosts.keys().map(|name| name.escape_debug()));
            return Err(
                Kind::AccessRefused.because(format_args!("the definitions have no vhost {vhost:?}, only {known}"))
            );
        }
        Ok(self.vhost_or_new(vhost, now))
    }

    pub(super) fn vhost_or_new(&mut self, name: &str, now: Moment) -> &mut Vhost {
        self.vhosts.entry(name.into()).or_insert_with(|| Vhost::new(now))
    }

    /// Does all that has fallen due in any vhost, and returns the next deadline.
    pub fn catch_up(&mut self, now: Moment) -> Option<Moment> {
        for vhost in self.vhosts.values_mut() {
            vhost.catch_up(now);
        }
        self.vhosts.values().filter_map(Vhost::next_deadline).min()
    }

    pub fn cut_connections(&mut self) {
        for vhost in self.vhosts.values_mut() {
            vhost.disconnect_all("the connection was cut");
        }
    }
}
