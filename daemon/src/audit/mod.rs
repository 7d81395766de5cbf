//! The audit log: what goes into it, and in what form.

pub(crate) mod chain;
pub(crate) mod export;
pub(crate) mod read;
pub(crate) mod redact;
pub(crate) mod retention;

use phasewall_protocol::{Caller, Record, RunId};
use phasewall_workflows::verdict::Decision;
use serde_json::Value;

pub use chain::{Break, Verifier};
pub use read::MAX_PAGE_ENTRIES;
pub use redact::MARK as REDACTED;
use redact::Redactor;

/// Longer text is stored without its middle.
const MAX_TEXT_BYTES: usize = 16 << 10;
const MAX_NAME_BYTES: usize = 1 << 10;
/// Stands where the middle of a long text was.
pub const CUT: &str = "bytes not stored …]";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Call,
    /// Something that the kernel refused a confined command.
    Refusal,
    Output,
    /// Tokens that the executor's host reported.
    Usage,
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
    /// A damaged database was set aside, and this one begun.
    Repair,
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Call => "call",
            Self::Refusal => "refusal",
            Self::Output => "output",
            Self::Usage => "usage",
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
            Self::Repair => "repair",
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

    /// The row to store, without secrets and of a bounded size.
    pub(crate) fn to_record(&self) -> Record {
        let (place, caller) = (self.place.as_ref(), self.caller);
        let mut redactor = Redactor::default();
        let mut text = |text: &str| shortened(&redactor.text(text), MAX_TEXT_BYTES);
        let name = |name: &str| shortened(name, MAX_NAME_BYTES);
        Record {
            time: stored_time(jiff::Timestamp::now()),
            kind: self.kind.as_str().to_owned(),
            run: place.map(|place| place.run),
            workflow: place.map(|place| name(&place.workflow)),
            workflow_hash: place.map(|place| place.workflow_hash.clone()),
            phase: place.map(|place| name(&place.phase)),
            host: caller.host.as_deref().map(name),
            session: caller.session.as_deref().map(name),
            subagent: caller.subagent.as_deref().map(name),
            cwd: Some(shortened(&caller.cwd.to_string_lossy(), MAX_TEXT_BYTES)),
            tool: self.tool.map(name),
            command: self.command.as_deref().map(&mut text),
            verdict: self.verdict.map(|verdict| verdict.as_str().to_owned()),
            code: self.code.clone(),
            reason: self.reason.as_deref().map(&mut text),
            detail: stored_detail(self.detail.clone(), &mut redactor),
            ..Record::default()
        }
    }
}

/// Texts about one call, as the log would store them.
pub fn redacted<const N: usize>(texts: [Option<String>; N]) -> [Option<String>; N] {
    let mut redactor = Redactor::default();
    texts.map(|text| Some(shortened(&redactor.text(&text?), MAX_TEXT_BYTES)))
}

/// Of one width, so that comparing the texts compares the times.
pub fn stored_time(time: jiff::Timestamp) -> String {
    format!("{time:.6}")
}

/// An overlong field becomes a string, so that the whole stays JSON.
fn stored_detail(mut detail: Value, redactor: &mut Redactor) -> Option<String> {
    redactor.json(&mut detail, &|_| false);
    for field in detail.as_object_mut().into_iter().flat_map(|fields| fields.values_mut()) {
        let text = field.as_str().map_or_else(|| field.to_string(), str::to_owned);
        if text.len() > MAX_TEXT_BYTES {
            *field = shortened(&text, MAX_TEXT_BYTES).into();
        }
    }
    (!detail.is_null()).then(|| detail.to_string())
}

fn shortened(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        return text.to_owned();
    }
    // The note fits within the limit, so that shortening again changes nothing.
    let half = limit / 2 - CUT.len() - 16;
    let (head, rest) = text.split_at(text.floor_char_boundary(half));
    let (middle, tail) = rest.split_at(rest.ceil_char_boundary(rest.len() - half));
    format!("{head}[… {} {CUT}{tail}", middle.len())
}
