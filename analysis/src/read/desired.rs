//! Reads a desired state. Unlike an audit, this forgives nothing: whatever it skipped would be pruned.

use std::collections::BTreeSet;

use lagomorph_core::error::{Position, TopologyError, TopologyErrorKind};
use lagomorph_core::model::{Definitions, Place, Section};
use lagomorph_core::provision::SavedPlan;
use lagomorph_core::provision::variables::{self, Unfilled};

use super::cluster::Cluster;
use super::document::{Document, Kind};
use super::gather::Gatherer;
use super::intake::Manner;
use super::json::Json;
use super::locate::{self, Spot};
use super::resources::Resources;
use super::slips::{require, require_unquoted};
use super::terraform::Moment;
use super::{definitions, duplicates};
use crate::facts::Reading;
use crate::packed::Packing;
use crate::remark::{Effect, Expected, Fault, Remark, Slip};
use crate::source::Source;
use crate::text::{did_you_mean, nearest};

impl Source {
    /// The sources as one set of definitions, for a [plan](lagomorph_core::provision::Plan).
    ///
    /// `${NAME}` in a password, a hash or a URI comes from `variable`. An unset name, a misspelt section or key, and an
    /// entry that lacks a field are errors.
    pub fn definitions(
        sources: &[Self],
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Definitions, TopologyError> {
        let (mut all, sources) = Self::template_and_sources(sources)?;
        let unfilled = variables::fill(&mut all, &variable);
        let Some(first) = unfilled.first() else { return Ok(all) };
        let names = BTreeSet::from_iter(unfilled.iter().filter_map(|own| own.name.as_deref()));
        let message = match Vec::from_iter(names).as_slice() {
            [name] => format!("the variable `{name}` is not set, or is empty"),
            names => format!("the variables `{}` are not set, or are empty", names.join("`, `")),
        };
        let source = &sources[first.place.map_or(0, |place| place.source as usize)];
        let mut error = refusal_at(source, first, message);
        error.kind = TopologyErrorKind::UnsetVariables;
        Err(error)
    }

    /// The same with each `${NAME}` left as it is, for [`Plan::with_variables`](lagomorph_core::provision::Plan::with_variables).
    pub fn template(sources: &[Self]) -> Result<Definitions, TopologyError> {
        Ok(Self::template_and_sources(sources)?.0)
    }

    /// The places in the definitions refer to the sources that come with them.
    fn template_and_sources(sources: &[Self]) -> Result<(Definitions, Vec<Self>), TopologyError> {
        let inspect = |place, entry: &Json<'_>| check_entry(place, entry, Durability::MustBeSaid);
        let mut gathered =
            Gatherer { inspect: &inspect, read: &of_document, moment: Moment::Wanted, packing: Packing::Off }
                .gather(sources.to_vec())?;
        let Cluster { documents, resources, .. } = gathered.take_only_cluster()?;
        if gathered.has_unassigned {
            let message =
                "some objects name no cluster, so they may not be meant for this one; plan their files separately";
            return Err(TopologyError::new(TopologyErrorKind::Validation, message));
        }
        if let Some((unknown, why)) = resources.declared.iter().find_map(|own| Some((own, own.obstacle()?))) {
            let message = format!("{} cannot be planned: {}. {}", unknown.anchor.title(), why.message(), why.help());
            return Err(gathered.sources[unknown.source as usize].error(TopologyErrorKind::Validation, message));
        }
        let mut all = of_resources(resources, &gathered.sources)?;
        let has_several_parts = documents.len() > 1;
        documents.into_iter().for_each(|own| all.append(own));
        if has_several_parts {
            require_agreement(&all, &gathered.sources)?;
        }
        Ok((all, gathered.sources))
    }

    /// The plan that this source holds, or `None` if it is of another kind.
    pub fn saved_plan(&self) -> Result<Option<SavedPlan>, TopologyError> {
        let manner = Manner { source: 0, inspect: &|_, _| None, packing: Packing::On };
        // The search spares a large desired state a second parse.
        if !self.text.contains(SavedPlan::FORMAT.marker) || Document::parse(self, manner)?.kind()? != Kind::SavedPlan {
            return Ok(None);
        }
        SavedPlan::FORMAT.read(&self.text).map(Some).map_err(|error| error.in_input(&self.name))
    }
}

/// What to make of a queue or an exchange without `durable`, which an import and the management API read differently.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Durability {
    MustBeSaid,
    AsInAnImport,
}

/// The definitions of a document that is not packed, and whose entries [`check_entry`] has inspected.
pub(super) fn of_document(mut document: Document<'_>, kind: Kind) -> Result<Definitions, TopologyError> {
    let source = document.source;
    match kind {
        Kind::Listing => {
            let message = "this is not RabbitMQ definitions: a list of queues or exchanges has no bindings or policies; `lagomorph export URL` writes a file that can be planned";
            return Err(source.error(TopologyErrorKind::Definitions, message));
        }
        Kind::Capture | Kind::StoredTopology => {
            let message = "this file cannot be planned or applied, since it is a record of a broker with the passwords taken out; `lagomorph export FILE` makes one that can";
            return Err(source.error(TopologyErrorKind::Validation, message));
        }
        Kind::SavedPlan => return Err(document.is_only_to_be_applied()),
        _ => {}
    }
    duplicates::remove(&mut document.reading);
    let remarks = document.reading.facts.remarks.iter();
    if let Some(remark) = remarks.filter(|remark| !is_harmless(&remark.slip)).chain(&document.objection).next() {
        return Err(refusal(source, remark.place, remark.field.as_deref().as_slice(), in_words(remark)));
    }
    check_sections(&document)?;

    let mut read = document.reading.definitions;
    read.rabbit_version = definitions::version(&read);
    spell_out(&mut read);
    match variables::fill(&mut read, &|_| None).iter().find(|unfilled| unfilled.name.is_none()) {
        // The text around it may be a password, so the message does not quote it.
        Some(malformed) => Err(refusal_at(
            source,
            malformed,
            "a `${` is not followed by a variable's name and `}`; write it as `${NAME}`".into(),
        )),
        None => Ok(read),
    }
}

/// The definitions of resources that are all [known](super::resources::Resource::is_known).
pub(super) fn of_resources(mut resources: Resources, sources: &[Source]) -> Result<Definitions, TopologyError> {
    // Whether what is looked up exists is for the broker to say.
    resources.looked_up.clear();
    let Reading { definitions, facts } = resources.read();
    let Some(remark) = facts.remarks.iter().find(|remark| remark.slip.effect() != Effect::Unknown) else {
        return Ok(definitions);
    };
    let spot = remark.place.map(|place| Spot::new(place, remark.field.as_deref().as_slice()));
    let mut error = TopologyError::new(TopologyErrorKind::Validation, in_words(remark));
    let source_at = |number: usize| sources.get(number).cloned();
    if let Some(Some(at)) = locate::locations(source_at, |place| facts.anchors.get(&place), &[spot.as_ref()]).pop() {
        error = error.in_input(at.file).at(Position { line: at.line, column: at.column });
    }
    Err(error)
}

/// A plan would refuse two files that disagree too, but could not say where they are.
fn require_agreement(all: &Definitions, sources: &[Source]) -> Result<(), TopologyError> {
    let mut reading = Reading { definitions: all.clone(), ..Reading::default() };
    duplicates::remove(&mut reading);
    for Remark { slip, place, .. } in &reading.facts.remarks {
        if let (Slip::DeclaredTwice { subject, differs: true }, Some(place)) = (slip, place) {
            let message = format!(
                "{subject} is declared twice, with different settings: here, and in an earlier file; make them agree, or remove one"
            );
            return Err(refusal(&sources[place.source as usize], Some(*place), &["name"], message));
        }
    }
    Ok(())
}

fn check_sections(document: &Document<'_>) -> Result<(), TopologyError> {
    let root = &document.root;
    for (key, value) in root.members() {
        let is_comment = key.starts_with(['_', '$']) || key.starts_with("x-");
        // A per-vhost export describes its vhost at the top, and repeats the limits among its parameters.
        let is_exported = matches!(&**key, "metadata" | "limits" | "tags") && root.has("rabbit_version");
        let looks_like_a_section = matches!(value, Json::List(_) | Json::Object(_));
        if Section::named(key).is_none() && looks_like_a_section && !is_comment && !is_exported {
            let hint = did_you_mean(key, Section::ALL.map(Section::key));
            let place = Place { source: document.number, section: None, index: 0 };
            return Err(refusal(document.source, Some(place), &[key], format!("there is no section `{key}`. {hint}")));
        }
    }
    Ok(())
}

fn refusal(source: &Source, place: Option<Place>, fields: &[&str], message: String) -> TopologyError {
    let mut error = source.error(TopologyErrorKind::Validation, message.trim_end());
    error.position = place.and_then(|place| locate::position(source, &Spot::new(place, fields)));
    error
}

fn refusal_at(source: &Source, unfilled: &Unfilled, message: String) -> TopologyError {
    refusal(source, unfilled.place, &Vec::from_iter(unfilled.path.iter().map(String::as_str)), message)
}

fn in_words(remark: &Remark) -> String {
    match (&remark.slip, remark.place) {
        (Slip::Unusable { section, fault, .. }, Some(place)) => {
            format!("`{}[{}]` has no usable `{}`. {}", section.key(), place.index, fault.field, remark.slip.help())
        }
        (slip, _) => format!("{}. {}", slip.message(), slip.help()),
    }
}

/// What only an import needs. `apply` sends the defaults itself.
fn is_harmless(slip: &Slip) -> bool {
    let Slip::Unusable { section, fault, misspelt: None } = slip else { return false };
    matches!((section, fault.field), (Section::Users, "tags") | (Section::Parameters, "priority"))
}

/// Finds what the lenient reader would guess at, or leave out.
pub(super) fn check_entry(place: Place, entry: &Json<'_>, durability: Durability) -> Option<Remark> {
    let section = place.section?;
    let remark =
        |slip, field: &str| Some(Remark { slip, subject: None, place: Some(place), field: Some(field.into()) });
    if let Err(fault) = check_fields(section, entry, durability) {
        return remark(Slip::Unusable { section, fault, misspelt: None }, fault.field);
    }
    const VHOST_KEYS: [&str; 6] = ["name", "description", "tags", "default_queue_type", "metadata", "limits"];
    if section == Section::Vhosts {
        for key in entry.keys().chain(entry.at("metadata").keys()).filter(|key| !VHOST_KEYS.contains(key)) {
            if let Some(meant) = nearest(key, VHOST_KEYS) {
                return remark(Slip::MisspeltKey { section, key: key.into(), meant }, key);
            }
        }
    }
    None
}

fn check_fields(section: Section, entry: &Json<'_>, durability: Durability) -> Result<(), Fault> {
    let require_text = |key| require(entry.text(key).is_some(), Expected::Text.at(key));
    let allow_text = |key| if entry.at(key).is_null() { Ok(()) } else { require_text(key) };
    let allow_object =
        |key| require(entry.at(key).is_blank() || matches!(entry.at(key), Json::Object(_)), Expected::Object.at(key));
    let check_tags = || {
        let tags = entry.at("tags");
        let is_list = matches!(tags, Json::List(items) if items.iter().all(|tag| tag.as_text().is_some()));
        require(is_list || tags.is_null() || tags.as_text().is_some(), Expected::List.at("tags"))
    };
    allow_text("vhost")?;
    match section {
        Section::Queues | Section::Exchanges => {
            require(entry.has("durable") || durability == Durability::AsInAnImport, Expected::Flag.at("durable"))?;
            ["durable", "auto_delete", "internal"].into_iter().try_for_each(|key| require_unquoted(entry, key))
        }
        Section::Vhosts => {
            check_tags()?;
            ["description", "default_queue_type"].into_iter().try_for_each(allow_text)?;
            ["metadata", "limits"].into_iter().try_for_each(allow_object)
        }
        Section::Users => {
            check_tags()?;
            ["password", "password_hash", "hashing_algorithm"].into_iter().try_for_each(allow_text)?;
            allow_object("limits")
        }
        Section::TopicPermissions => ["exchange", "write", "read"].into_iter().try_for_each(require_text),
        Section::GlobalParameters => require(entry.has("value"), Expected::Object.at("value")),
        Section::Parameters => {
            let priority = entry.at("value").get("priority");
            require(priority.is_none_or(|priority| matches!(priority, Json::Number(_))), Expected::Number.at("value"))
        }
        Section::Permissions | Section::Bindings | Section::Policies => Ok(()),
    }
}

/// Writes into each object what the file says only once, or in a place that the broker ignores.
fn spell_out(definitions: &mut Definitions) {
    if let Some(exported) = definitions.exported_vhost().map(str::to_owned) {
        for vhost in definitions.placements().filter_map(|placement| placement.vhost) {
            vhost.get_or_insert_with(|| exported.clone());
        }
    }
    for queue in &mut definitions.queues {
        // The broker ignores a type beside the arguments, and would make a classic queue.
        if let Some(kind @ ("quorum" | "stream")) = queue.extra.text("type")
            && !queue.arguments.contains_key("x-queue-type")
        {
            queue.arguments.set("x-queue-type", kind);
        }
    }
}
