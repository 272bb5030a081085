//! Seeded random topologies, on which every question must agree with the traces of single messages.

mod changes;
mod fixes;
mod flows;
mod generate;
mod graphs;
mod shortcuts;

use lagomorph_analysis::{Cause, Hop, Subject, SubjectKind, Trace};

/// Counts the cases of a property, and keeps those in which it fails.
#[derive(Default)]
struct Tally {
    cases: usize,
    failures: Vec<String>,
}

impl Tally {
    fn check(&mut self, holds: bool, describe: impl FnOnce() -> String) {
        self.cases += 1;
        if !holds {
            self.failures.push(describe());
        }
    }

    /// Fails also if there were too few cases for agreement to mean something.
    fn finish(mut self, least_cases: usize) {
        self.failures.sort_by_key(String::len);
        let shortest = self.failures[..self.failures.len().min(6)].join("\n");
        assert!(self.failures.is_empty(), "{} of {} cases fail:\n{shortest}", self.failures.len(), self.cases);
        assert!(self.cases >= least_cases, "only {} cases", self.cases);
    }
}

fn parent<'a>(trace: &'a Trace, hop: &Hop) -> Option<&'a Hop> {
    Some(&trace.hops[hop.parent?])
}

/// The hop by which the copy was last published, dead-lettered or shovelled. It may be the hop itself.
fn sending<'a>(trace: &'a Trace, hop: &'a Hop) -> &'a Hop {
    let mut way_back = std::iter::successors(Some(hop), |hop| parent(trace, hop));
    way_back.find(|hop| !matches!(hop.cause, Cause::Binding | Cause::Alternate)).unwrap()
}

fn is_death(hop: &Hop) -> bool {
    matches!(hop.cause, Cause::Expiry | Cause::Overflow | Cause::Rejection | Cause::DeliveryLimit)
}

/// The queue that a hop leads to, if it leads to one.
fn queue(hop: &Hop) -> Option<&Subject> {
    hop.to.as_ref().filter(|to| to.kind == SubjectKind::Queue)
}

fn is_default_exchange(subject: &Subject) -> bool {
    subject.kind == SubjectKind::Exchange && subject.name.is_empty()
}
