//! A desired state, sorted against what a broker has.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use super::delta::PlanOptions;
use super::inventory::{self, Inventory};
use super::object::{Key, Object, has_stated_tags};
use super::ownership::Territory;
use super::snapshot::Snapshot;
use super::transient::Transient;
use super::variables::{self, Lookup};
use super::vhost_names::VhostNames;
use crate::error::{Error, Result, TopologyError, TopologyErrorKind};
use crate::migrate::Unfinished;
use crate::model::{DEFAULT_VHOST, Definitions, ObjectId, ObjectKind as Kind, Vhost};

/// A desired state that does not contradict itself.
///
/// Nearly every object is as the broker has it, so those are only marked, and need no second look.
pub(super) struct Desired<'a> {
    live: &'a Snapshot,
    pub territory: Territory<'a>,
    /// For each live object, whether it is wanted as it is.
    is_kept: Vec<bool>,
    /// A file that was made from an export lists the live objects in their order, so the next is most likely here.
    next_position: usize,
    /// The objects that the broker lacks, or has otherwise.
    pub differing: Inventory,
    /// The objects that the snapshot would not show, without their secrets.
    pub unseen: Inventory,
    /// The managed vhosts that it names, which are those that may be pruned.
    pub vhosts: BTreeSet<String>,
    /// There is one if it comes from a saved plan.
    pub review: Option<Review>,
    as_written: BTreeMap<ObjectId, Object>,
    left_out: BTreeSet<ObjectId>,
    /// For each variable that is needed and has no value, the first object that needs it.
    unset: BTreeMap<String, ObjectId>,
}

/// What the review of a saved plan has settled, so that neither pruning nor a later consent decides it again.
#[derive(Default)]
pub(super) struct Review {
    pub deleted: Inventory,
    pub migrated: BTreeSet<ObjectId>,
}

/// What a plan keeps of its desired state.
#[derive(Clone, Default)]
pub(super) struct Declared {
    /// For each live object, whether the desired state has it.
    pub is_declared: Vec<bool>,
    /// The objects that may hold secrets, before any variable was filled in, by their [public ids](Object::public_id).
    pub as_written: BTreeMap<ObjectId, Object>,
    pub unseen: Inventory,
    /// Those that it does not manage.
    pub left_out: Vec<ObjectId>,
}

impl<'a> Desired<'a> {
    /// With no `lookup`, a `${` is text like any other.
    pub fn new(
        definitions: &Definitions,
        live: &'a Snapshot,
        options: &'a PlanOptions,
        lookup: Option<Lookup<'_>>,
    ) -> Result<Self> {
        definitions.require_one_cluster()?;
        options.ownership.require_known_prefixes()?;
        let mut desired = Self {
            live,
            territory: Territory::of(&options.ownership),
            is_kept: vec![false; live.objects.len()],
            next_position: 0,
            differing: Inventory::default(),
            unseen: Inventory::default(),
            vhosts: BTreeSet::new(),
            review: None,
            as_written: BTreeMap::new(),
            left_out: BTreeSet::new(),
            unset: BTreeMap::new(),
        };
        let usual_vhost = options.vhost.as_deref().or(definitions.exported_vhost()).unwrap_or(DEFAULT_VHOST);
        // An export that was made during a migration must not bring back its scaffolding and its fences.
        let (definitions, _) = Unfinished::set_aside(Cow::Borrowed(definitions), usual_vhost);
        let strangers = desired.users_of_other_vhosts(&definitions, usual_vhost);
        let mut outcome = Ok(());
        let mut vhosts = VhostNames::default();
        inventory::each_object(&definitions, usual_vhost, |object| {
            let key = object.key();
            let is_a_stranger = matches!(key.kind, Kind::User | Kind::UserLimit) && strangers.contains(key.name);
            let is_managed = !is_a_stranger && desired.territory.manages(&object);
            if let Some(vhost) = key.own_vhost().filter(|vhost| is_managed || desired.territory.manages_vhost(vhost)) {
                vhosts.insert(vhost);
            }
            if !is_managed {
                desired.left_out.insert(object.public_id());
            } else if outcome.is_ok() {
                outcome = desired.take(object, lookup);
            }
        });
        outcome?;
        desired.vhosts = vhosts.all;
        desired.require_something_managed(options)?;
        desired.require_variables()?;
        Ok(desired)
    }

    /// Keeps every other live object too, except those that the review deletes and those of clients.
    pub fn with_review(mut self, review: Review) -> Self {
        let transient = Transient::in_snapshot(self.live);
        for (object, is_kept) in self.live.objects.iter().zip(&mut self.is_kept) {
            let is_changed = self.differing.has(object.key()) || review.deleted.has(&object.public_id());
            *is_kept = !is_changed && !transient.covers(object);
        }
        Self { review: Some(review), ..self }
    }

    /// The users who have permissions, and none in a vhost that is managed.
    fn users_of_other_vhosts<'d>(&self, definitions: &'d Definitions, usual_vhost: &str) -> BTreeSet<&'d str> {
        let mut users: BTreeSet<&str> = definitions.permissions.iter().map(|own| own.user.as_str()).collect();
        for permission in &definitions.permissions {
            if self.territory.manages_vhost(permission.vhost.as_deref().unwrap_or(usual_vhost)) {
                users.remove(permission.user.as_str());
            }
        }
        users
    }

    fn take(&mut self, mut object: Object, lookup: Option<Lookup<'_>>) -> Result<()> {
        if object.is_the_brokers() {
            return Ok(());
        }
        if self.live.is_blind_to(object.key()) {
            self.unseen.put(object.without_secrets().unwrap_or(object));
            return Ok(());
        }
        if variables::may_hold_a_secret(&object) {
            self.as_written.insert(object.public_id(), object.clone());
            if let Some(lookup) = lookup {
                self.fill_in(&mut object, lookup)?;
            }
        }
        self.add(object).map_err(|id| Error::InvalidInput(format!("{id} is declared twice, with different settings")))
    }

    fn fill_in(&mut self, object: &mut Object, lookup: Lookup<'_>) -> Result<()> {
        for unfilled in variables::fill_object(object, lookup) {
            let id = object.public_id();
            let Some(name) = unfilled.name else {
                return Err(Error::InvalidInput(format!(
                    "{id}: a `${{` is not followed by a variable's name and `}}`"
                )));
            };
            // Secrets are not compared offline, so nobody needs to have them there.
            if !self.live.is_offline() {
                self.unset.entry(name).or_insert(id);
            }
        }
        Ok(())
    }

    fn require_variables(&self) -> Result<()> {
        let needs: Vec<_> = self.unset.iter().map(|(name, object)| format!("`{name}`, for {object}")).collect();
        if needs.is_empty() {
            return Ok(());
        }
        let start =
            if needs.len() == 1 { "a variable is not set, or is empty" } else { "variables are not set, or are empty" };
        Err(TopologyError::new(TopologyErrorKind::UnsetVariables, format!("{start}: {}", needs.join("; "))).into())
    }

    /// A file for another vhost than the one that is asked for is a slip, and "nothing to do" would hide it.
    fn require_something_managed(&self, options: &PlanOptions) -> Result<()> {
        let other = self.left_out.iter().find_map(|id| Key::from(id).own_vhost());
        match (&options.ownership.vhost, other) {
            (Some(named), Some(other)) if self.vhosts.is_empty() => Err(Error::InvalidInput(format!(
                "the file would change vhost `{other}`, and has nothing for `{named}`, which is the one \
                 that it manages; name the right vhost, or none"
            ))),
            _ => Ok(()),
        }
    }

    /// Fails with the object's id if it is there already, with other settings.
    fn add(&mut self, object: Object) -> Result<(), ObjectId> {
        if self.live.objects.at(self.next_position) == Some(&object) && !self.differing.has(object.key()) {
            self.is_kept[self.next_position] = true;
            self.next_position += 1;
            return Ok(());
        }
        let live = self.live.objects.find(object.key());
        if let Some((position, _)) = live {
            self.next_position = position + 1;
        }
        let kept = live.filter(|&(position, _)| self.is_kept[position]).map(|(_, kept)| kept);
        match (self.differing.get(object.key()).map(|known| &**known).or(kept), object) {
            (None, object) => match live {
                Some((position, live)) if *live == object => self.is_kept[position] = true,
                _ => self.differing.put(object),
            },
            // Each of several files may name the vhost that only one of them describes.
            (Some(Object::Vhost(known)), Object::Vhost(own)) if overlaid(known, &own) == overlaid(&own, known) => {
                self.differing.put(Object::Vhost(overlaid(known, &own)));
            }
            (Some(known), object) if *known == object => {}
            (Some(_), object) => return Err(object.id()),
        }
        Ok(())
    }

    pub fn has(&self, key: Key<'_>) -> bool {
        self.differing.has(key) || self.live.objects.find(key).is_some_and(|(position, _)| self.is_kept[position])
    }

    fn kept_objects(&self) -> impl Iterator<Item = &'a Object> {
        self.live.objects.iter().zip(&self.is_kept).filter_map(|(object, is_kept)| is_kept.then_some(object))
    }

    /// The live objects that it lacks.
    pub fn other_live_objects(&self) -> impl Iterator<Item = &'a Object> {
        let marked = self.live.objects.iter().zip(&self.is_kept);
        marked.filter(|(object, is_kept)| !**is_kept && !self.differing.has(object.key())).map(|(object, _)| object)
    }

    /// A per-vhost export cannot hold permissions, so its lack of them says nothing.
    pub fn vhosts_with_permissions(&self) -> BTreeSet<&str> {
        let keys = self.differing.iter().chain(self.kept_objects()).map(Object::key);
        let telling = keys.filter(|key| matches!(key.kind, Kind::Vhost | Kind::Permission | Kind::TopicPermission));
        telling.filter_map(|key| key.own_vhost()).collect()
    }

    pub fn into_declared(self) -> Declared {
        let mut is_declared = self.is_kept;
        for (position, _) in self.differing.iter().filter_map(|object| self.live.objects.find(object.key())) {
            is_declared[position] = true;
        }
        let left_out = self.left_out.into_iter().collect();
        Declared { is_declared, as_written: self.as_written, unseen: self.unseen, left_out }
    }
}

/// `over`, with what it leaves unsaid taken from `base`.
pub(super) fn overlaid(base: &Vhost, over: &Vhost) -> Vhost {
    let with_tags = if has_stated_tags(over) { over } else { base };
    Vhost {
        description: over.description.clone().or(base.description.clone()),
        default_queue_type: over.default_queue_type.clone().or(base.default_queue_type.clone()),
        ..with_tags.clone()
    }
}
