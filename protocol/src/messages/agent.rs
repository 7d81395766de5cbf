//! Requests that an agent may make.

use std::path::PathBuf;
use std::time::Duration;

use phasewall_workflows::call::Call;
use phasewall_workflows::definition::Context;
use phasewall_workflows::verdict::Verdict;
use serde::{Deserialize, Serialize};

use super::Caller;
use crate::proof::Proof;
use crate::{RunId, RunView};

/// Asks for the verdict on a call that is about to run. It is logged and counted.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Judge {
    pub caller: Caller,
    pub call: Call,
    /// Only explains: nothing is logged, counted or bound.
    pub dry_run: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ruling {
    pub verdict: Verdict,
    /// The caller's run, if the verdict is not a pass.
    pub run: Option<Box<RunView>>,
    /// What a person gives to `phasewall approve` to let this call run once.
    pub denial_id: Option<i64>,
    /// The caller's commands must start through `phasewall-sh`, to be confined or to get the phase's
    /// environment.
    pub wrapped: bool,
}

/// As [`Judge`], for a tool that `phasewall mcp` passes on. No ruling if the hook has just let it through.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct JudgeProxied {
    pub caller: Caller,
    pub call: Call,
}

/// Reports something that happened in a conversation.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Observe {
    pub caller: Caller,
    pub event: AgentEvent,
    /// Comes with a prompt, which in a hardened run counts as a person's only with it.
    pub proof: Option<Proof>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AgentEvent {
    /// A conversation or a subagent starts, resumes, or has been compacted.
    Started,
    /// `automatic` is set where the host shows that no person typed it.
    Prompt { text: String, automatic: bool },
    /// `output` is the result's last few KiB, which `capture_output` keeps.
    ToolDone { tool: String, result_bytes: u64, output: String },
    /// The agent is about to end its turn.
    Stopping,
}

/// What the host should pass on. Usually nothing.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Guidance {
    /// The run, when the agent should be told its phase.
    pub run: Option<Box<RunView>>,
    /// The agent should work on through the phases unprompted. After `Stopping`, it is sent back.
    pub urge: bool,
    /// The executor is about to launch the agent anew, so the model must not be asked again.
    pub end_turn: bool,
    pub for_agent: Vec<String>,
    pub for_person: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Status {
    pub caller: Caller,
}

/// Asks for the run as it is now, and again whenever its phase or status changes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Subscribe {
    pub run: RunId,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Transition {
    pub caller: Caller,
    pub event: String,
    pub data: Context,
    /// The branch of a fork that the event is for, if not the caller's own.
    pub branch: Option<String>,
    /// How long to wait for a check before answering that it still runs.
    pub patience: Duration,
    /// Unique to this request, so that sending it again after a crash moves nothing twice.
    pub nonce: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Moved {
    pub from: String,
    pub outcome: Outcome,
    pub run: RunView,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Changed(phasewall_workflows::machine::Move),
    /// A person must answer the gate in the run's view.
    Gated,
    /// This shell line still runs, and asking again joins it.
    Checking(String),
}

/// Puts the calling subagent on one branch of the current fork.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TakeBranch {
    pub caller: Caller,
    pub branch: String,
}

/// Asks for the file of the workflow that the caller is in, as it was when the run started.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Definition {
    pub caller: Caller,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ping;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DaemonInfo {
    pub pid: u32,
    pub version: String,
    pub runs: usize,
    /// The state folder that it serves.
    pub state: PathBuf,
}
