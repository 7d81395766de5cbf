//! opencode under the executor.

use std::process::Command;
use std::{env, io};

use phasewall_workflows::policy::Capability;
use serde_json::{Value, json};

use super::Opencode;
use crate::install::Site;
use crate::launch::{Figures, Launch, Launcher, Reader, Sign, text};

const SETTINGS_VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";

/// Permissions, each of which hides its tools when it is denied. `edit` covers all the edit tools.
const PERMISSIONS: [(&str, Capability); 8] = [
    ("bash", Capability::Shell),
    ("read", Capability::Read),
    ("grep", Capability::Search),
    ("glob", Capability::List),
    ("edit", Capability::Edit),
    ("webfetch", Capability::WebFetch),
    ("websearch", Capability::WebSearch),
    ("task", Capability::Delegate),
];

const STEP: Figures = Figures {
    input: &["/tokens/input", "/tokens/cache/read", "/tokens/cache/write"],
    cached: "/tokens/cache/read",
    output: &["/tokens/output", "/tokens/reasoning"],
    cost: Some("/cost"),
};

impl Launcher for Opencode {
    fn reports_after_tools(&self) -> bool {
        true
    }

    fn switches_provider(&self) -> bool {
        true
    }

    fn prepare(&self, command: &mut Command, launch: &Launch) -> io::Result<()> {
        let given = env::var(SETTINGS_VARIABLE)
            .map_or(Ok(serde_json::Map::new()), |text| serde_json::from_str(&text));
        let mut settings =
            given.map_err(|error| io::Error::other(format!("{SETTINGS_VARIABLE}: {error}")))?;
        if let Some(plugins) = settings.entry("plugin").or_insert(json!([])).as_array_mut() {
            plugins.extend(launch.script(self)?.map(|file| json!(file)));
        }
        if let Some(permissions) = settings.entry("permission").or_insert(json!({})).as_object_mut() {
            permissions.extend(
                launch.tools_among(&PERMISSIONS, false).into_iter().map(|name| (name.into(), json!("deny"))),
            );
        }
        command.env(SETTINGS_VARIABLE, Value::from(settings).to_string());
        // With a title given, it asks no model for one, whose tokens it would not report.
        command.args(["run", "--format", "json", "--title", "phasewall run"]);
        let effort = launch.effort.filter(|effort| *effort != "off");
        Launch { effort, ..*launch }.pass(command, ["--session", "--model", "--variant"]);
        Ok(())
    }

    fn reader(&self, _: &Site) -> Box<dyn Reader> {
        Box::new(Self)
    }
}

impl Reader for Opencode {
    fn read(&mut self, line: &Value) -> Vec<Sign> {
        let sign = match line.get("type").and_then(Value::as_str) {
            Some("step_start") => text(line, "/sessionID").map(Sign::Session),
            Some("text") => text(line, "/part/text").map(Sign::Said),
            Some("step_finish") => {
                line.get("part").map(|step| Sign::Answer { model: None, tokens: STEP.tokens(step) })
            }
            Some("error") => {
                text(line, "/error/data/message").or_else(|| text(line, "/error/name")).map(Sign::Error)
            }
            _ => None,
        };
        sign.into_iter().collect()
    }
}
