use super::*;
use crate::topology::endpoint::Endpoint;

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

fn check(cx: &Context<'_>, found: &mut Findings) {
    for shovel in &cx.topology.shovels {
        if let [Endpoint::Local(from), Endpoint::Local(to)] = &shovel.ends
            && from != to
        {
            found
                .note(format!("{} moves messages from vhost `{from}` to vhost `{to}`", shovel.entry.subject()))
                .help("Check that this is intended: a URI with no path means the vhost `/`.")
                .at_shovel(shovel, Side::Destination, "uri")
                .about([from, to].map(|vhost| crate::subject::Subject::vhost(vhost)));
        }
    }
}
