//! The calls that were made, from the log or from a transcript.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use phasewall_daemon::PastRun;
use phasewall_daemon::audit::{CUT, REDACTED};
use phasewall_hosts::{Fields, HOSTS, Machine};
use phasewall_protocol::{ReadLog, Record};
use phasewall_workflows::call::{Action, Call, Traits};

use crate::history::History;

pub enum Past {
    Run(Box<PastRun>),
    Transcript(PathBuf),
}

pub struct PastCall {
    pub call: Call,
    pub traits: Traits,
    /// Where the run was, if the call comes from one.
    pub then: Option<Then>,
}

#[derive(Clone, Default)]
pub struct Then {
    pub workflow: String,
    pub phase: String,
    /// Tells one stay in a phase from the next.
    pub visit: i64,
    pub paused: bool,
    pub at_gate: bool,
    pub passed: bool,
}

impl Past {
    pub fn run(&self) -> Option<&PastRun> {
        if let Self::Run(run) = self { Some(run) } else { None }
    }

    /// The folder of the first call.
    pub fn origin(&self) -> anyhow::Result<PathBuf> {
        match self {
            Self::Run(run) => Ok(run.view.project.clone()),
            Self::Transcript(path) => {
                let first = each_in_transcript(path, |call| {
                    call.map_or(ControlFlow::Continue(()), ControlFlow::Break)
                })?;
                let Some(first) = first else {
                    bail!("{} holds no tool call of Claude Code or Codex", path.display());
                };
                Ok(first.call.cwd)
            }
        }
    }

    /// `visit` gets `None` for a call that cannot be made out.
    pub fn each(&self, history: &History, mut visit: impl FnMut(Option<PastCall>)) -> anyhow::Result<()> {
        let run = match self {
            Self::Run(run) => run.view.id,
            Self::Transcript(path) => {
                let visit = |call| {
                    visit(call);
                    ControlFlow::<()>::Continue(())
                };
                return each_in_transcript(path, visit).map(drop);
            }
        };
        let mut then = Then::default();
        history.each(&mut ReadLog { run: Some(run), ..ReadLog::default() }, |record| {
            match record.kind.as_str() {
                "call" => visit(rebuilt(&record, then.clone())),
                "transition" => (then.visit, then.at_gate) = (record.id, false),
                kind @ ("pause" | "resume") => then.paused = kind == "pause",
                "gate" => then.at_gate = true,
                "rejection" => then.at_gate &= record.parsed_detail().get("gate").is_none(),
                _ => {}
            }
            Ok(())
        })
    }
}

fn rebuilt(record: &Record, then: Then) -> Option<PastCall> {
    let (detail, cwd) = (record.parsed_detail(), PathBuf::from(record.cwd.as_ref()?));
    let action = match detail.get("action") {
        Some(action) => serde_json::from_value(action.clone()).ok()?,
        None => {
            // The mark's brackets would read as a glob.
            let line =
                record.command.as_ref().filter(|line| !line.contains(CUT))?.replace(REDACTED, "redacted");
            let folder =
                detail.get("folder").and_then(|folder| folder.as_str()).map_or(cwd.as_path(), Path::new);
            Action::Shell { analysis: phasewall_parsers::analyze(&line, &Machine::at(folder)), line }
        }
    };
    let reader = record.host.as_deref().and_then(phasewall_hosts::named).and_then(|host| host.transcript());
    let traits = reader.map_or_else(Traits::default, |reader| reader.traits(cwd.clone()));
    let then = Then {
        workflow: record.workflow.clone()?,
        phase: record.phase.clone()?,
        passed: record.verdict.as_deref() == Some("pass") && detail.get("approved").is_none(),
        ..then
    };
    Some(PastCall {
        call: Call { tool: record.tool.clone()?, cwd, action },
        traits: Traits { shell_only: detail.get("shell_only").is_some(), ..traits },
        then: Some(then),
    })
}

/// Lines that are not JSON are passed over, since a transcript may be cut off or still being written.
fn each_in_transcript<T>(
    path: &Path,
    mut visit: impl FnMut(Option<PastCall>) -> ControlFlow<T>,
) -> anyhow::Result<Option<T>> {
    let unreadable = || format!("cannot read {}", path.display());
    let mut readers: Vec<_> = HOSTS.iter().filter_map(|host| host.transcript()).collect();
    let mut traits = None;
    for line in BufReader::new(File::open(path).with_context(unreadable)?).split(b'\n') {
        let line = line.with_context(unreadable)?;
        let Ok(fields) = Fields::parse(line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line)) else {
            continue;
        };
        for reader in &mut readers {
            for call in reader.calls(&fields) {
                let past = call.map(|call| {
                    let traits = traits.get_or_insert_with(|| reader.traits(call.cwd.clone())).clone();
                    PastCall { call, traits, then: None }
                });
                if let ControlFlow::Break(found) = visit(past) {
                    return Ok(Some(found));
                }
            }
        }
    }
    Ok(None)
}
