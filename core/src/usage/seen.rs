//! The record of what clients were seen doing.

use std::collections::BTreeSet;

use crate::rules::permissions::Activity;

/// What the clients of a broker are doing.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Usage {
    /// Sorted by user, and then by vhost.
    pub presences: Vec<Presence>,
    /// The user who asked lacks the tag `monitoring`, and so was shown only their own connections.
    pub hides_other_users: bool,
}

/// One user's connections to one vhost.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Presence {
    /// The user.
    pub user: String,
    /// The vhost.
    pub vhost: String,
    /// The names of the connections.
    pub connections: BTreeSet<String>,
    /// Those that may do more than was seen. They are too new, or have no channels, or the broker keeps no counts.
    pub opaque_connections: BTreeSet<String>,
    /// What they do, each thing once and in order.
    pub sightings: Vec<Sighting>,
}

/// One thing that a user does.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Sighting {
    /// What it is. The keys of a publish are never known.
    pub activity: Activity,
    /// Unless its `rates_mode` is `detailed`, a broker counts that a channel publishes or polls, but not where. Every
    /// exchange or queue of the vhost that anybody uses in that way is then listed, as uncertain. Those that the user has
    /// no right to can be ruled out.
    pub is_certain: bool,
    /// The connections that do it.
    pub connections: BTreeSet<String>,
}

impl Usage {
    /// The vhosts that a user is connected to.
    pub fn of_user<'a>(&'a self, user: &'a str) -> impl Iterator<Item = &'a Presence> {
        self.presences.iter().filter(move |presence| presence.user == user)
    }
}

impl Presence {
    /// Records that a connection does something. A certain sighting takes the place of an uncertain one.
    pub(super) fn note(&mut self, activity: Activity, is_certain: bool, connection: &str) {
        let position = self.sightings.binary_search_by(|known| known.activity.cmp(&activity)).unwrap_or_else(|free| {
            self.sightings.insert(free, Sighting { activity, is_certain, connections: BTreeSet::new() });
            free
        });
        let sighting = &mut self.sightings[position];
        if is_certain && !sighting.is_certain {
            sighting.is_certain = true;
            sighting.connections.clear();
        }
        if is_certain == sighting.is_certain {
            sighting.connections.insert(connection.into());
        }
    }
}
