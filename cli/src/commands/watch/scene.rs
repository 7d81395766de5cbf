//! What `watch` knows of the run, and what its keys do.

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use phasewall_protocol::{Caller, Client, Control, Order, ReadLog, Record, RunView, Status};
use phasewall_workflows::graph::Graph;

use crate::history::History;
use crate::person;

const KEPT_ENTRIES: usize = 1000;
/// Some counters change without an entry in the log.
const STATUS_INTERVAL: Duration = Duration::from_secs(1);

pub struct Scene {
    pub run: Option<RunView>,
    pub graph: Option<Graph>,
    pub entries: VecDeque<Record>,
    pub visited: BTreeSet<String>,
    /// An entry's id, so that new entries cannot move a person's choice. `None` follows the newest.
    pub selected: Option<i64>,
    /// The answer to the last key.
    pub notice: Option<String>,
    pub fault: Option<String>,
    client: Client,
    history: History,
    caller: Caller,
    query: Option<ReadLog>,
    asked: Option<Instant>,
}

impl Scene {
    pub fn new(client: Client, history: History, caller: Caller) -> Self {
        Self {
            run: None,
            graph: None,
            entries: VecDeque::new(),
            visited: BTreeSet::new(),
            selected: None,
            notice: None,
            fault: None,
            client,
            history,
            caller,
            query: None,
            asked: None,
        }
    }

    /// A fault is shown and not fatal, since the daemon may be back in a moment.
    pub fn refresh(&mut self) {
        let news = self.read_log();
        if !matches!(news, Ok(false)) || self.asked.is_none_or(|asked| asked.elapsed() > STATUS_INTERVAL) {
            self.fault = news.and(self.read_status()).err().map(|error| format!("{error:#}"));
            self.asked = Some(Instant::now());
        }
    }

    fn read_status(&mut self) -> anyhow::Result<()> {
        let live = self.client.ask(Status { caller: self.caller.clone() })?;
        let shown = self.run.as_ref().map(|run| run.id);
        // A run that has been stopped stays on the screen until another starts.
        let run = match live.filter(|run| self.caller.run.is_none_or(|id| id == run.id)) {
            None if self.caller.run.or(shown).is_some() => {
                Some(self.history.run(self.caller.run.or(shown))?.view)
            }
            live => live,
        };
        if let Some(run) = run.as_ref().filter(|run| {
            self.run.as_ref().is_none_or(|shown| (shown.id, &shown.workflow) != (run.id, &run.workflow))
        }) {
            let bundle = self.history.run(Some(run.id))?.bundle;
            self.graph =
                bundle.workflows.values().find(|workflow| workflow.id == run.workflow).map(Graph::of);
        }
        let id = run.as_ref().map(|run| run.id);
        self.run = run;
        if self.query.is_none() || id != shown {
            let mut query = ReadLog { run: id, ..ReadLog::default() };
            self.history.skip_to_last(&mut query, KEPT_ENTRIES)?;
            (self.query, self.selected) = (Some(query), None);
            (self.entries, self.visited) = Default::default();
            self.read_log()?;
        }
        Ok(())
    }

    /// True if there was something new.
    fn read_log(&mut self) -> anyhow::Result<bool> {
        let Some(query) = &mut self.query else { return Ok(false) };
        let mut news = false;
        self.history.each(query, |record| {
            news = true;
            self.visited.extend(record.phase.clone());
            self.entries.drain(..self.entries.len().saturating_sub(KEPT_ENTRIES));
            self.entries.push_back(record);
            Ok(())
        })?;
        Ok(news)
    }

    pub fn selected_index(&self) -> Option<usize> {
        self.entries.iter().rposition(|record| Some(record.id) == self.selected)
    }

    pub fn select(&mut self, step: isize) {
        let from = self.selected_index().unwrap_or(self.entries.len());
        self.selected = self.entries.get(from.saturating_add_signed(step)).map(|record| record.id);
        self.notice = None;
    }

    /// What `a` and `r` would answer: the chosen entry if it can be answered, or else a waiting gate.
    pub fn question(&self) -> Option<(i64, &'static str)> {
        let gate = self.run.as_ref().and_then(|run| run.gate.as_ref()).map(|gate| (gate.id, "approve"));
        let Some(record) = self.selected_index().and_then(|index| self.entries.get(index)) else {
            return gate;
        };
        match (record.kind.as_str(), record.verdict.as_deref()) {
            ("call", Some("deny")) => Some((record.id, "let it run once")),
            ("refused_transition", _) => Some((record.id, "waive the check")),
            _ => gate.filter(|(id, _)| *id == record.id),
        }
    }

    pub fn answer(&mut self, yes: bool) {
        self.notice = Some(self.send_answer(yes).unwrap_or_else(|error| format!("{error:#}")));
        (self.selected, self.asked) = (None, None);
    }

    fn send_answer(&self, yes: bool) -> anyhow::Result<String> {
        person::require(if yes { "approve" } else { "reject" })?;
        let Some((id, _)) = self.question() else {
            return Ok("No gate waits. To answer a denied call, choose it with the arrow keys.".to_owned());
        };
        let order = if yes { Order::Approve(Some(id)) } else { Order::Reject(Some(id)) };
        Ok(self
            .client
            .ask(Control { caller: self.caller.clone(), proof: self.client.proof()?, order })?
            .summary)
    }
}
