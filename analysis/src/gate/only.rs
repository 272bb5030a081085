//! Decides the promises that nobody but some users can reach a queue.

use super::search::Stop;
use super::verdict::{Breach, Doubt, Ruling};
use crate::access::{Caveat, Inquiry, Principal};
use crate::text;
use crate::topology::QueueId;

/// The users whom a contract lets in.
struct Allowed<'a> {
    names: &'a [String],
    /// The cluster of the queue. A user of any other is named `user@cluster`.
    home: Option<&'a str>,
}

impl Allowed<'_> {
    fn includes(&self, who: &Principal) -> bool {
        self.names.iter().any(|name| self.is_name_of(name, who))
    }

    fn is_name_of(&self, name: &str, who: &Principal) -> bool {
        name == who.to_string() || who.cluster.as_deref() == self.home && name == who.user
    }

    /// Points out a name that is nobody's, and is close to that of one of the `others`.
    fn misspelling(&self, inquiry: &Inquiry<'_>, others: &[Principal]) -> Option<String> {
        let everybody = inquiry.everybody();
        let spelling =
            |who: &Principal| if who.cluster.as_deref() == self.home { who.user.clone() } else { who.to_string() };
        let candidates = Vec::from_iter(others.iter().map(spelling));
        let mut unknown = self.names.iter().filter(|name| !everybody.iter().any(|who| self.is_name_of(name, who)));
        unknown.find_map(|name| {
            let question = text::did_you_mean(name, candidates.iter().map(String::as_str));
            (!question.is_empty()).then(|| format!("There is no user `{name}`. {}", question.trim_end()))
        })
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
        let users = Vec::from_iter(others.into_iter().map(|writer| writer.who));
        let hint = allowed.misspelling(inquiry, &users);
        return Ok(Ruling::Broken(Breach::OthersWrite { users, message, hint }));
    }
    if access.truncated {
        return Err(Stop::TooHard);
    }
    let by_header = access.writers_by_cc.into_iter().flatten().find(|writer| !allowed.includes(&writer.who));
    let doubt = by_header.map(|writer| Doubt::UncheckedCopyKeys(writer.who));
    Ok(doubt.or_else(|| allowed.doubt_among(access.unknown)).map_or(Ruling::Holds, Ruling::Undecided))
}

pub(super) fn only_readers(inquiry: &Inquiry<'_>, queue: QueueId, names: &[String]) -> Result<Ruling, Stop> {
    let access = inquiry.readers(queue);
    let allowed = Allowed { names, home: access.queue.cluster.as_deref() };
    let direct = access.readers.iter().flatten().map(|reader| (reader, None));
    let indirect = access.indirect_readers.iter().flatten().map(|own| (&own.reader, Some(&own.through)));
    let others = Vec::from_iter(direct.chain(indirect).filter(|(reader, _)| !allowed.includes(&reader.who)));
    if let Some(&(first, through)) = others.first() {
        let users = text::distinct(others.iter().map(|(reader, _)| reader.who.clone()));
        let hint = allowed.misspelling(inquiry, &users);
        let (pattern, through) = (first.pattern.clone(), through.cloned());
        return Ok(Ruling::Broken(Breach::OthersRead { users, pattern, through, hint }));
    }
    if access.truncated {
        return Err(Stop::TooHard);
    }
    Ok(allowed.doubt_among(access.unknown).map_or(Ruling::Holds, Ruling::Undecided))
}
