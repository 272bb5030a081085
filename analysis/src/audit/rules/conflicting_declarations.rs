//! Resources that disagree about one object.

use crate::audit::remarks;
use crate::audit::rule::Rule;
use crate::remark::Effect;

pub(super) const RULE: Rule = Rule {
    id: "conflicting-declarations",
    severity: "error",
    summary: "Two Kubernetes or Terraform resources declare one object differently.",
    details: "The broker refuses the second declaration of a queue or an exchange, so that resource never becomes ready. \
        Any other object is overwritten by each in turn. The audit goes by the first. Two that agree are fine. \
        Two manifests of one kind, namespace and name count too, since Kubernetes keeps only one.",
    fix: "Remove one of them, or make them agree.",
    needs: &[],
    reports_absence: false,
    check: |cx, found| remarks::report(cx, found, Effect::Conflict),
};
