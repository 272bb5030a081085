//! Who gains or loses a way into a queue, by a change of routes or of rights on exchanges.

use std::collections::BTreeSet;

use lagomorph_core::model::{Permission, Right, Subject, SubjectKind};
use lagomorph_core::rules::permissions::{Grant, Resource};

use super::comparison::Comparison;
use super::facts::{AccessChange, Fact, GainOrLoss, ShovelTarget};
use super::sides::{Address, Side, Sides};
use crate::access::{Inquiry, Writer};
use crate::text::Set;
use crate::topology::{Node, Topology};

/// Each queue takes a search of its own on both sides.
const MOST_QUEUES: usize = 100;

impl Comparison<'_> {
    /// It goes by the routes and the rights that were found to differ, so it comes after those are compared.
    pub(super) fn compare_writers(&mut self, effort: f64) {
        let is_bound_by_routes = self.sides.iter().flat_map(|side| side.permissions()).any(depends_on_routes);
        if !self.shows_access() || !is_bound_by_routes {
            return;
        }
        let mut queues = Vec::from_iter(self.rerouted_queues());
        if queues.is_empty() {
            return;
        }
        let mut unknown = queues.split_off(queues.len().min(MOST_QUEUES));
        let inquiries = Sides::from_fn(|side| Inquiry::new(&self.routers[side], effort));
        for queue in queues {
            let address = Address { vhost: queue.vhost.as_deref().unwrap_or_default(), name: &queue.name };
            let Some(ids) = self.sides.map(|topology| address.queue_in(topology)).both() else { continue };
            let answers = Sides::from_fn(|side| inquiries[side].writers(ids[side]));
            if answers.iter().any(|answer| answer.truncated) {
                unknown.push(queue);
            } else if let Some(writers) = answers.map(|answer| answer.writers).both() {
                self.facts.extend(Side::BOTH.into_iter().filter_map(|side| only_on(side, &writers, &queue)));
            }
        }
        if !unknown.is_empty() {
            self.facts.push(Fact::UnknownWriters(unknown));
        }
    }

    fn rerouted_queues(&self) -> BTreeSet<Subject> {
        let mut targets = Vec::new();
        let mut exchanges = Vec::new();
        for fact in &self.facts {
            match fact {
                Fact::Route { detour, .. } | Fact::Forwarding { detour, .. } => targets.extend(&detour.shift.targets),
                Fact::Shovel(_, routes) => {
                    for route in routes.iter().flatten() {
                        if let ShovelTarget::Object(target) = &route.to {
                            targets.push(target);
                        }
                    }
                }
                Fact::Access { change: AccessChange::Rights { rights, objects, .. }, .. }
                    if rights.contains(&Right::Write) =>
                {
                    exchanges.extend(objects.iter().filter(|object| object.kind == SubjectKind::Exchange).cloned());
                }
                Fact::Access {
                    vhost: Some(vhost),
                    change: AccessChange::Keys { exchange, right: Right::Write, .. },
                    ..
                } => {
                    exchanges.push(Subject::new(SubjectKind::Exchange, vhost, exchange));
                }
                _ => {}
            }
        }
        let rerouted = targets.into_iter().filter(|target| target.kind == SubjectKind::Queue).cloned();
        rerouted.chain(queues_behind(self.sides.new, &exchanges)).collect()
    }
}

/// The queues that are bound to some exchanges, or to those that they lead to.
fn queues_behind(topology: &Topology, exchanges: &[Subject]) -> Vec<Subject> {
    let find = |own: &Subject| Address { vhost: own.vhost.as_deref()?, name: &own.name }.exchange_in(topology);
    let mut pending = Vec::from_iter(exchanges.iter().filter_map(find));
    let mut seen = Set::default();
    let mut queues = Vec::new();
    while let Some(exchange) = pending.pop() {
        if !seen.insert(exchange) {
            continue;
        }
        pending.extend(topology[exchange].alternate);
        for &binding in &topology[exchange].bindings {
            match topology[binding].destination {
                Node::Exchange(next) => pending.push(next),
                queue => queues.push(topology.subject(queue)),
            }
        }
    }
    queues.retain(|queue| queue.kind == SubjectKind::Queue);
    queues
}

/// Whoever may write to the default exchange reaches every queue, whatever the routes.
fn depends_on_routes(permission: &Permission) -> bool {
    let default_exchange = Resource::Exchange(String::new());
    !permission.write.is_empty() && Grant::new(&permission.write).covers_resource(&default_exchange) != Some(true)
}

fn only_on<'a>(side: Side, writers: &Sides<Vec<Writer>>, queue: &Subject) -> Option<Fact<'a>> {
    let others = BTreeSet::from_iter(writers[side.other()].iter().map(|writer| &writer.who.user));
    let own = Vec::from_iter(writers[side].iter().filter(|writer| !others.contains(&writer.who.user)));
    Some(Fact::Writers {
        queue: queue.clone(),
        direction: if side == Side::Old { GainOrLoss::Loss } else { GainOrLoss::Gain },
        witness: own.first()?.witness.clone().into(),
        users: own.iter().map(|writer| writer.who.user.clone()).collect(),
    })
}
