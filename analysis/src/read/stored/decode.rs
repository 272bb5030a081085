//! From a stored topology to the model.

use lagomorph_core::model::{
    AppliedPolicy, ApplyTo, Binding, ExchangeDefinition, ExchangeType, Origin, Parameter, Permission, Place, Policy,
    QueueDefinition, QueueType, Section, User, Vhost,
};
use lagomorph_core::rules::password::HashFault;

use super::v1;
use crate::facts::{Facts, Form, JudgedPassword, Observation, Password, PasswordInUri, Reading};
use crate::remark::{Effect, Remark, Slip};

/// Stands for the place of each exchange that was written without `durable`, which is all that was stored about it.
const TERSE: Place = Place { source: u32::MAX, section: Some(Section::Exchanges), index: 0 };

pub(super) fn topology(stored: v1::Topology) -> Reading {
    let facts = Facts {
        label: stored.label,
        cluster_id: stored.cluster_id,
        cluster_name: stored.cluster_name,
        form: match stored.form {
            v1::Form::Capture => Form::Capture,
            v1::Form::Export => Form::Export,
            v1::Form::HandWritten => Form::HandWritten,
            v1::Form::CtlExport => Form::CtlExport,
        },
        per_vhost: stored.per_vhost,
        local_hosts: stored.local_hosts,
        gaps: stored.gaps,
        observations: stored.observations.into_iter().map(observation).collect(),
        remarks: stored.remarks.into_iter().map(remark).collect(),
        terse_entries: vec![TERSE],
        ..Facts::default()
    };
    let mut reading = Reading { facts, ..Reading::default() };
    let definitions = &mut reading.definitions;
    definitions.rabbit_version = stored.version;
    definitions.vhosts = stored.vhosts.into_iter().map(vhost).collect();
    definitions.permissions = stored.permissions.into_iter().map(permission).collect();
    definitions.exchanges = stored.exchanges.into_iter().map(exchange).collect();
    definitions.queues = stored.queues.into_iter().map(queue).collect();
    definitions.bindings = stored.bindings.into_iter().map(binding).collect();
    for user in stored.users {
        add_user(&mut reading, user);
    }
    for policy in stored.policies {
        add_policy(&mut reading, policy);
    }
    for parameter in stored.parameters {
        add_parameter(&mut reading, parameter);
    }
    reading
}

fn vhost(stored: v1::Vhost) -> Vhost {
    let mut vhost = Vhost::new(stored.name);
    vhost.default_queue_type = stored.default_queue_type.as_deref().and_then(QueueType::stated);
    vhost
}

fn permission(stored: v1::Permission) -> Permission {
    let mut permission = Permission::new(stored.user).configure(stored.configure).write(stored.write).read(stored.read);
    permission.vhost = Some(stored.vhost);
    permission
}

fn exchange(stored: v1::Exchange) -> ExchangeDefinition {
    let mut exchange = ExchangeDefinition::new(stored.name, ExchangeType::named(&stored.kind));
    exchange.vhost = Some(stored.vhost);
    exchange.auto_delete = stored.auto_delete;
    exchange.internal = stored.internal;
    exchange.arguments = stored.arguments;
    match stored.durable {
        Some(durable) => exchange.durable = durable,
        None => exchange.origin = Origin::at(TERSE),
    }
    exchange
}

fn queue(stored: v1::Queue) -> QueueDefinition {
    let mut queue = QueueDefinition::new(stored.name);
    queue.vhost = Some(stored.vhost);
    queue.durable = stored.durable.unwrap_or(true);
    queue.auto_delete = stored.auto_delete;
    queue.arguments = stored.arguments;
    if let Some(kind) = stored.type_field {
        queue.extra.set("type", kind);
    }
    queue
}

fn binding(stored: v1::Binding) -> Binding {
    let ends = if stored.to_exchange { Binding::to_exchange } else { Binding::to_queue };
    let mut binding = ends(stored.source, stored.destination).routing_key(stored.routing_key);
    binding.vhost = Some(stored.vhost);
    binding.arguments = stored.arguments;
    binding
}

fn add_user(reading: &mut Reading, stored: v1::User) {
    let verdict = match stored.password {
        v1::Password::Fine => None,
        v1::Password::InClear => Some(Password::InClear),
        v1::Password::Redacted => Some(Password::Redacted),
        v1::Password::HashNotBase64 => Some(Password::Unusable(HashFault::NotBase64)),
        v1::Password::HashOfWrongLength => Some(Password::Unusable(HashFault::WrongLength)),
        v1::Password::UnknownAlgorithm => Some(Password::Unusable(HashFault::UnknownAlgorithm)),
    };
    if let Some(verdict) = verdict {
        reading.facts.passwords.push(JudgedPassword { user: stored.name.clone(), verdict, place: None });
    }
    let mut user = User::new(stored.name, []);
    user.tags = stored.tags;
    reading.definitions.users.push(user);
}

fn add_policy(reading: &mut Reading, stored: v1::Policy) {
    let mut policy = Policy::new(stored.name, stored.pattern).apply_to(ApplyTo::named(&stored.apply_to));
    policy.vhost = Some(stored.vhost);
    policy.priority = stored.priority;
    policy.definition = stored.definition;
    if stored.operator {
        reading.definitions.parameters.push(Parameter::of_operator_policy(&policy));
    } else {
        reading.definitions.policies.push(policy);
    }
}

fn add_parameter(reading: &mut Reading, stored: v1::Parameter) {
    let mut parameter = Parameter::new(stored.component, stored.name, stored.value);
    parameter.vhost = Some(stored.vhost);
    if let Some(key) = stored.password_in {
        reading.facts.passwords_in_uris.push(PasswordInUri { parameter: parameter.subject(), key, place: None });
    }
    reading.definitions.parameters.push(parameter);
}

fn observation(stored: v1::Observation) -> Observation {
    let applied = |reported| match reported {
        v1::Reported::Unsaid => AppliedPolicy::Unknown,
        v1::Reported::NoPolicy => AppliedPolicy::None,
        v1::Reported::Policy(name) => AppliedPolicy::Named(name),
    };
    Observation {
        vhost: stored.vhost.into(),
        name: stored.name.into(),
        is_exchange: stored.is_exchange,
        kind: stored.kind.map(Into::into),
        policy: applied(stored.policy),
        operator_policy: applied(stored.operator_policy),
        members: stored.members,
        online: stored.online,
    }
}

fn remark(stored: v1::Remark) -> Remark {
    let effect = match stored.effect {
        v1::Effect::ImportFails => Effect::ImportFails,
        v1::Effect::Ignored => Effect::Ignored,
    };
    let slip = Slip::Recorded { effect, message: stored.message, help: stored.help };
    Remark { slip, subject: stored.subject, place: None, field: stored.field }
}
