//! The narrowest permissions that cover what a user is seen doing.

use lagomorph_core::error::TopologyError;
use lagomorph_core::model::Right;
use lagomorph_core::rules::permissions::{Activity, Need, pattern_for};
use lagomorph_core::usage::{Presence, Sighting, Usage};
use serde::Serialize;

use super::decision::in_words;
use super::directory::{Account, Directory};
use super::snippet::{Snippet, blank_permission};
use crate::topology::Topology;

/// What a user does at one moment, and the permissions that cover just that.
///
/// It is only what was seen. It lacks what clients do as they start, such as declaring, and whatever they do seldom.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Narrowest {
    /// How many connections the user has.
    pub connections: usize,
    /// How many of them may do more than was seen.
    pub opaque_connections: usize,
    /// What they do.
    pub activities: Vec<Observed>,
    /// A permission for each vhost in which something was seen. Topic permissions stay, since keys cannot be seen.
    pub snippet: Snippet,
}

/// One thing that a user is seen doing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Observed {
    /// Where.
    pub vhost: String,
    /// What. It serialises in words.
    #[serde(serialize_with = "in_words")]
    pub activity: Activity,
    /// False if the broker's counts leave open whether it is this user who does it.
    pub is_certain: bool,
}

impl Topology {
    /// Narrows a user's permissions to what the same broker's [`Usage`] shows: in one vhost, or with `None` in all.
    pub fn narrowest(&self, user: &str, vhost: Option<&str>, usage: &Usage) -> Result<Narrowest, TopologyError> {
        let directory = Directory::new(self);
        let home = directory.find_home_of(user, vhost)?;
        let mut narrowest = Narrowest::default();
        for presence in usage.of_user(user).filter(|own| vhost.is_none_or(|name| own.vhost == name)) {
            let id = directory.vhosts_beside(home).find(|&id| self.vhosts[id].name == presence.vhost);
            narrowest.add(presence, id.and_then(|id| directory.account(id, user)).as_ref());
        }
        Ok(narrowest)
    }
}

impl Narrowest {
    fn add(&mut self, presence: &Presence, account: Option<&Account<'_>>) {
        self.connections += presence.connections.len();
        self.opaque_connections += presence.opaque_connections.len();
        // What the user has no right to do is somebody else's doing.
        let may_be_theirs = |sighting: &&Sighting| {
            sighting.is_certain
                || account.is_none_or(|own| own.grants.allows_all(&sighting.activity.needs()) != Some(false))
        };
        let mut needs: Vec<Need> = Vec::new();
        for Sighting { activity, is_certain, .. } in presence.sightings.iter().filter(may_be_theirs) {
            needs.extend(activity.needs());
            let vhost = presence.vhost.clone();
            self.activities.push(Observed { vhost, activity: activity.clone(), is_certain: *is_certain });
        }
        if needs.is_empty() {
            return;
        }
        let mut permission = blank_permission(&presence.user, &presence.vhost);
        for right in Right::ALL {
            let resources = needs.iter().filter(|need| need.right == right).map(|need| &need.resource);
            *permission.pattern_mut(right) = pattern_for(resources);
        }
        self.snippet.permissions.push(permission);
    }
}
