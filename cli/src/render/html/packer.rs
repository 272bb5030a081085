//! Packs objects, routes and findings as JSON for the page. `assets/data.js` unpacks them.

use std::collections::{BTreeSet, HashMap};
use std::hash::Hash;

use lagomorph_analysis::{
    Audit, Evidence, Finding, Graph, GraphEdge, HiddenBy, Hop, RouteKind, Subject, Topology, TopologyError,
};
use serde_json::{Value, json};

use super::explanations::{Explained, Explanations};
use super::shovels::{End, Shovel};
use crate::output::printable;
use crate::render::audit::clusters_of;
use crate::render::{in_cluster, json_table, picture};

/// An explanation's sentences always name this many objects of a list. A longer list is packed whole.
const ALWAYS_NAMED: usize = 3;

/// Stores each item once, and gives out its number.
#[derive(Default)]
struct Table<T> {
    numbers: HashMap<T, usize>,
    items: Vec<T>,
}

impl<T: Clone + Eq + Hash> Table<T> {
    fn number(&mut self, item: T) -> usize {
        *self.numbers.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() - 1
        })
    }
}

/// The objects of a list.
#[derive(Clone, Default, PartialEq, Eq, Hash, serde::Serialize)]
struct Members {
    nodes: BTreeSet<usize>,
    /// The sentences that name those that are not drawn as nodes, such as shovels.
    others: BTreeSet<usize>,
}

/// Turns each object into an array of numbers, which keeps the page of a large estate small.
pub struct Packer<'a> {
    explanations: Explanations<'a>,
    evidence: Evidence<'a>,
    /// Where each queue and exchange of this cluster is among the nodes.
    positions: HashMap<Subject, usize>,
    /// The positions of the two ends of each shovel that the graph leaves out.
    shovel_ends: HashMap<Subject, [usize; 2]>,
    /// The cluster of each node, if clusters are joined.
    homes: Vec<usize>,
    is_joined: bool,
    /// The many queues behind one dead-letter exchange share their list.
    lists: Table<Members>,
    strings: Table<String>,
    /// Each is a pattern, then the names that go between its backticks. Thousands of objects share a few patterns.
    sentences: Table<Vec<usize>>,
}

impl<'a> Packer<'a> {
    pub fn new(topology: &'a Topology, audit: &Audit) -> Self {
        Self {
            explanations: Explanations::new(topology),
            evidence: Evidence::new(topology, audit),
            positions: HashMap::new(),
            shovel_ends: HashMap::new(),
            homes: Vec::new(),
            is_joined: topology.joined_clusters().next().is_some(),
            lists: Table::default(),
            strings: Table::default(),
            sentences: Table::default(),
        }
    }

    pub fn pack(mut self, graph: &Graph, shovels: &[Shovel], audit: &Audit) -> Result<Value, TopologyError> {
        self.positions = graph.nodes.iter().map(|node| node.subject.clone()).zip(0..).collect();
        let mut nodes = Vec::new();
        for node in &graph.nodes {
            nodes.push(if node.exists {
                let explained = self.explanations.of(&node.subject)?;
                self.known_node(explained)
            } else {
                self.absent_node(&node.subject, &node.kind)
            });
        }
        let mut edges: Vec<Value> = graph.edges.iter().map(|edge| self.edge(edge)).collect();

        let mut added = HashMap::new();
        for shovel in shovels {
            let [from, to] = [&shovel.from, &shovel.to].map(|end| {
                let drawn = self.positions.get(&end.subject).filter(|_| end.host.is_none()).copied();
                drawn.unwrap_or_else(|| {
                    *added.entry(end).or_insert_with(|| {
                        nodes.push(self.end_node(end));
                        nodes.len() - 1
                    })
                })
            });
            edges.push(json!([from, to, self.word(RouteKind::Shovel), self.string(&shovel.label)]));
            self.shovel_ends.insert(shovel.subject.clone(), [from, to]);
        }
        let local = added.into_iter().filter(|(end, _)| end.host.is_none());
        self.positions.extend(local.map(|(end, position)| (end.subject.clone(), position)));

        // The large parts are moved in, since `json!` would copy them.
        let mut data = json!({});
        data["nodes"] = nodes.into();
        data["edges"] = edges.into();
        data["findings"] = audit.findings.iter().map(|finding| self.finding(finding)).collect();
        data["hidden"] = audit.hidden.iter().map(|hidden| self.hidden(&hidden.finding, &hidden.by)).collect();
        if self.is_joined {
            data["homes"] = json!(self.homes);
        }
        data["lists"] = json!(self.lists.items);
        data["strings"] = self.strings.items.into();
        data["sentences"] = self.sentences.items.into();
        Ok(data)
    }

    fn string(&mut self, text: &str) -> usize {
        self.strings.number(printable(text))
    }

    /// An enum's variant as JSON spells it.
    fn word(&mut self, variant: impl serde::Serialize) -> usize {
        self.string(json!(variant).as_str().unwrap_or_default())
    }

    fn sentence(&mut self, text: &str) -> usize {
        let mut pattern = Vec::new();
        let mut names = Vec::new();
        for (position, part) in text.split('`').enumerate() {
            let is_between_backticks = position % 2 == 1;
            if is_between_backticks {
                names.push(part);
                pattern.push("");
            } else {
                pattern.push(part);
            }
        }
        let mut numbers = vec![self.string(&pattern.join("`"))];
        numbers.extend(names.into_iter().map(|name| self.string(name)));
        self.sentences.number(numbers)
    }

    /// The fields that every node starts with.
    fn node(&mut self, subject: &Subject, type_name: &str, text: &str) -> Vec<Value> {
        let lines: Vec<usize> = text.lines().map(|line| self.sentence(line)).collect();
        if self.is_joined {
            let home = self.string(subject.cluster.as_deref().unwrap_or_default());
            self.homes.push(home);
        }
        let kind = self.word(subject.kind);
        let vhost = self.string(subject.vhost.as_deref().unwrap_or_default());
        let name = self.string(if subject.name.is_empty() { "(default)" } else { &subject.name });
        vec![kind.into(), vhost.into(), name.into(), self.string(type_name).into(), lines.into()]
    }

    fn known_node(&mut self, Explained { explanation, text, is_cut }: Explained) -> Value {
        let senders = self.long_list(explanation.arrivals.iter().flat_map(|arrival| &arrival.senders));
        let reach = self.long_list(explanation.dead_letters.iter().flat_map(|route| &route.reach));
        let mut node = self.node(&explanation.subject, &explanation.kind, &text);
        node.push(1.into());
        if senders.is_some() || reach.is_some() || is_cut {
            node.push(json!({"senders": senders, "reach": reach, "isCut": is_cut}));
        }
        node.into()
    }

    /// The number of a list, if it is too long for a sentence to name all of its members.
    fn long_list<'s>(&mut self, subjects: impl Iterator<Item = &'s Subject>) -> Option<usize> {
        let mut members = Members::default();
        for subject in subjects {
            match self.positions.get(subject) {
                Some(&position) => members.nodes.insert(position),
                None => members.others.insert(self.sentence(&format!("{subject:#}"))),
            };
        }
        (members.nodes.len() + members.others.len() > ALWAYS_NAMED).then(|| self.lists.number(members))
    }

    fn absent_node(&mut self, subject: &Subject, type_name: &str) -> Value {
        let vhost = subject.vhost.as_deref().unwrap_or_default();
        let heading = printable(&format!(
            "{subject} in vhost `{vhost}`{} is {type_name}",
            in_cluster(subject.cluster.as_deref())
        ));
        let text = format!("{heading}\n\nWhy it is drawn\n  A route names it, and the source does not declare it.");
        let mut node = self.node(subject, type_name, &text);
        node.push(0.into());
        node.into()
    }

    fn end_node(&mut self, End { subject, host }: &End) -> Value {
        let Some(host) = host else {
            return match self.explanations.of(subject) {
                Ok(explained) => self.known_node(explained),
                Err(_) => self.absent_node(subject, "undeclared"),
            };
        };
        let vhost = subject.vhost.as_deref().unwrap_or_default();
        let heading = printable(&format!("{subject} in vhost `{vhost}` on {host}"));
        let (cluster, setting) =
            if self.is_joined { ("one of these clusters", "its `hosts`") } else { ("this cluster", "`local-hosts`") };
        let text = format!(
            "{heading}\n\nWhy it is drawn\n  A shovel names it. Its host is not known to be {cluster}, so it was not checked.\n  \
             If the host is {cluster}, add it to {setting} in `lagomorph.toml`."
        );
        let mut node = self.node(subject, "remote", &text);
        node.extend([0.into(), json!({"host": printable(host)})]);
        node.into()
    }

    fn edge(&mut self, edge: &GraphEdge) -> Value {
        let (from, to) = edge.ends;
        json!([from, to, self.word(edge.route.kind), self.string(&picture::detail(&edge.route))])
    }

    fn hidden(&mut self, finding: &Finding, by: &HiddenBy) -> Value {
        let (by, reasons) = match by {
            HiddenBy::Suppression { reasons } => ("suppression", &reasons[..]),
            HiddenBy::Baseline => ("baseline", &[][..]),
            HiddenBy::Base => ("against", &[][..]),
        };
        let reasons: Vec<usize> = reasons.iter().map(|reason| self.string(reason)).collect();
        json!([self.finding(finding), self.string(by), reasons])
    }

    fn finding(&mut self, finding: &Finding) -> Value {
        let rule = self.string(finding.rule);
        let severity = self.word(finding.severity);
        let message = self.sentence(&finding.message);
        let help = self.sentence(&finding.help);

        let mut nodes = Vec::new();
        let mut others = Vec::new();
        let mut vhosts = BTreeSet::new();
        for subject in &finding.subjects {
            if let Some(&position) = self.positions.get(subject) {
                nodes.push(position);
            } else {
                others.push(self.sentence(&format!("{subject:#}")));
                nodes.extend(self.shovel_ends.get(subject).into_iter().flatten());
            }
            if let Some(vhost) = subject.home() {
                vhosts.insert(self.string(vhost));
            }
        }
        let location = finding.location.as_ref().map(|location| json!([self.string(&location.file), location.line]));

        let headers = finding.witness.as_ref().and_then(|witness| json_table(&witness.headers));
        let headers = self.string(&headers.unwrap_or_default());
        let trace = self.evidence.of(finding).unwrap_or_default();
        let hops: Value = trace.hops.iter().map(|hop| self.hop(hop)).collect();
        let edits = finding.fix.iter().flat_map(|fix| &fix.edits);
        let edits: Vec<usize> = edits.map(|edit| self.sentence(&edit.to_string())).collect();
        let items = Vec::from_iter(finding.items.iter().map(|item| self.sentence(item)));
        let clusters = Vec::from_iter(clusters_of(finding).into_iter().map(|name| self.string(name)));
        json!([
            rule,
            severity,
            message,
            help,
            nodes,
            vhosts,
            location,
            headers,
            hops,
            trace.truncated,
            finding.fingerprint,
            others,
            edits,
            clusters,
            items
        ])
    }

    fn hop(&mut self, hop: &Hop) -> Value {
        // A trace stops at a shovel that leaves the cluster, and the page goes on to its destination.
        let far_end = |to| self.shovel_ends.get(to).map(|[_, destination]| destination);
        let leaves = hop.end == Some(lagomorph_analysis::End::Leaves);
        let node = hop.to.as_ref().and_then(|to| if leaves { far_end(to) } else { self.positions.get(to) }).copied();
        let to = self.sentence(&hop.to.as_ref().map(|to| format!("{to:#}")).unwrap_or_default());
        let because = self.sentence(&hop.because);
        let detail = self.sentence(hop.detail.as_deref().unwrap_or_default());
        json!([hop.parent, node, to, self.word(hop.cause), because, self.word(hop.branch), self.word(hop.end), detail])
    }
}
