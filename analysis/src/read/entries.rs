//! Reads the entries of a definitions file into the model, as leniently as the broker does.

use std::hash::BuildHasher;

use lagomorph_core::model::{
    ApplyTo, Definitions, ExchangeDefinition, ExchangeType, Fields, GlobalParameter, Origin, Parameter, Permission,
    Place, Policy, QueueDefinition, QueueType, Section, TopicPermission, User, Vhost,
};

use super::json::{Json, Member};
use crate::facts::Reading;
use crate::packed::{PackedBindings, Packing, PlainBinding};
use crate::remark::{Expected, Fault};
use crate::text::Map;

/// Few enough to stay in the processor's cache. Arguments that repeat are soon seen again.
const MOST_SHARED: usize = 512;

#[derive(Default)]
pub(super) struct Entries {
    pub reading: Reading,
    /// The bindings that the reading lacks. By default it has them all.
    pub packed: Option<PackedBindings>,
    /// Recent arguments by their hash, so that the objects of a large estate share those that they repeat.
    shared: Map<u64, Fields>,
}

impl Entries {
    pub fn new(packing: Packing) -> Self {
        Self { packed: (packing == Packing::On).then(PackedBindings::default), ..Self::default() }
    }

    /// A long list that is left to grow is copied each time, while room that is never filled takes no memory.
    pub fn make_room_for(&mut self, section: Section, count: usize) {
        let Definitions { queues, bindings, .. } = &mut self.reading.definitions;
        // Without the room, they grow as usual.
        match section {
            Section::Queues if queues.is_empty() => drop(queues.try_reserve_exact(count)),
            Section::Bindings if bindings.is_empty() && self.packed.is_none() => {
                drop(bindings.try_reserve_exact(count))
            }
            _ => {}
        }
    }

    /// Adds the entries that come after its own, with the remarks on them.
    pub fn append(&mut self, later: Self) {
        let Reading { definitions, facts } = later.reading;
        self.reading.definitions.append(definitions);
        self.reading.facts.remarks.extend(facts.remarks);
        self.reading.facts.terse_entries.extend(facts.terse_entries);
        if let (Some(own), Some(later)) = (&mut self.packed, later.packed) {
            own.append(later);
        }
    }

    /// Adds an entry, unless its meaning cannot be told.
    pub fn add(&mut self, section: Section, place: Place, entry: &Json<'_>) -> Result<(), Fault> {
        // This gives an object its origin and its vhost, which have the same names in every type.
        macro_rules! push {
            ($list:ident, $object:expr $(, $vhost:ident)?) => {{
                let mut object = $object;
                object.origin = Origin::at(place);
                $(object.$vhost = entry.text("vhost").filter(|name| !name.is_empty()).map(Into::into);)?
                self.reading.definitions.$list.push(object);
            }};
        }
        match section {
            Section::Vhosts => push!(vhosts, vhost(entry)?),
            Section::Users => push!(users, user(entry)?),
            Section::GlobalParameters => {
                push!(global_parameters, GlobalParameter::new(text(entry, "name")?, entry.at("value").to_value()))
            }
            Section::Permissions => push!(permissions, permission(entry)?, vhost),
            Section::TopicPermissions => push!(topic_permissions, topic_permission(entry)?, vhost),
            Section::Exchanges => push!(exchanges, self.exchange(entry)?, vhost),
            Section::Queues => push!(queues, self.queue(entry)?, vhost),
            Section::Bindings => self.add_binding(place, entry)?,
            Section::Policies => push!(policies, self.policy(text(entry, "name")?, entry)?, vhost),
            Section::Parameters => push!(parameters, self.parameter(entry)?, vhost),
        }
        let is_terse = match section {
            Section::Exchanges => !matches!(entry.at("durable"), Json::Bool(_)),
            Section::Bindings => entry.at("routing_key").is_null(),
            _ => false,
        };
        if is_terse {
            self.reading.facts.terse_entries.push(place);
        }
        Ok(())
    }

    fn exchange(&mut self, entry: &Json<'_>) -> Result<ExchangeDefinition, Fault> {
        let mut exchange = ExchangeDefinition::new(text(entry, "name")?, ExchangeType::named(text(entry, "type")?));
        // The broker stores any value in an exchange's flags, and acts only on the boolean.
        exchange.durable = !matches!(entry.at("durable"), Json::Bool(false));
        exchange.auto_delete = matches!(entry.at("auto_delete"), Json::Bool(true));
        exchange.internal = matches!(entry.at("internal"), Json::Bool(true));
        exchange.arguments = self.fields(entry, "arguments")?;
        Ok(exchange)
    }

    fn queue(&mut self, entry: &Json<'_>) -> Result<QueueDefinition, Fault> {
        let mut queue = QueueDefinition::new(text(entry, "name")?);
        queue.durable = flag(entry, "durable")?.unwrap_or(true);
        queue.auto_delete = flag(entry, "auto_delete")?.unwrap_or(false);
        queue.arguments = self.fields(entry, "arguments")?;
        // `rabbitmqctl` writes a type beside the arguments, and an import ignores it.
        if let Some(kind @ Json::Text(_)) = entry.get("type") {
            queue.extra = self.share(&[("type".into(), kind.clone())]);
        }
        Ok(queue)
    }

    fn add_binding(&mut self, place: Place, entry: &Json<'_>) -> Result<(), Fault> {
        let plain = PlainBinding {
            vhost: entry.text("vhost").unwrap_or_default(),
            source: text(entry, "source")?,
            destination: text(entry, "destination")?,
            is_to_queue: match entry.text("destination_type") {
                Some("queue") => true,
                Some("exchange") => false,
                _ => return Err(Expected::DestinationType.at("destination_type")),
            },
            key: if entry.at("routing_key").is_null() { "" } else { text(entry, "routing_key")? },
            place,
        };
        let arguments = self.fields(entry, "arguments")?;
        let is_packed = arguments.is_empty() && self.packed.as_mut().is_some_and(|packed| packed.try_push(plain));
        if !is_packed {
            self.reading.definitions.bindings.push_mut(plain.to_model()).arguments = arguments;
        }
        Ok(())
    }

    fn policy(&mut self, name: &str, body: &Json<'_>) -> Result<Policy, Fault> {
        let mut policy = Policy::new(name, text(body, "pattern")?);
        policy.apply_to = body.text("apply-to").map_or(ApplyTo::All, ApplyTo::named);
        match body.at("priority") {
            Json::Null => {}
            Json::Number(priority) => policy.priority = priority.clone(),
            _ => return Err(Expected::Number.at("priority")),
        }
        policy.definition = self.fields(body, "definition")?;
        if policy.definition.is_empty() {
            return Err(Expected::ObjectWithKeys.at("definition"));
        }
        Ok(policy)
    }

    fn parameter(&mut self, entry: &Json<'_>) -> Result<Parameter, Fault> {
        let component = text(entry, "component")?;
        let value = entry.get("value").ok_or(Expected::Object.at("value"))?;
        let name = text(entry, "name")?;
        if component == Parameter::OPERATOR_POLICY {
            return Ok(Parameter::of_operator_policy(&self.policy(name, value)?));
        }
        Ok(Parameter::new(component, name, value.to_value()))
    }

    fn fields(&mut self, entry: &Json<'_>, key: &'static str) -> Result<Fields, Fault> {
        match entry.at(key) {
            Json::Object(members) if !members.is_empty() => Ok(self.share(members)),
            nothing if nothing.is_blank() => Ok(Fields::default()),
            _ => Err(Expected::Object.at(key)),
        }
    }

    fn share(&mut self, members: &[Member<'_>]) -> Fields {
        let hash = self.shared.hasher().hash_one(members);
        let is_same = |known: &&Fields| {
            known.len() == members.len()
                && members.iter().all(|(key, value)| known.get(key).is_some_and(|own| value.equals(own)))
        };
        if let Some(known) = self.shared.get(&hash).filter(is_same) {
            return known.clone();
        }
        if self.shared.len() == MOST_SHARED {
            self.shared.clear();
        }
        let fields = to_fields(members);
        self.shared.insert(hash, fields.clone());
        fields
    }
}

fn vhost(entry: &Json<'_>) -> Result<Vhost, Fault> {
    let mut vhost = Vhost::new(text(entry, "name")?);
    vhost.description = entry.text("description").map(Into::into);
    vhost.default_queue_type = entry.text("default_queue_type").and_then(QueueType::stated);
    vhost.metadata = to_fields(entry.at("metadata").members());
    if let Some(written) = entry.get("tags") {
        vhost.tags = tags(written);
        // Only here can a list that is empty be told from one that is absent.
        vhost.metadata.set("tags", vhost.tags.clone());
    }
    if let Some(limits) = entry.get("limits") {
        vhost.extra.set("limits", limits.to_value());
    }
    Ok(vhost)
}

fn user(entry: &Json<'_>) -> Result<User, Fault> {
    let mut user = User::new(text(entry, "name")?, []);
    user.tags = tags(entry.at("tags"));
    user.password = match entry.at("password") {
        Json::Number(digits) => Some(digits.to_string().into()),
        other => other.as_text().map(Into::into),
    };
    user.password_hash = entry.text("password_hash").map(Into::into);
    user.hashing_algorithm = entry.text("hashing_algorithm").map(Into::into);
    user.limits = to_fields(entry.at("limits").members());
    Ok(user)
}

fn permission(entry: &Json<'_>) -> Result<Permission, Fault> {
    let permission = Permission::new(text(entry, "user")?);
    Ok(permission.configure(text(entry, "configure")?).write(text(entry, "write")?).read(text(entry, "read")?))
}

fn topic_permission(entry: &Json<'_>) -> Result<TopicPermission, Fault> {
    let or_empty = |key| entry.text(key).unwrap_or_default();
    Ok(TopicPermission::new(text(entry, "user")?, or_empty("exchange")).write(or_empty("write")).read(or_empty("read")))
}

/// Tags are a list, or text with commas.
fn tags(written: &Json<'_>) -> Vec<String> {
    let listed = written.items().iter().filter_map(Json::as_text);
    let joined = written.as_text().unwrap_or_default().split(',');
    listed.chain(joined).map(str::trim).filter(|tag| !tag.is_empty()).map(String::from).collect()
}

fn to_fields(members: &[Member<'_>]) -> Fields {
    members.iter().map(|(key, value)| (&**key, value.to_value())).collect()
}

#[inline]
fn text<'a>(entry: &'a Json<'_>, key: &'static str) -> Result<&'a str, Fault> {
    entry.text(key).ok_or(Expected::Text.at(key))
}

#[inline]
fn flag(entry: &Json<'_>, key: &'static str) -> Result<Option<bool>, Fault> {
    match entry.at(key) {
        Json::Null => Ok(None),
        Json::Bool(value) => Ok(Some(*value)),
        other => other.as_text().and_then(|text| text.parse().ok()).map(Some).ok_or(Expected::Flag.at(key)),
    }
}
