//! An entry in a person's words. The text is the agent's, so whoever shows it escapes it.

use jiff::tz::TimeZone;
use phasewall_protocol::Record;
use serde_json::Value;

pub struct Summary {
    /// The verdict of a call, or else the kind of entry.
    pub label: String,
    pub what: String,
    pub why: Option<String>,
    pub tone: Tone,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Fine,
    Waits,
    Stopped,
    Event,
}

impl Summary {
    pub fn of(record: &Record) -> Self {
        let detail = record.parsed_detail();
        let field = |name: &str| detail.get(name).map(text_of).unwrap_or_default();
        let is_set = |name: &str| detail.get(name).is_some_and(|value| *value != false && !value.is_null());
        let subject = [record.tool.as_deref(), record.command.as_deref()].into_iter().flatten();
        let subject = subject.collect::<Vec<_>>().join("  ");
        let what = match record.kind.as_str() {
            "start" => format!("{} in {}", record.workflow.as_deref().unwrap_or_default(), field("project")),
            "transition" => format!("{}: {} → {}", field("event"), field("from"), field("to")),
            "gate" => {
                format!("{} → {} waits for a person. {}", field("event"), field("to"), field("message"))
            }
            "waiver" => format!("the check '{}' for {}", field("guard"), field("event")),
            "stop" => field("why"),
            "pause" if !is_set("until") => "until it is resumed".to_owned(),
            "output" => format!("{subject}  {} bytes", field("bytes")),
            _ if !subject.is_empty() => subject,
            _ if is_set("event") => field("event"),
            _ => pairs(&detail),
        };
        let label = match (record.verdict.as_deref(), record.kind.as_str()) {
            (Some(verdict @ ("ask" | "deny")), _) if is_set("observed") => format!("would {verdict}"),
            (Some(verdict), "call") => verdict.to_owned(),
            (_, "refused_transition") => "refused".to_owned(),
            (_, kind) => kind.replace('_', " "),
        };
        let why = match (&record.reason, &record.code) {
            _ if is_set("approved") => Some(format!("A person approved call {}.", field("approved"))),
            (Some(reason), Some(code)) => Some(format!("{reason} [{code}]")),
            (reason, _) => reason.clone(),
        };
        let tone = match (record.verdict.as_deref(), record.kind.as_str()) {
            (Some("deny"), _) | (_, "refused_transition" | "rejection") => Tone::Stopped,
            (Some("ask"), _) | (_, "gate" | "waiver" | "pause") => Tone::Waits,
            (_, "check") if !is_set("holds") => Tone::Waits,
            (Some(_), _) | (_, "check" | "approval") => Tone::Fine,
            _ => Tone::Event,
        };
        Self { label, what: what.trim_end().to_owned(), why, tone }
    }
}

fn text_of(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

fn pairs(detail: &Value) -> String {
    let fields = detail.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    fields.map(|(name, value)| format!("{name} {}", text_of(value))).collect::<Vec<_>>().join(", ")
}

/// The entry's time on this machine's clock, in a `strftime` format.
pub fn local_time(record: &Record, format: &str) -> String {
    let time = record.time.parse::<jiff::Timestamp>();
    time.map_or_else(
        |_| record.time.clone(),
        |time| time.to_zoned_datetime(TimeZone::system()).strftime(format).to_string(),
    )
}

/// At most `limit` characters on one line, so that a command cannot pose as further entries.
pub fn one_line(text: &str, limit: usize) -> String {
    let mut characters = text.chars();
    let start: String = characters.by_ref().take(limit).collect();
    let line = crate::terminal::plain(&start).replace('\n', "\\n").replace('\t', " ");
    if characters.next().is_some() { line + "…" } else { line }
}
