//! Lays a workflow out for SVG: phases in a column, and the edges that skip or go back in lanes beside it.

use std::collections::BTreeMap;

use phasewall_workflows::graph::{Graph, NodeKind};

use super::story::Story;

const ROW: usize = 68;
const BOX_HEIGHT: usize = 34;
const LANE: usize = 26;
/// The width of one character of the page's monospaced font.
const LETTER: usize = 8;
const MAX_LETTERS: usize = 28;

pub struct Chart {
    pub width: usize,
    pub height: usize,
    pub left: usize,
    pub box_width: usize,
    pub boxes: Vec<PhaseBox>,
    pub arrows: Vec<Arrow>,
}

pub struct PhaseBox {
    pub top: usize,
    pub name: String,
    pub is_final: bool,
    pub state: &'static str,
}

pub struct Arrow {
    pub path: String,
    /// Places the label.
    pub transform: String,
    pub is_in_lane: bool,
    pub label: String,
    /// With guards and gates.
    pub title: String,
    pub was_taken: bool,
}

impl Chart {
    pub fn of(graph: &Graph, story: &Story, current: &str) -> Self {
        let mut joined: BTreeMap<(usize, usize), Vec<_>> = BTreeMap::new();
        graph.edges.iter().for_each(|edge| joined.entry((edge.from, edge.to)).or_default().push(edge));
        let lanes_of = |is_back: bool| {
            lanes(joined.keys().filter(|(from, to)| *to != from + 1 && (to <= from) == is_back))
        };
        let (back, ahead) = (lanes_of(true), lanes_of(false));
        let room = |lanes: &BTreeMap<_, usize>| LANE * (1 + lanes.values().max().unwrap_or(&0));
        let letters = graph.nodes.iter().map(|node| node.name.chars().count()).max().unwrap_or(0);
        let (left, box_width) = (room(&back), LETTER * letters.clamp(16, MAX_LETTERS) + 32);
        let name = |index: usize| graph.nodes.get(index).map(|node| node.name.clone()).unwrap_or_default();

        let arrow = |(&(from, to), edges): (&(usize, usize), &Vec<&phasewall_workflows::graph::Edge>)| {
            let times = story.steps.get(&(name(from), name(to))).copied().unwrap_or(0);
            let (path, transform) = match (back.get(&(from, to)), ahead.get(&(from, to))) {
                (Some(lane), _) => beside(from, to, left, left - LANE * lane),
                (_, Some(lane)) => beside(from, to, left + box_width, left + box_width + LANE * lane),
                _ => {
                    let (x, y) = (left + box_width / 2, from * ROW + BOX_HEIGHT);
                    (format!("M{x} {y}V{}", to * ROW - 2), format!("translate({} {})", x + 9, y + 20))
                }
            };
            let event = edges.first().map(|edge| cut(&edge.event, 12)).unwrap_or_default();
            let more = if edges.len() > 1 { " …" } else { "" };
            Arrow {
                path,
                transform,
                is_in_lane: to != from + 1,
                label: if times > 1 { format!("{event}{more} ×{times}") } else { format!("{event}{more}") },
                title: edges.iter().map(|edge| edge.label()).collect::<Vec<_>>().join(", "),
                was_taken: times > 0,
            }
        };
        let boxes = graph.nodes.iter().enumerate().map(|(index, node)| PhaseBox {
            top: index * ROW,
            name: cut(&node.name, MAX_LETTERS),
            is_final: node.kind == NodeKind::Final,
            state: match story.phases.iter().any(|(name, _)| *name == node.name) {
                _ if node.name == current => "current",
                true => "visited",
                false => "unvisited",
            },
        });
        Self {
            width: left + box_width + room(&ahead),
            height: (graph.nodes.len() * ROW).saturating_sub(ROW - BOX_HEIGHT),
            left,
            box_width,
            boxes: boxes.collect(),
            arrows: joined.iter().map(arrow).collect(),
        }
    }
}

/// Gives each edge the innermost lane that is free along its rows, the short ones first.
fn lanes<'a>(edges: impl Iterator<Item = &'a (usize, usize)>) -> BTreeMap<(usize, usize), usize> {
    let mut edges: Vec<_> = edges.copied().collect();
    edges.sort_by_key(|(from, to)| from.abs_diff(*to));
    let mut last_lane_in_row: BTreeMap<usize, usize> = BTreeMap::new();
    let place = |(from, to): (usize, usize)| {
        let rows = from.min(to)..=from.max(to);
        let lane = 1 + last_lane_in_row.range(rows.clone()).map(|(_, lane)| *lane).max().unwrap_or(0);
        last_lane_in_row.extend(rows.map(|row| (row, lane)));
        ((from, to), lane)
    };
    edges.into_iter().map(place).collect()
}

/// An edge from a box's side, along a lane, and back in.
fn beside(from: usize, to: usize, side: usize, lane: usize) -> (String, String) {
    let is_down = to > from;
    let (leaves, enters) = if is_down {
        (23, 11)
    } else if to == from {
        (27, 7)
    } else {
        (11, 23)
    };
    let (start, end) = (from * ROW + leaves, to * ROW + enters);
    let (corner, tip, bend, bent) = if is_down {
        (lane - 6, side + 2, start + 6, end - 6)
    } else {
        (lane + 6, side - 2, start - 6, end + 6)
    };
    let path = format!(
        "M{side} {start}H{corner}Q{lane} {start} {lane} {bend}V{bent}Q{lane} {end} {corner} {end}H{tip}"
    );
    let (x, turn) = if is_down { (lane + 5, 90) } else { (lane - 5, -90) };
    (path, format!("translate({x} {}) rotate({turn})", start.midpoint(end)))
}

fn cut(text: &str, letters: usize) -> String {
    crate::history::summary::one_line(text, letters)
}
