//! The dead-letter routes and shovels that address a queue by its name, and so cannot be diverted.

use std::collections::{BTreeMap, BTreeSet};

use super::survey::Survey;
use crate::migrate::changes::kind_of;
use crate::migrate::refusal::Refusal;
use crate::model::{Binding, ExchangeType, Parameter, Subject};
use crate::rules::shovel::{ShovelEnd, Side};
use crate::rules::uri::AmqpUri;
use crate::rules::{DeadLetterStrategy, Effective, KeyPattern, PolicySet, QueueKind, built_in};

/// What a run that pauses clients must see to before it deletes the queue.
#[derive(Debug, Clone, Default)]
pub(in crate::migrate) struct Hindrances {
    /// The queues that must be empty, since their dead letters would be dropped while the queue is missing.
    pub feeders: BTreeSet<String>,
    /// The shovels that must be diverted.
    pub shovels: Vec<Subject>,
}

/// A refusal for each route that names a queue, and what a pause would have to do about those that it lifts.
pub(super) struct ByName {
    pub refusals: Vec<Refusal>,
    pub hindrances: Hindrances,
}

/// A queue that dead-letters to the default exchange.
struct Feeder<'a> {
    name: &'a str,
    /// Without one, each dead letter goes to the queue that its own key names.
    key: Option<String>,
    /// Whether it keeps a dead letter until a queue has taken it.
    is_patient: bool,
}

/// The routes of a vhost, gathered once for all of its queues.
pub(super) struct Routes<'a> {
    survey: &'a Survey,
    feeders: Vec<Feeder<'a>>,
    bindings: BTreeMap<&'a str, Vec<&'a Binding>>,
    exchange_types: BTreeMap<&'a str, &'a ExchangeType>,
}

impl<'a> Routes<'a> {
    pub fn of(survey: &'a Survey, policies: &PolicySet) -> Self {
        let definitions = &survey.definitions;
        let mut feeders = Vec::new();
        for queue in &definitions.queues {
            for settings in policies.possible_queue_settings(&queue.name, kind_of(queue), &queue.arguments) {
                if let Some(route) = settings.dead_letter.set().filter(|route| route.exchange.is_empty()) {
                    let is_patient = settings.dead_letter_strategy == Effective::Set(DeadLetterStrategy::AtLeastOnce);
                    feeders.push(Feeder { name: &queue.name, key: route.routing_key, is_patient });
                }
            }
        }
        let mut bindings = BTreeMap::<_, Vec<_>>::new();
        for binding in definitions.bindings.iter().filter(|binding| binding.is_to_queue()) {
            bindings.entry(binding.destination.as_str()).or_default().push(binding);
        }
        let exchange_types = definitions.exchanges.iter().map(|own| (own.name.as_str(), &own.kind)).collect();
        Self { survey, feeders, bindings, exchange_types }
    }

    pub fn bindings_to(&self, queue: &str) -> &[&'a Binding] {
        self.bindings.get(queue).map_or(&[], Vec::as_slice)
    }

    pub fn type_of(&self, exchange: &str) -> Option<ExchangeType> {
        let declared = self.exchange_types.get(exchange).map(|kind| (*kind).clone());
        declared.or_else(|| Some(built_in::exchange(exchange)?.kind))
    }

    pub fn by_name(&self, queue: &str, is_renamed: bool) -> ByName {
        let mut refusals = Vec::new();
        let mut hindrances = Hindrances::default();
        for feeder in self.feeders_of(queue) {
            if is_renamed {
                refusals.push(Refusal::UsesOldName(feeder.name.into()));
            } else if feeder.name != queue {
                let can_pause = self.runs_dry(feeder, queue, &mut hindrances.feeders);
                refusals.push(Refusal::DeadLettersByName { feeder: feeder.name.into(), can_pause });
            }
        }
        for shovel in self.shovels() {
            let name = shovel.name.clone();
            let source = ShovelEnd::of(shovel, Side::Source);
            let reads = self.is_here(source) && source.queue().as_deref() == Some(queue);
            let writes = self.publishes_to(shovel, queue);
            if is_renamed && (reads || writes) {
                refusals.push(Refusal::UsesOldName(name));
            } else if reads && keeps_addresses(shovel) {
                refusals.push(Refusal::ShovelKeepsExchange(name));
            } else if writes {
                refusals.push(Refusal::ShovelByName { shovel: name, can_pause: can_divert(shovel) });
                hindrances.shovels.extend(can_divert(shovel).then(|| shovel.subject()));
            }
        }
        refusals.dedup();
        ByName { refusals, hindrances }
    }

    fn feeders_of(&self, queue: &str) -> impl Iterator<Item = &Feeder<'a>> {
        self.feeders.iter().filter(move |feeder| match &feeder.key {
            Some(key) => key == queue,
            None => self.bindings_to(feeder.name).iter().any(|binding| self.may_pass(binding, queue)),
        })
    }

    fn may_pass(&self, binding: &Binding, key: &str) -> bool {
        match self.type_of(&binding.source) {
            Some(ExchangeType::Direct) => binding.routing_key == key,
            Some(ExchangeType::Topic) => KeyPattern::topic(binding.routing_key.as_str()).matches(key),
            _ => true,
        }
    }

    /// Whether a feeder does no harm, or stays empty once publishes by name are refused. It notes all that must be empty.
    fn runs_dry(&self, first: &Feeder<'a>, migrated: &str, to_be_empty: &mut BTreeSet<String>) -> bool {
        // A quorum queue cannot be deleted on the condition that it is empty, so it could take one last dead letter along.
        if first.is_patient && self.survey.queue(migrated).map(kind_of) == Some(QueueKind::Classic) {
            return true;
        }
        let mut seen = BTreeSet::from([migrated]);
        let mut open = vec![first.name];
        while let Some(queue) = open.pop() {
            if !seen.insert(queue) {
                continue;
            }
            if !self.bindings_to(queue).is_empty() || self.shovels().any(|shovel| self.publishes_to(shovel, queue)) {
                return false;
            }
            to_be_empty.insert(queue.into());
            open.extend(self.feeders_of(queue).map(|feeder| feeder.name));
        }
        true
    }

    fn shovels(&self) -> impl Iterator<Item = &'a Parameter> + use<'a> {
        self.survey.definitions.parameters.iter().filter(|parameter| parameter.is_shovel())
    }

    fn publishes_to(&self, shovel: &Parameter, queue: &str) -> bool {
        let destination = ShovelEnd::of(shovel, Side::Destination);
        let addressed = match destination.exchange() {
            Some("") => destination.exchange_key().map(String::from),
            Some(_) => return false,
            None => destination.queue(),
        };
        // Where it sets no key, a message that came by the name of its source goes on by that name.
        let addressed = addressed.or_else(|| ShovelEnd::of(shovel, Side::Source).queue());
        self.is_here(destination) && addressed.as_deref() == Some(queue)
    }

    fn is_here(&self, end: ShovelEnd<'_>) -> bool {
        let mut uris = end.uris().filter_map(AmqpUri::parse);
        uris.any(|uri| {
            (end.is_local() || self.survey.is_here(&uri)) && end.vhost(&uri).is_ok_and(|own| own == self.survey.vhost)
        })
    }
}

/// Whether it publishes each message to the exchange that the message came through.
fn keeps_addresses(shovel: &Parameter) -> bool {
    let destination = ShovelEnd::of(shovel, Side::Destination);
    !destination.is_amqp10() && destination.queue().is_none() && destination.exchange().is_none()
}

/// Whether all that it sends is for one queue, and a restart loses nothing. The queue behind a source exchange would go.
fn can_divert(shovel: &Parameter) -> bool {
    let source = ShovelEnd::of(shovel, Side::Source);
    let awaits_confirms = source.awaits_confirms();
    let lasts = source.setting("delete-after").is_null() || source.setting("delete-after") == "never";
    let destination = ShovelEnd::of(shovel, Side::Destination);
    let has_one_target =
        !destination.is_amqp10() && (destination.queue().is_some() || destination.exchange_key().is_some());
    source.queue().is_some() && awaits_confirms && lasts && has_one_target
}
