//! What an inquiry has found so far, and the answer that comes of it.

use std::collections::BTreeSet;

use lagomorph_core::model::Subject;

use super::caveat::Caveat;
use super::principal::Principal;
use super::queue::{Eavesdropper, IndirectReader, QueueAccess, Reader, Writer};
use crate::text::Set;

/// The lists of a [`QueueAccess`], in no order and with repeats.
#[derive(Default)]
pub(super) struct Gathered {
    pub writers: Vec<Writer>,
    pub writers_by_cc: Vec<Writer>,
    pub readers: Vec<Reader>,
    pub indirect_readers: Vec<IndirectReader>,
    pub eavesdroppers: Vec<Eavesdropper>,
    pub administrators: Vec<Principal>,
    pub unknown: Vec<Caveat>,
    pub truncated: bool,
}

impl Gathered {
    /// Puts the lists in order, with each user once. An empty one is unknown if the source `is_silent` on users.
    pub fn into_answer(mut self, queue: Subject, is_silent: bool) -> QueueAccess {
        let writers = Set::from_iter(self.writers.iter().map(|writer| &writer.who));
        let eavesdroppers = Set::from_iter(self.eavesdroppers.iter().map(|own| &own.who));
        self.writers_by_cc.retain(|writer| !writers.contains(&writer.who));
        self.unknown.retain(|caveat| match caveat {
            Caveat::MayWrite(user) => !writers.contains(user),
            Caveat::MayEavesdrop(user) => !eavesdroppers.contains(user),
            _ => true,
        });
        QueueAccess {
            queue,
            writers: if_known(by_user(self.writers, |writer| &writer.who), is_silent),
            writers_by_cc: if_known(by_user(self.writers_by_cc, |writer| &writer.who), is_silent),
            readers: if_known(by_user(self.readers, |reader| &reader.who), is_silent),
            indirect_readers: if_known(by_user(self.indirect_readers, |own| &own.reader.who), is_silent),
            eavesdroppers: if_known(by_user(self.eavesdroppers, |own| &own.who), is_silent),
            administrators: if_known(by_user(self.administrators, |who| who), is_silent),
            unknown: BTreeSet::from_iter(self.unknown).into_iter().collect(),
            truncated: self.truncated,
        }
    }
}

/// Sorts a list by user, and keeps the first entry of each.
fn by_user<T>(mut list: Vec<T>, who: fn(&T) -> &Principal) -> Vec<T> {
    list.sort_by(|one, other| who(one).cmp(who(other)));
    list.dedup_by(|one, other| who(one) == who(other));
    list
}

fn if_known<T>(list: Vec<T>, is_silent: bool) -> Option<Vec<T>> {
    if is_silent && list.is_empty() { None } else { Some(list) }
}
