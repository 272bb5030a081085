//! Decides the promises that nobody but some users can reach a queue.

use super::search::Stop;
use super::verdict::{Breach, Doubt, Ruling};
use crate::access::{Caveat, Inquiry, Principal};
use crate::topology::QueueId;

/// The users whom a contract lets in.
struct Allowed<'a> {
    names: &'a [String],
    /// The cluster of the queue. A user of any other is named `user@cluster`.
    home: Option<&'a str>,
}

impl Allowed<'_> {
    fn includes(&self, who: &Principal) -> bool {
        self.names.contains(&who.to_string()) || who.cluster.as_deref() == self.home && self.names.contains(&who.user)
    }

    /// The first thing that may hide somebody else.
    fn doubt_among(&self, caveats: Vec<Caveat>) -> Option<Doubt> {
        let may_hide_another = |caveat: &Caveat| match caveat {
            Caveat::MayWrite(who) | Caveat::MayRead(who) => !self.includes(who),
            Caveat::UnseenTopicPermissions(_) => false,
            _ => true,
        };
        caveats.into_iter().find(may_hide_another).map(Doubt::Access)
    }
}

pub(super) fn only_writers(inquiry: &Inquiry<'_>, queue: QueueId, names: &[String]) -> Result<Ruling, Stop> {
    let access = inquiry.writers(queue);
    let allowed = Allowed { names, home: access.queue.cluster.as_deref() };
    let others = Vec::from_iter(access.writers.into_iter().flatten().filter(|writer| !allowed.includes(&writer.who)));
    if let Some(first) = others.first() {
        // A topic permission that was not seen may be what keeps them out.
        if let Some(caveat) = access.unknown.iter().find(|own| matches!(own, Caveat::UnseenTopicPermissions(_))) {
            return Ok(Ruling::Undecided(Doubt::Access(caveat.clone())));
        }
        let message = first.witness.clone();
        let users = others.into_iter().map(|writer| writer.who).collect();
        return Ok(Ruling::Broken(Breach::OthersWrite { users, message }));
    }
    if access.truncated {
        return Err(Stop::TooHard);
    }
    let by_header = access.writers_by_cc.into_iter().find(|writer| !allowed.includes(&writer.who));
    let doubt = by_header.map(|writer| Doubt::UncheckedCopyKeys(writer.who));
    Ok(doubt.or_else(|| allowed.doubt_among(access.unknown)).map_or(Ruling::Holds, Ruling::Undecided))
}

pub(super) fn only_readers(inquiry: &Inquiry<'_>, queue: QueueId, names: &[String]) -> Ruling {
    let access = inquiry.readers(queue);
    let allowed = Allowed { names, home: access.queue.cluster.as_deref() };
    let others = Vec::from_iter(access.readers.into_iter().flatten().filter(|reader| !allowed.includes(&reader.who)));
    if let Some(first) = others.first() {
        let pattern = first.pattern.clone();
        return Ruling::Broken(Breach::OthersRead { users: others.into_iter().map(|own| own.who).collect(), pattern });
    }
    allowed.doubt_among(access.unknown).map_or(Ruling::Holds, Ruling::Undecided)
}
