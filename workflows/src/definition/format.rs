//! The file as it is written. The JSON Schema comes from these types, and files are checked against it.
//!
//! The comments on fields are what an editor shows. `null` counts as a missing key.

#![allow(dead_code, reason = "keys without an effect are still part of the schema")]

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{Context, Join, Operator, Unproven};

type Texts = Option<Vec<String>>;
pub type Variables = Option<BTreeMap<String, Scalar>>;

/// A phasewall workflow.
#[derive(JsonSchema)]
#[serde(untagged)]
#[schemars(title = "phasewall workflow")]
pub enum File {
    Bare(Box<Definition>),
    Gateway(Box<Gateway>),
}

/// Statewright's gateway config: a workflow beside the MCP servers to proxy.
#[derive(Deserialize, JsonSchema)]
pub struct Gateway {
    pub definition: Definition,
    /// MCP servers whose tools `phasewall mcp` offers as its own.
    pub upstream_servers: Option<Vec<Server>>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Definition {
    /// The workflow's label.
    pub id: String,
    /// One line for `phasewall list`.
    pub description: Option<String>,
    /// The first state.
    pub initial: String,
    /// The phases, by name.
    pub states: BTreeMap<String, State>,
    /// Starting data for guards.
    pub context: Option<Value>,
    /// Conditions that transitions can name.
    pub guards: Option<BTreeMap<String, Guard>>,
    /// Detours that a change to a matching file sets off.
    pub interrupts: Option<BTreeMap<String, Interrupt>>,
    pub meta: Option<Meta>,
    /// MCP servers whose tools `phasewall mcp` offers as its own.
    pub upstream_servers: Option<Vec<Server>>,
}

#[derive(Deserialize, JsonSchema)]
pub struct State {
    /// `final` ends the run.
    #[serde(rename = "type")]
    pub kind: Option<StateKind>,
    /// The exits, by event.
    pub on: Option<BTreeMap<String, Transition>>,
    /// Shown to the agent.
    pub instructions: Option<String>,
    /// For readers of the file.
    pub description: Option<String>,
    /// The only tools that the phase allows. An empty list allows none.
    pub allowed_tools: Texts,
    /// Tools that the phase refuses, whether or not they are in `allowed_tools`.
    pub disallowed_tools: Texts,
    /// The commands that may run beside proven reads: leading words, `@test`, `@lint` or `@build`.
    pub allowed_commands: Texts,
    /// The tool that `allowed_commands` governs, if not the shell.
    pub allowed_commands_tool: Option<String>,
    /// Commands that never run in the phase. `@remote` is whatever pushes, publishes or deploys.
    pub disallowed_commands: Texts,
    /// Gitignore-style globs of the files that may change, or `@tests` and `@test-settings`.
    pub writable: Texts,
    /// Lets the shell edit content, as the edit tools may.
    pub shell_edits: Option<bool>,
    /// What becomes of a command whose effects cannot be shown.
    pub unproven: Option<Unproven>,
    /// Tool calls in one visit to the phase.
    pub max_iterations: Option<u64>,
    /// Lines in one edit.
    pub max_edit_lines: Option<u64>,
    /// Files changed in one visit to the phase.
    pub max_files_per_state: Option<u64>,
    /// Bytes of tool results in one visit to the phase. 0 sets no limit.
    pub context_budget_bytes: Option<u64>,
    /// Variables that commands may not see.
    pub blocked_env: Texts,
    /// Another name for `blocked_env`.
    pub deny_env: Texts,
    /// Variables that are set for commands.
    pub env_overrides: Variables,
    /// Another name for `env_overrides`.
    pub env: Variables,
    /// Where an event that is not in `on` leads.
    pub safe_next: Option<String>,
    /// `small`, `medium`, `large`, a model's name, or `provider/name`.
    pub model: Option<String>,
    /// The effort to ask for: `off`, `low`, `medium` or `high`.
    pub thinking_level: Option<String>,
    /// Routes to try in order.
    pub model_ladder: Option<Vec<Rung>>,
    /// Statewright's bundled agent. Has no effect.
    pub direct_execution: Option<bool>,
    /// An input to Statewright's risk classifier. Has no effect.
    pub intent: Option<Value>,
    /// An input to Statewright's risk classifier. Has no effect.
    pub classifier_policy: Option<Value>,
}

#[derive(Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum StateKind {
    Final,
    Parallel,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Transition {
    Target(String),
    /// The first choice whose guards hold is taken.
    Choices(Vec<Alternative>),
    Choice(Box<Choice>),
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Alternative {
    Target(String),
    Choice(Box<Choice>),
}

/// Takes exactly one of `target`, `fork` and `invoke`.
#[derive(Default, Deserialize, JsonSchema)]
pub struct Choice {
    /// The next state, or `$return` to leave an interrupt.
    pub target: Option<String>,
    pub fork: Option<Fork>,
    /// A workflow to run as a child.
    pub invoke: Option<String>,
    /// Merged over the child's context.
    pub input: Option<Context>,
    /// Where the parent goes when the child succeeds.
    pub on_complete: Option<String>,
    /// Where the parent goes when the child fails. The default is `failed`.
    pub on_fail: Option<String>,
    /// A guard that must hold.
    pub guard: Option<String>,
    /// Guards that must all hold.
    pub guards: Texts,
    /// Holds the run until a person approves.
    pub requires_approval: Option<bool>,
    /// Shown to the person who is asked.
    pub approval_message: Option<String>,
    /// Has no effect: the owner of the run answers.
    pub approval_reviewer: Option<Value>,
    /// A label. Has no effect.
    #[serde(rename = "type")]
    pub kind: Option<String>,
    /// For readers of the file.
    pub description: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Fork {
    pub branches: BTreeMap<String, Branch>,
    /// Whether all branches must finish, or any one.
    pub join: Option<Join>,
    /// Where the run goes once the branches have joined.
    pub on_complete: String,
    /// Where the run goes when they cannot join. The default is `failed`.
    pub on_fail: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Branch {
    pub initial: String,
    /// The branch is finished only in this state.
    pub terminal: String,
}

/// Takes either `field` and `op`, or `run`.
#[derive(Deserialize, JsonSchema)]
pub struct Guard {
    /// A top-level key of the context.
    pub field: Option<String>,
    pub op: Option<Operator>,
    pub value: Option<Value>,
    /// A shell line, `@test`, `@lint` or `@build`, which the daemon runs itself.
    pub run: Option<String>,
    /// How the command must end. The default is `pass`.
    pub expect: Option<Expectation>,
    /// Such as `90s` or `5m`, or a number of seconds. The default is `10m`.
    pub timeout: Option<Timeout>,
    /// For readers of the file.
    pub description: Option<String>,
}

#[derive(Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Expectation {
    Pass,
    Fail,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Timeout {
    Seconds(u64),
    Text(String),
}

#[derive(Deserialize, JsonSchema)]
pub struct Interrupt {
    pub trigger: Trigger,
    /// The state to visit. It goes back with the target `$return`.
    pub target: String,
    /// For readers of the file.
    pub description: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Trigger {
    /// A glob, from the project's top. `*` and `?` stop at `/`, and `**` does not.
    pub file_pattern: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Rung {
    Name(String),
    Route(Route),
}

#[derive(Deserialize, JsonSchema)]
pub struct Route {
    pub model: String,
    pub thinking_level: Option<String>,
    /// Another name for `thinking_level`.
    pub effort: Option<String>,
    /// The route is used only while this address answers.
    pub health_url: Option<String>,
    pub requires_provider_switch: Option<bool>,
}

/// Further keys are kept, and shown to clients.
#[derive(Default, Deserialize, JsonSchema)]
#[schemars(extend("additionalProperties" = true))]
pub struct Meta {
    /// One line for `phasewall list`.
    pub description: Option<String>,
    /// Stands in for `description`.
    pub task_description: Option<String>,
    /// For states that name no `model`.
    pub default_model: Option<String>,
    /// False hides the workflow from listing and loading.
    pub enabled: Option<bool>,
    /// Has no effect: every gate holds.
    pub approval_mode: Option<String>,
    /// Has no effect: `force_state` always asks a person.
    pub debug: Option<bool>,
    /// What the phase passes needs no prompt from the host.
    pub autonomous: Option<bool>,
    /// `dangerous` cancels `autonomous`.
    pub danger_level: Option<Danger>,
    /// Logs the end of each tool's output, redacted.
    pub capture_output: Option<bool>,
    /// Final states that count as a failure, beside those whose name says so.
    pub failure_states: Texts,
    pub workspace: Option<Workspace>,
    pub preview: Option<Preview>,
    pub promotion: Option<Promotion>,
    /// Statewright's record-writing child workflow. Has no effect.
    #[serde(rename = "agent-decision-record")]
    pub agent_decision_record: Option<bool>,
    /// An input to Statewright's risk classifier. Has no effect.
    pub classifier_policy: Option<Value>,
    /// A label. Gates are set on transitions, with `requires_approval`.
    pub requires_human_approval: Option<bool>,
}

#[derive(Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Danger {
    Safe,
    Moderate,
    Dangerous,
}

/// Has `phasewall run` work in a git worktree.
#[derive(Deserialize, JsonSchema)]
pub struct Workspace {
    pub version: Option<u64>,
    pub mode: Option<WorkspaceMode>,
    pub cleanup: Option<Cleanup>,
    /// The workflow runs nowhere else.
    pub required: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WorkspaceMode {
    GitWorktree,
}

#[derive(Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum Cleanup {
    Never,
    AfterPromoted,
}

/// The states on whose entry `phasewall run` prepares, deploys and validates a preview.
#[derive(Deserialize, JsonSchema)]
pub struct Preview {
    pub version: Option<u64>,
    pub mode: Option<PreviewMode>,
    pub prepare_state: String,
    pub deploy_state: String,
    pub validate_state: String,
    pub required: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum PreviewMode {
    Taskfile,
}

/// How the worktree's branch gets merged.
#[derive(Deserialize, JsonSchema)]
pub struct Promotion {
    pub version: Option<u64>,
    pub mode: Option<PromotionMode>,
    pub promote_state: String,
    pub required: Option<bool>,
    pub teardown_on_final: Option<bool>,
}

#[derive(Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "snake_case")]
pub enum PromotionMode {
    Manual,
    Squash,
}

#[derive(Deserialize, JsonSchema)]
pub struct Server {
    pub name: String,
    /// A program that speaks MCP on its standard input and output.
    pub command: String,
    pub args: Option<Vec<Scalar>>,
    pub env: Variables,
}

/// Text that YAML lets people leave unquoted. A fraction needs quotes, since `3.10` would become `3.1`.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Scalar {
    Text(String),
    Number(u64),
    Bool(bool),
}

impl From<Scalar> for String {
    fn from(scalar: Scalar) -> Self {
        match scalar {
            Scalar::Text(text) => text,
            Scalar::Number(number) => number.to_string(),
            Scalar::Bool(flag) => flag.to_string(),
        }
    }
}
