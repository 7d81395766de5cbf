//! Requests that the daemon refuses from a confined process.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use phasewall_workflows::definition::Context;
use serde::{Deserialize, Serialize};

use super::Caller;
use crate::RunView;
use crate::proof::Proof;

/// A workflow file, under the name by which it was found.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub name: String,
    pub text: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Start {
    pub caller: Caller,
    pub proof: Proof,
    /// The workflow, then each one that it invokes, under the name in the `invoke`.
    pub sources: Vec<Source>,
    pub options: StartOptions,
    /// The starter's environment, in which checks run.
    pub environment: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct StartOptions {
    pub hardened: bool,
    pub observed: bool,
    /// The line behind `@test`, for this run alone.
    pub test: Option<String>,
    pub binding: Binding,
    /// Ends the run that holds the caller, which only a person may ask for.
    pub replace: bool,
    /// The checkout whose settings apply, if the folder is a worktree that the executor made of it.
    pub checkout: Option<PathBuf>,
}

/// Whom a run holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Binding {
    /// Every agent that works in or below the project.
    #[default]
    Project,
    /// The caller's conversation, or the project where the host does not tell them apart.
    Conversation,
    /// Only callers that are pinned to it.
    Pinned,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Control {
    pub caller: Caller,
    pub proof: Proof,
    pub order: Order,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    Stop,
    Pause(Option<Duration>),
    Resume,
    Force {
        phase: String,
        context: Context,
    },
    /// Answers a gate, waives a failed check, or lets a denied call run once.
    Approve(Option<i64>),
    Reject(Option<i64>),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Controlled {
    /// What was done, as a sentence.
    pub summary: String,
    pub run: Option<RunView>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Shutdown {
    pub proof: Proof,
}
