//! Names that the HTTP API cannot reach.

use lagomorph_core::model::{Place, Subject, SubjectKind};
use lagomorph_core::rules::name::Unaddressable;

use crate::audit::rule::{Blame, Context, Findings, Rule, Violation};

pub(super) const RULE: Rule = Rule {
    id: "unaddressable-name",
    severity: "warning",
    summary: "The HTTP API cannot address a name, or would address another object.",
    details: "The broker resolves `.` and `..` in a path, strips line breaks from a queue's or an exchange's name \
        when it changes one, and has fixed routes that hide the vhost `detailed` and the users `bulk-delete` \
        and `without-permissions`. Purging a queue named `.` deletes the queue named `contents`.",
    fix: "Rename it.",
    needs: &["queues", "exchanges", "policies", "users"],
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let mut judge = |kind, vhost: &str, name: &str, place| {
        if let Some(why) = Unaddressable::of(kind, name) {
            found.report(&UnaddressableName { subject: Subject::new(kind, vhost, name), place, why });
        }
    };
    let cluster = cx.cluster();
    let declared = &cx.topology.declared;
    for queue in cx.topology.queue_entries(cluster) {
        judge(SubjectKind::Queue, queue.vhost_name(), &queue.name, queue.origin.place);
    }
    for exchange in cx.topology.exchange_entries(cluster) {
        judge(SubjectKind::Exchange, exchange.vhost_name(), &exchange.name, exchange.origin.place);
    }
    for policy in cluster.own(&declared.policies) {
        judge(policy.subject().kind, policy.vhost_name(), &policy.name, policy.origin.place);
    }
    for parameter in cluster.own(&declared.parameters) {
        judge(parameter.subject().kind, parameter.vhost_name(), &parameter.name, parameter.origin.place);
    }
    for user in cluster.own(&declared.users) {
        judge(SubjectKind::User, "", &user.name, user.origin.place);
    }
    for vhost in cluster.own(&declared.vhosts) {
        judge(SubjectKind::Vhost, "", &vhost.name, vhost.origin.place);
    }
}

struct UnaddressableName {
    subject: Subject,
    place: Option<Place>,
    why: Unaddressable,
}

impl Violation for UnaddressableName {
    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about([self.subject.clone()]).at(self.place, &["name"]);
    }

    fn message(&self, _: &Context<'_>) -> String {
        format!("the HTTP API cannot manage {}: {}", self.subject, self.why)
    }

    fn help(&self, _: &Context<'_>) -> String {
        RULE.fix.into()
    }
}
