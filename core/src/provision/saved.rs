//! A plan as a file, so that what is applied is what was reviewed.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::basis::{self, Bearing};
use super::change::{Action, Change};
use super::delta::PlanOptions;
use super::desired::{Desired, Review};
use super::inventory::{self, Inventory};
use super::object::Object;
use super::ownership::Ownership;
use super::plan::Plan;
use super::refusal::{Refusal, Staleness};
use super::snapshot::{Secrets, Snapshot};
use super::variables::{self, Hider};
use crate::error::Result;
use crate::model::{DEFAULT_VHOST, Definitions, Gap, ObjectId, ObjectKind as Kind};
use crate::stored::Format;

/// The changes of a [`Plan`], with the state of the broker that they rest on. It holds no secret.
///
/// ```no_run
/// # use lagomorph_core::provision::{Plan, SavedPlan};
/// # fn run(client: lagomorph_core::Client<lagomorph_core::replay::Replay>, plan: Plan) -> lagomorph_core::Result<()> {
/// let file = plan.save().to_json();
/// // After the review:
/// let plan = SavedPlan::from_json(&file)?.resume(&client.snapshot().call()?, |name| std::env::var(name).ok())?;
/// let outcome = client.apply(&plan, |_| ()).call()?;
/// # Ok(()) }
/// ```
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SavedPlan {
    /// As [`PlanOptions::replace`].
    pub replace: bool,
    /// As [`PlanOptions::allow_data_loss`].
    pub allow_data_loss: bool,
    /// As [`PlanOptions::allow_data_loss_in`].
    pub allow_data_loss_in: Vec<String>,
    /// As [`PlanOptions::local_hosts`].
    pub local_hosts: Vec<String>,
    /// What the review has accepted, such as findings. It is only stored.
    pub accepted: Value,
    prune: bool,
    /// The names of the queues that it migrates, by their vhosts.
    migrate: BTreeMap<String, BTreeSet<String>>,
    ownership: Ownership,
    vhosts: BTreeSet<String>,
    cluster_id: Option<String>,
    /// What is created, updated or replaced, with a variable for each secret.
    put: Definitions,
    /// The parameters among those as the review saw them, since a variable can hold more of a URI than its secrets.
    filled: Definitions,
    delete: Definitions,
    /// The live objects that bear on the plan.
    basis: Definitions,
    /// The desired objects that could not be compared, because of the gaps.
    unseen: Definitions,
    gaps: Vec<Gap>,
}

impl Plan {
    /// The plan as it can be stored. A secret that it sets is left as its `${NAME}`, or gets [one](SavedPlan::variables).
    ///
    /// Its refusals are not stored, and not all are found again. So do not save a plan that has any.
    pub fn save(&self) -> SavedPlan {
        let PlanOptions { prune, replace, allow_data_loss, allow_data_loss_in, ownership, local_hosts, .. } =
            self.delta.options.clone();
        let before = &self.delta.before;
        let deletions = self.changes().iter().filter(|change| change.action == Action::Delete);
        let deleted = deletions.filter_map(|change| before.objects.get(&change.object));
        let mut saved = SavedPlan {
            replace,
            allow_data_loss,
            allow_data_loss_in,
            local_hosts,
            accepted: Value::Null,
            prune,
            migrate: BTreeMap::new(),
            ownership,
            vhosts: self.delta.vhosts.clone(),
            cluster_id: before.cluster_id.clone(),
            put: inventory::to_definitions(self.objects_to_put()),
            filled: inventory::to_definitions(self.parameters_to_put().map(Object::to_public)),
            delete: inventory::to_definitions(deleted.map(|object| object.to_public())),
            basis: Definitions::default(),
            unseen: inventory::to_definitions(self.coverage.declared.unseen.iter().cloned()),
            gaps: before.gaps.clone(),
        };
        for Change { object, .. } in self.changes().iter().filter(|change| change.is_a_migration()) {
            saved.migrate.entry(object.vhost().into()).or_default().insert(object.name.clone());
        }
        saved.basis = basis::of(before, &self.coverage.declared.is_declared, &saved.bearing(before));
        saved
    }

    fn parameters_to_put(&self) -> impl Iterator<Item = &Object> {
        let changed = self.changes().iter().map(|change| &change.object).filter(|id| id.kind == Kind::Parameter);
        changed.filter_map(|id| self.delta.after.get(id)).map(|object| &**object)
    }

    fn objects_to_put(&self) -> impl Iterator<Item = Object> {
        let before = &self.delta.before.objects;
        let after = &self.delta.after;
        let mut objects = BTreeMap::new();
        for id in self.changes().iter().map(|change| &change.object) {
            // What is only restored is taken from the broker again, with its secrets.
            let Some(object) = after.get(id).filter(|&object| before.get(id) != Some(object)) else { continue };
            // A file has a limit only beside its user.
            let owner = ObjectId::new(Kind::User, None, &id.name);
            if let Some(user) = after.get(&owner).filter(|_| id.kind == Kind::UserLimit) {
                objects.entry(owner).or_insert_with(|| user.to_public());
            }
            let keeps_password = matches!(&**object, Object::User(new)
                if new.password.is_none() && before.user(&new.name).is_some_and(|old| old.password_hash == new.password_hash));
            let as_written = self.coverage.declared.as_written.get(&object.public_id());
            let object = if keeps_password { object.to_public() } else { as_written.unwrap_or(object).clone() };
            objects.insert(id.clone(), object);
        }
        let mut hider = Hider::default();
        objects.into_values().map(move |mut object| {
            hider.hide(&mut object);
            object
        })
    }
}

impl SavedPlan {
    /// The marker and version of a plan file.
    pub const FORMAT: Format = Format { marker: "lagomorph_plan", version: 1 };

    /// Reads what [`to_json`](Self::to_json) wrote.
    pub fn from_json(text: &str) -> Result<Self> {
        Ok(Self::FORMAT.read(text)?)
    }

    /// The plan as a versioned file.
    pub fn to_json(&self) -> String {
        Self::FORMAT.write(self)
    }

    /// The names of the variables that [`resume`](Self::resume) needs.
    pub fn variables(&self) -> BTreeSet<String> {
        variables::fill(&mut self.put.clone(), &|_| None).into_iter().filter_map(|unfilled| unfilled.name).collect()
    }

    /// The options that it was made with.
    pub fn options(&self) -> PlanOptions {
        PlanOptions {
            prune: self.prune,
            replace: self.replace,
            migrate: !self.migrate.is_empty(),
            allow_data_loss: self.allow_data_loss,
            allow_data_loss_in: self.allow_data_loss_in.clone(),
            ownership: self.ownership.clone(),
            vhost: None,
            local_hosts: self.local_hosts.clone(),
        }
    }

    /// The plan again, for the broker as it is now. If that has changed beneath it, it has only [`Refusal::Stale`]s.
    pub fn resume(&self, live: &Snapshot, variable: impl Fn(&str) -> Option<String>) -> Result<Plan> {
        // The ownership has chosen the changes already.
        let options = PlanOptions { ownership: Ownership::default(), ..self.options() };
        let mut staleness = self.staleness(live);
        if staleness.is_empty() {
            let mut desired = Desired::new(&self.put, live, &options, Some(&variable))?;
            desired.vhosts.extend(self.vhosts.iter().cloned());
            let plan = Plan::of(desired.with_review(self.review()), live, &options);
            staleness = self.filled_otherwise(&plan);
            if staleness.is_empty() {
                return Ok(plan);
            }
        }
        let nothing = Desired::new(&Definitions::default(), live, &options, None)?;
        let mut plan = Plan::of(nothing.with_review(Review::default()), live, &options);
        plan.refusals = staleness.into_iter().map(Refusal::Stale).collect();
        Ok(plan)
    }

    fn review(&self) -> Review {
        let mut migrated = BTreeSet::new();
        for (vhost, queues) in &self.migrate {
            migrated.extend(queues.iter().map(|queue| ObjectId::new(Kind::Queue, Some(vhost), queue)));
        }
        Review { deleted: Inventory::of(&self.delete), migrated }
    }

    /// A variable that had no value for the review, or has none now, may stand for anything.
    fn filled_otherwise(&self, plan: &Plan) -> Vec<Staleness> {
        let mut differing = Vec::new();
        for reviewed in Inventory::of(&self.filled).iter() {
            let Some(now) = plan.delta.after.get(reviewed.key()) else { continue };
            let (mut reviewed, mut now) = (reviewed.clone(), now.to_public());
            reviewed.take_open_settings_from(&now);
            now.take_open_settings_from(&reviewed);
            if !basis::are_alike(&reviewed, &now) {
                differing.push(Staleness::OtherVariables(now.id()));
            }
        }
        differing
    }

    fn bearing<'a>(&'a self, live: &'a Snapshot) -> Bearing<'a> {
        let pruned = self.prune.then_some(basis::Pruned { vhosts: &self.vhosts, ownership: &self.ownership });
        Bearing::new(live, [&self.put, &self.delete], pruned)
    }

    fn staleness(&self, live: &Snapshot) -> Vec<Staleness> {
        if self.cluster_id.as_ref().zip(live.cluster_id.as_ref()).is_some_and(|(then, now)| then != now) {
            return vec![Staleness::OtherCluster];
        }
        let mut then = Snapshot::new(&Definitions::default(), DEFAULT_VHOST, Secrets::Dropped);
        then.objects = Inventory::of(&self.basis);
        then.gaps.clone_from(&self.gaps);
        basis::differences(&then, &Inventory::of(&self.unseen), live, &self.bearing(live))
    }
}
