//! Cycles in the graph that no message goes round.

use crate::audit::rule::{Blame, Context, Findings, ROUTES_AND_SHOVELS, Rule, Severity, Violation};
use crate::graph::{Link, Via, components, cycles, nodes_of};
use crate::settings::keys;
use crate::text;
use crate::topology::Side;

/// A longer cycle is listed without its middle, whose objects are among the subjects.
const MOST_STOPS: usize = 200;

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

fn check(cx: &Context<'_>, found: &mut Findings<'_>) {
    let mut is_on_ring = vec![false; cx.topology.node_numbers()];
    for &id in cx.rings.iter().flat_map(|ring| &ring.knot) {
        is_on_ring[cx.flow.end(id).number() as usize] = true;
    }
    let meets_a_ring = |link: &Link| is_on_ring[link.from.number() as usize] || is_on_ring[link.to.number() as usize];
    // Usually every cycle meets a ring, if there is any, and the bare ends of the other links show that.
    let mut off_the_rings = Vec::with_capacity(cx.topology.bindings.len() + cx.topology.queues.len());
    each_link(cx, |link| off_the_rings.extend((!meets_a_ring(&link)).then(|| link.numbers())));
    if !components::has_cycle(off_the_rings) {
        return;
    }
    let mut all_links = Vec::new();
    each_link(cx, |link| all_links.push(link));
    let mut room = cx.options.max_cycles;
    for links in components::cyclic(all_links, Link::numbers) {
        if links.iter().any(meets_a_ring) {
            continue;
        }
        let cycles::Found { cycles, has_more } = cycles::find(&links, |_| true, room);
        if has_more {
            found.truncate();
        }
        room -= cycles.len();
        let Some(shortest) = cycles.iter().min_by_key(|cycle| cycle.len()) else { return };
        found.report(&JoinedCycles { links: &links, shortest, cycles: &cycles, has_more });
    }
}

fn each_link(cx: &Context<'_>, mut take: impl FnMut(Link)) {
    // Outside the regions that were followed, no ring is known, so every retry would pass for such a cycle.
    cx.topology.each_link_in(&cx.purview.regions, |link| {
        // Federation both ways is as it should be, and a link's own checks end every way round.
        if !matches!(link.via, Via::Federation(_)) {
            take(link);
        }
    });
}

/// One strongly connected component.
struct JoinedCycles<'a> {
    links: &'a [Link],
    shortest: &'a [Link],
    cycles: &'a [Vec<Link>],
    has_more: bool,
}

impl Violation for JoinedCycles<'_> {
    fn severity(&self) -> Severity {
        Severity::Note
    }

    fn blame(&self, cx: &Context<'_>, blame: &mut Blame<'_>) {
        blame.about_nodes(nodes_of(self.links));
        for link in self.shortest {
            match link.via {
                Via::Binding(id) => blame.at_binding(id, &["destination"]),
                Via::DeadLetter(_) => blame.at_setting(link.from, keys::DEAD_LETTER_EXCHANGE),
                Via::Alternate => blame.at_setting(link.from, keys::ALTERNATE_EXCHANGE),
                Via::Federation(id) => blame.at_upstream(cx.topology.federation[id].upstream, "uri"),
                Via::Shovel(id) => blame.at_shovel(&cx.topology.shovels[id], Side::Destination, "uri"),
            };
        }
    }

    fn message(&self, cx: &Context<'_>) -> String {
        let way = text::way(stops(cx, self.shortest));
        let what = match self.cycles.len() {
            count if self.has_more => format!("one of more than {count} joined cycles"),
            1 => "a cycle".into(),
            count => format!("one of {count} joined cycles"),
        };
        format!("{way} is {what} in the graph, but no message is shown to go round")
    }

    fn items(&self, cx: &Context<'_>) -> Vec<String> {
        let in_full = |cycle: &Vec<Link>| match stops(cx, cycle) {
            stops if stops.len() > MOST_STOPS => text::way(stops),
            stops => stops.join(" → "),
        };
        if self.cycles.len() > 1 { self.cycles.iter().map(in_full).collect() } else { Vec::new() }
    }

    fn help(&self, _: &Context<'_>) -> String {
        "Nothing needs to change. Mind it when you add bindings here.".into()
    }
}

/// The names round a cycle, back to the first.
fn stops(cx: &Context<'_>, cycle: &[Link]) -> Vec<String> {
    cycle.iter().chain(cycle.first()).map(|link| cx.names(&[link.from])).collect()
}
