//! A run as its clients see it.

use std::path::PathBuf;

use phasewall_workflows::definition::{Context, Route, Rules};
use phasewall_workflows::policy::Capability;
use serde::{Deserialize, Serialize};

use crate::Usage;

pub type RunId = i64;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunStatus {
    #[default]
    Active,
    /// Read-only until a person answers the gate.
    Waiting,
    /// Judged as if there were no run.
    Paused,
    /// In a final state, and read-only until the person's next prompt.
    Completed,
    /// The same, in a final state that counts as a failure.
    Failed,
    /// Holds nobody any more.
    Stopped,
}

impl RunStatus {
    pub fn is_final(self) -> bool {
        matches!(self, Self::Completed | Self::Failed)
    }

    /// Whether calls are judged by the run's phase.
    pub fn is_in_force(self) -> bool {
        !matches!(self, Self::Paused | Self::Stopped)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Waiting => "waiting",
            Self::Paused => "paused",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Stopped => "stopped",
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RunView {
    pub id: RunId,
    /// The workflow that `phase` belongs to, which is a child's during an `invoke`.
    pub workflow: String,
    pub phase: String,
    pub status: RunStatus,
    pub hardened: bool,
    pub observed: bool,
    pub context: Context,
    pub project: PathBuf,
    /// The commit that was checked out when the run started.
    pub base: Option<String>,
    /// Seconds since the Unix epoch.
    pub started_at: i64,
    pub instructions: Option<String>,
    /// What the phase allows, in the words of a denial.
    pub allowed: Vec<String>,
    pub exits: Vec<Exit>,
    /// The rules in force, which are read-only ones at a gate and in a final state.
    pub rules: Rules,
    /// With the workflow's `default_model` filled in.
    pub route: Route,
    /// The kinds of tool that the phase has a use for.
    pub tools: Vec<Capability>,
    /// Tokens by phase and model, in a run that the executor drives.
    pub usage: Vec<Usage>,
    /// Tool calls, result bytes and changed files in this visit to the phase.
    pub calls: u64,
    pub result_bytes: u64,
    pub files_changed: u64,
    pub transitions: u64,
    /// Rises with each change of phase or status, so that a late view can be told from a new one.
    pub revision: u64,
    pub gate: Option<GateView>,
    /// How the last gate was answered, as a sentence, until the run moves again.
    pub answer: Option<String>,
    pub fork: Option<ForkView>,
    /// The state that `$return` leads back to.
    pub interrupted: Option<String>,
    /// The workflows that wait for this one, outermost first.
    pub parents: Vec<String>,
    /// The shell lines that the `run` guards are pinned to.
    pub checks: Vec<String>,
    /// Tests and runner settings that the run changed. Filled in once it is in a final state.
    pub changed_tests: Vec<PathBuf>,
}

impl RunView {
    /// Whether its phase holds the agent, which that of an observed or paused run does not.
    pub fn binds(&self) -> bool {
        !self.observed && self.status.is_in_force()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Exit {
    pub event: String,
    /// "implementing", or for several choices "completed or failed".
    pub target: String,
    /// Each as a clause: "`cargo test` passes", "coverage >= 80", "a person approves".
    pub conditions: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct GateView {
    /// What `phasewall approve` and `reject` take.
    pub id: i64,
    pub event: String,
    pub target: String,
    pub message: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ForkView {
    /// The branch that the rest of the view describes.
    pub branch: String,
    /// The branches that have not finished, with their phases.
    pub open: Vec<(String, String)>,
}
