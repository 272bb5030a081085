//! Keeps one entry for each object, as an import does, and leaves the entries sorted.

use crate::declared::{Declared, Effect, PermissionEntry, Place, Remark};
use crate::subject::{Subject, SubjectKind};
use crate::text::Set;

pub(super) fn remove(declared: &mut Declared) {
    keep_last_permissions(&mut declared.permissions);
    let Declared { queues, exchanges, policies, parameters, users, remarks, .. } = declared;
    keep_last(
        queues,
        remarks,
        |queue| ([&queue.vhost, &queue.name, ""], queue.place),
        |a, b| (a.durable, a.auto_delete, &a.arguments) == (b.durable, b.auto_delete, &b.arguments),
        |queue| Subject::new(SubjectKind::Queue, &queue.vhost, &queue.name),
    );
    keep_last(
        exchanges,
        remarks,
        |exchange| ([&exchange.vhost, &exchange.name, ""], exchange.place),
        |a, b| (&a.kind, a.durable, a.internal, &a.arguments) == (&b.kind, b.durable, b.internal, &b.arguments),
        |exchange| Subject::new(SubjectKind::Exchange, &exchange.vhost, &exchange.name),
    );
    keep_last(
        policies,
        remarks,
        |policy| ([&policy.vhost, &policy.name, if policy.operator { "operator" } else { "" }], policy.place),
        |a, b| {
            (&a.pattern, &a.apply_to, a.priority, &a.definition) == (&b.pattern, &b.apply_to, b.priority, &b.definition)
        },
        |policy| policy.subject(),
    );
    keep_last(
        parameters,
        remarks,
        |parameter| ([&parameter.vhost, &parameter.name, &parameter.component], parameter.place),
        |a, b| a.value == b.value,
        |parameter| parameter.subject(),
    );
    keep_last(
        users,
        remarks,
        |user| ([&user.name, "", ""], user.place),
        |a, b| a.tags == b.tags,
        |user| Subject::user(&user.name),
    );
}

/// Setting a user's permissions again replaces them, and is no fault.
fn keep_last_permissions(permissions: &mut Vec<PermissionEntry>) {
    let mut seen = Set::default();
    permissions.reverse();
    permissions.retain(|entry| seen.insert((entry.user.clone(), entry.vhost.clone())));
    permissions.reverse();
}

/// Files of one directory may each declare what they share, so equal entries in different files are no fault.
fn keep_last<T>(
    entries: &mut Vec<T>,
    remarks: &mut Vec<Remark>,
    identify: impl Fn(&T) -> ([&str; 3], Option<Place>),
    agree: impl Fn(&T, &T) -> bool,
    subject: impl Fn(&T) -> Subject,
) {
    entries.sort_unstable_by(|a, b| identify(a).cmp(&identify(b)));
    entries.dedup_by(|entry, earlier| {
        let (identity, place) = identify(entry);
        if identity != identify(earlier).0 {
            return false;
        }
        let file = |place: Option<Place>| place.map(|place| place.source);
        let agree = agree(entry, earlier);
        if !agree || file(place) == file(identify(earlier).1) {
            let (subject, how) = (subject(entry), if agree { "" } else { " with different settings" });
            let message = format!("{subject} is declared twice{how}, and the broker keeps only one entry");
            let (help, field) = ("Remove one of them.".into(), Some("name".into()));
            remarks.push(Remark { effect: Effect::Ignored, message, help, subject: Some(subject), place, field });
        }
        std::mem::swap(entry, earlier);
        true
    });
}
