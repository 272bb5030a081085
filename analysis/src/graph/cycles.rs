//! Elementary cycles, by Johnson's search, started from an edge so that it can be held to cycles that cross certain ones.

use super::{Link, components};
use crate::text::{Map, Set};
use crate::topology::Node;

/// Up to `most` cycles that each cross a wanted link, and whether there are more.
pub(crate) fn find(links: &[Link], wanted: impl Fn(&Link) -> bool, most: usize) -> (Vec<Vec<Link>>, bool) {
    // Parallel links make one cycle. A wanted one stands for the rest.
    let mut distinct = links.to_vec();
    distinct.sort_by_key(|link| (link.from, link.to, !wanted(link)));
    distinct.dedup_by_key(|link| (link.from, link.to));
    let split = |links: Vec<Link>| components::cyclic(links, Link::numbers).into_iter().rev();
    let (mut pending, mut cycles): (Vec<_>, Vec<_>) = (split(distinct).collect(), Vec::new());
    // Each round finds at least one cycle, because every link of a component lies on one.
    while let Some(mut component) = pending.pop() {
        let Some(position) = component.iter().position(&wanted) else { continue };
        through(component.remove(position), &component, most, &mut cycles);
        if cycles.len() > most {
            cycles.truncate(most);
            return (cycles, true);
        }
        pending.extend(split(component));
    }
    (cycles, false)
}

/// Adds the cycles that start with `first`, and stops at one more than `most`. `links` is sorted.
fn through(first: Link, links: &[Link], most: usize, cycles: &mut Vec<Vec<Link>>) {
    if first.to == first.from {
        return cycles.push(vec![first]);
    }
    let leaving = |node: Node| {
        &links[links.partition_point(|link| link.from < node)..links.partition_point(|link| link.from <= node)]
    };
    let (mut blocked, mut waiting) = (Set::from_iter([first.to]), Map::<Node, Set<Node>>::default());
    // Each with the links left to try, and whether any led back.
    let mut path = vec![(first, leaving(first.to).iter(), false)];
    while let Some((entered_by, untried, closed)) = path.last_mut() {
        match untried.next() {
            Some(link) if link.to == first.from => {
                *closed = true;
                cycles.push(path.iter().map(|(link, ..)| *link).chain([*link]).collect());
                if cycles.len() > most {
                    return;
                }
            }
            Some(link) if blocked.insert(link.to) => path.push((*link, leaving(link.to).iter(), false)),
            Some(_) => {}
            None => {
                let (node, closed) = (entered_by.to, *closed);
                path.pop();
                if !closed {
                    leaving(node).iter().for_each(|link| _ = waiting.entry(link.to).or_default().insert(node));
                    continue;
                }
                path.last_mut().into_iter().for_each(|(.., closed)| *closed = true);
                let mut freed = vec![node];
                while let Some(node) = freed.pop() {
                    if blocked.remove(&node) {
                        freed.extend(waiting.remove(&node).into_iter().flatten());
                    }
                }
            }
        }
    }
}
