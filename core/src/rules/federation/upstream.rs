//! Which upstreams a policy selects, and with which settings.

use serde_json::Value;

use crate::model::{ExchangeDefinition, Fields, Parameter};
use crate::rules::Pattern;

/// The component of a set of upstreams.
pub const UPSTREAM_SET: &str = "federation-upstream-set";

/// The keys by which a policy selects upstreams. The broker allows one of them in a policy.
pub const POLICY_KEYS: [&str; 3] = [Parameter::UPSTREAM, UPSTREAM_SET, "federation-upstream-pattern"];

/// Whether a policy can federate an exchange. It has no effect on the default exchange or on an internal one.
pub fn can_federate(exchange: &ExchangeDefinition) -> bool {
    !exchange.name.is_empty() && !exchange.internal
}

/// How a policy selects upstreams among those of its own vhost.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Selector<'a> {
    /// The one with this name.
    Upstream(&'a str),
    /// The members of the set with this name.
    Set(&'a str),
    /// Every one, by the set `all`.
    All,
    /// Those whose names match this pattern.
    Pattern(&'a str),
}

/// What a [`Selector`] finds.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Selection {
    /// The upstreams, each with the settings that its set gives it.
    pub upstreams: Vec<Upstream>,
    /// What is named and does not exist. The broker passes over it in silence.
    pub absent: Vec<Absent>,
    /// A pattern could not be evaluated, so `upstreams` has some that it may not select.
    pub is_undecided: bool,
}

/// A name that selects nothing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Absent {
    /// That of an upstream, in a policy or in a set.
    Upstream(String),
    /// That of a set.
    Set(String),
}

impl<'a> Selector<'a> {
    /// The selector in a policy's definition, if it has one.
    pub fn of(definition: &'a Fields) -> Option<Self> {
        match POLICY_KEYS.map(|key| definition.text(key)) {
            [Some(name), ..] => Some(Self::Upstream(name)),
            [_, Some("all"), _] => Some(Self::All),
            [_, Some(name), _] => Some(Self::Set(name)),
            [_, _, pattern] => pattern.map(Self::Pattern),
        }
    }

    /// The key that holds it in a policy.
    pub fn key(self) -> &'static str {
        let [upstream, set, pattern] = POLICY_KEYS;
        match self {
            Self::Upstream(_) => upstream,
            Self::Set(_) | Self::All => set,
            Self::Pattern(_) => pattern,
        }
    }

    /// Selects among the parameters of the policy's vhost.
    pub fn select(self, parameters: &[Parameter]) -> Selection {
        let mut selection = Selection::default();
        let upstreams = parameters.iter().filter(|entry| entry.component == Parameter::UPSTREAM);
        match self {
            Self::Upstream(name) => selection.add(parameters, name, &Value::Null),
            Self::All => selection.upstreams.extend(upstreams.map(|entry| Upstream::new(entry, &Value::Null))),
            Self::Set(name) => match find(parameters, UPSTREAM_SET, name) {
                None => selection.absent.push(Absent::Set(name.into())),
                Some(set) => {
                    for member in set.value.as_array().into_iter().flatten() {
                        selection.add(parameters, member["upstream"].as_str().unwrap_or_default(), member);
                    }
                }
            },
            Self::Pattern(pattern) => {
                let pattern = Pattern::new(pattern);
                for entry in upstreams {
                    let verdict = pattern.matches(&entry.name);
                    selection.is_undecided |= verdict.is_none();
                    if verdict != Some(false) {
                        selection.upstreams.push(Upstream::new(entry, &Value::Null));
                    }
                }
            }
        }
        selection
    }
}

impl Selection {
    fn add(&mut self, parameters: &[Parameter], name: &str, overrides: &Value) {
        match find(parameters, Parameter::UPSTREAM, name) {
            Some(entry) => self.upstreams.push(Upstream::new(entry, overrides)),
            None => self.absent.push(Absent::Upstream(name.into())),
        }
    }
}

fn find<'a>(parameters: &'a [Parameter], component: &str, name: &str) -> Option<&'a Parameter> {
    parameters.iter().find(|entry| entry.component == component && entry.name == name)
}

/// An upstream as a link uses it.
#[derive(Debug, Clone)]
pub struct Upstream {
    entry: Parameter,
}

impl Upstream {
    /// A member of a set may replace any setting, even the URI.
    fn new(entry: &Parameter, overrides: &Value) -> Self {
        let mut entry = entry.clone();
        if let (Some(settings), Some(overrides)) = (entry.value.as_object_mut(), overrides.as_object()) {
            settings.extend(overrides.clone());
        }
        Self { entry }
    }

    /// Its parameter, with the settings that its set replaces.
    pub fn entry(&self) -> &Parameter {
        &self.entry
    }

    /// The exchange that it names. Without one, a link reads the namesake of its downstream.
    pub fn exchange(&self) -> Option<&str> {
        self.entry.value["exchange"].as_str()
    }

    /// The same for a link between queues.
    pub fn queue(&self) -> Option<&str> {
        self.entry.value["queue"].as_str()
    }

    /// How many links a message may have crossed once it has crossed this one. `None` if the setting is no count.
    pub fn max_hops(&self) -> Option<u32> {
        match &self.entry.value["max-hops"] {
            Value::Null => Some(1),
            stated => stated.as_u64().map(|hops| u32::try_from(hops).unwrap_or(u32::MAX)),
        }
    }

    /// Whether a message stays upstream until the downstream has confirmed it.
    pub fn awaits_confirms(&self) -> bool {
        self.entry.value["ack-mode"].as_str().is_none_or(|mode| mode == "on-confirm")
    }
}
