//! A graph as a Mermaid flowchart.

use std::io::{self, Write};

use lagomorph_analysis::{Graph, GraphEdge, GraphNode, RouteKind, SubjectKind};

use super::picture;
use crate::output::printable;

pub fn write(out: &mut dyn Write, graph: &Graph) -> io::Result<()> {
    writeln!(out, "flowchart LR")?;
    let mut numbers = 0..;
    for (position, (cluster, vhosts)) in picture::by_cluster(graph).into_iter().enumerate() {
        if let Some(name) = cluster {
            writeln!(out, "  subgraph c{position}[\"cluster {}\"]", escape(name))?;
        }
        for ((vhost, positions), number) in vhosts.into_iter().zip(&mut numbers) {
            writeln!(out, "  subgraph v{number}[\"vhost {}\"]", escape(vhost))?;
            for id in positions {
                write_node(out, id, &graph.nodes[id])?;
            }
            writeln!(out, "  end")?;
        }
        if cluster.is_some() {
            writeln!(out, "  end")?;
        }
    }
    for GraphEdge { ends: (from, to), route, .. } in &graph.edges {
        let arrow = match route.kind {
            RouteKind::DeadLetter | RouteKind::Alternate => "-.->",
            RouteKind::Shovel | RouteKind::Federation => "==>",
            _ => "-->",
        };
        match picture::caption(route).as_str() {
            "" => writeln!(out, "  n{from} {arrow} n{to}")?,
            caption => writeln!(out, "  n{from} {arrow}|\"{}\"| n{to}", escape(caption))?,
        }
    }
    Ok(())
}

fn write_node(out: &mut dyn Write, id: usize, node: &GraphNode) -> io::Result<()> {
    let mut label = escape(picture::name(node));
    if !node.exists {
        label += &format!(" ({})", node.kind);
    }
    match node.subject.kind {
        SubjectKind::Exchange => writeln!(out, "    n{id}([\"{label}\"])")?,
        _ => writeln!(out, "    n{id}[\"{label}\"]")?,
    }
    if !node.exists {
        writeln!(out, "    style n{id} fill:none,stroke:#c62839,stroke-dasharray:4")?;
    }
    Ok(())
}

/// Mermaid finds HTML, Markdown, icons and its own keywords even in a quoted label. So every character becomes an
/// entity, except for letters, digits, and the plain marks that stand between two of those.
fn escape(text: &str) -> String {
    let text = printable(text);
    let mut safe = String::with_capacity(text.len());
    for (at, character) in text.char_indices() {
        let before = &text[..at];
        let after = &text[at + character.len_utf8()..];
        let joins = before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric);
        let is_bare = match character {
            '.' | '-' | '_' | '/' => joins,
            ' ' => joins && before.ends_with(char::is_alphabetic) && !before.ends_with("direction"),
            // Mermaid marks entities with this ligature while it parses.
            'ﬂ' => false,
            _ => character.is_alphanumeric(),
        };
        if is_bare {
            safe.push(character);
        } else {
            safe += &format!("#{};", u32::from(character));
        }
    }
    safe
}
