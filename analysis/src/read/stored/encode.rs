//! From the model to a stored topology.

use lagomorph_core::model::{
    AppliedPolicy, Binding, ExchangeDefinition, Parameter, Permission, Policy, QueueDefinition, Subject, User, Vhost,
};
use lagomorph_core::rules::password::HashFault;

use super::v1;
use crate::facts::{Facts, Form, Observation, Password, Reading};
use crate::remark::{Effect, Remark};
use crate::text::Map;

pub(super) fn topology(Reading { definitions, facts }: Reading) -> v1::Topology {
    let verdicts: Map<&str, Password> = facts.passwords.iter().map(|own| (own.user.as_str(), own.verdict)).collect();
    let uri_keys: Map<&Subject, &str> =
        facts.passwords_in_uris.iter().map(|own| (&own.parameter, own.key.as_str())).collect();
    v1::Topology {
        vhosts: definitions.vhosts.into_iter().map(vhost).collect(),
        users: definitions.users.into_iter().map(|own| user(own, &verdicts)).collect(),
        permissions: definitions.permissions.into_iter().map(permission).collect(),
        exchanges: definitions.exchanges.into_iter().map(|own| exchange(own, &facts)).collect(),
        queues: definitions.queues.into_iter().map(queue).collect(),
        bindings: definitions.bindings.into_iter().map(binding).collect(),
        policies: definitions.policies.into_iter().map(policy).collect(),
        parameters: definitions.parameters.into_iter().map(|own| parameter(own, &uri_keys)).collect(),
        version: definitions.rabbit_version,
        label: facts.label,
        cluster_id: facts.cluster_id,
        cluster_name: facts.cluster_name,
        form: match facts.form {
            Form::Capture => v1::Form::Capture,
            Form::Export => v1::Form::Export,
            Form::HandWritten => v1::Form::HandWritten,
            Form::CtlExport => v1::Form::CtlExport,
        },
        per_vhost: facts.per_vhost,
        local_hosts: facts.local_hosts,
        gaps: facts.gaps,
        observations: facts.observations.into_iter().map(observation).collect(),
        remarks: facts.remarks.into_iter().filter_map(remark).collect(),
    }
}

fn vhost(vhost: Vhost) -> v1::Vhost {
    v1::Vhost { default_queue_type: vhost.stated_queue_type().map(|kind| kind.as_str().into()), name: vhost.name }
}

fn user(user: User, verdicts: &Map<&str, Password>) -> v1::User {
    let password = match verdicts.get(user.name.as_str()) {
        None => v1::Password::Fine,
        Some(Password::InClear) => v1::Password::InClear,
        Some(Password::Redacted) => v1::Password::Redacted,
        Some(Password::Unusable(HashFault::NotBase64)) => v1::Password::HashNotBase64,
        Some(Password::Unusable(HashFault::WrongLength)) => v1::Password::HashOfWrongLength,
        Some(Password::Unusable(HashFault::UnknownAlgorithm)) => v1::Password::UnknownAlgorithm,
    };
    v1::User { name: user.name, tags: user.tags, password }
}

fn permission(own: Permission) -> v1::Permission {
    v1::Permission {
        vhost: own.vhost_name().into(),
        user: own.user,
        configure: own.configure,
        write: own.write,
        read: own.read,
    }
}

fn exchange(exchange: ExchangeDefinition, facts: &Facts) -> v1::Exchange {
    v1::Exchange {
        vhost: exchange.vhost_name().into(),
        name: exchange.name,
        kind: exchange.kind.as_str().into(),
        durable: (!facts.is_terse(exchange.origin.place)).then_some(exchange.durable),
        auto_delete: exchange.auto_delete,
        internal: exchange.internal,
        arguments: exchange.arguments,
    }
}

fn queue(queue: QueueDefinition) -> v1::Queue {
    v1::Queue {
        vhost: queue.vhost_name().into(),
        name: queue.name,
        type_field: queue.extra.text("type").map(Into::into),
        durable: Some(queue.durable),
        auto_delete: queue.auto_delete,
        arguments: queue.arguments,
    }
}

fn binding(binding: Binding) -> v1::Binding {
    v1::Binding {
        vhost: binding.vhost_name().into(),
        to_exchange: !binding.is_to_queue(),
        source: binding.source,
        destination: binding.destination,
        routing_key: binding.routing_key,
        arguments: binding.arguments,
    }
}

fn policy(policy: Policy) -> v1::Policy {
    v1::Policy {
        vhost: policy.vhost_name().into(),
        name: policy.name,
        operator: policy.is_operator,
        pattern: policy.pattern,
        apply_to: policy.apply_to.as_str().into(),
        priority: policy.priority,
        definition: policy.definition,
    }
}

fn parameter(parameter: Parameter, uri_keys: &Map<&Subject, &str>) -> v1::Parameter {
    v1::Parameter {
        vhost: parameter.vhost_name().into(),
        password_in: uri_keys.get(&parameter.subject()).map(|&key| key.into()),
        component: parameter.component,
        name: parameter.name,
        value: parameter.value,
    }
}

fn observation(seen: Observation) -> v1::Observation {
    let reported = |applied| match applied {
        AppliedPolicy::Unknown => v1::Reported::Unsaid,
        AppliedPolicy::None => v1::Reported::NoPolicy,
        AppliedPolicy::Named(name) => v1::Reported::Policy(name),
    };
    v1::Observation {
        vhost: seen.vhost.into(),
        name: seen.name.into(),
        is_exchange: seen.is_exchange,
        kind: seen.kind.map(Into::into),
        policy: reported(seen.policy),
        operator_policy: reported(seen.operator_policy),
        members: seen.members,
        online: seen.online,
    }
}

fn remark(Remark { slip, subject, field, .. }: Remark) -> Option<v1::Remark> {
    let effect = match slip.effect() {
        Effect::ImportFails | Effect::Conflict => v1::Effect::ImportFails,
        // The gaps and the placeholders still say what is not known.
        Effect::Unknown => return None,
        Effect::Ignored => v1::Effect::Ignored,
    };
    Some(v1::Remark { effect, message: slip.message(), help: slip.help(), subject, field })
}
