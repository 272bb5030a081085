//! The facts that a rule reports, and how they name the objects and the field at fault.

use lagomorph_core::error::Position;
use lagomorph_core::model::{Place, Subject};
use lagomorph_core::rules::PolicyId;
use lagomorph_core::rules::validity::Field;

use super::context::Context;
use super::finding::Severity;
use super::next_step::NextStep;
use crate::fix::Fix;
use crate::read::locate::Spot;
use crate::settings::Key;
use crate::topology::{BindingId, Node, Shovel, Side, Topology, UpstreamId};
use crate::trace::Publish;

/// One fault, as the facts that a rule found. Each method is called only if the audit needs its answer.
pub(super) trait Violation {
    /// How bad it is, unless the gate gives the rule another level.
    fn severity(&self) -> Severity {
        Severity::Warning
    }

    /// Names the objects involved and the field to look at. The finding's fingerprint is made from these.
    fn blame(&self, cx: &Context<'_>, blame: &mut Blame<'_>);

    /// What happens, and to which messages. It starts in lower case and has no full stop.
    fn message(&self, cx: &Context<'_>) -> String;

    /// All that the message only counts, unless that is among the subjects.
    fn items(&self, _: &Context<'_>) -> Vec<String> {
        Vec::new()
    }

    /// How to mend it where there is no [`fix`](Self::fix), in whole sentences.
    fn help(&self, cx: &Context<'_>) -> String;

    /// The change that mends it, where one is clear and can do no harm.
    fn fix(&self, _: &Context<'_>) -> Option<Fix> {
        None
    }

    /// The help where there is a fix. It includes the fix's own sentence.
    fn help_with_fix(&self, _: &Context<'_>, fix: &Fix) -> String {
        fix.to_string()
    }

    /// What somebody who is on call should do next.
    fn next_steps(&self) -> Vec<NextStep> {
        Vec::new()
    }

    /// A message whose trace shows the fault.
    fn witness(&self, _: &Context<'_>) -> Option<Publish> {
        None
    }
}

/// The subjects of a finding, and its place. Of several places, the first that a source has counts.
pub(super) struct Blame<'a> {
    topology: &'a Topology,
    pub subjects: Vec<Subject>,
    pub spot: Option<Spot>,
    pub gate_position: Option<Position>,
    /// What tells it apart from another finding of its rule about the same objects.
    pub aspect: String,
}

impl<'a> Blame<'a> {
    pub fn new(topology: &'a Topology) -> Self {
        Self { topology, subjects: Vec::new(), spot: None, gate_position: None, aspect: String::new() }
    }

    pub fn about(&mut self, subjects: impl IntoIterator<Item = Subject>) -> &mut Self {
        self.subjects.extend(subjects);
        self
    }

    pub fn about_nodes(&mut self, nodes: impl IntoIterator<Item = Node>) -> &mut Self {
        let topology = self.topology;
        self.about(nodes.into_iter().map(|node| topology.subject(node)))
    }

    /// Points at a field of an entry, given as the path to it.
    pub fn at(&mut self, place: Option<Place>, fields: &[&str]) -> &mut Self {
        // A stored topology has no places, and must still give the fingerprints of its source.
        if self.aspect.is_empty() {
            self.aspect = fields.last().copied().unwrap_or_default().to_owned();
        }
        if let (None, Some(place)) = (&self.spot, place) {
            self.spot = Some(Spot::new(place, fields));
        }
        self
    }

    pub fn at_node(&mut self, node: Node, fields: &[&str]) -> &mut Self {
        let place = match node {
            Node::Queue(id) => self.topology[id].entry.origin.place,
            Node::Exchange(id) => self.topology[id].entry.origin.place,
        };
        self.at(place, fields)
    }

    pub fn at_binding(&mut self, binding: BindingId, fields: &[&str]) -> &mut Self {
        self.at(self.topology[binding].place, fields)
    }

    /// Points at a field of a policy, and names the policy.
    pub fn at_policy(&mut self, policy: PolicyId, fields: &[&str]) -> &mut Self {
        let policy = &self.topology.declared.policies[policy];
        // An operator policy is wrapped in a parameter.
        let wrapper: &[&str] = if policy.is_operator { &["value"] } else { &[] };
        self.about([policy.subject()]).at(policy.origin.place, &[wrapper, fields].concat())
    }

    /// Points at whatever gives an object a setting, and names it if it is a policy.
    pub fn at_setting(&mut self, node: Node, key: &Key) -> &mut Self {
        let settings = match node {
            Node::Queue(id) => self.topology.queue_settings(&self.topology[id]),
            Node::Exchange(id) => self.topology.exchange_settings(&self.topology[id]),
        };
        match settings.resolve(key).offer().and_then(|offer| offer.by) {
            Some(policy) => self.at_policy(policy, &["definition", key.name()]),
            None => self.at_node(node, &["arguments", key.argument]),
        }
    }

    /// Points at a setting of one side of a shovel, and names the shovel.
    pub fn at_shovel(&mut self, shovel: &Shovel, side: Side, setting: &str) -> &mut Self {
        let is_in_address = shovel.end(side).is_amqp10() && setting == "exchange";
        let setting = if is_in_address { "address" } else { setting };
        self.about([shovel.entry.subject()]).at(shovel.entry.origin.place, &["value", &side.key(setting)])
    }

    /// Points at a setting of a federation upstream, and names the upstream.
    pub fn at_upstream(&mut self, upstream: UpstreamId, setting: &str) -> &mut Self {
        let entry = self.topology.federation.upstreams[upstream].entry();
        self.about([entry.subject()]).at(entry.origin.place, &["value", setting])
    }

    /// Points at a contract or a suppression in the gate's file.
    pub fn in_gate(&mut self, position: Position, entry: &impl ToString) -> &mut Self {
        self.gate_position = Some(position);
        self.aspect = entry.to_string();
        self
    }
}

/// The path to a flaw's field, in an entry that keeps its settings under this key.
pub(super) fn path<'a>(field: &'a Field, settings: &'a str) -> Vec<&'a str> {
    match field {
        Field::Own(name) => vec![name],
        Field::Setting(key) => vec![settings, key],
    }
}
