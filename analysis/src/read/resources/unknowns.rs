//! Keeps a value that is not known from being taken for a mistake, and hides as little else as it can.

use std::collections::BTreeSet;

use lagomorph_core::model::{Gap, Parameter, Section, Subject, SubjectKind};
use lagomorph_core::rules::shovel::Side;
use lagomorph_core::rules::{built_in, keys};
use lagomorph_core::text::UNKNOWN;
use serde_json::{Value, json};

use super::{Resource, Resources, path};
use crate::text::{Name, Set, is_placeholder};

const WHY: &str = "a value is not known yet";
/// What begins a placeholder. The text before it is known.
const OPENINGS: [char; 6] = ['$', '{', '<', '#', '%', '_'];

/// Marks each setting that is not known as such, and leaves out what cannot be told at all. Returns the gaps that leaves.
pub(super) fn confine(resources: &mut Resources) -> Vec<Gap> {
    if resources.looked_up.is_empty() && resources.declared.iter().all(Resource::is_known) {
        return Vec::new();
    }
    let names = Names::of(resources);
    let policies = resources.declared.iter().filter(|own| own.section == Section::Policies || own.is_operator_policy());
    let vhosts_with_policies: Set<Name> = policies.map(|policy| policy.text("vhost").into()).collect();
    let mut lacking = Vec::new();
    for resource in resources.declared.iter_mut().filter(|resource| !resource.is_left_out) {
        match resource.section {
            Section::Queues | Section::Exchanges => {
                confine_object(resource, &names);
                // There is no telling which patterns match such a name.
                if is_placeholder(resource.text("name")) && vhosts_with_policies.contains(resource.text("vhost")) {
                    lacking.push(lack_of(resource));
                }
            }
            Section::Bindings => resource.is_left_out = !is_binding_known(resource, &names),
            Section::Policies => confine_policy(resource, "", &names),
            Section::Parameters if resource.is_operator_policy() => confine_policy(resource, "value.", &names),
            Section::Parameters => confine_link(resource, &names),
            _ => confine_access(resource),
        }
        lacking.extend(resource.is_left_out.then(|| lack_of(resource)));
    }
    gaps(lacking)
}

/// The section that a resource belongs to, and its vhost if that is known.
pub(super) fn lack_of(resource: &Resource) -> (&'static str, Option<String>) {
    let section = if resource.is_operator_policy() { "operator_policies" } else { resource.section.key() };
    let vhost = resource.entry["vhost"].as_str().filter(|vhost| !is_placeholder(vhost));
    (section, vhost.map(String::from))
}

pub(super) fn gaps(lacking: impl IntoIterator<Item = (&'static str, Option<String>)>) -> Vec<Gap> {
    BTreeSet::from_iter(lacking).into_iter().map(|(section, vhost)| Gap::new(section, vhost, WHY)).collect()
}

/// The queues and exchanges that a route may name.
struct Names {
    declared: Set<(SubjectKind, Name, Name)>,
    /// Those with a placeholder in their vhost or their name, and those that are only looked up.
    doubtful: Vec<(SubjectKind, Name, Name)>,
}

impl Names {
    fn of(resources: &Resources) -> Self {
        let objects =
            resources.declared.iter().filter(|own| matches!(own.section, Section::Queues | Section::Exchanges));
        let key = |subject: &Subject| {
            (subject.kind, Name::from(subject.vhost.as_deref().unwrap_or_default()), Name::from(&subject.name))
        };
        let declared: Set<_> = objects.filter_map(Resource::subject).map(|subject| key(&subject)).collect();
        let unsure = declared.iter().filter(|(_, vhost, name)| is_placeholder(vhost) || is_placeholder(name)).cloned();
        Self { doubtful: unsure.chain(resources.looked_up.iter().map(key)).collect(), declared }
    }

    /// Whether it cannot be told which object a name means, or whether there is one.
    fn is_in_doubt(&self, kind: SubjectKind, vhost: &str, name: &str) -> bool {
        let is_built_in = kind == SubjectKind::Exchange && built_in::exchange(name).is_some();
        if is_built_in || self.declared.contains(&(kind, vhost.into(), name.into())) {
            return false;
        }
        let may_be_it = |(own_kind, own_vhost, own_name): &(SubjectKind, Name, Name)| {
            *own_kind == kind && may_become(own_vhost, vhost) && may_become(own_name, name)
        };
        is_placeholder(vhost) || is_placeholder(name) || self.doubtful.iter().any(may_be_it)
    }
}

fn may_become(template: &str, text: &str) -> bool {
    if is_placeholder(template) {
        text.starts_with(template.split(OPENINGS).next().unwrap_or_default())
    } else {
        template == text
    }
}

fn is_unknown(value: &Value) -> bool {
    value.as_str().is_some_and(is_placeholder)
}

fn confine_object(resource: &mut Resource, names: &Names) {
    for (flag, harmless) in [("durable", true), ("auto_delete", false), ("internal", false)] {
        if is_unknown(&resource.entry[flag]) {
            resource.entry[flag] = harmless.into();
        }
    }
    if is_unknown(&resource.entry["arguments"]) {
        let hidden: &[&str] = match resource.section {
            Section::Queues => &["x-queue-type", keys::DEAD_LETTER_EXCHANGE.argument, keys::MESSAGE_TTL.argument],
            _ => &[keys::ALTERNATE_EXCHANGE.argument],
        };
        resource.entry["arguments"] = hidden.iter().map(|&key| (key, UNKNOWN)).collect();
    }
    confine_settings(resource, "arguments", names);
}

fn confine_settings(resource: &mut Resource, field: &str, names: &Names) {
    let vhost = resource.text("vhost").to_owned();
    let Some(Value::Object(settings)) = resource.entry.pointer_mut(&format!("/{}", field.replace('.', "/"))) else {
        return;
    };
    for (key, value) in settings {
        let Some(text) = value.as_str() else { continue };
        let names_an_exchange =
            [keys::DEAD_LETTER_EXCHANGE, keys::ALTERNATE_EXCHANGE].iter().any(|own| key.ends_with(own.name()));
        let is_in_doubt = if names_an_exchange {
            names.is_in_doubt(SubjectKind::Exchange, &vhost, text)
        } else {
            is_placeholder(text)
        };
        if is_in_doubt {
            *value = UNKNOWN.into();
        }
    }
}

fn is_binding_known(binding: &Resource, names: &Names) -> bool {
    let entry = &binding.entry;
    let fields = ["destination_type", "routing_key", "arguments"].map(|field| &entry[field]);
    let mut values = fields.into_iter().chain(path::members(&entry["arguments"]).map(|(_, value)| value));
    let is_in_doubt = |end: Subject| names.is_in_doubt(end.kind, binding.text("vhost"), &end.name);
    !values.any(is_unknown) && !binding.ends().into_iter().flatten().any(is_in_doubt)
}

/// It is left out if there is no telling what it applies to.
fn confine_policy(policy: &mut Resource, prefix: &str, names: &Names) {
    confine_settings(policy, &format!("{prefix}definition"), names);
    let fields = ["pattern", "apply-to", "priority", "definition"].map(|field| format!("{prefix}{field}"));
    policy.is_left_out =
        is_placeholder(policy.text("vhost")) || fields.iter().any(|field| is_placeholder(policy.text(field)));
}

/// An end of a shovel that is in doubt is as good as elsewhere.
fn confine_link(link: &mut Resource, names: &Names) {
    if link.anchor.schema.component == Some(Parameter::UPSTREAM) {
        return;
    }
    for side in Side::BOTH {
        let setting = |name: &str| link.entry["value"][side.key(name)].as_str();
        let mut objects = [(SubjectKind::Queue, "queue"), (SubjectKind::Exchange, "exchange")].into_iter();
        let is_in_doubt = objects
            .any(|(kind, key)| setting(key).is_some_and(|name| names.is_in_doubt(kind, link.text("vhost"), name)));
        if is_in_doubt || setting("exchange-key").is_some_and(is_placeholder) {
            path::set(&mut link.entry, &format!("value.{}", side.key("uri")), UNKNOWN.into());
        }
    }
}

fn confine_access(resource: &mut Resource) {
    if is_unknown(&resource.entry["tags"]) {
        resource.entry["tags"] = json!([]);
    }
    if let Some(Value::Object(limits)) = resource.entry.get_mut("limits") {
        limits.retain(|_, limit| !is_unknown(limit));
    }
    resource.is_left_out = ["configure", "write", "read"].iter().any(|right| is_unknown(&resource.entry[right]));
}
