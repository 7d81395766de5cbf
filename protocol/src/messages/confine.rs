//! What the wrapper shell and its brokers ask, to hold commands to a phase in the kernel.

use std::fs;
use std::path::{Path, PathBuf};

use phasewall_workflows::call::Call;
use phasewall_workflows::policy::Boundary;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Caller, Ruling};
use crate::{Folders, RunView};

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

/// A [`Judge`](super::Judge), and for a line that passes and is to be wrapped a [`Confine`], in one exchange.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Admit {
    pub caller: Caller,
    pub call: Call,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Admission {
    pub ruling: Ruling,
    pub grant: Option<Grant>,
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
    /// The wrapper will not be told the path, and looks for it with [`Ticket::find`].
    pub by_line: bool,
}

/// A command and its rights, for `phasewall-sh --ticket FILE`, which may be unable to reach the
/// socket. The file lies in the state folder, so no agent can forge it, and goes when the run changes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ticket {
    pub line: String,
    pub request: Confine,
    pub grant: Grant,
}

/// What a wrapper finds of the tickets that were issued by line.
#[derive(Debug, PartialEq)]
pub enum Found {
    /// No run wraps the conversation's commands.
    Free,
    Own(PathBuf),
    /// Another line's, which shows the phase but vouches for nothing.
    Other(PathBuf),
    /// The run has changed since the hook last spoke.
    Recalled,
}

impl Ticket {
    /// Its place in a run's folder. The conversation's folder outlasts the tickets in it.
    pub fn name(session: &str, line: &str, unproven: bool) -> PathBuf {
        let kind = if unproven { "unproven" } else { "vouched" };
        format!("{:x}/{:x}.{kind}", Sha256::digest(session), Sha256::digest(line)).into()
    }

    pub fn find(folders: &Folders, session: &str, line: &str) -> Found {
        let listed =
            |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let in_run = |run: PathBuf| {
            let names = [true, false].map(|unproven| run.join(Self::name(session, line, unproven)));
            let conversation = names.first()?.parent().filter(|folder| folder.is_dir())?;
            let own = names.iter().find(|name| name.is_file()).cloned().map(Found::Own);
            Some(own.or_else(|| listed(conversation).next().map(Found::Other)).unwrap_or(Found::Recalled))
        };
        listed(&folders.tickets()).find_map(in_run).unwrap_or(Found::Free)
    }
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
