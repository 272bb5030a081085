//! The changes of a plan, field by field.

use lagomorph::provision::{Action, Change, FieldChange};
use serde_json::Value;

use crate::render::outline::{Item, Sign};

pub(super) fn item(change: &Change) -> Item {
    let sign = match change.action {
        Action::Create => Sign::Gain,
        Action::Replace => Sign::Alarm,
        Action::Delete => Sign::Loss,
        _ => Sign::Change,
    };
    let mut item = Item::new(sign, format_args!("{} {}", verb(change.action), change.object));
    let shown = |value: &Option<Value>| value.as_ref().map_or("(none)".to_owned(), Value::to_string);
    for FieldChange { field, from, to, .. } in &change.fields {
        let values = match change.action {
            Action::Create => shown(to),
            Action::Delete => shown(from),
            // Two secrets look alike once they are hidden.
            _ if from == to => "a secret changes".into(),
            _ => format!("{} → {}", shown(from), shown(to)),
        };
        item.details.push(format!("{field}: {values}"));
    }
    item.details.extend(change.notes.iter().map(|note| format!("({note})")));
    item
}

/// How many there are of each action.
pub(super) fn tally(changes: &[Change]) -> String {
    let count = |action| format!("{} to {}", changes.iter().filter(|own| own.action == action).count(), verb(action));
    [Action::Create, Action::Update, Action::Replace, Action::Delete].map(count).join(", ")
}

fn verb(action: Action) -> &'static str {
    match action {
        Action::Create => "create",
        Action::Replace => "replace",
        Action::Delete => "delete",
        _ => "update",
    }
}
