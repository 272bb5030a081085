//! Turns the facts of a comparison into effects, each with its sentence.

use lagomorph_core::model::{Fields, Subject, SubjectKind};
use lagomorph_core::rules::{Key, keys};
use serde_json::Value;

use super::access_wording;
use super::effect::{Effect, EffectKind};
use super::facts::{Clash, Detour, Fact, Lapse, Removal, SettingChange, ShovelRoute, ShovelTarget};
use super::reach::Direction;
use super::sides::Sides;
use crate::dialect::Dialect;
use crate::facts::Replacement;
use crate::keys::{KeySet, Keys};
use crate::text;
use crate::topology::{Exchange, Topology};
use crate::trace::Publish;
use lagomorph_core::rules::DeliveryLimit;

pub(super) fn effect(fact: Fact<'_>, sides: Sides<&Topology>) -> Effect {
    match fact {
        Fact::HiddenVhost(vhost) => {
            let message = format!("the effect in vhost `{vhost}` is unknown, because a source does not show it all");
            Effect::new(EffectKind::Unknown, message, vec![Subject::vhost(vhost)])
        }
        Fact::Unfinished(part) => {
            let message =
                format!("the effect on the routes {part} is not fully known: following their keys took too many steps");
            Effect::new(EffectKind::Unknown, message, part.subjects)
        }
        Fact::HiddenShovel(shovel) => {
            let message = format!("whether {shovel} changes is unknown, because a source lacks its parameters");
            Effect::new(EffectKind::Unknown, message, vec![shovel])
        }
        Fact::OpaqueRoutes(exchange) => {
            let message = format!(
                "the routes of `{}` change, with unknown effect, because its type is `{}`",
                exchange.name(),
                exchange.kind()
            );
            Effect::new(EffectKind::Unknown, message, vec![exchange.subject()])
        }
        Fact::Access { user, vhost, change } => access_wording::effect(user, vhost, change),
        Fact::Writers { queue, direction, users, witness } => {
            access_wording::writers(queue, direction, &users, *witness)
        }
        Fact::UnknownWriters(queues) => {
            let message =
                format!("who can get a message into {} was not compared: that took too many steps", names(&queues));
            Effect::new(EffectKind::Unknown, message, queues)
        }
        Fact::Removed(how, subjects) => removal(how, subjects),
        Fact::Setting(change, subjects) => setting(&change, subjects),
        Fact::Redeclaration(clash, subjects) => {
            let mut effect = redeclaration(&clash, subjects);
            if sides.new.home().facts.dialect() == Some(Dialect::Kubernetes) {
                effect.message += "; the operator does not change what exists, so migrate it first";
            }
            effect
        }
        Fact::Shovel(subject, routes) => shovel(subject, &routes, sides),
        Fact::Route { exchange, headers, detour } => route(exchange, &headers, detour),
        Fact::Forwarding { outlets, detour, is_for_all_keys } => forwarding(outlets, detour, is_for_all_keys),
    }
}

pub(super) fn replacement(Replacement { subject, address, not_made_again }: &Replacement) -> Effect {
    let contents = match subject.kind {
        SubjectKind::Queue => "its messages and its bindings",
        SubjectKind::Exchange => "its bindings",
        _ => "all that is in it, messages too",
    };
    let mut message = format!("replacing `{address}` deletes {subject}, which destroys {contents}");
    if !not_made_again.is_empty() {
        message += &format!("; only a second apply makes {} again", text::list(not_made_again));
    }
    Effect::new(EffectKind::Replaced, message, vec![subject.clone()])
}

fn names(subjects: &[Subject]) -> String {
    text::list(subjects.iter().map(|subject| &subject.name))
}

/// Objects of several vhosts, as federation links reach them. Those often have one name.
fn by_place(subjects: &[Subject]) -> String {
    let places = text::grouped(subjects.iter().map(|subject| (text::place(subject), &subject.name)));
    Vec::from_iter(places.into_iter().map(|(place, names)| format!("{} {place}", text::list(names)))).join(", ")
}

fn removal(how: Removal, subjects: Vec<Subject>) -> Effect {
    let noun = if how == Removal::Queue { "queue" } else { "exchange" };
    let plural = if subjects.len() > 1 { "s" } else { "" };
    let fate = match how {
        Removal::Queue => "will be gone, with any messages",
        Removal::Exchange => "will be gone, so publishes there will fail",
        Removal::InternalExchange => "will be gone",
        Removal::MadeInternal => "will be internal, so publishes there will fail",
    };
    Effect::new(EffectKind::Removed, format!("{noun}{plural} {} {fate}", names(&subjects)), subjects)
}

fn redeclaration(clash: &Clash, subjects: Vec<Subject>) -> Effect {
    let is_queue = subjects.first().is_some_and(|subject| subject.kind == SubjectKind::Queue);
    let noun = if is_queue { "queue" } else { "exchange" };
    let plural = if subjects.len() > 1 { "s" } else { "" };
    let (how, why) = match clash {
        Clash::Properties(names) => ("as it does today".to_owned(), format!("the change to {}", text::list(names))),
        Clash::StatedType(kind) => (format!("as a {kind}"), "the new type".to_owned()),
        Clash::DefaultType(kind) => {
            ("with no `x-queue-type`".to_owned(), format!("the vhost's new default type, `{}`", kind.name()))
        }
    };
    let message = format!(
        "a client that declares {noun}{plural} {} {how} will fail with 406 PRECONDITION_FAILED, because of {why}",
        names(&subjects)
    );
    Effect::new(EffectKind::DeclarationFails, message, subjects)
}

fn setting(change: &SettingChange<'_>, subjects: Vec<Subject>) -> Effect {
    let words = match change {
        SettingChange::QueueType(Sides { old, new }) => format!("will be a {new}, not a {old}"),
        SettingChange::DefaultDeliveryLimit(limit) => format!(
            "will have {limit}, that version's default; past any limit, a requeued message is dead-lettered or dropped"
        ),
        SettingChange::MirroringEnds => {
            "will keep one copy of each message, since RabbitMQ 4.0 has removed mirroring".into()
        }
        SettingChange::Unknown { name, is_unknown } => {
            let when = match is_unknown {
                Sides { old: true, new: true } => "before and after",
                Sides { old: true, new: false } => "before",
                Sides { old: false, .. } => "after",
            };
            format!("may have a different {}: its policy is not certain {when} the change", noun(name))
        }
        SettingChange::Lost { name, lapse } => {
            let owner = if subjects.len() > 1 { "their" } else { "its" };
            let why = match lapse {
                Lapse::NoLongerSets(setter) => format!("{setter} no longer sets it"),
                Lapse::NoLongerApplies(policy) => format!("{policy} no longer applies"),
                Lapse::NowWins(policy) => format!("{policy} now wins"),
            };
            format!("will lose {owner} {}, because {why}", noun(name))
        }
        SettingChange::Gained { name, value, by } => {
            format!("will gain {} {}, set by {by}", noun(name), shown(name, value))
        }
        SettingChange::Changed { name, values, by } => {
            let Sides { old, new } = values.map(|value| shown(name, value));
            format!("will have {} {new} instead of {old}, set by {by}", noun(name))
        }
    };
    let kind = match change {
        SettingChange::Unknown { .. } => EffectKind::Unknown,
        SettingChange::Lost { .. }
        | SettingChange::MirroringEnds
        | SettingChange::DefaultDeliveryLimit(DeliveryLimit::Unlimited) => EffectKind::SettingLost,
        SettingChange::Gained { .. } | SettingChange::DefaultDeliveryLimit(_) => EffectKind::SettingGained,
        SettingChange::QueueType(_) | SettingChange::Changed { .. } => EffectKind::SettingChanged,
    };
    Effect::new(kind, format!("{} {words}", names(&subjects)), subjects)
}

fn noun(setting: &str) -> String {
    match setting {
        "dead-letter-exchange" => "dead-letter exchange".into(),
        "dead-letter-routing-key" => "dead-letter key".into(),
        "alternate-exchange" => "alternate exchange".into(),
        "message-ttl" => "message TTL".into(),
        other => format!("`{other}`"),
    }
}

fn shown(setting: &str, value: &Value) -> String {
    let is_duration = Key::of_policy(setting).is_some_and(|key| key == keys::MESSAGE_TTL || key == keys::EXPIRES);
    match (value.as_str(), value.as_u64()) {
        (Some(""), _) => "`\"\"`".into(),
        (Some(text), _) => format!("`{text}`"),
        (_, Some(millis)) if is_duration => text::duration(millis),
        _ => value.to_string(),
    }
}

fn shovel(subject: Subject, routes: &Sides<Option<ShovelRoute<'_>>>, sides: Sides<&Topology>) -> Effect {
    let words = Sides::from_fn(|side| routes[side].as_ref().map(|route| shovel_route(&subject, route, sides[side])));
    let change = match (words.old, words.new) {
        (Some(old), Some(new)) => format!("will now move messages {new}, not {old}"),
        (Some(old), None) => format!("will no longer move messages {old}"),
        (None, new) => format!("will now move messages {}", new.unwrap_or_default()),
    };
    Effect::new(EffectKind::ShovelChanged, format!("{subject} {change}"), vec![subject])
}

fn shovel_route(shovel: &Subject, route: &ShovelRoute<'_>, topology: &Topology) -> String {
    let place = |object: &Subject| match &object.vhost {
        Some(vhost) if object.vhost != shovel.vhost => format!("{object} in vhost `{vhost}`"),
        _ => object.to_string(),
    };
    let from = route.from.as_ref().map_or("outside this topology".into(), place);
    if let Some(hitch) = route.stall {
        return format!("from {from} to nowhere ({})", hitch.describe(topology));
    }
    let to = match &route.to {
        ShovelTarget::Object(object) => place(object),
        ShovelTarget::OriginalIn(vhost) => format!("their own exchange in vhost `{vhost}`"),
        ShovelTarget::Host(host) => host.to_string(),
        ShovelTarget::MissingVhost(_) | ShovelTarget::Unknown => "an unknown place".into(),
    };
    match route.key {
        Some(key) => format!("from {from} to {to} with {}", text::key(key)),
        None => format!("from {from} to {to}"),
    }
}

fn route(exchange: &Exchange, headers: &Fields, detour: Detour) -> Effect {
    let example = &detour.shift.example;
    let key = match &detour.shift.keys {
        Keys::All if headers.is_empty() => "any key".into(),
        Keys::All => "a message".into(),
        keys if keys.as_exact().is_none() && !example.is_empty() => format!("a key such as `{example}`"),
        _ if example.is_empty() => text::key(example),
        _ => format!("`{example}`"),
    };
    let pairs: Vec<_> = headers.iter().map(|(name, value)| format!("`{name}` = {value}")).collect();
    let with = if pairs.is_empty() { String::new() } else { format!(" with headers {}", pairs.join(" and ")) };
    let start = exchange.subject();
    let message =
        format!("{key}{with} on `{}`{} {}", start.name, place_of(&start, &detour), what_happens(&detour, &start));

    let mut witness = Publish::to_exchange(exchange, example);
    witness.headers = headers.to_map();
    let mut subjects = vec![exchange.subject()];
    subjects.extend(detour.shift.targets);
    let kind = kind_of(detour.shift.direction, EffectKind::RouteLost, EffectKind::RouteGained);
    Effect { kind, message, subjects, cluster: None, keys: Some(KeySet(detour.shift.keys)), witness: Some(witness) }
}

fn forwarding(mut outlets: Vec<Subject>, detour: Detour, is_for_all_keys: bool) -> Effect {
    let is_by_shovel = outlets.iter().any(|outlet| outlet.kind == SubjectKind::Shovel);
    let what = if is_by_shovel { "messages from shovel" } else { "dead letters of" };
    let with = if is_for_all_keys { String::new() } else { format!(" with {}", text::key(&detour.shift.example)) };
    let start = &outlets[0];
    let message =
        format!("{what} {}{}{with} {}", names(&outlets), place_of(start, &detour), what_happens(&detour, start));

    let kind = kind_of(detour.shift.direction, EffectKind::ForwardingLost, EffectKind::ForwardingGained);
    let keys = (!is_for_all_keys).then_some(KeySet(detour.shift.keys));
    outlets.extend(detour.shift.targets);
    Effect { kind, message, subjects: outlets, cluster: None, keys, witness: None }
}

fn kind_of(direction: Direction, lost: EffectKind, gained: EffectKind) -> EffectKind {
    match direction {
        Direction { is_sure: false, .. } => EffectKind::Unknown,
        Direction { is_gain: false, .. } => lost,
        Direction { is_gain: true, .. } => gained,
    }
}

fn leaves_the_vhost(start: &Subject, targets: &[Subject]) -> bool {
    targets.iter().any(|target| (&target.cluster, &target.vhost) != (&start.cluster, &start.vhost))
}

/// Where a detour starts, if it ends somewhere else. Otherwise one place goes for the whole sentence.
fn place_of(start: &Subject, detour: &Detour) -> String {
    if leaves_the_vhost(start, &detour.shift.targets) { format!(" {}", text::place(start)) } else { String::new() }
}

/// The words that follow the messages that take a detour.
fn what_happens(Detour { shift, is_additional }: &Detour, start: &Subject) -> String {
    let targets = match &shift.targets[..] {
        all if leaves_the_vhost(start, all) => by_place(all),
        [only] if only.kind != SubjectKind::Queue => only.to_string(),
        all if all.iter().all(|target| target.kind == SubjectKind::Exchange) => format!("the exchanges {}", names(all)),
        all => names(all),
    };
    match shift.direction {
        Direction { is_sure: true, is_gain: false } => format!("will no longer reach {targets}"),
        Direction { is_sure: true, is_gain: true } if *is_additional => format!("will now also reach {targets}"),
        Direction { is_sure: true, is_gain: true } => format!("will now reach {targets}"),
        Direction { is_sure: false, is_gain } => {
            let verb = if is_gain { "will, if not already," } else { "may no longer" };
            format!("{verb} reach {targets}: a part of the route is unknown")
        }
    }
}
