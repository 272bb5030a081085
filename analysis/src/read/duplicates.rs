//! Keeps one entry for each object, as an import does, and leaves the entries sorted.

use lagomorph_core::model::{
    Definitions, ExchangeDefinition, Origin, Parameter, Policy, QueueDefinition, Subject, SubjectKind, User,
};

use crate::facts::Reading;
use crate::remark::{Remark, Slip};

pub(super) fn remove(Reading { definitions, facts }: &mut Reading) {
    let Definitions { queues, exchanges, policies, parameters, users, permissions, .. } = definitions;
    keep_last(queues, &mut facts.remarks);
    keep_last(exchanges, &mut facts.remarks);
    keep_last(policies, &mut facts.remarks);
    keep_last(parameters, &mut facts.remarks);
    keep_last(users, &mut facts.remarks);

    // Setting a user's permissions again replaces them, and is no fault.
    permissions.reverse();
    permissions.sort_by(|a, b| (&a.user, &a.vhost).cmp(&(&b.user, &b.vhost)));
    permissions.dedup_by(|a, b| a.user == b.user && a.vhost == b.vhost);
}

/// What tells an object from the others of its section.
#[derive(Default, PartialEq, PartialOrd)]
struct Identity<'a> {
    vhost: Option<&'a str>,
    name: &'a str,
    component: &'a str,
}

/// An object of which the broker keeps only one entry.
trait Unique: PartialEq {
    fn identity(&self) -> Identity<'_>;
    fn origin(&self) -> &Origin;
    fn to_subject(&self) -> Subject;

    fn agrees_with(&self, other: &Self) -> bool {
        self == other
    }
}

fn keep_last<T: Unique>(entries: &mut Vec<T>, remarks: &mut Vec<Remark>) {
    // Sorted entries without duplicates are the usual case, and this tells it in one pass.
    if entries.is_sorted_by(|a, b| a.identity() < b.identity()) {
        return;
    }
    sort(entries);
    entries.dedup_by(|later, earlier| {
        if later.identity() != earlier.identity() {
            return false;
        }
        // The files of one directory may each declare what they share.
        let file = |entry: &T| entry.origin().place.map(|place| place.source);
        let differs = !later.agrees_with(earlier);
        if differs || file(later) == file(earlier) {
            let subject = later.to_subject();
            let slip = Slip::DeclaredTwice { subject: subject.clone(), differs };
            remarks.push(Remark {
                slip,
                subject: Some(subject),
                place: later.origin().place,
                field: Some("name".into()),
            });
        }
        std::mem::swap(later, earlier);
        true
    });
}

/// Puts queues in the order that [`remove`] leaves them in, which then has little left to do.
pub(super) fn sort_queues(queues: &mut [QueueDefinition]) {
    sort(queues);
}

fn sort<T: Unique>(entries: &mut [T]) {
    // There are few vhosts and many names, so it is quicker to sort by one and then by the other.
    entries.sort_by(|a, b| a.identity().vhost.cmp(&b.identity().vhost));
    for of_vhost in entries.chunk_by_mut(|a, b| a.identity().vhost == b.identity().vhost) {
        of_vhost.sort_unstable_by(|a, b| {
            let by_name = a.identity().name.cmp(b.identity().name);
            by_name.then_with(|| {
                (a.identity().component, a.origin().place).cmp(&(b.identity().component, b.origin().place))
            })
        });
    }
}

impl Unique for QueueDefinition {
    fn identity(&self) -> Identity<'_> {
        Identity { vhost: self.vhost.as_deref(), name: &self.name, component: "" }
    }

    fn origin(&self) -> &Origin {
        &self.origin
    }

    fn to_subject(&self) -> Subject {
        Subject::new(SubjectKind::Queue, self.vhost_name(), &self.name)
    }
}

impl Unique for ExchangeDefinition {
    fn identity(&self) -> Identity<'_> {
        Identity { vhost: self.vhost.as_deref(), name: &self.name, component: "" }
    }

    fn origin(&self) -> &Origin {
        &self.origin
    }

    fn to_subject(&self) -> Subject {
        Subject::new(SubjectKind::Exchange, self.vhost_name(), &self.name)
    }
}

impl Unique for Policy {
    fn identity(&self) -> Identity<'_> {
        Identity { vhost: self.vhost.as_deref(), name: &self.name, component: "" }
    }

    fn origin(&self) -> &Origin {
        &self.origin
    }

    fn to_subject(&self) -> Subject {
        self.subject()
    }
}

impl Unique for Parameter {
    fn identity(&self) -> Identity<'_> {
        Identity { vhost: self.vhost.as_deref(), name: &self.name, component: &self.component }
    }

    fn origin(&self) -> &Origin {
        &self.origin
    }

    fn to_subject(&self) -> Subject {
        self.operator_policy().map_or_else(|| self.subject(), |policy| policy.subject())
    }
}

impl Unique for User {
    fn identity(&self) -> Identity<'_> {
        Identity { name: &self.name, ..Identity::default() }
    }

    fn origin(&self) -> &Origin {
        &self.origin
    }

    fn to_subject(&self) -> Subject {
        Subject::user(&self.name)
    }

    /// Two hashes of one password differ by their salt.
    fn agrees_with(&self, other: &Self) -> bool {
        self.tags == other.tags
    }
}
