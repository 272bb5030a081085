//! What the sources tell that the model has no place for: who wrote them, what they lack, and what a broker reported.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;

use lagomorph_core::migrate::Unfinished;
use lagomorph_core::model::{AppliedPolicy, ClusterName, Definitions, Gap, Place, Subject};
use lagomorph_core::rules::password::HashFault;

use crate::dialect::{Anchor, Dialect};
use crate::packed::PackedBindings;
use crate::remark::Remark;
use crate::text::{Name, Set};

/// All that was read from some sources.
#[derive(Debug, Clone, Default)]
pub(crate) struct Reading {
    pub definitions: Definitions,
    pub facts: Facts,
}

/// A reading, and the bindings that are packed beside it.
#[derive(Debug)]
pub(crate) struct Contents {
    pub reading: Reading,
    pub packed: PackedBindings,
}

impl From<Reading> for Contents {
    fn from(reading: Reading) -> Self {
        Self { reading, packed: PackedBindings::default() }
    }
}

impl Reading {
    /// Puts everything in a cluster, or in none, whose sources come after so many others.
    pub fn move_to(&mut self, cluster: Option<&ClusterName>, earlier_sources: u32) {
        // The places of a stored topology are in no source, and so have the last number that there is.
        let moved = |place: Place| Place { source: place.source.saturating_add(earlier_sources), ..place };
        let facts = &mut self.facts;
        let of_entries = self.definitions.placements().map(|placement| placement.origin);
        for origin in of_entries.chain(facts.migrations.iter_mut().map(|migration| &mut migration.origin)) {
            origin.cluster = cluster.cloned();
            origin.place = origin.place.map(moved);
        }
        for gap in &mut facts.gaps {
            gap.cluster = cluster.map(|name| name.to_string());
        }
        let places = (facts.remarks.iter_mut().map(|remark| &mut remark.place))
            .chain(facts.passwords.iter_mut().map(|password| &mut password.place))
            .chain(facts.passwords_in_uris.iter_mut().map(|password| &mut password.place));
        for place in places.flatten().chain(&mut facts.terse_entries) {
            *place = moved(*place);
        }
        facts.hand_written_parameters = facts.hand_written_parameters.iter().map(|place| place.map(moved)).collect();
        facts.anchors =
            mem::take(&mut facts.anchors).into_iter().map(|(place, anchor)| (moved(place), anchor)).collect();
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Facts {
    pub label: Option<String>,
    pub cluster_id: Option<String>,
    pub cluster_name: Option<String>,
    pub form: Form,
    /// Whether the sources cover single vhosts, so that others may exist unseen.
    pub per_vhost: bool,
    /// The hosts in URIs that are known to be this cluster.
    pub local_hosts: Vec<String>,
    pub gaps: Vec<Gap>,
    pub observations: Vec<Observation>,
    pub remarks: Vec<Remark>,
    /// The definitions are as they were before these began.
    pub migrations: Vec<Unfinished>,
    /// All that is kept of the users' secrets. A user whose secret is sound is not here.
    pub passwords: Vec<JudgedPassword>,
    /// The places of the parameters that a person wrote, among sources of which others may be exports.
    pub hand_written_parameters: BTreeSet<Option<Place>>,
    pub passwords_in_uris: Vec<PasswordInUri>,
    /// In order, the exchanges that were written without `durable` and the bindings without `routing_key`.
    pub terse_entries: Vec<Place>,
    /// The resource that each entry was made from, if it was made from one.
    pub anchors: BTreeMap<Place, Anchor>,
    /// What a Terraform plan deletes and makes again, on its way to this.
    pub replacements: Vec<Replacement>,
    /// What the sources were laid on top of, if they are only a part.
    pub base: Option<Arc<Base>>,
}

/// A topology as it was before a part was laid on top of it.
#[derive(Debug)]
pub(crate) struct Base {
    pub alone: Reading,
    /// The objects of the part.
    pub part: Set<Subject>,
}

#[derive(Debug, Clone)]
pub(crate) struct Replacement {
    pub subject: Subject,
    pub address: String,
    /// The addresses of the resources that go with it, and that the plan does not make again.
    pub not_made_again: Vec<String>,
}

impl Facts {
    /// That of the resources, if there are any.
    pub fn dialect(&self) -> Option<Dialect> {
        self.anchors.values().next().map(Anchor::dialect)
    }

    pub fn anchor(&self, place: Option<Place>) -> Option<&Anchor> {
        self.anchors.get(&place?)
    }

    /// Whether an exchange leaves out `durable`, or a binding its `routing_key`, which older brokers need.
    pub fn is_terse(&self, place: Option<Place>) -> bool {
        place.is_some_and(|place| self.terse_entries.binary_search(&place).is_ok())
    }
}

/// Who wrote the sources. Among several, the latest variant counts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Form {
    #[default]
    Capture,
    Export,
    HandWritten,
    /// It omits internal exchanges and exclusive queues, and keeps their bindings.
    CtlExport,
}

/// What a broker said about a queue or an exchange.
#[derive(Debug, Clone, Default)]
pub(crate) struct Observation {
    pub vhost: Name,
    pub name: Name,
    pub is_exchange: bool,
    pub kind: Option<Name>,
    pub policy: AppliedPolicy,
    pub operator_policy: AppliedPolicy,
    pub members: Option<usize>,
    pub online: Option<usize>,
}

/// Which object an observation is of.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Observed<'a> {
    pub vhost: &'a str,
    pub name: &'a str,
    pub is_exchange: bool,
}

impl Observation {
    pub fn key(&self) -> Observed<'_> {
        Observed { vhost: &self.vhost, name: &self.name, is_exchange: self.is_exchange }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct JudgedPassword {
    pub user: String,
    pub verdict: Password,
    pub place: Option<Place>,
}

/// What is wrong with a user's password or hash.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Password {
    InClear,
    Redacted,
    Unusable(HashFault),
}

/// A password that a hand-written file gave in the URI of a shovel or an upstream.
#[derive(Debug, Clone)]
pub(crate) struct PasswordInUri {
    pub parameter: Subject,
    /// The setting that holds the URI.
    pub key: String,
    pub place: Option<Place>,
}
