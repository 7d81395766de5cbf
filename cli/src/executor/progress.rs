//! What the executor tells as it goes, as text or as JSON.

use std::path::Path;

use phasewall_protocol::{GateView, RunId, Tokens, Usage};
use serde::Serialize;

use super::Ending;
use super::delivery::Delivered;
use crate::history::summary::one_line;
use crate::terminal::{say, say_json};

const SUBJECT_CHARACTERS: usize = 140;

#[derive(Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event<'a> {
    Started { run: RunId, workflow: &'a str, host: &'a str, folder: &'a Path, checks: &'a [String] },
    Phase { phase: &'a str },
    Launch { phase: &'a str, model: Option<&'a str>, effort: Option<&'a str>, resumed: bool },
    Said { text: &'a str },
    Tool { tool: &'a str, subject: &'a str, verdict: &'a str, reason: Option<&'a str> },
    Check { command: &'a str, result: &'a str },
    Refused { reason: &'a str },
    Note { text: &'a str },
    Usage(&'a Usage),
    Gate { gate: &'a GateView, diff: Option<&'a str> },
    Paused,
    Delivery { action: &'a str, error: Option<&'a str> },
    Finished(Summary<'a>),
}

#[derive(Serialize)]
pub struct Summary<'a> {
    pub run: RunId,
    #[serde(flatten)]
    pub ending: &'a Ending,
    pub phase: &'a str,
    pub resumable: bool,
    pub usage: &'a [Usage],
    pub total: Tokens,
    pub changed_tests: &'a [std::path::PathBuf],
    pub delivery: Option<Delivered>,
}

#[derive(Clone, Copy)]
pub struct Progress {
    pub json: bool,
}

impl Progress {
    /// The work goes on even if nobody reads this any more.
    pub fn tell(self, event: &Event) {
        _ = if self.json { say_json(event) } else { text(event).map_or(Ok(()), say) };
    }
}

fn text(event: &Event) -> Option<String> {
    Some(match event {
        Event::Started { run, workflow, host, folder, checks } => {
            let checks: String = checks.iter().map(|line| format!("\nPinned check: {line}")).collect();
            format!("Run {run}: '{workflow}' on {host}, in {}.{checks}", folder.display())
        }
        Event::Phase { phase } => format!("\n== {phase}"),
        Event::Launch { model, effort, .. } => {
            let effort = effort.map(|effort| format!(", effort {effort}")).unwrap_or_default();
            format!("   model {}{effort}", model.unwrap_or("of the host's choice"))
        }
        Event::Said { text } | Event::Note { text } => indented(text),
        Event::Tool { tool, subject, verdict, reason } => {
            let call = format!(" > {tool} {}", one_line(subject, SUBJECT_CHARACTERS));
            match reason.filter(|_| *verdict != "pass") {
                Some(reason) => format!("{call}\n{}", indented(&format!("Denied: {reason}"))),
                None => call.trim_end().to_owned(),
            }
        }
        Event::Check { command, result } => indented(&format!("The check `{command}` {result}.")),
        Event::Refused { reason } => indented(&format!("Refused: {reason}")),
        Event::Usage(_) => return None,
        Event::Gate { gate, diff } => {
            let head = format!("\n{} (to {}) waits for a person.", gate.event, gate.target);
            let tail = format!("Answer with `phasewall approve {0}` or `phasewall reject {0}`.", gate.id);
            let lines = [Some(head.as_str()), gate.message.as_deref(), diff.map(str::trim_end), Some(&tail)];
            lines.into_iter().flatten().collect::<Vec<_>>().join("\n")
        }
        Event::Paused => "Paused, until `phasewall resume`.".into(),
        Event::Delivery { action, error: None } => format!("   {action}: done"),
        Event::Delivery { action, error: Some(error) } => format!("   {action}: {error}"),
        Event::Finished(summary) => closing(summary).join("\n"),
    })
}

fn indented(text: &str) -> String {
    format!("   {}", text.trim().replace('\n', "\n   "))
}

fn closing(summary: &Summary) -> Vec<String> {
    let Summary { run, phase, .. } = summary;
    let mut lines = vec![match summary.ending {
        Ending::Completed => format!("\nCompleted run {run}."),
        Ending::Failed => format!("\nRun {run} has failed, in '{phase}'."),
        Ending::Stopped(why) => format!("\nStopped in '{phase}': {why}."),
        Ending::Interrupted => format!("\nInterrupted in '{phase}'."),
        Ending::Broken(_) => format!("\nBroken off in '{phase}'."),
    }];
    lines.extend(usage_table(summary.usage, summary.total));
    lines.extend(
        summary
            .changed_tests
            .iter()
            .map(|path| format!("Changed test or runner setting: {}", path.display())),
    );
    if let Some(Delivered { branch, worktree, diff, merged_into }) = &summary.delivery {
        lines.extend(merged_into.iter().map(|target| format!("Squashed into {target}.")));
        lines.extend(
            worktree.iter().map(|path| format!("The work is on the branch {branch}, in {}.", path.display())),
        );
        lines.extend(diff.lines().map(str::to_owned));
    }
    lines.extend(summary.resumable.then(|| format!("To go on: phasewall run --resume {run}")));
    lines
}

fn usage_table(usage: &[Usage], total: Tokens) -> Vec<String> {
    let width =
        |cell: fn(&Usage) -> &String| usage.iter().map(|row| cell(row).chars().count()).fold(5, usize::max);
    let (phases, models) = (width(|row| &row.phase), width(|row| &row.model));
    let line = |phase: &str, model: &str, [input, cached, output, cost]: [String; 4]| {
        format!("{phase:<phases$}  {model:<models$}  {input:>9}  {cached:>9}  {output:>9}  {cost:>9}")
            .trim_end()
            .to_owned()
    };
    let figures = |tokens: Tokens| {
        let [input, cached, output] =
            [tokens.input_tokens, tokens.cached_tokens, tokens.output_tokens].map(|count| count.to_string());
        [input, cached, output, tokens.cost_usd.map(|cost| format!("${cost:.4}")).unwrap_or_default()]
    };
    if usage.is_empty() {
        return Vec::new();
    }
    let head = line(
        "phase",
        "model",
        ["input", "cached", "output", total.cost_usd.map_or("", |_| "cost")].map(String::from),
    );
    let rows = usage.iter().map(|row| line(&row.phase, &row.model, figures(row.tokens)));
    [head].into_iter().chain(rows).chain([line("total", "", figures(total))]).collect()
}
