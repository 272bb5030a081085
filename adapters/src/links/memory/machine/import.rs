//! Giving a broker the objects of definitions.

use std::collections::BTreeMap;

use lagomorph_core::model::{Binding, Definitions, ExchangeType, Parameter, Policy, Vhost as VhostDefinition};
use lagomorph_core::rules::routing::HeaderTest;
use lagomorph_core::rules::{NEWEST_TESTED, QueueKind, built_in, validity};
use lagomorph_core::{Error, Result};
use serde_json::Value;

use super::ids::Moment;
use super::left_out::LeftOut;
use super::server::Server;
use super::vhost::Vhost;

/// Adds what is missing, as RabbitMQ's import does, and stops at the first object that RabbitMQ would not make.
///
/// An object that names no vhost goes to `home`.
pub fn import(server: &mut Server, definitions: &Definitions, home: &str, now: Moment) -> Result<()> {
    definitions.require_one_cluster()?;
    let mut import = Import { server, definitions, home, now };
    import.vhosts();
    import.policies()?;
    import.exchanges()?;
    import.queues()?;
    import.bindings()?;
    import.note_the_rest();
    server.has_definitions = !server.vhosts.is_empty();
    server.left_out.sort();
    server.left_out.dedup();
    Ok(())
}

struct Import<'a> {
    server: &'a mut Server,
    definitions: &'a Definitions,
    home: &'a str,
    now: Moment,
}

impl<'a> Import<'a> {
    fn name_of(&self, vhost: &'a Option<String>) -> &'a str {
        vhost.as_deref().unwrap_or(self.home)
    }

    fn vhost(&mut self, name: &str) -> &mut Vhost {
        self.server.vhost_or_new(name, self.now)
    }

    fn leave_out(&mut self, part: LeftOut) {
        tracing::warn!("in memory, {part}");
        self.server.left_out.push(part);
    }

    fn vhosts(&mut self) {
        for vhost in &self.definitions.vhosts {
            self.vhost(&vhost.name).default_kind = QueueKind::default_of(vhost);
        }
        // The export of one vhost has that vhost's metadata at its top.
        if let Some(metadata) = self.definitions.extra["metadata"].as_object() {
            let mut vhost = VhostDefinition::new(self.home);
            vhost.metadata = metadata.clone().into();
            self.vhost(&vhost.name).default_kind = QueueKind::default_of(&vhost);
        }
    }

    fn policies(&mut self) -> Result<()> {
        let mut all = self.definitions.policies.clone();
        for parameter in self.definitions.parameters.iter().filter(|own| own.component == Parameter::OPERATOR_POLICY) {
            let unreadable = || {
                let problem =
                    format!("the operator policy {:?} has no `pattern`, or a field of a wrong type", parameter.name);
                refused(self.name_of(&parameter.vhost), problem)
            };
            all.push(parameter.operator_policy().ok_or_else(unreadable)?);
        }
        let mut by_vhost: BTreeMap<String, Vec<Policy>> = BTreeMap::new();
        for policy in all {
            let vhost = policy.vhost.as_deref().unwrap_or(self.home);
            if let Some(flaw) = validity::policy(&policy, NEWEST_TESTED).iter().find(|flaw| flaw.is_certain()) {
                return Err(refused(vhost, format_args!("policy {:?}: {flaw}", policy.name)));
            }
            by_vhost.entry(vhost.into()).or_default().push(policy);
        }
        for (vhost, policies) in by_vhost {
            self.vhost(&vhost).put_policies(policies);
        }
        Ok(())
    }

    fn exchanges(&mut self) -> Result<()> {
        for exchange in &self.definitions.exchanges {
            let vhost = self.name_of(&exchange.vhost);
            self.vhost(vhost).import_exchange(exchange).map_err(|error| refused(vhost, reason_of(error)))?;
            if matches!(ExchangeType::named(exchange.kind.as_str()), ExchangeType::Other(_)) {
                self.leave_out(LeftOut::Exchange { vhost: vhost.into(), name: exchange.name.clone() });
            }
        }
        Ok(())
    }

    fn queues(&mut self) -> Result<()> {
        for queue in self.definitions.queues.iter().filter(|queue| !built_in::is_reserved(&queue.name)) {
            let vhost = self.name_of(&queue.vhost);
            let kind = self.vhost(vhost).import_queue(queue).map_err(|error| refused(vhost, reason_of(error)))?;
            if !matches!(kind, QueueKind::Classic | QueueKind::Quorum) {
                self.leave_out(LeftOut::Queue { vhost: vhost.into(), name: queue.name.clone() });
            }
        }
        Ok(())
    }

    fn bindings(&mut self) -> Result<()> {
        let is_export = self.definitions.rabbit_version.is_some();
        for binding in &self.definitions.bindings {
            // The default exchange has every queue anyway, and a server-named queue has gone with its client.
            if binding.source.is_empty() || (binding.is_to_queue() && built_in::is_reserved(&binding.destination)) {
                continue;
            }
            let name = self.name_of(&binding.vhost);
            let vhost = self.vhost(name);
            // An export leaves out the exchanges for events and for the log, but not their bindings.
            if let Some(exchange) = built_in::exchange(&binding.source) {
                vhost.import_exchange(&exchange)?;
            }
            vhost.bind(None, &with_void_values(binding, is_export)).map_err(|error| {
                let Binding { source, destination, .. } = binding;
                refused(name, format_args!("binding from {source:?} to {destination:?}: {}", reason_of(error)))
            })?;
        }
        Ok(())
    }

    fn note_the_rest(&mut self) {
        for parameter in self.definitions.parameters.iter().filter(|own| own.component != Parameter::OPERATOR_POLICY) {
            let vhost = self.name_of(&parameter.vhost).into();
            let (component, name) = (parameter.component.clone(), parameter.name.clone());
            self.leave_out(LeftOut::Parameter { vhost, component, name });
        }
        let Definitions { users, permissions, topic_permissions, .. } = self.definitions;
        if !(users.is_empty() && permissions.is_empty() && topic_permissions.is_empty()) {
            self.leave_out(LeftOut::Permissions);
        }
    }
}

/// The binding as its client made it, with the void values that an export has written as text.
fn with_void_values(binding: &Binding, is_export: bool) -> Binding {
    let test = HeaderTest::new(&binding.arguments, is_export);
    let mut original = binding.clone();
    for (name, _) in test.pairs.iter().filter(|(_, value)| test.takes_any_value(value)) {
        original.arguments.set(*name, Value::Null);
    }
    original
}

fn reason_of(error: Error) -> String {
    match error {
        Error::Amqp(error) => error.reason,
        other => other.to_string(),
    }
}

fn refused(vhost: &str, problem: impl std::fmt::Display) -> Error {
    Error::InvalidInput(format!("RabbitMQ 4.2 would not take these definitions, in vhost {vhost:?}: {problem}"))
}
