//! The findings that a team has chosen to hide.

use std::collections::{BTreeMap, BTreeSet};

use lagomorph_core::error::Position;
use lagomorph_core::model::{Subject, SubjectKind};
use wildmatch::WildMatch;

use crate::text::Map;

const WILDCARDS: [char; 2] = ['*', '?'];

#[derive(Debug, Clone)]
pub(crate) struct Suppression {
    pub rule: String,
    pub cluster: Option<String>,
    pub vhost: Option<String>,
    pub name: Option<String>,
    pub reason: String,
    pub position: Position,
}

impl Suppression {
    fn hides_whole_rule(&self) -> bool {
        self.cluster.is_none() && self.vhost.is_none() && self.name.is_none()
    }
}

impl std::fmt::Display for Suppression {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let vhost = self.vhost.as_deref().unwrap_or("*");
        let name = self.name.as_deref().unwrap_or("*");
        write!(f, "{} for {name} in {vhost}", self.rule)?;
        self.cluster.as_ref().map_or(Ok(()), |cluster| write!(f, " of {cluster}"))
    }
}

/// Matches findings with suppressions, without trying each on each.
///
/// A suppression is known by its index in the list that this was made from.
pub(crate) struct Suppressor<'a> {
    globs: Vec<Globs>,
    whole_rules: Map<&'a str, Vec<usize>>,
    by_name: Map<Scope<'a>, NameIndex<'a>>,
}

struct Globs {
    cluster: Option<WildMatch>,
    vhost: Option<WildMatch>,
    name: Option<WildMatch>,
}

/// The subjects that some suppressions can be about, whatever their names.
#[derive(PartialEq, Eq, Hash)]
struct Scope<'a> {
    rule: &'a str,
    vhost: Vhosts<'a>,
}

#[derive(PartialEq, Eq, Hash)]
enum Vhosts<'a> {
    One(&'a str),
    Several,
    /// A user belongs to no vhost, so the name alone decides.
    None,
}

/// Globs, by the plain text at whichever end has more of it.
#[derive(Default)]
struct NameIndex<'a> {
    by_start: Map<&'a str, Vec<usize>>,
    by_end: Map<&'a str, Vec<usize>>,
    /// The lengths of those texts, which are the only places at which a name needs to be cut.
    lengths: BTreeSet<usize>,
}

impl<'a> Suppressor<'a> {
    pub fn new(all: &'a [Suppression]) -> Self {
        let mut suppressor = Self { globs: Vec::new(), whole_rules: Map::default(), by_name: Map::default() };
        for suppression in all {
            suppressor.add(suppression);
        }
        suppressor
    }

    fn add(&mut self, suppression: &'a Suppression) {
        let index = self.globs.len();
        let rule = suppression.rule.as_str();
        let vhost = suppression.vhost.as_deref();
        let name = suppression.name.as_deref();
        let cluster = suppression.cluster.as_deref().map(WildMatch::new);
        self.globs.push(Globs { cluster, vhost: vhost.map(WildMatch::new), name: name.map(WildMatch::new) });
        if suppression.hides_whole_rule() {
            self.whole_rules.entry(rule).or_default().push(index);
            return;
        }
        let vhost = match vhost {
            Some(vhost) if !vhost.contains(WILDCARDS) => Vhosts::One(vhost),
            _ => Vhosts::Several,
        };
        self.by_name.entry(Scope { rule, vhost }).or_default().add(index, name.unwrap_or("*"));
        // A suppression for a whole cluster covers its users too.
        if let Some(name) = name.or(suppression.vhost.is_none().then_some("*")) {
            self.by_name.entry(Scope { rule, vhost: Vhosts::None }).or_default().add(index, name);
        }
    }

    /// The suppressions that together hide a finding. None do unless they cover all its subjects of one kind.
    ///
    /// Otherwise a suppression for one old queue would hide every new queue that comes to share its fault.
    pub fn suppressing(&self, rule: &str, subjects: &[Subject]) -> Vec<usize> {
        let mut suppressing = self.whole_rules.get(rule).cloned().unwrap_or_default();
        if self.globs.is_empty() {
            return suppressing;
        }
        let is_hidden_anyway = !suppressing.is_empty();
        // For each kind, the suppressions that cover its subjects, or `None` once one of them is not covered.
        let mut by_kind = BTreeMap::<SubjectKind, Option<Vec<usize>>>::new();
        for subject in subjects {
            let of_kind = by_kind.entry(subject.kind).or_insert(Some(Vec::new()));
            let Some(so_far) = of_kind else { continue };
            let covering = self.covering(rule, subject);
            if covering.is_empty() && !is_hidden_anyway {
                *of_kind = None;
            } else {
                so_far.extend(covering);
            }
        }
        suppressing.extend(by_kind.into_values().flatten().flatten());
        suppressing
    }

    fn covering(&self, rule: &str, subject: &Subject) -> Vec<usize> {
        let vhost = subject.home();
        let scopes = match vhost {
            Some(vhost) => vec![Vhosts::One(vhost), Vhosts::Several],
            None => vec![Vhosts::None],
        };
        let mut covering = Vec::new();
        for vhost in scopes {
            if let Some(index) = self.by_name.get(&Scope { rule, vhost }) {
                index.collect(&subject.name, &mut covering);
            }
        }
        covering.retain(|&index| self.globs[index].matches(subject));
        covering
    }
}

impl Globs {
    fn matches(&self, subject: &Subject) -> bool {
        let cluster_matches = match (&self.cluster, &subject.cluster) {
            (Some(glob), Some(cluster)) => glob.matches(cluster),
            (glob, _) => glob.is_none(),
        };
        let vhost_matches = match (&self.vhost, subject.home()) {
            (Some(glob), Some(vhost)) => glob.matches(vhost),
            _ => true,
        };
        cluster_matches && vhost_matches && self.name.as_ref().is_none_or(|glob| glob.matches(&subject.name))
    }
}

impl<'a> NameIndex<'a> {
    fn add(&mut self, index: usize, glob: &'a str) {
        let start = glob.split(WILDCARDS).next().unwrap_or_default();
        let end = glob.rsplit(WILDCARDS).next().unwrap_or_default();
        if start.len() >= end.len() {
            self.by_start.entry(start).or_default().push(index);
        } else {
            self.by_end.entry(end).or_default().push(index);
        }
        self.lengths.insert(start.len().max(end.len()));
    }

    /// Adds the globs that may match a name.
    fn collect(&self, name: &str, found: &mut Vec<usize>) {
        for &length in self.lengths.range(..=name.len()) {
            if let Some(start) = name.get(..length)
                && let Some(indices) = self.by_start.get(start)
            {
                found.extend(indices);
            }
            if let Some(end) = name.get(name.len() - length..)
                && let Some(indices) = self.by_end.get(end)
            {
                found.extend(indices);
            }
        }
    }
}
