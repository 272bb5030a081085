//! Recognises a migration that is under way or was cut off, so that plans and audits see the vhost without it.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use super::fence;
use super::record::Record;
use super::scaffold::{self, GATE_OF, Scaffold, is_scaffolding};
use crate::model::{Binding, Definitions, Origin, QueueDefinition};

/// A migration that has left its scaffolding in a broker's definitions.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Unfinished {
    /// The vhost.
    pub vhost: String,
    /// The queue, by its old name.
    pub queue: String,
    /// Its state. The export of one vhost lacks that, and so does a record that this release cannot read.
    pub record: Option<Record>,
    /// Where its record or its gate comes from.
    pub origin: Origin,
}

impl fmt::Display for Unfinished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the migration of queue `{}` in `{}` is unfinished", self.queue, self.vhost)?;
        match &self.record {
            Some(record) if record.is_going_back => write!(f, " (going back, {})", record.phase),
            Some(record) => write!(f, " ({})", record.phase),
            None => Ok(()),
        }
    }
}

impl Unfinished {
    /// Every migration that shows in these definitions.
    pub fn find(definitions: &Definitions) -> Vec<Self> {
        let mut by_name = BTreeMap::new();
        for gate in definitions.exchanges.iter().filter(|exchange| is_scaffolding(&exchange.name)) {
            if let Some(queue) = gate.arguments.text(GATE_OF) {
                let own = Self {
                    vhost: gate.vhost_name().into(),
                    queue: queue.into(),
                    record: None,
                    origin: gate.origin.clone(),
                };
                by_name.insert(own.scaffold().name, own);
            }
        }
        for parameter in definitions.global_parameters.iter().filter(|parameter| is_scaffolding(&parameter.name)) {
            if let Ok(record) = Record::from_value(&parameter.value) {
                let queue = record.from.name.clone();
                let own = Self {
                    vhost: record.from.vhost_name().into(),
                    queue,
                    record: Some(record),
                    origin: parameter.origin.clone(),
                };
                by_name.insert(own.scaffold().name, own);
            }
        }
        by_name.into_values().collect()
    }

    /// Takes every migration out of these definitions, and returns them.
    ///
    /// Each queue is left as it was before its migration began, with its bindings. Permissions lose their fences, and
    /// shovels get their destinations back.
    pub fn take_out(definitions: &mut Definitions) -> Vec<Self> {
        let all = Self::find(definitions);
        if all.is_empty() {
            return all;
        }
        for own in &all {
            own.undo(definitions);
        }
        let joins_scaffolding = |own: &Binding| is_scaffolding(&own.source) || is_scaffolding(&own.destination);
        definitions.bindings.retain(|binding| !joins_scaffolding(binding));
        definitions.queues.retain(|queue| !is_scaffolding(&queue.name));
        definitions.exchanges.retain(|exchange| !is_scaffolding(&exchange.name));
        definitions.policies.retain(|policy| !is_scaffolding(&policy.name));
        definitions.parameters.retain(|parameter| !is_scaffolding(&parameter.name));
        definitions.global_parameters.retain(|parameter| !is_scaffolding(&parameter.name));
        definitions.users.retain(|user| !is_scaffolding(&user.name));
        definitions.permissions.retain(|permission| !is_scaffolding(&permission.user));
        all
    }

    /// The same for definitions that may be only borrowed. Objects that name no vhost are in `usual_vhost`.
    pub(crate) fn set_aside<'a>(
        definitions: Cow<'a, Definitions>,
        usual_vhost: &str,
    ) -> (Cow<'a, Definitions>, Vec<Self>) {
        if Self::find(&definitions).is_empty() {
            return (definitions, Vec::new());
        }
        let mut definitions = definitions.into_owned();
        for vhost in definitions.placements().filter_map(|placement| placement.vhost) {
            vhost.get_or_insert_with(|| usual_vhost.into());
        }
        let all = Self::take_out(&mut definitions);
        (Cow::Owned(definitions), all)
    }

    fn undo(&self, definitions: &mut Definitions) {
        let scaffold = self.scaffold();
        for permission in &mut definitions.permissions {
            *permission = fence::lifted(permission, |owner| owner == scaffold.name);
        }
        let new_name = self.record.as_ref().map(|record| &record.to.name);
        let mut restored = Vec::new();
        definitions.bindings.retain(|binding| {
            let is_moved = binding.destination == scaffold.gate || Some(&binding.destination) == new_name;
            let is_own = binding.vhost_name() == self.vhost && (is_moved || binding.destination == self.queue);
            if !is_own || (!binding.is_to_queue() && binding.destination != scaffold.gate) {
                return true;
            }
            let original = scaffold::to_queue(binding, &self.queue);
            if !restored.contains(&original) {
                restored.push(original);
            }
            false
        });
        definitions.bindings.extend(restored);

        let Some(record) = &self.record else { return };
        let names = [&record.from.name, &record.to.name];
        definitions.queues.retain(|queue| queue.vhost_name() != self.vhost || !names.contains(&&queue.name));
        definitions.queues.push(QueueDefinition { origin: self.origin.clone(), ..record.from.clone() });
        for shovel in &record.diverted_shovels {
            definitions.parameters.iter_mut().filter(|own| shovel.is(own)).for_each(|own| shovel.restore(own));
        }
    }

    /// Whether it is about this queue, by its old name or its new one.
    pub fn concerns(&self, vhost: &str, queue: &str) -> bool {
        let is_new_name = self.record.as_ref().is_some_and(|record| record.to.name == queue);
        self.vhost == vhost && (self.queue == queue || is_new_name)
    }

    fn scaffold(&self) -> Scaffold {
        Scaffold::of(&self.vhost, &self.queue)
    }
}
