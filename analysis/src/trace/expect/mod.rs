//! Says why a message does not arrive in a queue, and what would get it there.

mod fit;
mod paths;

use std::fmt;

use lagomorph_core::error::TopologyError;
use lagomorph_core::model::{Fields, Subject};
use paths::{Link, Miss, Paths, Way};
use serde::Serialize;
use serde_json::{Map, Value};

use super::facts::{Ending, Facts, Place, Step, Why};
use super::premise::{entrance, queue_called};
use super::publish::Publish;
use super::report::{Branch, QueueName};
use super::{SPARE_HOPS, Tracer, wording};
use crate::fix::{Edit, Fix};
use crate::keys::has_wildcard;
use crate::text;
use crate::topology::{ExchangeKind, Node, QueueId, Topology};

/// A message that needs more changes than this is no near miss.
const MOST_CHANGES: usize = 8;

/// Whether a message arrives in one queue and, if not, why.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Expectation {
    /// The queue.
    pub queue: QueueName,
    /// `None` if it is left to chance, or the source does not say.
    pub arrives: Option<bool>,
    /// The way from the publish to the queue that the message takes, or comes nearest to taking. It is empty if there is none.
    pub path: Vec<Subject>,
    /// The last object on that way that the message reaches.
    pub left_at: Option<Subject>,
    /// Why it goes no further, in words.
    pub why: Option<String>,
    /// Each would get it there by itself.
    pub remedies: Vec<Remedy>,
}

/// The smallest change of one kind that gets a message into a queue. It displays as a sentence.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "change", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Remedy {
    /// Another message, or another fate for it.
    Message {
        /// The key to publish with, if it is another.
        routing_key: Option<String>,
        /// The headers to add or to change.
        headers: Map<String, Value>,
        /// The further queues whose consumers must reject it.
        reject: Vec<String>,
    },
    /// Another topology.
    Topology(Fix),
}

impl Topology {
    /// Answers "why did my message not arrive there?" The queue is a name, or `name@vhost`.
    ///
    /// ```
    /// # use lagomorph_analysis::{Publish, Topology};
    /// let topology = Topology::parse(
    ///     "queues: [{name: orders}]\n\
    ///      bindings: [{source: amq.topic, destination: orders, destination_type: queue, routing_key: 'order.*.paid'}]",
    /// )?;
    /// let expectation = topology.expect(&Publish::new("amq.topic", "order.eu.payed"), "orders")?;
    /// assert_eq!(expectation.remedies[0].to_string(), "Publish it with key `order.eu.paid`.");
    /// # Ok::<(), lagomorph_core::Error>(())
    /// ```
    pub fn expect(&self, publish: &Publish, queue: &str) -> Result<Expectation, TopologyError> {
        let tracer = Tracer::new(self);
        let facts = tracer.facts(publish, SPARE_HOPS)?;
        let target = queue_called(self, queue, self[entrance(self, publish)?].vhost)?;
        let mut expectation = Expectation {
            queue: QueueName::of(&self[target]),
            arrives: verdict(&facts, target),
            path: Vec::new(),
            left_at: None,
            why: None,
            remedies: Vec::new(),
        };
        let paths = Paths::to(&tracer.router, target, publish);
        let at_target = facts.steps.iter().enumerate().filter(|(_, step)| is_at(step, target));
        if let Some((position, step)) = at_target.min_by_key(|(_, step)| (!step.gets_in(), step.branch)) {
            expectation.path = paths.taken(&facts, position);
            if expectation.arrives != Some(true) {
                expectation.left_at = expectation.path.last().cloned();
                let by_chance = || "a hash, or shovels that compete, choose between it and other queues".into();
                expectation.why =
                    Some(wording::detail(&tracer.router, step).filter(|_| !step.gets_in()).unwrap_or_else(by_chance));
            }
            return Ok(expectation);
        }
        let miss = paths.nearest_miss(&facts, publish);
        match &miss {
            Some(miss) => {
                expectation.path = paths.taken(&facts, miss.step);
                expectation.left_at = expectation.path.last().cloned();
                expectation.path.extend(paths.rest_from(miss.link));
                let is_deleted =
                    |step: &&Step<'_>| step.parent == Some(miss.step) && matches!(step.why, Why::Deleted(..));
                expectation.why = Some(match facts.steps.iter().find(is_deleted) {
                    Some(_) => {
                        "with no consumer, the queue expires before the message does, and is deleted with it".into()
                    }
                    None => barrier(&tracer, &facts, miss)
                        .unwrap_or_else(|| why_not(&tracer, &facts.steps[miss.step], miss.link, publish)),
                });
                expectation.remedies.extend(other_message(&tracer, &paths, publish, target));
            }
            None => expectation.why = Some("no route leads there from anything that the message reaches".into()),
        }
        expectation.remedies.extend(new_binding(self, &facts, miss.as_ref(), publish, target).map(Remedy::Topology));
        Ok(expectation)
    }
}

fn is_at(step: &Step<'_>, queue: QueueId) -> bool {
    matches!(step.to, Place::Object(node) if node == Node::Queue(queue))
}

fn verdict(facts: &Facts<'_>, target: QueueId) -> Option<bool> {
    let surest = facts.steps.iter().filter(|step| is_at(step, target) && step.gets_in()).map(|step| step.branch).min();
    let is_in_doubt = facts.truncated || facts.steps.iter().any(|step| matches!(step.ending, Some(Ending::Unknown(_))));
    match surest {
        Some(Branch::Certain) => Some(true),
        None if !is_in_doubt => Some(false),
        _ => None,
    }
}

/// Why a federation link has refused the message, if it has.
fn barrier(tracer: &Tracer<'_>, facts: &Facts<'_>, miss: &Miss<'_>) -> Option<String> {
    let is_at_the_link = |step: &&Step<'_>| {
        step.parent == Some(miss.step) && matches!(step.to, Place::Object(node) if node == miss.link.to)
    };
    let mut steps = facts.steps.iter().filter(is_at_the_link);
    wording::detail(&tracer.router, steps.find(|step| matches!(step.why, Why::Carried(..)))?)
}

fn why_not(tracer: &Tracer<'_>, step: &Step<'_>, link: &Link, publish: &Publish) -> String {
    let router = &tracer.router;
    let topology = router.topology;
    let next = topology.subject(link.to);
    match link.way {
        Way::Binding(id) if topology[topology[id].source].kind == ExchangeKind::Headers => {
            let headers = Fields::from(publish.headers.clone());
            format!("{next} is bound with {}, and {}", router.condition(id), router.why_not(id, &headers))
        }
        Way::Binding(id) => {
            let is_plain_text =
                topology[topology[id].source].kind == ExchangeKind::Direct && has_wildcard(&topology[id].key);
            let remark = if is_plain_text { ", which is plain text on a direct exchange" } else { "" };
            format!(
                "the message has {}, and {next} is bound with {}{remark}",
                text::key(&step.key),
                router.condition(id)
            )
        }
        Way::Alternate => format!("a binding matches the message, so it does not go to the alternate, {next}"),
        Way::ByName => format!(
            "the message has {}, and the default exchange routes by the name of the queue",
            text::key(&step.key)
        ),
        Way::DeadLetter => {
            "the message goes on only as a dead letter, and nothing rejects it or makes it expire".into()
        }
        Way::Federation(id) => {
            let upstream = topology.federation.subject(id).name;
            match link.to {
                Node::Queue(_) => format!("the link from upstream `{upstream}` moves it only if {next} has a consumer"),
                Node::Exchange(_) => {
                    format!("no binding for it comes up the link from upstream `{upstream}` within `max-hops`")
                }
            }
        }
        Way::Shovel(id) => format!("{} does not move the message there", topology.shovels[id].entry.subject()),
    }
}

/// Changes the message for one miss after another, for as long as that brings it nearer. A trace has the last word.
fn other_message(tracer: &Tracer<'_>, paths: &Paths<'_>, publish: &Publish, target: QueueId) -> Option<Remedy> {
    let topology = tracer.router.topology;
    let mut changed = publish.clone();
    for _ in 0..MOST_CHANGES {
        let facts = tracer.facts(&changed, SPARE_HOPS).ok()?;
        if verdict(&facts, target) == Some(true) {
            changed.headers.retain(|name, value| publish.headers.get(name) != Some(value));
            return Some(Remedy::Message {
                routing_key: Some(changed.routing_key).filter(|key| *key != publish.routing_key),
                headers: changed.headers,
                reject: changed.reject.split_off(publish.reject.len()),
            });
        }
        let Miss { link, .. } = paths.nearest_miss(&facts, &changed)?;
        match link.way {
            Way::Binding(id) if topology[topology[id].source].kind == ExchangeKind::Headers => {
                let test = tracer.router.header_test(id);
                let needed = test.pairs.iter().take(if test.needs_all { usize::MAX } else { 1 });
                changed.headers.extend(needed.map(|&(name, value)| (name.to_owned(), value.clone())));
            }
            Way::Binding(id) => {
                changed.routing_key = fit::nearest_key(&tracer.router.pattern(id), &changed.routing_key)
            }
            Way::ByName => changed.routing_key = topology.subject(link.to).name,
            Way::DeadLetter => changed.reject.push(topology.subject(link.from).name),
            Way::Alternate | Way::Shovel(_) | Way::Federation(_) => return None,
        }
    }
    None
}

/// A binding from the exchange at which the message misses, or else from the one that it is published to.
fn new_binding(
    topology: &Topology,
    facts: &Facts<'_>,
    miss: Option<&Miss<'_>>,
    publish: &Publish,
    target: QueueId,
) -> Option<Fix> {
    let queue = &topology[target];
    let nearest = miss.map(|miss| &facts.steps[miss.step]);
    let first = facts.steps.first();
    let steps = nearest.filter(|step| step.branch == Branch::Certain).into_iter().chain(first);
    steps.filter(|_| !queue.refuses_everything() && publish.full.is_empty()).find_map(|step| {
        let Place::Object(Node::Exchange(id)) = step.to else { return None };
        let exchange = &topology[id];
        let is_bindable = exchange.presence.exists() && exchange.vhost == queue.vhost;
        let (key, arguments) = match exchange.kind {
            ExchangeKind::Direct | ExchangeKind::Topic => (step.key.as_str(), Fields::default()),
            ExchangeKind::Fanout => ("", Fields::default()),
            ExchangeKind::Headers => {
                ("", Fields::from_iter(publish.headers.clone().into_iter().filter(|(name, _)| is_compared(name))))
            }
            _ => return None,
        };
        Fix::of(is_bindable.then(|| Edit::Bind {
            object: exchange.subject(),
            queue: queue.name().into(),
            routing_key: key.into(),
            arguments,
        }))
    })
}

fn is_compared(header: &str) -> bool {
    !header.starts_with("x-") && header != "CC" && header != "BCC"
}

impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (routing_key, headers, reject) = match self {
            Self::Message { routing_key, headers, reject } => (routing_key, headers, reject),
            Self::Topology(fix) => return fix.fmt(f),
        };
        let mut with = Vec::from_iter(routing_key.as_deref().map(text::key));
        with.extend((!headers.is_empty()).then(|| format!("the headers {}", Value::from(headers.clone()))));
        match (with.is_empty(), reject.is_empty()) {
            (false, true) => write!(f, "Publish it with {}.", with.join(" and ")),
            (false, false) => write!(
                f,
                "Publish it with {}, and have a consumer of {} reject it.",
                with.join(" and "),
                text::list(reject)
            ),
            (true, _) => write!(f, "Have a consumer of {} reject it.", text::list(reject)),
        }
    }
}
