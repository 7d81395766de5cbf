//! Reading the audit log.

use phasewall_workflows::verdict::Decision;
use serde::{Deserialize, Serialize};

use crate::RunId;

/// Asks for one page of matching entries, oldest first. Only a confined reader needs the daemon for it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ReadLog {
    pub run: Option<RunId>,
    pub kind: Option<String>,
    pub verdict: Option<Decision>,
    /// Times, in the form that the log stores.
    pub since: Option<String>,
    pub until: Option<String>,
    /// The page lies strictly between these ids.
    pub after: Option<i64>,
    pub before: Option<i64>,
    /// The page is the last of the range, not the first.
    pub last: bool,
    pub limit: usize,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct LogPage {
    pub records: Vec<Record>,
    /// As they were when the page was read. `None` if somebody removed them.
    pub ends: Option<ChainEnds>,
}

/// Where the chain begins and ends, kept beside it so that cutting either end shows.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ChainEnds {
    /// The last entry that retention removed, or 0.
    pub pruned_id: i64,
    pub pruned_hash: String,
    pub last_id: i64,
    pub last_hash: String,
}

/// One row of the log, as stored.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub id: i64,
    pub time: String,
    pub kind: String,
    pub run: Option<RunId>,
    pub workflow: Option<String>,
    pub workflow_hash: Option<String>,
    pub phase: Option<String>,
    pub host: Option<String>,
    pub session: Option<String>,
    pub subagent: Option<String>,
    pub cwd: Option<String>,
    pub tool: Option<String>,
    pub command: Option<String>,
    pub verdict: Option<String>,
    pub code: Option<String>,
    pub reason: Option<String>,
    /// JSON text.
    pub detail: Option<String>,
    pub hash: String,
}

impl Record {
    /// The text columns that the hash covers, in the table's order.
    pub fn texts(&self) -> [(&'static str, Option<&str>); 15] {
        [
            ("time", Some(&self.time)),
            ("kind", Some(&self.kind)),
            ("workflow", self.workflow.as_deref()),
            ("workflow_hash", self.workflow_hash.as_deref()),
            ("phase", self.phase.as_deref()),
            ("host", self.host.as_deref()),
            ("session", self.session.as_deref()),
            ("subagent", self.subagent.as_deref()),
            ("cwd", self.cwd.as_deref()),
            ("tool", self.tool.as_deref()),
            ("command", self.command.as_deref()),
            ("verdict", self.verdict.as_deref()),
            ("code", self.code.as_deref()),
            ("reason", self.reason.as_deref()),
            ("detail", self.detail.as_deref()),
        ]
    }

    /// `null` if there is none.
    pub fn parsed_detail(&self) -> serde_json::Value {
        self.detail.as_deref().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
    }
}
