//! Shovels with an end that may be in another cluster.

use crate::audit::rule::{Blame, Context, Findings, Rule, Severity, Violation};
use crate::topology::endpoint::{Elsewhere, Endpoint};
use crate::topology::{Shovel, Side};

pub(super) const RULE: Rule = Rule {
    id: "shovel-endpoint-unconfirmed",
    severity: "note",
    summary: "A shovel's end is not known to be this cluster.",
    details: "Only a URI with no host is certainly local; even `localhost` is a network connection. An unconfirmed \
        end adds no route, so loops and losses through it go unseen.",
    fix: "If the host is this cluster, list it among the local hosts (`local-hosts` in `lagomorph.toml`).",
    needs: &["parameters"],
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    for shovel in &cx.topology.shovels {
        let mut ends = Vec::new();
        for (side, end) in Side::BOTH.into_iter().zip(&shovel.ends) {
            // A resource's placeholder is an `unresolved-value`.
            let is_of_a_resource = cx.topology.anchor(shovel.entry.origin.place).is_some();
            if let Endpoint::Unconfirmed(host) = end
                && !(is_of_a_resource && *host == Elsewhere::Placeholder)
            {
                ends.push(End { side, host });
            }
        }
        if !ends.is_empty() {
            found.report(&Unconfirmed { shovel, ends });
        }
    }
}

struct End<'a> {
    side: Side,
    host: &'a Elsewhere,
}

struct Unconfirmed<'a> {
    shovel: &'a Shovel,
    ends: Vec<End<'a>>,
}

impl Violation for Unconfirmed<'_> {
    fn severity(&self) -> Severity {
        Severity::Note
    }

    fn blame(&self, _: &Context<'_>, blame: &mut Blame<'_>) {
        blame.at_shovel(self.shovel, self.ends[0].side, "uri");
    }

    fn message(&self, _: &Context<'_>) -> String {
        let ends: Vec<_> = self.ends.iter().map(|end| format!("its {} at {}", end.side.word(), end.host)).collect();
        format!(
            "messages are not followed through {}: it has {}, which may be another cluster",
            self.shovel.entry.subject(),
            ends.join(" and ")
        )
    }

    fn help(&self, cx: &Context<'_>) -> String {
        if cx.topology.is_joined() {
            return "If it is one of these clusters, fill in any placeholder, and list the host among that cluster's \
                    `hosts` in `lagomorph.toml`."
                .into();
        }
        "If it is this cluster, fill in any placeholder, and list the host among the local hosts (`local-hosts` in \
         `lagomorph.toml`)."
            .into()
    }
}
