//! The patterns by which permissions are kept to some names, and the names that they are held against.

use lagomorph_core::model::{Permission, Right, Subject};
use lagomorph_core::rules::built_in::spelt_out;

use super::context::Context;
use super::violation::Blame;
use crate::text::{self, Groups};
use crate::topology::{Node, Topology, VhostId};

/// One pattern of a permission, which may stand for several of its rights.
pub(super) struct Scope<'a> {
    pub permission: &'a Permission,
    pub pattern: &'a str,
    pub rights: Vec<Right>,
}

impl Scope<'_> {
    pub fn blame(&self, blame: &mut Blame<'_>) {
        blame.about([Subject::user(&self.permission.user), Subject::vhost(self.permission.vhost_name())]);
        blame.at(self.permission.origin.place, &[self.rights[0].name()]);
    }

    /// Such as "the pattern `a` for `read` and `write` of user `u`".
    pub fn in_words(&self) -> String {
        let rights = text::list(self.rights.iter().map(|right| right.name()));
        format!("the pattern `{}` for {rights} of user `{}`", self.pattern, self.permission.user)
    }
}

/// The patterns that allow neither everything nor nothing, and that `is_wanted` picks, by vhost.
pub(super) fn scopes<'a>(cx: &Context<'a>, is_wanted: impl Fn(&str) -> bool) -> Groups<VhostId, Scope<'a>> {
    let mut by_vhost = Groups::default();
    for permission in cx.cluster().own(cx.topology.permissions()) {
        let Some(&vhost) = cx.cluster().vhost_ids.get(permission.vhost_name()) else { continue };
        let mut by_pattern = Groups::default();
        for right in Right::ALL.into_iter().filter(|&right| !permission.allows_everything(right)) {
            by_pattern.entry(permission.pattern(right)).or_default().push(right);
        }
        for (pattern, rights) in by_pattern {
            if !matches!(pattern, "" | "^$") && !text::is_placeholder(pattern) && is_wanted(pattern) {
                by_vhost.entry(vhost).or_default().push(Scope { permission, pattern, rights });
            }
        }
    }
    by_vhost
}

/// A queue or an exchange, under the name by which its rights are checked.
pub(super) struct Named<'a> {
    pub node: Node,
    pub name: &'a str,
}

/// The queues and exchanges of a vhost, in no order.
pub(super) fn objects(topology: &Topology, vhost: VhostId) -> impl Iterator<Item = Named<'_>> {
    let vhost = &topology.vhosts[vhost];
    let queues = vhost.queues.values().filter(|&&id| topology[id].is_listed());
    let exchanges = vhost.exchanges.values().filter(|&&id| topology[id].presence.exists());
    let queues = queues.map(|&id| Named { node: Node::Queue(id), name: topology[id].name() });
    queues.chain(exchanges.map(|&id| Named { node: Node::Exchange(id), name: spelt_out(topology[id].name()) }))
}
