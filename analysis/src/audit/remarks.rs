//! The faults that showed while the sources were read, as findings.

use lagomorph_core::model::{Place, SubjectKind};

use super::rule::{Blame, Context, Findings, Severity, Violation};
use crate::remark::{Effect, Remark, Slip};
use crate::text::{self, Groups};

/// Reports the remarks that have this effect. Those that are alike make one finding.
pub(super) fn report(cx: &Context<'_>, found: &mut Findings<'_>, effect: Effect) {
    let mut by_likeness = Groups::default();
    for remark in cx.cluster().facts.remarks.iter().filter(|remark| remark.slip.effect() == effect) {
        let likeness = match &remark.slip {
            Slip::DeclaredTwice { subject, differs } => {
                Likeness::DeclaredTwice { kind: subject.kind, name: &subject.name, differs: *differs }
            }
            slip => Likeness::Same(slip),
        };
        by_likeness.entry(likeness).or_default().push(remark);
    }
    for alike in by_likeness.into_values() {
        found.report(&Remarks { slip: &alike[0].slip, alike });
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Likeness<'a> {
    Same(&'a Slip),
    /// One name that is declared twice in each of several vhosts is one slip.
    DeclaredTwice {
        kind: SubjectKind,
        name: &'a str,
        differs: bool,
    },
}

struct Remarks<'a> {
    slip: &'a Slip,
    alike: Vec<&'a Remark>,
}

impl Violation for Remarks<'_> {
    fn severity(&self) -> Severity {
        match self.slip.effect() {
            Effect::ImportFails | Effect::Conflict => Severity::Error,
            Effect::Unknown => Severity::Note,
            Effect::Ignored => Severity::Warning,
        }
    }

    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about(self.alike.iter().filter_map(|remark| remark.subject.clone()));
        blame.at(self.alike[0].place, self.alike[0].field.as_deref().as_slice());
    }

    fn message(&self, _: &Context<'_>) -> String {
        let message = self.slip.message();
        let names = text::list(self.alike.iter().filter_map(|remark| Some(&remark.subject.as_ref()?.name)));
        if !names.is_empty() && !self.alike[0].names_its_subject() {
            return format!("{message}: see {names}");
        }
        match self.alike.len() {
            1 => message,
            count => format!("{message} ({count} times)"),
        }
    }

    fn items(&self, cx: &Context<'_>) -> Vec<String> {
        match (self.slip, &self.alike[..]) {
            (Slip::NoVhost(places), _) => places.iter().map(|&place| entry_at(cx, place)).collect(),
            (_, [_]) => Vec::new(),
            (_, alike) => alike.iter().map(|remark| entry_at(cx, remark.place)).collect(),
        }
    }

    fn help(&self, _: &Context<'_>) -> String {
        self.slip.help()
    }
}

/// An entry as its file has it: by the title of its resource, or by its position in a section.
fn entry_at(cx: &Context<'_>, place: Option<Place>) -> String {
    let Some(Place { source, section, index }) = place else { return "an entry whose place is not known".into() };
    let entry = match (cx.topology.anchor(place), section) {
        (Some(anchor), _) => anchor.title().to_string(),
        (None, Some(section)) => format!("`{}[{index}]`", section.key()),
        (None, None) => "the top level".into(),
    };
    match cx.topology.sources.get(source as usize) {
        Some(source) => format!("{entry} in `{}`", source.name()),
        None => entry,
    }
}
