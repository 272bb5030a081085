//! A broker, or any definitions, as a desired state that a person would keep in version control.

mod document;

use std::collections::{BTreeMap, BTreeSet};

pub use document::Document;

use super::delta::kind_in;
use super::inventory::{self, Inventory};
use super::object::Object;
use super::ownership::{Ownership, Territory};
use super::snapshot::{Secrets, Snapshot};
use super::transient::Transient;
use super::variables::{Hider, Variable};
use crate::capture::Capture;
use crate::client::{Call, Client};
use crate::model::{DEFAULT_VHOST, Definitions, Gap, ObjectId, ObjectKind as Kind, User};
use crate::redact::REDACTED;
use crate::rules::QueueKind;

/// What to export. By default, everything.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct ExportOptions {
    /// The part to export. With one vhost, the users are those who may enter no other and are no administrators.
    pub ownership: Ownership,
    /// Give each user a variable for their `password_hash`, whose value is then known, and not one for their `password`.
    pub keep_hashes: bool,
}

/// A desired state with no secret, no default and none of what clients make for themselves.
///
/// ```
/// # use lagomorph_core::api::{Definitions, User};
/// # use lagomorph_core::provision::{Export, ExportOptions};
/// let mut definitions = Definitions::default();
/// definitions.users.push(User::new("shop", &[]).password("s3cret"));
/// let export = Export::of_definitions(&definitions, &ExportOptions::default());
/// assert_eq!(serde_json::json!(export.document())["users"][0]["password"], "${MQ_SHOP_PASSWORD}");
/// ```
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Export {
    /// The variables that have taken the place of secrets.
    pub variables: Vec<Variable>,
    /// The queues and exchanges that are left out, because they go with their clients.
    pub transient: Vec<ObjectId>,
    /// What the user was not allowed to read. A vhost that is closed to them is left out whole.
    pub gaps: Vec<Gap>,
    objects: Vec<Object>,
}

impl Export {
    /// Objects that name no vhost are in that of a per-vhost export, or else in the ownership's, or in `/`.
    pub fn of_definitions(definitions: &Definitions, options: &ExportOptions) -> Self {
        let vhost = definitions.exported_vhost().or(options.ownership.vhost.as_deref()).unwrap_or(DEFAULT_VHOST);
        let mut snapshot = Snapshot::new(definitions, vhost, Secrets::Kept);
        // A file that names a vhost may prune it, so none is named that the source says nothing of.
        let is_used = snapshot.objects.iter().any(|object| object.key().vhost == Some(vhost));
        if definitions.vhosts.is_empty() && definitions.exported_vhost().is_none() && !is_used {
            snapshot.objects.remove((&ObjectId::new(Kind::Vhost, None, vhost)).into());
        }
        Self::new(&snapshot, options, Hider::default())
    }

    /// A capture has lost the logins of its URIs, so each one that names a host gets a variable for `user:password`.
    pub fn of_capture(capture: &Capture, options: &ExportOptions) -> Self {
        Self::new(&Snapshot::of_capture(capture, Secrets::Kept), options, Hider::for_lost_logins())
    }

    fn new(snapshot: &Snapshot, options: &ExportOptions, mut hider: Hider) -> Self {
        let territory = Territory::of(&options.ownership);
        let transient = Transient::in_snapshot(snapshot);
        let own_users = options.ownership.vhost.as_ref().map(|vhost| users_of(vhost, &snapshot.objects));
        let mut chosen = BTreeMap::new();
        let mut left_out = Vec::new();
        for object in snapshot.objects.iter().filter(|object| territory.manages(object)) {
            let key = object.key();
            let is_wanted = match (key.own_vhost(), &own_users) {
                (Some(vhost), _) => !snapshot.is_shut_out_of(vhost),
                (None, Some(users)) => key.kind != Kind::GlobalParameter && users.contains(key.name),
                (None, None) => !object.describes_its_cluster(),
            };
            if is_wanted && transient.covers(object) {
                left_out.extend(Some(object.id()).filter(ObjectId::is_queue_or_exchange));
            } else if is_wanted && !object.is_the_brokers() {
                chosen.insert(object.id(), without_noise(object, &snapshot.objects, options));
            }
        }
        left_out.sort();
        let mut objects: Vec<Object> = chosen.into_values().collect();
        for object in &mut objects {
            hider.hide(object);
        }
        let is_relevant = |gap: &&Gap| gap.vhost.as_deref().is_none_or(|vhost| territory.manages_vhost(vhost));
        let gaps = snapshot.gaps.iter().filter(is_relevant).cloned().collect();
        Self { variables: hider.variables, transient: left_out, gaps, objects }
    }

    /// The objects, sorted.
    pub fn definitions(&self) -> Definitions {
        inventory::to_definitions(self.objects.iter().cloned())
    }

    /// The objects with an argument that the management API shows as it does a void or a binary value. It can declare
    /// neither, so a copy gets text there, and a headers binding then matches other messages.
    pub fn inexact(&self) -> Vec<ObjectId> {
        let may_not_be_text = |text: &str| text == "undefined" || text.starts_with("Not UTF-8, base64 is: ");
        let is_inexact = |object: &&Object| {
            let arguments = match object {
                Object::Queue(own) => &own.arguments,
                Object::Exchange(own) => &own.arguments,
                Object::Binding(own) => &own.arguments,
                _ => return false,
            };
            arguments.values().filter_map(|value| value.as_str()).any(may_not_be_text)
        };
        self.objects.iter().filter(is_inexact).map(Object::public_id).collect()
    }

    /// All of it as one file.
    pub fn document(&self) -> Document {
        Document::of(&self.definitions())
    }

    /// A file for each vhost, and under `None` one for the users and global parameters, if there are any.
    pub fn documents_by_vhost(&self) -> BTreeMap<Option<&str>, Document> {
        let mut by_vhost = BTreeMap::<_, Vec<Object>>::new();
        for object in &self.objects {
            by_vhost.entry(object.key().own_vhost()).or_default().push(object.clone());
        }
        by_vhost
            .into_iter()
            .map(|(vhost, objects)| (vhost, Document::of(&inventory::to_definitions(objects))))
            .collect()
    }
}

/// A user who may enter another vhost too, or who administers them all, belongs in no one vhost's file.
fn users_of<'a>(vhost: &str, objects: &'a Inventory) -> BTreeSet<&'a str> {
    let permissions = || objects.iter().map(Object::key).filter(|key| key.kind == Kind::Permission);
    let elsewhere: BTreeSet<&str> = permissions().filter(|key| key.vhost != Some(vhost)).map(|key| key.name).collect();
    let is_own = |name: &&str| !elsewhere.contains(name) && !objects.user(name).is_some_and(User::is_administrator);
    permissions().map(|key| key.name).filter(is_own).collect()
}

fn without_noise(object: &Object, among: &Inventory, options: &ExportOptions) -> Object {
    let mut object = object.clone();
    match &mut object {
        Object::Queue(queue) if queue.arguments.text("x-queue-type") == Some(QueueKind::Classic.name()) => {
            let mut untyped = queue.clone();
            untyped.arguments.remove("x-queue-type");
            if kind_in(among, &untyped) == QueueKind::Classic {
                *queue = untyped;
            }
        }
        Object::User(user) => choose_secret(user, options),
        _ => {}
    }
    object
}

/// People know their passwords and not the hashes, so a hash stays only if its value is wanted and is there.
fn choose_secret(user: &mut User, options: &ExportOptions) {
    let Some(hash) = user.password_hash.as_ref().map(|hash| hash.expose()) else { return };
    if hash.is_empty() || hash.contains("${") {
        user.hashing_algorithm = None;
    } else if hash == REDACTED || !options.keep_hashes {
        user.password.get_or_insert_with(|| REDACTED.into());
        user.password_hash = None;
        user.hashing_algorithm = None;
    }
}

impl<X> Client<X> {
    /// The broker as a desired state. A user who is no administrator gets what they may read.
    pub fn export(&self, options: &ExportOptions) -> Call<X, Export> {
        let options = options.clone();
        self.workflow(|client| async move { Ok(Export::new(&client.snapshot().await?, &options, Hider::default())) })
    }
}
