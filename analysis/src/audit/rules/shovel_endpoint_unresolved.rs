use super::*;
use crate::topology::endpoint::Endpoint;

pub(super) const RULE: Rule = Rule {
    id: "shovel-endpoint-unresolved",
    severity: "warning",
    summary: "The vhost at a shovel's end cannot be determined, or cannot exist.",
    details: "The usual cause is a URI that ends in `/`, which names the vhost with the empty name. The broker \
        accepts such a shovel, and it never connects.",
    fix: "Write the vhost percent-encoded after the host: `amqp://host/%2f` for `/`.",
    needs: &["parameters"],
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings) {
    for shovel in &cx.topology.shovels {
        let ends = Side::BOTH.into_iter().zip(&shovel.ends);
        for (why, sides) in grouped(
            ends.filter_map(|(side, end)| if let Endpoint::Unresolved(why) = end { Some((why, side)) } else { None }),
        ) {
            let which = sides.iter().map(|side| side.word()).collect::<Vec<_>>().join(" and ");
            found
                .warning(format!("{} has no usable vhost at its {which}: {why}", shovel.entry.subject()))
                .help("Write the URI as `amqp://host/vhost`, with the vhost percent-encoded, or as `amqp://` for `/` on this broker.")
                .at_shovel(shovel, sides[0], "uri");
        }
    }
}
