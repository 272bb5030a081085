//! All that one user may do in one vhost.

use std::collections::BTreeMap;

use super::grant::{Grant, escape};
use super::need::{Need, Resource};
use crate::Version;
use crate::model::{Permission, Right, TopicPermission};
use crate::rules::versions::escapes_variables;

/// A user's permission and topic permissions in one vhost. A user who has no permission there cannot even connect.
#[derive(Debug)]
pub struct Grants {
    configure: Grant,
    write: Grant,
    read: Grant,
    /// By exchange.
    topics: BTreeMap<String, TopicGrants>,
}

#[derive(Debug)]
struct TopicGrants {
    write: Grant,
    read: Grant,
}

impl Grants {
    /// Reads a permission, with those of the topic permissions that are of the same user and vhost.
    pub fn new<'a>(
        version: Version,
        permission: &Permission,
        topic_permissions: impl IntoIterator<Item = &'a TopicPermission>,
    ) -> Self {
        let mut topics = BTreeMap::new();
        for topic in topic_permissions {
            if topic.user == permission.user && topic.vhost_name() == permission.vhost_name() {
                let grant = |pattern| Grant::new(&with_variables(pattern, topic, version));
                let grants = TopicGrants { write: grant(&topic.write), read: grant(&topic.read) };
                topics.insert(topic.exchange.clone(), grants);
            }
        }
        Self {
            configure: Grant::new(&permission.configure),
            write: Grant::new(&permission.write),
            read: Grant::new(&permission.read),
            topics,
        }
    }

    /// The pattern for a right on queues and exchanges.
    pub fn on_names(&self, right: Right) -> &Grant {
        match right {
            Right::Configure => &self.configure,
            Right::Write => &self.write,
            Right::Read => &self.read,
        }
    }

    /// The pattern for a right on the keys of a topic exchange, with its variables filled in. With none, any key will do.
    pub fn on_keys(&self, right: Right, exchange: &str) -> Option<&Grant> {
        let topic = self.topics.get(exchange)?;
        match right {
            Right::Configure => None,
            Right::Write => Some(&topic.write),
            Right::Read => Some(&topic.read),
        }
    }

    /// The pattern that decides a need, if one does.
    pub fn deciding(&self, need: &Need) -> Option<&Grant> {
        match &need.resource {
            Resource::Topic { exchange, .. } => self.on_keys(need.right, exchange),
            _ => Some(self.on_names(need.right)),
        }
    }

    /// Whether the user has a right. `None` if its pattern cannot be evaluated.
    pub fn allows(&self, need: &Need) -> Option<bool> {
        self.deciding(need).map_or(Some(true), |grant| grant.covers_resource(&need.resource))
    }

    /// Whether the user has all of these rights. One that is surely lacking outweighs any that are unknown.
    pub fn allows_all<'a>(&self, needs: impl IntoIterator<Item = &'a Need>) -> Option<bool> {
        let mut verdict = Some(true);
        for need in needs {
            match self.allows(need) {
                Some(true) => {}
                Some(false) => return Some(false),
                None => verdict = None,
            }
        }
        verdict
    }
}

/// Only topic permissions have variables. In any other pattern, `{username}` is plain text.
fn with_variables(pattern: &str, topic: &TopicPermission, version: Version) -> String {
    let value = |text: &str| if escapes_variables(version) { escape(text) } else { text.to_owned() };
    pattern.replace("{username}", &value(&topic.user)).replace("{vhost}", &value(topic.vhost_name()))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::rules::permissions::Activity;

    const OLD: Version = Version::new(3, 13, 7);
    const NEW: Version = Version::new(4, 2, 5);

    #[rstest]
    #[case::the_users_own_key("^{username}$", &["a.b"], true, true)]
    #[case::a_dot_in_the_name("^{username}$", &["axb"], true, false)]
    #[case::a_key_in_a_header("^a", &["a", "b"], true, false)]
    #[case::the_empty_key("", &[""], true, true)]
    #[case::any_other_key("", &["a"], false, false)]
    fn topic_permissions_differ_by_version(
        #[case] pattern: &str,
        #[case] keys: &[&str],
        #[case] on_old: bool,
        #[case] on_new: bool,
    ) {
        let topics = [TopicPermission::new("a.b", "events").write(pattern), TopicPermission::new("other", "events")];
        let keys = keys.iter().map(|key| key.to_string()).collect();
        let publish = Activity::Publish { exchange: "events".into(), keys };
        let verdict = |version| {
            Grants::new(version, &Permission::unrestricted("a.b"), &topics).allows_all(&publish.topic_needs(version))
        };
        assert_eq!([verdict(OLD), verdict(NEW)], [Some(on_old), Some(on_new)]);
    }
}
