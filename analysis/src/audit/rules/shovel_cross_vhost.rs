//! Shovels that move messages from one vhost to another.

use lagomorph_core::model::Subject;

use crate::audit::rule::{Blame, Context, Findings, Rule, Severity, Violation};
use crate::topology::endpoint::{Endpoint, NamedVhost};
use crate::topology::{Shovel, Side};

pub(super) const RULE: Rule = Rule {
    id: "shovel-cross-vhost",
    severity: "note",
    summary: "A shovel's ends are in different vhosts.",
    details: "Each end's vhost comes from its URI, never from the vhost that owns the shovel. A URI with no path \
        means `/`.",
    fix: "Nothing, if it is intended. Otherwise write the vhost into both URIs.",
    needs: &["parameters"],
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    for shovel in &cx.topology.shovels {
        if let [Endpoint::Local(from), Endpoint::Local(to)] = &shovel.ends
            && from.cluster == to.cluster
            && from.name != to.name
        {
            found.report(&Crossing { shovel, from, to });
        }
    }
}

struct Crossing<'a> {
    shovel: &'a Shovel,
    from: &'a NamedVhost,
    to: &'a NamedVhost,
}

impl Violation for Crossing<'_> {
    fn severity(&self) -> Severity {
        Severity::Note
    }

    fn blame(&self, cx: &Context<'_>, blame: &mut Blame<'_>) {
        let subject =
            |named: &NamedVhost| Subject::vhost(&named.name).in_cluster(cx.topology.clusters[named.cluster].name());
        blame.at_shovel(self.shovel, Side::Destination, "uri").about([self.from, self.to].map(subject));
    }

    fn message(&self, _: &Context<'_>) -> String {
        format!(
            "{} moves messages from vhost `{}` to vhost `{}`",
            self.shovel.entry.subject(),
            self.from.name,
            self.to.name
        )
    }

    fn help(&self, _: &Context<'_>) -> String {
        "Check that this is intended: a URI with no path means the vhost `/`.".into()
    }
}
