//! Any one object, in the form in which a file's and a broker's can be compared.

use serde_json::{Value, json};

use crate::model::{
    Binding, DestinationType, ExchangeDefinition, Fields, GlobalParameter, ObjectId, ObjectKind as Kind, Parameter,
    Permission, Policy, Qualifier, QueueDefinition, TopicPermission, User, Vhost,
};
use crate::redact;
use crate::rules::built_in;
use crate::rules::shovel::{ShovelEnd, Side};

/// It names its vhost if it has one, and holds nothing that a plan does not manage. It may hold secrets.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Object {
    Vhost(Vhost),
    User(User),
    UserLimit(Limit),
    Permission(Permission),
    TopicPermission(TopicPermission),
    GlobalParameter(GlobalParameter),
    VhostLimit(Limit),
    Exchange(ExchangeDefinition),
    Queue(QueueDefinition),
    Binding(Binding),
    Policy(Policy),
    Parameter(Parameter),
}

/// One limit of a user or a vhost. A file gives them all together, and the broker sets them one by one.
#[derive(Debug, Clone, PartialEq)]
pub(super) struct Limit {
    pub owner: String,
    pub name: String,
    pub value: Value,
}

/// An [`ObjectId`] that borrows, so that looking among a million objects allocates nothing.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key<'a> {
    pub kind: Kind,
    pub vhost: Option<&'a str>,
    pub name: &'a str,
    qualifier: Option<&'a str>,
    route: Option<RouteKey<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct RouteKey<'a> {
    destination_type: &'a DestinationType,
    destination: &'a str,
    routing_key: &'a str,
    arguments: &'a Fields,
}

impl<'a> Key<'a> {
    /// For an object of the whole cluster.
    pub fn global(kind: Kind, name: &'a str) -> Self {
        Self { kind, vhost: None, name, qualifier: None, route: None }
    }

    pub fn in_vhost(kind: Kind, vhost: &'a str, name: &'a str) -> Self {
        Self { vhost: Some(vhost), ..Self::global(kind, name) }
    }

    fn qualified(self, qualifier: &'a str) -> Self {
        Self { qualifier: Some(qualifier), ..self }
    }

    /// The vhost that the object is, or is in.
    pub fn own_vhost(self) -> Option<&'a str> {
        if self.kind == Kind::Vhost { Some(self.name) } else { self.vhost }
    }
}

impl<'a> From<&'a ObjectId> for Key<'a> {
    fn from(id: &'a ObjectId) -> Self {
        let key = Self { vhost: id.vhost.as_deref(), ..Self::global(id.kind, &id.name) };
        match &id.qualifier {
            None => key,
            Some(Qualifier::Name(name)) => key.qualified(name),
            Some(Qualifier::Route(route)) => {
                let route = RouteKey {
                    destination_type: &route.destination_type,
                    destination: &route.destination,
                    routing_key: &route.routing_key,
                    arguments: &route.arguments,
                };
                Self { route: Some(route), ..key }
            }
        }
    }
}

impl Object {
    #[inline]
    pub fn key(&self) -> Key<'_> {
        match self {
            Self::Vhost(own) => Key::global(Kind::Vhost, &own.name),
            Self::User(own) => Key::global(Kind::User, &own.name),
            Self::UserLimit(own) => Key::global(Kind::UserLimit, &own.owner).qualified(&own.name),
            Self::Permission(own) => Key::in_vhost(Kind::Permission, own.vhost_name(), &own.user),
            Self::TopicPermission(own) => {
                Key::in_vhost(Kind::TopicPermission, own.vhost_name(), &own.user).qualified(&own.exchange)
            }
            Self::GlobalParameter(own) => Key::global(Kind::GlobalParameter, &own.name),
            Self::VhostLimit(own) => Key::in_vhost(Kind::VhostLimit, &own.owner, &own.name),
            Self::Exchange(own) => Key::in_vhost(Kind::Exchange, own.vhost_name(), &own.name),
            Self::Queue(own) => Key::in_vhost(Kind::Queue, own.vhost_name(), &own.name),
            Self::Binding(own) => {
                let route = RouteKey {
                    destination_type: &own.destination_type,
                    destination: &own.destination,
                    routing_key: &own.routing_key,
                    arguments: &own.arguments,
                };
                Key { route: Some(route), ..Key::in_vhost(Kind::Binding, own.vhost_name(), &own.source) }
            }
            Self::Policy(own) if own.is_operator => Key::in_vhost(Kind::OperatorPolicy, own.vhost_name(), &own.name),
            Self::Policy(own) => Key::in_vhost(Kind::Policy, own.vhost_name(), &own.name),
            Self::Parameter(own) => {
                Key::in_vhost(Kind::Parameter, own.vhost_name(), &own.name).qualified(&own.component)
            }
        }
    }

    pub fn id(&self) -> ObjectId {
        let key = self.key();
        let qualifier = match self {
            Self::Binding(binding) => Some(Qualifier::Route(Box::new(binding.route()))),
            _ => key.qualifier.map(|name| Qualifier::Name(name.into())),
        };
        ObjectId { qualifier, ..ObjectId::new(key.kind, key.vhost, key.name) }
    }

    /// Its id without the login of any URI in a binding's arguments.
    pub fn public_id(&self) -> ObjectId {
        let public = if let Self::Binding(_) = self { self.without_secrets() } else { None };
        public.as_ref().unwrap_or(self).id()
    }

    /// Built-in exchanges, deletion marks, and the server-named queues that an export holds with their bindings.
    pub fn is_the_brokers(&self) -> bool {
        match self {
            Self::Exchange(exchange) => built_in::exchange(&exchange.name).is_some(),
            Self::Queue(queue) => built_in::is_server_named(&queue.name),
            Self::Binding(binding) => built_in::is_server_named(&binding.destination),
            _ => self.marked_exchange().is_some(),
        }
    }

    /// The exchange that it keeps from being declared, if it is a [deletion mark](Parameter::DELETION_MARK).
    pub fn marked_exchange(&self) -> Option<ObjectId> {
        let Self::Parameter(mark) = self else { return None };
        let is_a_mark = mark.component == Parameter::DELETION_MARK;
        is_a_mark.then(|| ObjectId::new(Kind::Exchange, Some(mark.vhost_name()), &mark.name))
    }

    /// Whether it is what a cluster says about itself, which would be wrong on another.
    pub fn describes_its_cluster(&self) -> bool {
        matches!(self, Self::GlobalParameter(own) if ["cluster_name", "cluster_tags"].contains(&own.name.as_str()))
    }

    pub fn is_binding_to(&self, destination: &ObjectId) -> bool {
        matches!(self, Self::Binding(binding) if binding.destination_id() == *destination)
    }

    /// Gives the other's value to each setting of a parameter that still has a variable, and says whether there is any.
    pub fn take_open_settings_from(&mut self, other: &Self) -> bool {
        let (Self::Parameter(own), Self::Parameter(other)) = (self, other) else { return false };
        let mut has_any = false;
        for (name, value) in own.value.as_object_mut().into_iter().flatten() {
            if let Some(known) = other.value.get(name).filter(|_| value.to_string().contains("${")) {
                value.clone_from(known);
                has_any = true;
            }
        }
        has_any
    }

    pub fn as_shovel(&self) -> Option<&Parameter> {
        match self {
            Self::Parameter(parameter) if parameter.is_shovel() => Some(parameter),
            _ => None,
        }
    }

    /// The objects that take it along when they are deleted, or that it would declare again.
    pub fn relies_on(&self) -> Vec<ObjectId> {
        match self {
            Self::Binding(binding) => vec![binding.source_id(), binding.destination_id()],
            Self::TopicPermission(own) => vec![ObjectId::new(Kind::Exchange, Some(own.vhost_name()), &own.exchange)],
            _ => self.as_shovel().map(queues_of_shovel).unwrap_or_default(),
        }
    }

    /// All but its identity, as the management API spells it. It may hold secrets.
    pub fn body(&self) -> Value {
        let mut body = match self {
            Self::Vhost(own) => {
                let tags = has_stated_tags(own).then_some(&own.tags);
                json!({"description": own.description, "tags": tags, "default_queue_type": own.default_queue_type})
            }
            Self::User(own) => {
                json!({"tags": own.tags, "password": own.password, "password_hash": own.password_hash, "hashing_algorithm": own.hashing_algorithm})
            }
            Self::UserLimit(own) | Self::VhostLimit(own) => return json!({"value": own.value}),
            Self::Permission(own) => json!({"configure": own.configure, "write": own.write, "read": own.read}),
            Self::TopicPermission(own) => json!({"write": own.write, "read": own.read}),
            Self::GlobalParameter(own) => return json!({"value": own.value}),
            Self::Parameter(own) => return json!({"value": own.value}),
            Self::Exchange(own) => {
                json!({"type": own.kind, "durable": own.durable, "auto_delete": own.auto_delete, "internal": own.internal, "arguments": own.arguments})
            }
            Self::Queue(own) => {
                json!({"durable": own.durable, "auto_delete": own.auto_delete, "arguments": own.arguments})
            }
            Self::Binding(_) => json!({}),
            Self::Policy(own) => own.body(),
        };
        if let Value::Object(fields) = &mut body {
            fields.retain(|_, value| !value.is_null());
        }
        body
    }

    pub fn to_public(&self) -> Self {
        self.without_secrets().unwrap_or_else(|| self.clone())
    }

    /// The object as a capture would hold it. `None` if it has no secret.
    pub fn without_secrets(&self) -> Option<Self> {
        let public = match self {
            Self::Vhost(own) => {
                Self::Vhost(Vhost { description: Some(redact::uri(own.description.as_ref()?)), ..own.clone() })
            }
            Self::User(own) => {
                Self::User(User { password: None, password_hash: None, hashing_algorithm: None, ..own.clone() })
            }
            Self::Parameter(own) => {
                let mut public = own.clone();
                public.remember_users();
                public.value = redact::parameter(&own.name, &own.value);
                Self::Parameter(public)
            }
            Self::GlobalParameter(own) => Self::GlobalParameter(GlobalParameter {
                value: redact::parameter(&own.name, &own.value),
                ..own.clone()
            }),
            Self::Exchange(own) => {
                Self::Exchange(ExchangeDefinition { arguments: without_logins(&own.arguments)?, ..own.clone() })
            }
            Self::Queue(own) => {
                Self::Queue(QueueDefinition { arguments: without_logins(&own.arguments)?, ..own.clone() })
            }
            Self::Binding(own) => Self::Binding(Binding { arguments: without_logins(&own.arguments)?, ..own.clone() }),
            Self::Policy(own) => Self::Policy(Policy { definition: without_logins(&own.definition)?, ..own.clone() }),
            _ => return None,
        };
        (public != *self).then_some(public)
    }
}

/// Whether a vhost says what its tags are. Only its metadata can say that it has none.
pub(super) fn has_stated_tags(vhost: &Vhost) -> bool {
    !vhost.tags.is_empty() || vhost.metadata.contains_key("tags")
}

/// The queues that a shovel names, in the vhosts of its URIs. They count even if the host may be another broker.
fn queues_of_shovel(shovel: &Parameter) -> Vec<ObjectId> {
    let mut queues = Vec::new();
    for end in Side::BOTH.map(|side| ShovelEnd::of(shovel, side)) {
        let Some(name) = end.queue() else { continue };
        queues.extend(end.possible_vhosts().map(|vhost| ObjectId::new(Kind::Queue, Some(&vhost), &name)));
    }
    queues
}

/// `None` if no value can hold a URI, which is true of nearly all arguments.
fn without_logins(fields: &Fields) -> Option<Fields> {
    if !fields.may_hold_a_uri() {
        return None;
    }
    let mut cleaned = fields.to_map();
    cleaned.values_mut().for_each(redact::uris);
    Some(cleaned.into())
}
