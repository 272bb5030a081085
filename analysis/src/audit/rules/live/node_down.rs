//! Nodes that are stopped or cut off, and the queues that suffer from it.

use lagomorph_core::api::Node;
use lagomorph_core::model::{Subject, SubjectKind};
use lagomorph_core::status::{Part, QueueVitals, Vitals};

use super::statistics;
use crate::audit::rule::{Blame, Context, Findings, NextStep, Rule, Severity, Violation};
use crate::live::Evidence;
use crate::live::wording::named;
use crate::text::{self, Groups};

pub(super) const RULE: Rule = Rule {
    id: "node-down",
    severity: "error; warning if a queue's majority is only at risk",
    summary: "A node is stopped or partitioned, or a replicated queue has no majority.",
    details: "A classic queue is out of service while its node is. A quorum queue or a stream works while more than \
        half of its members do. One that has lost a member, and would lose its majority with the next, is a warning. \
        One that only ever had one member is not.",
    fix: "Start the node again, or mend the network. Restart no other node until then.",
    needs: &[],
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let Some(live) = statistics(cx, found, &[Evidence::Part(Part::Nodes), Evidence::Vhosts]) else { return };
    let vitals = live.vitals;
    let mut by_harm = Groups::default();
    for queue in &vitals.queues {
        if let Some(harm) = Harm::to(queue, vitals) {
            by_harm.entry(harm).or_default().push(queue);
        }
    }
    for node in &vitals.nodes {
        if node.running == Some(false) {
            let stranded = by_harm.shift_remove(&Harm::Down { node: Some(&node.name) }).unwrap_or_default();
            found.report(&Stopped { node, stranded });
        } else if node.partitions.as_ref().is_some_and(|others| !others.is_empty()) {
            found.report(&Partitioned { node });
        }
    }
    for (harm, queues) in by_harm {
        found.report(&Harmed { harm, queues });
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Harm<'a> {
    Down { node: Option<&'a str> },
    NoMajority,
    LastMajority,
}

impl<'a> Harm<'a> {
    fn to(queue: &'a QueueVitals, vitals: &Vitals) -> Option<Self> {
        let now = &queue.now;
        let is_stopped =
            |name: &String| vitals.nodes.iter().any(|node| node.name == *name && node.running == Some(false));
        let Some(members) = now.members.as_ref().filter(|members| !members.is_empty()) else {
            return queue.is_down().then_some(Self::Down { node: now.node.as_deref() });
        };
        // The members of a queue that is seconds old may still be starting.
        let is_new = now.messages.is_none() && !members.iter().any(is_stopped);
        let online = now.online.as_ref().filter(|_| !is_new).unwrap_or(members);
        let running = online.iter().filter(|member| !is_stopped(member)).count();
        let majority = members.len() / 2 + 1;
        if running < majority {
            Some(Self::NoMajority)
        } else {
            (running == majority && running < members.len()).then_some(Self::LastMajority)
        }
    }
}

fn subject_of(node: &Node) -> Subject {
    Subject::new(SubjectKind::Node, "", &node.name)
}

fn names_of(queues: &[&QueueVitals]) -> String {
    named("queue", queues.iter().map(|queue| queue.now.name.as_str()))
}

fn subjects_of(queues: &[&QueueVitals]) -> Vec<Subject> {
    queues.iter().map(|queue| Subject::new(SubjectKind::Queue, queue.vhost(), &queue.now.name)).collect()
}

struct Stopped<'a> {
    node: &'a Node,
    /// The queues that live only there.
    stranded: Vec<&'a QueueVitals>,
}

impl Violation for Stopped<'_> {
    fn severity(&self) -> Severity {
        Severity::Error
    }

    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about([subject_of(self.node)]).about(subjects_of(&self.stranded));
    }

    fn message(&self, _: &Context<'_>) -> String {
        let node = subject_of(self.node);
        if self.stranded.is_empty() {
            return format!("{node} is stopped, or cannot be reached");
        }
        format!("{node} is stopped, or cannot be reached, so {} can take and deliver nothing", names_of(&self.stranded))
    }

    fn help(&self, _: &Context<'_>) -> String {
        RULE.fix.into()
    }

    fn next_steps(&self) -> Vec<NextStep> {
        vec![NextStep::ListNodes]
    }
}

struct Partitioned<'a> {
    node: &'a Node,
}

impl Violation for Partitioned<'_> {
    fn severity(&self) -> Severity {
        Severity::Error
    }

    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about([subject_of(self.node)]).at(None, &["partitions"]);
    }

    fn message(&self, _: &Context<'_>) -> String {
        let others = text::list(self.node.partitions.iter().flatten());
        format!("{} is partitioned from {others}, so the two sides may differ in what they hold", subject_of(self.node))
    }

    fn help(&self, _: &Context<'_>) -> String {
        "Mend the network, choose the side to trust, and restart the nodes of the other side.".into()
    }

    fn next_steps(&self) -> Vec<NextStep> {
        vec![NextStep::ListNodes]
    }
}

struct Harmed<'a> {
    harm: Harm<'a>,
    queues: Vec<&'a QueueVitals>,
}

impl Violation for Harmed<'_> {
    fn severity(&self) -> Severity {
        if self.harm == Harm::LastMajority { Severity::Warning } else { Severity::Error }
    }

    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        let aspect = match self.harm {
            Harm::Down { .. } => "state",
            Harm::NoMajority => "majority",
            Harm::LastMajority => "online",
        };
        blame.about(subjects_of(&self.queues)).at(None, &[aspect]);
    }

    fn message(&self, _: &Context<'_>) -> String {
        let queues = names_of(&self.queues);
        match self.harm {
            Harm::Down { node } => {
                let place = node.map(|node| format!(" on node `{node}`")).unwrap_or_default();
                format!("{queues} stopped running{place}, and can take and deliver nothing")
            }
            Harm::NoMajority => format!("{queues} can take and deliver nothing, for lack of a majority of members"),
            Harm::LastMajority => format!("{queues} lost a member, and the next loss would cost the majority"),
        }
    }

    fn help(&self, _: &Context<'_>) -> String {
        match self.harm {
            Harm::Down { .. } => "The node's log says why. If a whole vhost has stopped there, restart that.".into(),
            _ => "Bring the missing members back. Restart no other node until then.".into(),
        }
    }

    fn next_steps(&self) -> Vec<NextStep> {
        vec![NextStep::ListNodes]
    }
}
