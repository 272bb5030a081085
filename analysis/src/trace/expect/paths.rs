//! The ways to one queue, whatever the keys, and the place where a message comes nearest to taking one.

use std::collections::VecDeque;

use lagomorph_core::model::{Fields, Subject};

use super::fit;
use crate::routing::Router;
use crate::text::{Groups, MOST_CANDIDATES, Map, Set};
use crate::topology::{BindingId, Destination, ExchangeKind, LinkId, Node, QueueId, ShovelId, Topology};
use crate::trace::facts::{Facts, Place, StepId};
use crate::trace::premise::entrance;
use crate::trace::publish::Publish;

pub(super) struct Link {
    pub from: Node,
    pub to: Node,
    pub way: Way,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Way {
    Binding(BindingId),
    Alternate,
    ByName,
    DeadLetter,
    Shovel(ShovelId),
    Federation(LinkId),
}

/// A link towards the queue that a message does not take, though it gets to its start by this step.
pub(super) struct Miss<'a> {
    pub step: StepId,
    pub link: &'a Link,
}

pub(super) struct Paths<'a> {
    router: &'a Router<'a>,
    links: Vec<Link>,
    /// For each object from which the queue can be reached, how many links that takes and the position of the first.
    onward: Map<Node, (usize, Option<usize>)>,
}

impl<'a> Paths<'a> {
    pub fn to(router: &'a Router<'a>, target: QueueId, publish: &Publish) -> Self {
        let links = links(router.topology, target, publish);
        let mut into = Groups::default();
        for (position, link) in links.iter().enumerate() {
            into.entry(link.to).or_default().push(position);
        }
        let mut onward = Map::from_iter([(Node::Queue(target), (0, None))]);
        let mut pending = VecDeque::from([(Node::Queue(target), 0)]);
        while let Some((node, distance)) = pending.pop_front() {
            for &position in into.get(&node).into_iter().flatten() {
                onward.entry(links[position].from).or_insert_with(|| {
                    pending.push_back((links[position].from, distance + 1));
                    (distance + 1, Some(position))
                });
            }
        }
        Self { router, links, onward }
    }

    /// The miss that leaves the shortest way, and of those the one that takes the least change.
    pub fn nearest_miss(&self, facts: &Facts<'_>, publish: &Publish) -> Option<Miss<'_>> {
        let mut reached = Map::default();
        for (position, step) in facts.steps.iter().enumerate().filter(|(_, step)| step.gets_in()) {
            if let Place::Object(node) = step.to {
                reached.entry(node).or_insert(position);
            }
        }
        let leaving = self.links.iter().filter(|link| !reached.contains_key(&link.to));
        let misses = leaving
            .filter_map(|link| Some((self.onward.get(&link.to)?.0, Miss { step: *reached.get(&link.from)?, link })));
        let mut misses = Vec::from_iter(misses);
        let shortest = misses.iter().map(|(distance, _)| *distance).min()?;
        misses.retain(|(distance, _)| *distance == shortest);
        let headers = Fields::from(publish.headers.clone());
        let misses = misses.into_iter().map(|(_, miss)| miss).take(MOST_CANDIDATES);
        misses.min_by_key(|miss| self.size_of_change(miss.link, &facts.steps[miss.step].key, &headers))
    }

    fn size_of_change(&self, link: &Link, key: &str, headers: &Fields) -> usize {
        let Way::Binding(id) = link.way else { return usize::MAX };
        let topology = self.router.topology;
        if topology[topology[id].source].kind == ExchangeKind::Headers {
            let test = self.router.header_test(id);
            return test.pairs.iter().filter(|pair| !test.holds(**pair, headers)).count();
        }
        strsim::levenshtein(key, &fit::nearest_key(&self.router.pattern(id), key))
    }

    /// The objects that a copy has passed, up to this step.
    pub fn taken(&self, facts: &Facts<'_>, last: StepId) -> Vec<Subject> {
        let topology = self.router.topology;
        let steps = std::iter::successors(Some(last), |&step| facts.steps[step].parent);
        let mut way = Vec::from_iter(steps.filter_map(|step| match facts.steps[step].to {
            Place::Object(node) => Some(topology.subject(node)),
            Place::Shovel(id) => Some(topology.shovels[id].entry.subject()),
            Place::Nowhere => None,
        }));
        way.reverse();
        way
    }

    /// The objects that follow the start of a link, on the shortest way to the queue.
    pub fn rest_from(&self, link: &Link) -> Vec<Subject> {
        let topology = self.router.topology;
        let mut way = Vec::new();
        for link in std::iter::successors(Some(link), |link| Some(&self.links[self.onward.get(&link.to)?.1?])) {
            if let Way::Shovel(id) = link.way {
                way.push(topology.shovels[id].entry.subject());
            }
            way.push(topology.subject(link.to));
        }
        way
    }
}

fn links(topology: &Topology, target: QueueId, publish: &Publish) -> Vec<Link> {
    let mut links = Vec::new();
    let mut add = |from, to, way| links.push(Link { from, to, way });
    for (id, exchange) in topology.each_exchange() {
        for &binding in &exchange.bindings {
            add(Node::Exchange(id), topology[binding].destination, Way::Binding(binding));
        }
        exchange.alternate.into_iter().for_each(|to| add(Node::Exchange(id), Node::Exchange(to), Way::Alternate));
    }
    let mut by_name = Set::default();
    for (id, queue) in topology.each_queue() {
        let Some(route) = &queue.behaviour.dead_letter else { continue };
        let is_default = topology[route.exchange].kind == ExchangeKind::Default;
        match route.key.as_ref().filter(|_| is_default) {
            // The key picks the one queue that such a route can lead to.
            Some(key) => topology
                .queue_in(queue.vhost, key)
                .into_iter()
                .for_each(|to| add(Node::Queue(id), Node::Queue(to), Way::DeadLetter)),
            None => add(Node::Queue(id), Node::Exchange(route.exchange), Way::DeadLetter),
        }
        by_name.extend((is_default && route.key.is_none()).then_some(route.exchange));
    }
    let home = topology.vhosts[topology[target].vhost].default_exchange;
    if by_name.contains(&home) || entrance(topology, publish).is_ok_and(|exchange| exchange == home) {
        add(Node::Exchange(home), Node::Queue(target), Way::ByName);
    }
    for (id, shovel) in topology.each_shovel() {
        let to = match shovel.destination {
            Destination::Queue(queue) => Node::Queue(queue),
            Destination::Exchange(exchange, _) => Node::Exchange(exchange),
            _ => continue,
        };
        shovel.queue.into_iter().for_each(|from| add(Node::Queue(from), to, Way::Shovel(id)));
    }
    for (id, link) in topology.federation.each_link() {
        add(link.from, link.to, Way::Federation(id));
    }
    links
}
