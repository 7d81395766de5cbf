//! Hook events and their answers, and the JSON shape that most hosts share for them.

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use phasewall_protocol::{AgentEvent, Caller, Delivery};
use serde_json::{Value, json};

use crate::payload::{Fields, PayloadError};
use crate::{Host, environment, wording};

/// How long a host is told to wait for the hook, which gives up sooner by itself.
pub const TIMEOUT: Duration = Duration::from_secs(30);
/// How much of a tool's result is passed on, for `capture_output`.
const OUTPUT_TAIL_BYTES: usize = 4096;
/// A prompt is only compared with those that were scheduled, so its start is enough.
const PROMPT_BYTES: usize = 1 << 20;

/// When a hook runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    BeforeTool,
    AfterTool,
    Start,
    Prompt,
    Stop,
    SettingsChange,
}

/// What the hook has to say, which each host puts in its own JSON.
#[derive(Debug, Clone, PartialEq)]
pub enum Reply {
    Pass {
        /// The host need not prompt for it.
        preapproved: bool,
        for_agent: Option<String>,
        /// The shell line to run in place of the agent's.
        command: Option<String>,
    },
    Ask {
        reason: String,
        command: Option<String>,
    },
    Deny(String),
    Tell {
        for_agent: Option<String>,
        for_person: Option<String>,
    },
    /// Sends a stopping agent back to work, or keeps changed settings from taking effect.
    Block(String),
    /// Ends the agent's turn after this tool, because the executor is about to launch it anew.
    EndTurn,
}

impl Reply {
    pub const NOTHING: Self = Self::Tell { for_agent: None, for_person: None };
}

pub(crate) fn caller(host: &str, payload: &Fields) -> Result<Caller, PayloadError> {
    let cwd = payload.get::<PathBuf>("cwd").filter(|cwd| cwd.is_absolute());
    Ok(Caller {
        host: Some(host.into()),
        session: payload.text("session_id"),
        subagent: payload.text("agent_id"),
        delivery: delivery(payload),
        ..Caller::at(cwd.ok_or(PayloadError::Field("cwd"))?)
    })
}

pub(crate) fn delivery(payload: &Fields) -> Option<Delivery> {
    let wiring = environment::variable("CLAUDE_PLUGIN_ROOT")
        .unwrap_or_else(|| env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect());
    Some(Delivery { call_id: payload.text("tool_use_id")?, wiring })
}

/// The host's protected files, if `variable` has moved its folder.
pub(crate) fn moved_settings(host: &dyn Host, variable: &str) -> Vec<PathBuf> {
    let home = environment::folder(variable).and_then(|_| environment::home());
    home.map(|home| host.protected(&home)).unwrap_or_default()
}

/// What the daemon is told of a moment, if it is one that is only reported.
pub fn report(moment: Moment, payload: &Fields) -> Option<AgentEvent> {
    match moment {
        Moment::BeforeTool | Moment::SettingsChange => None,
        Moment::Start => Some(AgentEvent::Started),
        Moment::Stop => Some(AgentEvent::Stopping),
        Moment::Prompt => {
            let mut text = payload.text("prompt").unwrap_or_default();
            text.truncate(text.floor_char_boundary(PROMPT_BYTES));
            let automatic = is_notification(&text)
                || payload.get("automatic") == Some(true)
                || payload.raw("agent_id").is_some()
                || environment::started_by_agent();
            Some(AgentEvent::Prompt { text, automatic })
        }
        Moment::AfterTool => {
            let result =
                ["tool_response", "tool_output", "error"].into_iter().find_map(|key| payload.raw(key));
            let tool = payload.text("tool_name")?;
            let (result_bytes, printed) = measure(result.unwrap_or_default());
            // The results of file tools repeat the file's contents.
            let is_command = ["bash", "shell", "mcp"].iter().any(|kind| tool.to_lowercase().contains(kind));
            let output = if is_command { tail(&printed).to_owned() } else { String::new() };
            Some(AgentEvent::ToolDone { tool, result_bytes, output })
        }
    }
}

/// Hosts hand the agent news from tasks, timers and other agents as prompts that open with a tag.
/// Some also send a stopping agent back to work with a prompt.
fn is_notification(prompt: &str) -> bool {
    const TAGS: [&str; 12] = [
        "task-notification",
        "system-reminder",
        "system-note",
        "wake",
        "relay",
        "agent-message",
        "teammate-message",
        "cross-session-message",
        "channel",
        "mcp-polling-update",
        "subagent_notification",
        "hook_prompt",
    ];
    let tag = prompt.trim_start().strip_prefix('<').and_then(|rest| rest.split(['>', ' ', '\n']).next());
    tag.is_some_and(|tag| TAGS.contains(&tag)) || prompt.contains(wording::SENT_BACK)
}

/// The size of a tool's result as the agent sees it, and what a command printed.
fn measure(result: &str) -> (u64, String) {
    let fields = Fields::parse(result.as_bytes()).unwrap_or_default();
    // An edit's result repeats the file for the host's display, but the agent gets one line.
    if fields.raw("structuredPatch").is_some() {
        return (0, String::new());
    }
    let streams = ["stdout", "stderr", "llmContent"].into_iter().filter_map(|key| fields.get::<String>(key));
    let printed = serde_json::from_str(result).ok().or_else(|| streams.reduce(|all, next| all + &next));
    let size = printed.as_ref().map_or(result.len(), String::len);
    (size as u64, printed.unwrap_or_default())
}

/// The last whole lines, since half of a secret could no longer be recognised and redacted.
pub fn tail(text: &str) -> &str {
    match text.len().checked_sub(OUTPUT_TAIL_BYTES) {
        None => text,
        Some(excess) => {
            text.split_at(text.ceil_char_boundary(excess)).1.split_once('\n').map_or("", |(_, rest)| rest)
        }
    }
}

/// No objection is no output, never `allow`, which would skip the user's own prompt.
pub(crate) fn answer(payload: &Fields, reply: Reply) -> Option<Value> {
    let decided = |decision, reason: String| {
        vec![("permissionDecision", json!(decision)), ("permissionDecisionReason", json!(reason))]
    };
    let (mut specific, command, for_agent, for_person) = match reply {
        Reply::EndTurn => {
            return Some(json!({ "continue": false, "stopReason": "The workflow has moved on." }));
        }
        Reply::Block(reason) => return Some(json!({ "decision": "block", "reason": reason })),
        Reply::Deny(reason) => (decided("deny", reason), None, None, None),
        Reply::Ask { reason, command } => (decided("ask", reason), command, None, None),
        Reply::Tell { for_agent, for_person } => (Vec::new(), None, for_agent, for_person),
        Reply::Pass { preapproved: false, for_agent, command } => (Vec::new(), command, for_agent, None),
        Reply::Pass { preapproved: true, for_agent, command } => {
            (decided("allow", "The phase allows it.".into()), command, for_agent, None)
        }
    };
    specific.extend(command.map(|line| ("updatedInput", payload.tool_input().with("command", &line))));
    specific.extend(for_agent.map(|text| ("additionalContext", json!(text))));
    let mut answer = Vec::from_iter(for_person.map(|text| ("systemMessage", json!(text))));
    if !specific.is_empty() {
        specific.push(("hookEventName", json!(payload.text("hook_event_name"))));
        answer.push(("hookSpecificOutput", Value::from_iter(specific)));
    }
    (!answer.is_empty()).then(|| Value::from_iter(answer))
}
