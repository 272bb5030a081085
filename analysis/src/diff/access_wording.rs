//! Turns a change in what a user may do into an effect.

use lagomorph_core::model::{Right, Subject, SubjectKind};
use lagomorph_core::rules::built_in::spelt_out;

use super::effect::{Effect, EffectKind};
use super::facts::{AccessChange, GainOrLoss};
use super::sides::Sides;
use crate::text;
use crate::trace::Publish;

pub(super) fn effect(user: &str, vhost: Option<&str>, change: AccessChange<'_>) -> Effect {
    let place = vhost.unwrap_or_default();
    let (kind, words, mut subjects) = match change {
        AccessChange::EntersVhost => (
            EffectKind::AccessGained,
            format!("will be able to connect to vhost `{place}`"),
            vec![Subject::vhost(place)],
        ),
        AccessChange::LeavesVhost => {
            (EffectKind::AccessLost, format!("will lose all access to vhost `{place}`"), vec![Subject::vhost(place)])
        }
        AccessChange::Administrator(GainOrLoss::Gain) => {
            (EffectKind::AccessGained, "will be an administrator, who can take any right".into(), Vec::new())
        }
        AccessChange::Administrator(GainOrLoss::Loss) => {
            (EffectKind::AccessLost, "will no longer be an administrator".into(), Vec::new())
        }
        AccessChange::Rights { direction, rights, objects } => {
            let rights = text::list(rights.iter().map(|right| right.name()));
            let names = text::list(objects.iter().map(|object| spelt_out(&object.name)));
            let verb = if direction == GainOrLoss::Loss { "lose" } else { "gain" };
            (kind_of(direction), format!("will {verb} {rights} on {names}"), objects)
        }
        AccessChange::Keys { exchange, right, patterns } => {
            let subject = Subject::new(SubjectKind::Exchange, place, exchange);
            let kind = match patterns {
                Sides { old: None, .. } => EffectKind::AccessLost,
                Sides { new: None, .. } => EffectKind::AccessGained,
                _ => EffectKind::AccessChanged,
            };
            let Sides { old, new } =
                patterns.map(|own| own.map_or("any key".into(), |own| format!("keys that match `{own}`")));
            let verb = if right == Right::Write { "publish" } else { "bind" };
            (kind, format!("will be able to {verb} to `{exchange}` with {new}, instead of {old}"), vec![subject])
        }
    };
    subjects.push(Subject::user(user));
    Effect::new(kind, format!("user `{user}` {words}"), subjects)
}

pub(super) fn writers(queue: Subject, direction: GainOrLoss, users: &[String], witness: Publish) -> Effect {
    let noun = if users.len() == 1 { "user" } else { "users" };
    let verb = if direction == GainOrLoss::Loss { "will no longer" } else { "will now" };
    let message = format!("{noun} {} {verb} be able to get a message into `{}`", text::list(users), queue.name);
    let subjects = [queue].into_iter().chain(users.iter().map(|user| Subject::user(user))).collect();
    Effect { witness: Some(witness), ..Effect::new(kind_of(direction), message, subjects) }
}

fn kind_of(direction: GainOrLoss) -> EffectKind {
    if direction == GainOrLoss::Loss { EffectKind::AccessLost } else { EffectKind::AccessGained }
}
