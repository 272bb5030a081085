//! A graph for Graphviz.

use std::io::{self, Write};

use lagomorph_analysis::{Graph, GraphEdge, GraphNode, RouteKind, SubjectKind};

use super::picture;
use crate::output::printable;

/// Graphviz refuses a string of over 16,384 bytes, and one escaped character can take ten.
const MOST_CHARACTERS: usize = 500;

const START: &str = r##"digraph topology {
  graph [rankdir=LR, fontname="Helvetica", color="#c9ced8", style=rounded, labeljust=l];
  node [shape=box, fontname="Helvetica", fontsize=11];
  edge [fontname="Helvetica", fontsize=9, color="#697386"];"##;

const CLUSTER_STYLE: &str = r##"bgcolor="#f4f6fa""##;

pub fn write(out: &mut dyn Write, graph: &Graph) -> io::Result<()> {
    writeln!(out, "{START}")?;
    let mut numbers = 0..;
    for (cluster, vhosts) in picture::by_cluster(graph) {
        if let Some(name) = cluster {
            let number = numbers.next().unwrap_or_default();
            writeln!(out, "  subgraph cluster_{number} {{\n  label=\"cluster {}\"; {CLUSTER_STYLE};", escape(name))?;
        }
        for ((vhost, positions), number) in vhosts.into_iter().zip(&mut numbers) {
            writeln!(out, "  subgraph cluster_{number} {{\n    label=\"vhost {}\";", escape(vhost))?;
            for id in positions {
                write_node(out, id, &graph.nodes[id])?;
            }
            writeln!(out, "  }}")?;
        }
        if cluster.is_some() {
            writeln!(out, "  }}")?;
        }
    }
    for GraphEdge { ends: (from, to), route, .. } in &graph.edges {
        let style = match route.kind {
            RouteKind::DeadLetter => r##", style=dashed, color="#c2410c""##,
            RouteKind::Alternate => r##", style=dotted, color="#7c3aed""##,
            RouteKind::Shovel | RouteKind::Federation => r##", style=bold, color="#0f766e""##,
            _ => "",
        };
        writeln!(out, "  n{from} -> n{to} [label=\"{}\"{style}];", escape(&picture::caption(route)))?;
    }
    writeln!(out, "}}")
}

fn write_node(out: &mut dyn Write, id: usize, node: &GraphNode) -> io::Result<()> {
    let style = match node.subject.kind {
        _ if !node.exists => r##"style=dashed, color="#c62839", fontcolor="#c62839""##,
        SubjectKind::Exchange => r##"style="rounded,filled", fillcolor="#e6edff""##,
        _ => "style=filled, fillcolor=white",
    };
    let name = escape(picture::name(node));
    let kind = escape(&node.kind);
    writeln!(out, "    n{id} [label=\"{name}\\n{kind} {}\", {style}];", node.subject.kind)
}

/// Graphviz reads backslash escapes and HTML entities even in a quoted label.
fn escape(text: &str) -> String {
    let kept: String = text.chars().take(MOST_CHARACTERS).collect();
    let safe = printable(&kept).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    if kept.len() == text.len() { safe } else { safe + "…" }
}
