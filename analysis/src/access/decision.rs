//! Whether the broker lets a user do one thing, and if not, what would.

use lagomorph_core::error::TopologyError;
use lagomorph_core::model::{Permission, Right, TopicPermission};
use lagomorph_core::rules::built_in;
use lagomorph_core::rules::permissions::{Activity, Ban, Grants, Need, Resource, widened};
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::caveat::Caveat;
use super::directory::Directory;
use super::principal::Principal;
use super::snippet::{Snippet, blank_permission};
use crate::topology::{Exchange, ExchangeKind, Topology, VhostId};

/// What the broker answers when one of its own users tries something.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Decision {
    /// The user.
    #[serde(flatten)]
    pub who: Principal,
    /// The vhost.
    pub vhost: String,
    /// What they try. It serialises in words.
    #[serde(serialize_with = "in_words")]
    pub activity: Activity,
    /// `None` if that is not known.
    pub allowed: Option<bool>,
    /// Whether they have a permission in the vhost, without which they cannot connect to it.
    pub may_enter: Option<bool>,
    /// Each right that the broker checks, in its order. It stops at the first that is lacking.
    pub checks: Vec<Check>,
    /// Why nobody may do this, whatever their rights. It serialises in words.
    #[serde(serialize_with = "in_words_or_null")]
    pub ban: Option<Ban>,
    /// The smallest change that gives the user every right that they lack.
    pub remedy: Option<Snippet>,
    /// Whether that change grants `write` on the default exchange, which leads to every queue of the vhost.
    pub remedy_opens_every_queue: bool,
    /// The objects that it takes and the source lacks. The broker answers `NOT_FOUND` for those. They serialise in words.
    #[serde(serialize_with = "each_in_words")]
    pub missing: Vec<Resource>,
    /// Whether the user can grant themselves anything.
    pub is_administrator: bool,
    /// Why it is not known.
    pub unknown: Vec<Caveat>,
}

/// One right that the broker checks.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Check {
    /// The right.
    pub need: Need,
    /// The user's pattern, with any variables filled in. `None` if they have none, or it is not known.
    pub pattern: Option<String>,
    /// `None` if that is not known.
    pub allowed: Option<bool>,
    /// Whether it is checked only when a declaration creates its object, and not when that is there already.
    pub only_if_new: bool,
}

impl Topology {
    /// Whether a user may do something in a vhost.
    ///
    /// A declaration is taken to create its object. If it names no dead-letter or alternate exchange, it has the one
    /// that is among the object's arguments in the source.
    ///
    /// ```
    /// # use lagomorph_analysis::Topology;
    /// # use lagomorph_core::rules::permissions::Activity;
    /// let topology = Topology::parse("permissions: [{user: shop, configure: '', write: '^shop', read: ''}]")?;
    /// let decision = topology.permits("/", "shop", &Activity::publish("amq.topic", "order.paid"))?;
    /// assert_eq!(decision.allowed, Some(false));
    /// assert_eq!(decision.remedy.unwrap().permissions[0].write, r"^shop|^amq\.topic$");
    /// # Ok::<(), lagomorph_core::Error>(())
    /// ```
    pub fn permits(&self, vhost: &str, user: &str, activity: &Activity) -> Result<Decision, TopologyError> {
        let directory = Directory::new(self);
        let id = directory.find_home_of(user, Some(vhost))?;
        directory.require_user(id, user)?;
        let activity = &self.completed(id, activity);
        let account = directory.account(id, user);
        let may_enter = (account.is_some() || !directory.is_partial_on(id)).then_some(account.is_some());
        let permission = account.map_or_else(|| blank_permission(user, vhost), |own| own.permission.clone());
        let topics = directory.topic_permissions(id, user);
        let grants = Grants::new(directory.version(id), &permission, topics.iter().copied());

        let exchange = activity.keyed_exchange().and_then(|name| self.exchange_in(id, name)).map(|id| &self[id]);
        // An exchange that is yet to be made is of the type that a topic permission for it suggests.
        let is_topic = |_: &str| exchange.is_none_or(|exchange| exchange.kind == ExchangeKind::Topic);
        let all_needs = activity.all_needs(directory.version(id), is_topic);
        // A key that no topic permission limits is free, as far as the source shows those.
        let (needs, free): (Vec<_>, Vec<_>) = all_needs.into_iter().partition(|need| grants.deciding(need).is_some());
        let mut unknown = Vec::from_iter(directory.caveat(id).filter(|_| may_enter.is_none()));
        if !free.is_empty() && directory.hides_topics_of(id) {
            unknown.extend(directory.caveat(id));
        }
        let checks = checks(activity, needs, &grants, may_enter);
        let undecided = checks.iter().filter(|check| check.allowed.is_none());
        unknown.extend(undecided.filter_map(|check| check.pattern.clone().map(Caveat::Pattern)));
        unknown.dedup();

        let ban = activity.ban(exchange.is_some_and(Exchange::is_internal));
        let is_lacking = may_enter == Some(false) || checks.iter().any(|check| check.allowed == Some(false));
        Ok(Decision {
            who: directory.principal(id, user),
            vhost: vhost.into(),
            activity: activity.clone(),
            allowed: if is_lacking || ban.is_some() { Some(false) } else { unknown.is_empty().then_some(true) },
            may_enter,
            remedy: (is_lacking && ban.is_none()).then(|| remedy(&checks, &permission, &topics, may_enter)),
            remedy_opens_every_queue: ban.is_none() && checks.iter().any(lacks_the_default_exchange),
            checks,
            ban,
            missing: self.missing_for(id, activity),
            is_administrator: directory.is_administrator(id, user),
            unknown,
        })
    }

    fn completed(&self, vhost: VhostId, activity: &Activity) -> Activity {
        let as_in_the_source = match activity {
            Activity::DeclareQueue { queue, dead_letter_exchange: None } => {
                self.queue_in(vhost, queue).map(|id| Activity::declare_queue(queue, &self[id].entry.arguments))
            }
            Activity::DeclareExchange { exchange, alternate_exchange: None } => {
                self.exchange_in(vhost, exchange).map(|id| Activity::declare_exchange(&self[id].entry))
            }
            _ => None,
        };
        as_in_the_source.unwrap_or_else(|| activity.clone())
    }

    fn missing_for(&self, vhost: VhostId, activity: &Activity) -> Vec<Resource> {
        if !matches!(activity, Activity::Publish { .. } | Activity::Consume { .. } | Activity::Bind { .. }) {
            return Vec::new();
        }
        let is_missing = |resource: &Resource| match resource {
            _ if self.vhosts[vhost].partly_unseen || resource.is_server_named() => false,
            Resource::Queue(name) => self.queue_in(vhost, name).is_none(),
            Resource::Exchange(name) => self.exchange_in(vhost, name).is_none(),
            Resource::Topic { .. } => false,
        };
        activity.needs().into_iter().map(|need| need.resource).filter(is_missing).collect()
    }
}

fn checks(activity: &Activity, needs: Vec<Need>, grants: &Grants, may_enter: Option<bool>) -> Vec<Check> {
    let is_a_declaration = matches!(activity, Activity::DeclareQueue { .. } | Activity::DeclareExchange { .. });
    let check = |need: Need| {
        let has_pattern = may_enter == Some(true) || matches!(need.resource, Resource::Topic { .. });
        Check {
            pattern: grants.deciding(&need).filter(|_| has_pattern).map(|grant| grant.text().into()),
            allowed: if has_pattern { grants.allows(&need) } else { may_enter },
            only_if_new: is_a_declaration && need.right != Right::Configure,
            need,
        }
    };
    needs.into_iter().map(check).collect()
}

fn lacks_the_default_exchange(Check { need, allowed, .. }: &Check) -> bool {
    let is_the_default = |name: &str| built_in::spelt_out(name) == built_in::spelt_out("");
    let is_on_it = matches!(&need.resource, Resource::Exchange(name) if is_the_default(name));
    is_on_it && need.right == Right::Write && *allowed == Some(false)
}

/// The entries that fall short, each widened by just the names and keys that it lacks.
fn remedy(checks: &[Check], old: &Permission, topics: &[&TopicPermission], may_enter: Option<bool>) -> Snippet {
    let mut permission = blank_permission(&old.user, old.vhost_name()).configure(&old.configure);
    permission = permission.write(&old.write).read(&old.read);
    let mut is_changed = may_enter == Some(false);
    let mut topic: Option<TopicPermission> = None;
    for Need { right, resource } in checks.iter().filter(|check| check.allowed == Some(false)).map(|check| &check.need)
    {
        let pattern = if let Resource::Topic { exchange, .. } = resource {
            let Some(&old) = topics.iter().find(|own| own.exchange == *exchange) else { continue };
            let topic = topic.get_or_insert_with(|| old.clone());
            if *right == Right::Read { &mut topic.read } else { &mut topic.write }
        } else {
            is_changed = true;
            permission.pattern_mut(*right)
        };
        *pattern = widened(pattern, resource);
    }
    Snippet { permissions: Vec::from_iter(is_changed.then_some(permission)), topic_permissions: Vec::from_iter(topic) }
}

impl Serialize for Check {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_map(None)?;
        fields.serialize_entry("right", self.need.right.name())?;
        fields.serialize_entry("kind", self.need.resource.kind())?;
        fields.serialize_entry("resource", self.need.resource.name())?;
        if let Resource::Topic { exchange, .. } = &self.need.resource {
            fields.serialize_entry("exchange", exchange)?;
        }
        fields.serialize_entry("pattern", &self.pattern)?;
        fields.serialize_entry("allowed", &self.allowed)?;
        fields.serialize_entry("only_if_new", &self.only_if_new)?;
        fields.end()
    }
}

pub(super) fn in_words<S: Serializer>(activity: &Activity, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(activity)
}

fn in_words_or_null<S: Serializer>(ban: &Option<Ban>, serializer: S) -> Result<S::Ok, S::Error> {
    ban.as_ref().map(Ban::to_string).serialize(serializer)
}

fn each_in_words<S: Serializer>(resources: &[Resource], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(resources.iter().map(Resource::to_string))
}
