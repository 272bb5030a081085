//! The connected clients that a plan takes a right from while they use it.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use serde::{Serialize, Serializer};

use super::delta::Delta;
use super::inventory::Inventory;
use super::object::Object;
use crate::Version;
use crate::client::Client;
use crate::error::Result;
use crate::flow::InFlow;
use crate::model::{ExchangeType, ObjectKind, Right, TopicPermission};
use crate::rules::permissions::{Activity, Grant, Grants, Need};
use crate::rules::{NEWEST_TESTED, built_in};
use crate::usage::{Presence, Sighting};

/// Some connections of one user that will be refused what they do now.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CutOff {
    /// The user.
    pub user: String,
    /// The vhost.
    pub vhost: String,
    /// The names of the connections.
    pub connections: BTreeSet<String>,
    /// What they lose. It is serialised in words.
    #[serde(serialize_with = "in_words")]
    pub loses: Lapse,
    /// False if the broker does not show whether they use just that.
    pub is_certain: bool,
}

/// What a connected client loses.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Lapse {
    /// Its user, or that user's permission in the vhost, is deleted.
    Vhost,
    /// It is seen to do this, which takes that right.
    Right(Activity, Need),
    /// It publishes to this topic exchange, on which its user gets another pattern for keys.
    Keys(String),
}

pub(super) async fn find(client: &Client<InFlow>, delta: &Delta) -> Result<Vec<CutOff>> {
    let of_access = [ObjectKind::User, ObjectKind::Permission, ObjectKind::TopicPermission, ObjectKind::Vhost];
    if !delta.changes.iter().any(|change| of_access.contains(&change.object.kind)) {
        return Ok(Vec::new());
    }
    let version = delta.before.version.as_ref().and_then(|text| text.parse().ok()).unwrap_or(NEWEST_TESTED);
    let presences = client.usage().await?.presences;
    let (present, planned) = (Rights::new(&delta.before.objects), Rights::new(&delta.after));
    let mut all = Vec::new();
    for presence in presences {
        // A user who is not among the definitions gets their rights from elsewhere.
        let Some(before) = present.grants(&presence, version) else { continue };
        match planned.grants(&presence, version) {
            Some(after) => all.extend(Narrowing { delta, presence: &presence, version, before, after }.cut_offs()),
            None => all.push(CutOff::new(&presence, &presence.connections, Lapse::Vhost, true)),
        }
    }
    Ok(all)
}

/// The rights in one state of the broker. Topic permissions are sorted by user once, for all the connected ones.
struct Rights<'a> {
    objects: &'a Inventory,
    topics_by_user: HashMap<&'a str, Vec<&'a TopicPermission>>,
}

impl<'a> Rights<'a> {
    fn new(objects: &'a Inventory) -> Self {
        let mut topics_by_user = HashMap::<_, Vec<_>>::new();
        for object in objects.iter() {
            if let Object::TopicPermission(topic) = object {
                topics_by_user.entry(topic.user.as_str()).or_default().push(topic);
            }
        }
        Self { objects, topics_by_user }
    }

    fn grants(&self, presence: &Presence, version: Version) -> Option<Grants> {
        self.objects.user(&presence.user)?;
        let permission = self.objects.permission(&presence.vhost, &presence.user)?;
        let topics = self.topics_by_user.get(presence.user.as_str()).into_iter().flatten().copied();
        Some(Grants::new(version, permission, topics))
    }
}

/// One connected user's rights in one vhost, before and after the plan.
struct Narrowing<'a> {
    delta: &'a Delta,
    presence: &'a Presence,
    version: Version,
    before: Grants,
    after: Grants,
}

impl Narrowing<'_> {
    fn cut_offs(&self) -> Vec<CutOff> {
        let is_possible = |sighting: &&Sighting| self.before.allows_all(&self.needs(&sighting.activity)) != Some(false);
        let possible = Vec::from_iter(self.presence.sightings.iter().filter(is_possible));
        let mut all = Vec::new();
        for sighting in &possible {
            let Some(lapse) = self.lapse(&sighting.activity) else { continue };
            // A connection that publishes or polls somewhere, and has the right to only one place, does so there.
            let is_a_rival = |other: &&&Sighting| {
                let is_alike = std::mem::discriminant(&other.activity) == std::mem::discriminant(&sighting.activity);
                is_alike && !other.is_certain && !other.connections.is_disjoint(&sighting.connections)
            };
            let is_seen = sighting.is_certain || possible.iter().filter(is_a_rival).count() == 1;
            let is_certain = is_seen && !matches!(lapse, Lapse::Keys(_));
            all.push(CutOff::new(self.presence, &sighting.connections, lapse, is_certain));
        }
        all
    }

    fn lapse(&self, activity: &Activity) -> Option<Lapse> {
        if let Some(need) = self.needs(activity).into_iter().find(|need| self.after.allows(need) == Some(false)) {
            return Some(Lapse::Right(activity.clone(), need));
        }
        let Activity::Publish { exchange, .. } = activity else { return None };
        let [before, after] =
            [&self.before, &self.after].map(|own| own.on_keys(Right::Write, exchange).map(Grant::text));
        let may_be_narrower = after.is_some_and(|pattern| pattern != ".*") && after != before;
        (self.is_topic(exchange) && may_be_narrower).then(|| Lapse::Keys(exchange.clone()))
    }

    fn needs(&self, activity: &Activity) -> Vec<Need> {
        activity.all_needs(self.version, |exchange| self.is_topic(exchange))
    }

    fn is_topic(&self, name: &str) -> bool {
        let declared = self.delta.before.objects.exchange(&self.presence.vhost, name).cloned();
        declared.or_else(|| built_in::exchange(name)).is_some_and(|exchange| exchange.kind == ExchangeType::Topic)
    }
}

impl CutOff {
    fn new(presence: &Presence, connections: &BTreeSet<String>, loses: Lapse, is_certain: bool) -> Self {
        let (user, vhost) = (presence.user.clone(), presence.vhost.clone());
        Self { user, vhost, connections: connections.clone(), loses, is_certain }
    }
}

impl fmt::Display for CutOff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { user, vhost, connections, loses, is_certain } = self;
        let (noun, verb) = if connections.len() == 1 { ("connection", "uses") } else { ("connections", "use") };
        let uses = if *is_certain { verb } else { "may use" };
        write!(f, "user `{user}` will lose {loses}, which {} {noun} to vhost `{vhost}` {uses} now", connections.len())?;
        match loses {
            Lapse::Right(activity, _) => write!(f, " to {activity}"),
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Lapse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Vhost => f.write_str("all access"),
            Self::Right(_, need) => need.fmt(f),
            Self::Keys(exchange) => write!(f, "the present pattern for keys on exchange `{exchange}`"),
        }
    }
}

fn in_words<S: Serializer>(lapse: &Lapse, to: S) -> Result<S::Ok, S::Error> {
    to.collect_str(lapse)
}
