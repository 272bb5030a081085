//! What a broker has, to plan against.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;

use super::caller::Caller;
use super::inventory::{self, Inventory};
use super::object::{Key, Object};
use super::vhost_names::VhostNames;
use crate::capture::{Capture, Readable, permitted};
use crate::client::{Call, Client};
use crate::migrate::Unfinished;
use crate::model::{DEFAULT_VHOST, Definitions, Gap, ObjectId, ObjectKind as Kind, QueueType, Section, Vhost};
use crate::rules::NEWEST_TESTED;
use crate::rules::uri::OwnAddresses;
use crate::version::Version;

/// What a broker has, to plan against. One from a broker holds secrets, which `Debug` leaves out.
#[derive(Clone)]
pub struct Snapshot {
    pub(super) objects: Inventory,
    pub(super) exclusive: BTreeSet<ObjectId>,
    /// The queues whose type came from the node's default, which no export shows.
    pub(super) untyped: BTreeSet<ObjectId>,
    /// Empty where they are not known.
    pub(super) exchange_types: BTreeSet<String>,
    pub(super) version: Option<String>,
    pub(super) cluster_id: Option<String>,
    pub(super) gaps: Vec<Gap>,
    /// The objects are as they were before these began.
    pub(super) unfinished: Vec<Unfinished>,
    /// Who took it. Only a snapshot of a live broker has a caller.
    pub(super) caller: Option<Caller>,
    pub(super) addresses: OwnAddresses,
}

/// What becomes of the secrets in some definitions.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Secrets {
    Kept,
    Dropped,
}

impl Snapshot {
    /// A capture, to plan offline. Its secrets are not compared, and the plan cannot be applied.
    pub fn from_capture(capture: &Capture) -> Self {
        Self::of_capture(capture, Secrets::Dropped)
    }

    pub(super) fn of_capture(capture: &Capture, secrets: Secrets) -> Self {
        let mut snapshot = Self::new(&capture.definitions, DEFAULT_VHOST, secrets);
        for queue in &capture.observations.queues {
            snapshot.observe(queue.vhost.as_deref(), &queue.name, queue.kind.as_ref(), queue.exclusive);
        }
        Self { gaps: capture.missing.clone(), version: Some(capture.broker.version.clone()), ..snapshot }
    }

    /// Definitions, to plan offline in the same way. Objects that name no vhost are in `vhost`.
    pub fn from_definitions(definitions: &Definitions, vhost: &str) -> Self {
        Self::new(definitions, vhost, Secrets::Dropped)
    }

    /// The same, in less time and memory, for definitions that are not needed again.
    pub fn from_owned_definitions(definitions: Definitions, vhost: &str) -> Self {
        Self::of(Cow::Owned(definitions), vhost, Secrets::Dropped)
    }

    /// Says that it lacks some objects. What is absent there is not compared.
    #[must_use]
    pub fn with_gaps(mut self, gaps: Vec<Gap>) -> Self {
        self.gaps.extend(gaps);
        self
    }

    pub(super) fn new(definitions: &Definitions, usual_vhost: &str, secrets: Secrets) -> Self {
        Self::of(Cow::Borrowed(definitions), usual_vhost, secrets)
    }

    fn of(definitions: Cow<'_, Definitions>, usual_vhost: &str, secrets: Secrets) -> Self {
        let (definitions, unfinished) = Unfinished::set_aside(definitions, usual_vhost);
        let (version, cluster_id) = (definitions.rabbit_version.clone(), definitions.cluster_id().map(Into::into));
        let mut objects = Inventory::with_room_for(&definitions);
        let mut used_vhosts = VhostNames::default();
        if definitions.vhosts.is_empty() {
            used_vhosts.insert(usual_vhost);
        }
        let add = |object: Object| {
            if let Some(vhost) = object.key().vhost {
                used_vhosts.insert(vhost);
            }
            let public = if secrets == Secrets::Dropped { object.without_secrets() } else { None };
            objects.put(public.unwrap_or(object));
        };
        match definitions {
            Cow::Borrowed(definitions) => inventory::each_object(definitions, usual_vhost, add),
            Cow::Owned(definitions) => inventory::each_owned_object(definitions, usual_vhost, add),
        }
        for name in used_vhosts.all {
            if objects.vhost(&name).is_none() {
                objects.put(Object::Vhost(Vhost::new(name)));
            }
        }
        Self {
            objects,
            exclusive: BTreeSet::new(),
            untyped: BTreeSet::new(),
            exchange_types: BTreeSet::new(),
            version,
            cluster_id,
            gaps: Vec::new(),
            unfinished,
            caller: None,
            addresses: OwnAddresses::default(),
        }
    }

    fn observe(&mut self, vhost: Option<&str>, name: &str, kind: Option<&QueueType>, is_exclusive: bool) {
        let id = ObjectId::new(Kind::Queue, vhost, name);
        if self.unfinished.iter().any(|own| own.record.is_some() && own.concerns(id.vhost(), name)) {
            return;
        }
        if let (Some(Object::Queue(queue)), Some(kind)) = (self.objects.get(&id).map(|object| &**object), kind)
            && queue.arguments.text("x-queue-type") != Some(kind.as_str())
        {
            // A queue that was declared with no type has none in an export by 3.13.
            if !queue.arguments.contains_key("x-queue-type") {
                self.untyped.insert(id.clone());
            }
            let mut typed = queue.clone();
            typed.arguments.set("x-queue-type", kind.as_str());
            self.objects.put(Object::Queue(typed));
        }
        if is_exclusive {
            self.exclusive.insert(id);
        }
    }

    pub(super) fn is_offline(&self) -> bool {
        self.caller.is_none()
    }

    pub(super) fn user_name(&self) -> Option<&str> {
        self.caller.as_ref().map(|caller| caller.name.as_str())
    }

    /// The version whose rules hold.
    pub(super) fn broker_version(&self) -> Version {
        self.version.as_deref().and_then(|version| version.parse().ok()).unwrap_or(NEWEST_TESTED)
    }

    /// Whether the snapshot would not show this object if it existed.
    pub(super) fn is_blind_to(&self, key: Key<'_>) -> bool {
        if self.gaps.is_empty() || self.objects.has(key) {
            return false;
        }
        let hides = |section| self.gaps.iter().any(|gap| gap.hides(section, key.vhost));
        if key.own_vhost().is_some_and(|vhost| self.objects.vhost(vhost).is_none()) && hides(Section::Vhosts.key()) {
            return true;
        }
        let section = match key.kind {
            Kind::Vhost => return false,
            // Whoever may enter a vhost can read its limits, as they can its queues.
            Kind::VhostLimit => Section::Queues.key(),
            Kind::User | Kind::UserLimit => Section::Users.key(),
            Kind::Permission => Section::Permissions.key(),
            Kind::TopicPermission => Section::TopicPermissions.key(),
            Kind::GlobalParameter => Section::GlobalParameters.key(),
            Kind::Exchange => Section::Exchanges.key(),
            Kind::Queue => Section::Queues.key(),
            Kind::Binding => Section::Bindings.key(),
            Kind::Policy => Section::Policies.key(),
            Kind::OperatorPolicy => "operator_policies",
            Kind::Parameter => Section::Parameters.key(),
        };
        hides(section)
    }

    /// Whether it shows nothing of what is in a vhost.
    pub(super) fn is_shut_out_of(&self, vhost: &str) -> bool {
        self.is_blind_to(Key::in_vhost(Kind::Queue, vhost, ""))
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Snapshot").field("objects", &self.objects.len()).finish_non_exhaustive()
    }
}

impl<X> Client<X> {
    /// Reads what a plan needs, in a few requests. What the user may not read is unknown, and is not compared.
    pub fn snapshot(&self) -> Call<X, Snapshot> {
        self.workflow(|client| async move {
            let export = permitted(client.export_definitions().await)?;
            // Unlike the export, this has the bindings of exclusive queues, which a replaced exchange would lose.
            let bindings = client.bindings().list_all_vhosts().await?;
            let queues = client.queues().list_all_vhosts().disable_stats().await?;
            let overview = client.overview().await?;
            let user = client.users().current().await?;
            let Readable { mut definitions, missing } = match export {
                Ok(definitions) => Readable { definitions, missing: Vec::new() },
                Err(_) => {
                    let exchanges = client.exchanges().list_all_vhosts().disable_stats().await?;
                    Readable::from_listings(&client, &overview, queues.clone(), exchanges).await?
                }
            };
            definitions.bindings.extend(bindings);

            let mut snapshot = Snapshot::of(Cow::Owned(definitions), DEFAULT_VHOST, Secrets::Kept);
            snapshot.gaps = missing;
            snapshot.caller = Some(Caller::new(user));
            for queue in queues {
                snapshot.observe(
                    queue.vhost.as_deref(),
                    &queue.name,
                    queue.kind.as_ref(),
                    queue.exclusive == Some(true),
                );
            }
            let types = overview.extra["exchange_types"].as_array().into_iter().flatten();
            snapshot.exchange_types = types.filter_map(|kind| kind["name"].as_str()).map(String::from).collect();
            snapshot.addresses = client.own_addresses(&overview);
            Ok(snapshot)
        })
    }
}
