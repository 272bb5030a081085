//! The objects of a broker or a file, found by their ids.

use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::mem;
use std::sync::Arc;

use indexmap::{Equivalent, IndexSet};
use serde_json::Value;

use super::object::{Key, Limit, Object, has_stated_tags};
use crate::decode;
use crate::model::{
    Binding, DEFAULT_VHOST, Definitions, ExchangeDefinition, Fields, GlobalParameter, ObjectId, ObjectKind as Kind,
    Origin, Parameter, Permission, Policy, QueueDefinition, TopicPermission, User, Vhost,
};
use crate::rules::password::Algorithm;

/// These belong to one cluster, and are never copied to another.
const OWN_GLOBALS: [&str; 2] = ["internal_cluster_id", "imported_definition_hash_value"];

/// A clone shares the objects, and their index until it is changed. So the state after a plan costs little more
/// than the state before it.
#[derive(Clone, Default)]
pub(super) struct Inventory(Arc<IndexSet<Keyed, foldhash::fast::RandomState>>);

/// An object that is hashed and compared by its key alone.
#[derive(Clone)]
struct Keyed(Arc<Object>);

impl Inventory {
    pub fn with_room_for(definitions: &Definitions) -> Self {
        let count = definitions.exchanges.len() + definitions.queues.len() + definitions.bindings.len();
        Self(IndexSet::with_capacity_and_hasher(count + count / 8, Default::default()).into())
    }

    /// Objects that name no vhost are in the default one.
    pub fn of(definitions: &Definitions) -> Self {
        let mut inventory = Self::with_room_for(definitions);
        each_object(definitions, DEFAULT_VHOST, |object| inventory.put(object));
        inventory
    }

    pub fn get<'k>(&self, key: impl Into<Key<'k>>) -> Option<&Arc<Object>> {
        self.0.get(&key.into()).map(|keyed| &keyed.0)
    }

    /// An object, after its position in [`iter`](Self::iter).
    pub fn find(&self, key: Key<'_>) -> Option<(usize, &Object)> {
        self.0.get_full(&key).map(|(position, keyed)| (position, &*keyed.0))
    }

    /// The object at a position.
    pub fn at(&self, position: usize) -> Option<&Object> {
        self.0.get_index(position).map(|keyed| &*keyed.0)
    }

    pub fn has<'k>(&self, key: impl Into<Key<'k>>) -> bool {
        self.get(key).is_some()
    }

    /// Adds an object, in place of any with its id.
    pub fn put(&mut self, object: impl Into<Arc<Object>>) {
        Arc::make_mut(&mut self.0).replace(Keyed(object.into()));
    }

    pub fn remove(&mut self, key: Key<'_>) {
        Arc::make_mut(&mut self.0).swap_remove(&key);
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The order is that of the source, which for an export varies from one to the next.
    pub fn iter(&self) -> impl Iterator<Item = &Object> {
        self.0.iter().map(|keyed| &*keyed.0)
    }

    pub fn shovels(&self) -> impl Iterator<Item = &Object> {
        self.iter().filter(|object| object.as_shovel().is_some())
    }

    pub fn bindings(&self) -> impl Iterator<Item = &Binding> {
        self.iter().filter_map(|object| if let Object::Binding(binding) = object { Some(binding) } else { None })
    }

    pub fn queues(&self) -> impl Iterator<Item = &QueueDefinition> {
        self.iter().filter_map(|object| if let Object::Queue(queue) = object { Some(queue) } else { None })
    }

    pub fn vhost(&self, name: &str) -> Option<&Vhost> {
        if let Object::Vhost(vhost) = &**self.get(Key::global(Kind::Vhost, name))? { Some(vhost) } else { None }
    }

    pub fn user(&self, name: &str) -> Option<&User> {
        if let Object::User(user) = &**self.get(Key::global(Kind::User, name))? { Some(user) } else { None }
    }

    pub fn permission(&self, vhost: &str, user: &str) -> Option<&Permission> {
        let object = self.get(Key::in_vhost(Kind::Permission, vhost, user))?;
        if let Object::Permission(permission) = &**object { Some(permission) } else { None }
    }

    pub fn exchange(&self, vhost: &str, name: &str) -> Option<&ExchangeDefinition> {
        let object = self.get(Key::in_vhost(Kind::Exchange, vhost, name))?;
        if let Object::Exchange(exchange) = &**object { Some(exchange) } else { None }
    }

    pub fn queue(&self, id: &ObjectId) -> Option<&QueueDefinition> {
        if let Object::Queue(queue) = &**self.get(id)? { Some(queue) } else { None }
    }

    pub fn policy<'k>(&self, key: impl Into<Key<'k>>) -> Option<&Policy> {
        if let Object::Policy(policy) = &**self.get(key)? { Some(policy) } else { None }
    }
}

impl PartialEq for Keyed {
    fn eq(&self, other: &Self) -> bool {
        self.0.key() == other.0.key()
    }
}

impl Eq for Keyed {}

impl Hash for Keyed {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.key().hash(state);
    }
}

impl Equivalent<Keyed> for Key<'_> {
    fn equivalent(&self, other: &Keyed) -> bool {
        *self == other.0.key()
    }
}

/// Hands over a copy of each object of some definitions. Those that name no vhost are in `usual_vhost`.
pub(super) fn each_object(definitions: &Definitions, usual_vhost: &str, take: impl FnMut(Object)) {
    let (queues, bindings) = (definitions.queues.iter().cloned(), definitions.bindings.iter().cloned());
    each_object_with(definitions, queues, bindings, usual_vhost, take);
}

/// The same, but the queues and bindings, which are most of a large estate, are moved and not copied.
pub(super) fn each_owned_object(mut definitions: Definitions, usual_vhost: &str, take: impl FnMut(Object)) {
    let (queues, bindings) = (mem::take(&mut definitions.queues), mem::take(&mut definitions.bindings));
    each_object_with(&definitions, queues.into_iter(), bindings.into_iter(), usual_vhost, take);
}

/// `queues` and `bindings` stand for those of the definitions.
fn each_object_with(
    definitions: &Definitions,
    queues: impl Iterator<Item = QueueDefinition>,
    bindings: impl Iterator<Item = Binding>,
    usual_vhost: &str,
    mut take: impl FnMut(Object),
) {
    let placed = |vhost: &Option<String>| Some(vhost.as_deref().unwrap_or(usual_vhost).to_owned());
    for vhost in &definitions.vhosts {
        take(Object::Vhost(plain_vhost(vhost)));
        limits(&vhost.name, &vhost.extra["limits"]).map(Object::VhostLimit).for_each(&mut take);
    }
    for user in &definitions.users {
        take(Object::User(plain_user(user)));
        limits(&user.name, &user.limits.clone().into()).map(Object::UserLimit).for_each(&mut take);
    }
    for own in &definitions.permissions {
        let permission = Permission::new(&own.user).configure(&own.configure).write(&own.write).read(&own.read);
        take(Object::Permission(Permission { vhost: placed(&own.vhost), ..permission }));
    }
    for own in &definitions.topic_permissions {
        let permission = TopicPermission::new(&own.user, &own.exchange).write(&own.write).read(&own.read);
        take(Object::TopicPermission(TopicPermission { vhost: placed(&own.vhost), ..permission }));
    }
    for own in definitions.global_parameters.iter().filter(|own| !OWN_GLOBALS.contains(&own.name.as_str())) {
        take(Object::GlobalParameter(GlobalParameter::new(&own.name, own.value.clone())));
    }
    for own in &definitions.exchanges {
        take(Object::Exchange(ExchangeDefinition {
            vhost: placed(&own.vhost),
            durable: own.durable,
            auto_delete: own.auto_delete,
            internal: own.internal,
            arguments: own.arguments.clone(),
            ..ExchangeDefinition::new(&own.name, own.kind.clone())
        }));
    }
    for mut own in queues {
        own.vhost.get_or_insert_with(|| usual_vhost.into());
        take(Object::Queue(QueueDefinition { extra: Fields::default(), origin: Origin::default(), ..own }));
    }
    // A listing has each queue's binding to the default exchange, which nobody declares.
    for mut own in bindings.filter(|own| !own.source.is_empty() || own.routing_key != own.destination) {
        own.vhost.get_or_insert_with(|| usual_vhost.into());
        take(Object::Binding(Binding {
            properties_key: None,
            extra: Fields::default(),
            origin: Origin::default(),
            ..own
        }));
    }
    let plain_policy = |own: &Policy| Policy {
        vhost: placed(&own.vhost),
        apply_to: own.apply_to.clone(),
        priority: own.priority.clone(),
        definition: own.definition.clone(),
        ..Policy::new(&own.name, &own.pattern)
    };
    for own in &definitions.policies {
        take(Object::Policy(plain_policy(own)));
    }
    for own in &definitions.parameters {
        if own.component == Parameter::VHOST_LIMITS {
            limits(own.vhost.as_deref().unwrap_or(usual_vhost), &own.value).map(Object::VhostLimit).for_each(&mut take);
        } else if let Some(policy) = own.operator_policy() {
            take(Object::Policy(Policy { is_operator: true, ..plain_policy(&policy) }));
        } else {
            take(Object::Parameter(Parameter {
                vhost: placed(&own.vhost),
                ..Parameter::new(&own.component, &own.name, own.value.clone())
            }));
        }
    }
}

/// The objects as definitions, in their order. The limit of a user who is not among them is left out.
pub(super) fn to_definitions(objects: impl IntoIterator<Item = Object>) -> Definitions {
    let objects = objects.into_iter();
    // Most objects of a large estate are bindings, and a list that is left to grow is copied each time.
    let mut definitions = Definitions { bindings: Vec::with_capacity(objects.size_hint().0), ..Definitions::default() };
    let mut user_limits = BTreeMap::<String, Fields>::new();
    let mut vhost_limits = BTreeMap::<String, Fields>::new();
    for object in objects {
        match object {
            Object::Vhost(own) => definitions.vhosts.push(own),
            Object::User(own) => definitions.users.push(own),
            Object::UserLimit(own) => user_limits.entry(own.owner).or_default().set(own.name, own.value),
            Object::VhostLimit(own) => vhost_limits.entry(own.owner).or_default().set(own.name, own.value),
            Object::Permission(own) => definitions.permissions.push(own),
            Object::TopicPermission(own) => definitions.topic_permissions.push(own),
            Object::GlobalParameter(own) => definitions.global_parameters.push(own),
            Object::Exchange(own) => definitions.exchanges.push(own),
            Object::Queue(own) => definitions.queues.push(own),
            Object::Binding(own) => definitions.bindings.push(own),
            Object::Policy(own) if own.is_operator => definitions.parameters.push(Parameter::of_operator_policy(&own)),
            Object::Policy(own) => definitions.policies.push(own),
            Object::Parameter(own) => definitions.parameters.push(own),
        }
    }
    for user in &mut definitions.users {
        user.limits = user_limits.remove(&user.name).unwrap_or_default();
    }
    for (vhost, limits) in vhost_limits {
        let parameter = Parameter::new(Parameter::VHOST_LIMITS, "limits", limits);
        definitions.parameters.push(Parameter { vhost: Some(vhost), ..parameter });
    }
    definitions
}

/// A vhost with each fact in its own field, wherever it was written.
fn plain_vhost(vhost: &Vhost) -> Vhost {
    let mut plain = Vhost::new(&vhost.name);
    let description = vhost.description.as_deref().or(vhost.metadata.text("description"));
    plain.description = description.filter(|text| *text != "undefined").map(Into::into);
    plain.default_queue_type = vhost.stated_queue_type();
    plain.tags = match vhost.metadata.get("tags") {
        Some(tags) if vhost.tags.is_empty() => sorted(decode::tags(tags).unwrap_or_default()),
        _ => sorted(vhost.tags.clone()),
    };
    if has_stated_tags(vhost) {
        plain.metadata = Fields::from_iter([("tags", plain.tags.clone().into())]);
    }
    plain
}

fn plain_user(user: &User) -> User {
    let mut plain = User::new(&user.name, []);
    plain.tags = sorted(user.tags.clone());
    plain.password = user.password.clone();
    if let Some(hash) = &user.password_hash {
        // Left unnamed, the algorithm would be the broker's own, which need not be the one that made the hash.
        let by_length = Algorithm::of_hash(hash.expose()).unwrap_or(Algorithm::Sha256);
        plain.hashing_algorithm = Some(user.hashing_algorithm.as_deref().unwrap_or(by_length.name()).into());
        plain.password_hash = Some(hash.clone());
    }
    plain
}

fn sorted(mut tags: Vec<String>) -> Vec<String> {
    tags.sort();
    tags.dedup();
    tags
}

fn limits<'a>(owner: &'a str, by_name: &'a Value) -> impl Iterator<Item = Limit> + 'a {
    let limits = by_name.as_object().into_iter().flatten();
    limits.map(move |(name, value)| Limit { owner: owner.into(), name: name.clone(), value: value.clone() })
}
