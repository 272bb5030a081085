use super::*;
use crate::topology::endpoint::Endpoint;

pub(super) const RULE: Rule = Rule {
    id: "shovel-endpoint-unconfirmed",
    severity: "note",
    summary: "A shovel's end is not known to be this cluster.",
    details: "Only a URI with no host is certainly local; even `localhost` is a network connection. An unconfirmed \
        end adds no route, so loops and losses through it go unseen.",
    fix: "If the host is this cluster, say so with `--local-host`.",
    needs: &["parameters"],
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings) {
    for shovel in &cx.topology.shovels {
        let ends = Side::BOTH.into_iter().zip(&shovel.ends);
        let ends: Vec<_> = ends
            .filter_map(|(side, end)| if let Endpoint::Unconfirmed(host) = end { Some((side, host)) } else { None })
            .collect();
        let Some((first, _)) = ends.first() else { continue };
        let which =
            ends.iter().map(|(side, host)| format!("its {} at {host}", side.word())).collect::<Vec<_>>().join(" and ");
        found
            .note(format!(
                "messages are not followed through {}: it has {which}, which may be another cluster",
                shovel.entry.subject()
            ))
            .help("If it is this cluster, fill in any placeholder, and name the host with `--local-host`.")
            .at_shovel(shovel, *first, "uri");
    }
}
