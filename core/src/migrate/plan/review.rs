//! Compares a queue with what it is to become, for refusals and differences.

use std::collections::BTreeSet;

use super::difference::Difference;
use super::feeders::Routes;
use super::survey::{Survey, is_a_client};
use crate::api::{Consumer, Queue};
use crate::migrate::changes::kind_of;
use crate::migrate::refusal::Refusal;
use crate::model::{ExchangeType, Policy, QueueDefinition, Vhost};
use crate::rules::name::{BadName, Unaddressable};
use crate::rules::redeclaration::{self, Typed};
use crate::rules::{DeliveryLimit, Effective, Flaw, Overflow, PolicySet, QueueKind, QueueSettings, keys, validity};

/// A new time to live below this, in milliseconds, gives consumers no chance to come back for the backlog.
const SHORTEST_LIFE: u64 = 60_000;
/// A quorum queue's log keeps about this much beside each body.
const OVERHEAD_BYTES: u64 = 400;
/// The types of exchange that choose among their bindings by a hash.
const HASHING_TYPES: [&str; 2] = ["x-consistent-hash", "x-modulus-hash"];
/// The other types of plugins that treat a binding to an exchange as they do one to a queue.
const PLAIN_TYPES: [&str; 2] = ["x-delayed-message", "x-random"];

/// What is worked out once for all the queues of a survey.
pub(super) struct Context<'a> {
    pub survey: &'a Survey,
    pub policies: PolicySet,
    pub routes: Routes<'a>,
}

pub(super) struct Review<'a> {
    pub refusals: Vec<Refusal>,
    pub differences: Vec<Difference>,
    pub before: QueueSettings,
    pub after: QueueSettings,
    context: &'a Context<'a>,
    from: &'a QueueDefinition,
    to: &'a QueueDefinition,
}

impl<'a> Review<'a> {
    pub fn of(context: &'a Context<'a>, from: &'a QueueDefinition, to: &'a QueueDefinition) -> Self {
        let settings =
            |queue: &QueueDefinition| context.policies.queue_settings(&queue.name, kind_of(queue), &queue.arguments);
        let mut review = Self {
            refusals: Vec::new(),
            differences: Vec::new(),
            before: settings(from),
            after: settings(to),
            context,
            from,
            to,
        };
        review.definition();
        review.policy(PolicySet::policy_of);
        review.policy(PolicySet::operator_policy_of);
        review.settings();
        review.bindings();
        review.backlog();
        review.clients();
        review
    }

    pub fn messages(&self) -> Option<u64> {
        self.context.survey.statistics.as_ref()?.depths.get(&self.from.name).copied()
    }

    fn statistics(&self) -> Option<&'a Queue> {
        self.context.survey.statistics.as_ref()?.queues.get(&self.from.name)
    }

    fn becomes_quorum(&self) -> bool {
        kind_of(self.to) == QueueKind::Quorum && kind_of(self.from) != QueueKind::Quorum
    }

    fn definition(&mut self) {
        let Self { from, to, context, .. } = *self;
        let flaws = validity::queue(to, kind_of(to), context.survey.version);
        self.refusals.extend(flaws.into_iter().filter(Flaw::is_certain).map(Refusal::Invalid));
        for name in BTreeSet::from([&from.name, &to.name]) {
            let unaddressable = Unaddressable::in_path(name, &[]).or(Unaddressable::in_change(name));
            let bad_name = unaddressable.map(|cause| BadName::Unaddressable(name.clone(), cause));
            self.refusals.extend(bad_name.or(BadName::of_new(name)).map(|bad| Refusal::Invalid(Flaw::BadName(bad))));
        }
        let is_taken = context.survey.queue(&to.name).is_some() || context.survey.exclusive.contains(&to.name);
        if to.name != from.name && is_taken {
            self.refusals.push(Refusal::NameTaken(to.name.clone()));
        }
        self.refusals.extend(context.survey.general_refusals());
        if to.durable && !from.durable {
            self.differences.push(Difference::BecomesDurable);
        }
    }

    fn policy(&mut self, choose: for<'p> fn(&'p PolicySet, &str, QueueKind) -> Option<&'p Policy>) {
        let Context { survey, policies, .. } = self.context;
        let old = choose(policies, &self.from.name, kind_of(self.from));
        let new = choose(policies, &self.to.name, kind_of(self.to));
        if [old, new].into_iter().flatten().any(is_federating) {
            self.refusals.push(Refusal::Federated);
        }
        if old == new {
            return;
        }
        let old_keys = || old.into_iter().flat_map(|policy| policy.definition.keys()).map(String::as_str);
        let skipped_for =
            |keys: &[&str]| keys::disqualifying_key(keys.iter().copied(), kind_of(self.to), survey.version);
        let is_kept = |key: &str| {
            new.is_some_and(|new| new.definition.contains_key(key))
                || self.to.arguments.contains_key(&format!("x-{key}"))
        };
        let lost = old_keys().filter(|key| skipped_for(&[key]).is_none() && !is_kept(key)).map(String::from).collect();
        self.differences.push(Difference::Policy {
            old: old.map(|policy| policy.name.clone()),
            new: new.map(|policy| policy.name.clone()),
            skipped_for: skipped_for(&Vec::from_iter(old_keys())),
            lost,
        });
        let gave_the_route = old.filter(|policy| policy.definition.contains_key(keys::DEAD_LETTER_EXCHANGE.name()));
        if let Some(policy) = gave_the_route.filter(|_| self.after.dead_letter == Effective::Unset) {
            self.refusals.push(Refusal::LosesDeadLetterRoute(policy.name.clone()));
        }
    }

    fn settings(&mut self) {
        if self.becomes_quorum() {
            self.default_delivery_limit();
            if self.before.overflow == Effective::Set(Overflow::RefuseAndDeadLetter)
                && self.after.overflow == Effective::Set(Overflow::DropHead)
            {
                self.differences.push(Difference::DropsHeadInstead);
            }
        }
        if let (Effective::Set(_), Effective::Set(millis)) = (self.before.message_ttl, self.after.message_ttl) {
            self.differences.push(Difference::TtlRestarts(millis));
        }
        self.differences.extend(self.after.expires.set().map(Difference::Expires));
        if self.context.survey.version.major >= 4 && self.after.dead_letter != Effective::Unset {
            self.differences.push(Difference::DeathsRestart);
        }
        let has_priorities = |queue: &QueueDefinition| queue.arguments.contains_key("x-max-priority");
        if has_priorities(self.from) && !has_priorities(self.to) {
            self.differences.push(Difference::LosesPriorities);
        }
    }

    fn default_delivery_limit(&mut self) {
        let policies = &self.context.policies;
        let name = &self.to.name;
        let applied =
            [policies.policy_of(name, QueueKind::Quorum), policies.operator_policy_of(name, QueueKind::Quorum)];
        let is_set = self.to.arguments.contains_key(keys::DELIVERY_LIMIT.argument)
            || applied.iter().flatten().any(|policy| policy.definition.contains_key(keys::DELIVERY_LIMIT.name()));
        if !is_set {
            self.differences.push(Difference::DeliveryLimit {
                returns: keys::DEFAULT_DELIVERY_LIMIT,
                after_upgrade: self.after.delivery_limit == DeliveryLimit::Unlimited,
                is_dead_lettered: self.after.dead_letter != Effective::Unset,
            });
        }
    }

    fn bindings(&mut self) {
        let routes = &self.context.routes;
        let sources: BTreeSet<_> = routes.bindings_to(&self.from.name).iter().map(|binding| &binding.source).collect();
        for source in sources {
            match routes.type_of(source) {
                Some(ExchangeType::Other(kind)) if HASHING_TYPES.contains(&kind.as_str()) => {
                    self.differences.push(Difference::KeysMove(source.clone()));
                }
                Some(ExchangeType::Other(kind)) if !PLAIN_TYPES.contains(&kind.as_str()) => {
                    self.refusals.push(Refusal::Undivertable(source.clone()));
                }
                _ => {}
            }
        }
    }

    /// Statistics trail, so the run checks the limits again with a count of its own.
    fn backlog(&mut self) {
        let (Some(queue), Some(messages)) = (self.statistics(), self.messages()) else { return };
        let weighed = queue.extra["message_bytes"].as_u64().zip(queue.messages.filter(|counted| *counted > 0));
        let bytes = weighed.map(|(bytes, counted)| (bytes as f64 / counted as f64 * messages as f64) as u64);
        self.refusals.extend(backlog_refusals(&self.before, &self.after, messages, bytes.unwrap_or_default()));

        let fills_faster = queue.message_stats.as_ref().is_some_and(|stats| stats.rate_in() > stats.rate_out());
        let is_full = self.after.max_length.set().is_some_and(|limit| messages >= limit);
        // One that nobody reads, and that drops its oldest messages, may go on doing so.
        let is_a_ring = queue.consumers == Some(0) && self.after.overflow == Effective::Set(Overflow::DropHead);
        if is_full && fills_faster && !is_a_ring {
            self.refusals.push(Refusal::AlwaysFull);
        }
        if messages == 0 {
            return;
        }
        let Some(bytes) = bytes else { return self.differences.push(Difference::Disk(None)) };
        // A holding queue frees its disk only some time after the new queue has taken as much again.
        let needed = bytes.saturating_add(messages.saturating_mul(OVERHEAD_BYTES)).saturating_mul(2);
        let nodes = self.context.survey.statistics.iter().flat_map(|statistics| &statistics.nodes);
        let free = nodes.filter_map(|node| Some(node.disk_free?.saturating_sub(node.disk_free_limit?))).min();
        match free {
            Some(free) if free < needed => self.refusals.push(Refusal::TooLittleDisk { needed, free }),
            _ => self.differences.push(Difference::Disk(Some(needed))),
        }
    }

    fn clients(&mut self) {
        let statistics = self.context.survey.statistics.as_ref();
        let all = statistics.into_iter().flat_map(|statistics| &statistics.consumers);
        let consumers: Vec<_> = all.filter(|own| own.queue.name == self.from.name && is_a_client(own)).collect();
        let users_who = |test: &dyn Fn(&Consumer) -> bool| {
            let users = consumers.iter().filter(|own| test(own)).filter_map(|own| own.channel.as_ref()?.user.clone());
            Vec::from_iter(users.collect::<BTreeSet<_>>())
        };
        // RabbitMQ 4.2 does not show it.
        let global_prefetch = |consumer: &Consumer| {
            let name = consumer.channel.as_ref()?.name.as_ref()?;
            statistics?.channels.iter().find(|own| own.name == *name)?.extra["global_prefetch_count"].as_u64()
        };
        let has_no_own_prefetch = |own: &Consumer| own.prefetch_count == Some(0) && own.ack_required == Some(true);

        let has_clients = statistics.is_some_and(|statistics| !statistics.channels.is_empty());
        if has_clients && self.context.survey.definitions.vhosts.iter().any(Vhost::leaves_queue_type_open) {
            self.differences.push(Difference::DefaultTypeStated);
        }
        if !consumers.is_empty() {
            self.differences.push(Difference::ConsumersCancelled(consumers.len()));
        }
        let with_global_qos = users_who(&|own| global_prefetch(own) > Some(0));
        if self.becomes_quorum() && !with_global_qos.is_empty() {
            self.differences.push(Difference::GlobalQos(with_global_qos));
        }
        let in_doubt = users_who(&|own| global_prefetch(own).is_none() && has_no_own_prefetch(own));
        if self.becomes_quorum() && !in_doubt.is_empty() {
            self.differences.push(Difference::PerhapsGlobalQos(in_doubt));
        }
        let exclusive = users_who(&|consumer| consumer.exclusive == Some(true));
        if self.becomes_quorum() && !exclusive.is_empty() && self.to.arguments["x-single-active-consumer"] != true {
            self.differences.push(Difference::ExclusiveConsumers(exclusive));
        }
        let properties = self.compared_properties();
        if self.to.name != self.from.name {
            self.differences.push(Difference::OldNameGone);
        } else if !properties.is_empty() {
            self.differences.push(Difference::Redeclarations { properties, users: users_who(&|_| true) });
        }
    }

    /// Those that differ, of the properties by which the broker tells that a declaration is not equivalent.
    fn compared_properties(&self) -> Vec<String> {
        let [declared, existing] = [self.from, self.to].map(|queue| Typed { queue, kind: kind_of(queue) });
        redeclaration::of_queue(declared, existing, self.context.survey.version).into_iter().map(String::from).collect()
    }
}

fn is_federating(policy: &Policy) -> bool {
    policy.definition.keys().any(|key| key.starts_with("federation-upstream"))
}

/// Why a backlog of this size would not be safe on its way from a queue with these settings to one with those.
pub(in crate::migrate) fn backlog_refusals(
    before: &QueueSettings,
    after: &QueueSettings,
    messages: u64,
    bytes: u64,
) -> Vec<Refusal> {
    let mut refusals = Vec::new();
    for (key, limit, held) in
        [(keys::MAX_LENGTH, after.max_length, messages), (keys::MAX_LENGTH_BYTES, after.max_length_bytes, bytes)]
    {
        if let Some(limit) = limit.set().filter(|limit| held > *limit) {
            refusals.push(Refusal::OverLimit { setting: key.name(), limit, held });
        }
    }
    let is_new_and_short = |life: u64| life < SHORTEST_LIFE && before.message_ttl.set().is_none_or(|old| life < old);
    let was_dead_lettered = before.message_ttl != Effective::Unset && before.dead_letter != Effective::Unset;
    if messages > 0 && after.dead_letter == Effective::Unset {
        let deadly = after.message_ttl.set().filter(|life| was_dead_lettered || is_new_and_short(*life));
        refusals.extend(deadly.map(Refusal::ShortLife));
    }
    if messages > 0 && before.delivery_limit == DeliveryLimit::Returns(0) {
        refusals.push(Refusal::NoReturns);
    }
    refusals
}
