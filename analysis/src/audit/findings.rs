//! Where rules report. It decides which violations are listed, and puts only those into words.

use super::context::Context;
use super::finding::{Audit, Finding, Hidden, HiddenBy, Severity, Skipped, Work, fingerprint};
use super::violation::{Blame, Violation};
use crate::gate::{Level, Suppressor};
use crate::read::locate::{Excerpt, Location};
use crate::text::{Map, Set, distinct};
use crate::topology::{BindingId, ExchangeId, QueueId};

pub(super) struct Findings<'a> {
    pub memo: Memo,
    cx: &'a Context<'a>,
    rule: Running<'a>,
    audit: Audit,
    suppressor: Suppressor<'a>,
    used_suppressions: Set<usize>,
}

/// What some rules have come to.
#[derive(Default)]
pub(super) struct Tally {
    audit: Audit,
    memo: Memo,
    /// The positions of the gate's suppressions that have hidden a finding.
    used_suppressions: Set<usize>,
}

impl Tally {
    /// The later memo is dropped, since the rules about single objects write none.
    pub fn followed_by(mut self, later: Self) -> Self {
        self.audit.append(later.audit);
        self.used_suppressions.extend(later.used_suppressions);
        self
    }

    pub fn into_audit(self, cx: &Context<'_>) -> Audit {
        let Self { memo, mut audit, .. } = self;
        let is_off = |rule| cx.options.gate.level(rule) == Some(Level::Off);
        audit.skipped.retain(|skipped| !is_off(skipped.rule));
        audit.sort_gravest_first();
        audit.truncated |= memo.is_incomplete;
        audit.work = Work { steps: cx.budgets.spent(), budget: cx.budgets.limit() };
        audit
    }
}

/// What rules leave for those that run later.
#[derive(Default)]
pub(super) struct Memo {
    /// Exchanges whose fault has been reported, so that no later rule reports the same cause again.
    pub explained_exchanges: Set<ExchangeId>,
    pub explained_bindings: Set<BindingId>,
    /// The queues whose consumers a listed finding tells of, with its severity.
    explained_consumers: Map<QueueId, Severity>,
    /// The positions of the contracts whose search gave up.
    pub unfinished_contracts: Vec<usize>,
    /// Whether some search gave up, so that a part of the topology is not checked.
    pub is_incomplete: bool,
}

/// The rule that is reporting.
#[derive(Default)]
struct Running<'a> {
    id: &'static str,
    level: Option<Level>,
    /// Whether a finding's subjects can hide it, so that they are needed even to count it.
    subjects_matter: bool,
    /// The joined clusters whose sources lack too much for the rule to judge them.
    unjudged: Vec<&'a str>,
    /// How many reasons for skipping there were when it started.
    skipped_before: usize,
}

impl<'a> Findings<'a> {
    pub fn new(cx: &'a Context<'a>, Tally { audit, memo, used_suppressions }: Tally) -> Self {
        let suppressor = Suppressor::new(&cx.options.gate.suppressions);
        Self { memo, cx, rule: Running::default(), audit, suppressor, used_suppressions }
    }

    pub fn start_rule(&mut self, id: &'static str, cx: &'a Context<'a>, unjudged: Vec<&'a str>) {
        self.cx = cx;
        let options = cx.options;
        let level = options.gate.level(id);
        let is_suppressible = options.gate.suppressions.iter().any(|suppression| suppression.rule == id);
        let is_narrowed = options.vhost.is_some() || cx.topology.looked_at().is_some() || !unjudged.is_empty();
        let subjects_matter = is_narrowed || is_suppressible || options.baseline.knows_rule(id);
        self.rule = Running { id, level, subjects_matter, unjudged, skipped_before: self.audit.skipped.len() };
    }

    /// Lists a violation, counts it or drops it, as the audit's options say.
    pub fn report(&mut self, violation: &dyn Violation) {
        let mut blame = Blame::new(self.cx.topology);
        if self.rule.subjects_matter {
            self.blame(violation, &mut blame);
            let mut clusters = blame.subjects.iter().filter_map(|subject| subject.cluster.as_deref());
            if clusters.any(|name| self.rule.unjudged.contains(&name)) || !self.cx.is_asked_about(&blame.subjects) {
                return;
            }
            if let Some(by) = self.suppress(&blame) {
                return self.hide(violation, blame, by);
            }
        }
        if self.rule.level == Some(Level::Off) {
            return;
        }
        let severity = self.severity_of(violation);
        if self.rule.subjects_matter && self.cx.baseline.knows(self.rule.id, &blame.aspect, &blame.subjects, severity) {
            self.audit.in_baseline += 1;
            self.hide(violation, blame, HiddenBy::Baseline);
        } else if severity < self.cx.options.list_from {
            *self.audit.unlisted.entry(severity).or_default() += 1;
        } else {
            if !self.rule.subjects_matter {
                self.blame(violation, &mut blame);
            }
            let finding = self.in_words(violation, blame);
            self.audit.findings.push(finding);
        }
    }

    /// While one cluster is being judged, whatever a rule names without a cluster is in that one.
    fn blame(&self, violation: &dyn Violation, blame: &mut Blame<'_>) {
        violation.blame(self.cx, blame);
        let Some(cluster) = self.cx.only_cluster() else { return };
        for subject in &mut blame.subjects {
            subject.cluster.get_or_insert_with(|| cluster.into());
        }
        // With no subject, nothing else would tell it from the same fault in another cluster.
        if blame.subjects.is_empty() {
            blame.aspect = format!("{} in {cluster}", blame.aspect);
        }
    }

    /// Reports a violation whose words also say that a queue's consumers are absent or stuck.
    pub fn report_with_consumers(&mut self, queue: QueueId, violation: &dyn Violation) {
        let position = self.audit.findings.len();
        self.report(violation);
        if let Some(listed) = self.audit.findings.get(position) {
            self.memo.explained_consumers.insert(queue, listed.severity);
        }
    }

    /// Reports a queue's consumers, unless a finding that is listed, and at least as grave, has told of them.
    pub fn report_consumers(&mut self, queue: QueueId, violation: &dyn Violation) {
        let severity = self.severity_of(violation);
        if self.memo.explained_consumers.get(&queue).is_none_or(|told| *told < severity) {
            self.report(violation);
        }
    }

    /// Says why the rule could not judge some or all of its subjects. The last reason counts.
    pub fn skip(&mut self, reason: impl Into<String>) {
        if self.audit.skipped.len() > self.rule.skipped_before {
            self.audit.skipped.pop();
        }
        self.skip_too(reason);
    }

    /// Adds a reason to those that the rule has given.
    pub fn skip_too(&mut self, reason: impl Into<String>) {
        let reason = match self.cx.only_cluster() {
            Some(cluster) => format!("in cluster `{cluster}`, {}", reason.into()),
            None => reason.into(),
        };
        self.audit.skipped.push(Skipped { rule: self.rule.id, reason });
    }

    pub fn was_skipped(&self, rule: &str) -> bool {
        self.audit.skipped.iter().any(|skipped| skipped.rule == rule)
    }

    /// Says that the rule stopped before it had reported everything.
    pub fn truncate(&mut self) {
        self.audit.truncated = true;
    }

    /// Ends suppressing, and returns the positions of the suppressions that hid nothing.
    pub fn close_suppressions(&mut self) -> Vec<usize> {
        self.suppressor = Suppressor::new(&[]);
        (0..self.cx.options.gate.suppressions.len())
            .filter(|position| !self.used_suppressions.contains(position))
            .collect()
    }

    pub fn into_tally(self) -> Tally {
        Tally { audit: self.audit, memo: self.memo, used_suppressions: self.used_suppressions }
    }

    fn severity_of(&self, violation: &dyn Violation) -> Severity {
        match self.rule.level {
            None | Some(Level::Off) => violation.severity(),
            Some(Level::Note) => Severity::Note,
            Some(Level::Warning) => Severity::Warning,
            Some(Level::Error) => Severity::Error,
        }
    }

    /// Counts a finding if suppressions hide it. Those that do are marked as used.
    fn suppress(&mut self, blame: &Blame<'_>) -> Option<HiddenBy> {
        let positions = self.suppressor.suppressing(self.rule.id, &blame.subjects);
        if positions.is_empty() {
            return None;
        }
        let suppressions = &self.cx.options.gate.suppressions;
        let mut reasons = Vec::from_iter(positions.iter().map(|&position| suppressions[position].reason.clone()));
        reasons.sort();
        reasons.dedup();
        self.used_suppressions.extend(positions);
        self.audit.suppressed += 1;
        Some(HiddenBy::Suppression { reasons })
    }

    fn hide(&mut self, violation: &dyn Violation, blame: Blame<'_>, by: HiddenBy) {
        if self.cx.options.list_hidden {
            let finding = self.in_words(violation, blame);
            self.audit.hidden.push(Hidden { finding, by });
        }
    }

    fn in_words(&self, violation: &dyn Violation, blame: Blame<'_>) -> Finding {
        let subjects = distinct(blame.subjects);
        let location = blame.gate_position.map(|position| Location {
            file: self.cx.options.gate.file.clone(),
            line: position.line,
            column: position.column,
            address: None,
            excerpt: Excerpt::default(),
        });
        let fix = violation.fix(self.cx);
        let mut help = match &fix {
            Some(fix) => violation.help_with_fix(self.cx, fix),
            None => violation.help(self.cx),
        };
        if let Some(spot) = &blame.spot
            && let Some(anchor) = self.cx.topology.anchor(Some(spot.place))
        {
            let is_about_a_value = matches!(self.rule.id, "import-fails" | "ignored-setting");
            help = anchor.advise(&help, spot.fields.last().filter(|_| is_about_a_value).map(String::as_str));
        }
        let cluster = match distinct(subjects.iter().filter_map(|subject| subject.cluster.as_deref()))[..] {
            [] => self.cx.only_cluster(),
            [only] => Some(only),
            _ => None,
        };
        Finding {
            cluster: cluster.map(Into::into),
            rule: self.rule.id,
            severity: self.severity_of(violation),
            message: violation.message(self.cx),
            help,
            fix,
            items: if self.cx.options.itemise { violation.items(self.cx) } else { Vec::new() },
            next: violation.next_steps(),
            witness: violation.witness(self.cx),
            fingerprint: fingerprint(self.rule.id, &blame.aspect, &subjects),
            subjects,
            location,
            spot: blame.spot,
            aspect: blame.aspect,
        }
    }
}
