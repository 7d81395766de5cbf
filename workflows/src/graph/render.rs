//! A graph as text for a terminal, Mermaid and Graphviz. Nodes go by number, so names stay text.

use super::{Graph, NodeKind};
use crate::definition::printable;

impl Graph {
    pub fn to_text(&self) -> String {
        let name = |index: usize| self.nodes.get(index).map(|node| printable(&node.name)).unwrap_or_default();
        let mut lines = Vec::new();
        let mut edges = self.edges.iter().peekable();
        for (index, node) in self.nodes.iter().enumerate() {
            let mark = match node.kind {
                NodeKind::Final => " (final)",
                _ if index == 0 => " (initial)",
                _ => "",
            };
            lines.push(format!("{}{mark}", name(index)));
            while let Some(edge) = edges.next_if(|edge| edge.from == index) {
                let fork = if edges.peek().is_some_and(|next| next.from == index) { '├' } else { '└' };
                lines.push(format!("  {fork}─ {} → {}", printable(&edge.label()), name(edge.to)));
            }
        }
        lines.join("\n")
    }

    pub fn to_mermaid(&self) -> String {
        let nodes = self.nodes.iter().enumerate().map(|(index, node)| {
            let (open, close) = match node.kind {
                NodeKind::Phase => ("(", ")"),
                NodeKind::Final => ("([", "])"),
                NodeKind::Anywhere => ("{{", "}}"),
            };
            format!("    s{index}{open}{}{close}\n", mermaid_text(&node.name))
        });
        let edges = self.edges.iter().map(|edge| {
            let arrow = match (edge.is_gated, edge.is_implied) {
                (true, _) => "==>",
                (_, true) => "-.->",
                _ => "-->",
            };
            format!("    s{} {arrow}|{}| s{}\n", edge.from, mermaid_text(&edge.label()), edge.to)
        });
        format!("flowchart TD\n{}    start((\" \")) --> s0", nodes.chain(edges).collect::<String>())
    }

    pub fn to_dot(&self) -> String {
        let nodes = self.nodes.iter().enumerate().map(|(index, node)| {
            let look = match node.kind {
                NodeKind::Phase => "",
                NodeKind::Final => ", peripheries=2",
                NodeKind::Anywhere => ", style=dashed",
            };
            format!("    s{index} [label={}{look}];\n", dot_text(&node.name))
        });
        let edges = self.edges.iter().map(|edge| {
            let look = match (edge.is_gated, edge.is_implied) {
                (true, _) => ", style=bold",
                (_, true) => ", style=dashed",
                _ => "",
            };
            format!("    s{} -> s{} [label={}{look}];\n", edge.from, edge.to, dot_text(&edge.label()))
        });
        let body: String = nodes.chain(edges).collect();
        format!(
            "digraph workflow {{\n    node [shape=box, style=rounded];\n    start [shape=point];\n{body}    start -> s0;\n}}"
        )
    }
}

/// Mermaid reads HTML, Markdown and its own directives inside quotes, so all but plain text is a code.
fn mermaid_text(text: &str) -> String {
    let coded = |c: char| {
        if c.is_alphanumeric() || " _-.,/[]".contains(c) {
            c.to_string()
        } else {
            format!("#{};", u32::from(c))
        }
    };
    let text: String = printable(text).chars().map(coded).collect();
    format!("\"{}\"", if text.is_empty() { " " } else { &text })
}

fn dot_text(text: &str) -> String {
    format!("\"{}\"", printable(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;"))
}
