//! Tells what the agent does from the audit log, which alone knows each call's verdict.

use std::path::Path;

use phasewall_protocol::{ReadLog, Record, RunId};

use super::progress::{Event, Progress};
use crate::history::History;

pub struct Journal {
    history: History,
    query: ReadLog,
}

impl Journal {
    /// Follows the run's entries from now on.
    pub fn open(run: RunId) -> anyhow::Result<Self> {
        let (history, mut query) = (History::open()?, ReadLog { run: Some(run), ..ReadLog::default() });
        history.skip_to_last(&mut query, 0)?;
        Ok(Self { history, query })
    }

    /// What cannot be read now is told the next time, and does not stop the work.
    pub fn tell_news(&mut self, progress: Progress, folder: &Path) {
        _ = self.history.each(&mut self.query, |record| {
            event(&record, folder).inspect(|event| progress.tell(event));
            Ok(())
        });
    }
}

fn event<'a>(record: &'a Record, folder: &Path) -> Option<Event<'a>> {
    let (command, reason) = (record.command.as_deref().unwrap_or_default(), record.reason.as_deref());
    Some(match record.kind.as_str() {
        "call" => {
            let inside = folder.to_str().and_then(|folder| command.strip_prefix(folder)?.strip_prefix('/'));
            let (tool, verdict) = (record.tool.as_deref()?, record.verdict.as_deref()?);
            Event::Tool { tool, subject: inside.unwrap_or(command), verdict, reason }
        }
        "transition" => Event::Phase { phase: record.phase.as_deref()? },
        "check" => Event::Check { command, result: reason? },
        "refused_transition" | "refusal" => Event::Refused { reason: reason? },
        _ => return None,
    })
}
