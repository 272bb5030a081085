//! Keeps one entry for each object, as an import does, and leaves the entries sorted.

use lagomorph_core::model::{
    Definitions, ExchangeDefinition, Origin, Parameter, Policy, QueueDefinition, Subject, SubjectKind, User,
};

use crate::facts::Reading;
use crate::remark::{Remark, Slip};
use crate::threads::Threads;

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
#[derive(Default, PartialEq)]
struct Identity<'a> {
    vhost: Option<&'a str>,
    name: &'a str,
    component: &'a str,
}

/// An object of which the broker keeps only one entry.
trait Unique: PartialEq + Send {
    fn identity(&self) -> Identity<'_>;
    fn origin(&self) -> &Origin;
    fn to_subject(&self) -> Subject;

    fn agrees_with(&self, other: &Self) -> bool {
        self == other
    }
}

fn keep_last<T: Unique>(entries: &mut Vec<T>, remarks: &mut Vec<Remark>) {
    // There are few vhosts and many names, so it is quicker to sort by one and then by the other.
    entries.sort_by(|a, b| a.identity().vhost.cmp(&b.identity().vhost));
    let threads = Threads::for_objects(entries.len());
    let mut by_vhost = Vec::from_iter(entries.chunk_by_mut(|a, b| a.identity().vhost == b.identity().vhost));
    let middle = by_vhost.len() / 2;
    let (one_half, other_half) = by_vhost.split_at_mut(middle);
    threads.join(|| sort_each_by_name(other_half), || sort_each_by_name(one_half));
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

fn sort_each_by_name<T: Unique>(lists: &mut [&mut [T]]) {
    for entries in lists {
        entries.sort_unstable_by(|a, b| {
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
