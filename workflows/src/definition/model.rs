//! A workflow that has been read and validated: every state and guard that it names exists.

use std::collections::BTreeMap;
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub type Context = Map<String, Value>;

/// The target that leads from an interrupt back to the state that it left.
pub const RETURN: &str = "$return";

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Workflow {
    pub id: String,
    pub initial: String,
    pub states: BTreeMap<String, State>,
    pub context: Context,
    pub guards: BTreeMap<String, Guard>,
    pub interrupts: BTreeMap<String, Interrupt>,
    pub meta: Meta,
    pub upstream_servers: Vec<UpstreamServer>,
    /// The definition as it was written, for clients that show it.
    pub document: Value,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct State {
    pub is_final: bool,
    /// In the order of the file.
    pub on: Vec<(String, Transition)>,
    pub instructions: Option<String>,
    pub safe_next: Option<String>,
    pub rules: Rules,
    /// `writable` has `!@tests`, which also holds for the tests inside source files.
    pub keeps_tests: bool,
    pub route: Route,
}

/// What a phase allows. `None` sets no limit, and an empty list allows nothing.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Rules {
    pub allowed_tools: Option<Vec<String>>,
    pub disallowed_tools: Vec<String>,
    pub allowed_commands: Option<Vec<String>>,
    /// The tool that `allowed_commands` governs, if not the shell.
    pub allowed_commands_tool: Option<String>,
    pub disallowed_commands: Vec<String>,
    pub writable: Option<Vec<String>>,
    pub shell_edits: Option<bool>,
    pub unproven: Option<Unproven>,
    pub max_iterations: Option<u64>,
    pub max_edit_lines: Option<u64>,
    pub max_files_per_state: Option<u64>,
    pub context_budget_bytes: Option<u64>,
    pub blocked_env: Vec<String>,
    pub env_overrides: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Unproven {
    Deny,
    Ask,
    Confine,
}

/// The model that a phase asks for.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Route {
    pub model: Option<String>,
    pub thinking_level: Option<String>,
    pub ladder: Vec<Rung>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Rung {
    pub model: String,
    pub thinking_level: Option<String>,
    pub health_url: Option<String>,
    pub requires_provider_switch: bool,
}

/// The first choice whose guards all hold is taken. The string, object, fork and invoke forms have one.
pub type Transition = Vec<Choice>;

#[derive(Debug, Clone, PartialEq)]
pub struct Choice {
    pub destination: Destination,
    pub guards: Vec<String>,
    pub approval: Option<Approval>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Approval {
    pub message: Option<String>,
}

/// `on_fail` is `None` when the file names none and has no state called `failed`.
#[derive(Debug, Clone, PartialEq)]
pub enum Destination {
    /// A state, or [`RETURN`].
    State(String),
    Fork {
        branches: BTreeMap<String, Branch>,
        join: Join,
        on_complete: String,
        on_fail: Option<String>,
    },
    Invoke {
        workflow: String,
        input: Context,
        on_complete: String,
        on_fail: Option<String>,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Branch {
    pub initial: String,
    pub terminal: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Join {
    All,
    Any,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Guard {
    Field {
        field: String,
        op: Operator,
        value: Value,
    },
    /// A command that the daemon runs itself: a shell line or an `@` class.
    Run {
        run: String,
        expect_failure: bool,
        timeout: Duration,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Operator {
    Eq,
    Neq,
    Gt,
    Gte,
    Lt,
    Lte,
    In,
    Contains,
    Exists,
    NotExists,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Interrupt {
    pub file_pattern: String,
    pub target: String,
}

impl Interrupt {
    /// Tells whether a path, relative to the project, fires this interrupt.
    pub fn matcher(&self) -> impl Fn(&std::path::Path) -> bool + use<> {
        let glob = globset::GlobBuilder::new(&self.file_pattern).literal_separator(true).build();
        let matcher = glob.map(|glob| glob.compile_matcher());
        move |path| matcher.as_ref().is_ok_and(|matcher| matcher.is_match(path))
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Meta {
    pub description: Option<String>,
    pub default_model: Option<String>,
    pub disabled: bool,
    /// Already false where `danger_level` is `dangerous`.
    pub autonomous: bool,
    pub capture_output: bool,
    /// Final states that count as a failure, beside those whose name says so.
    pub failure_states: Vec<String>,
    pub workspace: Option<Workspace>,
    pub preview: Option<Preview>,
    pub promotion: Option<Promotion>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Workspace {
    pub required: bool,
    pub cleanup_after_promotion: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Preview {
    pub required: bool,
    pub prepare_state: String,
    pub deploy_state: String,
    pub validate_state: String,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Promotion {
    pub required: bool,
    pub squash: bool,
    pub promote_state: String,
    pub teardown_on_final: bool,
}

/// An MCP server whose tools `phasewall mcp` offers as its own.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct UpstreamServer {
    pub name: String,
    pub command: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
}

impl State {
    /// Every choice of every exit, with its event.
    pub fn choices(&self) -> impl Iterator<Item = (&str, &Choice)> {
        self.on.iter().flat_map(|(event, choices)| choices.iter().map(move |choice| (event.as_str(), choice)))
    }
}

impl Destination {
    /// The states that taking it can lead to next, or once its branches or its child have ended.
    pub fn targets(&self) -> Vec<&str> {
        match self {
            Self::State(target) => vec![target],
            Self::Fork { branches, on_complete, on_fail, .. } => {
                let starts = branches.values().map(|branch| &branch.initial);
                starts.chain([on_complete]).chain(on_fail).map(String::as_str).collect()
            }
            Self::Invoke { on_complete, on_fail, .. } => {
                [on_complete].into_iter().chain(on_fail).map(String::as_str).collect()
            }
        }
    }
}

impl Workflow {
    /// The names in its `invoke`s.
    pub fn invoked(&self) -> std::collections::BTreeSet<&str> {
        let choices = self.states.values().flat_map(State::choices);
        choices
            .filter_map(|(_, choice)| match &choice.destination {
                Destination::Invoke { workflow, .. } => Some(workflow.as_str()),
                _ => None,
            })
            .collect()
    }
}
