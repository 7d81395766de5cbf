//! A tool call, in terms that are the same for every host.

use std::path::PathBuf;

use phasewall_parsers::Analysis;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// The host's own name for the tool.
    pub tool: String,
    pub cwd: PathBuf,
    pub action: Action,
}

/// Paths are absolute, but not resolved.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Whatever runs shell text: a shell tool, a monitor, the shell lines of a skill.
    Shell {
        line: String,
        analysis: Analysis,
    },
    /// Shows one file. `part` tells reads of different parts of it apart.
    Read {
        path: PathBuf,
        part: Option<String>,
    },
    /// Searches the contents of the files at or below a path.
    Search {
        path: PathBuf,
        /// Patterns for the last names of the files that are searched, or none for all.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        names: Vec<String>,
    },
    /// Lists names at or below a path.
    List {
        path: PathBuf,
    },
    Edit {
        changes: Vec<Change>,
    },
    WebFetch,
    WebSearch,
    /// `subject` is the event, branch or workflow that one of phasewall's own tools is called with.
    Mcp {
        server: String,
        name: String,
        subject: Option<String>,
    },
    /// Starts or messages a subagent, whose own calls are judged in turn.
    Delegate,
    /// Has the host send this prompt later, as if a person had typed it.
    Schedule {
        prompt: String,
    },
    /// Moves the conversation into a git worktree, which the host makes if need be.
    Worktree,
    /// To-do lists, tool search, questions to the user.
    Bookkeeping,
    /// A tool that we do not know, which only its name in a list can permit.
    Other,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub path: PathBuf,
    /// The size of the change, as `max_edit_lines` counts it.
    pub lines: usize,
    pub removes: bool,
}

/// How the calling agent's host behaves, as far as the policy cares.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Traits {
    /// A person answers this host's prompts. Otherwise an ask becomes a denial.
    pub can_ask: bool,
    /// The shell is the agent's only tool, so it may edit files with it.
    pub shell_only: bool,
    /// The agent's commands start through `phasewall-sh`, which can confine them.
    pub confinable: bool,
    /// The host sandboxes its shell, so checks are confined too, and the socket is out of its reach.
    pub sandboxed: bool,
    /// Folders of the host's plan and memory files, which its edit tools may write in every phase.
    pub notebooks: Vec<PathBuf>,
    /// The host's protected files, if a variable has moved them from their usual place.
    pub settings: Vec<PathBuf>,
}
