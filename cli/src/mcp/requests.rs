//! phasewall's own tools and their arguments, which are Statewright's. The comments are what an agent reads.

use phasewall_workflows::definition::Context;
use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use rmcp::schemars::{self, JsonSchema};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

#[derive(Deserialize, JsonSchema)]
#[serde(tag = "name", content = "arguments", rename_all = "snake_case")]
pub enum Request {
    /// Send an event, to move to the next phase. Guards are checked, and a gate waits for a person.
    Transition {
        /// One of the current phase's events, in the same case.
        event: String,
        /// Values for the guards to see, which then join the run's context.
        #[serde(default, deserialize_with = "object")]
        #[schemars(with = "Context")]
        data: Context,
        /// The branch of a fork that the event is for.
        branch: Option<String>,
    },
    /// Show the current phase: its instructions, what it allows, its exits and its guards.
    GetState {},
    /// Start a workflow by name. Replacing a run that is in progress needs a person's consent.
    LoadWorkflow {
        /// A name from list_workflows.
        name: String,
        /// Go on with the paused or current run of this workflow, if there is one.
        resume: Option<bool>,
        /// With resume, the run that is meant.
        #[serde(default)]
        #[schemars(with = "Option<String>")]
        run_id: Value,
        /// For a subagent: work on this branch of the current fork.
        branch: Option<String>,
    },
    /// List the workflows that can be loaded.
    ListWorkflows {},
    /// Show a workflow's definition.
    GetWorkflow { name: String },
    /// Show in short whether a run is active, and where it stands.
    GetStatus {},
    /// Show the calls and tokens of each visit to a phase in this run.
    GetUsage {},
    /// Ask the person to end the run.
    Deactivate {},
    /// Ask the person to pause the run.
    Pause {},
    /// Ask the person to move the run to any phase, past guards and gates.
    ForceState {
        state: String,
        /// Values that join the run's context.
        #[serde(default, deserialize_with = "object")]
        #[schemars(with = "Context")]
        context: Context,
    },
    /// Validate and store a workflow. One that runs commands or loosens anything needs a person's trust.
    CreateWorkflow {
        name: String,
        /// The workflow. search_docs describes the format.
        #[schemars(with = "Context")]
        definition: Value,
        /// Replace a workflow that was created under this name before.
        overwrite: Option<bool>,
    },
    /// Search phasewall's manual: the workflow format, the policy and its codes, commands and settings.
    SearchDocs { query: String },
}

impl Request {
    pub fn parse(name: &str, arguments: Option<JsonObject>) -> anyhow::Result<Self> {
        serde_json::from_value(json!({ "name": name, "arguments": arguments.unwrap_or_default() }))
            .map_err(|error| anyhow::anyhow!("The arguments of `{name}` are wrong: {error}."))
    }
}

/// Models often send an object as its JSON text.
fn object<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Context, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Null => Ok(Context::new()),
        Value::String(text) => serde_json::from_str(&text),
        other => serde_json::from_value(other),
    }
    .map_err(|_| serde::de::Error::custom("`data` and `context` must be JSON objects"))
}

pub fn tools() -> Vec<Tool> {
    let schema = schemars::schema_for!(Request).to_value();
    let tool = |variant: &Value| {
        let name = variant.pointer("/properties/name/const")?.as_str()?.to_owned();
        let mut arguments = variant.pointer("/properties/arguments")?.as_object()?.clone();
        // Some model APIs refuse a list of types, or an object with no `properties`.
        let properties = arguments.entry("properties").or_insert(json!({})).as_object_mut()?;
        for property in properties.values_mut().filter_map(Value::as_object_mut) {
            property.remove("default");
            if let Some(first) = property.get("type").and_then(|types| types.get(0)).cloned() {
                property.insert("type".into(), first);
            }
        }
        let only_reads = ["get_", "list_", "search_"].iter().any(|start| name.starts_with(start));
        let tool = Tool::new(name, variant.get("description")?.as_str()?.to_owned(), arguments);
        Some(tool.with_annotations(ToolAnnotations::new().read_only(only_reads).open_world(false)))
    };
    schema.get("oneOf").and_then(Value::as_array).into_iter().flatten().filter_map(tool).collect()
}
