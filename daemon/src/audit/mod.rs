//! The audit log.

use phasewall_protocol::{Caller, RunId};
use phasewall_workflows::verdict::Decision;
use rusqlite::{Connection, params};
use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Call,
    Output,
    Start,
    Transition,
    /// An event that moved nothing.
    RefusedTransition,
    Check,
    Gate,
    Approval,
    Rejection,
    Waiver,
    Pause,
    Resume,
    Stop,
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Call => "call",
            Self::Output => "output",
            Self::Start => "start",
            Self::Transition => "transition",
            Self::RefusedTransition => "refused_transition",
            Self::Check => "check",
            Self::Gate => "gate",
            Self::Approval => "approval",
            Self::Rejection => "rejection",
            Self::Waiver => "waiver",
            Self::Pause => "pause",
            Self::Resume => "resume",
            Self::Stop => "stop",
        }
    }
}

/// Where in which run something happened.
#[derive(Debug, Clone)]
pub struct Place {
    pub run: RunId,
    pub workflow: String,
    pub workflow_hash: String,
    pub phase: String,
}

#[derive(Debug, Clone)]
pub struct Entry<'a> {
    pub kind: Kind,
    pub caller: &'a Caller,
    pub place: Option<Place>,
    pub tool: Option<&'a str>,
    /// The shell line, or the path or name that another tool was given.
    pub command: Option<String>,
    pub verdict: Option<Decision>,
    pub code: Option<String>,
    pub reason: Option<String>,
    pub detail: Value,
}

impl<'a> Entry<'a> {
    pub fn new(kind: Kind, caller: &'a Caller, place: Option<Place>, detail: Value) -> Self {
        Self {
            kind,
            caller,
            place,
            tool: None,
            command: None,
            verdict: None,
            code: None,
            reason: None,
            detail,
        }
    }
}

pub fn append(connection: &Connection, entry: &Entry) -> rusqlite::Result<i64> {
    let (place, caller) = (entry.place.as_ref(), entry.caller);
    connection
        .prepare_cached("INSERT INTO log VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?
        .insert(params![
            jiff::Timestamp::now().to_string(),
            entry.kind.as_str(),
            place.map(|place| place.run),
            place.map(|place| &place.workflow),
            place.map(|place| &place.workflow_hash),
            place.map(|place| &place.phase),
            caller.host,
            caller.session,
            caller.subagent,
            caller.cwd.to_string_lossy(),
            entry.tool,
            entry.command,
            entry.verdict.map(Decision::as_str),
            entry.code,
            entry.reason,
            (!entry.detail.is_null()).then(|| entry.detail.to_string()),
        ])
}
