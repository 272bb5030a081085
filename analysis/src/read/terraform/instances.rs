//! Finds the provider's resources in every module of a state or a plan.

use serde_json::Value;

use crate::dialect::{Dialect, Schema};
use crate::read::resources::path;
use crate::text::{Map, Set};

const USUAL_PROVIDER: &str = "rabbitmq";

/// Which state of a plan to read. Any other source has only one.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::read) enum Moment {
    Before,
    /// As the configuration says.
    Wanted,
    /// As the broker is left by the apply, without the objects that a replacement takes along.
    After,
}

/// One instance of a resource, at one moment.
pub(super) struct Instance<'a> {
    pub schema: &'static Schema,
    pub address: &'a str,
    /// The way to it in the document.
    pub path: Vec<String>,
    /// If not, it is a data source.
    pub is_managed: bool,
    pub values: &'a Value,
    /// It has the shape of the values, with `true` for each that is known only after the apply.
    pub unknown: &'a Value,
    /// The same for those that are not to be shown.
    pub sensitive: &'a Value,
    /// Its block in the configuration, or `null`.
    pub written: &'a Value,
    /// Whether the plan destroys what it was before.
    pub is_changed: bool,
}

pub(super) struct Shown<'a> {
    root: &'a Value,
    /// The blocks of the configuration, by their addresses.
    blocks: Map<String, &'a Value>,
    has_aliases: bool,
    /// The provider that has each name in each vhost, unless several have.
    homes: Map<(&'a str, &'a str), Option<&'a str>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Creation {
    Last,
    /// As `create_before_destroy` has it.
    BeforeDeletion,
}

impl<'a> Shown<'a> {
    pub fn new(root: &'a Value) -> Self {
        let mut blocks = Map::default();
        let mut pending = vec![(String::new(), &root["configuration"]["root_module"])];
        while let Some((prefix, module)) = pending.pop() {
            for block in path::items(&module["resources"]).iter().filter(|block| schema_of(block).is_some()) {
                blocks.insert(format!("{prefix}{}", block["address"].as_str().unwrap_or_default()), block);
            }
            let calls = path::members(&module["module_calls"]);
            pending.extend(calls.map(|(name, call)| (format!("{prefix}module.{name}."), &call["module"])));
        }
        let providers: Set<_> = blocks.values().map(|block| provider_of(block)).collect();
        let mut shown = Self { root, has_aliases: providers.len() > 1, blocks, homes: Map::default() };
        if shown.has_aliases {
            for instance in shown.instances(Moment::Before).iter().filter(|own| !own.written.is_null()) {
                let provider = Some(provider_of(instance.written));
                for name in names_in(instance.values) {
                    let home = shown.homes.entry(name).or_insert(provider);
                    *home = provider.filter(|_| *home == provider);
                }
            }
        }
        shown
    }

    /// The plan does not say which provider a block had that has been removed, so that goes with what it names.
    pub fn cluster_of(&self, instance: &Instance<'_>) -> Option<String> {
        if !self.has_aliases {
            return None;
        }
        let guess = || names_in(instance.values).into_iter().find_map(|name| self.homes.get(&name).copied().flatten());
        let known = Some(instance.written).filter(|block| !block.is_null()).map(provider_of);
        Some(known.or_else(guess).unwrap_or(USUAL_PROVIDER).into())
    }

    /// The addresses at which the plan creates something.
    pub fn creations(&self) -> Map<&'a str, Creation> {
        let mut creations = Map::default();
        for (_, change) in self.changes().filter(|(_, change)| does(change, "create")) {
            let is_first = change["change"]["actions"][1] == "delete";
            let creation = if is_first { Creation::BeforeDeletion } else { Creation::Last };
            creations.extend(change["address"].as_str().map(|address| (address, creation)));
        }
        creations
    }

    pub fn instances(&self, moment: Moment) -> Vec<Instance<'a>> {
        let mut instances = Vec::new();
        let mut seen = Set::default();
        for (position, resource) in self.changes() {
            seen.extend([&resource["address"], &resource["previous_address"]].into_iter().filter_map(Value::as_str));
            // What Terraform only forgets stays on the broker.
            let is_forgotten = does(resource, "forget") && !does(resource, "create");
            let [values, unknown, sensitive] = match moment {
                Moment::Wanted | Moment::After if !is_forgotten => ["after", "after_unknown", "after_sensitive"],
                _ => ["before", "before_unknown", "before_sensitive"],
            }
            .map(|field| &resource["change"][field]);
            let path = vec!["resource_changes".into(), position.to_string()];
            let instance = self.instance(resource, path, values, sensitive).filter(|_| values.is_object());
            instances.extend(instance.map(|own| Instance { unknown, is_changed: does(resource, "delete"), ..own }));
        }
        // A plan with a target has no change for the other resources, and none has one for a data source that was read.
        let states: &[&str] = match moment {
            Moment::Before => &["values", "prior_state.values"],
            _ => &["values", "planned_values", "prior_state.values"],
        };
        for state in states {
            let mut pending = vec![format!("{state}.root_module")];
            while let Some(way) = pending.pop() {
                let module = path::get(self.root, &way);
                pending.extend(
                    (0..path::items(&module["child_modules"]).len())
                        .rev()
                        .map(|child| format!("{way}.child_modules.{child}")),
                );
                for (position, resource) in path::items(&module["resources"]).iter().enumerate() {
                    let path = format!("{way}.resources.{position}").split('.').map(String::from).collect();
                    let instance = self.instance(resource, path, &resource["values"], &resource["sensitive_values"]);
                    instances
                        .extend(instance.filter(|own| resource["deposed_key"].is_null() && seen.insert(own.address)));
                }
            }
        }
        instances
    }

    /// A deposed object is what an earlier apply has replaced already.
    fn changes(&self) -> impl Iterator<Item = (usize, &'a Value)> + use<'a> {
        path::items(&self.root["resource_changes"]).iter().enumerate().filter(|(_, change)| change["deposed"].is_null())
    }

    fn instance(
        &self,
        resource: &'a Value,
        path: Vec<String>,
        values: &'a Value,
        sensitive: &'a Value,
    ) -> Option<Instance<'a>> {
        let address = resource["address"].as_str()?;
        Some(Instance {
            schema: schema_of(resource)?,
            address,
            path,
            is_managed: resource["mode"] != "data",
            values,
            unknown: &Value::Null,
            sensitive,
            written: self.blocks.get(&without_keys(address)).copied().unwrap_or(&Value::Null),
            is_changed: false,
        })
    }
}

/// The objects that a resource names, and last its vhost by itself.
fn names_in(values: &Value) -> Vec<(&str, &str)> {
    let vhost = values["vhost"].as_str().unwrap_or_default();
    let names = ["destination", "source", "name"].into_iter().filter_map(|field| values[field].as_str());
    names.chain([""]).map(|name| (vhost, name)).collect()
}

fn schema_of(resource: &Value) -> Option<&'static Schema> {
    Dialect::Terraform.schema(resource["type"].as_str()?)
}

fn does(resource: &Value, action: &str) -> bool {
    path::items(&resource["change"]["actions"]).iter().any(|own| own == action)
}

/// Older versions put the module before a provider that it inherits.
fn provider_of(block: &Value) -> &str {
    block["provider_config_key"].as_str().and_then(|key| key.rsplit(':').next()).unwrap_or(USUAL_PROVIDER)
}

/// The address of an instance's block, which lacks the keys of `count` and `for_each`.
fn without_keys(address: &str) -> String {
    let mut block = String::new();
    let mut rest = address;
    while let Some((before, key)) = rest.split_once('[') {
        block += before;
        let mut values = serde_json::Deserializer::from_str(key).into_iter::<Value>();
        values.next();
        rest = key.get(values.byte_offset() + 1..).unwrap_or_default();
    }
    block + rest
}
