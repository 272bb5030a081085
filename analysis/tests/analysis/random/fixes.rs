//! What a finding or a trace advises, against an audit and traces of the topology that has taken the advice.

use lagomorph_analysis::{Audit, AuditOptions, Branch, Finding, Fix, Publish, Remedy, Severity, Topology};
use lagomorph_core::api::Definitions;

use super::Tally;
use super::generate::{QUEUES, Sketch, loader, sketches};

fn fixed(sketch: &Sketch, fix: &Fix) -> Topology {
    let mut definitions: Definitions = serde_json::from_value(sketch.definitions()).unwrap();
    fix.apply(&mut definitions);
    loader().load_definitions(definitions).unwrap()
}

fn audit(topology: &Topology) -> Audit {
    topology.audit(&AuditOptions::default())
}

/// The queues that a copy certainly comes to.
fn reached(topology: &Topology, publish: &Publish) -> Vec<String> {
    let hops = topology.trace(publish).unwrap().hops.into_iter().filter(|hop| hop.branch == Branch::Certain);
    hops.filter_map(|hop| Some(super::queue(&hop)?.name.clone())).collect()
}

fn has_a_length_limit(topology: &Topology, queue: &str) -> bool {
    let fate = |publish: Publish| topology.trace(&publish).ok().map(|trace| serde_json::json!(trace.hops));
    let when_full = fate(Publish::new("", queue).full(queue));
    when_full.is_some() && when_full != fate(Publish::new("", queue))
}

/// Whether the second is about the same fault, though it may name fewer objects or more.
fn is_like(one: &Finding, other: &Finding) -> bool {
    one.rule == other.rule && one.subjects.iter().any(|subject| other.subjects.contains(subject))
}

#[test]
fn a_fix_ends_its_finding_and_adds_no_error_and_no_loss() {
    let mut tally = Tally::default();
    let mut full_queues = 0;
    let mut rules = std::collections::BTreeSet::new();
    for sketch in sketches(500).map(Sketch::with_slips) {
        let before = sketch.topology();
        let findings = audit(&before).findings;
        for (finding, fix) in findings.iter().filter_map(|finding| Some((finding, finding.fix.as_ref()?))) {
            rules.insert(finding.rule);
            let after = fixed(&sketch, fix);
            let left = audit(&after).findings;
            let stays = left.iter().find(|own| own.fingerprint == finding.fingerprint);
            let is_new =
                |own: &&Finding| !findings.iter().any(|old| old.severity == Severity::Error && is_like(old, own));
            let new_error = left.iter().filter(|own| own.severity == Severity::Error).find(is_new);
            let is_lost = |publish: &Publish| {
                let now = reached(&after, publish);
                before.trace(publish).unwrap().rests_in.iter().any(|queue| !now.contains(&queue.name))
            };
            let mut publishes = Vec::from_iter(sketch.troubled_publishes());
            for queue in before.queues().filter(|queue| has_a_length_limit(&before, queue.name())) {
                let when_full = sketch.troubled_publishes().map(|publish| publish.full(queue.name()));
                publishes.extend(when_full.flat_map(|publish| [publish.clone().reject(queue.name()), publish]));
                full_queues += 1;
            }
            let lost = publishes.into_iter().find(is_lost);
            let is_worded_from_it = finding.help.contains(&fix.to_string());
            tally.check(stays.is_none() && new_error.is_none() && lost.is_none() && is_worded_from_it, || {
                let [stays, new_error] = [stays, new_error].map(|own| own.map(|own| &own.message));
                format!("{sketch}\n  {}: {fix}\n  stays {stays:?}, new {new_error:?}, lost {lost:?}", finding.rule)
            });
        }
    }
    tally.finish(300);
    assert!(rules.len() >= 6 && full_queues >= 100, "{rules:?}, {full_queues} full queues");
}

#[test]
fn each_remedy_gets_the_message_there() {
    let mut tally = Tally::default();
    for sketch in sketches(60) {
        let topology = sketch.topology();
        for (publish, queue) in sketch.troubled_publishes().zip(QUEUES.into_iter().cycle()) {
            let expectation = topology.expect(&publish, queue).unwrap();
            let is_reached = reached(&topology, &publish).iter().any(|name| name == queue);
            tally.check(is_reached || expectation.arrives != Some(true), || format!("{sketch}\n  {publish:?}"));
            for remedy in &expectation.remedies {
                let arrives = match remedy {
                    Remedy::Topology(fix) => fixed(&sketch, fix).expect(&publish, queue),
                    Remedy::Message { routing_key, headers, reject } => {
                        let mut changed = publish.clone();
                        changed.routing_key = routing_key.clone().unwrap_or(changed.routing_key);
                        changed.headers.extend(headers.clone());
                        changed.reject.extend(reject.clone());
                        topology.expect(&changed, queue)
                    }
                    _ => unreachable!(),
                };
                tally.check(arrives.unwrap().arrives == Some(true), || {
                    format!("{sketch}\n  {publish:?} {queue}: {remedy}")
                });
            }
        }
    }
    tally.finish(2000);
}
