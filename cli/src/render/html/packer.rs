//! Packs objects, routes and findings as numbers for the page. `assets/data.js` unpacks them.

use std::collections::BTreeSet;

use foldhash::HashMap;
use lagomorph_analysis::{
    Audit, Evidence, Finding, Graph, GraphNode, HiddenBy, Hop, RouteKind, Subject, Topology, TopologyError, Trace,
};
use serde_json::json;

use super::explanations::{Explained, Explanations};
use super::rows::{FindingRow, HiddenRow, HopRow, Members, NodeRow};
use super::shovels::{End, Shovel};
use super::texts::{Table, Texts};
use crate::output::printable;
use crate::render::audit::clusters_of;
use crate::render::{in_cluster, json_table, picture};
use crate::threads;

/// An explanation's sentences always name this many objects of a list. A longer list is packed whole.
const ALWAYS_NAMED: usize = 3;

/// Each object as a row of numbers, which keeps the page of a large estate small.
#[derive(Default)]
pub struct Packed {
    pub nodes: Vec<NodeRow>,
    /// The positions of the two ends, the kind and the label.
    pub edges: Vec<[usize; 4]>,
    pub findings: Vec<FindingRow>,
    pub hidden: Vec<HiddenRow>,
    /// The cluster of each node, if clusters are joined.
    pub homes: Option<Vec<usize>>,
    /// The many queues behind one dead-letter exchange share their list.
    pub lists: Table<Members>,
    pub texts: Texts,
}

pub fn pack(topology: &Topology, graph: &Graph, shovels: &[Shovel], audit: &Audit) -> Result<Packed, TopologyError> {
    let mut packer = Packer {
        packed: Packed { homes: topology.joined_clusters().next().map(|_| Vec::new()), ..Packed::default() },
        positions: graph.nodes.iter().map(|node| &node.subject).zip(0..).collect(),
        shovel_ends: HashMap::default(),
    };
    let mut explanations = Explanations::new(topology);
    packer.add_graph(graph, &mut explanations)?;
    packer.add_shovels(shovels, &mut explanations);
    packer.add_findings(audit, &Evidence::new(topology, audit))?;
    Ok(packer.packed)
}

struct Packer<'a> {
    packed: Packed,
    /// Where each queue and exchange of this cluster is among the nodes.
    positions: HashMap<&'a Subject, usize>,
    /// The positions of the two ends of each shovel that the graph leaves out.
    shovel_ends: HashMap<&'a Subject, [usize; 2]>,
}

impl<'a> Packer<'a> {
    fn add_graph(&mut self, graph: &Graph, explanations: &mut Explanations<'_>) -> Result<(), TopologyError> {
        let explained = graph.nodes.iter().map(|node| (node, node.exists.then(|| explanations.of(&node.subject))));
        threads::ahead(explained, |(GraphNode { subject, kind, .. }, explained)| {
            let node = match explained {
                Some(explained) => self.known_node(explained?),
                None => self.absent_node(subject, kind),
            };
            self.packed.nodes.push(node);
            Ok::<_, TopologyError>(())
        })?;
        for edge in &graph.edges {
            self.add_edge(edge.ends.into(), edge.route.kind, &picture::detail(&edge.route));
        }
        Ok(())
    }

    fn add_shovels(&mut self, shovels: &'a [Shovel], explanations: &mut Explanations<'_>) {
        let mut added = HashMap::default();
        for shovel in shovels {
            let ends = [&shovel.from, &shovel.to].map(|end| {
                let drawn = self.positions.get(&end.subject).filter(|_| end.host.is_none()).copied();
                drawn.unwrap_or_else(|| {
                    *added.entry(end).or_insert_with(|| {
                        let node = self.end_node(end, explanations);
                        self.packed.nodes.push(node);
                        self.packed.nodes.len() - 1
                    })
                })
            });
            self.add_edge(ends, RouteKind::Shovel, &shovel.label);
            self.shovel_ends.insert(&shovel.subject, ends);
        }
        let local = added.into_iter().filter(|(end, _)| end.host.is_none());
        self.positions.extend(local.map(|(end, position)| (&end.subject, position)));
    }

    fn add_edge(&mut self, [from, to]: [usize; 2], kind: RouteKind, label: &str) {
        let Packed { edges, texts, .. } = &mut self.packed;
        edges.push([from, to, texts.word(kind), texts.string(label)]);
    }

    fn add_findings(&mut self, audit: &Audit, evidence: &Evidence<'_>) -> Result<(), TopologyError> {
        let listed = audit.findings.iter().map(|finding| (finding, None));
        let hidden = audit.hidden.iter().map(|hidden| (&hidden.finding, Some(&hidden.by)));
        let traced = listed.chain(hidden).map(|(finding, by)| (finding, by, evidence.of(finding).unwrap_or_default()));
        threads::ahead(traced, |(finding, hidden_by, trace)| {
            if let Some(by) = hidden_by {
                let row = self.hidden(finding, &trace, by);
                self.packed.hidden.push(row);
            } else {
                let row = self.finding(finding, &trace);
                self.packed.findings.push(row);
            }
            Ok(())
        })
    }

    /// A node that does not exist, until the caller says otherwise.
    fn node(&mut self, subject: &Subject, type_name: &str, text: &str) -> NodeRow {
        let Packed { texts, homes, .. } = &mut self.packed;
        let lines = text.lines().map(|line| texts.sentence(line)).collect();
        if let Some(homes) = homes {
            homes.push(texts.string(subject.cluster.as_deref().unwrap_or_default()));
        }
        NodeRow {
            kind: texts.word(subject.kind),
            vhost: texts.string(subject.vhost.as_deref().unwrap_or_default()),
            name: texts.string(if subject.name.is_empty() { "(default)" } else { &subject.name }),
            type_name: texts.string(type_name),
            lines,
            exists: false,
            extras: None,
        }
    }

    fn known_node(&mut self, Explained { explanation, text, is_cut }: Explained) -> NodeRow {
        let senders = self.long_list(explanation.arrivals.iter().flat_map(|arrival| &arrival.senders));
        let reach = self.long_list(explanation.dead_letters.iter().flat_map(|route| &route.reach));
        let has_extras = senders.is_some() || reach.is_some() || is_cut;
        let extras = has_extras.then(|| json!({"senders": senders, "reach": reach, "isCut": is_cut}));
        NodeRow { exists: true, extras, ..self.node(&explanation.subject, &explanation.kind, &text) }
    }

    /// The number of a list, if it is too long for a sentence to name all of its members.
    fn long_list<'s>(&mut self, subjects: impl Iterator<Item = &'s Subject>) -> Option<usize> {
        let mut members = Members::default();
        for subject in subjects {
            match self.positions.get(subject) {
                Some(&position) => members.nodes.insert(position),
                None => members.others.insert(self.packed.texts.sentence(&format!("{subject:#}"))),
            };
        }
        (members.nodes.len() + members.others.len() > ALWAYS_NAMED).then(|| self.packed.lists.number(&members))
    }

    fn absent_node(&mut self, subject: &Subject, type_name: &str) -> NodeRow {
        let vhost = subject.vhost.as_deref().unwrap_or_default();
        let heading = printable(&format!(
            "{subject} in vhost `{vhost}`{} is {type_name}",
            in_cluster(subject.cluster.as_deref())
        ));
        let text = format!("{heading}\n\nWhy it is drawn\n  A route names it, and the source does not declare it.");
        self.node(subject, type_name, &text)
    }

    fn end_node(&mut self, End { subject, host }: &End, explanations: &mut Explanations<'_>) -> NodeRow {
        let Some(host) = host else {
            return match explanations.of(subject) {
                Ok(explained) => self.known_node(explained),
                Err(_) => self.absent_node(subject, "undeclared"),
            };
        };
        let vhost = subject.vhost.as_deref().unwrap_or_default();
        let heading = printable(&format!("{subject} in vhost `{vhost}` on {host}"));
        let is_joined = self.packed.homes.is_some();
        let (cluster, setting) =
            if is_joined { ("one of these clusters", "its `hosts`") } else { ("this cluster", "`local-hosts`") };
        let text = format!(
            "{heading}\n\nWhy it is drawn\n  A shovel names it. Its host is not known to be {cluster}, so it was not checked.\n  \
             If the host is {cluster}, add it to {setting} in `lagomorph.toml`."
        );
        NodeRow { extras: Some(json!({"host": printable(host)})), ..self.node(subject, "remote", &text) }
    }

    fn hidden(&mut self, finding: &Finding, trace: &Trace, by: &HiddenBy) -> HiddenRow {
        let (by, reasons) = match by {
            HiddenBy::Suppression { reasons } => ("suppression", &reasons[..]),
            HiddenBy::Baseline => ("baseline", &[][..]),
            HiddenBy::Base => ("against", &[][..]),
        };
        let reasons = reasons.iter().map(|reason| self.packed.texts.string(reason)).collect();
        HiddenRow { finding: self.finding(finding, trace), by: self.packed.texts.string(by), reasons }
    }

    fn finding(&mut self, finding: &Finding, trace: &Trace) -> FindingRow {
        let texts = &mut self.packed.texts;
        let rule = texts.string(finding.rule);
        let severity = texts.word(finding.severity);
        let message = texts.sentence(&finding.message);
        let help = texts.sentence(&finding.help);

        let mut nodes = Vec::new();
        let mut others = Vec::new();
        let mut vhosts = BTreeSet::new();
        for subject in &finding.subjects {
            if let Some(&position) = self.positions.get(subject) {
                nodes.push(position);
            } else {
                others.push(texts.sentence(&format!("{subject:#}")));
                nodes.extend(self.shovel_ends.get(subject).into_iter().flatten());
            }
            if let Some(vhost) = subject.home() {
                vhosts.insert(texts.string(vhost));
            }
        }
        let location = finding.location.as_ref().map(|location| [texts.string(&location.file), location.line]);

        let headers = finding.witness.as_ref().and_then(|witness| json_table(&witness.headers));
        let headers = texts.string(&headers.unwrap_or_default());
        let hops = trace.hops.iter().map(|hop| self.hop(hop)).collect();
        let texts = &mut self.packed.texts;
        let edits = finding.fix.iter().flat_map(|fix| &fix.edits);
        FindingRow {
            rule,
            severity,
            message,
            help,
            nodes,
            vhosts,
            location,
            headers,
            hops,
            is_cut: trace.truncated,
            fingerprint: finding.fingerprint.clone(),
            others,
            edits: edits.map(|edit| texts.sentence(&edit.to_string())).collect(),
            items: finding.items.iter().map(|item| texts.sentence(item)).collect(),
            clusters: clusters_of(finding).into_iter().map(|name| texts.string(name)).collect(),
        }
    }

    fn hop(&mut self, hop: &Hop) -> HopRow {
        // A trace stops at a shovel that leaves the cluster, and the page goes on to its destination.
        let far_end = |to| self.shovel_ends.get(to).map(|[_, destination]| destination);
        let leaves = hop.end == Some(lagomorph_analysis::End::Leaves);
        let node = hop.to.as_ref().and_then(|to| if leaves { far_end(to) } else { self.positions.get(to) }).copied();
        let texts = &mut self.packed.texts;
        HopRow {
            parent: hop.parent,
            node,
            to: texts.sentence(&hop.to.as_ref().map(|to| format!("{to:#}")).unwrap_or_default()),
            because: texts.sentence(&hop.because),
            detail: texts.sentence(hop.detail.as_deref().unwrap_or_default()),
            cause: texts.word(hop.cause),
            branch: texts.word(hop.branch),
            end: texts.word(hop.end),
        }
    }
}
