//! A workflow as nodes and edges, for whatever draws one.

mod render;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, VecDeque};

use crate::definition::{Choice, Destination, RETURN, Workflow};

#[derive(Debug, Clone, PartialEq)]
pub struct Graph {
    /// The initial state first, then by distance from it, and final states last.
    pub nodes: Vec<Node>,
    /// By the node that they leave, then in the order of the file.
    pub edges: Vec<Edge>,
}

/// Names and labels are the author's text, so whoever shows them escapes them.
#[derive(Debug, Clone, PartialEq)]
pub struct Node {
    pub name: String,
    pub kind: NodeKind,
    /// Its row in a layered drawing. Every final state is on the last.
    pub rank: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NodeKind {
    Phase,
    Final,
    /// Stands for the state that an interrupt leaves, and that `$return` leads back to.
    Anywhere,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Edge {
    /// Indices into [`Graph::nodes`].
    pub from: usize,
    pub to: usize,
    pub event: String,
    /// Guards, a gate, and what happens on the way: "tests_pass", "approval", "branch docs".
    pub notes: Vec<String>,
    pub is_gated: bool,
    /// Taken without its event being sent: `safe_next`, an interrupt, or the end of a branch or child.
    pub is_implied: bool,
}

impl Edge {
    /// `PASS [tests_pass]`
    pub fn label(&self) -> String {
        if self.notes.is_empty() {
            self.event.clone()
        } else {
            format!("{} [{}]", self.event, self.notes.join(", "))
        }
    }
}

/// An edge whose ends are still names.
type Link<'a> = (&'a str, Edge);

impl Graph {
    pub fn of(workflow: &Workflow) -> Self {
        let mut links = links(workflow);
        let nodes = ranked(workflow, &links);
        let index: HashMap<&str, usize> =
            nodes.iter().enumerate().map(|(index, (name, _))| (*name, index)).collect();
        let mut edges = Vec::new();
        for (from, (name, _)) in nodes.iter().enumerate() {
            let leaving = links.remove(name).unwrap_or_default().into_iter();
            edges.extend(
                leaving.filter_map(|(target, edge)| Some(Edge { from, to: *index.get(target)?, ..edge })),
            );
        }
        Self { nodes: nodes.into_iter().map(|(_, node)| node).collect(), edges }
    }
}

fn link<'a>(target: &'a str, event: &str, notes: Vec<String>, is_implied: bool) -> Link<'a> {
    (target, Edge { from: 0, to: 0, event: event.to_owned(), notes, is_gated: false, is_implied })
}

fn links(workflow: &Workflow) -> HashMap<&str, Vec<Link<'_>>> {
    let mut links: HashMap<&str, Vec<Link>> = HashMap::new();
    for (name, state) in workflow.states.iter().filter(|(_, state)| !state.is_final) {
        let leaving = links.entry(name).or_default();
        leaving.extend(state.choices().flat_map(|(event, choice)| links_of(event, choice)));
        leaving.extend(state.safe_next.iter().map(|next| link(next, "any other event", Vec::new(), true)));
    }
    for (name, interrupt) in &workflow.interrupts {
        let notes = vec![interrupt.file_pattern.clone()];
        links.entry(RETURN).or_default().push(link(
            &interrupt.target,
            &format!("INTERRUPT:{name}"),
            notes,
            true,
        ));
    }
    links
}

fn links_of<'a>(event: &str, choice: &'a Choice) -> Vec<Link<'a>> {
    let is_gated = choice.approval.is_some();
    let taken = |target, note: Option<String>| {
        let notes = choice.guards.iter().cloned().chain(is_gated.then(|| "approval".to_owned())).chain(note);
        let (target, edge) = link(target, event, notes.collect(), false);
        (target, Edge { is_gated, ..edge })
    };
    let afterwards = |target: &'a String, note: String| link(target, event, vec![note], true);
    match &choice.destination {
        Destination::State(target) => vec![taken(target, None)],
        Destination::Fork { branches, on_complete, on_fail, .. } => {
            let starts =
                branches.iter().map(|(name, branch)| taken(&branch.initial, Some(format!("branch {name}"))));
            let failure = on_fail.iter().map(|target| afterwards(target, "a branch fails".into()));
            starts.chain([afterwards(on_complete, "the branches join".into())]).chain(failure).collect()
        }
        Destination::Invoke { workflow, on_complete, on_fail, .. } => {
            let failure = on_fail.iter().map(|target| afterwards(target, format!("{workflow} fails")));
            [taken(on_complete, Some(format!("through {workflow}")))].into_iter().chain(failure).collect()
        }
    }
}

fn ranked<'a>(workflow: &'a Workflow, links: &HashMap<&'a str, Vec<Link<'a>>>) -> Vec<(&'a str, Node)> {
    let mut ranks: HashMap<&str, usize> = HashMap::new();
    let mut nodes = Vec::new();
    let anywhere = (!workflow.interrupts.is_empty()).then_some(RETURN);
    let roots = [workflow.initial.as_str()]
        .into_iter()
        .chain(anywhere)
        .chain(workflow.states.keys().map(String::as_str));
    for root in roots {
        let mut pending = VecDeque::from([(root, 0)]);
        while let Some((name, rank)) = pending.pop_front() {
            if ranks.contains_key(name) {
                continue;
            }
            ranks.insert(name, rank);
            let (label, kind) = match workflow.states.get(name) {
                Some(state) => (name, if state.is_final { NodeKind::Final } else { NodeKind::Phase }),
                None => ("any phase", NodeKind::Anywhere),
            };
            nodes.push((name, Node { name: label.to_owned(), kind, rank }));
            pending.extend(links.get(name).into_iter().flatten().map(|(target, _)| (*target, rank + 1)));
        }
    }
    let is_end = |name: &str, node: &Node| node.kind == NodeKind::Final && name != workflow.initial;
    let last = nodes
        .iter()
        .filter(|(name, node)| !is_end(name, node))
        .map(|(_, node)| node.rank + 1)
        .max()
        .unwrap_or(0);
    nodes.iter_mut().filter(|(name, node)| is_end(name, node)).for_each(|(_, node)| node.rank = last);
    nodes.sort_by_key(|(name, node)| is_end(name, node));
    nodes
}
