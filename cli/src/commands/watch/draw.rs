//! Draws the scene. All text that is not ours goes through [`one_line`] or [`plain`].

use phasewall_protocol::{Record, RunStatus, RunView};
use phasewall_workflows::graph::{Graph, NodeKind};
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Padding, Paragraph, Wrap};

use super::scene::Scene;
use crate::history::summary::{Summary, Tone, local_time, one_line};
use crate::terminal::plain;

const LINE: usize = 300;
const BAR: u64 = 10;

pub fn draw(frame: &mut Frame, scene: &Scene) {
    let details = details(scene);
    let width = usize::from(frame.area().width.saturating_sub(4)).max(1);
    let rows: usize = details.iter().map(|line| line.width() / width + 1).sum();
    let height = u16::try_from(rows + 2).unwrap_or(u16::MAX).min(frame.area().height / 2);
    let heights = [Length(1), Fill(1), Length(if details.is_empty() { 0 } else { height }), Length(1)];
    let [title, body, foot, keys] = Layout::vertical(heights).areas(frame.area());

    frame.render_widget(heading(scene.run.as_ref()), title);
    let side = if scene.run.is_some() { (body.width / 3).min(40) } else { 0 };
    let [side, calls] = Layout::horizontal([Length(side), Fill(1)]).areas(body);
    if let (Some(run), Some(graph)) = (&scene.run, &scene.graph) {
        let limits = limits(run);
        let [top, bottom] = Layout::vertical([Fill(1), Length(limits.len() as u16 + 2)]).areas(side);
        draw_graph(frame, top, graph, run, scene);
        frame.render_widget(Paragraph::new(limits).block(panel("Used in this phase")), bottom);
    }
    draw_calls(frame, calls, scene);
    frame.render_widget(Paragraph::new(details).wrap(Wrap { trim: false }).block(panel("Details")), foot);
    frame.render_widget(key_hints(scene), keys);
}

fn panel(title: &str) -> Block<'_> {
    let block = Block::bordered().border_type(BorderType::Rounded).border_style(Color::DarkGray);
    block.title(format!(" {title} ").reset()).padding(Padding::horizontal(1))
}

fn heading(run: Option<&RunView>) -> Line<'static> {
    let mut line = Line::from(" phasewall ".bold().reversed());
    let Some(run) = run else { return line + Span::raw(" No run holds this folder. Showing every call.") };
    let colour = match run.status {
        RunStatus::Active | RunStatus::Completed => Color::Green,
        RunStatus::Failed => Color::Red,
        _ => Color::Yellow,
    };
    line.extend([
        format!(" {} ", one_line(&run.workflow, LINE)).bold(),
        format!("run {} · ", run.id).dark_gray(),
        one_line(&run.phase, LINE).cyan().bold(),
        " · ".dark_gray(),
        run.status.as_str().fg(colour),
    ]);
    let modes = [(run.hardened, " · hardened"), (run.observed, " · observed")];
    line.extend(modes.into_iter().filter(|(is_on, _)| *is_on).map(|(_, mode)| mode.dark_gray()));
    line
}

fn draw_graph(frame: &mut Frame, area: Rect, graph: &Graph, run: &RunView, scene: &Scene) {
    let open = |name: &str| {
        name == run.phase || run.fork.iter().flat_map(|fork| &fork.open).any(|(_, at)| at == name)
    };
    let (mut lines, mut current) = (Vec::new(), 0);
    for (index, node) in graph.nodes.iter().enumerate() {
        let (mark, style) = match node.kind {
            _ if open(&node.name) => ("●", Style::new().cyan().bold()),
            _ if scene.visited.contains(&node.name) => ("✓", Style::new().green()),
            NodeKind::Final => ("□", Style::new()),
            _ => ("○", Style::new()),
        };
        if node.name == run.phase {
            current = lines.len();
        }
        lines.push(Line::styled(format!("{mark} {}", one_line(&node.name, LINE)), style));
        // The edge to the node below comes last, and is drawn as an arrow down to it.
        let (down, aside): (Vec<_>, Vec<_>) =
            graph.edges.iter().filter(|edge| edge.from == index).partition(|edge| edge.to == index + 1);
        let style = if open(&node.name) { Style::new() } else { Style::new().dark_gray() };
        for (count, edge) in (1..).zip(&aside) {
            let corner = if count == aside.len() && down.is_empty() { '╰' } else { '├' };
            let target = graph.nodes.get(edge.to).map_or("", |node| &node.name);
            lines.push(Line::styled(one_line(&format!("{corner}─ {} → {target}", edge.event), LINE), style));
        }
        lines.extend(
            down.iter().map(|edge| Line::styled(one_line(&format!("↓  {}", edge.label()), LINE), style)),
        );
    }
    let room = usize::from(area.height.saturating_sub(2));
    let hidden = current.saturating_sub(room / 2).min(lines.len().saturating_sub(room));
    frame.render_widget(Paragraph::new(lines.split_off(hidden)).block(panel("Workflow")), area);
}

fn limits(run: &RunView) -> Vec<Line<'static>> {
    let rules = &run.rules;
    let kib = |bytes: u64| bytes.div_ceil(1024);
    let rows = [
        ("calls", run.calls, rules.max_iterations),
        ("files", run.files_changed, rules.max_files_per_state),
        ("KiB", kib(run.result_bytes), rules.context_budget_bytes.map(kib)),
    ];
    let row = |(name, used, limit): (&str, u64, Option<u64>)| {
        let Some(limit) = limit else { return Line::from(format!("{name:<6}{used}")) };
        let full = used.saturating_mul(BAR).checked_div(limit).unwrap_or(BAR).min(BAR);
        let colour = match full {
            BAR => Color::Red,
            8.. => Color::Yellow,
            _ => Color::Green,
        };
        Line::from_iter([
            format!("{name:<6}{:<8}", format!("{used}/{limit} ")).into(),
            "━".repeat(full as usize).fg(colour),
            "━".repeat((BAR - full) as usize).dark_gray(),
        ])
    };
    rows.map(row).into()
}

fn draw_calls(frame: &mut Frame, area: Rect, scene: &Scene) {
    let room = usize::from(area.height.saturating_sub(2));
    let end =
        scene.selected_index().map_or(scene.entries.len(), |index| (index + 1 + room / 4).max(room / 2));
    let newest_first = scene.entries.iter().take(end).rev();
    let rows =
        newest_first.flat_map(|record| entry(record, scene.selected == Some(record.id)).into_iter().rev());
    let mut lines: Vec<_> = rows.take(room).collect();
    lines.reverse();
    frame.render_widget(Paragraph::new(lines).block(panel("Calls")), area);
}

fn entry(record: &Record, is_selected: bool) -> Vec<Line<'static>> {
    let Summary { label, what, why, tone } = Summary::of(record);
    let colour = match tone {
        Tone::Fine => Color::Green,
        Tone::Waits => Color::Yellow,
        Tone::Stopped => Color::Red,
        Tone::Event => Color::Cyan,
    };
    let line = Line::from_iter([
        one_line(&local_time(record, "%H:%M:%S "), LINE).dark_gray(),
        format!("{:<11}", one_line(&label, LINE)).fg(colour),
        one_line(&what, LINE).into(),
    ]);
    let why = why.map(|why| Line::from(format!("{:20}{}", "", one_line(&why, LINE))).dark_gray());
    [if is_selected { line.reversed() } else { line }].into_iter().chain(why).collect()
}

/// The chosen entry in full, since it may be about to be approved.
fn details(scene: &Scene) -> Vec<Line<'static>> {
    let lines = |text: &str, colour: Color| -> Vec<_> {
        plain(text).replace('\t', " ").lines().map(|line| Line::from(line.to_owned()).fg(colour)).collect()
    };
    let mut shown = Vec::new();
    shown.extend(scene.fault.iter().flat_map(|fault| lines(fault, Color::Red)));
    shown.extend(scene.notice.iter().flat_map(|notice| lines(notice, Color::Cyan)));
    if let Some(record) = scene.selected_index().and_then(|index| scene.entries.get(index)) {
        let Summary { what, why, .. } = Summary::of(record);
        // On one line, so that blank lines cannot push the end of a command out of sight.
        shown.push(one_line(&format!("{}: {what}", record.id), usize::MAX).into());
        shown.extend(why.iter().flat_map(|why| lines(why, Color::Yellow)));
    } else if let Some(gate) = scene.run.as_ref().and_then(|run| run.gate.as_ref()) {
        let message = gate.message.as_deref().unwrap_or_default();
        shown.extend(lines(
            &format!("{} to {} waits for you. {message}", gate.event, gate.target),
            Color::Yellow,
        ));
    }
    shown
}

fn key_hints(scene: &Scene) -> Line<'static> {
    let answers = scene.question().into_iter().flat_map(|(_, yes)| [("a", yes), ("r", "reject")]);
    let follow = scene.selected.map(|_| ("esc", "follow"));
    let keys = answers.chain([("↑↓", "choose")]).chain(follow).chain([("q", "quit")]);
    keys.flat_map(|(key, does)| [format!(" {key} ").bold(), format!("{does}  ").dark_gray()]).collect()
}
