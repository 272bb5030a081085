//! What one exchange does with a whole class of messages.

use std::slice;

use lagomorph_core::model::Fields;

use super::class::{Class, Evidence};
use crate::budget::{Budget, TooHard};
use crate::keys::Keys;
use crate::routing::{Budgets, Router, headers};
use crate::text::Set;
use crate::topology::{BindingId, ExchangeId, ExchangeKind, LinkId, Node, Presence, VhostId};

/// What a hop between two exchanges or into a queue costs, beside the work on its keys.
const STEPS_PER_HOP: usize = 16;

/// For how many bindings of an exchange [`HeaderGuesses::Few`] supposes headers.
const FEW_GUESSES: usize = 24;

/// Takes classes through exchanges, one exchange at a time.
#[derive(Clone, Copy)]
pub(crate) struct Stepper<'a> {
    pub router: &'a Router<'a>,
    pub budgets: &'a Budgets,
    /// True for a fresh publish, where a binding is evidence of the keys and headers that clients use.
    pub by_client: bool,
    pub guesses: HeaderGuesses,
    /// It stops after this many ways on, for a question that needs only a few.
    pub most_ways: usize,
    /// True where only a few single keys will be followed, for which an index of an exchange's bindings may not pay.
    pub is_for_few_keys: bool,
    /// If given, bindings to any other object are passed over.
    pub only_to: Option<&'a Set<Node>>,
}

/// Which further headers a message that is already under way is supposed to have, where a binding asks for them.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum HeaderGuesses {
    /// Any. Round a ring, `n` bindings then make `2ⁿ` classes.
    All,
    /// Any, but it forgets the earlier ones. That errs towards reaching a queue.
    Latest,
    /// Those of the first few bindings, and only for a message that has none yet. That errs towards not reaching one.
    Few,
}

/// What leads from an exchange to the next exchange or queue.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Way {
    Binding(BindingId),
    Alternate,
    /// The default exchange's route to the queue that the key names.
    Name,
}

pub(crate) struct Onward {
    pub way: Way,
    pub to: Node,
    pub class: Class,
}

#[derive(Default)]
pub(crate) struct Step {
    /// Keys whose fate is unknown, or is another finding's matter.
    pub escaped: Vec<Keys>,
    /// Messages may go on from here to where the topology cannot follow.
    pub is_blind: bool,
    /// Some binding that may pass compares headers that dead-lettering adds.
    pub reads_deaths: bool,
    /// A search gave up, so there may be more ways on.
    pub is_cut_short: bool,
}

impl<'a> Stepper<'a> {
    pub fn for_client(router: &'a Router<'a>, budgets: &'a Budgets) -> Self {
        Self {
            router,
            budgets,
            by_client: true,
            guesses: HeaderGuesses::All,
            most_ways: usize::MAX,
            is_for_few_keys: false,
            only_to: None,
        }
    }

    /// For dead letters and shovelled messages.
    pub fn for_broker(router: &'a Router<'a>, budgets: &'a Budgets) -> Self {
        Self { by_client: false, ..Self::for_client(router, budgets) }
    }

    /// Hands each way on to `follow` as it is found, since one exchange can have very many.
    pub fn step(&self, id: ExchangeId, class: &Class, mut follow: impl FnMut(Onward)) -> Step {
        let topology = self.router.topology;
        let exchange = &topology[id];
        let mut step = Step::default();
        let is_opaque = !exchange.presence.exists()
            || matches!(exchange.kind, ExchangeKind::Unknown | ExchangeKind::FederationLink);
        let hides_routes =
            exchange.feeds_federation || exchange.alternate_is_unknown || topology.vhosts[exchange.vhost].partly_unseen;
        if is_opaque || hides_routes {
            step.escaped.push(class.keys.clone());
            step.is_blind = exchange.presence != Presence::Missing;
        }
        let budget = self.budgets.at(Node::Exchange(id));
        let outcome = match exchange.kind {
            _ if is_opaque => Ok(()),
            ExchangeKind::Default => self.route_by_name(exchange.vhost, class, &mut step, &mut follow, budget),
            _ => self.route_by_bindings(id, class, &mut step, &mut follow, budget),
        };
        if outcome.is_err() || step.is_cut_short {
            step.is_cut_short = true;
            step.escaped.push(class.keys.clone());
        }
        step
    }

    fn route_by_bindings(
        &self,
        id: ExchangeId,
        class: &Class,
        step: &mut Step,
        follow: &mut impl FnMut(Onward),
        budget: &Budget,
    ) -> Result<(), TooHard> {
        let topology = self.router.topology;
        let exchange = &topology[id];
        let candidates = match class.keys.as_exact() {
            Some(key) if self.is_for_few_keys && exchange.kind.routes_by_key() => {
                self.router.matching(id, slice::from_ref(key), &class.headers).into()
            }
            _ => self.router.candidates(id, &class.keys, &class.headers, self.most_guesses(class), budget)?,
        };
        let mut ways = 0;
        for &binding in candidates.iter() {
            if ways >= self.most_ways {
                return Ok(());
            }
            if self.only_to.is_some_and(|wanted| !wanted.contains(&topology[binding].destination)) {
                budget.spend(1)?;
                continue;
            }
            budget.spend(STEPS_PER_HOP)?;
            // One binding that is too hard must not hide the others.
            let Ok(passed) = self.pass(binding, class, &mut step.reads_deaths, budget) else {
                step.is_cut_short = true;
                continue;
            };
            for class in passed {
                let arriving = match topology.link_of(binding) {
                    Some(link) => self.cross(link, class),
                    None => Some(class),
                };
                if let Some(class) = arriving {
                    ways += 1;
                    follow(Onward { way: Way::Binding(binding), to: topology[binding].destination, class });
                }
            }
        }
        for &binding in &exchange.dangling {
            budget.spend(STEPS_PER_HOP)?;
            let passed = self.pass(binding, class, &mut step.reads_deaths, budget)?;
            step.escaped.extend(passed.into_iter().map(|class| class.keys));
        }
        if let Some(alternate) = exchange.alternate
            && let Some(class) = self.unmatched(id, &candidates, class, budget)?
        {
            follow(Onward { way: Way::Alternate, to: Node::Exchange(alternate), class });
        }
        Ok(())
    }

    /// A class as a link between exchanges publishes it, unless the link refuses it.
    fn cross(&self, link: LinkId, class: Class) -> Option<Class> {
        let federation = &self.router.topology.federation;
        let passage = class.passage.across(federation[link].crossing).ok()?.up_to(federation.most_hops);
        let came_through = federation[link].to.exchange().filter(|_| self.router.republishes);
        Some(Class { passage, came_through, ..class })
    }

    /// The parts of a class that pass a binding. There is more than one only where any of several headers will do.
    fn pass(
        &self,
        binding: BindingId,
        class: &Class,
        reads_deaths: &mut bool,
        budget: &Budget,
    ) -> Result<smallvec::SmallVec<[Class; 1]>, TooHard> {
        let topology = self.router.topology;
        let exchange = &topology[topology[binding].source];
        let passed = match exchange.kind {
            ExchangeKind::Direct | ExchangeKind::Topic => self.pass_by_key(binding, class, budget)?,
            ExchangeKind::Headers if !self.router.header_test(binding).passes(&class.headers) => {
                *reads_deaths |= headers::reads_deaths(&self.router.header_test(binding));
                return Ok(self.pass_with_more_headers(binding, class, budget)?.into());
            }
            ExchangeKind::ConsistentHash if exchange.bindings.len() > 1 => {
                Some(Class { evidence: self.narrowed(class), ..class.clone() })
            }
            _ => Some(class.clone()),
        };
        Ok(passed.into_iter().collect())
    }

    fn pass_by_key(&self, binding: BindingId, class: &Class, budget: &Budget) -> Result<Option<Class>, TooHard> {
        let pattern = self.router.pattern(binding);
        let is_evidence = class.evidence == Evidence::Open && self.by_client && pattern.names_a_word();
        let keys = class.keys.intersection(&pattern.into(), budget)?;
        let evidence = match class.evidence {
            _ if keys.is_nothing() => return Ok(None),
            Evidence::Open if is_evidence => Evidence::Shown,
            Evidence::Open if keys != class.keys => self.narrowed(class),
            evidence => evidence,
        };
        Ok(Some(Class { evidence, ..class.with_keys(keys) }))
    }

    /// How many of an exchange's bindings are worth trying although the class lacks headers that they ask for.
    fn most_guesses(&self, class: &Class) -> usize {
        match self.guesses {
            _ if !self.may_add_headers(class) => 0,
            HeaderGuesses::Few if !self.by_client => FEW_GUESSES,
            _ => usize::MAX,
        }
    }

    fn may_add_headers(&self, class: &Class) -> bool {
        self.by_client || self.guesses != HeaderGuesses::Few || class.headers.is_empty()
    }

    fn pass_with_more_headers(
        &self,
        binding: BindingId,
        class: &Class,
        budget: &Budget,
    ) -> Result<Vec<Class>, TooHard> {
        let test = self.router.header_test(binding);
        if !self.may_add_headers(class) && !headers::reads_deaths(&test) {
            return Ok(Vec::new());
        }
        let forgets = !self.by_client && self.guesses == HeaderGuesses::Latest && !headers::reads_deaths(&test);
        let kept = if forgets { Fields::default() } else { class.headers.clone() };
        let evidence = if headers::reads_deaths(&test) { Evidence::Supposed } else { self.narrowed(class) };
        let mut passed = Vec::new();
        for headers in headers::completions(&test, &class.headers, &kept) {
            budget.spend(STEPS_PER_HOP * (headers.iter().count() + class.missed.all().len()))?;
            if class.missed.all().iter().all(|&missed| self.router.matching(missed, &[], &headers).is_empty()) {
                passed.push(Class { headers, evidence, ..class.clone() });
            }
        }
        Ok(passed)
    }

    /// The evidence for a part of a class that nothing has shown to exist.
    fn narrowed(&self, class: &Class) -> Evidence {
        if self.by_client { class.evidence } else { Evidence::Supposed }
    }

    /// The part of the class that no binding takes.
    fn unmatched(
        &self,
        id: ExchangeId,
        candidates: &[BindingId],
        class: &Class,
        budget: &Budget,
    ) -> Result<Option<Class>, TooHard> {
        let exchange = &self.router.topology[id];
        let is_passed = |&binding: &BindingId| self.router.header_test(binding).passes(&class.headers);
        Ok(match exchange.kind {
            _ if exchange.bindings.is_empty() => Some(class.clone()),
            ExchangeKind::Direct | ExchangeKind::Topic => {
                let keys = class.keys.intersection(&self.router.unbound_keys(id), budget)?;
                let evidence = if class.evidence == Evidence::Open { self.narrowed(class) } else { class.evidence };
                (!keys.is_nothing()).then(|| Class { evidence, ..class.with_keys(keys) })
            }
            ExchangeKind::Headers if !candidates.iter().any(is_passed) => {
                Some(Class { evidence: self.narrowed(class), missed: class.missed.with(id), ..class.clone() })
            }
            _ => None,
        })
    }

    fn route_by_name(
        &self,
        vhost: VhostId,
        class: &Class,
        step: &mut Step,
        follow: &mut impl FnMut(Onward),
        budget: &Budget,
    ) -> Result<(), TooHard> {
        let topology = self.router.topology;
        let by_name = |queue, class| Onward { way: Way::Name, to: Node::Queue(queue), class };
        if let Some(key) = class.keys.as_exact() {
            if let Some(queue) = topology.queue_in(vhost, key) {
                follow(by_name(queue, class.clone()));
            }
        } else if class.evidence == Evidence::Shown {
            for queue in self.router.named_candidates(vhost, &class.keys, budget)? {
                let name = &topology[queue].entry.name;
                budget.spend(1)?;
                if class.keys.contains(name, budget)? {
                    budget.spend(STEPS_PER_HOP)?;
                    follow(by_name(queue, class.with_keys(Keys::exact(name.into()))));
                }
            }
        } else {
            // The publisher picks the queue with its key. Supposing every name would make every delay queue a loop.
            step.is_blind = true;
            step.escaped.push(class.keys.clone());
        }
        Ok(())
    }
}
