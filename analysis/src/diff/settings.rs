//! Effective settings that are lost, gained or changed.

use std::collections::BTreeSet;

use lagomorph_core::model::Fields;

use super::comparison::Comparison;
use super::facts::{Fact, Lapse, SettingChange};
use super::sides::{InVhost, Sides};
use crate::explain::{Setter, explained_keys};
use crate::settings::{Key, Offer, Resolved, Settings, keys};
use crate::text::Groups;

impl Comparison<'_> {
    pub(super) fn compare_settings(&mut self) {
        let Sides { old: before, new: after } = self.sides;
        let is_other_version = before.version().zip(after.version()).is_some_and(|(old, new)| old != new);
        let mut all = Groups::default();
        for ids in self.kept_queues() {
            let old = &before[ids.old];
            let new = &after[ids.new];
            let mut changes = changes(Sides { old: before.queue_settings(old), new: after.queue_settings(new) });
            if is_other_version {
                changes.extend(changes_of_version(Sides {
                    old: before.queue_settings(old),
                    new: after.queue_settings(new),
                }));
            }
            if old.kind != new.kind {
                changes.push(SettingChange::QueueType(Sides { old: old.kind, new: new.kind }));
            }
            for what in changes {
                all.entry(InVhost { vhost: old.vhost(), what }).or_default().push(old.subject());
            }
        }
        for old in before.exchanges().filter(|old| !old.name().is_empty() && self.vhosts.contains(old.vhost())) {
            let Some(new) = after.exchange(old.vhost(), old.name()) else { continue };
            let mut changes = changes(Sides { old: before.exchange_settings(old), new: after.exchange_settings(new) });
            // Every vhost has these exchanges, so a doubt about one that nobody uses would only be noise.
            if old.is_built_in() && old.bindings.is_empty() && new.bindings.is_empty() {
                changes.retain(|change| !matches!(change, SettingChange::Unknown { .. }));
            }
            for what in changes {
                all.entry(InVhost { vhost: old.vhost(), what }).or_default().push(old.subject());
            }
        }
        for (change, subjects) in all {
            self.facts.push(Fact::Setting(change.what, subjects));
        }
    }
}

fn changes(sides: Sides<Settings<'_>>) -> Vec<SettingChange<'_>> {
    let Sides { old, new } = sides;
    if old.version == new.version
        && old.kind == new.kind
        && old.arguments == new.arguments
        && candidates(old).eq(candidates(new))
    {
        return Vec::new();
    }
    let mut found = Vec::new();
    for key in explained_keys(new) {
        found.extend(change(sides, key.name(), key.argument, sides.map(|side| side.resolve(key))));
    }
    let offered = candidates(old).chain(candidates(new)).flatten().flat_map(|policy| policy.definition.keys());
    let plugin_keys: BTreeSet<_> = offered.filter(|name| Key::of_policy(name).is_none() && new.heeds(name)).collect();
    for name in plugin_keys {
        found.extend(change(sides, name, name, sides.map(|side| side.resolve_other(name))));
    }
    found
}

/// What an upgrade does to a queue, though none of its settings changes.
fn changes_of_version<'a>(sides: Sides<Settings<'_>>) -> Vec<SettingChange<'a>> {
    let mut found = Vec::new();
    let limits = sides.map(|side| side.delivery_limit());
    let is_unset = sides.iter().all(|side| side.resolve(keys::DELIVERY_LIMIT) == Resolved::Unset);
    if sides.old.kind == sides.new.kind && is_unset && limits.old != limits.new {
        found.push(SettingChange::DefaultDeliveryLimit(limits.new));
    }
    let is_mirrored = sides.old.heeds("ha-mode") && sides.old.resolve_other("ha-mode").offer().is_some();
    if is_mirrored && sides.old.version.major < 4 && sides.new.version.major >= 4 {
        found.push(SettingChange::MirroringEnds);
    }
    found
}

/// A policy, as far as it decides values.
#[derive(PartialEq)]
struct Candidate<'a> {
    is_operator: bool,
    definition: &'a Fields,
}

/// What may apply, where `None` is no policy.
fn candidates(settings: Settings<'_>) -> impl Iterator<Item = Option<Candidate<'_>>> {
    let choices = [settings.policy].into_iter().chain(settings.operator_policy);
    choices.flat_map(|choice| &choice.candidates).map(move |&id| {
        let policy = &settings.policies[id?];
        Some(Candidate { is_operator: policy.is_operator, definition: &policy.definition })
    })
}

fn change<'a>(
    sides: Sides<Settings<'a>>,
    name: &'a str,
    argument: &str,
    resolved: Sides<Resolved<'a>>,
) -> Option<SettingChange<'a>> {
    let setter = |offer| Setter::of_offer(sides.new, offer, argument);
    match (resolved.old, resolved.new) {
        (Resolved::Unknown, _) | (_, Resolved::Unknown) => {
            Some(SettingChange::Unknown { name, is_unknown: resolved.map(|side| side == Resolved::Unknown) })
        }
        (Resolved::Unset, Resolved::Unset) => None,
        (Resolved::Set(old), Resolved::Set(new)) if old.value == new.value => None,
        (Resolved::Set(old), Resolved::Set(new)) => {
            Some(SettingChange::Changed { name, values: Sides { old: old.value, new: new.value }, by: setter(new) })
        }
        (Resolved::Unset, Resolved::Set(new)) => {
            Some(SettingChange::Gained { name, value: new.value, by: setter(new) })
        }
        (Resolved::Set(old), Resolved::Unset) => Some(SettingChange::Lost { name, lapse: lapse(sides, old, argument) }),
    }
}

/// Why the offer that won before has no successor.
fn lapse(Sides { old, new }: Sides<Settings<'_>>, offer: Offer<'_>, argument: &str) -> Lapse {
    let setter = Setter::of_offer(old, offer, argument);
    let choice = match setter {
        Setter::Policy(_) => new.policy,
        Setter::OperatorPolicy(_) => new.operator_policy.unwrap_or(new.policy),
        Setter::Argument(_) | Setter::Default => return Lapse::NoLongerSets(setter),
    };
    match choice.winner().map(|id| Setter::of_policy(new, id)) {
        Some(winner) if winner == setter => Lapse::NoLongerSets(setter),
        Some(winner) => Lapse::NowWins(winner),
        None => Lapse::NoLongerApplies(setter),
    }
}
