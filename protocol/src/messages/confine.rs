//! What the wrapper shell and its brokers ask, to hold commands to a phase in the kernel.

use std::path::PathBuf;

use phasewall_workflows::call::Call;
use phasewall_workflows::policy::Boundary;
use serde::{Deserialize, Serialize};

use super::Caller;
use crate::RunView;

/// Asks for the run that holds a caller, as its verdicts would find it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HeldBy {
    pub caller: Caller,
}

/// Asks what a confined command may do. The daemon hangs up as soon as the answer may be out of
/// date, and before it confirms the change to anyone.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Confine {
    pub caller: Caller,
    pub purpose: Purpose,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// One line of the agent's. It is judged again, so that nothing the agent says widens its rights.
    Line(Call),
    /// An agent or a persistent shell, whose lines are not known yet.
    Lasting,
    /// The command of a `run` guard.
    Check,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Grant {
    /// `None` once the run has been stopped, when only the project's protected paths are still held.
    pub run: Option<RunView>,
    pub boundary: Boundary,
    /// The sockets, and folders of them, that the settings open.
    pub sockets: Vec<PathBuf>,
    /// The line passed only because it is confined.
    pub unproven: bool,
    pub network: bool,
    /// The phase lets it change git's index and refs, whatever else it may write.
    pub git: bool,
}

/// Asks for a [`Ticket`] for a shell call, and gets its path if the caller's commands are confined.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct IssueTicket {
    pub caller: Caller,
    pub call: Call,
}

/// A command and its rights, for `phasewall-sh --ticket FILE`, which may be unable to reach the
/// socket. The file lies in the state folder, so no agent can forge it, and goes when the run changes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ticket {
    pub line: String,
    pub request: Confine,
    pub grant: Grant,
}

/// Tells the daemon what the kernel refused, for the log.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ReportRefusals {
    pub caller: Caller,
    pub line: Option<String>,
    pub refusals: Vec<KernelRefusal>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct KernelRefusal {
    /// Stable, and never reused.
    pub code: String,
    /// The path, socket or process.
    pub subject: String,
    /// A whole sentence.
    pub what: String,
}
