//! A node that is short of memory or disk, and so blocks every publisher of the cluster.

use std::cmp::Reverse;

use lagomorph_core::api::Alarm;
use lagomorph_core::model::{Subject, SubjectKind};
use lagomorph_core::status::{Part, Vitals};
use lagomorph_core::text::bytes;

use super::statistics;
use crate::audit::rule::{Blame, Context, Findings, NextStep, Rule, Severity, Violation};
use crate::live::Evidence;
use crate::live::wording::{count, named};

const LARGEST_QUEUES: usize = 3;

pub(super) const RULE: Rule = Rule {
    id: "resource-alarm",
    severity: "error",
    summary: "A memory or disk alarm blocks publishers.",
    details: "An alarm on one node blocks every connection that publishes, on every node, until it clears. A blocked \
        connection cannot acknowledge either. The finding names the largest queues and the blocked connections.",
    fix: "Drain or purge the largest queues, or give the node more memory or disk.",
    needs: &[],
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let Some(live) = statistics(cx, found, &[Evidence::Part(Part::Alarms)]) else { return };
    for alarm in &live.vitals.alarms {
        found.report(&Raised { vitals: live.vitals, alarm });
    }
}

struct Raised<'a> {
    vitals: &'a Vitals,
    alarm: &'a Alarm,
}

impl Raised<'_> {
    fn node(&self) -> Subject {
        Subject::new(SubjectKind::Node, "", self.alarm.node.as_deref().unwrap_or("unknown"))
    }

    fn resource(&self) -> &str {
        match self.alarm.resource.as_deref() {
            Some("disk space") => "disk",
            resource => resource.unwrap_or("resource"),
        }
    }

    /// The node's figures trail the alarm, so they are given only once they agree with it.
    fn shortage(&self) -> Option<String> {
        let node = self.vitals.nodes.iter().find(|node| Some(&node.name) == self.alarm.node.as_ref())?;
        match self.resource() {
            "memory" if node.mem_alarm? => {
                Some(format!(" ({} in use, with a limit of {})", bytes(node.mem_used?), bytes(node.mem_limit?)))
            }
            "disk" if node.disk_free_alarm? => Some(format!(
                " ({} free, of the {} that it needs)",
                bytes(node.disk_free?),
                bytes(node.disk_free_limit?)
            )),
            _ => None,
        }
    }

    fn blocked_connections(&self) -> Option<String> {
        let connections = self.vitals.connections.iter();
        let blocked: Vec<_> = connections.filter(|connection| connection.state.as_deref() == Some("blocked")).collect();
        let names = blocked.iter().map(|connection| connection.name.as_str());
        (!blocked.is_empty()).then(|| format!("; it has blocked {}", named("connection", names)))
    }

    fn largest_queues(&self) -> Option<String> {
        let mut queues: Vec<_> = self.vitals.queues.iter().filter(|queue| queue.now.messages > Some(0)).collect();
        queues.sort_by_cached_key(|queue| Reverse((queue.bytes(), queue.now.messages)));
        let mut described = Vec::new();
        for queue in queues.into_iter().take(LARGEST_QUEUES) {
            let messages = count(queue.now.messages.unwrap_or_default(), "message");
            let size = queue.bytes().map(|size| format!(", {}", bytes(size))).unwrap_or_default();
            described.push(format!("`{}` in vhost `{}` ({messages}{size})", queue.now.name, queue.vhost()));
        }
        (!described.is_empty()).then(|| format!("; the most is held by {}", described.join(", ")))
    }
}

impl Violation for Raised<'_> {
    fn severity(&self) -> Severity {
        Severity::Error
    }

    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about([self.node()]).at(None, &[self.resource()]);
    }

    fn message(&self, _: &Context<'_>) -> String {
        let [shortage, blocked, largest] =
            [self.shortage(), self.blocked_connections(), self.largest_queues()].map(Option::unwrap_or_default);
        let (node, resource) = (self.node(), self.resource());
        format!("{node} has a {resource} alarm{shortage}, so nobody in the cluster can publish{blocked}{largest}")
    }

    fn help(&self, _: &Context<'_>) -> String {
        match self.resource() {
            "memory" => "Drain or purge the largest queues, or give the node more memory.".into(),
            "disk" => "Free some disk space on the node, or drain or purge the largest queues.".into(),
            _ => RULE.fix.into(),
        }
    }

    fn next_steps(&self) -> Vec<NextStep> {
        vec![NextStep::ListLargestQueues, NextStep::ListNodes]
    }
}
