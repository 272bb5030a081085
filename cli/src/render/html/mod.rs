//! The report: one page that holds its script, its styles and the results.

mod explanations;
mod packer;
mod rows;
mod shovels;
mod texts;

use std::io;

use lagomorph_analysis::{Audit, Topology, TopologyError};
use serde::Serialize;
use serde_json::ser::Formatter;
use serde_json::{Value, json};

use self::packer::Packed;
use self::rows::Data;
use super::gaps;
use crate::output::printable;

const PAGE: &str = include_str!("../../../assets/page.html");
const STYLES: &str = concat!(
    include_str!("../../../assets/page.css"),
    include_str!("../../../assets/graph.css"),
    include_str!("../../../assets/media.css")
);
const LAYOUT: &str = concat!(
    "/* dagre\n",
    include_str!("../../../assets/dagre/LICENSE"),
    "*/\n",
    include_str!("../../../assets/dagre/dagre.min.js")
);
const SCRIPT: &str = concat!(
    include_str!("../../../assets/data.js"),
    include_str!("../../../assets/witness.js"),
    include_str!("../../../assets/address.js"),
    include_str!("../../../assets/dom.js"),
    include_str!("../../../assets/scene.js"),
    include_str!("../../../assets/camera.js"),
    include_str!("../../../assets/graph.js"),
    include_str!("../../../assets/details.js"),
    include_str!("../../../assets/summary.js"),
    include_str!("../../../assets/search.js"),
    include_str!("../../../assets/list.js"),
    include_str!("../../../assets/main.js"),
);

/// What a report is about.
pub struct Scope<'a> {
    pub title: &'a str,
    /// The only vhost that was audited.
    pub vhost: Option<&'a str>,
    /// The hosts that are this cluster, when a shovel names them.
    pub local_hosts: &'a [String],
}

pub fn page(scope: &Scope<'_>, topology: &Topology, audit: &Audit) -> Result<Vec<u8>, TopologyError> {
    let graph = topology.graph(scope.vhost);
    let shovels = shovels::undrawn(topology, &graph, scope.vhost, scope.local_hosts);
    let vhosts = topology.vhosts().filter(|&name| scope.vhost.is_none_or(|only| only == name));
    let Packed { nodes, edges, findings, hidden, homes, lists, texts } =
        packer::pack(topology, &graph, &shovels, audit)?;
    let is_joined = homes.is_some();
    let cluster = |name| json!({"name": name, "version": topology.version_of(name).map(|version| version.to_string())});
    let data = Data {
        caveats: caveats(topology, audit, scope.vhost),
        clusters: is_joined.then(|| topology.joined_clusters().map(cluster).collect()),
        edges,
        findings,
        hidden,
        homes,
        lists,
        nodes,
        only_cluster: is_joined.then(|| json!(topology.looked_at())),
        only_vhost: scope.vhost.map(printable),
        sentences: texts.sentences,
        strings: texts.strings,
        title: printable(scope.title),
        version: topology.version().map(|version| version.to_string()),
        vhosts: vhosts.map(printable).collect(),
    };
    let frame =
        PAGE.replacen("/*styles*/", STYLES, 1).replacen("/*layout*/", LAYOUT, 1).replacen("/*script*/", SCRIPT, 1);
    let (before, after) = frame.split_once("/*data*/").unwrap_or_default();
    let mut page = Vec::from(before);
    // Serialising numbers and text into memory cannot fail.
    drop(data.serialize(&mut serde_json::Serializer::with_formatter(&mut page, InScript)));
    page.extend_from_slice(after.as_bytes());
    Ok(page)
}

/// Writes JSON that can stand in a script element. Only `<` could end that, or start a comment in it.
struct InScript;

impl Formatter for InScript {
    fn write_string_fragment<W: ?Sized + io::Write>(&mut self, out: &mut W, text: &str) -> io::Result<()> {
        if text.contains('<') {
            return out.write_all(text.replace('<', "\\u003c").as_bytes());
        }
        out.write_all(text.as_bytes())
    }
}

/// The reasons why the page may not show every fault. `assets/summary.js` words them.
fn caveats(topology: &Topology, audit: &Audit, vhost: Option<&str>) -> Value {
    let unseen = gaps::lines_naming(&topology.routing_gaps(vhost), usize::MAX);
    let unseen: Value = unseen.iter().map(|line| printable(line)).collect();
    let skipped: Value = audit
        .skipped
        .iter()
        .map(|skipped| json!({"rule": skipped.rule, "reason": printable(&skipped.reason)}))
        .collect();
    json!({"unseen": unseen, "skipped": skipped, "isTruncated": audit.truncated})
}
