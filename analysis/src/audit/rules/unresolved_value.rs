//! Values of resources that are known only later, or elsewhere.

use crate::audit::remarks;
use crate::audit::rule::Rule;
use crate::remark::Effect;

pub(super) const RULE: Rule = Rule {
    id: "unresolved-value",
    severity: "note",
    summary: "A value of a Kubernetes or Terraform resource is known only later, or is in a Secret that is not among the files.",
    details: "What depends on it is unknown, and gives no finding. A binding or a policy that cannot be told is left out, \
        and the rules that would miss it are listed as skipped. A value that Terraform marks as sensitive counts as \
        unknown, unless it is a URI.",
    fix: "Audit the files as they are deployed: rendered, with their Secrets, or as the state after an apply.",
    needs: &[],
    reports_absence: false,
    check: |cx, found| remarks::report(cx, found, Effect::Unknown),
};
