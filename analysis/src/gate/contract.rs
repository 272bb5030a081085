//! Promises about routing, decided for all keys.

use lagomorph_core::error::{TopologyError, TopologyErrorKind};
use std::fmt;

use crate::flow::{Class, Evidence, Flow};
use crate::keys::{self, Example, KeySet, Term};
use crate::subject::Subject;
use crate::text;
use crate::topology::*;
use crate::trace::{Branch, End, Publish, Trace};

const MOST_STEPS: usize = 200_000;
/// How many ways are confirmed by a trace, which alone knows the broker's cycle rule.
const MOST_TRACES: usize = 32;

/// A promise about routing. A queue in another vhost is named `queue@vhost`.
///
/// ```
/// # use lagomorph_analysis::{Contract, Topology};
/// let topology = Topology::parse(
///     "queues: [{name: billing}]\n\
///      bindings: [{source: amq.topic, destination: billing, destination_type: queue, routing_key: 'order.#'}]",
/// )?;
/// topology.require(&Contract::reaches("amq.topic", "order.*.created", "billing"))?;
/// topology.require(&Contract::never_reaches("amq.topic", "payment.#", "billing"))?;
/// assert!(topology.require(&Contract::reaches("amq.topic", "*.created", "billing")).is_err());
/// # Ok::<(), lagomorph_core::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Contract {
    vhost: String,
    promise: Promise,
    queue: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Promise {
    Reaches { exchange: String, keys: String },
    NeverReaches { exchange: Option<String>, keys: String },
    EndsIn { rejected_in: String },
}

/// Whether a [`Contract`] holds.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Verdict {
    /// It holds for every key.
    Holds,
    /// It does not.
    #[non_exhaustive]
    Broken {
        /// What happens instead.
        why: String,
        /// A message that breaks it. There is none if the contract names something that does not exist.
        counterexample: Option<Publish>,
    },
    /// The topology does not say enough, for this reason.
    Undecided(String),
}

impl Contract {
    /// Every key of a topic pattern reaches the queue: at once, or through shovels and TTLs.
    pub fn reaches(exchange: &str, keys: &str, queue: &str) -> Self {
        Self::new(Promise::Reaches { exchange: exchange.into(), keys: keys.into() }, queue)
    }

    /// No key of a topic pattern ever reaches the queue, whatever the headers and whatever consumers reject.
    pub fn never_reaches(exchange: &str, keys: &str, queue: &str) -> Self {
        Self::new(Promise::NeverReaches { exchange: Some(exchange.into()), keys: keys.into() }, queue)
    }

    /// [The same](Self::never_reaches), whichever exchange of the vhost it is published to.
    pub fn never_reaches_from_anywhere(keys: &str, queue: &str) -> Self {
        Self::new(Promise::NeverReaches { exchange: None, keys: keys.into() }, queue)
    }

    /// Whatever is rejected in one queue comes to rest in another.
    pub fn rejected_ends_in(rejected_in: &str, queue: &str) -> Self {
        Self::new(Promise::EndsIn { rejected_in: rejected_in.into() }, queue)
    }

    /// Names the vhost. The default is `/`.
    #[must_use]
    pub fn vhost(self, name: impl Into<String>) -> Self {
        Self { vhost: name.into(), ..self }
    }

    fn new(promise: Promise, queue: &str) -> Self {
        Self { vhost: "/".into(), promise, queue: queue.into() }
    }

    pub(crate) fn subjects(&self, topology: &Topology) -> Vec<Subject> {
        use crate::subject::SubjectKind::{Exchange, Queue};
        let start = match &self.promise {
            Promise::Reaches { exchange, .. } | Promise::NeverReaches { exchange: Some(exchange), .. } => {
                Some((Exchange, exchange))
            }
            Promise::NeverReaches { .. } => None,
            Promise::EndsIn { rejected_in } => Some((Queue, rejected_in)),
        };
        let end = self
            .find(topology)
            .map_or_else(|_| Subject::new(Queue, &self.vhost, &self.queue), |id| topology[id].subject());
        start.map(|(kind, name)| Subject::new(kind, &self.vhost, name)).into_iter().chain([end]).collect()
    }

    fn find(&self, topology: &Topology) -> Result<QueueId, TopologyError> {
        topology.find_queue(&self.vhost, &self.queue).or_else(|error| {
            let (name, vhost) = self.queue.rsplit_once('@').ok_or(error)?;
            topology.find_queue(vhost, name)
        })
    }
}

impl fmt::Display for Contract {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let queue = &self.queue;
        match &self.promise {
            Promise::Reaches { exchange, keys } => write!(f, "every key of `{keys}` on `{exchange}` reaches `{queue}`"),
            Promise::NeverReaches { exchange: Some(exchange), keys } => {
                write!(f, "no key of `{keys}` on `{exchange}` ever reaches `{queue}`")
            }
            Promise::NeverReaches { exchange: None, keys } => write!(f, "no key of `{keys}` ever reaches `{queue}`"),
            Promise::EndsIn { rejected_in } => write!(f, "what is rejected in `{rejected_in}` ends in `{queue}`"),
        }
    }
}

impl Topology {
    /// Decides a contract.
    pub fn check(&self, contract: &Contract) -> Verdict {
        let has_gap = |section| self.gap(section, None).is_some();
        let is_partial = ["exchanges", "queues", "bindings", "parameters"].into_iter().any(has_gap);
        match (self.decide(contract), &contract.promise) {
            // What is unseen can add routes, so it can break a "never", and mend anything else.
            (Ok(Verdict::Holds), Promise::NeverReaches { .. }) | (Err(_), _) if is_partial => partial(),
            (Ok(Verdict::Broken { .. }), Promise::Reaches { .. } | Promise::EndsIn { .. }) if is_partial => partial(),
            (Ok(Verdict::Holds), Promise::NeverReaches { keys, .. }) => match self.mistaken_wildcard(keys) {
                Some(word) => Verdict::Undecided(format!(
                    "`{word}` is plain text, since `*` and `#` are wildcards only as whole words between dots"
                )),
                None => Verdict::Holds,
            },
            (Ok(verdict), _) => verdict,
            (Err(error), _) => Verdict::Broken { why: error.message, counterexample: None },
        }
    }

    /// For a test: fails unless the contract is shown to hold.
    pub fn require(&self, contract: &Contract) -> Result<(), TopologyError> {
        let message = match self.check(contract) {
            Verdict::Holds => return Ok(()),
            Verdict::Broken { why, .. } => format!("it is not true that {contract}: {why}"),
            Verdict::Undecided(why) => format!("it cannot be decided whether {contract}: {why}"),
        };
        Err(TopologyError::new(TopologyErrorKind::Analysis, message))
    }

    /// A word such as `payment*` that no binding has. It would keep a "never" by covering no real key.
    fn mistaken_wildcard<'a>(&self, keys: &'a str) -> Option<&'a str> {
        let bindings = || self.each_exchange().flat_map(|(_, exchange)| &exchange.bindings);
        let is_bound = |word: &str| bindings().any(|&id| self[id].key.split('.').any(|own| own == word));
        keys.split('.').find(|word| word.len() > 1 && word.contains(['*', '#']) && !is_bound(word))
    }

    fn decide(&self, contract: &Contract) -> Result<Verdict, TopologyError> {
        let (vhost, queue) = (&*contract.vhost, contract.find(self)?);
        let class =
            |pattern: &str| Class { keys: KeySet::topic(pattern).terms.pop().unwrap_or_default(), ..Class::default() };
        match &contract.promise {
            Promise::Reaches { exchange, keys } => {
                let publish = |key: &str| Some(Publish::new(exchange, key).vhost(vhost));
                self.all_reach(self.find_exchange(vhost, exchange)?, class(keys), queue, false, publish)
            }
            Promise::NeverReaches { exchange: Some(exchange), keys } => {
                self.none_reach(&[self.find_exchange(vhost, exchange)?], &class(keys), queue)
            }
            Promise::NeverReaches { exchange: None, keys } => {
                let open = self
                    .each_exchange()
                    .filter(|(_, exchange)| exchange.vhost() == vhost && exchange.takes_publishes());
                self.none_reach(&open.map(|(id, _)| id).collect::<Vec<_>>(), &class(keys), queue)
            }
            Promise::EndsIn { rejected_in } => self.rejections_end(self.find_queue(vhost, rejected_in)?, queue),
        }
    }

    /// `publish` gives a message that arrives at the exchange with a key.
    fn all_reach(
        &self,
        exchange: ExchangeId,
        class: Class,
        queue: QueueId,
        must_rest: bool,
        publish: impl Fn(&str) -> Option<Publish>,
    ) -> Result<Verdict, TopologyError> {
        let (flow, starts) = Flow::of(self, [(exchange, class.clone())]);
        let sure = flow.keys_sure_to_reach(starts[0], queue);
        let Some(doubtful) = keys::remainder(&class.keys, &sure, MOST_STEPS).filter(|_| !flow.truncated) else {
            return Ok(too_hard());
        };
        let mut verdict =
            if doubtful.is_empty() { Verdict::Holds } else { Verdict::Undecided("it depends on the headers".into()) };
        for keys in doubtful.iter().take(MOST_TRACES).chain(sure.iter().take(MOST_TRACES)) {
            let (key, message) = match Term::example(keys) {
                Example::None => continue,
                example => match example.key().and_then(|key| Some((publish(&key)?, key))) {
                    Some((message, key)) => (key, message),
                    None => return Ok(too_hard()),
                },
            };
            let trace = self.trace(&message)?;
            let arrives = |branch| {
                let mut hops =
                    trace.hops.iter().filter(|hop| hop.branch == branch && hop.to == Some(self[queue].subject()));
                hops.any(|hop| {
                    if must_rest {
                        hop.end == Some(End::Rests)
                    } else {
                        !matches!(hop.end, Some(End::Stuck | End::Dropped))
                    }
                })
            };
            match trace.unknown.first() {
                _ if arrives(Branch::Certain) => {}
                Some(why) => verdict = Verdict::Undecided(why.clone()),
                None if trace.truncated => verdict = too_hard(),
                None if arrives(Branch::OneOf) => {
                    verdict = Verdict::Undecided("it depends on a hash, or on competing shovels".into())
                }
                None => {
                    return Ok(Verdict::Broken {
                        why: format!("a message with {} {}", text::key(&key), fate(&trace)),
                        counterexample: Some(message),
                    });
                }
            }
        }
        Ok(verdict)
    }

    fn none_reach(&self, exchanges: &[ExchangeId], class: &Class, queue: QueueId) -> Result<Verdict, TopologyError> {
        let (flow, _) = Flow::of(self, exchanges.iter().map(|&exchange| (exchange, class.clone())));
        let ways: Vec<_> = flow.moves_into(queue).collect();
        for witness in ways.iter().take(MOST_TRACES).filter_map(|&way| flow.witness(&[way], None, false)) {
            let is_covered = class.keys.contains(&witness.routing_key)
                && exchanges.iter().any(|&id| self[id].name() == witness.exchange);
            let trace = self.trace(&witness)?;
            if is_covered
                && trace.hops.iter().any(|hop| hop.branch != Branch::Side && hop.to == Some(self[queue].subject()))
            {
                let after = if witness.reject.is_empty() {
                    String::new()
                } else {
                    format!(" once it is rejected in {}", text::list(&witness.reject))
                };
                let exchange = match &*witness.exchange {
                    "" => "the default exchange".into(),
                    name => format!("`{name}`"),
                };
                let why = format!("a message with {} on {exchange} gets there{after}", text::key(&witness.routing_key));
                return Ok(Verdict::Broken { why, counterexample: Some(witness) });
            }
        }
        Ok(match flow.blind_spot {
            _ if flow.truncated => too_hard(),
            _ if !ways.is_empty() => {
                Verdict::Undecided("a route leads there, and no single message was found that takes it".into())
            }
            Some(node) => Verdict::Undecided(format!("where messages go from {} is not known", self.subject(node))),
            None => Verdict::Holds,
        })
    }

    fn rejections_end(&self, from: QueueId, queue: QueueId) -> Result<Verdict, TopologyError> {
        let (source, flow) = (&self[from], Flow::expected(self));
        let rejecting = |mut publish: Publish| {
            publish
                .reject
                .extend((!publish.reject.iter().any(|name| name == source.name())).then(|| source.name().to_owned()));
            publish
        };
        let Some(route) = &source.behaviour.dead_letter else {
            let counterexample = Some(rejecting(Publish::new("", source.name()).vhost(source.vhost())));
            return Ok(match source.behaviour.unknown {
                Some(setting) => Verdict::Undecided(format!("the {setting} of {} is not certain", source.subject())),
                None => {
                    Verdict::Broken { why: format!("{} has no dead-letter exchange", source.subject()), counterexample }
                }
            });
        };
        let deaths = flow.stages_in(from).iter().filter_map(|&stage| flow.dead_letter_move(stage));
        let deaths: Vec<_> = deaths.filter(|&death| flow.class_of(death).evidence != Evidence::Supposed).collect();
        let mut verdict = if flow.truncated || deaths.is_empty() { too_hard() } else { Verdict::Holds };
        for death in deaths {
            let publish = |key: &str| flow.witness(&[death], Some(key), false).map(rejecting);
            match self.all_reach(route.exchange, flow.class_of(death).clone(), queue, true, publish)? {
                Verdict::Holds => {}
                doubt @ Verdict::Undecided(_) => verdict = doubt,
                broken => return Ok(broken),
            }
        }
        Ok(verdict)
    }
}

fn too_hard() -> Verdict {
    Verdict::Undecided("a search hit its limit".into())
}

fn partial() -> Verdict {
    Verdict::Undecided("the source lacks some of the broker's routes".into())
}

fn fate(trace: &Trace) -> String {
    match (&trace.rests_in[..], trace.drops.first()) {
        _ if trace.loops => "circles for ever".into(),
        ([], Some(loss)) => format!("is lost ({} at `{}`)", loss.reason, loss.at),
        ([], None) => "goes elsewhere".into(),
        (queues, _) => format!("ends only in {}", text::list(queues.iter().map(|queue| &queue.name))),
    }
}
