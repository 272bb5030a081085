//! The users of a topology, and their rights in each vhost.

use std::cell::OnceCell;
use std::slice;

use lagomorph_core::Version;
use lagomorph_core::error::{TopologyError, TopologyErrorKind};
use lagomorph_core::model::{DEFAULT_VHOST, Permission, Subject, TopicPermission, User};
use lagomorph_core::rules::permissions::Grants;

use super::caveat::Caveat;
use super::principal::Principal;
use crate::text::{self, Map, did_you_mean};
use crate::topology::{Cluster, Topology, VhostId};

/// One user in one vhost.
pub(super) struct Account<'a> {
    pub principal: Principal,
    pub vhost: VhostId,
    pub version: Version,
    pub permission: &'a Permission,
    pub topic_permissions: Vec<&'a TopicPermission>,
    pub grants: Grants,
}

/// Reads the patterns of a vhost when it is first asked about.
pub(super) struct Directory<'a> {
    topology: &'a Topology,
    /// By vhost.
    entries: Vec<Entries<'a>>,
}

#[derive(Default)]
struct Entries<'a> {
    permissions: Vec<&'a Permission>,
    /// By user.
    topic_permissions: Map<&'a str, Vec<&'a TopicPermission>>,
    accounts: OnceCell<Vec<Account<'a>>>,
}

impl<'a> Directory<'a> {
    pub fn new(topology: &'a Topology) -> Self {
        let mut entries = Vec::from_iter(topology.vhosts.iter().map(|_| Entries::default()));
        for permission in topology.permissions() {
            if let Some(&vhost) = topology.owner(&permission.origin).vhost_ids.get(permission.vhost_name()) {
                entries[vhost].permissions.push(permission);
            }
        }
        for topic in topology.topic_permissions() {
            if let Some(&vhost) = topology.owner(&topic.origin).vhost_ids.get(topic.vhost_name()) {
                entries[vhost].topic_permissions.entry(&topic.user).or_default().push(topic);
            }
        }
        Self { topology, entries }
    }

    /// The users who may enter a vhost, in name order.
    pub fn accounts(&self, vhost: VhostId) -> &[Account<'a>] {
        let entries = &self.entries[vhost];
        entries.accounts.get_or_init(|| {
            let mut accounts = Vec::from_iter(entries.permissions.iter().map(|&own| self.read(vhost, own)));
            accounts.sort_by(|one, other| one.principal.cmp(&other.principal));
            accounts
        })
    }

    /// One of those.
    pub fn account(&self, vhost: VhostId, user: &str) -> Option<Account<'a>> {
        let permission = self.entries[vhost].permissions.iter().find(|own| own.user == user)?;
        Some(self.read(vhost, permission))
    }

    /// A user's topic permissions, which they may have without a permission.
    pub fn topic_permissions(&self, vhost: VhostId, user: &str) -> Vec<&'a TopicPermission> {
        let mut own = self.entries[vhost].topic_permissions.get(user).cloned().unwrap_or_default();
        own.sort_by_key(|topic| &topic.exchange);
        own
    }

    fn read(&self, vhost: VhostId, permission: &'a Permission) -> Account<'a> {
        let version = self.version(vhost);
        let topic_permissions = self.topic_permissions(vhost, &permission.user);
        let grants = Grants::new(version, permission, topic_permissions.iter().copied());
        let principal = self.principal(vhost, &permission.user);
        Account { principal, vhost, version, permission, topic_permissions, grants }
    }

    pub fn version(&self, vhost: VhostId) -> Version {
        self.topology.cluster_of(vhost).rules_version
    }

    /// The user of this name in the cluster of a vhost.
    pub fn principal(&self, vhost: VhostId, user: &str) -> Principal {
        Principal { user: user.into(), cluster: self.topology.cluster_of(vhost).name().map(Into::into) }
    }

    /// The users of the cluster of a vhost.
    pub fn users(&self, vhost: VhostId) -> &'a [User] {
        self.topology.cluster_of(vhost).own(self.topology.users())
    }

    /// Everybody whom a cluster has as a user, or names in a permission. Some come twice.
    fn names_in(&self, cluster: &Cluster) -> impl Iterator<Item = &'a str> + use<'a> {
        let users = cluster.own(self.topology.users()).iter().map(|user| user.name.as_str());
        users.chain(cluster.own(self.topology.permissions()).iter().map(|permission| permission.user.as_str()))
    }

    /// The same for all clusters.
    pub fn everybody(&self) -> Vec<Principal> {
        let mut everybody = Vec::new();
        for cluster in &self.topology.clusters {
            let principal = |user: &str| Principal { user: user.into(), cluster: cluster.name().map(Into::into) };
            everybody.extend(self.names_in(cluster).map(principal));
        }
        everybody
    }

    /// The vhosts of the same cluster, in name order.
    pub fn vhosts_beside(&self, vhost: VhostId) -> impl Iterator<Item = VhostId> {
        self.topology.cluster_of(vhost).vhost_ids.values().copied()
    }

    fn lacks(&self, section: &str, vhost: VhostId) -> bool {
        self.topology.gap_in(section, vhost).is_some()
    }

    fn place(&self, vhost: VhostId) -> Subject {
        Subject::vhost(&self.topology.vhosts[vhost].name).in_cluster(self.topology.cluster_of(vhost).name())
    }

    /// Whether the source says nothing of who may enter a vhost. A file without a single user is taken to leave them out.
    pub fn is_silent_on(&self, vhost: VhostId) -> bool {
        let names_nobody = self.names_in(self.topology.cluster_of(vhost)).next().is_none();
        names_nobody || self.lacks("permissions", vhost) && self.entries[vhost].permissions.is_empty()
    }

    /// Whether there may be permissions in a vhost that the source does not show.
    pub fn is_partial_on(&self, vhost: VhostId) -> bool {
        self.is_silent_on(vhost) || self.lacks("permissions", vhost)
    }

    /// Whether there may be topic permissions that it does not show.
    pub fn hides_topics_of(&self, vhost: VhostId) -> bool {
        self.lacks("topic_permissions", vhost)
    }

    /// What the source lacks about the users of a vhost.
    pub fn caveat(&self, vhost: VhostId) -> Option<Caveat> {
        if self.is_partial_on(vhost) {
            return Some(Caveat::UnseenPermissions(self.place(vhost)));
        }
        self.hides_topics_of(vhost).then(|| Caveat::UnseenTopicPermissions(self.place(vhost)))
    }

    /// Fails if the source shows the users of a vhost's cluster, and this is none of them.
    pub fn require_user(&self, vhost: VhostId, name: &str) -> Result<(), TopologyError> {
        let known = || self.names_in(self.topology.cluster_of(vhost));
        if self.is_silent_on(vhost) || self.lacks("users", vhost) || known().any(|own| own == name) {
            return Ok(());
        }
        Err(no_user(name, known()))
    }

    /// The vhost of this name in the user's cluster, or with `None` any vhost of that cluster.
    pub fn find_home_of(&self, user: &str, vhost: Option<&str>) -> Result<VhostId, TopologyError> {
        let cluster = self.find_cluster_of(user)?;
        let name = vhost.or(cluster.vhosts().next()).unwrap_or(DEFAULT_VHOST);
        self.topology.find_vhost_among(slice::from_ref(cluster), name)
    }

    fn find_cluster_of(&self, user: &str) -> Result<&'a Cluster, TopologyError> {
        if let Some(only) = self.topology.only_in_view() {
            return Ok(only);
        }
        let clusters = self.topology.in_view();
        let having = Vec::from_iter(clusters.iter().filter(|own| self.names_in(own).any(|name| name == user)));
        match having[..] {
            [only] => Ok(only),
            [] => Err(no_user(user, clusters.iter().flat_map(|own| self.names_in(own)))),
            _ => {
                let names = text::list(having.iter().filter_map(|own| own.name()));
                let message = format!("the clusters {names} each have a user `{user}`");
                Err(TopologyError::new(TopologyErrorKind::SeveralClusters, message))
            }
        }
    }

    pub fn is_administrator(&self, vhost: VhostId, name: &str) -> bool {
        self.users(vhost).iter().any(|user| user.name == name && user.is_administrator())
    }
}

fn no_user<'n>(name: &str, known: impl Iterator<Item = &'n str>) -> TopologyError {
    let hint = did_you_mean(name, known);
    let message =
        format!("there is no user `{name}` among the broker's own, and those from LDAP or OAuth are not known. {hint}");
    TopologyError::new(TopologyErrorKind::Analysis, message.trim_end())
}
