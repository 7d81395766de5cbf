//! Gathers a run's entries into what its report shows. Memory does not grow with the number of calls.

use std::collections::{BTreeMap, VecDeque};

use jiff::{SignedDuration, Timestamp};
use phasewall_protocol::Record;

use crate::history::summary::{Summary, Tone, local_time};

/// Each list keeps its last so many. The counts are of everything.
const MAX_ROWS: usize = 1000;
const MAX_CHARACTERS: usize = 2000;

#[derive(Default)]
pub struct Story {
    pub began: String,
    pub workflow_hash: String,
    /// The last entry's id and hash, by which a reader can tie the page to the log.
    pub last: (i64, String),
    pub total: Figures,
    /// In the order in which they were first entered.
    pub phases: Vec<(String, Figures)>,
    /// The path taken: each stay's index into `phases`, and its length.
    pub stays: Vec<(usize, SignedDuration)>,
    /// How often each step was taken, by the phases that it joins.
    pub steps: BTreeMap<(String, String), u64>,
    pub timeline: Rows,
    pub denials: Rows,
    pub decisions: Rows,
    last_time: Option<Timestamp>,
}

#[derive(Default)]
pub struct Figures {
    pub time: SignedDuration,
    pub calls: u64,
    pub denied: u64,
    /// Input, cached and output.
    pub tokens: [u64; 3],
    pub models: Vec<String>,
}

#[derive(Default)]
pub struct Rows {
    pub count: usize,
    pub last: VecDeque<Row>,
}

#[derive(Clone)]
pub struct Row {
    pub id: i64,
    pub time: String,
    pub phase: String,
    pub who: String,
    pub label: String,
    pub tone: &'static str,
    pub what: String,
    pub why: Option<String>,
}

impl Story {
    pub fn add(&mut self, record: &Record, root: &str) {
        let phase = record.phase.clone().unwrap_or_default();
        let name = record
            .workflow
            .as_ref()
            .filter(|id| *id != root)
            .map_or(phase.clone(), |id| format!("{id}: {phase}"));
        let index = self.phases.iter().position(|(known, _)| *known == name).unwrap_or_else(|| {
            self.phases.push((name.clone(), Figures::default()));
            self.phases.len() - 1
        });
        self.pass_time(record);
        if self.stays.is_empty() {
            self.began = local_time(record, "%Y-%m-%d %H:%M %Z");
            self.workflow_hash = record.workflow_hash.clone().unwrap_or_default();
        }
        if self.stays.is_empty() || record.kind == "transition" {
            self.stays.push((index, SignedDuration::ZERO));
        }
        self.last = (record.id, record.hash.clone());

        let detail = record.parsed_detail();
        let text = |name: &str| detail.get(name).and_then(|value| value.as_str()).map(str::to_owned);
        if let Some(step) = text("from").zip(text("to")) {
            *self.steps.entry(step).or_default() += 1;
        }
        let summary = Summary::of(record);
        let is_denial = summary.tone == Tone::Stopped && record.verdict.is_some();
        let tokens = ["input_tokens", "cached_tokens", "output_tokens"]
            .map(|name| detail.get(name).and_then(|count| count.as_u64()).filter(|_| record.kind == "usage"));
        for figures in
            self.phases.get_mut(index).map(|(_, figures)| figures).into_iter().chain([&mut self.total])
        {
            figures.calls += u64::from(record.kind == "call");
            figures.denied += u64::from(is_denial);
            for (sum, count) in figures.tokens.iter_mut().zip(tokens) {
                *sum = sum.saturating_add(count.unwrap_or(0));
            }
            let model = text("model").filter(|model| !figures.models.contains(model));
            figures.models.extend(model);
        }

        let row = Row::of(record, name, summary);
        if is_denial || record.kind == "refused_transition" {
            self.denials.push(row.clone());
        }
        if matches!(record.kind.as_str(), "approval" | "rejection" | "waiver" | "pause")
            || detail.get("forced").is_some()
        {
            self.decisions.push(row.clone());
        }
        if !matches!(record.kind.as_str(), "usage" | "output") {
            self.timeline.push(row);
        }
    }

    fn pass_time(&mut self, record: &Record) {
        let Ok(now) = record.time.parse::<Timestamp>() else { return };
        let since =
            self.last_time.replace(now).map(|last| now.duration_since(last).max(SignedDuration::ZERO));
        let (Some(since), Some((index, stay))) = (since, self.stays.last_mut()) else { return };
        let phase = self.phases.get_mut(*index).map(|(_, figures)| &mut figures.time);
        for time in phase.into_iter().chain([stay, &mut self.total.time]) {
            *time = time.saturating_add(since);
        }
    }

    pub fn phase_name(&self, index: &usize) -> &str {
        self.phases.get(*index).map_or("", |(name, _)| name)
    }

    pub fn has_tokens(&self) -> bool {
        self.total.tokens != [0; 3]
    }

    /// As a percentage of the whole run.
    pub fn share(&self, time: &SignedDuration) -> String {
        format!("{:.2}", 100.0 * time.as_secs_f64() / self.total.time.as_secs_f64().max(1e-9))
    }

    pub fn span(&self, time: &SignedDuration) -> String {
        match time.as_secs() {
            ..10 => format!("{:.1} s", time.as_secs_f64()),
            seconds @ ..60 => format!("{seconds} s"),
            seconds @ ..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
            seconds => format!("{} h {} min", seconds / 3600, seconds % 3600 / 60),
        }
    }
}

impl Rows {
    fn push(&mut self, row: Row) {
        self.count += 1;
        self.last.drain(..self.last.len().saturating_sub(MAX_ROWS - 1));
        self.last.push_back(row);
    }
}

impl Row {
    fn of(record: &Record, phase: String, Summary { label, what, why, tone }: Summary) -> Self {
        let cut = what.char_indices().nth(MAX_CHARACTERS).and_then(|(at, _)| what.get(..at));
        Self {
            id: record.id,
            time: local_time(record, "%H:%M:%S"),
            phase,
            who: record.host.clone().unwrap_or_else(|| "terminal".to_owned()),
            label,
            tone: match tone {
                Tone::Fine => "fine",
                Tone::Waits => "waits",
                Tone::Stopped => "stopped",
                Tone::Event => "event",
            },
            what: cut.map_or_else(|| what.clone(), |start| format!("{start}…")),
            why,
        }
    }
}
