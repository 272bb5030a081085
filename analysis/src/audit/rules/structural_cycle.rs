use super::*;
use crate::audit::context::chain;
use crate::graph::{Link, Via, components, cycles, nodes_of};
use crate::settings::keys;

pub(super) const RULE: Rule = Rule {
    id: "structural-cycle",
    severity: "note",
    summary: "The graph has a cycle that no rule under Loops covers.",
    details: "No message goes round it today: either no key passes every hop, or it consists of bindings and \
        alternates, where a publish visits each exchange once. A new binding could close it.",
    fix: "Nothing, if it is intended.",
    needs: ROUTES_AND_SHOVELS,
    reports_absence: false,
    check,
};

fn check(cx: &Context<'_>, found: &mut Findings) {
    let topology = cx.topology;
    let (mut is_in_ring, mut room) = (vec![false; topology.node_numbers()], cx.max_cycles);
    for &id in cx.rings.iter().flat_map(|ring| &ring.knot) {
        is_in_ring[cx.flow.stages[cx.flow.moves[id].to].at.number() as usize] = true;
    }
    for links in components::cyclic(topology.links(), Link::numbers) {
        if links.iter().any(|link| is_in_ring[link.from.number() as usize]) {
            continue;
        }
        let (cycles, has_more) = cycles::find(&links, |_| true, room);
        found.truncated |= has_more;
        room -= cycles.len();
        let Some(first) = cycles.iter().min_by_key(|cycle| cycle.len()) else { return };
        let stops = first.iter().map(|link| link.from).chain([first[0].from]);
        let way = chain(stops.map(|node| format!("`{}`", topology.subject(node).name)).collect());
        let what = match (cycles.len(), has_more) {
            (1, false) => format!("{way} is a cycle"),
            (count, false) => format!("{way} is one of {count} joined cycles"),
            (count, true) => format!("{way} is one of more than {count} joined cycles"),
        };
        let finding = found
            .note(format!("{what} in the graph, but no message is shown to go round"))
            .help("Nothing needs to change. Mind it when you add bindings here.")
            .about(cx.subjects(&nodes_of(&links)));
        for link in first {
            match link.via {
                Via::Binding(id) => finding.at(topology[id].place, &["destination"]),
                Via::DeadLetter(_) => finding.at_setting(topology, link.from, keys::DEAD_LETTER_EXCHANGE),
                Via::Alternate => finding.at_setting(topology, link.from, keys::ALTERNATE_EXCHANGE),
                Via::Shovel(id) => finding.at_shovel(&topology.shovels[id], Side::Destination, "uri"),
            };
        }
    }
}
