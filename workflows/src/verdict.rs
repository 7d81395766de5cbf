//! The policy's answer. It is data: each host words it.

use std::path::PathBuf;

use phasewall_parsers::Span;
use serde::{Deserialize, Serialize};

/// Ordered so that the strictest is the greatest.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    /// No objection: the host's own permission rules still apply.
    Pass,
    Ask,
    #[default]
    Deny,
}

impl Decision {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Ask => "ask",
            Self::Deny => "deny",
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub decision: Decision,
    /// Every objection, the strictest first.
    pub findings: Vec<Finding>,
    /// The host's own prompt can be spared, through `auto_approve` or an autonomous workflow.
    pub preapproved: bool,
    /// It passes only because the kernel will hold it to the phase, with no IP sockets.
    pub confine: bool,
    /// Advice for the agent that comes with a pass, such as a limit that is near.
    pub notices: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// Stable, and never reused.
    pub code: String,
    pub decision: Decision,
    /// A whole sentence: "`sed -i` edits src/main.rs, and this phase cannot write."
    pub what: String,
    /// What the agent can do instead, where that is more than taking a transition.
    pub instead: Option<String>,
    /// What a person could change in the workflow or the settings to let it pass.
    pub remedy: Option<String>,
    /// The remedy as a line of YAML, where it is one. A list's entry joins those that are there.
    pub setting: Option<String>,
    pub span: Option<Span>,
}

/// What a call does to the project if it runs, with resolved paths. Limits and interrupts watch it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Footprint {
    /// Files whose contents or existence change.
    pub changed: Vec<PathBuf>,
    /// Files and folders that did not exist before.
    pub made: Vec<PathBuf>,
    /// Where folders of work are moved to.
    pub moved: Vec<PathBuf>,
    pub read: Vec<Reading>,
    /// It may change files that cannot be named beforehand.
    pub opaque: bool,
    /// Bookkeeping or one of phasewall's agent commands, which no limit counts or stops.
    pub free: bool,
}

/// A file that is shown. Equal readings show the same text.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Reading {
    pub path: PathBuf,
    /// What was asked for, if not the whole.
    pub part: Option<String>,
    pub version: Option<u64>,
}
